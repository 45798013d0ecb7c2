"""A scorecard as a table of points, from which a spreadsheet can work out any decision."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from evenhand.training.reasons import scorecard_of
from evenhand_core.tables.writing import csv_bytes
from evenhand_core.training import Floats
from evenhand_core.training.encoding import FIRST_CATEGORY, MISSING, MISSING_SLOT, OTHER
from evenhand_core.training.job import InputColumn
from evenhand_core.training.model import Model
from evenhand_core.training.scorecard import POINTS

POINTS_TABLE, BASE = "points.csv", "(base)"
HEADERS = ("input", "when", "value", "from", "below", "points", "points_per_unit")


class Line(NamedTuple):
    """A person gets the points of every line that applies, and the decision is 1 if they add up to over 0."""

    input: str
    when: Literal["always", "is", "other", "missing", "between", "exactly"]
    """`other` is a value with no line of its own. `exactly` comes on top of the number's `between`."""
    value: str | None = None
    start: str | None = None
    below: str | None = None
    points: float = 0
    points_per_unit: float | None = None
    """For each unit, or day, past `start`."""


def points_table(model: Model) -> bytes:
    lines = list(lines_of(model))
    return csv_bytes(dict(zip(HEADERS, zip(*lines, strict=True), strict=True)))


def lines_of(model: Model) -> Iterator[Line]:
    scorecard, encoding = scorecard_of(model, "a points table"), model.encoding
    table, base = scorecard.tensors(POINTS * model.weights.astype(np.float64))
    yield Line(BASE, "always", points=base.item())
    for column in encoding.job.columns:
        name, points = column.name, table[encoding.spans[column.name]]
        if column.kind == "category":
            listed = zip(column.categories, points[FIRST_CATEGORY:].tolist(), strict=True)
            yield from (Line(name, "is", value, points=own) for value, own in listed)
            yield Line(name, "other", points=points[OTHER])
            yield Line(name, "missing", points=points[MISSING])
            continue
        usual, *extras = table[encoding.value_spans[name]].tolist() if column.common_values else [0]
        yield from _ranges(column, encoding.knots_by_name[name], points + usual)
        for value, extra in zip(column.common_values, extras, strict=True):
            yield Line(name, "exactly", spelled(column, value), points=extra - usual)
        for code in (None, *(spelled(column, it) for it in column.no_data)):
            yield Line(name, "missing", code, points=points[MISSING_SLOT] + usual)


def _ranges(column: InputColumn, knots: tuple[float, ...], points: Floats) -> Iterator[Line]:
    bounds = [spelled(column, it) for it in knots]
    yield Line(column.name, "between", below=bounds[0], points=points[0], points_per_unit=0)
    slopes = np.diff(points[: len(knots)]) / np.diff(knots)
    for (start, below), own, slope in zip(pairwise([*bounds, None]), points, [*slopes, 0], strict=False):
        yield Line(column.name, "between", None, start, below, own, slope)


def spelled(column: InputColumn, value: float) -> str:
    """Write a number, or a date's days since 1970, as a spreadsheet reads it."""
    if column.kind != "date":
        return f"{value:.15g}"
    return (datetime(1970, 1, 1) + timedelta(days=value)).isoformat(" ").removesuffix(" 00:00:00")
