"""The sites' half of FF-SMOTE, Agnostic-Fair and FairFed."""

from collections.abc import Callable, Sequence

import numpy as np

from evenhand_client.site.samples import Part, Sample, joined
from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import UNLISTED
from evenhand_core.training.encoding import BLOCK, MISSING_SLOT, Rows, between_knots
from evenhand_core.training.family import family_of
from evenhand_core.training.metrics import measure
from evenhand_core.training.questions.base import copies_from
from evenhand_core.training.questions.baselines import KERNELS, KernelSums, KernelTotals
from evenhand_proto.v1 import questions_pb2 as pb

CovariancePenalty = Callable[[Floats, Ints, Floats], Floats]
"""From a batch's logits, row indices and row weights to a further gradient for each logit."""
_NEIGHBOUR_POOL = 3000  # Parents come from at most this many rows of a cell, which keeps the search linear.


def oversampled(part: Part) -> Part:
    """Fair-SMOTE: grow each (group, label) cell to the size of the largest."""
    random, strata = np.random.default_rng(part.job.seed), 2 * part.groups + part.labels
    sizes = np.bincount(strata)[: 2 * len(part.job.groups)]
    pieces = [part]
    for stratum in np.flatnonzero((sizes > 0) & (sizes < sizes.max())):
        pool = part[random.permutation(np.flatnonzero(strata == stratum))[:_NEIGHBOUR_POOL]]
        pieces.append(_children(pool, sizes.max() - sizes[stratum], random))
    return joined(pieces)


def _children(pool: Part, count: int, random: np.random.Generator) -> Part:
    encoding = pool.encoding
    slots, numeric = pool.rows.slots, 2 * len(encoding.knots)
    places = slots[:, :numeric:2] % BLOCK + pool.rows.values[:, 1:numeric:2]
    distances = np.zeros((len(pool), len(pool)), np.float32)
    for column, knots in zip(places.T.astype(np.float32), encoding.knots, strict=True):
        distances += np.minimum(np.subtract.outer(column, column) ** 2 / len(knots) ** 2, 1)
    for column in slots[:, numeric:].T:
        distances += np.not_equal.outer(column, column)
    np.fill_diagonal(distances, -1)
    three = np.minimum(range(3), len(pool) - 1)
    family = np.argpartition(distances, three)[:, three][random.integers(len(pool), size=count)]

    donors = np.take_along_axis(family, random.integers(3, size=(count, slots.shape[1])), 1)
    rows = Rows(np.take_along_axis(slots, donors, 0), np.ones(donors.shape, np.float32), encoding.width)
    for block, knots in enumerate(encoding.knots):
        parent, near, far = places[family.T, block]
        moved = np.clip(parent + 0.8 * (near - far), 0, len(knots) - 1)
        place = np.where(np.maximum(parent, np.maximum(near, far)) == MISSING_SLOT, parent, moved)
        pair = slice(2 * block, 2 * block + 2)
        rows.slots.T[pair], rows.values.T[pair] = between_knots(place, block)
    return Part(pool.encoding, rows, pool.cells[family[:, 0]])


class Kernels:
    """Agnostic-Fair's Gaussian kernels. Centres come from the job's seed, since real rows would leak."""

    def __init__(self, part: Part) -> None:
        encoding = part.encoding
        random, centres = (
            np.random.default_rng(part.job.seed),
            np.zeros((encoding.width, KERNELS), np.float32),
        )
        for index, span in enumerate(encoding.spans.values()):
            used = len(encoding.knots[index]) if index < len(encoding.knots) else len(span)
            centres[span.start + random.integers(used, size=KERNELS), range(KERNELS)] = 1
        columns, squares = len(encoding.spans), (part.rows.values**2).sum(1, keepdims=True)
        self._values = np.exp(-(squares + columns - 2 * (part.rows.matrix() @ centres)) / columns)
        self._values *= np.float32(np.e**2 / KERNELS)  # Coefficients of one then give weights near one.
        self._part = part

    def _sides(self, share: float) -> Floats:
        groups = self._part.groups
        return np.where(groups < 2, (groups == 0) - share, 0).astype(np.float32)

    def totals(self, weights: Floats, question: KernelTotals) -> KernelSums:
        logits, gains = (
            family_of(question.encoding).logits(weights, self._part.rows),
            question.gains.astype(np.float32)[self._part.cells],
        )
        losses = np.abs(gains) * np.logaddexp(0, -np.sign(gains) * logits)
        return KernelSums(
            loss=losses @ self._values,
            weight=np.ones_like(losses) @ self._values,
            covariance=(self._sides(question.first_group_share) * logits) @ self._values,
        )

    def reweighted(self, gains: Floats, settings: Sequence[pb.Agnostic]) -> tuple[Floats, CovariancePenalty]:
        """The gains under the adversary's row weights, and the gradient of 2·relu(|covariance| − τ)²."""
        row_weights = np.array([it.mixture for it in settings], np.float32) @ self._values.T
        terms = row_weights * self._sides(settings[0].share)
        tolerances = np.array([[it.tolerance] for it in settings], np.float32)

        def penalty(logits: Floats, batch: Ints, weights: Floats) -> Floats:
            own = terms[:, batch] * weights
            covariance = (own * logits).mean(1, keepdims=True)
            excess = np.sign(covariance) * np.maximum(np.abs(covariance) - tolerances, 0)
            return np.asarray(4 * excess * own / len(batch))

        return gains * row_weights, penalty


def reweighing(census: Ints) -> Floats:
    """Kamiran and Calders' P(group)·P(label) / P(group, label), in the shape of a census."""
    joint = census.sum(2, keepdims=True)
    weights = joint.sum(0) * joint.sum(1, keepdims=True) / np.maximum(joint * joint.sum(), 1)
    weights[UNLISTED:] = 1
    return np.broadcast_to(weights, census.shape)


class SiteWeights:
    """FairFed's weight for this site. It is worked out from the rounds so far, so a restart loses nothing."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._deviations: dict[bytes, float] = {}

    def deviation(self, model: pb.LocalDeviation.Model) -> float:
        if model.weights not in self._deviations:
            copies = copies_from(self._sample.part.encoding, model.weights)
            own = measure(self._sample.part.job, self._sample.tally(copies).of_model(0))
            gap = own.discrimination
            self._deviations[model.weights] = abs(
                model.accuracy - (own.accuracy or 0) if gap is None else model.gap - gap
            )
        return self._deviations[model.weights]

    def weight(self, settings: pb.FairFed, share_of_rows: float) -> float:
        weight = share_of_rows
        for past in settings.history:
            weight = max(0, weight - settings.beta * (self.deviation(past.model) - past.mean_deviation))
        return weight
