"""Users' files or DataFrames as one table for each community."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evenhand_client.community.columns import ResidentColumns, read_source
from evenhand_client.community.format1 import format_1_options
from evenhand_client.community.review import absent_values, describe, require_few_faults
from evenhand_core.errors import InputError
from evenhand_core.planning.conditions import Condition
from evenhand_core.planning.job import MAX_COMMUNITIES
from evenhand_core.planning.question import Question
from evenhand_core.tables import Column, ReadOptions, Source, Table, fold, read_table
from evenhand_core.tables.faults import LEFT_OUT, faults_at
from evenhand_core.tables.text import tidy

Sources: TypeAlias = Source | Sequence[Source] | Mapping[str, Source]


@dataclass(frozen=True)
class CityFiles:
    """What the user gave: a source for each community, or one for the city and the column that splits it."""

    data: Sources
    by: str | None
    question: Question
    options: ReadOptions

    def read(self, is_public: Callable[[str], bool]) -> tuple[list[Table], list[str]]:
        """Read each community's table, with notes on the rows that belong to none.

        Each is named by its key in a mapping, by its value of `by`, or after its file. A plan shows names,
        so under privacy a value of `by` that one row alone has is no community, unless it `is_public`.
        """
        question = self.question
        tables = [read_source(it, self.options, question, self._expect, name) for name, it in self._sources()]
        if not self.by:
            return tables, []
        (city,) = tables
        codes, values = city.column(self.by).categories()
        _require_few(len(values))
        counts = np.bincount(codes[codes >= 0], minlength=len(values))
        single = [] if question.no_privacy else np.flatnonzero(counts == 1).tolist()
        lone = [code for code in single if not is_public(values[code])]
        faults = [
            *city.faults,
            *faults_at(
                city.positions[codes < 0],
                f"no {self.by!r}, so they belong to no community",
                LEFT_OUT,
                "Fill it in, or remove them.",
            ),
            *faults_at(
                city.positions[np.isin(codes, lone)],
                f"a {self.by!r} that no other row has",
                LEFT_OUT,
                "Correct it, or list the communities in a job file.",
            ),
        ]
        require_few_faults(faults, city.name, city.rows, question)
        if question.no_privacy:
            for name in question.number_columns:
                city.column(name).numbers()  # The whole column settles its decimal mark, for every community.
        parts = [part for code, part in enumerate(self._split(city, self.by)) if code not in lone]
        _require_few(len(parts))
        return parts, [describe(fault, city.name) for fault in faults]

    def read_as_format_1(self, community: str) -> Table | None:
        """Read one community's table as it was read for the keys of a format-1 ledger."""
        return self._format_1_tables.get(fold(community))

    @cached_property
    def _format_1_tables(self) -> dict[str, Table]:
        tables = []
        for name, source in self._sources():
            with suppress(InputError):  # One file that the ordinary reader refuses must not hide the others.
                table = read_table(source, format_1_options(self.options), expect=self._expect, name=name)
                tables += self._split(table, self.by) if self.by else [table]
        return {fold(table.name): table for table in tables}

    @property
    def _expect(self) -> list[str]:
        return [*filter(None, [self.by]), *self.question.columns]

    def _sources(self) -> list[tuple[str | None, Source]]:
        """Each source, with its community's name unless its file gives that."""
        data = self.data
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
        if self.by and len(named) != 1:
            raise InputError("--by splits one citywide file. Give that one file, or leave --by out.")
        return [(None, named[0][1])] if self.by else named

    def _split(self, city: Table, by: str) -> list[Table]:
        """Make a table of the question's columns for each value of `by`, in the order of those values."""
        codes, values = city.column(by).categories()
        names = _commonest_spellings(city.column(by))
        used = Table(city.name, list(dict.fromkeys(map(city.column, self.question.columns))), city.positions)
        ends = np.cumsum(np.bincount(codes + 1, minlength=len(values) + 1))
        _blank, *rows = np.split(np.argsort(codes, kind="stable"), ends[:-1])
        return [replace(used.take(own), name=names[value]) for value, own in zip(values, rows, strict=True)]


def require_values(
    tables: Sequence[Table], communities: Sequence[ResidentColumns], question: Question
) -> list[str]:
    """Refuse a value that no community has, as a typing mistake. Only the holder of every file can see it.

    A factor or an attribute may list such a value beside others, which only gets a note.
    """
    attributes = [Condition(column=it.column, values=it.values) for it in question.attributes if it.values]
    grouping = [it for group in question.group_rules for it in group.where]
    remarks = []
    for condition in (*question.conditions, *attributes):
        absent = absent_values(tables, communities, [condition])
        for (column, value), found in absent.items():
            message = f"No resident has {column} = {value!r}."
            if condition in grouping or len(absent) == len(set(condition.values)):
                raise InputError(message, private=found)
            remarks.append(f"{message} {found}")
    return remarks


def write_residents(path: Path, columns: ResidentColumns) -> None:
    """Write the question's columns, as they were read, for the community's own service."""
    arrays = {name: pa.array(numbers) for name, numbers in columns.numbers.items()}
    for name, (codes, values) in columns.categories.items():
        arrays[name] = pa.array([*values, ""]).take(codes % (len(values) + 1))
    pq.write_table(pa.table(arrays), path)


def _commonest_spellings(column: Column) -> dict[str, str]:
    """For each folded value, the spelling of most rows, so that no single row's shows in a plan."""
    counts: Counter[str] = Counter()
    for cell, rows in zip(column.cells.to_pylist(), np.bincount(column.codes).tolist(), strict=True):
        counts[tidy(cell)] += rows
    return {fold(spelling): spelling for spelling in sorted(counts, key=lambda it: (counts[it], it))}


def _require_few(communities: int) -> None:
    if not 0 < communities <= MAX_COMMUNITIES:
        raise InputError(
            f"A plan takes 1 to {MAX_COMMUNITIES} communities, and this one has {communities:,}."
        )
