"""A funding formula: weighted factors, each of which divides its part of the budget by a count."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from evenhand_core.documents import Document
from evenhand_core.errors import suggest
from evenhand_core.planning.conditions import Conditions
from evenhand_core.planning.fields import Text
from evenhand_core.tables.text import fold

NEED, POPULATION = "need", "population"
MAX_FACTORS = 16


class Factor(Document):
    """Counts the residents who meet all of its conditions. The factor named "need" is the poverty gap."""

    name: Text
    weight: Annotated[float, Field(ge=0, le=1e6)]
    where: Conditions = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.where and self.is_built_in:
            raise ValueError(f"the factor {self.name!r} takes no conditions; give yours another name")
        if fold(self.name) in ("community", "disadvantaged", "class", "grant", "floor", "cap", "last_year"):
            raise ValueError(f"{self.name!r} is a column of a plan's tables; give the factor another name")
        return self

    @property
    def is_built_in(self) -> bool:
        return fold(self.name) in (NEED, POPULATION)

    @property
    def is_need(self) -> bool:
        return fold(self.name) == NEED


def weights_in(written: Any) -> dict[str, float]:
    """Read weights by name, from a mapping or from words such as `renters=0.4`."""
    if not isinstance(written, Mapping):
        words = written if isinstance(written, list | tuple) else [written]
        written = {name: weight for name, _, weight in (str(word).rpartition("=") for word in words)}
        if len(written) < len(words):
            raise ValueError("give each factor one weight, as NAME=0.4")
    try:
        weights = {str(name).strip(): float(weight) for name, weight in written.items()}
    except (TypeError, ValueError):
        weights = {"": 0}
    if "" in weights:
        raise ValueError("write a factor's weight as NAME=0.4")
    return weights


def reweighted(factors: Sequence[Factor], weights: Mapping[str, float]) -> list[dict[str, Any]]:
    """Give the named factors these weights, and let the others share what is left of 1 as they did before.

    Need and population can join any formula.
    """
    known = {fold(it.name): it for it in factors}
    for name in weights:
        if fold(name) in (NEED, POPULATION):
            known.setdefault(fold(name), Factor(name=fold(name), weight=0))
        elif fold(name) not in known:
            choices = dict.fromkeys([*(it.name for it in factors), NEED, POPULATION])
            raise ValueError(f"there is no factor {name!r}. {suggest(name, choices)}")
    named = {fold(name): weight for name, weight in weights.items()}
    others, left = sum(it.weight for key, it in known.items() if key not in named), 1 - sum(named.values())
    if others and left < -1e-9:
        raise ValueError("the given factor weights add up to more than 1, so give one for every factor")
    return [
        it.plain() | {"weight": named.get(key, round(it.weight * max(left, 0) / (others or 1), 12))}
        for key, it in known.items()
    ]
