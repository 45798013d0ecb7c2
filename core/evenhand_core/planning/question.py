"""What a plan asks of each community."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from evenhand_core.documents import Document
from evenhand_core.options import Option, amounts
from evenhand_core.planning.conditions import Condition, Conditions, Group, describe
from evenhand_core.planning.fields import Epsilon, Text, Texts, one_or_more
from evenhand_core.tables.text import fold

MAX_GROUPS = 16
MAX_COUNTS = 8
MAX_ATTRIBUTES = 12
MAX_CATEGORIES = 32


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
