"""Tables with one row per community: a ready table of estimates, floors and caps, and populations."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from evenhand_core.errors import InputError, suggest
from evenhand_core.planning.fields import MAX_DOLLARS
from evenhand_core.planning.formula import POPULATION, Factor
from evenhand_core.planning.noisy import Floats
from evenhand_core.tables import ReadOptions, Source, Table, fold, read_table
from evenhand_core.tables.text import tidy
from evenhand_planner.result import Estimate

MAX_TABLE_COMMUNITIES = 100_000
_LIMITS = {"floor": "floors", "cap": "caps", "last_year": "last_year"}
_ALLOCATION = ("community", "population", "need", "disadvantaged", "class", "grant")
_CLASSES = dict.fromkeys(("true", "yes", "y", "1", "disadvantaged"), True)
_CLASSES |= dict.fromkeys(("false", "no", "n", "0", "advantaged"), False)


def terms_in_sheets(
    limits: Source | None, options: Mapping[str, Any], read: ReadOptions
) -> tuple[dict[str, Any], list[str]]:
    """Add a limits table's terms to the options, read `populations` if it is a table, and give any notes."""
    options = dict(options)
    read = ReadOptions(decimal=read.decimal, encoding=read.encoding, missing=read.missing)
    if not isinstance(populations := options.get("populations"), Mapping | None):
        table = read_table(populations, read, expect=["community", POPULATION])
        options["populations"] = _by_name(table, POPULATION)
        for name in (it for it in _names(table) if not options["populations"].get(it)):
            raise InputError(f"{table.name} has no population for {name!r}. Fill it in, or remove the row.")
    if limits is None:
        return options, []
    table = read_table(limits, read, expect=["community"])
    terms = limits_in(table)
    if table.has("grant") and "last_year" not in terms:
        terms["last_year"] = _by_name(table, "grant")
    unused = unused_columns(table)
    is_allocation = all(map(table.has, ("population", "need", "disadvantaged", "grant")))
    for header in () if is_allocation else unused:  # An allocation.csv has a column for each factor too.
        if table.column(header).kind() == "number":
            raise InputError(
                f"{table.name} has amounts in a column {header!r}, which is no limit. Rename it to floor, "
                f"cap or last_year, or remove it. {suggest(header, _LIMITS).partition('Found')[0]}".strip()
            )
    if not terms:
        raise InputError(f"{table.name} needs a column named floor, cap, last_year or grant.")
    given = {name: value for name, value in options.items() if value is not None}
    return terms | given, [] if is_allocation else unused_note(table, unused)


def limits_in(table: Table) -> dict[str, dict[str, float]]:
    """Read the terms `floors`, `caps` and `last_year` from a table, in which a blank cell sets nothing."""
    return {term: _by_name(table, header) for header, term in _LIMITS.items() if table.has(header)}


def unused_columns(table: Table, factors: Collection[str] = ()) -> list[str]:
    """List the headers of the columns that hold something, and that no plan reads."""
    used = [table.column(name) for name in (*_ALLOCATION, *_LIMITS, *factors) if table.has(name)]
    return [it.name for it in table.columns if it not in used and not it.is_blank()]


def unused_note(table: Table, headers: Sequence[str]) -> list[str]:
    return [f"These columns of {table.name} are not used: {', '.join(headers[:20])}."] if headers else []


def estimates_in(table: Table, formula: Sequence[Factor]) -> list[Estimate]:
    """Read a ready table, which has a column for each factor of the formula."""
    names, population = _names(table), _amounts(table, POPULATION)
    has_need = any(it.is_need for it in formula) or (
        table.has("need") and not table.column("need").is_blank()
    )
    need = _amounts(table, "need") if has_need else np.zeros(table.rows)
    for index in np.flatnonzero(~(population > 0) | np.isnan(need))[:1]:
        raise InputError(f"In {table.name}, {names[index]!r} needs a population above zero and a need.")
    counts = {it.name: _amounts(table, it.name) for it in formula if not it.is_built_in}
    for factor, column in counts.items():
        for index in np.flatnonzero(np.isnan(column))[:1]:
            raise InputError(f"In {table.name}, {names[index]!r} has no figure for the factor {factor!r}.")
    columns = {
        "name": names,
        "population": population.tolist(),
        "need": need.tolist() if has_need else [None] * table.rows,
        "listed_disadvantaged": _classes(table, names),
        "counts": [{factor: float(it[row]) for factor, it in counts.items()} for row in range(table.rows)],
    }
    rows = zip(*columns.values(), strict=True)
    return [Estimate.checked(dict(zip(columns, row, strict=True)), f"A row of {table.name}") for row in rows]


def _by_name(table: Table, header: str) -> dict[str, float]:
    amounts = zip(_names(table), _amounts(table, header).tolist(), strict=True)
    return {name: amount for name, amount in amounts if amount >= 0}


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
