"""A run's report.html."""

import math
from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from evenhand.reports import run_words, wording
from evenhand.reports.charts import Axis, Colour, Point, Series, plot
from evenhand.reports.page import render
from evenhand.training.run import Run
from evenhand_core.training.family import family_of
from evenhand_core.training.limit import Limit
from evenhand_core.training.result import KeptModel, RunResult

_GAP = "Gap between groups, in points"
_ACCURACY = "Balanced accuracy"


def render_run(run: Run, folder: Path) -> str:
    result = run.result
    first = result.nearest
    return render(
        "run.html",
        result=result,
        job=result.job,
        family=family_of(result.encoding).description,
        limit=Limit.of(result.job),
        first=first,
        choice=first.id,
        words=run_words,
        front=_front(result),
        progress=_progress(result),
        trials=_trials(result),
    )


def _gap_axis(result: RunResult) -> Axis:
    mark = (result.job.max_gap, "limit") if result.job.max_gap else None
    return Axis(_GAP, lambda gap: wording.short(100 * gap), include=[0], mark=mark)


def _front(result: RunResult) -> Markup:
    def series(name: str, colour: Colour, models: Sequence[KeptModel]) -> Series:
        return Series(name, [_held_point(model) for model in models], colour)

    special = (result.chosen, result.unconstrained)
    free = [model for model in result.models if model.id == result.unconstrained != result.chosen]
    return plot(
        [
            series("Pareto front", "main", [model for model in result.models if model.id not in special]),
            series("Unconstrained", "second", free),
            series("Chosen", "third", [model for model in result.models if model.id == result.chosen]),
        ],
        _gap_axis(result),
        Axis(_ACCURACY, wording.short_percent),
        "Balanced accuracy against the gap for each model, with 95% intervals",
    )


def _held_point(model: KeptModel) -> Point:
    held = model.held
    return Point(
        math.nan if held.gap is None else held.gap,
        math.nan if held.balanced_accuracy is None else held.balanced_accuracy,
        f"{model.id}: {wording.percent(held.balanced_accuracy)}, with a gap of {wording.points(held.gap)}",
        held.gap_interval,
        held.balanced_accuracy_interval,
        choice=model.id,
    )


def _progress(result: RunResult) -> list[Markup]:
    if not result.rounds:
        return []
    accuracy = [
        Point(it.round, it.balanced_accuracy, wording.percent(it.balanced_accuracy)) for it in result.rounds
    ]
    gaps = [Point(it.round, it.gap, wording.points(it.gap)) for it in result.rounds]
    return [
        plot([Series("", points, line=True)], Axis("Round", whole=True), axis, f"{axis.title} by round")
        for points, axis in ((accuracy, Axis(_ACCURACY, wording.short_percent)), (gaps, _gap_axis(result)))
    ]


def _trials(result: RunResult) -> list[Markup]:
    """Where the search looked, and what it found there."""
    searched = [(it, it.learning_rate, it.zeta) for it in result.trials if it.learning_rate and it.zeta]
    if not searched:
        return []
    tried, found = [], []
    for trial, rate, zeta in searched:
        label = f"Round {trial.round}: learning rate {rate:.3g}, ζ {zeta:.3g}"
        tried.append(Point(math.log10(zeta), rate, label))
        found.append(Point(trial.gap, trial.balanced_accuracy, label))
    weight = Axis("ζ, the weight on fairness", lambda power: wording.short(10**power), whole=True)
    return [
        plot([Series("", tried)], weight, Axis("Learning rate"), "The settings that were tried"),
        plot([Series("", found)], _gap_axis(result), Axis(_ACCURACY, wording.short_percent), "Their results"),
    ]
