"""How a plan divides its budget."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evenhand_core.documents import Document
from evenhand_core.options import Option, amount, amounts
from evenhand_core.planning.fields import Budget, Dollars, Population, Text, Texts, one_or_more
from evenhand_core.planning.formula import MAX_FACTORS, NEED, Factor, reweighted, weights_in
from evenhand_core.tables.text import fold

Rule = Literal["proportional", "least-squares", "shares"]


def _money(help: str) -> Option:
    return Option("DOLLARS", help, parse=amount)


class _Formula(Document):
    factors: tuple[Factor, ...]


_BY_NEED = (Factor(name=NEED, weight=1),)


class Terms(Document):
    """How the budget is divided. Changing them costs no privacy."""

    budget: Annotated[Budget, _money("The money to divide.")]
    rule: Annotated[Rule, Option("RULE", "proportional, shares, or the paper's least-squares.")] = (
        "proportional"
    )
    """With factors it is shares."""
    factors: Annotated[tuple[Factor, ...], Field(max_length=MAX_FACTORS)] = ()
    factor_weight: Annotated[
        tuple[str, ...], Option("NAME=X", "A factor's weight; the others share the rest. Repeatable.")
    ] = ()
    """It is written into `factors`, and so is always empty afterwards."""
    max_gap_per_resident: Annotated[
        Dollars | None, _money("How much more per resident advantaged communities may get.")
    ] = None
    fairness_lambda: Annotated[
        float | None, Field(ge=0), Option("X", "The paper's weight on the gap.", "--lambda")
    ] = None
    """The price of one dollar per resident of gap."""
    two_sided: Annotated[
        bool, Option("", "Let parity take from disadvantaged communities too.", "--two-sided/--one-sided")
    ] = False
    disadvantaged: Annotated[
        Texts, Option("COMMUNITY", "Your own list, in place of majorities. Repeatable.")
    ] = ()
    floor: Annotated[Dollars | None, _money("The least that each community gets.")] = None
    cap: Annotated[Dollars | None, _money("The most that each community gets.")] = None
    floor_share: Annotated[
        float | None, Field(ge=0, le=2), Option("SHARE", "A floor as a share of last_year, such as 0.9.")
    ] = None
    prorate_floors: Annotated[
        bool,
        Option("", "Cut all floors by one share if they pass the budget.", "--prorate-floors/--whole-floors"),
    ] = False
    floors: dict[Text, Dollars] = Field(default_factory=dict)
    caps: dict[Text, Dollars] = Field(default_factory=dict)
    last_year: dict[Text, Dollars] = Field(default_factory=dict)
    populations: dict[Text, Population] = Field(default_factory=dict)
    """The city's own figures, in place of the noisy ones."""
    compare_budgets: Annotated[
        tuple[Budget, ...],
        one_or_more,
        Field(max_length=8),
        Option("DOLLARS,...", "Draw the front for these budgets too.", "--compare-budget", amounts),
    ] = ()
    max_unmet: Annotated[
        float | None,
        Field(ge=0, le=1),
        Option("SHARE", "Find the least budget that meets the gap and leaves this unmet."),
    ] = None
    max_misplaced: Annotated[
        float, Field(ge=0, le=1), Option("SHARE", "Issue no plan if noise would misplace more of the budget.")
    ] = 0.05

    @model_validator(mode="before")
    @classmethod
    def _with_formula(cls, fields: Any) -> Any:
        if not isinstance(fields, Mapping):
            return fields
        fields = dict(fields)
        if weights := fields.pop("factor_weight", None):
            factors = _Formula.model_validate({"factors": fields.get("factors") or _BY_NEED}).factors
            fields["factors"] = reweighted(factors, weights_in(weights))
        return {"rule": "shares"} | fields if fields.get("factors") else fields

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.max_gap_per_resident is not None and self.fairness_lambda is not None:
            raise ValueError("give a largest gap per resident or lambda, not both")
        if self.max_unmet is not None and self.fairness_lambda is not None:
            raise ValueError("the least budget is found for a largest gap per resident, not for lambda")
        if self.max_unmet is not None and self.rule == "shares":
            raise ValueError("the least budget is found for the rules that stop at need, and not for shares")
        if self.factors and self.rule != "shares":
            raise ValueError(f"factors divide a budget by the rule shares, not by {self.rule}")
        if len({fold(it.name) for it in self.factors}) < len(self.factors):
            raise ValueError("each factor needs a name of its own")
        if not any(it.weight for it in self.formula):
            raise ValueError("some factor needs a weight above zero")
        return self

    @property
    def formula(self) -> tuple[Factor, ...]:
        """What divides the money: the factors, or else need alone."""
        return self.factors or _BY_NEED

    @property
    def formula_weights(self) -> list[float]:
        """Each factor's part of the budget. They add up to 1."""
        return [it.weight / sum(other.weight for other in self.formula) for it in self.formula]
