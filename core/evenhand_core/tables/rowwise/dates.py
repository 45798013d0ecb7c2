"""Reads a column's dates so that each depends on its own cell alone."""

import numpy as np
from numpy.typing import NDArray

from evenhand_core.errors import InputError
from evenhand_core.tables.column import Column
from evenhand_core.tables.dates import DATE
from evenhand_core.tables.quantities import read_cell


def rowwise_dates(column: Column) -> NDArray[np.float64]:
    """Read each row's days since 1970, with NaN for a cell that is missing or unreadable.

    So is one that reads both with the day first and with the month first, unless the options say which.
    """
    binding = column.dialect.binding(DATE, column.name)

    def days_in(cell: str) -> float:
        readings = {} if column.dialect.lacks_quantity(cell) else read_cell(DATE, cell)
        if binding:
            return readings.get(binding, np.nan)
        return min(readings.values()) if len(set(readings.values())) == 1 else np.nan

    days = np.array(list(map(days_in, column.cells.to_pylist())), float)
    markers = [it for marker in column.dialect.missing for it in read_cell(DATE, marker).values()]
    return np.where(np.isin(days, markers), np.nan, days).take(column.codes)


def require_rowwise_dates(column: Column) -> None:
    """Refuse a column whose dates the ordinary reader can tell from other rows, and this one cannot."""
    if (np.isnan(rowwise_dates(column)) & ~np.isnan(column.dates())).any():
        raise InputError(
            f"A private job reads each date in {column.name!r} of {column.dialect.file} by itself, and some "
            "could have the day or the month first. Pass --day-first or --month-first."
        )
