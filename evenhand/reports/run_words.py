"""What a training run means, in words that a review board can follow."""

from dataclasses import dataclass

from evenhand.reports.wording import count, percent, points
from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import Figures
from evenhand_core.training.result import KeptModel, RunResult


@dataclass(frozen=True)
class Finding:
    tone: str
    """good, warn or bad."""
    text: str


def title(result: RunResult) -> str:
    job = result.job
    groups = " and ".join(column.name for column in job.sensitive)
    if not result.chosen:
        return f"No useful model for {job.label} meets the limit on the gap by {groups}"
    return f"A model for {job.label}, and its gap by {groups}"


def gap_meaning(job: TrainJob) -> str:
    wanted = job.positive if job.wanted else job.favorable
    among = {
        "demographic-parity": "",
        "equal-opportunity": f", among people whose true outcome is “{wanted}”",
        "equalized-odds": ", among people with the same true outcome",
        "face": f", among people whose closest match in the other group has the outcome “{wanted}”",
    }[job.notion]
    between = (
        "largest difference between two groups" if len(job.groups) > 2 else "difference between the groups"
    )
    return f"The gap is the {between} in how often the model decides “{wanted}”{among}."


def decision(result: RunResult, model: KeptModel) -> str:
    """What the model costs against the unconstrained one, and what gap remains, on the held rows."""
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


def verdict(figures: Figures, limit: float) -> Finding:
    if figures.gap_interval is None:
        return Finding("warn", "The gap is undefined: these rows do not hold two groups to compare.")
    low, high = figures.gap_interval
    evidence = (
        f"On {count(figures.rows)} rows, the gap lies between {100 * low:.1f} and {points(high)}, with 95% "
        "confidence."
    )
    stated = f"limit of {100 * limit:.4g} percentage point{'' if limit == 0.01 else 's'}"
    if figures.verdict == "met":
        return Finding("good", f"The {stated} is met. {evidence}")
    if figures.verdict == "missed":
        return Finding("bad", f"The {stated} is missed. {evidence}")
    return Finding(
        "warn", f"The {stated} is neither confirmed nor ruled out. {evidence} More rows would narrow that."
    )


def remarks(result: RunResult, model: KeptModel) -> list[str]:
    applies = {
        "chosen": model.id == result.chosen,
        "unconstrained": model.id == result.unconstrained,
        "not on the front": not model.on_front,
        "no better than chance": not model.useful,
    }
    return [remark for remark, true in applies.items() if true]
