"""FairTrade's two lines of models under privacy: noisy gradient steps, with multipliers from noisy counts."""

from dataclasses import dataclass, field, replace

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.calibration import Calibration
from evenhand_core.training.multipliers import Multipliers
from evenhand_core.training.questions.noisy import NoisyGradient
from evenhand_core.training.result import Trial
from evenhand_core.training.schedule import ROUNDS
from evenhand_server.training.measuring import Origin
from evenhand_server.training.private.census import PrivateSetup
from evenhand_server.training.private.features import Features
from evenhand_server.training.private.measuring import measure_noisily, noisy_histograms, normal_middles

FREE_PARTS, THRESHOLD_PARTS, FAIR_PARTS, STEERING_PARTS = 16, 2, 36, 8
FREE_STEPS, STEPS_PER_ROUND = 20, 2
RATE, MOMENTUM = 3.0, 0.7
CLIP = 0.6
"""A row's gradient is cut to this many times the length of a typical row's features."""
EVENING = 1.0
LATE = 3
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


@dataclass(eq=False)
class Descent:
    """Nesterov's method on the whole federation's clipped gradient."""

    setup: PrivateSetup
    features: Features
    rounds: list[Trial] = field(default_factory=list)

    def __post_init__(self) -> None:
        size = self.features.basis.shape[1]
        self._at: Floats = np.zeros(size)
        self._velocity: Floats = np.zeros(size)
        self._shrinking = np.linalg.inv(
            np.eye(size) + RATE * self.features.penalty / self.setup.training_rows
        )
        # Clipping would undo the weight of a rare class. So training evens the classes' weights out, which
        # moves every logit alike, and an offset moves them back.
        plain = self.setup.problem.plain_gains
        self._evening = float(-plain.min() / plain.max()) ** EVENING

    def weights(self, place: Place) -> Floats:
        return self.features.weights(self.features.monotone(place.coordinates), place.offset)

    def middles(self, place: Place) -> Floats:
        """Return bins that suit its logits."""
        mean = float(self.weights(place)[-1])
        return normal_middles(mean, self.features.deviation(place.coordinates))

    def unconstrained(self, steps: int, parts: float) -> Place:
        """Train with no regard to the gap, and then find the threshold from the logits' histogram."""
        setup, gains, path = self.setup, self.setup.problem.plain_gains, []
        for number, part in enumerate(_parts_by_step(steps, parts), 1):
            setup.federation.report(f"Step {number} of {steps}, unconstrained", 0.1 + 0.3 * number / steps)
            path.append(self._step(gains, part))
        place = Place(np.mean(path[steps // 2 :], axis=0), 0)
        [found] = noisy_histograms(setup, [self.weights(place)], [self.middles(place)], THRESHOLD_PARTS)
        self._spread = found.spread
        if setup.job.selection_rate:
            return replace(place, offset=found.spread.offset_for(setup.job))
        calibration = Calibration.fitted(found.counts.sum(0), found.middles, found.noise)
        break_even = np.log(-gains.min() / gains.max())
        return replace(place, offset=-float(np.interp(break_even, calibration.log_odds, calibration.logits)))

    def constrained(self, start: Place) -> Place:
        """Go on from the unconstrained model, with the gains that steer every moment to zero."""
        setup, problem, offset = self.setup, self.setup.problem, start.offset
        self._at, self._velocity = start.coordinates, np.zeros_like(start.coordinates)
        multipliers, path = Multipliers.at_rest(problem.no_multipliers), []
        step_parts = iter(_parts_by_step(ROUNDS * STEPS_PER_ROUND, FAIR_PARTS))
        for number, part in enumerate(_parts_by_step(ROUNDS, STEERING_PARTS), 1):
            setup.federation.report(f"Round {number} of {ROUNDS}", 0.4 + 0.5 * number / ROUNDS)
            weights = self.weights(Place(self._at, offset))
            [main] = measure_noisily(setup, [weights], [Origin("constrained", number)], part)
            self.rounds.append(main.trial)
            multipliers = multipliers.after(main.moments, main.moment_errors)
            if setup.job.selection_rate:
                negatives = main.tally.table[..., 0].sum() / main.tally.table.sum()
                offset += self._spread.offset_for(setup.job) + float(
                    self._spread.quantiles(np.array(negatives))
                )
            for _ in range(STEPS_PER_ROUND):
                path.append(Place(self._step(problem.gains(multipliers.values), next(step_parts)), offset))
        late = path[len(path) // 2 :]
        return Place(
            np.mean([it.coordinates for it in late], axis=0), float(np.mean([it.offset for it in late]))
        )

    def _step(self, gains: Floats, parts: float) -> Floats:
        setup, features = self.setup, self.features
        gains = np.where(gains > 0, gains * self._evening, gains)
        gains /= np.average(np.abs(gains), weights=setup.population.training.ravel())
        ahead = self._at + MOMENTUM * self._velocity
        gradient = setup.budget.ask(
            NoisyGradient,
            setup.encoding,
            parts,
            weights=np.append(features.basis @ ahead, 0)[None],
            basis=features.basis,
            gains=gains[None],
            clip=CLIP * features.length,
        ).values[0]
        moved = features.monotone(self._shrinking @ (ahead - RATE * gradient / setup.training_rows))
        self._at, self._velocity = moved, moved - self._at
        return moved


def _parts_by_step(steps: int, parts: float) -> list[float]:
    weights = np.where(np.arange(steps) < steps // 2, 1, LATE)
    return list(parts * weights / weights.sum())
