"""One encoding for all sites: each row becomes a few weighted slots of a long sparse vector.

A numeric or date column has a block of `BLOCK` slots, one for each knot and the last for "missing".
A value is shared between the two knots around it. These blocks come first. Then each category column
has slots for "other", "missing" and each listed category. Last, a number with common values has a slot
for "other" and one for each of them.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, count, pairwise, starmap

import numpy as np
from scipy.sparse import csr_array

from evenhand_core.tables import Column, Table, fold
from evenhand_core.tables.truth import same_truths
from evenhand_core.training import Floats, Ints
from evenhand_core.training.job import InputColumn, TrainJob
from evenhand_proto.v1.documents_pb2 import Document
from evenhand_proto.v1.training_pb2 import Knots

BLOCK = 32
MAX_KNOTS = MISSING_SLOT = BLOCK - 1
OTHER, MISSING, FIRST_CATEGORY = 0, 1, 2


@dataclass(frozen=True)
class Rows:
    """`slots` and `values` have one line for each row: two entries a block, then one for each other span."""

    slots: Ints
    values: Floats
    width: int

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, which: slice | Ints) -> "Rows":
        return Rows(self.slots[which], self.values[which], self.width)

    def matrix(self) -> csr_array:
        starts = np.arange(len(self) + 1, dtype=np.int32) * np.int32(self.slots.shape[1])
        return csr_array((self.values.ravel(), self.slots.ravel(), starts), shape=(len(self), self.width))


def numeric_columns(job: TrainJob) -> list[InputColumn]:
    return [column for column in job.columns if column.kind != "category"]


def numeric_values(table: Table, column: InputColumn, knots: tuple[float, ...] = ()) -> Floats:
    """Read a column of numbers or dates. Its `knots` settle two-digit years, and whether true is 1."""
    cells = table.column(column.name)
    if column.kind == "date":
        return cells.dates(near=knots)
    values = cells.flags() if knots and set(knots) <= {0, 1} else cells.numbers()
    return np.where(np.isin(values, column.no_data), np.nan, values) if column.no_data else values


def index_in(cells: Column, listed: tuple[str, ...], *, unlisted: int, missing: int, first: int = 0) -> Ints:
    """Each row's place in `listed`, counted from `first`. True and false match in any spelling."""
    codes, values = cells.categories()
    places = {fold(value): place for place, value in enumerate(listed, first)}
    places |= {own: places[theirs] for own, theirs in same_truths(values, places).items()}
    return np.array([*(places.get(value, unlisted) for value in values), missing], np.int32)[codes]


def knots_from(message: Knots) -> tuple[tuple[float, ...], ...]:
    return tuple(tuple(column.values) for column in message.columns)


@dataclass(frozen=True)
class Encoding:
    job: TrainJob
    knots: tuple[tuple[float, ...], ...]
    """For each numeric column, from 1 to `MAX_KNOTS` rising values."""

    @cached_property
    def knots_by_name(self) -> dict[str, tuple[float, ...]]:
        return dict(zip((it.name for it in numeric_columns(self.job)), self.knots, strict=True))

    @cached_property
    def spans(self) -> dict[str, range]:
        """Each column's slots, in slot order."""
        sizes = {it.name: BLOCK for it in numeric_columns(self.job)}
        sizes |= {
            it.name: FIRST_CATEGORY + len(it.categories) for it in self.job.columns if it.kind == "category"
        }
        return _laid_out(sizes, 0)

    @cached_property
    def value_spans(self) -> dict[str, range]:
        """The further slots of each column that has common values."""
        sizes = {it.name: 1 + len(it.common_values) for it in self.job.columns if it.common_values}
        return _laid_out(sizes, sum(map(len, self.spans.values())))

    @cached_property
    def width(self) -> int:
        return sum(map(len, [*self.spans.values(), *self.value_spans.values()]))

    @cached_property
    def job_message(self) -> Document:
        return self.job.to_message()

    def knots_message(self) -> Knots:
        return Knots(columns=[Knots.Column(values=values) for values in self.knots])

    def encode(self, table: Table, dtype: type[np.floating] = np.float32) -> Rows:
        lines = len(self.job.columns) + len(self.knots)
        shape, value_lines = (lines + len(self.value_spans), table.rows), count(lines)
        slots, weights = np.empty(shape, np.int32), np.ones(shape, dtype)
        for index, (column, knots) in enumerate(zip(numeric_columns(self.job), self.knots, strict=True)):
            values = numeric_values(table, column, knots)
            place = np.where(np.isnan(values), MISSING_SLOT, np.interp(values, knots, np.arange(len(knots))))
            pair = slice(2 * index, 2 * index + 2)
            slots[pair], weights[pair] = between_knots(place, index)
            if column.common_values:
                common = np.array(column.common_values)
                found = np.searchsorted(common[:-1], values)
                slots[next(value_lines)] = self.value_spans[column.name].start + (found + 1) * (
                    common[found] == values
                )
        categorical = (column for column in self.job.columns if column.kind == "category")
        for line, column in enumerate(categorical, 2 * len(self.knots)):
            cells, start = table.column(column.name), self.spans[column.name].start
            slots[line] = start + index_in(
                cells, column.categories, unlisted=OTHER, missing=MISSING, first=FIRST_CATEGORY
            )
        return Rows(np.ascontiguousarray(slots.T), np.ascontiguousarray(weights.T), self.width)


def _laid_out(sizes: dict[str, int], start: int) -> dict[str, range]:
    return dict(zip(sizes, starmap(range, pairwise(accumulate(sizes.values(), initial=start))), strict=True))


def between_knots(place: Floats, block: int) -> tuple[list[Ints], list[Floats]]:
    """The two slots, and their values, of fractional places in one block."""
    lower = np.minimum(place.astype(np.int32), MISSING_SLOT - 1)
    return [lower + block * BLOCK, lower + block * BLOCK + 1], [1 - (place - lower), place - lower]
