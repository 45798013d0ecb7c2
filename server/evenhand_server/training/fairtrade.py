"""FairTrade (Badar et al., Algorithm 1). docs/training-method.md gives each departure from the paper."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.questions.training import Candidate
from evenhand_server.training.averaging import Averaging
from evenhand_server.training.census import Setup
from evenhand_server.training.front import Outcome
from evenhand_server.training.landing import close_gap, fill_front
from evenhand_server.training.measuring import Origin, measure_models
from evenhand_server.training.schedule import LEARNING_RATE, ROUNDS, decay
from evenhand_server.training.search import Observation, Search, qehvi

SEARCH_ROUNDS = (7, 10, 13, 16)


def fairtrade(setup: Setup, search: Search = qehvi, *, interpolate: bool = True) -> Outcome:
    problem, seed, outcome = setup.problem, setup.job.seed, Outcome()
    averaging = Averaging(setup)
    fair = free = setup.family.initial(seed)
    multipliers, rate = Multipliers.at_rest(problem.no_multipliers), LEARNING_RATE
    observations: list[Observation] = []
    with ThreadPoolExecutor(1) as background:  # qEHVI computes its proposal while sites train.
        proposal = background.submit(search, (), seed)
        for number in range(1, ROUNDS + 1):
            setup.federation.report(f"Round {number} of {ROUNDS}", 0.05 + 0.8 * number / ROUNDS)
            proposed = proposal.result().tolist() if number in SEARCH_ROUNDS else []
            free, *trained = averaging.train(
                [
                    Candidate(free, LEARNING_RATE * decay(number), problem.gains(problem.no_multipliers)),
                    Candidate(fair, rate * decay(number), problem.gains(multipliers.values)),
                    *(
                        Candidate(fair, lr, problem.gains(multipliers.settled_by(zeta)))
                        for lr, zeta in proposed
                    ),
                ]
            )
            origins = [Origin("search", number, lr, zeta) for lr, zeta in proposed]
            main, *candidates = measure_models(setup, trained, [Origin("constrained", number), *origins])
            outcome.rounds.append(main.trial)
            if candidates:
                outcome.trials += [it.trial for it in candidates]
                outcome.models += candidates
                # Measured against this round's main model, observations stay comparable as training goes on.
                observations += [
                    (lr, zeta, it.utility - main.utility, -it.gap)
                    for (lr, zeta), it in zip(proposed, candidates, strict=True)
                ]
                if number < SEARCH_ROUNDS[-1]:
                    proposal = background.submit(search, tuple(observations), seed + number)
            multipliers = multipliers.after(main.moments)
            rivals = [it for it in candidates if it.gap <= max(main.gap, setup.job.max_gap)]
            main = max([main, *rivals], key=lambda it: it.utility)
            if lr := main.trial.learning_rate:  # The search's choice leads the rounds that follow.
                rate = min(lr / decay(number), 2 * LEARNING_RATE)
            fair = main.weights

    setup.federation.report("Landing on the limit", 0.9)
    [outcome.unconstrained] = measure_models(setup, [free], [Origin("fedavg", ROUNDS)])
    outcome.models += [main, outcome.unconstrained]
    if interpolate:
        outcome.models += close_gap(averaging, main, multipliers.values, LEARNING_RATE / 4)
        outcome.models += fill_front(averaging, outcome.models, outcome.unconstrained)
    return outcome


@dataclass(frozen=True, eq=False)
class Multipliers:
    """One λ for each moment, which seeks the value that holds the moment at zero.

    How strongly a moment answers its λ varies widely between data sets, so each has its own pace:
    faster while the moment barely moves, and slower once it overshoots.
    """

    values: Floats
    paces: Floats
    moments: Floats

    @classmethod
    def at_rest(cls, zeros: Floats) -> "Multipliers":
        return cls(zeros, zeros + 3, zeros)

    def after(self, moments: Floats) -> "Multipliers":
        agreement = moments * self.moments
        paces = self.paces * np.select([agreement > self.moments**2 / 2, agreement < 0], [1.6, 0.6], 1)
        reach = 0.7 + 0.25 * np.abs(self.values)
        return Multipliers(self.values + np.clip(paces * moments, -reach, reach), paces, moments)

    def settled_by(self, zeta: float) -> Floats:
        """Where a penalty ζ·gap² leaves them: λ equals 2ζ·gap, and the gap falls linearly with λ."""
        return self.values * zeta / (1 + zeta)
