"""The methods that FairTrade is compared with, on the same network, rounds and secure sums.

Each trains a small grid of its own settings side by side, and the results compete like any others.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from scipy.optimize import linprog

from evenhand_core.training.cells import UNLISTED
from evenhand_core.training.family import to_bytes
from evenhand_core.training.metrics import measure
from evenhand_core.training.questions.baselines import KERNELS, KernelTotals, LocalDeviation
from evenhand_core.training.questions.training import Candidate
from evenhand_core.training.schedule import LEARNING_RATE, ROUNDS, decay
from evenhand_core.training.settings import Method
from evenhand_proto.v1 import questions_pb2 as pb
from evenhand_server.training.averaging import Averaging
from evenhand_server.training.census import Setup
from evenhand_server.training.front import Outcome
from evenhand_server.training.measuring import Measured, Origin, ask_about, measure_models

_RATES = (LEARNING_RATE, LEARNING_RATE / 4)


class FedAvg:
    """Plain federated averaging. The other baselines change what it sends, or learn from what comes back."""

    grid: Sequence[tuple[float, float]] = [(LEARNING_RATE, 0)]  # Learning rate, and the method's own setting.
    oversample = False

    def __init__(self, setup: Setup) -> None:
        self.setup, self.averaging = setup, Averaging(setup)
        self.plain_gains = setup.problem.plain_gains
        self.census = setup.problem.census

    def adjusted(self, line: int, candidate: Candidate) -> Candidate:
        """Return what this method sends in place of FedAvg's candidate, for one line of its grid."""
        return candidate

    def learn(self, models: list[Measured]) -> None:
        """Update the method's state from the models of the round just ended."""

    def run(self) -> Outcome:
        setup, outcome, method = self.setup, Outcome(), self.setup.job.method
        weights = [setup.initial()] * len(self.grid)
        for number in range(1, ROUNDS + 1):
            setup.federation.report(f"Round {number} of {ROUNDS}", 0.05 + 0.9 * number / ROUNDS)
            candidates = [
                self.adjusted(line, Candidate(weights[line], rate * decay(number), self.plain_gains))
                for line, (rate, _) in enumerate(self.grid)
            ]
            weights = self.averaging.train(candidates, oversample=self.oversample)
            models = measure_models(setup, weights, [Origin(method, number, rate) for rate, _ in self.grid])
            outcome.rounds.append(models[0].trial)
            if method == "fedavg":
                outcome.models, outcome.unconstrained = models, models[0]
            elif number > ROUNDS // 2:
                outcome.models += models
            self.learn(models)
        return outcome


class FairSmote(FedAvg):
    grid = tuple(product(_RATES, [0]))
    oversample = True


class FedFB(FedAvg):
    """FairBatch's cell weights, moved by the 0-1 form of its signal: the groups' differences in rate."""

    grid = tuple(product(_RATES, [0.3, 1, 3]))

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.shares = np.maximum(self.census.sum((1, 2))[:UNLISTED], 1) / self.census.sum()
        self.negative = np.tile(self.shares, (len(self.grid), 1))

    def adjusted(self, line: int, candidate: Candidate) -> Candidate:
        gains, negative = candidate.gains.reshape(self.census.shape).copy(), self.negative[line] / self.shares
        gains[:UNLISTED] *= np.stack([negative, 2 - negative], 1)[..., None]
        return replace(candidate, gains=gains.ravel())

    def learn(self, models: list[Measured]) -> None:
        for line, model in enumerate(models):
            decided = model.tally.counts()[:UNLISTED].sum((1, 2))
            rates = decided[:, 1] / np.maximum(decided.sum(1), 1)
            signal = (rates - rates[0]) * (decided.sum(1) > 0)
            signal[0] = -signal.sum()
            step = self.grid[line][1] / np.sqrt(self.averaging.round)
            self.negative[line] = np.clip(self.negative[line] + step * signal, 0, 2 * self.shares)


class FairFed(FedAvg):
    """Sites whose gap is far from the federation's count for less, and each reweighs its own rows."""

    grid = tuple(product(_RATES, [0.1, 1]))

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.settings = [pb.FairFed(beta=beta) for _, beta in self.grid]

    def adjusted(self, line: int, candidate: Candidate) -> Candidate:
        return replace(candidate, fairfed=self.settings[line])

    def learn(self, models: list[Measured]) -> None:
        setup, described = self.setup, []
        for model in models:
            figures, weights = (
                measure(setup.job, model.tally),
                to_bytes(model.finished),
            )
            described.append(
                pb.LocalDeviation.Model(
                    weights=weights, gap=figures.discrimination or 0, accuracy=figures.accuracy or 0
                )
            )
        means = setup.federation.ask(LocalDeviation(setup.encoding, described)).distances / len(
            setup.job.sites
        )
        for settings, asked, mean in zip(self.settings, described, means, strict=True):
            settings.history.add(model=asked, mean_deviation=mean)


class AgnosticFair(FedAvg):
    """An adversary reweights rows to raise the loss, within a bound on the covariance of group and logit."""

    grid = tuple(product(_RATES, [0, 0.05]))

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.share = self.census[0].sum() / self.census[:UNLISTED].sum()
        self.mixtures = np.ones((len(self.grid), KERNELS))

    def adjusted(self, line: int, candidate: Candidate) -> Candidate:
        settings = pb.Agnostic(mixture=self.mixtures[line], share=self.share, tolerance=self.grid[line][1])
        return replace(candidate, agnostic=settings)

    def learn(self, models: list[Measured]) -> None:
        question = partial(KernelTotals, gains=self.plain_gains, first_group_share=self.share)
        sums = ask_about(self.setup, question, [model.finished for model in models])
        for line in range(len(models)):
            loss, weight, covariance = (
                part[line] / self.setup.training_rows for part in (sums.loss, sums.weight, sums.covariance)
            )
            # The sites' penalty is soft, so it seldom brings the covariance within τ, and then no weights
            # at all are feasible. The adversary may therefore keep the covariance that it has.
            now = self.mixtures[line]
            bound = max(self.grid[line][1], abs(covariance @ now) / (weight @ now))
            solution = linprog(-loss, [covariance, -covariance], [bound, bound], [weight], [1], (0, 5))
            if solution.success:
                self.mixtures[line] = solution.x


BASELINES: dict[Method, type[FedAvg]] = {
    "fedavg": FedAvg,
    "ff-smote": FairSmote,
    "fedfb": FedFB,
    "fairfed": FairFed,
    "agnostic-fair": AgnosticFair,
}
