"""How models in training would do on new people, from the sites' summed, corrected counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.disclosure import shared_rates
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.limit import Disparity, Limit, Verdict
from evenhand_core.training.metrics import balanced_accuracy_interval
from evenhand_core.training.problem import Problem
from evenhand_core.training.questions.base import Answer, Question
from evenhand_core.training.questions.measuring import Measure, Scores, Steer
from evenhand_core.training.rates import Rates, Tally, rates_of
from evenhand_core.training.result import Trial
from evenhand_core.training.scores import GRID, Spread
from evenhand_server.training.census import Setup
from evenhand_server.training.federation import ask_in_batches


@dataclass(frozen=True)
class Origin:
    """Where a model came from."""

    name: str
    round: int
    learning_rate: float | None = None
    zeta: float | None = None
    prior_scale: float | None = None


@dataclass(frozen=True, eq=False)
class Measured:
    copies: Floats
    """In training's coordinates."""
    finished: Floats
    """The same as they score rows, with the threshold at the job's selection rate if it has one."""
    origin: Origin
    tally: Tally
    losses: Floats | None
    """Only a model that was measured to steer by has them."""
    rates: Rates
    classes: Rates
    problem: Problem
    trial: Trial
    """Its figures as a result may show them."""

    @cached_property
    def disparity(self) -> Disparity:
        disparity = Disparity.of(self.rates)
        assert disparity, "Problem.check found two groups to compare"
        return disparity

    @cached_property
    def utility(self) -> float:
        return self.problem.utility(self.classes)

    @property
    def limit(self) -> Limit:
        return Limit.of(self.problem.job)

    @property
    def gap(self) -> float:
        return self.disparity.gap

    @property
    def moments(self) -> Floats:
        return self.limit.moments(self.rates)

    @property
    def moment_errors(self) -> Floats:
        return self.limit.moment_errors(self.rates)

    def loss(self, gains: Floats) -> float:
        """Return the mean loss that sites would train on under these gains. It is less noisy than utility."""
        assert self.losses is not None
        if_negative, if_positive = self.losses.reshape(-1, 2).T
        return float(np.abs(gains) @ np.where(gains > 0, if_positive, if_negative) / self.tally.table.sum())

    @property
    def imbalance(self) -> float:
        """The largest moment, in its own standard errors. It weighs small groups fairly, unlike the gap."""
        return float(np.abs(self.moments / self.moment_errors).max())

    @property
    def excess(self) -> float:
        return self.limit.excess(self.disparity)

    @property
    def gap_may_be_chance(self) -> bool:
        return self.limit.may_be_chance(self.disparity)

    @property
    def verdict(self) -> Verdict | None:
        return self.limit.verdict(self.disparity)

    @property
    def is_useful(self) -> bool:
        """Whether it is clearly better than chance. One that predicts a single class never is."""
        interval = balanced_accuracy_interval(self.classes)
        return interval is not None and interval[0] > 0.51


def ask_about(
    setup: Setup, question: Callable[[Encoding, Floats], Question[Answer]], copies: Sequence[Floats]
) -> Answer:
    """Ask one kind of question about each of these finished models."""
    return ask_in_batches(
        setup.federation,
        lambda batch: question(setup.encoding, np.stack(copies[batch])),
        len(copies),
        setup.family.size,
    )


def offsets_to_selection_rate(setup: Setup, copies: Sequence[Floats]) -> list[float]:
    """Return what to add to each model's logits so that it has the job's selection rate."""
    histograms = ask_about(setup, Scores, list(setup.finished(np.stack(copies)))).counts
    return [Spread(it.sum((0, 1)), GRID).offset_for(setup.job) for it in histograms]


def measure_models(
    setup: Setup, copies: Sequence[Floats], origins: Sequence[Origin], *, to_steer: bool = False
) -> list[Measured]:
    """Measure models in training. One that is only measured `to_steer` by must never be chosen."""
    landed = copies
    if setup.job.selection_rate:
        offsets = offsets_to_selection_rate(setup, copies)
        landed = [setup.family.with_offsets(it, [by])[0] for it, by in zip(copies, offsets, strict=True)]
    finished = list(setup.finished(np.stack(landed)))
    tallies, losses = (
        ask_about(setup, Steer, finished) if to_steer else (ask_about(setup, Measure, finished), None)
    )
    measured = []
    for line, origin in enumerate(origins):
        tally, overlap = tallies.of_model(line), setup.population.training_recurrence.overlap
        rates, classes = rates_of(setup.job, tally, overlap)
        measured.append(
            Measured(
                copies=copies[line],
                finished=finished[line],
                origin=origin,
                tally=tally,
                losses=None if losses is None else losses[line],
                rates=rates,
                classes=classes,
                problem=setup.problem,
                trial=trial_of(setup.problem, origin, *shared_rates(setup.job, tally, overlap)),
            )
        )
    return measured


def trial_of(problem: Problem, origin: Origin, rates: Rates, classes: Rates) -> Trial:
    disparity = Disparity.of(rates)
    assert disparity, "Rates with enough rows to compare are never left out"
    return Trial(
        origin=origin.name,
        round=origin.round,
        learning_rate=origin.learning_rate,
        zeta=origin.zeta,
        prior_scale=origin.prior_scale,
        balanced_accuracy=classes.values.mean(),
        utility=problem.utility(classes),
        gap=disparity.gap,
    )
