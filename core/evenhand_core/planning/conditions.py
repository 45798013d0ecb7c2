"""Conditions on a resident's row, which define a formula's factors and groups from several columns."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from evenhand_core.documents import Document
from evenhand_core.planning.fields import Text, Texts
from evenhand_core.tables.text import fold
from evenhand_core.tables.truth import TRUTHS


class Condition(Document):
    """A column has one of some values, or a number in a range. A blank cell meets no condition."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    column: Text
    values: Annotated[Texts, Field(max_length=100)] = ()
    from_: Annotated[float | None, Field(alias="from")] = None
    to: float | None = None
    above: float | None = None
    below: float | None = None
    """`from` and `to` include their bound, and `above` and `below` exclude theirs."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.values) == bool(self._bounds):
            raise ValueError(f"give {self.column} either a list of values or a range such as {{ below = 5 }}")
        if self.span[0] > self.span[1]:
            raise ValueError(f"no number meets the condition {self}")
        return self

    @property
    def span(self) -> tuple[float, float]:
        """The least and the greatest number that meet the range."""
        above = None if self.above is None else math.nextafter(self.above, math.inf)
        below = None if self.below is None else math.nextafter(self.below, -math.inf)
        return (
            max((it for it in (self.from_, above) if it is not None), default=-math.inf),
            min((it for it in (self.to, below) if it is not None), default=math.inf),
        )

    @property
    def _bounds(self) -> dict[str, float]:
        bounds = {"from": self.from_, "above": self.above, "to": self.to, "below": self.below}
        return {word: bound for word, bound in bounds.items() if bound is not None}

    def folded(self) -> "Condition":
        """Spell the condition as every equal one is spelled."""
        values = tuple(sorted(set(map(fold, self.values))))
        return self.model_copy(update={"column": fold(self.column), "values": values})

    def __str__(self) -> str:
        if self.values:
            return f"{self.column} = {' or '.join(self.values)}"
        return " ".join([self.column, *(f"{word} {bound:,.15g}" for word, bound in self._bounds.items())])


def _as_list(written: Any) -> Any:
    """Read a job file's `{ AGE = { below = 18 }, TENURE = ["rent"] }`, or a command's `TENURE=rent`."""
    if isinstance(written, str):
        written = [written]
    if isinstance(written, list | tuple) and all(isinstance(it, str) for it in written):
        words, written = written, {}
        for word in words:
            column, equals, value = word.partition("=")
            if not equals:
                raise ValueError(f"write {word!r} as COLUMN=VALUE")
            written.setdefault(column, []).append(value)
    if not isinstance(written, Mapping):
        return written
    return [
        {**wanted, "column": column}
        if isinstance(wanted, Mapping)
        else {"column": column, "values": _booleans_as_text(wanted)}
        for column, wanted in written.items()
    ]


def _booleans_as_text(wanted: Any) -> Any:
    if isinstance(wanted, list | tuple):
        return [str(it) if isinstance(it, bool) else it for it in wanted]
    return str(wanted) if isinstance(wanted, bool) else wanted


def _by_column(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
    return tuple(sorted(conditions, key=lambda it: fold(it.column)))


Conditions = Annotated[
    tuple[Condition, ...], BeforeValidator(_as_list), Field(max_length=8), AfterValidator(_by_column)
]
"""A resident must meet all of them."""


def meaning_of(value: str) -> str | bool:
    """What a value is matched by. 1, yes and true are alike, but a code such as F or N is itself."""
    value = fold(value)
    return TRUTHS[value] if value in ("1", "yes", "true", "0", "no", "false") else value


def describe(conditions: Conditions) -> str:
    return " and ".join(map(str, conditions))


def spelling_of(conditions: Conditions) -> str:
    """Write conditions so that two are equal just when they ask the same, whatever their letter case."""
    return "".join(it.folded().model_dump_json(exclude_defaults=True) for it in conditions)


class Group(Document):
    """The residents who meet some conditions, and belong to no earlier group."""

    name: Text
    where: Annotated[Conditions, Field(min_length=1)]
