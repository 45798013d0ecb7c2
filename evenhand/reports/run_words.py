"""What a training run and each of its models mean, in words that a review board can follow."""

from dataclasses import dataclass
from typing import Literal

from evenhand.reports.group_words import shown_gap
from evenhand.reports.wording import count, percent, points, shown_difference
from evenhand_core.training.calibration import ScoreFigures
from evenhand_core.training.job import TrainJob
from evenhand_core.training.limit import Limit
from evenhand_core.training.metrics import Figures
from evenhand_core.training.result import KeptModel, OwnModel, RunResult
from evenhand_core.training.settings import DELTA


@dataclass(frozen=True)
class Answer:
    tone: Literal["good", "warn", "bad"]
    text: str


def title(job: TrainJob) -> str:
    return f"A model for {job.label}, and its gap by {' and '.join(column.name for column in job.sensitive)}"


def answer(figures: Figures, subject: str = "This model", *, is_useful: bool = True) -> Answer:
    """Give the one sentence that a page leads with."""
    if not is_useful:
        return Answer("bad", f"{subject} does no better than chance")
    if figures.gap is None:
        return Answer("warn", f"{subject} has too few people in a second group for a gap to be measured")
    return {
        "met": Answer("good", f"{subject} meets the fairness limit"),
        "missed": Answer("bad", f"{subject} misses the fairness limit"),
        "inconclusive": Answer(
            "warn", f"{subject} may meet the fairness limit, but these rows cannot confirm it"
        ),
        None: Answer("warn", f"{subject} was held to no fairness limit"),
    }[figures.verdict]


def verdict(figures: Figures, job: TrainJob) -> str:
    """Word the verdict. The ratio comes into it only if the limit is on that."""
    ratio = figures.ratio_interval if job.min_ratio else None
    return Limit.of(job).in_words(figures.verdict, figures.gap_interval, ratio, figures.rows_to_confirm)


def cost(result: RunResult, model: KeptModel) -> str:
    """Say what the model gives up against the unconstrained one, and what it gets for that."""
    held, free = model.held, result.kept(result.unconstrained)
    if free is model:
        return "This is the unconstrained model: it was trained for accuracy alone."
    if free is None or held.balanced_accuracy is None or free.held.balanced_accuracy is None:
        return ""
    loss, gap, free_gap = (
        shown_difference(free.held.balanced_accuracy, held.balanced_accuracy),
        shown_gap(held),
        shown_gap(free.held),
    )
    text = (
        f"A model trained for accuracy alone reaches {percent(free.held.balanced_accuracy)}, with a gap of "
        f"{points(free_gap)}. So this one "
        + (f"{'gives up' if loss > 0 else 'gains'} {points(abs(loss))} of" if loss else "has the same")
        + " balanced accuracy."
    )
    if gap is not None and free_gap is not None and gap >= free_gap:
        text += (
            " Its gap measures no narrower than that model's, so on these rows fairness has bought nothing."
        )
    elif loss < 0:
        text += " A small gain is usually chance."
    return text


def stand_ins(job: TrainJob) -> str:
    strongest = sorted(job.stand_ins.items(), key=lambda it: -it[1])
    listed = ", ".join(f"{name} ({strength:.0%})" for name, strength in strongest)
    return f"Inputs that partly stand in for a group, and how much of it each explains: {listed}."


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


def worth_of_joining(shared: Figures, alone: OwnModel | None) -> str:
    """Compare the federation's model with one from a site's own rows."""
    if alone is None or shared.balanced_accuracy is None or alone.held.balanced_accuracy is None:
        return (
            "Yes. This site has too few people with one of the two outcomes to train and test a model alone."
        )
    gain, (low, high) = (
        shown_difference(shared.balanced_accuracy, alone.held.balanced_accuracy),
        alone.gain_interval,
    )
    difference = f"{points(abs(gain))} {'more' if gain >= 0 else 'less'} accurate here"
    difference += " than a model from this site's rows alone"
    if low > 0:
        return f"Yes. The shared model is {difference}."
    if high < 0:
        return f"Not for accuracy. The shared model is {difference}."
    return f"For accuracy it made no clear difference. The shared model is {difference}, which may be chance."


def source_of_figures(result: RunResult) -> str:
    job = result.job
    if job.time:
        return (
            f"The figures come from the {count(result.rows.held)} rows whose {job.time} is after "
            f"{job.holdout_after}, which played no part in training or choosing."
        )
    if job.epsilon:
        return "The figures are noisy counts of the training rows, and the intervals allow for the noise."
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


def label(result: RunResult, model: KeptModel) -> str:
    """Name a model in a list of choices."""
    figures = f"gap {points(shown_gap(model.held))}, accuracy {percent(model.held.balanced_accuracy)}"
    return ", ".join([f"{model.id}: {figures}", *remarks(result, model)])
