"""Why a scorecard did not give someone the wanted outcome.

An input costs a person the points by which it falls short of its mean among those who get that outcome.
Those means add up to a wanted decision, so every unwanted one has a reason.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.tables import Column, Table
from evenhand_core.tables.arrays import from_numpy, from_strings
from evenhand_core.training import Floats, Ints, Mask
from evenhand_core.training.encoding import Rows
from evenhand_core.training.model import Model
from evenhand_core.training.scorecard import POINTS, Scorecard

MOST_REASONS = 20
_NONE = -1


class Reason(NamedTuple):
    column: str
    value: str
    """As the table has it."""
    points: float
    """What it cost."""

    def __str__(self) -> str:
        return f"{self.column} = {self.value}" if self.value else f"{self.column} is missing"


def scorecard_of(model: Model, wanted: str) -> Scorecard:
    """Return the model's family, or refuse to give what is `wanted` of one that is no scorecard."""
    if not isinstance(model.family, Scorecard):
        raise InputError(
            f"Only a scorecard has {wanted}, and model {model.id} is {model.family.description}, in which a "
            "column's effect depends on all the others. `evenhand train --family scorecard` makes one."
        )
    return model.family


def points_of(model: Model, rows: Rows) -> Floats:
    """Return each input's points for each row, in the shape (rows, inputs)."""
    return POINTS * scorecard_of(model, "points").contributions(model.weights.astype(np.float64), rows)


def require_reasons(model: Model, count: int) -> None:
    scorecard_of(model, "exact reasons")
    if not 1 <= count <= MOST_REASONS:
        raise InputError(f"Ask for 1 to {MOST_REASONS} reasons, and not {count}.")


@dataclass(frozen=True, eq=False)
class Reasons:
    """The reasons for one batch of rows."""

    columns: list[Column]
    names: list[str]
    inputs: Ints
    """Shape (rows, count): the dearest inputs first, and then -1."""
    costs: Floats

    @classmethod
    def of(cls, model: Model, table: Table, rows: Rows, decisions: Mask, count: int) -> "Reasons":
        job, scoring = model.encoding.job, model.background.scoring
        unwanted = np.flatnonzero(decisions != job.wanted)
        typical = POINTS * np.array([scoring.wanted_points.get(it, 0) if scoring else 0 for it in job.inputs])
        costs = (typical - points_of(model, rows[unwanted])) * (1 if job.wanted else -1)
        dearest = np.argsort(-costs, axis=1, kind="stable")[:, :count]
        inputs, paid = np.full((table.rows, count), _NONE), np.zeros((table.rows, count))
        paid[unwanted, : dearest.shape[1]] = np.take_along_axis(costs, dearest, 1)
        inputs[unwanted, : dearest.shape[1]] = dearest
        return cls(list(map(table.column, job.inputs)), job.inputs, np.where(paid > 0, inputs, _NONE), paid)

    def by_row(self) -> list[list[Reason]]:
        rows, places = np.nonzero(self.inputs != _NONE)
        inputs, values = self.inputs[rows, places], np.empty(len(rows), object)
        for index, column in enumerate(self.columns):
            cells = np.array([cell.strip() for cell in column.cells.to_pylist()], object)
            is_own = inputs == index
            values[is_own] = cells[column.codes[rows[is_own]]]
        names = np.array(self.names, object)[inputs]
        reasons = list(map(Reason._make, zip(names, values, self.costs[rows, places].tolist(), strict=True)))
        starts = np.searchsorted(rows, np.arange(len(self.inputs) + 1)).tolist()
        return [reasons[start:end] for start, end in pairwise(starts)]

    def in_words(self, place: int) -> Column:
        """Return each row's reason in one place, counted from 0, or a blank. Each is worded only once."""
        codes, texts = np.zeros(len(self.inputs), np.int32), [""]
        for index, (name, column) in enumerate(zip(self.names, self.columns, strict=True)):
            rows = self.inputs[:, place] == index
            used, renumbered = np.unique(column.codes[rows], return_inverse=True)
            codes[rows] = len(texts) + renumbered
            texts += [
                str(Reason(name, cell.strip(), 0)) for cell in column.cells.take(from_numpy(used)).to_pylist()
            ]
        return replace(self.columns[0], codes=codes, cells=from_strings(texts))
