"""The public description of a plan: what communities are asked, and how the budget is divided."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from evenhand_core.documents import Document
from evenhand_core.options import Option, amount, amounts

MAX_COMMUNITIES = 500
MAX_GROUPS = 16
MAX_DOLLARS = 1e13  # Whole cents stay exact in a float64.

Rule = Literal["proportional", "least-squares"]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Dollars = Annotated[float, Field(ge=0, le=MAX_DOLLARS)]
Budget = Annotated[float, Field(ge=0.01, le=MAX_DOLLARS)]
_one_or_more = BeforeValidator(lambda value: [value] if isinstance(value, str | int | float) else value)
Texts = Annotated[tuple[Text, ...], _one_or_more]


def _money(help: str) -> Option:
    return Option("DOLLARS", help, parse=amount)


class Question(Document):
    """All that a community is asked. Its file has one row per resident."""

    income: Annotated[Text, Option("COLUMN", "Yearly income.")]
    """The household's if `household_size` is given, else the person's."""
    poverty_line: Annotated[
        tuple[Annotated[float, Field(ge=1, le=1e9)], ...],
        _one_or_more,
        Field(min_length=1, max_length=20),
        Option("DOLLARS", "One, or a list for households of 1,2,3... people.", parse=amounts),
    ]
    """Each member beyond the listed sizes adds the last step again."""
    household_size: Annotated[Text | None, Option("COLUMN", "With it, income is the whole household's.")] = (
        None
    )
    sensitive: Annotated[
        Text | None, Option("COLUMN", "The attribute whose majority classes a community.")
    ] = None
    advantaged: Annotated[
        Texts, Field(max_length=100), Option("VALUE", "Its advantaged value. Repeatable.")
    ] = ()
    """The values of `sensitive` that together make the advantaged group."""
    groups: Annotated[
        Texts,
        Field(max_length=MAX_GROUPS - 2),
        Option("VALUE", "Another value to model. Repeatable.", "--group"),
    ] = ()
    """Further values that the generator keeps apart. The remaining ones are "other"."""
    weight: Annotated[Text | None, Option("COLUMN", "Survey weights.")] = None
    max_weight: Annotated[float | None, Field(ge=1e-3, le=1e6), Option("X", "The public cap on weights.")] = (
        None
    )
    """It sets the size of the noise."""
    epsilon: Annotated[float, Field(ge=1e-3, le=100), Option("X", "The privacy to spend.")] = 1.0
    no_privacy: Annotated[bool, Option("", "Release generators without noise.")] = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.sensitive) != bool(self.advantaged) or (self.groups and not self.sensitive):
            raise ValueError("give the sensitive column and its advantaged value together, or neither")
        if len(self.poverty_line) > 1 and not self.household_size:
            raise ValueError("several poverty lines need the household size column")
        if list(self.poverty_line) != sorted(self.poverty_line):
            raise ValueError("poverty lines must not fall as households grow; write 30000, not 30,000")
        if self.max_weight and not self.weight:
            raise ValueError("a largest weight needs the weight column")
        if self.weight and not self.max_weight and not self.no_privacy:
            raise ValueError(
                "under privacy, weights need a public cap: give --max-weight (max_weight in a job file), "
                "about five times the survey's mean weight"
            )
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        named = (self.income, self.household_size, self.sensitive, self.weight)
        return tuple(name for name in named if name)

    @property
    def group_names(self) -> tuple[str, ...]:
        """The advantaged group comes first and "other" last."""
        return (" or ".join(self.advantaged), *self.groups, "other") if self.sensitive else ("everyone",)

    @property
    def line_step(self) -> float:
        """What each member adds to the line of a household larger than those listed."""
        return self.poverty_line[-1] - self.poverty_line[-2:][0]

    @property
    def line(self) -> float:
        """The largest shortfall that one resident can have."""
        return max(self.line_step, *(line / size for size, line in enumerate(self.poverty_line, 1)))


class Terms(Document):
    """How the budget is divided. Changing them costs no privacy."""

    budget: Annotated[Budget, _money("The money to divide.")]
    rule: Annotated[Rule, Option("RULE", "proportional, or the paper's least-squares.")] = "proportional"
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
    floors: dict[Text, Dollars] = Field(default_factory=dict)
    caps: dict[Text, Dollars] = Field(default_factory=dict)
    last_year: dict[Text, Dollars] = Field(default_factory=dict)
    compare_budgets: Annotated[
        tuple[Budget, ...],
        _one_or_more,
        Field(max_length=8),
        Option("DOLLARS,...", "Draw the front for these budgets too.", "--compare-budget", amounts),
    ] = ()
    max_unmet: Annotated[
        float | None,
        Field(ge=0, le=1),
        Option("SHARE", "Find the least budget that meets the gap and leaves this unmet."),
    ] = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.max_gap_per_resident is not None and self.fairness_lambda is not None:
            raise ValueError("give a largest gap per resident or lambda, not both")
        if self.max_unmet is not None and self.fairness_lambda is not None:
            raise ValueError("the least budget is found for a largest gap per resident, not for lambda")
        return self


class PlanJob(Document):
    kind: Literal["plan"] = "plan"
    communities: Annotated[tuple[Text, ...], Field(max_length=MAX_COMMUNITIES)] = ()
    """Who takes part. Empty means every community of the federation."""
    residents: Question
    allocation: Terms
    seed: Annotated[int, Field(ge=0, lt=2**32), Option("N", "Seeds the intervals, never the noise.")] = 0
    """It never reaches a community."""
    allow_no_advantaged: bool = False
    """Go on even if the advantaged group seems empty everywhere, which usually means a mistyped name."""
    wait_seconds: Annotated[float, Field(gt=0, le=7 * 86400)] = 600.0
    """How long to wait without any new release before a resumable stop."""
