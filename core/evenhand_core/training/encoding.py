"""One encoding for all sites: each row becomes a few weighted slots of a long sparse vector.

A numeric or date column has a block of `BLOCK` slots, one for each knot and the last for "missing".
A value is shared between the two knots around it. These blocks come first. Then each category column
has slots for "other", "missing" and each listed category. Last, a number with common values has a slot
for "other" and one for each of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, count, pairwise, starmap

import numpy as np
from scipy.sparse import csr_array

from evenhand_core.tables import Column, Table, fold
from evenhand_core.tables.truth import TRUTHS, same_truths
from evenhand_core.training import Floats, Ints, Mask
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

    def usage(self) -> Floats:
        """Return the rows' total weight in each slot."""
        by_entry = [np.bincount(*it, self.width) for it in zip(self.slots.T, self.values.T, strict=True)]
        return np.asarray(np.sum(by_entry, 0), float)

    def matrix(self) -> csr_array:
        starts = np.arange(len(self) + 1, dtype=np.int32) * np.int32(self.slots.shape[1])
        return csr_array((self.values.ravel(), self.slots.ravel(), starts), shape=(len(self), self.width))

    def times(self, table: Floats) -> Floats:
        return np.asarray(self.matrix() @ table)

    def transposed_times(self, by_row: Floats) -> Floats:
        return np.asarray(self.matrix().T @ by_row)


def numeric_columns(job: TrainJob) -> list[InputColumn]:
    return [column for column in job.columns if column.kind != "category"]


def numeric_values(table: Table, column: InputColumn, knots: tuple[float, ...] = ()) -> Floats:
    """Read a column of numbers or dates. Its `knots` settle two-digit years, and whether true is 1."""
    cells = table.column(column.name)
    if column.kind == "date":
        return cells.dates(near=knots)
    values = cells.flags() if knots and set(knots) <= {0, 1} else cells.numbers()
    return np.where(np.isin(values, column.no_data), np.nan, values) if column.no_data else values


def index_in(
    cells: Column,
    listed: tuple[str, ...],
    *,
    unlisted: int,
    missing: int,
    first: int = 0,
    rowwise: bool = False,
) -> Ints:
    """Return each row's place in `listed`, counted from `first`. True and false match in any spelling.

    Whether T is "true" or a code depends on the column's other values, unless each is read `rowwise`.
    """
    codes, values = cells.categories()
    places = {fold(value): place for place, value in enumerate(listed, first)}
    together = [[it] for it in values if it in TRUTHS] if rowwise else [values]
    places |= {own: places[theirs] for it in together for own, theirs in same_truths(it, places).items()}
    return np.array([*(places.get(value, unlisted) for value in values), missing], np.int32)[codes]


def category_slots(cells: Column, column: InputColumn, *, rowwise: bool = False) -> Ints:
    listed = column.categories
    return index_in(cells, listed, unlisted=OTHER, missing=MISSING, first=FIRST_CATEGORY, rowwise=rowwise)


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
    def input_of_slot(self) -> Ints:
        """For each slot, the index of its column among the job's."""
        spans = [*self.spans.items(), *self.value_spans.items()]
        return np.repeat([self.job.inputs.index(name) for name, _ in spans], [len(it) for _, it in spans])

    @cached_property
    def is_knot(self) -> Mask:
        """For each slot, whether it is a knot's."""
        slots = [slot for name, it in self.knots_by_name.items() for slot in self.spans[name][: len(it)]]
        return np.isin(np.arange(self.width), slots)

    @cached_property
    def job_message(self) -> Document:
        return self.job.to_message()

    def knots_message(self) -> Knots:
        return Knots(columns=[Knots.Column(values=values) for values in self.knots])

    def encode(self, table: Table, dtype: type[np.floating] = np.float32) -> Rows:
        return self.rows_from(
            lambda column: numeric_values(table, column, self.knots_by_name[column.name]),
            lambda column: category_slots(table.column(column.name), column),
            table.rows,
            dtype,
        )

    def rows_from(
        self,
        numbers_of: Callable[[InputColumn], Floats],
        slots_of: Callable[[InputColumn], Ints],
        rows: int,
        dtype: type[np.floating],
    ) -> Rows:
        """Encode rows, given how to read a numeric column's values and a category column's own slots."""
        lines = len(self.job.columns) + len(self.knots)
        shape, value_lines = (lines + len(self.value_spans), rows), count(lines)
        slots, weights = np.empty(shape, np.int32), np.ones(shape, dtype)
        for index, (column, knots) in enumerate(zip(numeric_columns(self.job), self.knots, strict=True)):
            values = numbers_of(column)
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
            slots[line] = self.spans[column.name].start + slots_of(column)
        return Rows(slots.T, weights.T, self.width)


def _laid_out(sizes: dict[str, int], start: int) -> dict[str, range]:
    return dict(zip(sizes, starmap(range, pairwise(accumulate(sizes.values(), initial=start))), strict=True))


def between_knots(place: Floats, block: int) -> tuple[list[Ints], list[Floats]]:
    """The two slots, and their values, of fractional places in one block."""
    lower = np.minimum(place.astype(np.int32), MISSING_SLOT - 1)
    return [lower + block * BLOCK, lower + block * BLOCK + 1], [1 - (place - lower), place - lower]
