"""Sorts records, each by itself, into rows of data, decoration and faults."""

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from evenhand_core.tables import limits
from evenhand_core.tables.arrays import Arrow, from_numpy, from_strings
from evenhand_core.tables.delimited import unwrapped
from evenhand_core.tables.faults import LEFT_OUT, faults_at
from evenhand_core.tables.header import Names, no_such_column
from evenhand_core.tables.quantities import Dialect
from evenhand_core.tables.reading import joined
from evenhand_core.tables.rowwise.records import RecordAroundRows
from evenhand_core.tables.table import Table

_TOTALS = r"(?:grand |sub)?totals?:?"


@dataclass
class _CodedCells:
    """One wanted column, as a code for each row into its distinct cells."""

    place: int
    known: dict[str, int] = field(default_factory=dict)
    codes: "array[int]" = field(default_factory=lambda: array("i"))

    def to_arrow(self) -> Arrow:
        codes, cells = from_numpy(np.array(self.codes, np.int32)), from_strings(list(self.known))
        return unwrapped(pa.DictionaryArray.from_arrays(codes, cells), spaced=False)


def table_of(
    header: Sequence[str], rows: Iterable[list[str]], name: str, dialect: Dialect, expect: Sequence[str]
) -> Table:
    """Keep the wanted cells of each record that is as wide as the header and is no decoration."""
    header = [cell.strip() for cell in header[: named_width(header)]]
    places, width = places_of(header, dialect, expect), len(header)
    may_be_decoration = re.compile(
        rf"\s*(?:-*|{_TOTALS}|\ufeff?{re.escape(header[0])})\s*", re.IGNORECASE
    ).fullmatch
    kept = [_CodedCells(place) for place in places]
    positions, ragged, totals, around_rows = (array("q") for _ in range(4))
    for position, cells in enumerate((row for row in rows if row), 1):
        if may_be_decoration(cells[0]):
            filled = [text for cell in cells if (text := cell.strip(" \t\xa0\ufeff")).strip("-")]
            if filled == list(filter(None, header)) or (not filled and width > 1):
                continue
            if filled and re.fullmatch(_TOTALS, filled[0], re.IGNORECASE):
                totals.append(position)
                continue
        if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
            ragged.append(position)
            continue
        if isinstance(cells, RecordAroundRows):
            around_rows.append(position)
        positions.append(position)
        for column in kept:
            column.codes.append(column.known.setdefault(cells[column.place], len(column.known)))
        if not position % 2**16:
            limits.require_within(limits.MAX_CELLS, position * len(places), dialect.file, "cells")
    faults = faults_at(
        np.array(ragged),
        "too many or too few cells",
        LEFT_OUT,
        "Look for a note, a quote that is not closed, or a separator in an unquoted cell.",
    ) + faults_at(np.array(totals), "totals", LEFT_OUT, "Remove them.")
    faults += faults_at(
        np.array(around_rows),
        "a quoted cell that seems to hold whole rows",
        "All of it counts as one row.",
        "Look for stray quotes.",
    )
    block = [(header[column.place], column.to_arrow()) for column in kept]
    places_in_file = np.array(positions, np.int64)
    columns = [replace(it, positions=places_in_file) for it in joined([block], name, dialect, 1).columns]
    return Table(name, columns, places_in_file, faults)


def places_of(header: Sequence[str], dialect: Dialect, expect: Sequence[str]) -> list[int]:
    """The place in `header` of every column that has a wanted name."""
    names = Names(header)
    if absent := [name for name in expect if not names.find(name)]:
        raise no_such_column(dialect.file, absent, header)
    return sorted({place for name in expect for place in names.find(name)})


def named_width(header: Sequence[str]) -> int:
    """The number of a header's cells, up to the last that has a name."""
    return max(place for place, cell in enumerate(header, 1) if cell.strip()) if header else 0
