"""The public description of a plan: what communities are asked, and how the budget is divided."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from evenhand_core.documents import Document
from evenhand_core.options import Option, amount, amounts
from evenhand_core.planning.conditions import Condition, Conditions, Group, describe, spelling_of
from evenhand_core.planning.fields import Budget, Dollars, Epsilon, Population, Text, Texts, one_or_more
from evenhand_core.planning.formula import MAX_FACTORS, NEED, Factor, reweighted, weights_in
from evenhand_core.tables.text import fold

MAX_COMMUNITIES = 500
MAX_GROUPS = 16
MAX_COUNTS = 8
MAX_ATTRIBUTES = 12
MAX_CATEGORIES = 32

Rule = Literal["proportional", "least-squares", "shares"]


def _money(help: str) -> Option:
    return Option("DOLLARS", help, parse=amount)


class Attribute(Document):
    """A column for the generator to learn, as public categories. A last category holds every other row."""

    column: Text
    bands: Annotated[tuple[float, ...], one_or_more, Field(max_length=MAX_CATEGORIES - 2)] = ()
    """Where each band after the first begins: [18, 65] is under 18, 18 to under 65, and 65 or more."""
    values: Annotated[Texts, Field(max_length=MAX_CATEGORIES - 1)] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.bands) == bool(self.values):
            raise ValueError(f"give the attribute {self.column} either bands or values")
        if list(self.bands) != sorted(set(self.bands)) or len(set(map(fold, self.values))) < len(self.values):
            raise ValueError(f"the bands of {self.column} must rise, and its values must differ")
        return self


class Question(Document):
    """All that a community is asked. Its file has one row per resident."""

    income: Annotated[Text | None, Option("COLUMN", "Yearly income.")] = None
    """The household's if `household_size` is given, else the person's."""
    income_ratio: Annotated[Text | None, Option("COLUMN", "Income as a percentage of the poverty line.")] = (
        None
    )
    """Need is then in poverty lines, unless `poverty_line` says what one is worth for each person."""
    poverty_line: Annotated[
        tuple[Annotated[float, Field(ge=1, le=1e9)], ...],
        one_or_more,
        Field(max_length=20),
        Option("DOLLARS", "One, or a list for households of 1,2,3... people.", parse=amounts),
    ] = ()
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
    advantaged_where: Annotated[
        Conditions, Option("COLUMN=VALUE", "What the advantaged group has in other columns. Repeatable.")
    ] = ()
    advantaged_name: Text | None = None
    """What reports call the advantaged group."""
    groups: Annotated[
        tuple[Text | Group, ...],
        one_or_more,
        Field(max_length=MAX_GROUPS - 2),
        Option("VALUE", "Another value to model. Repeatable.", "--group"),
    ] = ()
    """Further values of `sensitive`, or groups with conditions, to keep apart. The rest are "other"."""
    weight: Annotated[Text | None, Option("COLUMN", "Survey weights.")] = None
    max_weight: Annotated[float | None, Field(ge=1e-3, le=1e6), Option("X", "The public cap on weights.")] = (
        None
    )
    """No row adds more than this to a release, so it sets the size of the noise."""
    epsilon: Annotated[Epsilon, Option("X", "The privacy to spend.")] = 1.0
    attributes: Annotated[tuple[Attribute, ...], Field(max_length=MAX_ATTRIBUTES)] = ()
    attribute_epsilon: Annotated[Epsilon | None, Option("X", "More privacy, for the job's attributes.")] = (
        None
    )
    no_privacy: Annotated[bool, Option("", "Release generators without noise.")] = False
    counts: tuple[Conditions, ...] = ()
    """The conditions of the formula's factors, without their names or weights. `PlanJob` fills them in."""
    need_is_factor: bool = False
    """Whether need, too, is a factor beside those counts. `PlanJob` fills it in."""

    @model_validator(mode="after")
    def _income_is_consistent(self) -> Self:
        if self.income and self.income_ratio:
            raise ValueError("give income in dollars or as a percentage of the poverty line, not both")
        if self.income and not self.poverty_line:
            raise ValueError("income in dollars needs a poverty line")
        if self.household_size and not self.income:
            raise ValueError("a household size needs the household's income in dollars")
        if self.poverty_line and not self.income_column:
            raise ValueError("a poverty line needs an income column")
        if len(self.poverty_line) > 1 and not self.household_size:
            raise ValueError("several poverty lines need the household size column")
        if list(self.poverty_line) != sorted(self.poverty_line):
            raise ValueError("poverty lines must not fall as households grow; write 30000, not 30,000")
        return self

    @model_validator(mode="after")
    def _rest_is_consistent(self) -> Self:
        has_values = any(isinstance(it, str) for it in self.groups)
        if bool(self.sensitive) != bool(self.advantaged) or (has_values and not self.sensitive):
            raise ValueError("give the sensitive column and its advantaged value together, or neither")
        if self.groups and not (self.sensitive or self.advantaged_where):
            raise ValueError("further groups need an advantaged one")
        if self.max_weight and not self.weight:
            raise ValueError("a largest weight needs the weight column")
        if self.weight and not self.max_weight and not self.no_privacy:
            raise ValueError(
                "under privacy, weights need a public cap: give --max-weight (max_weight in a job file), "
                "about three times the survey's mean weight"
            )
        if not self.no_privacy and bool(self.attributes) != bool(self.attribute_epsilon):
            raise ValueError("give [[attributes]] and their attribute_epsilon together, or neither")
        if len({fold(it.column) for it in self.attributes}) < len(self.attributes):
            raise ValueError("list each attribute once")
        if len(self.counts) > MAX_COUNTS:
            raise ValueError(f"at most {MAX_COUNTS} factors may have conditions")
        if not self.columns:
            raise ValueError("name a column to read: an income, or a factor's conditions")
        return self

    @property
    def income_column(self) -> str | None:
        return self.income or self.income_ratio

    @property
    def group_rules(self) -> tuple[Group, ...]:
        """The groups but for "other", from the advantaged one. Empty if residents are not grouped."""
        own = [Condition(column=self.sensitive, values=self.advantaged)] if self.sensitive else []
        if not (where := (*own, *self.advantaged_where)):
            return ()
        name = describe(where) if self.advantaged_where else " or ".join(self.advantaged)
        further = (
            Group(name=it, where=(Condition(column=self.sensitive or "", values=(it,)),))
            if isinstance(it, str)
            else it
            for it in self.groups
        )
        return (Group(name=self.advantaged_name or name[:200], where=where), *further)

    @property
    def group_names(self) -> tuple[str, ...]:
        """The advantaged group comes first and "other" last."""
        return (*(it.name for it in rules), "other") if (rules := self.group_rules) else ("everyone",)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """Every condition of a group or a count."""
        return tuple(it for where in (*(it.where for it in self.group_rules), *self.counts) for it in where)

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that is read, once."""
        conditions, attributes = ([it.column for it in part] for part in (self.conditions, self.attributes))
        named = (self.income_column, self.household_size, *conditions, self.weight, *attributes)
        return tuple({fold(name): name for name in named if name}.values())

    @property
    def number_columns(self) -> set[str]:
        """The folded names of the columns that are read as numbers. The others are categories."""
        ranged = [it.column for it in self.conditions if not it.values]
        ranged += [it.column for it in self.attributes if it.bands]
        return {
            fold(name) for name in (self.income_column, self.household_size, self.weight, *ranged) if name
        }

    @property
    def line_step(self) -> float:
        """What each member adds to the line of a household larger than those listed."""
        return self.poverty_line[-1] - self.poverty_line[-2:][0]

    @property
    def line(self) -> float:
        """The largest shortfall that one resident can have: dollars, or 1 if need is in poverty lines."""
        if not self.poverty_line:
            return 1.0
        return max(self.line_step, *(line / size for size, line in enumerate(self.poverty_line, 1)))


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


class PlanJob(Document):
    kind: Literal["plan"] = "plan"
    communities: Annotated[tuple[Text, ...], Field(max_length=MAX_COMMUNITIES)] = ()
    """Who takes part. Empty means every community of the federation."""
    allocation: Terms
    residents: Question
    seed: Annotated[int, Field(ge=0, lt=2**32), Option("N", "Seeds the intervals, never the noise.")] = 0
    """It never reaches a community."""
    allow_no_advantaged: bool = False
    """Go on even if the advantaged group seems empty everywhere, which usually means a mistyped name."""
    wait_seconds: Annotated[float, Field(gt=0, le=7 * 86400)] = 600.0
    """How long to wait without any new release before a resumable stop."""
    forecast: Annotated[bool, Option("", "Show the noise to expect, and spend nothing.")] = False

    @model_validator(mode="before")
    @classmethod
    def _gathered(cls, fields: Any) -> Any:
        """Move a job file's [[factors]] and [[attributes]] into their sections, and settle the rule."""
        if not isinstance(fields, Mapping):
            return fields
        fields = in_sections(fields)
        residents, terms = fields["residents"], fields["allocation"]
        if (
            isinstance(residents, Mapping)
            and isinstance(terms, Mapping)
            and not residents.get("poverty_line")
        ):
            fields["allocation"] = {"rule": "shares", **terms}
        return fields

    @field_validator("residents", mode="before")
    @classmethod
    def _with_counts(cls, residents: Any, info: ValidationInfo) -> Any:
        """Ask communities for what the formula counts, in an order that no name or weight changes."""
        residents = residents.plain() if isinstance(residents, Question) else residents
        if not isinstance(residents, Mapping) or "allocation" not in info.data:
            return residents
        factors = info.data["allocation"].factors
        counts = {spelling_of(it.where): it.where for it in factors if it.where}
        return {
            **residents,
            "counts": [counts[spelling] for spelling in sorted(counts)],
            "need_is_factor": bool(counts) and any(it.is_need for it in factors),
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_measured_need(self.residents, self.allocation)
        return self


def in_sections(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Copy a job file's fields, with its factors under `allocation` and its attributes under `residents`."""
    fields = {"residents": {}, "allocation": {}, **fields}
    for key, section in (("factors", "allocation"), ("attributes", "residents")):
        if key in fields and isinstance(fields[section], Mapping):
            fields[section] = {**fields[section], key: fields.pop(key)}
    return fields


def require_measured_need(question: Question, terms: Terms) -> None:
    """Raise ValueError if the terms use a need that the question does not measure."""
    if any(it.is_need for it in terms.formula) and not question.income_column:
        raise ValueError("to divide by need, a plan needs --income and --poverty-line, or --income-ratio")
    if terms.rule != "shares" and not question.poverty_line:
        raise ValueError(
            f"the rule {terms.rule} needs need in dollars: give --poverty-line, or --rule shares"
        )
