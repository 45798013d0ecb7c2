"""From sensitive columns, bands and advantaged values, as people give them, to a job's groups."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from evenhand.training.bands import Bands, band_names
from evenhand_core.documents import Document
from evenhand_core.errors import InputError, suggest
from evenhand_core.options import Option, comma_separated
from evenhand_core.tables.text import fold, loosely
from evenhand_core.training.job import InputColumn
from evenhand_core.training.settings import Texts


def _values_by_column(given: object) -> object:
    """Accept the command's "race=White,Black", or a list of those, beside a mapping."""
    if isinstance(given, Mapping):
        return given
    pairs = [str(text).partition("=") for text in (given if isinstance(given, list | tuple) else [given])]
    if not all(name.strip() and values for name, _, values in pairs):
        raise ValueError("write COLUMN=A,B: a column, and the values that are its groups")
    return {name.strip(): comma_separated(values) for name, _, values in pairs}


class OtherGroups(Document):
    """The groups of an audit, where they are not those that the model was trained for."""

    sensitive: Annotated[
        Texts, Option("COLUMN[,COLUMN]", "Compare these groups, and not the run's.", parse=comma_separated)
    ] = ()
    band: Annotated[Bands, Option("COLUMN=40,62", "Compare bands of a number. Repeatable.")] = Field(
        default_factory=dict
    )
    advantaged: Annotated[Texts, Option("VALUE", "Compare these groups with everyone else. Repeatable.")] = ()
    values: Annotated[
        dict[str, Texts],
        BeforeValidator(_values_by_column),
        Option("COLUMN=A,B", "A sensitive column's groups, where --kit cannot see them. Repeatable."),
    ] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_its_columns(self) -> Self:
        if self.advantaged and not self.columns:
            raise ValueError("--advantaged goes with --sensitive or --band")
        if strangers := set(map(loosely, self.values)) - set(map(loosely, self.sensitive)):
            raise ValueError(f"--values names {strangers.pop()!r}, and --sensitive does not")
        return self

    @property
    def columns(self) -> list[str]:
        return [*(it for it in self.sensitive if loosely(it) not in map(loosely, self.band)), *self.band]


def sensitive_columns(
    columns: Sequence[InputColumn], cuts: Mapping[str, tuple[float, ...]], advantaged: Sequence[str]
) -> list[dict[str, Any]]:
    """Return the fields of a job's `sensitive`. A column's groups are its bands, or else its categories."""
    groups = {it.name: band_names(cuts[it.name]) if it.name in cuts else it.categories for it in columns}
    values = [value for listed in groups.values() for value in listed]
    known = set(map(fold, values))
    # A comma separates values, unless it is part of one.
    typed = [part for it in advantaged for part in ([it] if fold(it) in known else it.split(","))]
    for value in typed:
        if fold(value) not in known:
            raise InputError(f"No group is called {value!r}. {suggest(value, values)}")
    for name, listed in groups.items():
        if len(listed) < 2 and not (typed and listed):
            raise InputError(f"{name!r} has only one group with more than a few rows, or none at all.")
    wanted = set(map(fold, typed))
    return [
        {
            "name": name,
            "values": listed,
            "advantaged": [value for value in listed if fold(value) in wanted],
            "cuts": cuts.get(name, ()),
        }
        for name, listed in groups.items()
    ]
