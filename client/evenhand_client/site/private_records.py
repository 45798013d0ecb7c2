"""A site's rows for a private job, read so that no row can change how another is read, or stop the job."""

from datetime import datetime
from functools import cache, partial

import numpy as np

from evenhand_client.site.people import half_of, named_keys, unnamed_keys
from evenhand_client.site.records import EncodedRecords, cells_of
from evenhand_client.site.samples import Part
from evenhand_core.tables import Table
from evenhand_core.tables.rowwise.dates import require_rowwise_dates, rowwise_dates
from evenhand_core.tables.rowwise.numbers import rowwise_numbers
from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import BLANK, NO_LABEL, UNLISTED, bands_of, groups_from
from evenhand_core.training.encoding import Encoding, Rows, category_slots, index_in
from evenhand_core.training.holdout import later_by
from evenhand_core.training.job import InputColumn, SensitiveColumn, TrainJob
from evenhand_core.training.settings import moment_in


class PrivateRecords:
    """The labelled rows of a table from `read_rowwise`, in the order: first half, second half, later rows.

    A label that the job does not list counts as none, and a cell that cannot be read as missing.
    """

    def __init__(self, table: Table, job: TrainJob) -> None:
        self.job = job
        outcomes = (job.positive, *job.negative)
        places = index_in(
            table.column(job.label), outcomes, unlisted=NO_LABEL, missing=NO_LABEL, rowwise=True
        )
        keys = unnamed_keys(np.arange(table.rows))
        if job.person:
            named, is_blank = named_keys(table.column(job.person))
            keys = np.where(is_blank, keys, named)
        later = later_by(job, table.rows, partial(_quantities, table))
        parts = np.select([places == NO_LABEL, later], [3, 2], half_of(keys))
        order = np.argsort(parts, kind="stable")[: (parts < 3).sum()]

        self._table, self._keys, self.first_later = table.take(order), keys[order], int((parts < 2).sum())
        groups = groups_from(job, len(order), self._places)
        self.cells, _ = cells_of(job, groups, (places[order] == 0).astype(int))
        _, people, rows = np.unique(self._keys, return_inverse=True, return_counts=True)
        self.weights: Floats = 1 / rows[people]
        """Each person's add up to 1, so a person of many rows moves a sum no more than a person of one."""
        self.numbers = cache(self._numbers)

    def encoded(self, encoding: Encoding) -> EncodedRecords:
        def slots_of(column: InputColumn) -> Ints:
            return category_slots(self._table.column(column.name), column, rowwise=True)

        rows = encoding.rows_from(self.numbers, slots_of, self._table.rows, np.float32)
        by_row = Rows(np.ascontiguousarray(rows.slots), np.ascontiguousarray(rows.values), rows.width)
        part = Part(encoding, by_row, self.cells)  # Blocks of these become matrices without a copy.
        return EncodedRecords.of(part, part, self._keys, self.first_later)

    def _numbers(self, column: InputColumn) -> Floats:
        values = _quantities(self._table, column.name, column.kind == "date")
        return np.where(np.isin(values, column.no_data), np.nan, values)

    def _places(self, column: SensitiveColumn) -> Ints:
        if column.cuts:
            return bands_of(_quantities(self._table, column.name, False), column)
        cells = self._table.column(column.name)
        return index_in(cells, column.values, unlisted=UNLISTED, missing=BLANK, rowwise=True)


def _quantities(table: Table, name: str, are_dates: bool) -> Floats:
    return rowwise_dates(table.column(name)) if are_dates else rowwise_numbers(table.column(name))[0]


def require_readable_dates(table: Table, job: TrainJob) -> None:
    """Tell a table's holder, before a private job, of dates that it would take for missing."""
    names = [it.name for it in job.columns if it.kind == "date"]
    if job.time and job.holdout_after and isinstance(moment_in(job.holdout_after), datetime):
        names.append(job.time)
    for name in names:
        require_rowwise_dates(table.column(name))
