"""Finds the header among a file's first rows, and columns by their names."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand_core.errors import InputError, suggest
from evenhand_core.tables.limits import MAX_COLUMNS, require_within
from evenhand_core.tables.text import fold, loosely

SAMPLE_ROWS = 60
"""The header must be among this many first rows."""

Rows = Sequence[Sequence[str]]

_QUANTITY = re.compile(r"\s*[-+$]?\d[\d.,/:-]*\s*")


class Names:
    """Looks up headers by folded spelling and, failing that, regardless of the marks between words."""

    def __init__(self, headers: Sequence[str]) -> None:
        self._folded, self._loose = defaultdict(list), defaultdict(list)
        for index, header in enumerate(headers):
            self._folded[fold(header)].append(index)
            self._loose[loosely(header)].append(index)

    def find(self, name: str) -> list[int]:
        return self._folded.get(fold(name)) or self._loose.get(loosely(name), [])


@dataclass(frozen=True)
class Layout:
    start: int
    """The first row of data."""
    names: tuple[str, ...]
    """One for each cell of a row; empty for a column to leave out."""


def find_layout(file: str, rows: Rows, given: Sequence[str], expect: Sequence[str]) -> Layout:
    """Where the data starts and what its columns are called. `given` stands in for an absent header."""
    filled = [index for index, row in enumerate(rows) if _count(row)]
    if not filled:
        raise InputError(f"{file} is empty.")
    width = usual_width(rows)
    require_within(MAX_COLUMNS, width, file, "columns")
    wanted = given or expect
    hits = {index: count_hits(rows[index], wanted) for index in filled}
    most = max(hits.values())
    at = _likeliest(rows, [index for index in filled if hits[index] == most], width)
    header, below = [cell.strip() for cell in rows[at]], [row for row in rows[at + 1 :] if len(row) == width]
    used = [any(row[index].strip() for row in below) for index in range(width)]

    if given and most <= len(given) / 2 and not (expect and count_hits(header, expect) == len(expect)):
        if len(given) > width or any(used[len(given) :]):
            raise InputError(
                f"--columns names {len(given)} columns, and the rows of {file} have another number of cells.",
                private=f"They have {width}.",
            )
        start = next(
            index for index in filled if len(rows[index]) == width and _count(rows[index]) > width / 2 - 1
        )
        return Layout(start, (*(name.strip() for name in given), *[""] * (width - len(given))))
    if not most and _looks_like_data(header, below):
        raise InputError(
            f"{file} seems to have no header. Name its columns, in order, with --columns NAME,NAME,...",
            private=f"Its rows have {width} cells, and the first starts {', '.join(header[:4])[:80]!r}.",
        )
    if any(used[len(header) :]) or _count(header[width:]):
        raise InputError(
            f"The header of {file} does not have as many cells as its rows. Give every column one name.",
            private=f"The header has {len(header)}, and most rows have {width}.",
        )
    # A first column without a name is the row number that pandas and R write.
    names = [*header, *[""] * width][:width]
    return Layout(
        at + 1, tuple(n or (f"column {i + 1}" if i and used[i] else "") for i, n in enumerate(names))
    )


def usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows if _count(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def count_hits(row: Sequence[str], names: Sequence[str]) -> int:
    return len({loosely(name) for name in names} & {loosely(cell) for cell in row}) if names else 0


def no_such_column(file: str, names: Sequence[str], headers: Sequence[str]) -> InputError:
    listed = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
    advice = dict.fromkeys(suggest(name, headers) for name in names[:3])
    return InputError(f"{file} has no column {listed}.", private=" ".join(advice))


def _count(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _likeliest(rows: Rows, candidates: Sequence[int], width: int) -> int:
    """The first row that is nearly full, unless a fuller row of names follows, as under a row of captions."""
    fullest = max(_count(rows[index]) for index in candidates)
    first, *others = [index for index in candidates if _count(rows[index]) > fullest / 2]
    for index in others:
        below = [row for row in rows[index + 1 :] if len(row) == width]
        if any(map(_QUANTITY.fullmatch, rows[index])) or _recurring(rows[index], below):
            break
        if _count(rows[index][1:]) > _count(rows[first][1:]):
            return index
        if _count(rows[first][1:]) >= fullest - 1:
            break
    return first


def _recurring(row: Sequence[str], below: Rows) -> set[int]:
    """The cells of `row` that appear again in their own column."""
    cells = [cell.strip() for cell in row]
    others = [[cell.strip() for cell in other] for other in below]
    pairs = (
        pair for other in others if other != cells for pair in enumerate(zip(cells, other, strict=False))
    )
    return {index for index, (cell, same) in pairs if cell and cell == same}


def _looks_like_data(row: Sequence[str], below: Rows) -> bool:
    quantities = {index for index, cell in enumerate(row) if _QUANTITY.fullmatch(cell)}
    words = _recurring(row, below) - quantities
    numbers = [
        int(row[index]) for index in sorted(quantities) if row[index].isdecimal() and len(row[index]) < 5
    ]
    numbered = len(numbers) == len(quantities) > 1 and numbers == list(
        range(numbers[0], numbers[0] + len(numbers))
    )
    return len(quantities | words) > _count(row) / 2 and not (numbered and not words)
