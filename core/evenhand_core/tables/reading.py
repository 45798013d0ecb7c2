"""Opens any source as a table or a stream of batches, and turns every failure into a message."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np
import pyarrow as pa

from evenhand_core.errors import EvenhandError, InputError
from evenhand_core.tables import limits
from evenhand_core.tables.arrays import Arrow, to_numpy
from evenhand_core.tables.column import Column
from evenhand_core.tables.decoration import without_decoration
from evenhand_core.tables.delimited import read_delimited
from evenhand_core.tables.header import no_such_column
from evenhand_core.tables.quantities import Dialect
from evenhand_core.tables.table import Table
from evenhand_core.tables.text import ReadOptions, table_name
from evenhand_core.tables.typed import is_parquet, read_frame, read_parquet
from evenhand_core.tables.workbook import is_workbook, read_workbook

if TYPE_CHECKING:
    from pandas import DataFrame

Source: TypeAlias = Union[Path, str, "DataFrame"]
Block: TypeAlias = list[tuple[str, Arrow]]

BATCH_ROWS = 2**15

_AS_IS = ReadOptions()


def read_table(
    source: Source,
    options: ReadOptions = _AS_IS,
    *,
    expect: Sequence[str] = (),
    name: str | None = None,
    keep_blank_rows: bool = False,
) -> Table:
    """Read the whole of a file or DataFrame, which must have rows and the columns in `expect`.

    In a sheet or a text file, a row whose every cell is blank is decoration, unless `keep_blank_rows` says
    that the caller owes an answer for each row. Even then, several such rows below the data are dropped.
    """
    (table,) = _read(source, options, expect, name, keep_blank_rows, batch_rows=None)
    return table


def read_batches(
    source: Source,
    options: ReadOptions = _AS_IS,
    *,
    expect: Sequence[str] = (),
    name: str | None = None,
    keep_blank_rows: bool = False,
) -> Iterator[Table]:
    """Read the rows of `read_table`, in order, in memory that does not grow with their number."""
    batches = _read(source, options, expect, name, keep_blank_rows, BATCH_ROWS)
    with closing(batches), ThreadPoolExecutor(1) as reader:  # It reads one batch ahead of the caller.
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def require_frame(source: "DataFrame") -> None:
    if not hasattr(source, "iloc") or source.ndim != 2:
        raise InputError(f"A table must be a path or a pandas DataFrame, not {type(source).__name__}.")


@contextmanager
def opened(source: Source, options: ReadOptions, name: str | None) -> Iterator[tuple[str, Dialect]]:
    """Give a source's name and a new dialect for it, and turn any failure in the block into an InputError."""
    if isinstance(source, str | os.PathLike):
        dialect, name = Dialect(name or Path(source).name, options), name or table_name(Path(source))
    else:
        require_frame(source)
        dialect, name = Dialect(name or "the DataFrame", options), name or "data"
    try:
        yield name, dialect
    except (EvenhandError, MemoryError):
        raise
    except Exception as error:  # Libraries quote the rows that they fail on.
        raise _explained(error, source, dialect) from None


def _read(
    source: Source,
    options: ReadOptions,
    expect: Sequence[str],
    name: str | None,
    keep_blank_rows: bool,
    batch_rows: int | None,
) -> Generator[Table, None, None]:
    with opened(source, options, name) as (name, dialect):
        blocks = _blocks(source, dialect, expect, keep_blank_rows)
        groups, empty = _grouped(blocks, batch_rows, name, dialect, expect), True
        for table in without_decoration(_tables(groups, name, dialect), keep_blank_rows):
            if table.rows:
                empty = False
                yield table
        if empty:
            raise InputError(f"{dialect.file} has no rows of data.")


def _tables(
    groups: Iterable[tuple[list[Block], bool]], name: str, dialect: Dialect
) -> Iterator[tuple[Table, bool]]:
    start = 1
    for group, last in groups:
        table = joined(group, name, dialect, start).without_copies()
        start += table.rows
        yield table, last


def _blocks(
    source: Source, dialect: Dialect, expect: Sequence[str], keep_blank_rows: bool
) -> Iterator[Block]:
    if not isinstance(source, str | os.PathLike):
        yield from read_frame(source, dialect)
        return
    with Path(source).open("rb") as file:
        if is_parquet(file):
            yield from read_parquet(file, dialect)
        elif is_workbook(file, dialect.file):
            yield from read_workbook(file, dialect, expect)
        else:
            limits.require_within(limits.MAX_TEXT_BYTES, Path(source).stat().st_size, dialect.file, "bytes")
            yield from read_delimited(file, dialect, expect, keep_blank_rows)


def _grouped(
    blocks: Iterable[Block], batch_rows: int | None, name: str, dialect: Dialect, expect: Sequence[str]
) -> Iterator[tuple[list[Block], bool]]:
    """Runs of blocks with about `batch_rows` rows, and whether each is the last."""
    group: list[Block] = []
    rows, checked = 0, False
    for block in blocks:
        if not block or not len(block[0][1]):
            continue
        if not checked:
            _require_columns(joined([block], name, dialect, 1).without_copies(), dialect.file, expect)
            checked = True
        if batch_rows and (rows >= batch_rows or len(group) >= 8):
            yield group, False
            group, rows = [], 0
        group.append(block)
        rows += len(block[0][1])
        limits.require_within(limits.MAX_CELLS, rows * len(block), dialect.file, "cells")
    if group:
        yield group, True


def _require_columns(table: Table, file: str, expect: Sequence[str]) -> None:
    if absent := [name for name in expect if not table.has(name)]:
        raise no_such_column(file, absent, table.headers)
    for name in expect:
        table.column(name)


def joined(blocks: list[Block], name: str, dialect: Dialect, start: int) -> Table:
    """One table from blocks, which are emptied column by column to keep the peak of memory low."""
    positions = np.arange(start, start + sum(len(block[0][1]) for block in blocks))
    parts = [list(block) for block in blocks]
    blocks.clear()
    columns = []
    while parts[0]:
        headers, pieces = zip(*(part.pop() for part in parts), strict=True)
        coded = (
            pieces[0] if len(pieces) == 1 else pa.chunked_array(pieces).unify_dictionaries().combine_chunks()
        )
        columns.append(Column(headers[0], to_numpy(coded.indices), coded.dictionary, positions, dialect))
    return Table(name, columns[::-1], positions)


def _explained(error: Exception, source: Source, dialect: Dialect) -> InputError:
    if isinstance(error, UnicodeError):
        return InputError(
            f"{dialect.file} is not {dialect.options.encoding or 'UTF-8'} text. Save it as CSV UTF-8, or "
            "name its encoding, as in --encoding cp1252 or --encoding utf-16."
        )
    if isinstance(error, OSError) and error.filename:
        return InputError(f"Cannot read {dialect.file}: {error.strerror}.", private=f"Its path is {source}.")
    return InputError(
        f"{dialect.file} is damaged, or is not a CSV, Parquet or Excel table.",
        private=f"({str(error)[:200]})",
    )
