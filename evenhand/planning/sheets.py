"""Tables with one row per community: a ready table of estimates, and floors and caps."""

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.planning.grid import Floats
from evenhand_core.planning.job import MAX_DOLLARS
from evenhand_core.tables import ReadOptions, Source, Table, fold, read_table
from evenhand_core.tables.text import tidy
from evenhand_planner.result import Estimate

MAX_TABLE_COMMUNITIES = 100_000
_LIMITS = {"floor": "floors", "cap": "caps", "last_year": "last_year"}
_CLASSES = dict.fromkeys(("true", "yes", "y", "1", "disadvantaged"), True)
_CLASSES |= dict.fromkeys(("false", "no", "n", "0", "advantaged"), False)


def read_limits(source: Source | None, read: ReadOptions) -> dict[str, dict[str, float]]:
    """Read the terms `floors`, `caps` and `last_year` from a table, in which a blank cell sets nothing."""
    if source is None:
        return {}
    table = read_table(
        source, ReadOptions(decimal=read.decimal, encoding=read.encoding), expect=["community"]
    )
    if not any(map(table.has, _LIMITS)):
        raise InputError(f"{table.name} needs a column named floor, cap or last_year.")
    return limits_in(table)


def limits_in(table: Table) -> dict[str, dict[str, float]]:
    names = _names(table)
    return {
        term: {
            name: amount
            for name, amount in zip(names, _amounts(table, header).tolist(), strict=True)
            if amount >= 0
        }
        for header, term in _LIMITS.items()
        if table.has(header)
    }


def estimates_in(table: Table) -> list[Estimate]:
    names, population, need = _names(table), _amounts(table, "population"), _amounts(table, "need")
    for index in np.flatnonzero(~(population > 0) | np.isnan(need))[:1]:
        raise InputError(f"In {table.name}, {names[index]!r} needs a population above zero and a need.")
    fields = ("name", "population", "need", "listed_disadvantaged")
    rows = zip(names, population.tolist(), need.tolist(), _classes(table, names), strict=True)
    return [Estimate.checked(dict(zip(fields, row, strict=True)), f"A row of {table.name}") for row in rows]


def _names(table: Table) -> list[str]:
    if table.rows > MAX_TABLE_COMMUNITIES:
        raise InputError(f"{table.name} is past the limit of {MAX_TABLE_COMMUNITIES:,} communities.")
    column = table.column("community")
    codes, values = column.categories()
    if (codes < 0).any():
        raise InputError(f"Row {table.positions[codes.argmin()]:,} of {table.name} names no community.")
    spellings = column.spellings()
    if len(values) < table.rows:
        raise InputError(
            f"{table.name} lists {spellings[values[np.bincount(codes).argmax()]]!r} more than once."
        )
    return [tidy(spellings[values[code]]) for code in codes]


def _amounts(table: Table, header: str) -> Floats:
    amounts = table.column(header).numbers()
    for index in np.flatnonzero((amounts < 0) | (amounts > MAX_DOLLARS))[:1]:
        raise InputError(
            f"Row {table.positions[index]:,} of {table.name} has a {header} of {amounts[index]:g}."
        )
    return amounts


def _classes(table: Table, names: list[str]) -> list[bool | None]:
    header = next(filter(table.has, ("disadvantaged", "class")), None)
    cells = [fold(cell) for cell in table.column(header).text()] if header else []
    if not any(cells):
        return [None] * table.rows
    words = _CLASSES if header == "disadvantaged" else {"disadvantaged": True, "advantaged": False}
    for name, cell in zip(names, cells, strict=True):
        if cell not in words:
            raise InputError(
                f"In {table.name}, the {header} column has {cell[:40]!r} for {name!r}. "
                f"Write one of: {', '.join(words)}."
            )
    return [words[cell] for cell in cells]
