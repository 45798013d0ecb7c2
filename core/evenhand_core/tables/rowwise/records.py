"""Cuts delimited text into records, so that a faulty line never takes its neighbours with it."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import IO

from evenhand_core.tables import limits
from evenhand_core.tables.delimited import BLOCK_BYTES, SEPARATORS
from evenhand_core.tables.header import SAMPLE_ROWS, Names

ONE_COLUMN = "\x1f"
"""Stands for the separator of a file with one column, in which 40,100 is one cell."""


class RecordAroundRows(list[str]):
    """A record with a quoted cell whose lines look like rows, as when two stray quotes pair up."""


def lines_of(text: IO[str], file: str) -> Iterator[str]:
    """Cut text wherever it has the line end of its first line. A line past the limit is cut short."""
    block = text.read(BLOCK_BYTES).removeprefix("\ufeff")
    end = "\r" if re.match(r"[^\r\n]*\r(?!\n)", block) else "\n"
    rest, total = "", 0
    while block:
        total += len(block)
        limits.require_within(limits.MAX_TEXT_BYTES, total, file, "bytes")
        *lines, rest = (rest + block).split(end)
        yield from (line[: limits.MAX_ROW_BYTES].strip("\r\n") for line in lines)
        rest, block = rest[: limits.MAX_ROW_BYTES], text.read(BLOCK_BYTES)
    if rest:
        yield rest.strip("\r\n")


def find_header(lines: Sequence[str], names: Sequence[str]) -> tuple[list[str], str, int] | None:
    """Find the first record that has all of `names`: its cells, its separator, and the line after it.

    Nothing below that record takes part in the choice.
    """
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_ROW_BYTES))
    for separators in (SEPARATORS, " "):
        found = [header for it in separators if (header := _header_by(it, lines, names))]
        if found:
            cells, separator, end = min(found, key=lambda header: (header[2], -len(header[0])))
            return cells, separator if len(cells) > 1 else ONE_COLUMN, end
    return None


def has_names(cells: Sequence[str], names: Iterable[str]) -> bool:
    return all(map(Names(cells[: limits.MAX_COLUMNS]).find, names))


def records(lines: Iterator[str], separators: str, width: int) -> Iterator[list[str]]:
    """Split each record into cells, by the first of `separators` that gives it `width` of them.

    A record is one line, unless that line and the next ones are exactly a CSV record of `width` cells with
    line breaks inside its quotes. So a quote that is never closed spoils only its own line.
    """
    well_formed = re.compile("|".join(_record_pattern(it, width) for it in separators))
    ahead: deque[str] = deque()  # Lines read in search of a closing quote. Only the last has odd quotes.
    while (line := ahead.popleft() if ahead else next(lines, None)) is not None:
        inner_lines: Sequence[str] = ()
        if '"' in line and line.count('"') % 2:
            _read_to_next_odd_quote(lines, ahead)
            if well_formed.fullmatch(whole := "\n".join([line, *ahead])):
                line, inner_lines = whole, list(ahead)[:-1]
                ahead.clear()
        for separator in separators:
            cells = _quoted_cells(line, separator) if '"' in line else line.split(separator)
            if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip()):
                break
        if inner_lines and 2 * sum(it.count(separator) == width - 1 for it in inner_lines) > len(inner_lines):
            cells = RecordAroundRows(cells)
        yield cells if line else []


def _record_pattern(separator: str, width: int) -> str:
    mark = re.escape(separator)
    cell = rf'(?: *"(?:[^"]|"")*+" *|[^"\n{mark}]*+)'
    return rf"{cell}(?:{mark}{cell}){{{width - 1}}}{mark}*"


def _header_by(
    separator: str, lines: Sequence[str], names: Sequence[str]
) -> tuple[list[str], str, int] | None:
    reader = csv.reader((f"{it}\n" for it in lines), delimiter=separator, skipinitialspace=separator != " ")
    with suppress(csv.Error):
        for cells in itertools.islice(reader, SAMPLE_ROWS):
            if has_names(cells, names):
                return cells, separator, reader.line_num
    return None


def _read_to_next_odd_quote(lines: Iterator[str], ahead: deque[str]) -> None:
    """Fill the empty `ahead` up to the line that could close an open quote, or with the most for one row."""
    size = 0
    for line in lines:
        ahead.append(line)
        size += len(line) + 1
        if line.count('"') % 2 or size > limits.MAX_ROW_BYTES:
            return


def _quoted_cells(record: str, separator: str) -> list[str]:
    """Split a record that has quotes. One that is no CSV at all is a single cell."""
    try:
        return next(csv.reader([record], delimiter=separator, skipinitialspace=separator != " "))
    except csv.Error:
        return [record]
