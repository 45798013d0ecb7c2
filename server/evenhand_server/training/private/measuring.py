"""How private scorecards do, from noisy counts. Every interval allows for that noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
from scipy.special import ndtri

from evenhand_core.training import Floats
from evenhand_core.training.calibration import Agreement, Calibration, ScoreFigures, auc_interval, auc_of
from evenhand_core.training.cells import UNMATCHED
from evenhand_core.training.job import TrainJob
from evenhand_core.training.questions.noisy import NoisyDecisions, NoisyScores
from evenhand_core.training.rates import Rates, Tally, rates_of, strata
from evenhand_core.training.scores import Spread
from evenhand_server.training.measuring import Measured, Origin, trial_of
from evenhand_server.training.private.census import PrivateSetup

_BINS = 16


def noisy_rates(
    setup: PrivateSetup, weights: Sequence[Floats], parts: float, *, later: bool = False
) -> list[tuple[Tally, Rates, Rates]]:
    """Return each scorecard's tally, and its rates as `rates_of` gives them."""
    job, census = setup.job, setup.population.later if later else setup.population.training
    found = setup.budget.ask(NoisyDecisions, setup.encoding, parts, weights=np.stack(weights), later=later)
    in_strata, rows, results = strata(job), census[..., UNMATCHED], []
    noisy_cells = np.sqrt(in_strata @ (census > 0).ravel())
    for balance in found.values:
        table = Tally.zeros(job).table
        table[:, :, UNMATCHED, 1] = np.clip((rows + balance) / 2, 0, rows)
        table[:, :, UNMATCHED, 0] = rows - table[:, :, UNMATCHED, 1]
        positives, everyone = in_strata @ table[..., 1].ravel(), in_strata @ census.ravel()
        tally = Tally(table, positives, positives, everyone.astype(float))
        # A rate is (1 + balance / rows) / 2, and both of those are noisy.
        lean = 2 * positives / np.maximum(everyone, 1) - 1
        noise = noisy_cells * np.hypot(found.noise, lean * setup.census_noise) / (2 * np.maximum(everyone, 1))
        rates, classes = rates_of(job, tally)
        results.append(
            (
                tally,
                replace(rates, noise=noise[:-2].reshape(rates.rows.shape)),
                replace(classes, noise=noise[-2:]),
            )
        )
    return results


def measure_noisily(
    setup: PrivateSetup, weights: Sequence[Floats], origins: Sequence[Origin], parts: float
) -> list[Measured]:
    measured = []
    for own, origin, (tally, rates, classes) in zip(
        weights, origins, noisy_rates(setup, weights, parts), strict=True
    ):
        copies = np.stack([own, own])
        measured.append(
            Measured(
                copies=copies,
                finished=copies,
                origin=origin,
                tally=tally,
                losses=np.zeros_like(tally.table),
                rates=rates,
                classes=classes,
                problem=setup.problem,
                trial=trial_of(setup.problem, origin, rates, classes),
            )
        )
    return measured


@dataclass(frozen=True, eq=False)
class NoisyHistogram:
    counts: Floats
    """By group, label and bin of the logit."""
    middles: Floats
    noise: float
    """Of a count over all groups."""

    @property
    def spread(self) -> Spread:
        return Spread(self.counts.sum((0, 1)), self.middles)

    def figures(self, job: TrainJob, calibration: Calibration) -> ScoreFigures | None:
        """Return the AUC, and calibration by group. Over tenths the noise would drown any error."""
        by_label, chances = self.counts.sum(0), calibration.probabilities(self.middles)
        smooth = Calibration.fitted(by_label, self.middles, self.noise).probabilities(self.middles)
        area = auc_of(np.maximum(by_label.sum(0), 0) * np.stack([1 - smooth, smooth]))
        groups = map(Agreement.of, job.groups, self.counts, repeat(chances))
        if area is None:
            return None
        interval = auc_interval(area, by_label, self.noise)
        return ScoreFigures(auc=area, auc_interval=interval, calibration_error=None, groups=tuple(groups))

    def moved_by(self, offset: float) -> "NoisyHistogram":
        return replace(self, middles=self.middles + offset)


def normal_middles(mean: float, deviation: float) -> Floats:
    """Return bins that normally distributed logits would fill evenly, and a wider one at each end."""
    shares = np.array([0.002, *(np.arange(_BINS - 2) + 0.5) / (_BINS - 2), 0.998])
    return np.asarray(mean + max(deviation, 0.05) * ndtri(shares))


def noisy_histograms(
    setup: PrivateSetup,
    weights: Sequence[Floats],
    middles: Sequence[Floats],
    parts: float,
    *,
    later: bool = False,
) -> list[NoisyHistogram]:
    census = setup.population.later if later else setup.population.training
    edges, is_real = tuple(tuple(it.tolist()) for it in middles), census.sum((1, 2)) > 0
    found = setup.budget.ask(
        NoisyScores, setup.encoding, parts, weights=np.stack(weights), edges=edges, later=later
    )
    noise = found.noise * math.sqrt(is_real.sum())
    # The census knows each line's total far better than the line's own noisy sum does.
    excess = found.values.mean(-1, keepdims=True) - census.sum(2, keepdims=True) / _BINS
    histograms = (found.values - excess) * is_real[:, None, None]
    return [NoisyHistogram(counts, own, noise) for counts, own in zip(histograms, middles, strict=True)]
