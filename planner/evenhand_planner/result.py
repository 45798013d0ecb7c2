"""A finished plan, as stored in `result.json`. Money is in dollars."""

from typing import Annotated, Literal

from pydantic import Field

from evenhand_core.documents import Document
from evenhand_core.planning.fields import Dollars, Population, Text
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms

RESULT = "result.json"
Interval = tuple[float, float]


class Deviations(Document):
    """The standard deviation of the error in each figure that a generator gives."""

    population: float
    need: float
    counts: dict[str, float]
    groups: tuple[float, ...]
    poor: tuple[float, ...]


class Estimate(Document):
    """What the planner knows of one community."""

    name: Text
    population: Population
    need: Dollars | None
    """In poverty lines if the question has no line in dollars, and None if it has no income."""
    advantaged_share: Annotated[float, Field(ge=0, le=1)] | None = None
    """The share of residents who are in the advantaged group."""
    listed_disadvantaged: bool | None = None
    """The class given in a ready table."""
    counts: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """The residents in each factor, by its name. Need and population are not repeated here."""
    groups: tuple[float, ...] = ()
    """The residents of each of the question's groups."""
    poor: tuple[float, ...] = ()
    """Those of them who are below the question's poverty line."""
    deviations: Deviations | None = None
    """None if every figure is exact."""
    epsilon: float = 0
    """What was spent on the releases behind these figures."""
    effective_epsilon: float = 0
    """The ε of one release that would be as precise."""
    generator_sha256: str | None = None


class Grant(Estimate):
    """A community's grant, built up in steps: the rule, then caps, then floors, then parity."""

    disadvantaged: bool | None
    """None when the plan has no grouping."""
    class_uncertain: bool
    grant: float
    grant_by_rule: float
    """What it would get with no cap, no floor and no parity."""
    grant_before_floors: float
    """What it would get with caps alone."""
    grant_by_need: float
    """What it would get with caps and floors, but no parity."""
    by_factor: dict[str, float]
    """Under the rule shares, what each factor adds to `grant_by_rule`."""
    floor: float
    cap: float | None
    last_year: float | None
    released_population: float | None
    """What its generator says, where the city's own figure has replaced that."""
    need_interval: Interval | None
    grant_interval: Interval
    misplaced: float
    """The mean distance between its grant and the one that exact figures would give."""
    rests_on_noise: bool
    """Whether most of `grant_by_rule` comes from figures that noise alone could have given."""


class TradeOff(Document):
    """One allocation's gap and miss: a point of a front."""

    gap: float | None
    """Dollars per resident in advantaged communities minus those in disadvantaged ones."""
    miss: float
    """The paper's L: the mean of (grant − target)², over the target unless the rule is least-squares."""
    miss_index: float
    """The square root of the miss, as a share of that root when nothing is granted."""
    unmet: float | None
    """The share of all dollars of need that no grant covers. None if need is not in dollars."""


class Stop(TradeOff):
    """A point on the front of the plan's own budget, which `allocate` gives to the cent."""

    limit: float | None
    """The largest gap per resident that gives it. None marks the plan itself."""
    grants: tuple[float, ...] = ()
    """In the order of the plan's communities. Not kept for more than 500 of them."""
    grant_intervals: tuple[Interval, ...] = ()
    """Not kept where they are the grants themselves."""
    misplaced: float = 0


class BudgetFront(Document):
    budget: float
    points: tuple[TradeOff, ...]


class GroupShare(Document):
    """What reaches a group, if each grant is spread evenly over its community's residents or its poor."""

    name: str
    per_resident: float | None
    per_resident_interval: Interval | None
    per_poor_resident: float | None
    per_poor_resident_interval: Interval | None


class Plan(Document):
    format: Literal[2] = 2
    kind: Literal["plan"] = "plan"
    question: Question | None
    """None when the plan came from a ready table."""
    poverty_line: float | None = None
    """The line at which generators gave need, if it is not the question's."""
    terms: Terms
    seed: int
    communities: Annotated[tuple[Grant, ...], Field(min_length=1)]
    spent: float
    unspent: float
    misplaced: float
    """The share of the budget that noise is expected to send elsewhere than exact figures would."""
    floors_kept: float
    """The share of each floor that the budget allowed. It is below 1 only with `prorate_floors`."""
    chosen: TradeOff
    by_need: TradeOff
    moved: float
    """What parity moved to disadvantaged communities. It is negative only for two-sided parity."""
    parity: Literal["undefined", "not-asked", "nothing-to-move", "moved"]
    groups: tuple[GroupShare, ...]
    front: tuple[Stop, ...]
    budget_fronts: tuple[BudgetFront, ...]
    least_budget: float | None
    """The least that meets the gap and `max_unmet`. None if not asked for, or if no budget does."""
    ledger_total: float | None = None
    """The most ε that any of the communities had spent on all plans, when it sent its generator."""

    @property
    def has_noise(self) -> bool:
        """Whether the figures are estimates. Every community answers the same question, so one tells."""
        return self.communities[0].deviations is not None

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode()


def generator_file(index: int) -> str:
    """Where a plan folder keeps the generator of its community at `index`. Names may not be safe in paths."""
    return f"generators/{index:03}.safetensors"
