"""How models in training do, from summed counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand_core.training import Floats, Ints
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.metrics import class_rates
from evenhand_core.training.questions.base import Answer, Question
from evenhand_core.training.questions.measuring import Measure
from evenhand_core.training.result import Trial
from evenhand_server.training.census import Setup
from evenhand_server.training.federation import ask_in_batches


@dataclass(frozen=True)
class Origin:
    """Where a model came from."""

    name: str
    round: int
    learning_rate: float | None = None
    zeta: float | None = None


@dataclass(frozen=True, eq=False)
class Measured:
    """Training weights, and how they do. The gap and moments are on training and validation rows together."""

    weights: Floats
    training: Ints
    validation: Ints
    moments: Floats
    trial: Trial

    @property
    def gap(self) -> float:
        return self.trial.gap

    @property
    def utility(self) -> float:
        return self.trial.utility


def ask_about(
    setup: Setup, question: Callable[[Encoding, Floats], Question[Answer]], weights: Sequence[Floats]
) -> Answer:
    """Ask one kind of question about each of these models in training."""
    return ask_in_batches(
        setup.federation,
        lambda batch: question(setup.encoding, setup.finished(np.stack(weights[batch]))),
        len(weights),
        setup.family.size,
    )


def measure_models(setup: Setup, weights: Sequence[Floats], origins: Sequence[Origin]) -> list[Measured]:
    problem, tables, measured = setup.problem, ask_about(setup, Measure, weights), []
    for model, origin, training, validation in zip(
        weights, origins, tables.training, tables.validation, strict=True
    ):
        trial = Trial(
            origin=origin.name,
            round=origin.round,
            learning_rate=origin.learning_rate,
            zeta=origin.zeta,
            balanced_accuracy=class_rates(validation).mean(),
            utility=problem.utility(validation),
            gap=problem.gap(training + validation),
        )
        measured.append(Measured(model, training, validation, problem.moments(training + validation), trial))
    return measured
