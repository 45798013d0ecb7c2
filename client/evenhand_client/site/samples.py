"""Encoded rows of one site, and how models do on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from evenhand_client.site.people import numbered
from evenhand_client.site.tallying import Tallier
from evenhand_core.shares import digest
from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import census_of, census_shape
from evenhand_core.training.design import ReferenceCoded
from evenhand_core.training.effects import Effects, row_effects
from evenhand_core.training.encoding import Encoding, Rows
from evenhand_core.training.family import family_of
from evenhand_core.training.halves import Scored
from evenhand_core.training.job import TrainJob
from evenhand_core.training.people import Keys
from evenhand_core.training.questions.base import combined
from evenhand_core.training.questions.measuring import Measurement
from evenhand_core.training.rates import Tally, strata
from evenhand_core.training.scorecard import Scorecard

_STEERING_ROWS = 24_000
"""More would make a site's gap little surer between rounds, and each round slower."""
_REMEMBERED_MODELS = 64
BLOCK_ROWS = 1 << 16
"""Work that needs many numbers for each row takes this many rows at a time."""


@dataclass(frozen=True, eq=False)
class Part:
    """Some encoded rows."""

    encoding: Encoding
    rows: Rows
    cells: Ints
    """Each row's flat index into the census."""

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def design(self) -> ReferenceCoded:
        """The rows in the form for training and scoring them many times."""
        return ReferenceCoded.of(self.rows, self.encoding)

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

    @cached_property
    def usage(self) -> Floats:
        """The rows' total weight in each slot."""
        return self.design.transposed_times(np.ones((len(self), 1)))[:, 0]

    def census(self) -> Ints:
        return census_of(self.job, self.cells)

    def effects(self, weights: Floats) -> Effects:
        """Sum what each input of one scorecard does to these rows."""
        total, scorecard = Effects.zeros(self.job), Scorecard(self.encoding)
        for start in range(0, len(self), BLOCK_ROWS):
            block = self[start : start + BLOCK_ROWS]
            found = row_effects(scorecard, weights, block.rows)
            by_cell = one_hot(block.cells, math.prod(census_shape(self.job))).T @ found.decisions_made
            total.decisions_made[:] += by_cell.reshape(total.decisions_made.shape)
            total.wanted_points[:] += found.wanted_points.sum(0)
            total.wanted_rows[...] += found.is_wanted.sum()
        return total


def joined(parts: Sequence[Part]) -> Part:
    slots, values = np.vstack([it.rows.slots for it in parts]), np.vstack([it.rows.values for it in parts])
    rows = Rows(slots, values, parts[0].rows.width)
    return Part(parts[0].encoding, rows, np.concatenate([it.cells for it in parts]))


def one_hot(places: Ints, width: int) -> csr_array:
    """Return a line for each row, with a 1 in its place."""
    return csr_array((np.ones(len(places)), places, np.arange(len(places) + 1)), (len(places), width))


class Described(NamedTuple):
    tally: Tally
    histogram: Floats


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows on which models are measured."""

    part: Part
    keys: Keys
    seen_by: Ints
    """For each row, the copy that trained on its person, or `UNSEEN`."""
    _described: dict[bytes, Described] = field(default_factory=dict)

    def __getitem__(self, which: slice | Ints) -> "Sample":
        return Sample(self.part[which], self.keys[which], self.seen_by[which])

    @cached_property
    def _tallier(self) -> Tallier:
        return Tallier(self.part.job, self.part.cells, self.people)

    @cached_property
    def people(self) -> Ints:
        return numbered(self.keys)

    def tally(self, copies: Floats) -> Tally:
        """Estimate how each model would decide on new people like these."""
        return self.described(copies).tally

    def histograms(self, copies: Floats) -> Floats:
        """Estimate how each model's logits would be spread over them."""
        return self.described(copies).histogram

    def described(self, copies: Floats) -> Described:
        """Estimate both. A model is scored once, since a run asks about it again for its report."""
        keys = [digest(np.ascontiguousarray(it).data) for it in copies]
        new = {key: line for line, key in enumerate(keys) if key not in self._described}
        if new:
            tally, histograms = self.summed(self.scored(copies[list(new.values())]))
            for line, key in enumerate(new):
                self._described[key] = Described(tally.of_model(line), histograms[line])
        found = combined(lambda *parts: np.stack(parts), *map(self._described.__getitem__, keys))
        for key in list(self._described)[:-_REMEMBERED_MODELS]:
            del self._described[key]
        return found

    def summed(self, scored: Scored) -> Described:
        return Described(self._tallier(scored.estimates()), scored.histograms(self.part.job, self.part.cells))

    def rough_measurement(self, copies: Floats) -> Measurement:
        """Estimate tally and loss from some rows of each large cell, scaled up to all of that cell's rows."""
        if len(self.part) <= _STEERING_ROWS:
            return self._measurement(copies)
        thinned, by_cell, by_stratum = self._thinned
        (table, *squares), losses = thinned._measurement(copies)
        return Measurement(Tally(table * by_cell, *(it * by_stratum for it in squares)), losses * by_cell)

    def _measurement(self, copies: Floats) -> Measurement:
        scored, losses = self.scored(copies), Tally.zeros(self.part.job, len(copies)).table
        if_negative = scored.corrected(
            lambda logits: np.maximum(logits, 0) + np.log(1 + np.exp(-np.abs(logits)))
        )
        if_positive = if_negative - scored.corrected(lambda logits: logits)
        for target, by_model in enumerate((if_negative, if_positive)):
            for table, by_row in zip(losses, by_model, strict=True):
                table[..., target].flat = np.bincount(self.part.cells, by_row, table.size // 2)
        return Measurement(self._tallier(scored.estimates()), losses)

    @cached_property
    def _thinned(self) -> tuple["Sample", Floats, Floats]:
        """Some of the rows, and the factors that scale each cell and each stratum back up."""
        cells, whole, in_strata = self.part.cells, self.part.census(), strata(self.part.job)
        most = max(500, _STEERING_ROWS // int(np.count_nonzero(whole)))
        sample = self[np.flatnonzero(np.random.default_rng(0).random(len(cells)) * whole.flat[cells] < most)]
        thinned = sample.part.census()
        by_stratum = in_strata @ whole.ravel() / np.maximum(in_strata @ thinned.ravel(), 1)
        return sample, (whole / np.maximum(thinned, 1))[..., None], by_stratum

    def scored(self, copies: Floats) -> Scored:
        return Scored.of(family_of(self.part.encoding), copies, self.part.design, self.seen_by)
