"""What a training run means, in words that a review board can follow, for terminal and page."""

from collections.abc import Callable
from dataclasses import dataclass

from evenhand.reports.wording import count, percent, points
from evenhand_core.training.calibration import ScoreFigures
from evenhand_core.training.disclosure import MIN_COUNT
from evenhand_core.training.job import DELTA, TrainJob
from evenhand_core.training.limit import Limit
from evenhand_core.training.metrics import Confusion, Figures
from evenhand_core.training.notions import RateName, among, compared_rates
from evenhand_core.training.rates import MIN_ROWS
from evenhand_core.training.result import KeptModel, RunResult

SHOWN_RATES: tuple[RateName, ...] = ("selection_rate", "true_positive_rate", "false_positive_rate")
_RATES: dict[RateName, str] = {
    "selection_rate": "the selection rate",
    "true_positive_rate": "the true-positive rate",
    "false_positive_rate": "the false-positive rate",
    "matched_rate": "the rate among those whose match has the wanted outcome",
}


@dataclass(frozen=True)
class Finding:
    tone: str
    """good, warn or bad."""
    text: str


def title(result: RunResult) -> str:
    job = result.job
    groups = " and ".join(column.name for column in job.sensitive)
    if not result.chosen:
        return f"No useful model for {job.label} meets the limit by {groups}"
    return f"A model for {job.label}, and its gap by {groups}"


def stand_ins(job: TrainJob) -> str:
    strongest = sorted(job.stand_ins.items(), key=lambda it: -it[1])
    listed = ", ".join(f"{name} ({strength:.0%})" for name, strength in strongest)
    return f"Inputs that partly stand in for a group, and how much of it each explains: {listed}."


def gap_meaning(job: TrainJob) -> str:
    first, *others = compared_rates(job)
    rows = " among people with the same true outcome" if others else among(job, first)
    between = (
        "largest difference between two groups" if len(job.groups) > 2 else "difference between the groups"
    )
    return (
        f"The gap is the {between} in how often the model decides “{job.wanted_name}”{rows}. "
        "The ratio is the lower of such rates over the higher."
    )


def decision(result: RunResult, model: KeptModel) -> str:
    """What the model costs against the unconstrained one, and what gap remains."""
    held, free = model.held, result.kept(result.unconstrained)
    accuracy, gap = held.balanced_accuracy, held.gap
    alone = f"a balanced accuracy of {percent(accuracy)} and a gap of {points(gap)}"
    if free is model:
        return f"This is the unconstrained model, trained with no regard to the gap. It has {alone}."
    if free is None or accuracy is None or free.held.balanced_accuracy is None:
        return f"This model has {alone}."
    cost = free.held.balanced_accuracy - accuracy
    return (
        f"Against a model trained with no regard to the gap, this one {'gives up' if cost >= 0 else 'gains'} "
        f"{points(abs(cost))} of balanced accuracy ({percent(accuracy)}, against "
        f"{percent(free.held.balanced_accuracy)}). The gap that remains is {points(gap)}, against "
        f"{points(free.held.gap)}."
    )


def verdict(figures: Figures, job: TrainJob) -> Finding:
    tone = {"met": "good", "missed": "bad"}.get(figures.verdict or "", "warn")
    return Finding(tone, figures.verdict_in_words(Limit.of(job)))


def widest(figures: Figures) -> str:
    """Name the two groups and the rate that make the gap."""
    if not (it := figures.widest):
        return ""
    if it.ahead_gets is None:
        return f"The gap is in {_RATES[it.rate]}, where “{it.ahead}” is ahead of “{it.behind}”."
    return (
        f"The gap is in {_RATES[it.rate]}, where “{it.ahead}” gets the wanted outcome "
        f"{percent(it.ahead_gets)} of the time and “{it.behind}” {percent(it.behind_gets)}."
    )


def calibration(scores: ScoreFigures | None) -> str:
    """Say how true the probabilities are overall, and in the group where they are least so."""
    if scores is None:
        return ""
    error, sentences = scores.calibration_error, []
    if error is not None:
        sentences.append(f"Over tenths of the rows, probabilities are off by {points(error)} on average.")
    errors = {
        it: abs(it.predicted - it.observed)
        for it in scores.groups
        if it.predicted is not None and it.observed is not None
    }
    if worst := max(errors, key=lambda it: errors[it], default=None):
        sentences.append(
            f"The group whose probabilities are furthest off is “{worst.name}”: they average "
            f"{percent(worst.predicted)}, and the true share is {percent(worst.observed)}."
        )
    return " ".join(sentences)


def privacy(job: TrainJob) -> str:
    unit = f"each person, by {job.person}" if job.person else "each row"
    return f"Differentially private at ε = {job.epsilon:g} and δ = {DELTA:g}, for {unit}."


def group_name(group: Confusion) -> str:
    """Star the group itself only if the rate that is left out has no column to star."""
    return group.name + " *" * (not group.compared and not set(group.left_out) & set(SHOWN_RATES))


def cell(group: Confusion, field: str, form: Callable[[float | None], str]) -> str:
    """Show one of a group's counts or rates, starred if it is a rate that is left out of the gap."""
    value = getattr(group, field)
    return ("withheld" if value is None and group.withheld else form(value)) + " *" * (
        field in group.left_out
    )


def footnotes(figures: Figures) -> list[str]:
    """Explain what is starred, withheld or absent in the tables by group."""
    ungrouped = [figures.rows_with_blank_group, figures.rows_with_unlisted_group]
    applies = {
        f"* Left out of the gap, since fewer than {MIN_ROWS} rows stand behind it.": not all(
            it.compared for it in figures.groups
        ),
        f"Counts under {MIN_COUNT} are withheld, with whatever would give them away. Where the gap rests on "
        "such a count, it is approximate and its interval is wider.": any(
            it.withheld for it in figures.groups
        ),
        f"{count(sum(filter(None, ungrouped)))} more rows have a blank or unlisted group. They count in "
        "accuracy, but not in the gap.": any(ungrouped),
    }
    return [note for note, true in applies.items() if true]


def source_of_figures(result: RunResult) -> str:
    job = result.job
    if job.time:
        return (
            f"The figures come from the {count(result.rows.held)} rows whose {job.time} is after "
            f"{job.holdout_after}, which played no part in training or choosing."
        )
    if result.rows.held:
        return "The figures come from held rows, which played no part in training or choosing."
    return "The figures are estimates for new people, from all rows, corrected for what training memorised."


def remarks(result: RunResult, model: KeptModel) -> list[str]:
    applies = {
        "chosen": model.id == result.chosen,
        "unconstrained (FedAvg)": model.id == result.unconstrained,
        "not on the front": not model.on_front,
        "no better than chance": not model.useful,
    }
    return [remark for remark, true in applies.items() if true]
