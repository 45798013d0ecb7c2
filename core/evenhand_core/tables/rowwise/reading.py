"""Reads the wanted columns of any source, each row by itself."""

import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from evenhand_core.errors import InputError
from evenhand_core.tables.arrays import matches
from evenhand_core.tables.column import Column
from evenhand_core.tables.delimited import GUARDED, SEPARATORS, decoded
from evenhand_core.tables.faults import LEFT_OUT, faults_at
from evenhand_core.tables.header import SAMPLE_ROWS, Names
from evenhand_core.tables.numbers import COULD_BE_THOUSANDS
from evenhand_core.tables.quantities import UNCALCULATED, Dialect
from evenhand_core.tables.reading import Block, Source, joined, opened, read_table
from evenhand_core.tables.rowwise.records import ONE_COLUMN, find_header, has_names, lines_of, records
from evenhand_core.tables.rowwise.rows import named_width, places_of, table_of
from evenhand_core.tables.table import Table
from evenhand_core.tables.text import ReadOptions
from evenhand_core.tables.typed import is_parquet, read_frame, read_parquet, with_named_index
from evenhand_core.tables.workbook import cell_text, is_workbook, read_sheet

if TYPE_CHECKING:
    from pandas import DataFrame

_COULD_BE_THOUSANDS = re.compile(COULD_BE_THOUSANDS)


def read_rowwise(
    source: Source, options: ReadOptions, *, expect: Sequence[str], name: str | None = None
) -> Table:
    """Read the columns in `expect`, leaving out each row that cannot be read and counting it in `faults`.

    Adding a row to the source adds at most one row to the table and changes no other. The table may be empty.
    Read its numbers with `rowwise_numbers`, since `Column.numbers` looks at the whole column.
    """
    with opened(source, options, name) as (table_name, dialect):
        if isinstance(source, str | os.PathLike):
            table = _read_file(Path(source), table_name, dialect, expect)
        else:
            frame = _with_spelled_objects(source, dialect, expect)
            table = _from_blocks(read_frame(frame, dialect), table_name, dialect, expect)
        if table is None:
            read_table(source, options, expect=expect, name=name)  # Its errors explain more.
            raise InputError(f"{dialect.file} has no header that names {', '.join(map(repr, expect))}.")
        return _with_faulty_cells_counted(table, expect)


def _read_file(path: Path, name: str, dialect: Dialect, expect: Sequence[str]) -> Table | None:
    """Read a file of any format, or give None if it has no header with the wanted names."""
    with path.open("rb") as file:
        if is_parquet(file):
            return _from_blocks(read_parquet(file, dialect), name, dialect, expect)
        if is_workbook(file, dialect.file):
            header, rows = _sheet_records(file, dialect, expect)
            return table_of(header, rows, name, dialect, expect) if header else None
        with decoded(file, dialect, errors="replace") as text:
            header, rows = _text_records(lines_of(text, dialect.file), dialect, expect)
            return table_of(header, rows, name, dialect, expect) if header else None


def _text_records(
    lines: Iterator[str], dialect: Dialect, expect: Sequence[str]
) -> tuple[Sequence[str], Iterator[list[str]]]:
    """The header, which is empty if there is none, and the records below it."""
    first, given = list(itertools.islice(lines, 4 * SAMPLE_ROWS)), dialect.options.columns
    # Where the header is given, only the first line may be the file's own: any other could be a row.
    if found := find_header(first[:1] if given else first, expect):
        header, dialect.separator, start = found
        header = [re.sub(GUARDED, r"\1", cell) for cell in header]
        return header, records(itertools.chain(first[start:], lines), dialect.separator, named_width(header))
    separators = f"{SEPARATORS} " if len(given) > 1 else ONE_COLUMN
    return given, records(itertools.chain(first, lines), separators, len(given))


def _sheet_records(
    file: io.BufferedReader, dialect: Dialect, expect: Sequence[str]
) -> tuple[Sequence[str], Iterator[list[str]]]:
    """The same for a workbook, in which cells to the right of the header are notes."""
    rows, given = read_sheet(file, dialect, expect), dialect.options.columns
    top = [list(map(cell_text, row)) for row in rows[: 1 if given else SAMPLE_ROWS]]
    start = next((index + 1 for index, cells in enumerate(top) if has_names(cells, expect)), 0)
    header = top[start - 1] if start else given
    width = named_width(header)
    return header, ([_spelled(cell, dialect) for cell in row[:width]] for row in rows[start:])


def _from_blocks(blocks: Iterable[Block], name: str, dialect: Dialect, expect: Sequence[str]) -> Table:
    wanted = [
        [block[place] for place in places_of([it for it, _ in block], dialect, expect)] for block in blocks
    ]
    return joined(wanted, name, dialect, 1)


def _with_spelled_objects(frame: "DataFrame", dialect: Dialect, expect: Sequence[str]) -> "DataFrame":
    """The wanted columns, with objects spelled one by one. Arrow would choose one type for them all."""
    frame = with_named_index(frame)
    frame = frame.iloc[:, places_of(list(map(str, frame.columns)), dialect, expect)].reset_index(drop=True)
    for place, (_, series) in enumerate(list(frame.items())):
        if series.dtype == object or series.dtype == "category":
            cells = zip(series.astype(object), series.isna(), strict=True)
            frame.isetitem(
                place, np.array(["" if absent else _spelled(cell, dialect) for cell, absent in cells], object)
            )
    return frame


def _spelled(cell: object, dialect: Dialect) -> str:
    """Spell a typed cell so that it reads back as itself beside text cells, whatever the decimal mark."""
    if not isinstance(cell, float | np.floating | Decimal):
        return str(cell)
    text = cell_text(float(cell))
    return (f"{text}0" if _COULD_BE_THOUSANDS.match(text) else text).replace(
        ".", dialect.options.decimal or "."
    )


def _with_faulty_cells_counted(table: Table, expect: Sequence[str]) -> Table:
    """Keep one column of each name, and leave out the rows in which a cell cannot be known."""
    names, columns = Names(table.headers), {}
    differing, uncalculated, undecoded = np.zeros((3, table.rows), bool)
    for first, *copies in ([table.columns[place] for place in names.find(name)] for name in expect):
        columns[first.name] = first
        for copy in copies:
            differing |= first.text() != copy.text()
        uncalculated |= _rows_with(first, f"^{UNCALCULATED}$")
        undecoded |= _rows_with(first, "\ufffd")
    encoding = table.columns[0].dialect.options.encoding or "UTF-8"
    found = [
        (differing, "different cells in two columns of one name", LEFT_OUT, "Rename one column."),
        (
            uncalculated,
            "a formula that was saved without its value",
            LEFT_OUT,
            "Open the workbook in a spreadsheet program and save it again.",
        ),
        (
            undecoded,
            f"a cell that is not {encoding} text",
            "It matches no name or number.",
            "Name the file's encoding, as in --encoding cp1252.",
        ),
    ]
    faults = [it for rows, *words in found for it in faults_at(table.positions[rows], *words)]
    whole = Table(table.name, list(columns.values()), table.positions)
    unknown = differing | uncalculated
    return replace(whole.take(~unknown) if unknown.any() else whole, faults=(*table.faults, *faults))


def _rows_with(column: Column, pattern: str) -> NDArray[np.bool_]:
    return matches(column.cells, pattern).take(column.codes)
