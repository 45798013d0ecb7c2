"""How a private job divides its budget between its questions."""

from typing import Any, NamedTuple

from evenhand_core.training import Floats
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.job import TrainJob
from evenhand_core.training.privacy import DRAFT_SHARE, Noise
from evenhand_core.training.questions.noisy import NoisyQuestion
from evenhand_server.training.federation import Federation

_ROUNDING = 1e-4  # Kept back, so that the sites' own sums of the costs stay within the budget.


class Estimate(NamedTuple):
    values: Floats
    noise: float
    """The standard deviation of each."""


class Budget:
    """Spends the job's ρ in parts, such as 2 of a planned 100. What a step skips goes to later ones."""

    def __init__(self, federation: Federation, job: TrainJob, planned: float) -> None:
        self._federation, self._planned = federation, planned
        self._left = 1 - _ROUNDING - DRAFT_SHARE * job.drafted_privately

    @property
    def spent(self) -> float:
        """As a share of the job's ρ."""
        return 1 - _ROUNDING - self._left

    def ask(self, kind: type[NoisyQuestion], encoding: Encoding, parts: float, **fields: Any) -> Estimate:
        question = kind(encoding, share=self._left * min(parts / self._planned, 1), **fields)
        self._left -= question.share
        self.skip(parts)
        noise = Noise(encoding.job, question.share, question.length).deviation
        return Estimate(self._federation.ask(question).values * question.bound, noise * question.bound)

    def skip(self, parts: float) -> None:
        self._planned -= parts
