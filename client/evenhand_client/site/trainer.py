"""A site's part in one round: each copy of each candidate trains on its own half of the rows."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from evenhand_client.site.baselines import CovariancePenalty, Kernels, SiteWeights, oversampled, reweighing
from evenhand_client.site.batches import Dealer, Draw
from evenhand_client.site.records import EncodedRecords
from evenhand_client.site.samples import Part, joined
from evenhand_core.training import Floats
from evenhand_core.training.family import Batch, LocalStep, family_of
from evenhand_core.training.questions.training import Train, Updates
from evenhand_core.training.schedule import steps_for


class _Loss(NamedTuple):
    """What each candidate trains on in one half."""

    gains: Floats
    """Shape (candidates, rows), with a mean size of one."""
    penalty: CovariancePenalty | None
    influence: Floats
    """How much each candidate's change counts in the federation's average."""


class Trainer:
    """Trains both copies as one stack, since a small batch costs more in calls than in arithmetic."""

    def __init__(self, records: EncodedRecords) -> None:
        self._records, self._family = records, family_of(records.training.part.encoding)
        # A copy whose half is empty trains on the other, and its change counts for nothing.
        self._is_filled = np.array([len(it) > 0 for it in records.halves])
        self._sources = [half if self._is_filled[half] else 1 - half for half in (0, 1)]

    @cached_property
    def kernels(self) -> list[Kernels]:
        return list(map(Kernels, self._records.halves))

    @cached_property
    def site_weights(self) -> SiteWeights:
        return SiteWeights(self._records.training)

    @cached_property
    def _plain(self) -> tuple[Sequence[Part], Dealer]:
        return self._with_dealer(self._records.halves, self._records.training.part)

    @cached_property
    def _oversampled(self) -> tuple[Sequence[Part], Dealer]:
        halves = [oversampled(half) if len(half) else half for half in self._records.halves]
        return self._with_dealer(halves, joined(halves))

    def _with_dealer(self, halves: Sequence[Part], both: Part) -> tuple[Sequence[Part], Dealer]:
        return halves, Dealer(both.design, [it * len(halves[0]) for it in self._sources], both.job.seed)

    def updates(self, question: Train) -> Updates:
        if not self._is_filled.any():
            return question.zeros()
        candidates = question.candidates
        halves, dealer = self._oversampled if question.oversample else self._plain
        losses = [self._loss(question, half, halves[half]) for half in self._sources]
        random = np.random.default_rng([question.job.seed, question.round])
        draws = dealer.for_round(steps_for(question.federation_people), [it.gains for it in losses], random)
        step = LocalStep(
            batches=[_batch(draw, losses) for draw in draws],
            learning_rates=np.array([it.learning_rate for it in candidates] * 2),
            prior_scales=np.array([it.prior_scale for it in candidates] * 2),
            usage=question.usage,
            federation_people=question.federation_people,
        )
        starts = np.stack([it.start[half] for half in (0, 1) for it in candidates])
        changes = (self._family.train_locally(starts, step) - starts).reshape(2, len(candidates), -1)
        influence = np.column_stack([it.influence for it in losses]) * self._is_filled
        influence *= len(question.job.sites)  # So that rounding does not grow with the sites.
        return Updates(changes.swapaxes(0, 1) * influence[..., None], influence)

    def _loss(self, question: Train, half: int, part: Part) -> _Loss:
        candidates, own = question.candidates, self._records.halves[half]
        cell_gains = np.array([it.gains for it in candidates], np.float32)
        if fairfed := [it.fairfed for it in candidates if it.fairfed is not None]:
            cell_gains *= reweighing(own.census()).ravel()
        gains, penalty = cell_gains.take(part.cells, 1), None
        if agnostic := [it.agnostic for it in candidates if it.agnostic is not None]:
            gains, penalty = self.kernels[half].reweighted(gains, agnostic)

        # Adam ignores the loss's scale, so a site's influence must come from its share of the loss's weight.
        share_of_rows, mean_gains = 2 * len(own) / question.federation_rows, np.abs(gains).mean(1)
        influence = mean_gains.astype(float) * share_of_rows
        if question.oversample:
            influence[:] = share_of_rows
        elif fairfed:
            influence[:] = [self.site_weights.weight(it, share_of_rows) for it in fairfed]
        gains /= np.maximum(mean_gains, 1e-12)[:, None]
        return _Loss(gains, penalty, influence)


def _batch(draw: Draw, losses: Sequence[_Loss]) -> Batch:
    by_half = zip(losses, draw.indices, draw.weights, strict=True)
    gains = np.concatenate([loss.gains.take(indices, 1) * weights for loss, indices, weights in by_half])
    return Batch(draw.rows, gains, partial(_penalty, draw, losses) if losses[0].penalty else None)


def _penalty(draw: Draw, losses: Sequence[_Loss], logits: Floats) -> Floats:
    by_half = zip(losses, np.split(logits, 2), draw.indices, draw.weights, strict=True)
    return np.concatenate(
        [loss.penalty(own, indices, weights) for loss, own, indices, weights in by_half if loss.penalty]
    )
