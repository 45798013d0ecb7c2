"""Who gains and who loses between two plans."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from evenhand.planning.folder import GrantPlan, as_plan
from evenhand.reports.plan_settings import settings
from evenhand_core.documents import Document
from evenhand_core.tables import fold
from evenhand_planner.result import Grant

if TYPE_CHECKING:
    from pandas import DataFrame


class Change(Document):
    """One community's grants, each with its 95% interval, which are None in a plan that it is not part of."""

    name: str
    before: float | None
    before_interval: tuple[float, float] | None
    after: float | None
    after_interval: tuple[float, float] | None
    change: float
    within_noise: bool
    """Whether the grants come from different releases, whose noise alone could explain the change."""


class Changes(Document):
    communities: tuple[Change, ...]
    """From the largest gain to the largest loss."""
    gained: float
    lost: float
    settings: dict[str, tuple[str, str]]
    """Each setting that differs, in words, before and after."""

    def to_frame(self) -> "DataFrame":
        from pandas import DataFrame

        return DataFrame([it.model_dump() for it in self.communities]).set_index("name")


def compare(before: GrantPlan | Path | str, after: GrantPlan | Path | str) -> Changes:
    """Compare two plans or plan folders. Communities are matched by name, whatever its letter case."""
    plans = as_plan(before).result, as_plan(after).result
    old, new = ({fold(it.name): it for it in plan.communities} for plan in plans)
    changes = [_change(grant.name, old.get(key), new.get(key)) for key, grant in (old | new).items()]
    old_settings, new_settings = (dict(settings(plan)) for plan in plans)
    pairs = {
        it: (old_settings.get(it, "none"), new_settings.get(it, "none")) for it in old_settings | new_settings
    }
    return Changes(
        communities=sorted(changes, key=lambda it: -it.change),
        gained=round(sum(max(it.change, 0) for it in changes), 2),
        lost=round(sum(max(-it.change, 0) for it in changes), 2),
        settings={name: pair for name, pair in pairs.items() if pair[0] != pair[1]},
    )


def _change(name: str, before: Grant | None, after: Grant | None) -> Change:
    change = round((after.grant if after else 0) - (before.grant if before else 0), 2)
    reach = 0.0
    if before and after and before.generator_sha256 != after.generator_sha256:
        reach = math.hypot(*((it.grant_interval[1] - it.grant_interval[0]) / 2 for it in (before, after)))
    return Change(
        name=name,
        before=before and before.grant,
        before_interval=before and before.grant_interval,
        after=after and after.grant,
        after_interval=after and after.grant_interval,
        change=change,
        within_noise=0 < abs(change) <= reach,
    )
