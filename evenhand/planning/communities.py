"""Users' files or DataFrames as one table per community."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evenhand_core.errors import InputError, suggest
from evenhand_core.files import staged
from evenhand_core.planning.job import MAX_COMMUNITIES, Question
from evenhand_core.tables import ReadOptions, Source, Table, fold, read_table
from evenhand_core.tables.text import tidy

Sources: TypeAlias = Source | Sequence[Source] | Mapping[str, Source]


def read_communities(data: Sources, by: str | None, question: Question, read: ReadOptions) -> list[Table]:
    """Each is named by its key in a mapping, by its value of `by`, or after its file."""
    named: list[tuple[str | None, Source]]
    if isinstance(data, Mapping):
        named = [(str(name), source) for name, source in data.items()]
    elif isinstance(data, Sequence) and not isinstance(data, str):
        named = [
            (None if isinstance(it, str | Path) else f"community-{n}", it) for n, it in enumerate(data, 1)
        ]
    else:
        named = [(None, data)]
    _require_few(len(named))
    if not by:
        return [read_table(source, read, expect=question.columns, name=name) for name, source in named]
    if len(named) != 1:
        raise InputError("--by splits one citywide file. Give that one file, or leave --by out.")
    return _split(read_table(named[0][1], read, expect=[by, *question.columns]), by, question)


def require_groups(tables: Sequence[Table], question: Question) -> None:
    """A value that no community has is a typing mistake. Only someone who holds every file can see that."""
    if question.sensitive:
        found = {
            key: text
            for table in tables
            for key, text in table.column(question.sensitive).spellings().items()
        }
        for value in (*question.advantaged, *question.groups):
            if fold(value) not in found:
                raise InputError(
                    f"No resident has {question.sensitive} = {value!r}.",
                    private=suggest(value, found.values()),
                )


def write_residents(path: Path, table: Table, question: Question) -> None:
    """Just the columns that the question needs, as they were read, for the community's own process."""
    columns = {}
    for name in {fold(name): name for name in question.columns}.values():
        if name == question.sensitive:
            codes, values = table.column(name).categories()
            columns[name] = pa.array([*values, ""]).take(codes % (len(values) + 1))
        else:
            columns[name] = pa.array(table.column(name).numbers(), from_pandas=True)
    with staged(path) as draft:
        pq.write_table(pa.table(columns), draft)


def _split(city: Table, by: str, question: Question) -> list[Table]:
    column = city.column(by)
    codes, values = column.categories()
    _require_few(len(values) + bool((codes < 0).any()))
    if (codes < 0).any():
        raise InputError(
            f"Some residents have no {by!r}, so they belong to no community. Fill it in, or remove them.",
            private=f"The first is row {city.positions[codes.argmin()]:,} below the header.",
        )
    used = list(dict.fromkeys(map(city.column, question.columns)))
    for name in set(question.columns) - {question.sensitive}:
        city.column(name).numbers()  # The whole column settles its decimal mark, for every community.
    city, spellings = Table(city.name, used, city.positions), column.spellings()
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    parts = [(tidy(spellings[value]), city.take(own)) for value, own in zip(values, rows, strict=True)]
    return [Table(name, part.columns, part.positions) for name, part in parts]


def _require_few(communities: int) -> None:
    if not 0 < communities <= MAX_COMMUNITIES:
        raise InputError(
            f"A plan takes 1 to {MAX_COMMUNITIES} communities, and this one has {communities:,}."
        )
