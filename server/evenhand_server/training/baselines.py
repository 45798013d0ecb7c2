"""The methods that FairTrade is compared with, on the same network, rounds and secure sums.

Each trains a small grid of its own settings side by side, and validation rows choose among the results.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import linprog

from evenhand_core.training import Floats
from evenhand_core.training.cells import TRAINING, UNLISTED
from evenhand_core.training.job import KERNELS, Method
from evenhand_core.training.metrics import measure
from evenhand_core.training.model import to_bytes
from evenhand_proto.v1 import questions_pb2 as pb
from evenhand_server.training.front import Outcome
from evenhand_server.training.schedule import LEARNING_RATE, ROUNDS, decay
from evenhand_server.training.sites import Attempt, Measured, Sites

_RATES = (LEARNING_RATE, LEARNING_RATE / 4)


class FedAvg:
    """Plain federated averaging. The other baselines change what it sends, or learn from what comes back."""

    grid: Sequence[tuple[float, float]] = [(LEARNING_RATE, 0)]  # Learning rate, and the method's own setting.
    oversample = False

    def __init__(self, sites: Sites) -> None:
        self.sites = sites
        self.plain_gains = sites.problem.gains(sites.problem.no_multipliers)
        self.census = sites.problem.censuses[TRAINING]

    def gains(self, line: int) -> Floats:
        return self.plain_gains

    def extras(self, line: int) -> dict[str, Any]:
        return {}

    def learn(self, models: list[Measured]) -> None:
        """Update the method's state from the models of the round just ended."""

    def run(self) -> Outcome:
        sites, outcome, method = self.sites, Outcome(), self.sites.job.method
        weights = [sites.network.initial(sites.job.seed)] * len(self.grid)
        for number in range(1, ROUNDS + 1):
            sites.federation.report(f"Round {number} of {ROUNDS}", 0.05 + 0.9 * number / ROUNDS)
            attempts = [
                Attempt(weights[line], rate * decay(number), self.gains(line), self.extras(line))
                for line, (rate, _) in enumerate(self.grid)
            ]
            weights = sites.train(attempts, oversample=self.oversample)
            models = sites.measure(
                weights, [{"origin": method, "learning_rate": rate} for rate, _ in self.grid]
            )
            outcome.rounds.append(models[0].point)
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

    def __init__(self, sites: Sites) -> None:
        super().__init__(sites)
        self.shares = np.maximum(self.census.sum((1, 2))[:UNLISTED], 1) / self.census.sum()
        self.negative = np.tile(self.shares, (len(self.grid), 1))

    def gains(self, line: int) -> Floats:
        gains, negative = (
            self.plain_gains.reshape(self.census.shape).copy(),
            self.negative[line] / self.shares,
        )
        gains[:UNLISTED] *= np.stack([negative, 2 - negative], 1)[..., None]
        return gains.ravel()

    def learn(self, models: list[Measured]) -> None:
        for line, model in enumerate(models):
            decided = model.tables[TRAINING, :UNLISTED].sum((1, 2))
            rates = decided[:, 1] / np.maximum(decided.sum(1), 1)
            signal = (rates - rates[0]) * (decided.sum(1) > 0)
            signal[0] = -signal.sum()
            step = self.grid[line][1] / np.sqrt(self.sites.round)
            self.negative[line] = np.clip(self.negative[line] + step * signal, 0, 2 * self.shares)


class FairFed(FedAvg):
    """Sites whose gap is far from the federation's count for less, and each reweighs its own rows."""

    grid = tuple(product(_RATES, [0.1, 1]))

    def __init__(self, sites: Sites) -> None:
        super().__init__(sites)
        self.settings = [pb.FairFed(beta=beta) for _, beta in self.grid]

    def extras(self, line: int) -> dict[str, Any]:
        return {"fairfed": self.settings[line]}

    def learn(self, models: list[Measured]) -> None:
        question = pb.LocalDeviation()
        for model in models:
            figures = measure(self.sites.job, model.tables[TRAINING])
            weights = to_bytes(self.sites.ramps.finished(model.weights[None]))
            question.models.add(weights=weights, gap=figures.discrimination, accuracy=figures.accuracy)
        means = self.sites.total(len(models), local_deviation=question) / len(self.sites.job.sites)
        for settings, asked, mean in zip(self.settings, question.models, means, strict=True):
            settings.history.add(model=asked, mean_deviation=mean)


class AgnosticFair(FedAvg):
    """An adversary reweights rows to raise the loss, within a bound on the covariance of group and logit."""

    grid = tuple(product(_RATES, [0, 0.05]))

    def __init__(self, sites: Sites) -> None:
        super().__init__(sites)
        self.share = self.census[0].sum() / self.census[:UNLISTED].sum()
        self.mixtures = np.ones((len(self.grid), KERNELS))

    def extras(self, line: int) -> dict[str, Any]:
        return {
            "agnostic": pb.Agnostic(
                mixture=self.mixtures[line], share=self.share, tolerance=self.grid[line][1]
            )
        }

    def learn(self, models: list[Measured]) -> None:
        totals = self.sites.about(
            [model.weights for model in models],
            3 * KERNELS,
            lambda it: {
                "kernel_totals": pb.KernelTotals(weights=it, gains=self.plain_gains, share=self.share)
            },
        )
        for line, (loss, weight, covariance) in enumerate(
            totals.reshape(-1, 3, KERNELS) / self.sites.training_rows
        ):
            bound = self.grid[line][1]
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
