"""Drafting the public schema from tables: each column's kind and its common categories."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import TypeVar

import numpy as np
from pydantic import ConfigDict, Field

from evenhand_core.documents import Document
from evenhand_core.errors import InputError
from evenhand_core.tables import Column, Table
from evenhand_core.tables.text import fold, loosely
from evenhand_core.training.encoding import MAX_KNOTS
from evenhand_core.training.job import MAX_COLUMNS, InputColumn

COMMON = (
    10  # A value on fewer rows could identify someone, so it is never listed. Half that under 1,000 rows.
)
MOST_CATEGORIES = 500
MOST_COMMON_VALUES = 128
FEW_VALUES = 12
NOT_EVERYWHERE = "not at every site"
V = TypeVar("V", str, float)
_ID_NAME = re.compile(r"(^|\s)(id|uuid|key|index|no|nr|number|unnamed.*)$|^id\s|^$")


class Schema(Document):
    """The columns of a job file, whatever else it holds."""

    model_config = ConfigDict(extra="ignore")
    columns: tuple[InputColumn, ...] = Field(min_length=1)
    left_out: dict[str, str] = Field(default_factory=dict)


@dataclass
class Draft:
    columns: list[InputColumn] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def draft_schema(
    tables: Sequence[Table], label: str | None, sensitive: Collection[str], ignore: Collection[str]
) -> Draft:
    """Columns come in order of name, so the order in a file never matters."""
    headers = {header: table for table in reversed(tables) for header in table.headers}
    names = [
        name
        for name, table in headers.items()
        if not any(it.has(name) for it in tables[: tables.index(table)])
    ]
    draft, ignored, groups = Draft(), set(map(loosely, ignore)), set(map(loosely, sensitive))
    if len(names) - len(ignored) > MAX_COLUMNS + 1 + len(groups):
        raise InputError(f"The files have {len(names):,} columns, and a job may use {MAX_COLUMNS} at most.")
    for name in sorted(names, key=loosely):
        is_label, is_group = label is not None and loosely(name) == loosely(label), loosely(name) in groups
        if loosely(name) in ignored and not (is_label or is_group):
            draft.left_out[name] = "ignored"
            continue
        lacking = [table.name for table in tables if not table.has(name)]
        if 2 * len(lacking) > len(tables):
            draft.left_out[name] = NOT_EVERYWHERE
            draft.warnings.append(
                f"Most sites lack the column {name!r} of {headers[name].name}, so it is left out."
            )
            continue
        if lacking:
            raise InputError(
                f"{lacking[0]} has no column {name!r}, but {headers[name].name} has. Add or --ignore it."
            )
        cells = {table.name: table.column(name) for table in tables}
        if is_label or is_group:
            categories, clash = _categories(cells, keep_rare=is_label)
            if clash and is_group:
                raise InputError(f"{clash} Respell them alike, or list the groups in a job file.")
            draft.columns.append(InputColumn(name=name, kind="category", categories=categories))
        else:
            _add_input(draft, name, cells)
    return draft


def _add_input(draft: Draft, name: str, cells: dict[str, Column]) -> None:
    kinds = {column.kind() for column in cells.values() if len(column.cells) > 2 or column.categories()[1]}
    few = all(len(column.cells) <= FEW_VALUES + 1 for column in cells.values())
    if "date" in kinds:
        draft.columns.append(InputColumn(name=name, kind="date"))
    elif "number" in kinds and not (few and "text" in kinds):
        if all(_is_numbering(column) for column in cells.values()):
            draft.left_out[name] = "an ID"
        else:
            categories = _categories(cells)[0] if few else ()
            draft.columns.append(
                InputColumn(
                    name=name, kind="number", categories=categories, common_values=_common_values(cells)
                )
            )
    else:
        categories, clash = _categories(cells)
        if categories:
            draft.columns.append(InputColumn(name=name, kind="category", categories=categories))
        else:
            draft.left_out[name] = "an ID, or no value is common" if kinds else "empty"
        if clash:
            draft.warnings.append(f"{clash} If they mean the same, respell them alike.")


def _categories(cells: dict[str, Column], *, keep_rare: bool = False) -> tuple[tuple[str, ...], str]:
    """The values to list, and a sentence if two sites seem to spell the column differently."""
    counts: dict[str, Counter[str]] = {}
    for site, column in cells.items():
        codes, values = column.categories()
        counts[site] = Counter(dict(zip(values, np.bincount(codes + 1)[1:].tolist(), strict=True)))
    listed = set(_shareable(list(counts.values()), keep_rare=keep_rare)[:MOST_CATEGORIES])
    spellings = {
        value: text for column in reversed(cells.values()) for value, text in column.spellings().items()
    }
    held = {site: listed & own.keys() for site, own in counts.items()}
    clashes = (
        f"{a} and {b} share no value of {cells[a].name!r}: one has {spellings[min(held[a])]!r}, "
        f"the other {spellings[min(held[b])]!r}."
        for a, b in combinations(held, 2)
        if min(len(held[a]), len(held[b])) > 1 and held[a].isdisjoint(held[b])
    )
    return tuple(spellings[value] for value in sorted(listed)), next(clashes, "")


def _common_values(cells: dict[str, Column]) -> tuple[float, ...]:
    """The values of a number that mostly repeats irregular ones, as tariffs and postcodes do.

    Values in even steps, such as ages, are a quantity, and slots for them would add only noise.
    """
    counts = []
    for column in cells.values():
        numbers = column.numbers()
        values, repeats = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        if len(values) > 10 * MOST_COMMON_VALUES:
            return ()
        counts.append(Counter(dict(zip(values.tolist(), repeats.tolist(), strict=True))))
    total, common = sum(counts, Counter[float]()), _shareable(counts)[:MOST_COMMON_VALUES]
    if total.total() < 5000 or len(total) <= MAX_KNOTS or not common:
        return ()
    steps = Counter(np.diff(sorted(total)).round(6).tolist())
    if max(steps.values()) > steps.total() / 3:
        return ()
    beside_mode = total.total() - total[common[0]]
    return tuple(common) if sum(total[value] for value in common[1:]) >= 0.6 * beside_mode else ()


def _shareable(counts: Sequence[Counter[V]], *, keep_rare: bool = False) -> list[V]:
    """The values that may stand in a public file, commonest first, from each site's counts."""
    total: Counter[V] = Counter()
    holders: Counter[V] = Counter()
    for own in counts:
        total.update(own)
        holders.update(own.keys())
    rows = total.total()
    least = COMMON if rows >= 1000 else COMMON // 2
    # A value that one site alone holds is listed only if it is plainly no individual's.
    values = (
        value
        for value, count in total.items()
        if keep_rare or (count >= least and (holders[value] >= min(2, len(counts)) or count >= rows / 100))
    )
    return sorted(values, key=lambda value: (-total[value], value))


