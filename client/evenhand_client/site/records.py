"""A site's rows for one job: labelled, grouped, and dealt by person into two halves and the later rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand_client.site.people import half_of, person_keys
from evenhand_client.site.samples import Part, Sample
from evenhand_core.errors import InputError
from evenhand_core.tables import Table
from evenhand_core.training import Floats, Ints, Mask
from evenhand_core.training.absent import absent_inputs
from evenhand_core.training.cells import NO_LABEL, UNMATCHED, census_shape, groups_of, labels_of
from evenhand_core.training.encoding import Encoding, Rows, numeric_columns, numeric_values
from evenhand_core.training.halves import UNSEEN
from evenhand_core.training.holdout import is_later
from evenhand_core.training.job import TrainJob
from evenhand_core.training.people import Keys


def check_table(table: Table, job: TrainJob, *, needs_labels: bool = True) -> tuple[Ints, Ints, Mask]:
    """Return each row's label, its group and whether it is later, if the job can read every cell it needs."""
    labels = labels_of(table, job)
    if needs_labels and (labels == NO_LABEL).all():
        raise InputError(f"{table.name} has no row with a value in {job.label!r}.")
    for column in numeric_columns(job):
        numeric_values(table, column)
    later = is_later(table, job)
    return labels, groups_of(table, job), later


class Records:
    """The labelled rows, in the order: first half, second half, later rows."""

    def __init__(self, table: Table, job: TrainJob) -> None:
        labels, groups, later = check_table(table, job)
        keys = np.zeros(table.rows, np.uint64)
        for rows in ((labels != NO_LABEL) & ~later, (labels != NO_LABEL) & later):
            if rows.any():  # Apart, so that later rows have no say in how the others are dealt.
                keys[rows] = person_keys(
                    table if rows.all() else table.take(rows), job, labels[rows], groups[rows]
                )
        parts = np.select([labels == NO_LABEL, later], [3, 2], half_of(keys))
        first, second, last, unlabelled = np.bincount(parts, minlength=4).tolist()
        order = np.argsort(parts, kind="stable")[: first + second + last]
        self.job, self.without_label = job, unlabelled
        self._table, self._labels, self._groups, self._keys = (
            table.take(order),
            labels[order],
            groups[order],
            keys[order],
        )
        self._training = slice(first + second)

    @cached_property
    def sorted_values(self) -> list[Floats]:
        """The training rows' values in each numeric column, rising, without the missing ones."""
        columns = (
            numeric_values(self._table, column)[self._training] for column in numeric_columns(self.job)
        )
        return [np.sort(values[~np.isnan(values)]) for values in columns]

    @property
    def lacking(self) -> Ints:
        """For each input, 1 if no row has a value of it."""
        return np.isin(self.job.inputs, absent_inputs(self._table, self.job)).astype(np.int64)

    def encoded(self, encoding: Encoding) -> "EncodedRecords":
        rows = encoding.encode(self._table)
        cells = cells_of(self.job, self._groups, self._labels, rows, self._training.stop)
        measured, for_loss = (Part(encoding, rows, it) for it in cells)
        return EncodedRecords.of(measured, for_loss, self._keys, self._training.stop)


def cells_of(
    job: TrainJob, groups: Ints, labels: Ints, rows: Rows | None = None, first_later: int = 0
) -> list[Ints]:
    """Return each row's cell as it is measured, and as the loss sees it. Only FACE needs `rows`."""
    matched: Ints = np.full((2, 1), UNMATCHED)
    if rows is not None and job.notion == "face":
        from evenhand_client.site.matching import matched_outcomes

        matched = matched_outcomes(rows, groups, labels, first_later, job.seed)
    return [np.asarray(np.ravel_multi_index((groups, labels, it), census_shape(job))) for it in matched]


@dataclass(frozen=True, eq=False)
class EncodedRecords:
    halves: tuple[Part, Part]
    """What each copy of a model trains on."""
    training: Sample
    """Both halves."""
    later: Sample

    @classmethod
    def of(cls, measured: Part, for_loss: Part, keys: Keys, first_later: int) -> "EncodedRecords":
        """Divide rows that are in the order: first half, second half, later rows."""
        seen = np.arange(len(keys)) < first_later
        if measured.job.person and not seen.all():
            seen[first_later:] = np.isin(keys[first_later:], keys[:first_later])
        seen_by, first = np.where(seen, half_of(keys), UNSEEN), int((half_of(keys[:first_later]) == 0).sum())
        training, later = (
            Sample(measured[it], keys[it], seen_by[it])
            for it in (slice(first_later), slice(first_later, None))
        )
        return cls((for_loss[:first], for_loss[first:first_later]), training, later)

    @property
    def reported(self) -> Sample:
        """The rows behind a run's figures."""
        return self.later if self.training.part.job.time else self.training
