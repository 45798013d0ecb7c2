"""Plan grants on one computer: `plan` from residents, `allocate` from estimates, and `load_plan`."""

from typing import TYPE_CHECKING

from evenhand_core.lazy import lazy_exports

if TYPE_CHECKING:
    from evenhand.planning.folder import GrantPlan, load_plan
    from evenhand.planning.local import plan
    from evenhand.planning.stored import allocate
else:
    __getattr__ = lazy_exports(
        __name__, {".folder": ["GrantPlan", "load_plan"], ".local": ["plan"], ".stored": ["allocate"]}
    )

__all__ = ["GrantPlan", "allocate", "load_plan", "plan"]
