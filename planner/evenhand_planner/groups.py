"""Dollars per resident and per poor resident of each group, which need no community to have a majority."""

from collections.abc import Sequence

import numpy as np

from evenhand_core.planning.noisy import Floats
from evenhand_planner.figures import Figures
from evenhand_planner.result import GroupShare, Interval
from evenhand_planner.uncertainty import interval_around


def group_shares(
    names: Sequence[str], grants: Floats, figures: Figures, possible: Sequence[Figures]
) -> tuple[GroupShare, ...]:
    """Spread these grants over the city's groups, and for intervals over those of each possible city."""
    if len(names) < 2:
        return ()
    cities = [figures, *possible]
    residents = _per_head(
        grants, [_shares_of(it.groups.values) * it.population.values[:, None] for it in cities]
    )
    poor = _per_head(grants, [it.poor.values for it in cities]) or [(None, None)] * len(names)
    return tuple(
        GroupShare(
            name=name,
            per_resident=own[0],
            per_resident_interval=own[1],
            per_poor_resident=own_poor[0],
            per_poor_resident_interval=own_poor[1],
        )
        for name, own, own_poor in zip(names, residents, poor, strict=True)
    )


def _per_head(grants: Floats, cities: Sequence[Floats]) -> list[tuple[float | None, Interval | None]]:
    """Give each group's dollars a head in the first city, and their interval. An empty group has neither."""
    heads = np.array(cities)
    dollars, totals = grants @ _shares_of(heads), heads.sum(axis=1)
    found: list[tuple[float | None, Interval | None]] = []
    for own_dollars, own_heads in zip(dollars.T, totals.T, strict=True):
        per_head = own_dollars[own_heads > 0] / own_heads[own_heads > 0]
        if own_heads[0] > 0:
            low, high = interval_around(per_head[0], per_head)
            found.append((round(float(per_head[0]), 2), (float(low), float(high))))
        else:
            found.append((None, None))
    return found


def _shares_of(heads: Floats) -> Floats:
    return np.asarray(heads / np.maximum(heads.sum(axis=-1, keepdims=True), 1e-12))
