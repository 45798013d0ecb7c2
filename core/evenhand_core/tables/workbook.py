"""Excel and OpenDocument workbooks, with each cell spelled as their CSV would have it."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

from evenhand_core.errors import InputError, suggest
from evenhand_core.tables import limits
from evenhand_core.tables.arrays import Arrow, from_strings
from evenhand_core.tables.formulas import uncalculated_cells
from evenhand_core.tables.header import SAMPLE_ROWS, count_hits, find_layout
from evenhand_core.tables.quantities import UNCALCULATED, Dialect
from evenhand_core.tables.text import fold


def is_workbook(file: io.BufferedReader, name: str) -> bool:
    if not file.peek(4).startswith(b"PK\x03\x04"):
        return file.peek(4).startswith(b"\xd0\xcf\x11\xe0")
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    file.seek(0)
    if not any(member.filename in ("[Content_Types].xml", "content.xml") for member in members):
        return False
    limits.require_within(
        limits.MAX_WORKBOOK_BYTES, sum(m.file_size for m in members), name, "bytes unpacked"
    )
    return True


def read_workbook(
    file: io.BufferedReader, dialect: Dialect, expect: Sequence[str]
) -> Iterator[list[tuple[str, Arrow]]]:
    rows = read_sheet(file, dialect, expect)
    sample = [list(map(cell_text, row)) for row in rows[:SAMPLE_ROWS]]
    layout = find_layout(dialect.file, sample, dialect.options.columns, expect)
    dialect.separator, dialect.sample = "", sample[layout.start :]
    block = []
    for index, name in enumerate(layout.names):
        cells = [row[index] for row in rows[layout.start :]]
        if any(isinstance(cell, float) and not cell.is_integer() for cell in cells):
            dialect.settled[name, "number"] = "."
        if name:
            block.append((name, from_strings(list(map(cell_text, cells))).dictionary_encode()))
    yield block


def read_sheet(file: io.BufferedReader, dialect: Dialect, expect: Sequence[str]) -> list[list[Any]]:
    """Read the named sheet, or the only one with the expected columns. A column of notes is not a rival."""
    from python_calamine import CalamineWorkbook

    workbook = CalamineWorkbook.from_filelike(file)
    names = workbook.sheet_names
    if wanted := dialect.options.sheet:
        names = [name for name in names if fold(name) == fold(wanted)]
        if not names:
            raise InputError(
                f"{dialect.file} has no sheet {wanted!r}.", private=suggest(wanted, workbook.sheet_names)
            )
    opened = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    sheets = {name: sheet for name, sheet in opened.items() if sheet.height}
    merits = {}
    for name, sheet in sheets.items():
        hits = max(count_hits(list(map(str, row)), expect) for row in sheet.to_python(nrows=SAMPLE_ROWS))
        merits[name] = (hits, sheet.width > 1)
    best = [name for name in sheets if merits[name] == max(merits.values())]
    if len(best) > 1:
        raise InputError(
            f"{dialect.file} has several sheets. Choose one with --sheet.", private=suggest("", best)
        )
    if not best:
        return []
    sheet = sheets[best[0]]
    rows = sheet.to_python()
    top, left = sheet.start or (0, 0)
    for row, column in uncalculated_cells(file, best[0]):
        if row >= top and 0 <= column - left < len(rows[0]):  # A column without a header is not read.
            limits.require_within(limits.MAX_CELLS, (row - top) * len(rows[0]), dialect.file, "cells")
            rows += [[""] * len(rows[0]) for _ in range(len(rows), row - top + 1)]
            rows[row - top][column - left] = UNCALCULATED
            dialect.has_formulas = True
    return rows


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell)
