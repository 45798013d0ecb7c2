"""A site's rows for one job: labelled, grouped, and dealt by person into two halves and the later rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand_client.site.people import half_of, person_keys
from evenhand_client.site.tallying import Tallier
from evenhand_core.errors import InputError
from evenhand_core.tables import Table
from evenhand_core.training import Floats, Ints
from evenhand_core.training.absent import absent_inputs
from evenhand_core.training.cells import NO_LABEL, UNMATCHED, census_of, census_shape, groups_of, labels_of
from evenhand_core.training.encoding import Encoding, Rows, numeric_columns, numeric_values
from evenhand_core.training.family import family_of
from evenhand_core.training.halves import UNSEEN, Scored, uncorrected
from evenhand_core.training.holdout import is_later
from evenhand_core.training.job import TrainJob
from evenhand_core.training.model import Model
from evenhand_core.training.people import Keys, Recurrence
from evenhand_core.training.questions.measuring import Audited, Measurement
from evenhand_core.training.rates import Tally
from evenhand_core.training.shift import ShiftCheck

_AUDIT_ROWS = 1 << 16


@dataclass(frozen=True)
class Part:
    """Some encoded rows."""

    encoding: Encoding
    rows: Rows
    cells: Ints
    """Each row's flat index into the census."""

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, which: slice | Ints) -> "Part":
        return Part(self.encoding, self.rows[which], self.cells[which])

    @property
    def job(self) -> TrainJob:
        return self.encoding.job

    @property
    def groups(self) -> Ints:
        return np.unravel_index(self.cells, census_shape(self.job))[0]

    @property
    def labels(self) -> Ints:
        return np.unravel_index(self.cells, census_shape(self.job))[1]

    def census(self) -> Ints:
        return census_of(self.job, self.cells)


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows on which models are measured."""

    part: Part
    keys: Keys
    seen_by: Ints
    """For each row, the copy that trained on its person, or `UNSEEN`."""

    @cached_property
    def _tallier(self) -> Tallier:
        return Tallier(self.part.job, self.part.cells, self.keys)

    def tally(self, copies: Floats) -> Tally:
        """Estimate how each model would decide on new people like these."""
        return self._tallier(self._scored(copies).estimates())

    def measurement(self, copies: Floats) -> Measurement:
        """Estimate that, and each model's loss on them."""
        scored, losses = self._scored(copies), Tally.zeros(self.part.job, len(copies)).table
        if_negative = scored.corrected(
            lambda logits: np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        )
        if_positive = if_negative - scored.corrected(lambda logits: logits)
        for target, by_model in enumerate((if_negative, if_positive)):
            for table, by_row in zip(losses, by_model, strict=True):
                table[..., target].flat = np.bincount(self.part.cells, by_row, table.size // 2)
        return Measurement(self._tallier(scored.estimates()), losses)

    def _scored(self, copies: Floats) -> Scored:
        return Scored.of(family_of(self.part.encoding), copies, self.part.rows, self.seen_by)


def check_table(table: Table, job: TrainJob) -> tuple[Ints, Ints]:
    """Return each row's label and group, once it is certain that the job can read every cell it needs."""
    labels = labels_of(table, job)
    if (labels == NO_LABEL).all():
        raise InputError(f"{table.name} has no row with a value in {job.label!r}.")
    for column in numeric_columns(job):
        numeric_values(table, column)
    is_later(table, job)
    return labels, groups_of(table, job)


class Records:
    """The labelled rows, in the order: first half, second half, later rows."""

    def __init__(self, table: Table, job: TrainJob) -> None:
        labels, groups = check_table(table, job)
        later, keys = is_later(table, job), np.zeros(table.rows, np.uint64)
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
        self._halves = slice(first), slice(first, first + second)
        self._training, self._later = slice(first + second), slice(first + second, None)

    @cached_property
    def sorted_values(self) -> list[Floats]:
        """The training rows' values in each numeric column, rising, without the missing ones."""
        columns = (
            numeric_values(self._table, column)[self._training] for column in numeric_columns(self.job)
        )
        return [np.sort(values[~np.isnan(values)]) for values in columns]

    @cached_property
    def _absent(self) -> list[str]:
        return absent_inputs(self._table, self.job)

    @property
    def lacking(self) -> Ints:
        """For each input, 1 if no row has a value of it."""
        return np.isin(self.job.inputs, self._absent).astype(np.int64)

    def encoded(self, encoding: Encoding) -> "EncodedRecords":
        rows = encoding.encode(self._table)
        measured, for_loss = (Part(encoding, rows, cells) for cells in self._cells(rows))
        seen = np.isin(self._keys, self._keys[self._training])
        seen[self._later] &= self.job.person is not None
        seen_by = np.where(seen, half_of(self._keys), UNSEEN)
        training, later = (
            Sample(measured[it], self._keys[it], seen_by[it]) for it in (self._training, self._later)
        )
        return EncodedRecords((for_loss[self._halves[0]], for_loss[self._halves[1]]), training, later)

    def audit(self, model: Model) -> Audited:
        """Tally the model on every row, decided exactly as `predict` decides."""
        batches = np.array_split(np.arange(self._table.rows), self._table.rows // _AUDIT_ROWS + 1)
        decisions = np.concatenate(
            [model.outputs(model.encode(self._table.take(it))).decisions for it in batches]
        )
        # Only matching needs all the rows encoded at once.
        cells, _ = self._cells(model.encoding.encode(self._table) if self.job.notion == "face" else None)
        stack = Tallier(self.job, cells, self._keys)(uncorrected(decisions[None]))
        # Only what the owner consented to has a say here, which is the model's knots and not its profiles.
        check = ShiftCheck(model.encoding, {})
        check.add(model.as_trained(self._table))
        has_shift = any(it.is_shift and it.column not in self._absent for it in check.findings())
        counts = np.array(self.without_label), np.array(int(has_shift)), self.lacking
        return Audited(stack.of_model(0), Recurrence.of(self._keys), *counts)

    def _cells(self, rows: Rows | None) -> list[Ints]:
        """Return each row's cell as it is measured, and as the loss sees it, which differs under FACE."""
        matched: Ints = np.full((2, 1), UNMATCHED)
        if rows is not None and self.job.notion == "face":
            from evenhand_client.site.matching import matched_outcomes

            matched = matched_outcomes(rows, self._groups, self._labels, self._later.start, self.job.seed)
        shape = census_shape(self.job)
        return [np.asarray(np.ravel_multi_index((self._groups, self._labels, it), shape)) for it in matched]


@dataclass(frozen=True, eq=False)
class EncodedRecords:
    halves: tuple[Part, Part]
    """What each copy of a model trains on."""
    training: Sample
    """Both halves."""
    later: Sample

    @property
    def reported(self) -> Sample:
        """The rows behind a run's figures."""
        return self.later if self.training.part.job.time else self.training
