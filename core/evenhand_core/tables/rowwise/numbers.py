"""Reads a column's numbers so that each depends on its own cell alone."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evenhand_core.tables.arrays import Arrow, from_numpy, matches, select, to_numpy
from evenhand_core.tables.column import Column
from evenhand_core.tables.faults import Fault, faults_at
from evenhand_core.tables.numbers import COULD_BE_THOUSANDS, NUMBER, PLAIN
from evenhand_core.tables.quantities import read_cell


def rowwise_numbers(column: Column, *, money: bool = False) -> tuple[NDArray[np.float64], list[Fault]]:
    """Read each row's number, with NaN for a cell that is missing or unreadable, and list the faults.

    A stated decimal mark binds every cell. Otherwise a cell that reads only one way, such as 45,00, is read
    that way. One that reads both ways has a decimal comma between semicolons and a decimal point elsewhere,
    but as `money`, 40,100 is always thousands.
    """
    dialect = column.dialect
    binding = dialect.settled.get((column.name, NUMBER.noun), dialect.options.decimal)

    def mark_for(cell: str) -> str:
        return binding or ("," if dialect.separator == ";" and not (money and "," in cell) else ".")

    values, shown = _read_plain(pc.ascii_trim_whitespace(column.cells), binding)
    presumed, unreadable = np.full(len(values), ""), np.zeros(len(values), bool)
    rest = np.flatnonzero(np.isnan(values))
    for index, cell in zip(rest.tolist(), column.cells.take(from_numpy(rest)).to_pylist(), strict=True):
        if dialect.lacks_quantity(cell):
            continue
        readings, mark = read_cell(NUMBER, cell), mark_for(cell)
        if len(readings) == 1 and not binding:
            (mark,) = readings
            shown[index] = mark
        elif len(set(readings.values())) > 1:
            presumed[index] = mark
        values[index], unreadable[index] = readings.get(mark, np.nan), mark not in readings
    markers = [read_cell(NUMBER, it).get(mark_for(it), np.nan) for it in dialect.missing_numbers]
    values[np.isin(values, markers)] = np.nan

    def faults(cells: NDArray[np.bool_], problem: str, outcome: str, remedy: str) -> list[Fault]:
        return faults_at(
            column.positions[cells.take(column.codes)],
            f"a cell in {column.name!r} {problem}",
            outcome,
            remedy,
        )

    written = f" written as {NUMBER.options[binding]} says" if dialect.options.decimal and binding else ""
    found = faults(
        unreadable,
        f"that is not a number{written}",
        "It counts as missing.",
        'Correct it, or pass it to --missing if it means "no value".',
    )
    if not binding:
        counts = np.bincount(column.codes, minlength=len(values))
        doubts = _doubts(presumed, shown, money & (np.abs(values) < 1000), counts)
        found += faults(
            doubts,
            "that puts the decimal mark in doubt",
            "Each cell is read by itself.",
            f"Pass {NUMBER.remedy} to settle it.",
        )
    return values.take(column.codes), found


def _read_plain(cells: Arrow, binding: str | None) -> tuple[NDArray[np.float64], NDArray[np.str_]]:
    """Read in bulk the cells that need no choice, and give the decimal mark that each shows, if any."""
    pointed = to_numpy(pc.match_substring(cells, "."))
    plain = matches(cells, PLAIN) & ~(pointed if binding == "," else matches(cells, COULD_BE_THOUSANDS))
    values = np.full(len(cells), np.nan)
    values[plain] = to_numpy(select(cells, plain).cast(pa.float64()))
    values[np.isinf(values)] = np.nan
    return values, np.where(plain & pointed, ".", "")


def _doubts(
    presumed: NDArray[np.str_],
    shown: NDArray[np.str_],
    small_amount: NDArray[np.bool_],
    counts: NDArray[np.intp],
) -> NDArray[np.bool_]:
    """Mark the cells which suggest that a presumed mark is wrong. They change no value.

    Where some cells show one mark and others are presumed to have the other, the fewer rows are marked.
    """
    doubts = np.zeros(len(counts), bool)
    for mark, other in (".,", ",."):
        doubts |= min(presumed == mark, shown == other, key=lambda cells: counts[cells].sum())
    pointed = small_amount & (presumed == ".")  # Among whole amounts, 40.100 is likelier to be 40100.
    return doubts | pointed if counts[pointed].sum() > counts[shown == "."].sum() else doubts
