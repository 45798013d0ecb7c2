"""The charts of a scorecard: what each input gives, and what it does to the gap."""

from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from evenhand.reports import wording
from evenhand.reports.charts import Axis, Bar, Point, Series, bars, plot
from evenhand.training.points import Line, lines_of
from evenhand_core.training.job import InputColumn, TrainJob
from evenhand_core.training.model import Model
from evenhand_core.training.result import KeptModel

_MOST_BARS = 16


class Effect(NamedTuple):
    input: str
    chart: Markup
    note: str


def effects(model: Model, most: int) -> list[Effect]:
    """Draw the points of up to `most` inputs, those with the widest range first."""
    job, by_input = model.encoding.job, dict[str, list[Line]]()
    for line in lines_of(model):
        by_input.setdefault(line.input, []).append(line)
    widest = sorted(job.columns, key=lambda column: -np.ptp([it.points for it in by_input[column.name]]))
    return [
        _of_category(it, by_input[it.name])
        if it.kind == "category"
        else _of_number(it, by_input[it.name], job)
        for it in widest[:most]
    ]


def gap_chart(model: KeptModel) -> Markup | None:
    """Draw what each input does to the gap, for those that do most."""
    widest = model.held.widest
    shares = sorted(((name, it) for name, it in model.gap_by_input.items() if it), key=lambda it: -abs(it[1]))
    if not (shares and widest):
        return None
    rows = [(name, [Bar(it, colour="second" if it > 0 else "main")]) for name, it in shares[:_MOST_BARS]]
    return bars(
        rows, wording.points, [(f"Helps “{widest.ahead}”", "second"), (f"Helps “{widest.behind}”", "main")]
    )


def _of_category(column: InputColumn, lines: list[Line]) -> Effect:
    named = [(it.value or f"({it.when})", it.points) for it in lines if it.value or it.points]
    largest = sorted(sorted(named, key=lambda it: -abs(it[1]))[:_MOST_BARS], key=lambda it: -it[1])
    rest = len(named) - len(largest)
    note = f"The points table has {wording.counted(rest, 'more value')}, nearer zero." if rest else ""
    return Effect(column.name, bars([(name, [Bar(it)]) for name, it in largest], wording.count), note)


def _of_number(column: InputColumn, lines: list[Line], job: TrainJob) -> Effect:
    """Knots are set at even steps, so that a long tail does not squeeze the rest together."""
    knots = [it for it in lines if it.when == "between" and it.start]
    labels = [
        (it.start or "")[:10] if column.kind == "date" else wording.short(float(it.start or 0))
        for it in knots
    ]
    most_ticks = 2 if column.kind == "date" else 4
    across = Axis(
        column.name, lambda at: labels[int(at)] if at < len(labels) else "", whole=True, most_ticks=most_ticks
    )
    line = Series("", [Point(at, it.points) for at, it in enumerate(knots)], dots=False, line=True)
    notes = ["Set never to fall."] * (column.name in job.increasing) + ["Set never to rise."] * (
        column.name in job.decreasing
    )
    if missing := next(it.points for it in lines if it.when == "missing"):
        notes += [] if column.common_values else [f"A missing value gets {wording.count(missing)}."]
    if column.common_values:
        notes.append("Some exact values get more or less, as the points table lists.")
    chart = plot(
        [line], across, Axis("Scorecard points", include=[0]), f"The points for each value of {column.name}"
    )
    return Effect(column.name, chart, " ".join(notes))
