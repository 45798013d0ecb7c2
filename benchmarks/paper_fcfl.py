"""FCFL (Cui et al., 2021). It needs each site's own gradients, so it exists only in this benchmark."""

import numpy as np
from scipy.optimize import linprog
from scipy.special import softmax

from evenhand_client.site.learning import cost_sensitive, gradient
from evenhand_core.training.cells import TRAINING
from evenhand_core.training.network import sigmoid
from evenhand_server.training.front import Outcome
from evenhand_server.training.schedule import ROUNDS

STEPS_PER_ROUND, BATCH, RATES = 15, 1024, (0.5, 0.15)


def site_report(sites, weights, part, gains):
    """One site's loss, the size of its smoothed gap, and the gradients of both."""
    first, second = part.groups == 0, part.groups == 1
    sides = first / first.sum() - second / second.sum() if first.any() and second.any() else 0 * first
    gains, found = gains[part.cells].astype(np.float32), []

    def pull(logits):
        soft = sigmoid(10 * logits[0])
        gap = sides @ soft
        found.extend([np.mean(np.abs(gains) * np.logaddexp(0, -np.sign(gains) * logits[0])), abs(gap)])
        slopes = [cost_sensitive(logits[:1], gains[None])[0], np.sign(gap) * sides * 10 * soft * (1 - soft)]
        return np.array(slopes, np.float32)

    gradients = gradient(sites.ramps, np.stack([weights, weights]), part.rows, pull)
    return *found, *gradients


def direction(losses, gaps, loss_slopes, gap_slopes, budget, temperature, second_stage):
    u, v = softmax(losses / temperature) @ loss_slopes, softmax(gaps / temperature) @ gap_slopes
    if second_stage and gaps.max() <= budget:
        slopes = np.vstack([loss_slopes, v])
        best = linprog(
            -slopes @ loss_slopes.mean(0),
            -slopes @ slopes.T,
            np.zeros(len(slopes)),
            [np.ones(len(slopes))],
            [1],
        )
        return best.x @ slopes if best.success else 0 * u
    steps = np.outer(np.linspace(0, 1, 21), u - v) + v
    if gaps.max() <= budget:
        return steps[np.argmax(steps @ u)]
    return steps[np.argmax(np.where(steps @ u >= 0, steps @ v, -np.inf))]


def fcfl(sites):
    """The budget on each site's gap is 0.03, about the noise of a gap on one batch."""
    parts = [site.records.part(sites.encoding, TRAINING) for site in sites.federation.sites]
    gains, random = sites.problem.gains(sites.problem.no_multipliers), np.random.default_rng(sites.job.seed)
    lines, outcome = [sites.network.initial(sites.job.seed)] * len(RATES), Outcome()
    for sites.round in range(1, ROUNDS + 1):
        for _ in range(STEPS_PER_ROUND):
            batches = [part[random.integers(len(part), size=min(BATCH, len(part)))] for part in parts]
            for line, rate in enumerate(RATES):
                reports = map(
                    np.array,
                    zip(*(site_report(sites, lines[line], it, gains) for it in batches), strict=True),
                )
                step = direction(*reports, 0.03, 0.5 * 0.85**sites.round, sites.round > ROUNDS * 3 / 4)
                lines[line] = (lines[line] - rate * step / max(1, np.linalg.norm(step))).astype(np.float32)
        models = sites.measure(lines, [{"origin": "fcfl", "learning_rate": rate} for rate in RATES])
        outcome.rounds.append(models[0].point)
        outcome.models += models * (sites.round > ROUNDS // 2)
    return outcome
