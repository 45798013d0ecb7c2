"""Plan grants on one computer: `plan` from residents, `allocate` from estimates, and what reads a plan."""

from typing import TYPE_CHECKING

from evenhand_core.lazy import lazy_exports

if TYPE_CHECKING:
    from evenhand.planning.changes import Changes, compare
    from evenhand.planning.folder import GrantPlan, load_plan
    from evenhand.planning.forecast import Forecast
    from evenhand.planning.local import plan
    from evenhand.planning.stored import allocate
    from evenhand.planning.synthetic import residents
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            ".changes": ["Changes", "compare"],
            ".folder": ["GrantPlan", "load_plan"],
            ".forecast": ["Forecast"],
            ".local": ["plan"],
            ".stored": ["allocate"],
            ".synthetic": ["residents"],
        },
    )

__all__ = ["Changes", "Forecast", "GrantPlan", "allocate", "compare", "load_plan", "plan", "residents"]
