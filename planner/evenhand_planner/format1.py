"""Results of format 1, which lack the steps of a grant, and gave the name `unmet` to the miss index."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from evenhand_core.documents import Document
from evenhand_core.planning.fields import Dollars, Population, Text
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms
from evenhand_planner.decision import decide
from evenhand_planner.result import Estimate, Interval, Plan


class _Grant(Document):
    model_config = ConfigDict(extra="ignore")

    name: Text
    population: Population
    need: Dollars
    advantaged_share: Annotated[float, Field(ge=0, le=1)] | None
    listed_disadvantaged: bool | None
    class_uncertain: bool
    grant: float
    need_interval: Interval
    grant_interval: Interval


class Format1Plan(Document):
    """What is kept of a result of format 1. All else follows from it."""

    model_config = ConfigDict(extra="ignore")

    format: Literal[1]
    kind: Literal["plan"]
    question: Question | None
    terms: Terms
    seed: int
    communities: Annotated[tuple[_Grant, ...], Field(min_length=1)]

    def migrated(self, estimates: Sequence[Estimate]) -> Plan:
        """Decide again, from its generators' `estimates` if it has any, and keep every stored figure."""
        stored = [dict(it) for it in self.communities]
        as_table = (Estimate(**{key: it[key] for key in it.keys() & Estimate.model_fields}) for it in stored)
        plan = decide(estimates or list(as_table), self.terms, self.question, self.seed)
        communities = (it.model_copy(update=own) for it, own in zip(plan.communities, stored, strict=True))
        return plan.model_copy(update={"communities": tuple(communities)})
