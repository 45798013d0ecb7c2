"""Mixing the weights of related models, to reach a gap of zero, land on the limit and fill the front."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linprog

from evenhand_core.training import Floats
from evenhand_core.training.questions.training import Candidate
from evenhand_server.training.averaging import Averaging
from evenhand_server.training.front import BALANCED, choose, pareto_front
from evenhand_server.training.measuring import Measured, Origin, measure_models

_NEWTON_STEPS = 6
_RESTARTS = 2
_REACH = 2  # Further along a direction than this, its slope says little.
_STRIDES = (0.5, 1.0, 1.5)
_FILL_POINTS = 6
_OFFSETS = [sign * 0.5 * 1.2**step for sign in (-1, 1) for step in range(18)]
_WORTH_USING = 0.53
"""Below this balanced accuracy, a moved threshold is fair only in giving nearly everyone one answer."""


def close_gap(averaging: Averaging, model: Measured, multipliers: Floats, like: Candidate) -> list[Measured]:
    """Return models near `model`, of which one meets the limit or has a gap of zero, if that can be done.

    `like` gives the learning rate and the prior to train with.
    """
    found: list[Measured] = []
    for _ in range(1 + _RESTARTS):  # With many groups, one set of directions seldom reaches all the way.
        if _has_arrived([model, *found]):
            break
        found += _newton(averaging, min([model, *found], key=lambda it: it.imbalance), multipliers, like)
    return found


def _has_arrived(models: list[Measured]) -> bool:
    """Say whether the limit is met, or the gap is about zero and no model at all could meet it."""
    best = min(models, key=lambda it: it.imbalance)
    if any(it.verdict == "met" for it in models):
        return True
    return best.imbalance <= BALANCED and best.limit.growth_to_confirm(best.rates) > 1


def _newton(averaging: Averaging, model: Measured, multipliers: Floats, like: Candidate) -> list[Measured]:
    """Solve for moments of zero by Newton's method, in the span of a few directions in weight space.

    One more round is trained once as it is and once with each multiplier raised. The differences are
    directions that each move the moments.
    """
    setup, problem = averaging.setup, averaging.setup.problem
    event = np.nonzero(problem.compared)[0]
    largest = [np.argmax(np.where(event == it, problem.group_shares, 0)) for it in set(event)]
    free = np.delete(np.arange(len(event)), largest)  # In each event, one moment follows from the others.
    pushes = np.diag(np.copysign(np.maximum(1.5, np.abs(multipliers)), model.moments))[free]
    base, *pushed = averaging.train(
        [replace(like, start=model.copies, gains=problem.gains(multipliers + push)) for push in (0, *pushes)]
    )
    directions, errors = np.stack(pushed) - base, model.moment_errors

    def mixed(mixtures: Floats) -> list[Measured]:
        copies = list((model.copies + np.tensordot(mixtures, directions, 1)).astype(np.float32))
        return measure_models(setup, copies, [Origin("landing", averaging.round)] * len(copies))

    random = np.random.default_rng([setup.job.seed, averaging.round])
    mixtures = np.vstack([np.zeros(len(free)), np.eye(len(free))])
    found = [model, *mixed(mixtures[1:])]
    for step in range(_NEWTON_STEPS):
        if _has_arrived(found):
            break
        best = int(np.argmin([it.imbalance for it in found]))
        residuals = np.array([it.moments / errors for it in found])
        moves = mixtures - mixtures[best]
        nearness = 1 / (np.linalg.norm(moves, axis=1, keepdims=True) + 0.5)
        slopes = np.linalg.lstsq(moves * nearness, (residuals - residuals[best]) * nearness)[0]
        newton = _step(slopes, residuals[best])
        # Counts move in jumps, so after the first steps a scatter about Newton's point does better.
        scatter = random.normal(1, 0.7, (2 * min(step, 3), len(free)))
        tries = mixtures[best] + np.vstack([np.outer(_STRIDES, newton), scatter * newton])
        mixtures, found = np.vstack([mixtures, tries]), found + mixed(tries)
    return found[1:]


def _step(slopes: Floats, residuals: Floats) -> Floats:
    """Return the move after which the largest residual should be least. Many can seldom all reach zero."""
    moves, largest = len(slopes), np.ones((len(residuals), 1))
    solved = linprog(
        [0] * moves + [1],
        np.block([[slopes.T, -largest], [-slopes.T, -largest]]),
        np.concatenate([-residuals, residuals]),
        bounds=[(-_REACH, _REACH)] * moves + [(0, None)],
    )
    return np.asarray(solved.x[:moves])


def move_threshold(averaging: Averaging, unconstrained: Measured) -> list[Measured]:
    """Return stricter and more lenient versions of a model, as the last resort for a narrower gap.

    Where every input that predicts the label also differs by group, only a useless model has a gap of zero.
    A threshold further out narrows the gap, and keeps the order in which people are ranked.
    """
    copies = averaging.setup.family.with_offsets(unconstrained.copies, _OFFSETS)
    origins = [Origin("threshold", averaging.round)] * len(copies)
    moved = measure_models(averaging.setup, copies, origins) if copies else []
    return [it for it in moved if it.classes.values.mean() >= _WORTH_USING]


def fill_front(averaging: Averaging, models: list[Measured], unconstrained: Measured) -> list[Measured]:
    """Return mixtures of neighbours on the front: over its whole length, and just inside the limit."""
    found: list[Measured] = []
    for points in (_FILL_POINTS, 0):
        gaps = np.linspace(0, unconstrained.gap, points + 2)[1:-1]
        chain = sorted({*pareto_front(models + found), unconstrained}, key=lambda it: (it.gap, -it.utility))
        copies = [mixture for gap in gaps for mixture in _mixture_at(chain, gap)]
        if copies := copies + _mixtures_at_limit(choose(models + found), chain):
            found += measure_models(
                averaging.setup, copies, [Origin("mixture", averaging.round)] * len(copies)
            )
    return found


def _mixture_at(chain: list[Measured], gap: float) -> list[Floats]:
    """Return the mixture expected to have this gap, if the chain has a model on each side of it."""
    after = int(np.searchsorted([it.gap for it in chain], gap))
    if not 0 < after < len(chain):
        return []
    low, high = chain[after - 1], chain[after]
    return [_between(low, high, (gap - low.gap) / (high.gap - low.gap))]


def _mixtures_at_limit(chosen: Measured | None, chain: list[Measured]) -> list[Floats]:
    """Return mixtures that go from a model within the limit towards a better one, as far as it allows."""
    if chosen is None or chosen.verdict != "met":
        return []
    better = [it for it in chain if it.utility > chosen.utility and it.excess > 0][:1]
    return [
        _between(chosen, it, reach * chosen.excess / (chosen.excess - it.excess))
        for it in better
        for reach in (0.6, 0.9)
    ]


def _between(first: Measured, second: Measured, share: float) -> Floats:
    return first.copies + np.float32(share) * (second.copies - first.copies)
