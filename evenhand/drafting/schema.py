"""The columns of a job: each one's kind and listed values, from tables or from several sites' drafts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from pydantic import ConfigDict, Field

from evenhand.drafting.codes import holds_codes
from evenhand.drafting.listing import categories_of, common_values_of
from evenhand.drafting.pooled import Pooled
from evenhand_core.documents import Document
from evenhand_core.errors import InputError
from evenhand_core.tables.no_data import repeated_codes
from evenhand_core.tables.text import fold, loosely
from evenhand_core.tables.truth import same_truths
from evenhand_core.training import Ints
from evenhand_core.training.job import InputColumn

FEW_VALUES = 12
NOT_EVERYWHERE, EMPTY, NOTHING_COMMON = "most sites lack it", "empty", "no value is common"


@dataclass
class Draft:
    columns: list[InputColumn] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    stand_ins: dict[str, float] = field(default_factory=dict)
    person: str | None = None
    warnings: list[str] = field(default_factory=list)

    def settings(self) -> dict[str, object]:
        """Return the keys that it adds to a job file."""
        found = {"person": self.person, "stand_ins": self.stand_ins}
        columns = [column.model_dump(mode="json", exclude_defaults=True) for column in self.columns]
        return {key: value for key, value in found.items() if value} | {
            "left_out": self.left_out,
            "columns": columns,
        }


def described(column: Pooled, people: Ints | None, kind: str | None = None) -> InputColumn:
    """Decide what an input holds, unless `kind` says, and list its values."""
    few = column.most_cells <= FEW_VALUES + 1
    if kind is None and "date" in column.kinds:
        return InputColumn(name=column.name, kind="date")
    is_number = "number" in column.kinds and not (few and "text" in column.kinds)
    if kind == "category" or (kind is None and (not is_number or holds_codes(column))):
        return InputColumn(name=column.name, kind="category", categories=categories_of(column, people))
    try:
        values, holdings = column.distinct_numbers
    except InputError as error:
        error.private += " If the column holds codes and not amounts, pass it to --category."
        raise
    no_data = repeated_codes(np.repeat(values, np.minimum(holdings.rows, 2)).astype(float))
    return InputColumn(
        name=column.name,
        kind="number",
        categories=categories_of(column, people) if few else (),
        common_values=tuple(it for it in common_values_of(column, people) if it not in no_data),
        no_data=tuple(no_data),
    )


class Schema(Document):
    """What a site drafted, whatever else its job file holds."""

    model_config = ConfigDict(extra="ignore")
    columns: tuple[InputColumn, ...] = Field(min_length=1)
    left_out: dict[str, str] = Field(default_factory=dict)
    stand_ins: dict[str, float] = Field(default_factory=dict)
    person: str | None = None


def merge_schemas(schemas: Sequence[Schema]) -> Draft:
    """Keep the columns that half of the drafts have, with all their values, unless one draft barred them."""
    merged = Draft(person=next((it.person for it in schemas if it.person), None))
    versions: dict[str, list[InputColumn]] = {}
    for schema in schemas:
        merged.left_out |= schema.left_out
        for name, strength in schema.stand_ins.items():
            merged.stand_ins[name] = max(strength, merged.stand_ins.get(name, 0))
        for column in schema.columns:
            versions.setdefault(loosely(column.name), []).append(column)
    for key, columns in sorted(versions.items()):
        reasons = {name: why for name, why in merged.left_out.items() if loosely(name) == key}
        merged.left_out = {name: why for name, why in merged.left_out.items() if name not in reasons}
        barred = [why for why in reasons.values() if why not in (NOT_EVERYWHERE, EMPTY, NOTHING_COMMON)]
        if barred or 2 * len(columns) < len(schemas):
            merged.left_out[columns[0].name] = [*barred, NOT_EVERYWHERE][0]
        if 2 * len(columns) >= len(schemas) and not (barred and len(columns) < len(schemas)):
            merged.columns.append(_merged(columns))
    return merged


def _merged(columns: Sequence[InputColumn]) -> InputColumn:
    first, kinds = columns[0], sorted({column.kind for column in columns})
    if len(kinds) > 1 and not all(column.categories for column in columns):
        raise InputError(
            f"{first.name!r} is a {kinds[0]} in one draft and a {kinds[1]} in another. "
            "Draft them again, all with --category or all with --number for it."
        )
    values: dict[str, str] = {}
    for column in columns:
        own = {fold(value): value for value in column.categories}
        values = {key: own[key] for key in own.keys() - same_truths(own, values)} | values
    is_number = kinds == ["number"]
    return InputColumn(
        name=first.name,
        kind=kinds[0],
        categories=tuple(values[key] for key in sorted(values)),
        common_values=tuple(it for column in columns for it in column.common_values) * is_number,
        no_data=tuple(it for column in columns for it in column.no_data) * is_number,
    )
