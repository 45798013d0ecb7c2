"""Reads a column's distinct cells as numbers or dates, under one convention for the whole file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from evenhand_core.errors import InputError
from evenhand_core.tables.arrays import Arrow, from_numpy
from evenhand_core.tables.bounds import bound_in
from evenhand_core.tables.dates import DAY_FIRST, MONTH_FIRST
from evenhand_core.tables.notation import Notation, Readings
from evenhand_core.tables.numbers import NUMBER
from evenhand_core.tables.text import MISSING, NO_QUANTITY, ReadOptions, fold, tidy

UNCALCULATED = "#UNCALCULATED"
"""Stands for a workbook's formula that was saved without its value."""


@dataclass
class Dialect:
    """What is known of how one file writes its cells. All its batches share one, so they cannot disagree."""

    file: str
    options: ReadOptions
    separator: str = ","
    """Empty for a workbook."""
    sample: Sequence[Sequence[str]] = ()
    """The first rows, whose other columns may settle what one column leaves open."""
    settled: dict[tuple[str, str], str] = field(default_factory=dict)
    """The convention of each (column, kind of quantity) so far."""
    time_units: dict[str, str] = field(default_factory=dict)
    """The unit of each typed column of durations, such as "ns", or of periods, such as "period[M]"."""
    has_formulas: bool = False
    """Whether any cell is `UNCALCULATED`."""

    @cached_property
    def missing(self) -> frozenset[str]:
        return MISSING | {fold(marker) for marker in self.options.missing}

    @cached_property
    def missing_numbers(self) -> tuple[str, ...]:
        """The markers that also match by value, as -999 does -999.0. The marker ">89" must not match 89."""
        return tuple(marker for marker in self.options.missing if not is_bound(marker))

    def lacks_quantity(self, cell: str) -> bool:
        folded = fold(cell)
        return folded in self.missing or folded in NO_QUANTITY

    def stated(self, notation: Notation) -> str | None:
        """The convention that the user has stated, if any."""
        if notation is NUMBER:
            return self.options.decimal
        return (
            None if self.options.day_first is None else DAY_FIRST if self.options.day_first else MONTH_FIRST
        )

    def binding(self, notation: Notation, column: str) -> str | None:
        """The convention that a column's every cell must keep: the stated one, unless it is typed."""
        stated = self.stated(notation)
        return stated and self.settled.get((column, notation.noun), stated)

    def presume(self, notation: Notation, cell: str) -> str | None:
        """The convention for a column that proves none: the other columns', or else the usual one."""
        others = _proven(read_cell(notation, other) for other in {c for row in self.sample for c in row})
        if len(others) == 1 and (self.separator != "," or notation is not NUMBER or "," in cell):
            return others.pop()
        # Semicolons separate cells where commas are decimal marks. Between tabs, only 1,234 is in doubt.
        usual = self.separator in (",", "") or (self.separator != ";" and "," not in cell)
        return "." if notation is NUMBER and usual else None


def is_bound(cell: str) -> bool:
    """Whether a cell has the form of a top or bottom code."""
    return bound_in(tidy(cell).lower()) is not None


def read_cell(notation: Notation, cell: str) -> Readings:
    if not cell.isascii() and any(mark.isdigit() and not mark.isdecimal() for mark in cell):
        return {}  # Tidying would turn the footnote in 4² into a digit.
    return notation.read(tidy(cell).lower())


def read_quantities(
    cells: Arrow, notation: Notation, dialect: Dialect, column: str, locate: Callable[[int], str]
) -> NDArray[np.float64]:
    """One value for each of `cells`, NaN where missing. `locate` describes a cell to the file's owner."""
    subject = f"Column {column!r} of {dialect.file}"
    values, proven = notation.read_plain(pc.ascii_trim_whitespace(cells))
    binding = dialect.binding(notation, column)
    if binding and proven - {binding}:
        values[:] = np.nan  # Reading one by one will name a cell that breaks the convention.
    rest = np.flatnonzero(np.isnan(values))
    found: dict[int, Readings] = {}
    for index, cell in zip(rest.tolist(), cells.take(from_numpy(rest)).to_pylist(), strict=True):
        if dialect.lacks_quantity(cell):
            continue
        found[index] = read_cell(notation, cell)
        if not found[index]:
            raise InputError(
                f"{subject} has a cell that is not a {notation.noun} such as {notation.example}. Correct it, "
                'or pass it to --missing if it means "no value".',
                private=locate(index),
            )
        if binding and binding not in found[index]:
            raise InputError(
                f"{subject} has a {notation.noun} that is not written as {notation.options[binding]} says. "
                "Correct the cell or the option.",
                private=locate(index),
            )

    key = (column, notation.noun)
    proven |= _proven(found.values()) | ({dialect.settled[key]} if key in dialect.settled else set())
    proven |= {binding} if binding else set()
    if len(proven) > 1:
        odd = [index for index, readings in found.items() if len(readings) == 1]
        examples = {next(iter(found[index])): index for index in reversed(odd)}
        raise InputError(
            f"{subject} mixes {notation.choices}. Write them one way; if they are, pass {notation.remedy}",
            private=" ".join(map(locate, examples.values())),
        )
    convention = next(iter(proven), None)
    doubtful = next((index for index, readings in found.items() if len(set(readings.values())) > 1), None)
    if convention is None and doubtful is not None:
        convention = dialect.presume(notation, cells[doubtful].as_py())
        if convention is None:
            raise InputError(
                f"{subject} can be read with {notation.choices}. Pass {notation.remedy} to say which.",
                private=locate(doubtful),
            )
    if convention:
        dialect.settled[key] = convention
    convention = convention or next(iter(notation.options))
    values[list(found)] = [readings[convention] for readings in found.values()]
    markers = [read_cell(notation, marker).get(convention, np.nan) for marker in dialect.missing_numbers]
    values[np.isin(values, markers)] = np.nan
    return values


def _proven(readings: Iterable[Readings]) -> set[str]:
    return {next(iter(one)) for one in readings if len(one) == 1}
