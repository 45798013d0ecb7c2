"""The terms that name communities: floors, caps and the city's own classes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand_core.errors import InputError, suggest
from evenhand_core.planning.noisy import Floats
from evenhand_core.planning.terms import Terms
from evenhand_core.tables import fold


@dataclass(frozen=True)
class Bounds:
    """Each community's floor and cap, in whole cents."""

    floors: Floats
    caps: Floats

    def share_kept(self, budget: float) -> float:
        """The share of each floor that a budget can pay."""
        return 1.0 if (total := round(float(self.floors.sum()), 2)) <= round(budget, 2) else budget / total

    def floors_within(self, budget: float) -> Floats:
        """Cut every floor by the same share, if together they pass the budget."""
        kept = self.share_kept(budget)
        return self.floors if kept == 1 else np.floor(self.floors * kept * 100) / 100


def bounds_of(names: Sequence[str], terms: Terms) -> Bounds:
    """Work out each community's floor and cap.

    A community's own bound replaces the common one, and last year's grant can raise a floor.
    """
    floors = by_community(names, terms.floors, terms.floor or 0, "floors")
    caps = by_community(names, terms.caps, math.inf if terms.cap is None else terms.cap, "caps")
    last_year = by_community(names, terms.last_year, 0, "last year's grants")
    if terms.floor_share:
        if not terms.last_year:
            raise InputError(
                "A floor as a share of last year's grant needs those grants: give --limits FILE."
            )
        floors = np.maximum(floors, terms.floor_share * last_year)
    floors, caps = np.ceil((floors * 100).round(3)) / 100, np.floor((caps * 100).round(3)) / 100
    for index in np.flatnonzero(floors > caps)[:1]:
        raise InputError(
            f"The floor of {names[index]!r}, ${floors[index]:,.2f}, is above its cap, ${caps[index]:,.2f}."
        )
    bounds = Bounds(floors, caps)
    if bounds.share_kept(terms.budget) < 1 and not terms.prorate_floors:
        raise InputError(
            f"The floors add up to ${floors.sum():,.2f}, more than the budget of ${terms.budget:,.2f}. "
            "Lower them, raise the budget, or cut them all by the same share with --prorate-floors."
        )
    return bounds


def check_terms(names: Sequence[str], terms: Terms) -> None:
    """Refuse what can be refused before any community spends privacy."""
    if len(set(map(fold, names))) < len(names):
        seen: dict[str, int] = {}
        repeated = next(
            name for index, name in enumerate(names) if seen.setdefault(fold(name), index) != index
        )
        raise InputError(f"Two communities are named {repeated!r}. Each needs a name of its own.")
    bounds_of(names, terms)
    indices_of(names, terms.populations, "populations")
    indices_of(names, terms.disadvantaged, "disadvantaged communities")


def indices_of(names: Sequence[str], wanted: Iterable[str], among: str) -> list[int]:
    """Where each wanted name is in `names`, whatever its letter case."""
    wanted = list(wanted)
    known = {fold(name): index for index, name in enumerate(names)} if wanted else {}
    for name in wanted:
        if fold(name) not in known:
            raise InputError(
                f"{name!r} is among the {among}, but is not a community here. {suggest(name, names)}"
            )
    return [known[fold(name)] for name in wanted]


def by_community(names: Sequence[str], given: Mapping[str, float], default: float, among: str) -> Floats:
    """Lay amounts that are given by name over a default, in the order of `names`."""
    amounts = np.full(len(names), float(default))
    amounts[indices_of(names, given, among)] = list(given.values())
    return amounts
