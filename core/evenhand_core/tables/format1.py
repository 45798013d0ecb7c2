"""Typed cells as a format-1 model knows them: durations and periods as counts, bands as dictionaries."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from evenhand_core.tables.arrays import from_strings
from evenhand_core.tables.column import Column
from evenhand_core.tables.durations import TICKS_PER_SECOND, read_duration
from evenhand_core.tables.table import Table

_BAND = re.compile(r"[(\[](.+), (.+)[)\]]")


def as_format_1(table: Table, numbers: Collection[str], categories: Mapping[str, Collection[str]]) -> Table:
    """Respell the columns that the model reads as `numbers`, or as these `categories`."""
    respelled = {column: _as_counts(column) for column in map(table.column, numbers)}
    for name, listed in categories.items():
        if any(value.startswith("{'left': ") for value in listed):
            respelled[table.column(name)] = _as_dictionaries(table.column(name))
    return replace(table, columns=[respelled.get(column, column) for column in table.columns])


def _as_counts(column: Column) -> Column:
    if not (unit := column.dialect.time_units.get(column.name)):
        return column
    cells = column.cells.to_pylist()
    if unit in TICKS_PER_SECOND:
        counts = [cell and round((read_duration(cell) or 0) * TICKS_PER_SECOND[unit]) for cell in cells]
    else:
        from pandas import Period

        counts = [
            cell and Period(cell, unit.removeprefix("period[").removesuffix("]")).ordinal for cell in cells
        ]
    return replace(column, cells=from_strings(list(map(str, counts))))


def _as_dictionaries(column: Column) -> Column:
    cells = [_BAND.sub(r"{'left': \1, 'right': \2}", cell) for cell in column.cells.to_pylist()]
    return replace(column, cells=from_strings(cells))
