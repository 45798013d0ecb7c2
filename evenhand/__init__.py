"""Fair decisions between organisations that cannot pool their records.

`train` fits a fair classifier across sites, and `plan` divides a budget between communities.
Each name here is imported on first use, so that importing the package is instant.
"""

from typing import TYPE_CHECKING

from evenhand_core.lazy import lazy_exports

if TYPE_CHECKING:
    from evenhand.planning import GrantPlan, allocate, compare, load_plan, plan, residents
    from evenhand.training.api import load_model, load_run, train
    from evenhand.training.classifier import Classifier
    from evenhand.training.run import Run
    from evenhand_core.errors import EvenhandError, InputError, NoFairModelError, TooNoisyError
    from evenhand_core.tables.text import ReadOptions
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            ".planning": ["GrantPlan", "allocate", "compare", "load_plan", "plan", "residents"],
            ".training.api": ["load_model", "load_run", "train"],
            ".training.classifier": ["Classifier"],
            ".training.run": ["Run"],
            "evenhand_core.errors": ["EvenhandError", "InputError", "NoFairModelError", "TooNoisyError"],
            "evenhand_core.tables.text": ["ReadOptions"],
        },
    )

__all__ = [
    "Classifier",
    "EvenhandError",
    "GrantPlan",
    "InputError",
    "NoFairModelError",
    "ReadOptions",
    "Run",
    "TooNoisyError",
    "allocate",
    "compare",
    "load_model",
    "load_plan",
    "load_run",
    "plan",
    "residents",
    "train",
]


def __dir__() -> list[str]:
    return __all__
