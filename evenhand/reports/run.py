"""A run's report.html."""

import math
from collections.abc import Sequence

from markupsafe import Markup

from evenhand.reports import group_words, run_words, wording
from evenhand.reports.charts import Axis, Colour, Point, Series, plot
from evenhand.reports.page import render
from evenhand.reports.scorecard import Effect, effects, gap_chart
from evenhand.training.run import Run
from evenhand_core.training.calibration import ScoreFigures
from evenhand_core.training.family import family_of
from evenhand_core.training.limit import Limit
from evenhand_core.training.model import model_file
from evenhand_core.training.result import KeptModel, RunResult

_GAP = "Gap between groups, in points"
_ACCURACY = "Balanced accuracy"
_MOST_CHARTS = 300


def render_run(run: Run) -> str:
    result = run.result
    return render(
        "run.html",
        result=result,
        job=result.job,
        family=family_of(result.encoding).description,
        limit=Limit.of(result.job),
        choice=result.nearest.id,
        choices=[it.id for it in result.models],
        words=run_words,
        groups=group_words,
        wording=wording,
        front=_front(result),
        calibration_chart=_calibration,
        scorecards=_scorecards(run),
        progress=_progress(result),
        trials=_trials(result),
    )


def _scorecards(run: Run) -> dict[str, tuple[list[Effect], Markup | None]]:
    """Draw every input of the first model, and as many of the others' as keep the page small."""
    result, inputs = run.result, len(run.result.job.columns)
    return {
        it.id: (
            effects(run.model(it.id), inputs if it is result.nearest else _MOST_CHARTS // len(result.models)),
            gap_chart(it),
        )
        for it in result.models
        if result.job.family == "scorecard" and model_file(it.id) in run.files
    }


def _calibration(scores: ScoreFigures) -> Markup:
    known = [
        (it.name, it.predicted, it.observed)
        for it in scores.tenths
        if it.predicted is not None and it.observed is not None
    ]
    tenths = [
        Point(x, y, f"Tenth {name}: {wording.percent(x)} against {wording.percent(y)}")
        for name, x, y in known
    ]
    perfect = [Point(it, it) for it in (0, max((it.x for it in tenths), default=1))]
    return plot(
        [Series("A tenth of the rows", tenths), Series("Perfect", perfect, "muted", dots=False, line=True)],
        Axis("Mean probability", wording.short_percent),
        Axis("True share", wording.short_percent),
        "The true share against the mean probability, for each tenth of the rows",
    )


def _gap_axis(result: RunResult) -> Axis:
    mark = (result.job.max_gap, "limit") if result.job.max_gap else None
    return Axis(_GAP, lambda gap: wording.short(100 * gap), include=[0], mark=mark)


def _front(result: RunResult) -> Markup:
    def series(name: str, colour: Colour, models: Sequence[KeptModel]) -> Series:
        return Series(name, [_held_point(result, model) for model in models], colour)

    special = (result.chosen, result.unconstrained)
    free = [model for model in result.models if model.id == result.unconstrained != result.chosen]
    return plot(
        [
            series("Other models", "main", [model for model in result.models if model.id not in special]),
            series("Unconstrained", "second", free),
            series("Chosen", "third", [model for model in result.models if model.id == result.chosen]),
        ],
        _gap_axis(result),
        Axis(_ACCURACY, wording.short_percent),
        "Balanced accuracy against the gap for each model, with 95% intervals",
    )


def _held_point(result: RunResult, model: KeptModel) -> Point:
    held = model.held
    return Point(
        math.nan if held.gap is None else held.gap,
        math.nan if held.balanced_accuracy is None else held.balanced_accuracy,
        f"Model {run_words.label(result, model)}",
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
