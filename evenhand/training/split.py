"""Dealing one table into site files, to try a federation out."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.files import require_free, staged
from evenhand_core.tables import Table, write_csv
from evenhand_core.training import Ints
from evenhand_core.training.settings import MAX_SITES

TEST = "test"


def deal(
    table: Table,
    *,
    sites: int | None = None,
    by: str | None = None,
    at: Sequence[float] = (),
    test: float = 0,
    seed: int = 0,
) -> dict[str, Ints]:
    """Each file's name and rows. The test rows are those of scikit-learn's `train_test_split`."""
    if (sites is None) == (by is None) or (at and not by):
        raise InputError("Give either --sites N, or --by COLUMN with or without --at.")
    if not 0 <= test < 1:
        raise InputError("--test is a fraction from 0 up to 1, such as 0.2.")
    held, rest = np.split(np.random.RandomState(seed).permutation(table.rows), [math.ceil(test * table.rows)])
    if by is not None:
        codes, names = _ranges(table, by, at) if at else _values(table, by)
        files = {
            name: rest[codes[rest] == code]
            for code, name in [*enumerate(names), (-1, f"{_safe(by)}-missing")]
        }
        files = {name: rows for name, rows in files.items() if len(rows)}
    elif sites is not None and 1 <= sites <= min(MAX_SITES, len(rest)):
        files = {f"site-{number}": rows for number, rows in enumerate(np.array_split(rest, sites), 1)}
    else:
        raise InputError(f"--sites must be from 1 to {min(MAX_SITES, len(rest)):,}.")
    return {name: np.sort(rows) for name, rows in (files | ({TEST: held} if test else {})).items()}


def write_files(table: Table, files: dict[str, Ints], out: Path) -> None:
    require_free(out)
    with staged(out) as draft:
        for name, rows in files.items():
            write_csv(draft / f"{name}.csv", [{column.name: column for column in table.take(rows).columns}])


def _ranges(table: Table, by: str, at: Sequence[float]) -> tuple[Ints, list[str]]:
    cuts, values = sorted(set(at)), table.column(by).numbers()
    names = [
        f"under-{cuts[0]:g}",
        *(f"{low:g}-to-{high:g}" for low, high in pairwise(cuts)),
        f"{cuts[-1]:g}-and-over",
    ]
    return np.where(np.isnan(values), -1, np.digitize(values, cuts)), [
        f"{_safe(by)}-{name}" for name in names
    ]


def _values(table: Table, by: str) -> tuple[Ints, list[str]]:
    codes, values = table.column(by).categories()
    if len(values) > MAX_SITES:
        raise InputError(
            f"{by!r} has {len(values):,} values, and the limit is {MAX_SITES:,} sites. Cut it with --at."
        )
    names = [_safe(value) for value in values]
    return codes, [
        name if [*names, TEST].count(name) == 1 else f"{name}_{code + 1}" for code, name in enumerate(names)
    ]


def _safe(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-")[:60] or "value"
