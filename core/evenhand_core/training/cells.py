"""The one table that every metric comes from: counts by group, label, matched outcome and decision.

The group axis has the job's groups, then `UNLISTED` and `BLANK`. The matched outcome is 0, 1 or
`UNMATCHED`, which is all that it ever is outside FACE. A census is the table without the decision.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.tables import Table, fold
from evenhand_core.training import Floats, Ints
from evenhand_core.training.encoding import index_in
from evenhand_core.training.job import SensitiveColumn, TrainJob

UNLISTED, BLANK = -2, -1
UNMATCHED = 2
NO_LABEL = -1


def census_shape(job: TrainJob) -> tuple[int, int, int]:
    return len(job.groups) + 2, 2, 3


def table_shape(job: TrainJob) -> tuple[int, int, int, int]:
    return *census_shape(job), 2


def labels_of(table: Table, job: TrainJob) -> Ints:
    """1, 0 or `NO_LABEL` for each row."""
    cells = table.column(job.label)
    places = index_in(cells, (job.positive, *job.negative), unlisted=-2, missing=NO_LABEL)
    if (places == -2).any():
        raise InputError(
            f"The column {job.label!r} of {table.name} holds a value that is neither {job.positive!r} nor "
            f"{' nor '.join(map(repr, job.negative))}. Respell it, or name it as missing or negative.",
            private=f"One is {cells.text()[np.argmax(places == -2)]!r}.",
        )
    return np.where(places == NO_LABEL, NO_LABEL, places == 0)


def groups_of(table: Table, job: TrainJob) -> Ints:
    """Return each row's index on the group axis, and refuse a table whose groups are not the job's."""
    return groups_from(job, table.rows, partial(_places, table))


def groups_from(job: TrainJob, rows: int, places_of: Callable[[SensitiveColumn], Ints]) -> Ints:
    """Return that index, given each row's index among a column's values, or `UNLISTED` or `BLANK`."""
    groups = np.zeros(rows, np.int32)
    blank, unlisted = np.zeros(rows, bool), np.zeros(rows, bool)
    for column in job.sensitive:
        if job.has_advantaged and not column.advantaged:
            continue
        places = places_of(column)
        blank |= places == BLANK
        if job.has_advantaged:
            favoured = set(map(fold, column.advantaged))
            groups |= ~np.isin(
                places, [place for place, value in enumerate(column.values) if fold(value) in favoured]
            )
        else:
            groups = groups * len(column.values) + places
            unlisted |= places == UNLISTED
    axis = census_shape(job)[0]
    return np.select([blank, unlisted], [axis + BLANK, axis + UNLISTED], groups)


def census_of(job: TrainJob, cells: Ints) -> Ints:
    """Count rows, given each one's flat index into the census."""
    return np.bincount(cells, minlength=math.prod(census_shape(job))).reshape(census_shape(job))


def bands_of(numbers: Floats, column: SensitiveColumn) -> Ints:
    return np.where(np.isnan(numbers), BLANK, np.digitize(numbers, column.cuts))


def _places(table: Table, column: SensitiveColumn) -> Ints:
    cells = table.column(column.name)
    if column.cuts:
        return bands_of(cells.numbers(), column)
    places = index_in(cells, column.values, unlisted=UNLISTED, missing=BLANK)
    if (places == UNLISTED).sum() > max(table.rows / 5, 20) or (places == UNLISTED).all():
        raise InputError(
            f"Many rows of {table.name} have a {column.name!r} that is none of "
            f"{', '.join(column.values)}. Respell them, or add their values to the job.",
            private=f"One is {cells.text()[np.argmax(places == UNLISTED)]!r}.",
        )
    return places
