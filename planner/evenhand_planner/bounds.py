"""The terms that name communities: floors, caps and the city's own classes."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from evenhand_core.errors import InputError, suggest
from evenhand_core.planning.grid import Floats
from evenhand_core.planning.job import Terms
from evenhand_core.tables import fold


def floors_and_caps(names: Sequence[str], terms: Terms) -> tuple[Floats, Floats]:
    """Work out each community's floor and cap, in whole cents.

    A community's own bound replaces the common one, and last year's grant can raise a floor.
    """
    floors = _by_community(names, terms.floors, terms.floor or 0, "floors")
    caps = _by_community(names, terms.caps, math.inf if terms.cap is None else terms.cap, "caps")
    last_year = _by_community(names, terms.last_year, 0, "last year's grants")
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
    if round(floors.sum(), 2) > round(terms.budget, 2):
        raise InputError(
            f"The floors add up to ${floors.sum():,.2f}, more than the budget of ${terms.budget:,.2f}. "
            "Lower them, or raise the budget."
        )
    return floors, caps


def check_terms(names: Sequence[str], terms: Terms) -> None:
    """Refuse what can be refused before any community spends privacy."""
    if len(set(map(fold, names))) < len(names):
        seen: dict[str, int] = {}
        repeated = next(
            name for index, name in enumerate(names) if seen.setdefault(fold(name), index) != index
        )
        raise InputError(f"Two communities are named {repeated!r}. Each needs a name of its own.")
    floors_and_caps(names, terms)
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


def _by_community(names: Sequence[str], given: Mapping[str, float], default: float, among: str) -> Floats:
    amounts = np.full(len(names), float(default))
    amounts[indices_of(names, given, among)] = list(given.values())
    return amounts
