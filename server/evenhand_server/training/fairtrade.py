"""FairTrade (Badar et al., Algorithm 1). docs/training-method.md gives each departure from the paper."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from evenhand_core.training.multipliers import Multipliers
from evenhand_core.training.questions.training import Candidate
from evenhand_core.training.schedule import LEARNING_RATE, ROUNDS, decay
from evenhand_server.training.averaging import Averaging, first_round
from evenhand_server.training.census import Setup
from evenhand_server.training.front import Outcome, choose
from evenhand_server.training.landing import close_gap, fill_front, move_threshold
from evenhand_server.training.measuring import Origin, measure_models
from evenhand_server.training.search import Observation, Search, qehvi

SEARCH_ROUNDS = (5, 8, 11, 14)


def fairtrade(setup: Setup, search: Search = qehvi) -> Outcome:
    """Train a fair line of models beside an unconstrained one, and let a search improve the fair one."""
    problem, seed, averaging, outcome = setup.problem, setup.job.seed, Averaging(setup, round=1), Outcome()
    fair = free = first_round(setup)
    [main] = measure_models(setup, [fair], [Origin("constrained", 1, prior_scale=1)], to_steer=True)
    outcome.rounds.append(main.trial)
    multipliers = Multipliers.at_rest(problem.no_multipliers).after(main.moments, main.moment_errors)
    prior_scale, gained = 1.0, 0.0
    observations: list[Observation] = []
    with ThreadPoolExecutor(1) as background:  # qEHVI computes its proposal while sites train.
        proposal = background.submit(search, (), seed)
        for number in range(2, ROUNDS + 1):
            setup.federation.report(f"Round {number} of {ROUNDS}", 0.05 + 0.8 * number / ROUNDS)
            proposed = proposal.result() if number in SEARCH_ROUNDS else []
            rate, gains = LEARNING_RATE * decay(number), problem.gains(multipliers.values)
            free, fair, *branches = averaging.train(
                [
                    Candidate(free, rate, problem.plain_gains, prior_scale),
                    Candidate(fair, rate, gains, prior_scale),
                    *(
                        Candidate(
                            fair,
                            it.learning_rate * decay(number),
                            problem.gains(multipliers.settled_by(it.zeta)),
                            it.prior_scale,
                        )
                        for it in proposed
                    ),
                ]
            )
            origin = Origin("constrained", number, prior_scale=prior_scale)
            if number < ROUNDS:
                origins = [origin, *(Origin("search", number, *it) for it in proposed)]
                main, *tried = measure_models(setup, [fair, *branches], origins, to_steer=True)
            else:
                origins, tried = [origin, replace(origin, name="fedavg")], []
                main, unconstrained = measure_models(setup, [fair, free], origins)
            outcome.rounds.append(main.trial)
            multipliers = multipliers.after(main.moments, main.moment_errors)
            if tried:
                outcome.trials += [it.trial for it in tried]
                observations += [
                    Observation(settings, gained + main.loss(gains) - it.loss(gains), it.gap - main.gap)
                    for settings, it in zip(proposed, tried, strict=True)
                ]
                if number < SEARCH_ROUNDS[-1]:
                    proposal = background.submit(search, tuple(observations), seed + number)
                best = min(tried, key=lambda it: it.loss(gains))
                if best.loss(gains) < main.loss(gains):
                    gained += main.loss(gains) - best.loss(gains)
                    fair, prior_scale = best.copies, best.origin.prior_scale or prior_scale

    setup.federation.report("Landing on the limit", 0.9)
    outcome.unconstrained = unconstrained
    outcome.models += [main, unconstrained]
    outcome.models += close_gap(
        averaging, main, multipliers.values, Candidate(fair, LEARNING_RATE / 4, gains, prior_scale)
    )
    if not (choose(outcome.models) or setup.job.selection_rate):
        outcome.models += move_threshold(averaging, unconstrained)
    outcome.models += fill_front(averaging, outcome.models, unconstrained)
    return outcome
