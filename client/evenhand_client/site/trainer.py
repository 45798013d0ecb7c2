"""A site's part in one round: each copy of each candidate trains on its own half of the rows."""

from functools import cache, cached_property

import numpy as np

from evenhand_client.site.baselines import Kernels, SiteWeights, oversampled, reweighing
from evenhand_client.site.batches import Batches
from evenhand_client.site.records import EncodedRecords
from evenhand_client.site.samples import Part
from evenhand_core.training import Floats
from evenhand_core.training.family import LocalStep, family_of
from evenhand_core.training.questions.training import Train, Updates
from evenhand_core.training.schedule import steps_for


class Trainer:
    def __init__(self, records: EncodedRecords) -> None:
        self._records, self._family = records, family_of(records.training.part.encoding)
        self._batches = cache(Batches)

    @cached_property
    def kernels(self) -> list[Kernels]:
        return list(map(Kernels, self._records.halves))

    @cached_property
    def site_weights(self) -> SiteWeights:
        return SiteWeights(self._records.training)

    @cached_property
    def _oversampled(self) -> list[Part]:
        return [oversampled(half) if len(half) else half for half in self._records.halves]

    def updates(self, question: Train) -> Updates:
        updates = question.zeros()
        for half, rows in enumerate(self._records.halves):
            if len(rows):
                changes, influence = self._train_half(question, half)
                influence *= len(question.job.sites)  # So that rounding does not grow with the sites.
                updates.weighted_changes[:, half] = changes * influence[:, None]
                updates.site_weights[:, half] = influence
        return updates

    def _train_half(self, question: Train, half: int) -> tuple[Floats, Floats]:
        """Return each candidate's change in weights, and how much it counts in the average."""
        candidates, own = question.candidates, self._records.halves[half]
        part = self._oversampled[half] if question.oversample else own
        cell_gains = np.array([it.gains for it in candidates], np.float32)
        if fairfed := [it.fairfed for it in candidates if it.fairfed is not None]:
            cell_gains *= reweighing(own.census()).ravel()
        gains, penalty = cell_gains.take(part.cells, 1), None
        if agnostic := [it.agnostic for it in candidates if it.agnostic is not None]:
            gains, penalty = self.kernels[half].reweighted(gains, agnostic)

        # Adam ignores the loss's scale, so a site's influence must come from its share of the loss's weight.
        share_of_rows = 2 * len(own) / question.federation_rows
        mean_gains = np.abs(gains).mean(1)
        influence = mean_gains.astype(float) * share_of_rows
        if question.oversample:
            influence[:] = share_of_rows
        elif fairfed:
            influence[:] = [self.site_weights.weight(it, share_of_rows) for it in fairfed]

        gains /= np.maximum(mean_gains, 1e-12)[:, None]
        random = np.random.default_rng([question.job.seed, question.round, half])
        step = LocalStep(
            batches=self._batches(part).for_round(steps_for(question.federation_people), gains, random),
            gains=gains,
            learning_rates=np.array([it.learning_rate for it in candidates]),
            prior_scales=np.array([it.prior_scale for it in candidates]),
            usage=question.usage,
            federation_people=question.federation_people,
            penalty=penalty,
        )
        starts = np.stack([it.start[half] for it in candidates])
        return self._family.train_locally(starts, step) - starts, influence
