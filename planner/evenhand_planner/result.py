"""A finished plan, as stored in `result.json`. Money is in dollars."""

from typing import Annotated, Literal

from pydantic import Field

from evenhand_core.documents import Document
from evenhand_core.planning.job import Dollars, Question, Terms, Text

RESULT = "result.json"
Interval = tuple[float, float]


class Estimate(Document):
    """What the planner knows of one community."""

    name: Text
    population: Annotated[float, Field(gt=0, le=1e12)]
    need: Dollars
    advantaged_share: Annotated[float, Field(ge=0, le=1)] | None = None
    """The share of generated residents who are in the advantaged group."""
    listed_disadvantaged: bool | None = None
    """The class given in a ready table."""


class Grant(Estimate):
    disadvantaged: bool | None
    """None when the plan has no grouping."""
    class_uncertain: bool
    grant: float
    grant_by_need: float
    """What it would get if parity were ignored."""
    floor: float
    cap: float | None
    need_interval: Interval
    grant_interval: Interval


class TradeOff(Document):
    """One allocation's gap and miss: a point of a front."""

    gap: float | None
    """Dollars per resident in advantaged communities minus those in disadvantaged ones."""
    miss: float
    """The mean over communities of (grant − need)², over need if the rule is proportional."""
    unmet: float
    """The miss as a share, from 0 when every need is met to 1 when nothing is granted."""
    grants: tuple[float, ...] = ()
    """In the order of the plan's communities. Kept only on the front of the plan's own budget."""


class BudgetFront(Document):
    budget: float
    points: tuple[TradeOff, ...]


class Plan(Document):
    format: Literal[1] = 1
    kind: Literal["plan"] = "plan"
    question: Question | None
    """None when the plan came from a ready table."""
    terms: Terms
    seed: int
    communities: Annotated[tuple[Grant, ...], Field(min_length=1)]
    spent: float
    unspent: float
    chosen: TradeOff
    by_need: TradeOff
    moved: float
    """What parity moved to disadvantaged communities. It is negative only for two-sided parity."""
    parity: Literal["undefined", "not-asked", "nothing-to-move", "moved"]
    front: tuple[TradeOff, ...]
    budget_fronts: tuple[BudgetFront, ...]
    least_budget: float | None
    """The least that meets the gap and `max_unmet`. None if not asked for, or if no budget does."""

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode()


def generator_file(index: int) -> str:
    """Where a plan folder keeps the generator of its community at `index`. Names may not be safe in paths."""
    return f"generators/{index:03}.safetensors"
