"""A draft that is itself differentially private, for a local run with --epsilon.

The job is public, so its columns' kinds and values must not depend on any one person either. They come from
one noisy count of what each column holds, in which only what many people share passes a threshold.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from opendp.domains import atom_domain, map_domain
from opendp.measurements import make_gaussian_threshold
from opendp.metrics import absolute_distance, l02inf_distance
from opendp.mod import Measurement, binary_search

from evenhand.drafting.listing import MOST_CATEGORIES
from evenhand.drafting.schema import NOTHING_COMMON, Draft
from evenhand.training.jobfile import JobFile
from evenhand_core.errors import InputError
from evenhand_core.tables import Column, Table, fold
from evenhand_core.tables.rowwise.dates import rowwise_dates
from evenhand_core.tables.rowwise.numbers import rowwise_numbers
from evenhand_core.tables.text import loosely
from evenhand_core.training import Floats
from evenhand_core.training.job import InputColumn
from evenhand_core.training.privacy import DRAFT_DELTA, DRAFT_SHARE, rho_for

_UNITS = 2**10  # What one person adds to a column's counts.
_NUMBER, _DATE, _VALUE = "number", "date", "="


def private_draft(tables: Sequence[Table], asked: JobFile) -> Draft:
    """Draft the columns of tables from `read_rowwise`, which spends `DRAFT_SHARE` of the job's budget."""
    assert asked.epsilon
    listed = set(map(loosely, [asked.label, *asked.listed_groups, *asked.category]))
    names = sorted(
        (it for it in tables[0].headers if loosely(it) != loosely(asked.person or "")), key=loosely
    )
    weights, counts = _person_weights(tables, asked.person), Counter[str]()
    for table, own in zip(tables, weights, strict=True):
        for index, name in enumerate(names):
            for what, units in _held_in(table.column(name), own, lists_all=loosely(name) in listed).items():
                counts[f"{index} {what}"] += units
    released = threshold_mechanism(len(names), DRAFT_SHARE * rho_for(asked.epsilon))(dict(+counts))

    draft = Draft(left_out=dict.fromkeys(asked.ignore, "ignored"), person=asked.person)
    for index, name in enumerate(names):
        found = {key.split(" ", 1)[1]: it for key, it in released.items() if key.startswith(f"{index} ")}
        if column := _described(name, found, asked):
            draft.columns.append(column)
        elif loosely(name) in map(loosely, asked.named_columns):
            raise InputError(f"At ε = {asked.epsilon:g}, no value of {name!r} is common enough to be listed.")
        else:
            draft.left_out[name] = NOTHING_COMMON
    return draft


def threshold_mechanism(columns: int, rho: float) -> Measurement:
    """Make OpenDP's noisy threshold for counts, of which one person changes one in each column."""
    space = map_domain(atom_domain(T=str), atom_domain(T="i64")), l02inf_distance(absolute_distance(T="i64"))
    change = (columns, math.ceil(_UNITS * math.sqrt(columns)), _UNITS)
    scale = change[1] / math.sqrt(2 * rho) * (1 + 1e-9)

    def with_threshold(threshold: int) -> Measurement:
        return make_gaussian_threshold(*space, scale=scale, threshold=threshold)

    bounds = (_UNITS + 1, _UNITS + round(20 * scale))
    return with_threshold(
        binary_search(lambda it: with_threshold(it).map(change)[1] <= DRAFT_DELTA, bounds, int)
    )


def _person_weights(tables: Sequence[Table], person: str | None) -> list[Floats]:
    """Return each row's units. All go to a person's first row, so a person adds to one count a column."""
    weights, seen = [np.full(table.rows, float(_UNITS)) for table in tables], set[str]()
    for table, own in zip(tables, weights, strict=True) if person else ():
        codes, people = table.column(person or "").categories()
        first = np.unique(codes, return_index=True)[1]
        own[codes >= 0] = 0
        own[[row for row in first if codes[row] < 0 or people[codes[row]] not in seen]] = _UNITS
        seen.update(people)
    return weights


def _held_in(column: Column, weights: Floats, *, lists_all: bool) -> Counter[str]:
    """Count a column's numbers, its dates and each of its other values."""
    held = Counter[str]()
    for what, read in (
        () if lists_all else ((_NUMBER, lambda it: rowwise_numbers(it)[0]), (_DATE, rowwise_dates))
    ):
        rest = np.flatnonzero(np.isnan(read(column)))
        held[what] = int(weights.sum() - weights[rest].sum())
        column, weights = column.take(rest, column.positions[rest]), weights[rest]
    units = np.bincount(column.codes, weights * (column.categories()[0] >= 0), len(column.cells))
    for code in np.flatnonzero(units):
        held[_VALUE + column.cells[code].as_py().strip()] += int(units[code])
    return held


def _described(name: str, found: dict[str, int], asked: JobFile) -> InputColumn | None:
    """Decide what a column holds from its released counts."""
    values = {what.removeprefix(_VALUE): it for what, it in found.items() if what.startswith(_VALUE)}
    sizes = {"category": sum(values.values()), _NUMBER: found.get(_NUMBER, 0), _DATE: found.get(_DATE, 0)}
    kind = asked.kind_of(name) or max(sizes, key=lambda it: sizes[it])
    if kind != "category":
        return InputColumn(name=name, kind=kind)
    spellings = {fold(it): it for it in sorted(values, key=lambda it: values[it])[-MOST_CATEGORIES:]}
    categories = [spellings[it] for it in sorted(spellings)]
    return InputColumn(name=name, kind=kind, categories=categories) if categories else None
