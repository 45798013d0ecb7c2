"""A site's rows for one job: labelled, grouped, and dealt into training, validation and held parts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.tables import Table
from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import (
    HELD,
    NO_LABEL,
    PARTS,
    UNMATCHED,
    census_shape,
    groups_of,
    labels_of,
    tally,
)
from evenhand_core.training.encoding import Encoding, Rows, numeric_columns, numeric_values
from evenhand_core.training.family import family_of
from evenhand_core.training.job import TrainJob
from evenhand_core.training.model import Model

VALIDATION_SHARE, HELD_SHARE = 0.08, 0.10
_AUDIT_ROWS = 1 << 16
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Part:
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
        return np.asarray(tally(self.job, self.cells, np.zeros((1, len(self)), bool))[0].sum(-1))

    def logits(self, weights: Floats) -> Floats:
        return family_of(self.encoding).logits(weights, self.rows)

    def tables(self, weights: Floats) -> Ints:
        return tally(self.job, self.cells, family_of(self.encoding).decisions(weights, self.rows))


def check_table(table: Table, job: TrainJob) -> tuple[Ints, Ints]:
    """Each row's label and group, once it is certain that the job can read every cell it needs."""
    labels = labels_of(table, job)
    if (labels == NO_LABEL).all():
        raise InputError(f"{table.name} has no row with a value in {job.label!r}.")
    for column in numeric_columns(job):
        numeric_values(table, column)
    return labels, groups_of(table, job)


class Records:
    """The labelled rows, ordered by part."""

    def __init__(self, table: Table, job: TrainJob) -> None:
        labels, groups = check_table(table, job)
        kept = np.flatnonzero(labels != NO_LABEL)
        parts = _deal(2 * groups[kept] + labels[kept], job.seed)
        order = kept[np.argsort(parts, kind="stable")]
        self.job, self.without_label = job, table.rows - len(kept)
        self._table, self._labels, self._groups = table.take(order), labels[order], groups[order]
        self._bounds = np.searchsorted(np.sort(parts), range(len(PARTS) + 1)).tolist()
        self._encoded: tuple[Encoding, list[Part]] | None = None

    @cached_property
    def sorted_values(self) -> list[Floats]:
        """The training rows' values in each numeric column, rising, without the missing ones."""
        columns = (
            numeric_values(self._table, column)[: self._bounds[1]] for column in numeric_columns(self.job)
        )
        return [np.sort(values[~np.isnan(values)]) for values in columns]

    def _cells(self, matched: Ints | int = UNMATCHED) -> Ints:
        return np.asarray(np.ravel_multi_index((self._groups, self._labels, matched), census_shape(self.job)))

    def _parts(self, encoding: Encoding) -> list[Part]:
        """Every row as it is measured, and as the loss sees it. Only under FACE do they differ."""
        if self._encoded is None or self._encoded[0].knots != encoding.knots:
            rows, job = encoding.encode(self._table), self.job
            lines = [self._cells()]
            if job.notion == "face":
                from evenhand_client.site.matching import matched_outcomes

                matched = matched_outcomes(rows, self._groups, self._labels, self._bounds[HELD], job.seed)
                lines = list(map(self._cells, matched))
            self._encoded = (encoding, [Part(encoding, rows, cells) for cells in lines])
        return self._encoded[1]

    def audit(self, model: Model) -> Ints:
        """The model's table of counts on every row, decided exactly as `predict` decides."""
        batches = np.array_split(np.arange(self._table.rows), self._table.rows // _AUDIT_ROWS + 1)
        decisions = np.concatenate(
            [model.outputs(model.encode(self._table.take(it))).decisions for it in batches]
        )
        # Only matching needs all the rows encoded at once.
        cells = self._parts(model.encoding)[0].cells if self.job.notion == "face" else self._cells()
        return np.asarray(tally(self.job, cells, decisions[None])[0])

    def part(self, encoding: Encoding, part: int) -> Part:
        return self._parts(encoding)[0][self._bounds[part] : self._bounds[part + 1]]

    def training_rows(self, encoding: Encoding) -> Part:
        """Return the training rows as the loss sees them."""
        return self._parts(encoding)[-1][: self._bounds[1]]


def _deal(strata: Ints, seed: int) -> Ints:
    """Each row's part. Steps of the golden ratio give every stratum nearly its exact share of each."""
    order = np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))
    draws = np.empty(len(strata))
    draws[order] = np.arange(len(strata)) * _GOLDEN % 1
    return np.digitize(draws, [1 - HELD_SHARE - VALIDATION_SHARE, 1 - HELD_SHARE])
