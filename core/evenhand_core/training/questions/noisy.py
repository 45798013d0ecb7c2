"""The questions of a private job.

For each of them a row has a vector, which is cut down to the length `bound` if it is longer. A site sums
those in units of `bound`, so that no question, whatever its weights, lets one person move a sum by over 1.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from evenhand_core.errors import RefusedError
from evenhand_core.training import Floats
from evenhand_core.training.cells import census_shape
from evenhand_core.training.encoding import MAX_KNOTS, Encoding, knots_from, numeric_columns
from evenhand_core.training.family import family_of, to_bytes
from evenhand_core.training.questions.base import Question
from evenhand_proto.v1 import questions_pb2 as pb
from evenhand_proto.v1.training_pb2 import Knots

LEAST_SHARE = 1e-4
MOST_VALUES = 200_000
"""In one answer. Exact noise takes about 25 µs a value."""
_LARGEST = 1e30


def _nothing() -> Floats:
    return np.zeros((0, 0))


class NoisySum(NamedTuple):
    values: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class NoisyQuestion(Question[NoisySum]):
    """Each kind uses those of these fields that its docstring names."""

    share: float
    """Of the job's privacy budget."""
    clip: float = 1
    later: bool = False
    """Whether it is about the later rows, and not the training rows."""
    weights: Floats = field(default_factory=_nothing)
    """A finished stack of scorecards."""
    basis: Floats = field(default_factory=_nothing)
    """Shape (slots, features): what each slot adds to each of a row's features."""
    gains: Floats = field(default_factory=_nothing)
    """Shape (models, cells of the census)."""
    edges: tuple[tuple[float, ...], ...] = ()

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    def bound(self) -> float:
        return self.clip

    def zeros(self) -> NoisySum:
        return NoisySum(np.zeros(self.shape))

    def body(self) -> pb.Noisy:
        return pb.Noisy(
            share=self.share,
            clip=self.clip,
            later=self.later,
            weights=to_bytes(self.weights),
            basis=to_bytes(self.basis),
            gains=to_bytes(self.gains),
            edges=Knots(columns=[Knots.Column(values=values) for values in self.edges]),
        )

    @classmethod
    def from_body(cls, encoding: Encoding, body: pb.Noisy) -> Self:
        """Read it, and refuse all that could make one row's vector depend on others, or fail on some rows."""
        weights, basis, gains = (
            np.frombuffer(it, "<f4").astype(float) for it in (body.weights, body.basis, body.gains)
        )
        edges = knots_from(body.edges)
        is_sound = (
            LEAST_SHARE <= body.share <= 1
            and 1 / _LARGEST <= body.clip <= _LARGEST
            and all(np.isfinite(it).all() for it in (weights, basis, gains))
            and all(map(_rises, (*encoding.knots, *edges)))
            and all(0 < len(it) <= MAX_KNOTS for it in encoding.knots)
        )
        if is_sound:
            try:
                question = cls(encoding, share=body.share, clip=body.clip, later=body.later, edges=edges)
                question = question._with_arrays(weights, basis, gains)
                if 0 < math.prod(question.shape) <= MOST_VALUES:
                    return question
            except ValueError:
                pass
        raise RefusedError("The private question is malformed.")

    def _with_arrays(self, weights: Floats, basis: Floats, gains: Floats) -> Self:
        """Give the flat arrays their shapes, or raise ValueError."""
        weights = weights.reshape(-1, family_of(self.encoding).size)
        gains = gains.reshape(len(weights) * bool(len(gains)), math.prod(census_shape(self.job)))
        return replace(self, weights=weights, basis=basis.reshape(self.encoding.width, -1), gains=gains)

    @property
    def _cells(self) -> tuple[int, int]:
        """Groups as in the census, and labels."""
        return census_shape(self.job)[:2]


def _rises(values: tuple[float, ...]) -> bool:
    return bool((np.abs(values) <= _LARGEST).all() and (np.diff(values) >= 1 / _LARGEST).all())


class NoisyCensus(NoisyQuestion):
    """The training rows and then the later ones, by group and label."""

    kind = "noisy_census"

    @property
    def shape(self) -> tuple[int, ...]:
        return 2, *self._cells


class NoisyHistograms(NoisyQuestion):
    """For each numeric column that has `edges`, the rows from each of them up to the next."""

    kind = "noisy_histograms"

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(map(len, self.edges)) * (len(self.edges) == len(numeric_columns(self.job))),)

    @property
    def bound(self) -> float:
        return math.sqrt(sum(map(bool, self.edges)))


class NoisyUsage(NoisyQuestion):
    """The rows' weight in each slot."""

    kind = "noisy_usage"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.encoding.width,)

    @property
    def bound(self) -> float:
        return math.sqrt(len(self.encoding.spans) + len(self.encoding.value_spans))


class NoisyGram(NoisyQuestion):
    """The products of the features of `basis`, cut to `clip`, as `upper_triangle` lays them out."""

    kind = "noisy_gram"

    @property
    def shape(self) -> tuple[int, ...]:
        return (math.comb(self.basis.shape[1] + 1, 2),)

    @staticmethod
    def upper_triangle(symmetric: Floats) -> Floats:
        """Return each product once, in a vector that is exactly as long as the whole matrix."""
        first, second = np.triu_indices(len(symmetric))
        return symmetric[first, second] * np.where(first == second, 1, math.sqrt(2))

    @staticmethod
    def symmetric(triangle: Floats, size: int) -> Floats:
        """Undo `upper_triangle`."""
        half = np.zeros((size, size))
        half[np.triu_indices(len(half))] = triangle / math.sqrt(2)
        return half + half.T - (2 - math.sqrt(2)) * np.diag(half.diagonal())


class NoisyGradient(NoisyQuestion):
    """The loss's gradient under `gains` at `weights`, for the features of `basis`, cut to `clip`."""

    kind = "noisy_gradient"

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.gains), self.basis.shape[1]


class NoisyDecisions(NoisyQuestion):
    """For each of `weights`, by group and label: the positive decisions less the negative ones."""

    kind = "noisy_decisions"

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.weights), *self._cells

    @property
    def bound(self) -> float:
        return math.sqrt(len(self.weights))


class NoisyScores(NoisyQuestion):
    """For each of `weights`, its logits by group, label and bin. `edges` holds the bins' middles."""

    kind = "noisy_scores"

    @property
    def shape(self) -> tuple[int, ...]:
        (bins,) = {len(it) for it in self.edges}
        return len(self.weights) * (len(self.edges) == len(self.weights)), *self._cells, bins

    @property
    def bound(self) -> float:
        return math.sqrt(len(self.weights))


class NoisyEffects(NoisyQuestion):
    """The `Effects` of each of `weights`, cut to `clip`, by group and label where those are by cell."""

    kind = "noisy_effects"

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.weights), (math.prod(self._cells) + 1) * len(self.job.columns) + 1


NOISY_KINDS = (
    *(NoisyCensus, NoisyHistograms, NoisyUsage, NoisyGram),
    *(NoisyGradient, NoisyDecisions, NoisyScores, NoisyEffects),
)
