"""The Pareto front of utility against the gap, and the choice of one model."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from evenhand_core.training.result import Trial
from evenhand_server.training.measuring import Measured

BALANCED = 0.25
"""A model whose moments are all within this many standard errors counts as having a gap of zero."""
TOO_DEAR = 0.03
"""No more utility than this is given up to close a gap that may be chance."""


@dataclass
class Outcome:
    """All that a method found."""

    models: list[Measured] = field(default_factory=list)
    unconstrained: Measured | None = None
    rounds: list[Trial] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)


def pareto_front(models: Iterable[Measured]) -> list[Measured]:
    """Return the models that no other beats on both counts, by rising gap."""
    front: list[Measured] = []
    for model in sorted(models, key=lambda model: (model.gap, -model.utility)):
        if not front or model.utility > front[-1].utility:
            front.append(model)
    return front


def choose(models: Iterable[Measured]) -> Measured | None:
    """Return the best model that meets the limit, or else the best of those nearest a gap of zero.

    A useless model is never chosen, and nor is one that is known to miss the limit. Where no input tells
    the groups apart, only spoiling a model closes the gap that chance left in these rows, and so that stays.
    """
    allowed = [it for it in models if it.is_useful and it.verdict != "missed"]
    if confirmed := [it for it in allowed if it.verdict != "inconclusive"]:
        chosen = max(confirmed, key=lambda it: it.utility)
    elif allowed:
        chosen = min(allowed, key=lambda it: (max(it.imbalance, BALANCED), -it.utility))
    else:
        return None
    far_better = [it for it in allowed if it.gap_may_be_chance and it.utility > chosen.utility + TOO_DEAR]
    best = max((it.utility for it in far_better), default=0)
    near_best = [it for it in far_better if it.utility > best - TOO_DEAR / 3]
    return min(near_best, key=lambda it: it.imbalance, default=chosen)