def _is_numbering(column: Column) -> bool:
    """Whole numbers, all but a few different, that either count the rows or are named like an ID."""
    if len(column.cells) < 0.98 * len(column.codes):
        return False
    values = column.numbers()
    named_so = _ID_NAME.search(loosely(re.sub("(?<=[a-z])(?=I[Dd]$)", " ", column.name)))
    counts_rows = len(values) >= 50 and np.ptp(values) < 20 * len(values) and len(column.cells) == len(values)
    return bool((values % 1 == 0).all() and (named_so or counts_rows))


def merge_schemas(schemas: Sequence[Schema]) -> Draft:
    """The columns that every draft has, with all their categories."""
    merged = Draft(left_out={name: why for schema in schemas for name, why in schema.left_out.items()})
    versions: dict[str, list[InputColumn]] = {}
    for schema in schemas:
        for column in schema.columns:
            versions.setdefault(loosely(column.name), []).append(column)
    for _, (first, *others) in sorted(versions.items()):
        if len(others) + 1 < len(schemas):
            merged.left_out.setdefault(first.name, NOT_EVERYWHERE)
        elif kinds := {column.kind for column in others} - {first.kind}:
            raise InputError(f"{first.name!r} is a {first.kind} in one draft and a {kinds.pop()} in another.")
        else:
            values = {fold(value): value for column in (*others, first) for value in column.categories}
            merged.columns.append(
                InputColumn(
                    name=first.name,
                    kind=first.kind,
                    categories=tuple(values[key] for key in sorted(values)),
                    common_values=tuple(it for column in (first, *others) for it in column.common_values),
                )
            )
    return merged
