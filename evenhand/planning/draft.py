"""Drafts a plan's job file from a table of residents, for its owner to review and complete."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tomli_w

from evenhand.planning.options import build_job
from evenhand_core.errors import InputError
from evenhand_core.planning.question import MAX_ATTRIBUTES, Attribute, Question
from evenhand_core.planning.terms import Terms
from evenhand_core.tables import Column, Table, fold
from evenhand_core.tables.no_data import never_amounts

_COMMON_ROWS = 20
_MOST_VALUES = 12
_BANDS = 5

_HEAD = '# A plan for `evenhand plan --job` or `evenhand submit`.\nkind = "plan"\n'
_FACTORS = """
# To divide the whole budget by a formula, list its factors. The one named "need" is the poverty gap.
# [[factors]]
# name = "population"
# weight = 0.4
#
# [[factors]]
# name = "poor children"
# weight = 0.6
# where = { POVERTY_RATIO = { below = 100 }, AGE = { from = 5, to = 17 } }
"""
_ATTRIBUTES = """
# For `evenhand residents`, and for new factors later, the generators can learn more columns. List up to
# {most}, and give attribute_epsilon under [residents]. These bands and values come from your file, and the
# job makes them public.
"""


def draft_plan(
    tables: Sequence[Table], options: Mapping[str, Any], attributes: Sequence[str], by: str | None
) -> str:
    """Write a job from these options, with `attributes` drafted, and the other columns as suggestions."""
    fields = dict(options)
    if fields.get("weight") and "max_weight" not in fields:
        mean = np.nanmean(np.concatenate([table.column(fields["weight"]).numbers() for table in tables]))
        fields["max_weight"] = float(f"{3 * mean:.1g}")
    listed = []
    for name in attributes:
        if not (attribute := _attribute([table.column(name) for table in tables])):
            raise InputError(
                f"The column {name!r} has too few common values to draft. List it in the job by hand."
            )
        listed.append(attribute.model_dump(exclude_defaults=True))
    if listed:
        fields = {"attribute_epsilon": 1.0, **fields}
    job = build_job(None, {"budget": 1, **fields, "attributes": listed})
    for table in tables:
        for name in job.residents.columns:
            table.column(name)

    stated = {"epsilon": job.residents.epsilon, **fields, "max_misplaced": job.allocation.max_misplaced}
    asked, terms = (
        {key: stated[key] for key in it.model_fields if key in stated} for it in (Question, Terms)
    )
    text = f"{_HEAD}\n{_section('[residents]', asked)}\n{_section('[allocation]', terms)}"
    text += "" if "budget" in terms else "# budget = 5_000_000\n"
    text += _FACTORS + _ATTRIBUTES.format(most=MAX_ATTRIBUTES)
    text += "".join(f"\n{_section('[[attributes]]', it)}" for it in listed)
    used = {fold(name) for name in (*job.residents.columns, by or "")}
    for name in tables[0].headers:
        if fold(name) in used or not all(table.has(name) for table in tables):
            continue
        if attribute := _attribute([table.column(name) for table in tables]):
            lines = _section("[[attributes]]", attribute.model_dump(exclude_defaults=True)).splitlines()
            text += "\n" + "".join(f"# {line}\n" for line in lines)
    return text


def _section(header: str, fields: Mapping[str, Any]) -> str:
    """Write a section as a person would, with each list on one line and no needless decimals."""
    return f"{header}\n" + "".join(f"{key} = {_written(value)}\n" for key, value in fields.items())


def _written(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, float):
        return f"{value:.15g}"
    return tomli_w.dumps({"": value}).partition("= ")[2].strip()


def _attribute(columns: Sequence[Column]) -> Attribute | None:
    """Draft a column's common values, or round bands for a number with many. A rare value is never listed."""
    rows: dict[str, int] = {}
    spellings: dict[str, str] = {}
    for column in columns:
        codes, values = column.categories()
        spellings |= column.spellings()
        for value, count in zip(
            values, np.bincount(codes[codes >= 0], minlength=len(values)).tolist(), strict=True
        ):
            rows[value] = rows.get(value, 0) + count
    name = columns[0].name
    if not 0 < len(name) <= 200:
        return None
    if len(rows) > _MOST_VALUES and all(column.kind() == "number" for column in columns):
        try:
            numbers = np.concatenate([column.numbers() for column in columns])
        except InputError:
            return None
        numbers = numbers[~np.isnan(numbers) & ~never_amounts(numbers)]
        if len(numbers) < _BANDS * _COMMON_ROWS:
            return None
        edges = sorted({float(f"{edge:.2g}") for edge in np.quantile(numbers, np.arange(1, _BANDS) / _BANDS)})
        return Attribute(column=name, bands=tuple(edges))
    commonest = sorted(rows, key=lambda value: -rows[value])[:_MOST_VALUES]
    common = [
        spellings[value] for value in sorted(commonest) if rows[value] >= _COMMON_ROWS and len(value) <= 100
    ]
    return Attribute(column=name, values=tuple(common)) if len(common) > 1 else None
