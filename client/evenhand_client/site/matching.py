"""Propensity matching for FACE (equations 8 and 9), within one site, in O(n log n)."""

import math
from itertools import product

import numpy as np
from sklearn.linear_model import LogisticRegression

from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import UNMATCHED
from evenhand_core.training.encoding import Rows

SUPPORT = math.log(19)  # A row whose odds of its group are 19 times the site's, either way, has no real peer.
CALIPER = 0.2  # In standard deviations of the logit.
REUSE = 5  # A row may be the match of this many, times the ratio of the groups' sizes.


def matched_outcomes(rows: Rows, groups: Ints, labels: Ints, first_later: int, seed: int) -> Ints:
    """Shape (2, rows): the label of each row's peer in the other group, or `UNMATCHED`.

    The first line has the nearest neighbour, and FACE is measured on it. The second has another one close
    by, for the loss: a network that trained on the first would close the gap by memorising it.
    Later rows match among themselves, so that nothing of theirs reaches training.
    """
    outcomes, known = np.full((2, len(groups)), UNMATCHED), np.flatnonzero(groups < 2)
    earlier = known[known < first_later]
    if len(np.unique(groups[earlier])) < 2:
        return outcomes
    inputs = rows.matrix()
    model = LogisticRegression(C=0.3, class_weight="balanced", max_iter=500, tol=1e-3)
    logits = model.fit(inputs[earlier], groups[earlier]).decision_function(inputs)
    caliper = CALIPER * logits[earlier].std() + 1e-5
    supported = known[np.abs(logits[known]) <= SUPPORT]
    pools = (supported[supported < first_later], supported[supported >= first_later])
    for number, blur in enumerate((1e-6, caliper / 4)):  # Even the first must break ties.
        scores = np.random.default_rng([seed, number]).normal(logits, blur)
        for pool, group in product(pools, (0, 1)):
            own, others = pool[groups[pool] == group], pool[groups[pool] != group]
            if len(own) and len(others):
                matches = nearest(
                    scores[own], scores[others], caliper, REUSE * math.ceil(len(own) / len(others))
                )
                outcomes[number, own[matches >= 0]] = labels[others[matches[matches >= 0]]]
    return outcomes


def nearest(scores: Floats, candidates: Floats, caliper: float, reuse: int) -> Ints:
    """Each score's nearest candidate, or -1 if that is too far, or `reuse` nearer ones took it."""
    order = np.argsort(candidates)
    ranked = candidates[order]
    matches = np.searchsorted((ranked[1:] + ranked[:-1]) / 2, scores)
    distances = np.abs(ranked[matches] - scores)
    queue = np.lexsort((distances, matches))
    turn = np.empty(len(scores), int)
    turn[queue] = np.arange(len(scores)) - np.searchsorted(matches[queue], matches[queue])
    return np.where((distances <= caliper) & (turn < reuse), order[matches], -1)
