"""The Pareto front of utility against the gap, and the choice of one model."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from evenhand_core.training.result import Trial
from evenhand_server.training.measuring import Measured

BALANCED = 0.25
"""A model whose moments are all within this many standard errors counts as having a gap of zero."""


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

    A useless model is never chosen, and nor is one that is known to miss the limit.
    """
    allowed = [it for it in models if it.is_useful and it.verdict != "missed"]
    if confirmed := [it for it in allowed if it.verdict != "inconclusive"]:
        return max(confirmed, key=lambda it: it.utility)
    return min(allowed, key=lambda it: (max(it.imbalance, BALANCED), -it.utility), default=None)
