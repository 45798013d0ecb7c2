"""FairTrade's two lines of models under privacy: noisy gradient steps, with multipliers from noisy counts."""

from dataclasses import dataclass, replace

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.calibration import Calibration
from evenhand_core.training.multipliers import SteadyMultipliers
from evenhand_core.training.questions.noisy import NoisyGradient
from evenhand_core.training.result import Trial
from evenhand_core.training.schedule import ROUNDS
from evenhand_core.training.scores import Spread
from evenhand_server.training.measuring import Origin
from evenhand_server.training.private.census import PrivateSetup
from evenhand_server.training.private.features import Features
from evenhand_server.training.private.measuring import measure_noisily, noisy_histograms, normal_middles

FREE_PARTS, THRESHOLD_PARTS, FAIR_PARTS, STEERING_PARTS = 18, 2, 34, 8
_FREE_STEPS, _STEPS_PER_ROUND = 30, 2
_RATE, _MOMENTUM = 3.0, 0.5
_CLIP = 0.4
"""A row's gradient is cut to this many times the length of a typical row's features."""
_EVENING = 0.7
"""Clipping would undo the weight of a rare class. So training takes this power of the ratio of the classes'
weights out of them, which moves every logit alike, and an offset moves them back."""
_LATE = 3
"""The later half of a line's steps are averaged, and each gets this many times an earlier one's budget."""


@dataclass(frozen=True, eq=False)
class Place:
    """A scorecard in training."""

    coordinates: Floats
    offset: float
    """What its decisions add to the logits that it is trained on."""

    def towards(self, other: "Place", share: float) -> "Place":
        return Place(
            self.coordinates + share * (other.coordinates - self.coordinates),
            self.offset + share * (other.offset - self.offset),
        )


class Descent:
    """Nesterov's method on the whole federation's clipped gradient."""

    def __init__(self, setup: PrivateSetup, features: Features) -> None:
        self.setup, self._features = setup, features
        self.rounds: list[Trial] = []
        size, plain = features.basis.shape[1], setup.problem.plain_gains
        self._at: Floats = np.zeros(size)
        self._velocity: Floats = np.zeros(size)
        self._shrinking = np.linalg.inv(np.eye(size) + _RATE * features.penalty / setup.training_rows)
        self._class_ratio = float(-plain.min() / plain.max())

    def weights(self, place: Place) -> Floats:
        return self._features.weights(self._features.monotone(place.coordinates), place.offset)

    def middles(self, place: Place) -> Floats:
        """Return bins that suit its logits."""
        return normal_middles(float(self.weights(place)[-1]), self._features.deviation(place.coordinates))

    def unconstrained(self, parts: float) -> tuple[Place, Spread]:
        """Train with no regard to the gap, and find the threshold. Also return how the logits are spread."""
        setup, path = self.setup, []
        for number, part in enumerate(_parts_by_step(_FREE_STEPS, parts), 1):
            setup.federation.report(f"Step {number} of {_FREE_STEPS}", 0.1 + 0.3 * number / _FREE_STEPS)
            path.append(Place(self._step(setup.problem.plain_gains, part), 0))
        place = _late_mean(path)
        [found] = noisy_histograms(setup, [self.weights(place)], [self.middles(place)], THRESHOLD_PARTS)
        if setup.job.selection_rate:
            offset = found.spread.offset_for(setup.job)
        else:
            calibration = Calibration.fitted(found.counts.sum(0), found.middles, found.noise)
            offset = -float(np.interp(np.log(self._class_ratio), calibration.log_odds, calibration.logits))
        return replace(place, offset=offset), found.moved_by(offset).spread

    def constrained(self, free: Place, logits: Spread) -> Place:
        """Go on from the unconstrained model, steering every moment to zero at its selection rate."""
        setup, problem, features, offset = self.setup, self.setup.problem, self._features, free.offset
        self._at, self._velocity = free.coordinates, np.zeros_like(free.coordinates)
        step_parts, path = iter(_parts_by_step(ROUNDS * _STEPS_PER_ROUND, FAIR_PARTS)), []
        multipliers, free_deviation = SteadyMultipliers(), features.deviation(free.coordinates)
        for number, part in enumerate(_parts_by_step(ROUNDS, STEERING_PARTS), 1):
            setup.federation.report(f"Round {number} of {ROUNDS}", 0.4 + 0.5 * number / ROUNDS)
            weights = self.weights(Place(self._at, offset))
            [main] = measure_noisily(setup, [weights], [Origin("constrained", number)], part)
            self.rounds.append(main.trial)
            gains = problem.gains(multipliers.after(main.moments, main.moment_errors))
            negatives = main.tally.table[..., 0].sum() / main.tally.table.sum()
            narrowing = features.deviation(self._at) / free_deviation
            offset += narrowing * float(logits.quantiles(negatives))
            path += [Place(self._step(gains, next(step_parts)), offset) for _ in range(_STEPS_PER_ROUND)]
        return _late_mean(path)

    def _step(self, gains: Floats, parts: float) -> Floats:
        setup, features = self.setup, self._features
        gains = np.where(gains > 0, gains * self._class_ratio**_EVENING, gains)
        gains /= np.average(np.abs(gains), weights=setup.population.training.ravel())
        ahead = self._at + _MOMENTUM * self._velocity
        [gradient] = setup.budget.ask(
            NoisyGradient,
            setup.encoding,
            parts,
            weights=np.append(features.basis @ ahead, 0)[None],
            basis=features.basis,
            gains=gains[None],
            clip=_CLIP * features.length,
        ).values
        moved = features.monotone(self._shrinking @ (ahead - _RATE * gradient / setup.training_rows))
        self._at, self._velocity = moved, moved - self._at
        return moved


def _parts_by_step(steps: int, parts: float) -> list[float]:
    weights = np.where(np.arange(steps) < steps // 2, 1, _LATE)
    return list(parts * weights / weights.sum())


def _late_mean(path: list[Place]) -> Place:
    late = path[len(path) // 2 :]
    return Place(np.mean([it.coordinates for it in late], axis=0), float(np.mean([it.offset for it in late])))
