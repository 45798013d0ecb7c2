"""A training job: its settings, with the columns and groups that they apply to. It is public."""

import math
from itertools import pairwise, product
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evenhand_core.documents import Document
from evenhand_core.tables.text import fold
from evenhand_core.training.settings import FAMILIES, Settings, Text, as_typed

MAX_COLUMNS = 500
MAX_CATEGORIES = 10_000
MAX_GROUPS = 64
Numbers = Annotated[tuple[float, ...], AfterValidator(lambda it: tuple(sorted(set(it))))]


def _repeated(values: tuple[str, ...] | list[str]) -> list[str]:
    return [a for a, b in pairwise(sorted(map(fold, values))) if a == b]


class InputColumn(Document):
    name: str
    kind: Annotated[Literal["number", "date", "category"], BeforeValidator(as_typed)]
    categories: tuple[Text, ...] = ()
    """Any value not listed is "other". For a number, they matter only if it is the label or sensitive."""
    common_values: Numbers = ()
    """Numbers that may mean something of their own, as codes and fixed amounts do, besides their size."""
    no_data: Numbers = ()
    """Numbers that stand for "no value" in this column."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if repeated := _repeated(self.categories):
            raise ValueError(f"{self.name} lists {repeated[0]!r} twice")
        if (self.common_values or self.no_data) and self.kind != "number":
            raise ValueError(f"{self.name} is not a number, so it cannot have common_values or no_data")
        return self


class SensitiveColumn(Document):
    name: str
    values: tuple[Text, ...] = Field(min_length=1)
    advantaged: tuple[Text, ...] = ()
    """If any column has these, the groups are the rows that match in every such column, and the rest."""
    cuts: tuple[float, ...] = ()
    """For a number: where each band but the first begins. The values are then the bands' names."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if repeated := _repeated(self.values):
            raise ValueError(f"{self.name} lists {repeated[0]!r} twice")
        if self.cuts and (
            len(self.values) != len(self.cuts) + 1 or list(self.cuts) != sorted(set(self.cuts))
        ):
            raise ValueError(f"the cuts of {self.name} must rise, and each band needs a name")
        if strangers := set(map(fold, self.advantaged)) - set(map(fold, self.values)):
            raise ValueError(
                f"the advantaged value {strangers.pop()!r} is not among the values of {self.name}"
            )
        return self


class TrainJob(Settings):
    negative: tuple[Text, ...] = Field(min_length=1)
    sensitive: tuple[SensitiveColumn, ...] = Field(min_length=1)
    columns: tuple[InputColumn, ...] = Field(min_length=1, max_length=MAX_COLUMNS)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        labels = [self.positive, *self.negative]
        for names in (
            labels,
            [self.label, *filter(None, [self.person]), *(column.name for column in self.columns)],
            [self.label, *filter(None, [self.person]), *(column.name for column in self.sensitive)],
            [self.label, *filter(None, [self.person, self.time])],
        ):
            if repeated := _repeated(names):
                raise ValueError(f"{repeated[0]!r} is given twice, or in two roles")
        if self.favorable is not None and fold(self.favorable) not in map(fold, labels):
            raise ValueError(f"the favorable outcome {self.favorable!r} is not one of {', '.join(labels)}")
        if (
            sum(len(column.categories) + len(column.common_values) for column in self.columns)
            > MAX_CATEGORIES
        ):
            raise ValueError(
                f"the columns have over {MAX_CATEGORIES:,} categories in all, which is the limit"
            )
        groups = 2 if self.has_advantaged else math.prod(len(column.values) for column in self.sensitive)
        if not 2 <= groups <= MAX_GROUPS:
            raise ValueError(
                f"a job needs from 2 to {MAX_GROUPS} groups, and the sensitive columns make {groups}"
            )
        if groups > 2 and (self.notion == "face" or self.method == "agnostic-fair"):
            raise ValueError("face and agnostic-fair compare two groups; name one side with --advantaged")
        if self.notion != "demographic-parity" and self.method in ("agnostic-fair", "fedfb"):
            raise ValueError(f"{self.method} works only with demographic-parity")
        return self

    @model_validator(mode="after")
    def _has_an_order_in_monotone_columns(self) -> Self:
        ordered = {it.name for it in self.columns if it.kind != "category" and not it.common_values}
        for name in (*self.increasing, *self.decreasing):
            if name not in ordered:
                raise ValueError(
                    f"{name!r} cannot be increasing or decreasing: it is no input of numbers or dates"
                )
        return self

    @classmethod
    def features_known(cls) -> set[str]:
        return super().features_known() | {f"family={name}" for name in FAMILIES}

    def features_used(self) -> set[str]:
        return super().features_used() | {f"family={self.family}"}

    @property
    def has_advantaged(self) -> bool:
        return any(column.advantaged for column in self.sensitive)

    @property
    def groups(self) -> list[str]:
        if self.has_advantaged:
            return [
                ", ".join(" or ".join(c.advantaged) for c in self.sensitive if c.advantaged),
                "everyone else",
            ]
        return [", ".join(values) for values in product(*(column.values for column in self.sensitive))]

    @property
    def wanted(self) -> int:
        """The class, 1 or 0, that people want."""
        return int(self.favorable is None or fold(self.favorable) == fold(self.positive))

    @property
    def about_selection(self) -> Self:
        """The same job under demographic parity, whose rates need no label."""
        return self.model_copy(update={"notion": "demographic-parity"})

    @property
    def wanted_name(self) -> str:
        return self.favorable or self.positive

    @property
    def inputs(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def roles(self) -> list[str]:
        """The columns that every site must have."""
        roles = [self.label, *(column.name for column in self.sensitive), self.person, self.time]
        return list(dict.fromkeys(filter(None, roles)))

    @property
    def needed(self) -> list[str]:
        """Every column that the job reads."""
        return list(dict.fromkeys([*self.roles, *self.inputs]))
