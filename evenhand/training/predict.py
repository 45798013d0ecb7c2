"""Decisions for a file of any length, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import starmap
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

from evenhand_core.errors import InputError
from evenhand_core.tables import ReadOptions, Source, Table, fold, read_batches, write_csv
from evenhand_core.tables.writing import Values
from evenhand_core.training.encoding import OTHER
from evenhand_core.training.model import Model, Outputs

OUTPUTS = ("prediction", "score", "model")
_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Predicted:
    rows: int
    positive: int
    unfamiliar: dict[str, float]
    """The columns in which over a fifth of the values are none of the model's categories, with that share."""
    blank: tuple[str, ...]
    """The columns with no value in any row, if there are enough rows for that to be surprising."""

    @property
    def warnings(self) -> list[str]:
        return [f"The column {name} is blank in every row." for name in self.blank] + [
            f"{share:.0%} of the values of {name} are new to the model. Are they spelled as in training?"
            for name, share in self.unfamiliar.items()
        ]


def with_job_markers(model: Model, options: ReadOptions) -> ReadOptions:
    return options.also_missing(model.encoding.job.missing)


class Scorer:
    """Scores batches, and counts what it has seen."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._names = [column.name for column in model.encoding.job.columns if column.kind == "category"]
        self._others, self._decided = np.zeros(len(self._names), int), np.zeros(2, int)
        self._blank = model.encoding.job.inputs

    def batches(
        self, data: Source, options: ReadOptions, also: Sequence[str] = ()
    ) -> Iterator[tuple[Table, Outputs]]:
        """Each batch with its outputs. `also` names more columns that `data` must have."""
        model, encoding = self._model, self._model.encoding
        other_slots = np.array([encoding.spans[name][OTHER] for name in self._names], np.int32)
        for table in read_batches(
            data, with_job_markers(model, options), expect=[*encoding.job.inputs, *also], keep_blank_rows=True
        ):
            rows = model.encode(table)
            # The products are small, so more threads only spin, on the core that is reading the next batch.
            with _thread_pools().limit(limits=1, user_api="blas"):
                outputs = model.outputs(rows)
            categories = rows.slots[:, 2 * len(encoding.knots) :][:, : len(other_slots)]
            self._others += np.count_nonzero(categories == other_slots, axis=0)
            self._decided += np.bincount(outputs.decisions, minlength=2)
            self._blank = [name for name in self._blank if table.column(name).is_blank()]
            yield table, outputs

    def summary(self) -> Predicted:
        rows = int(self._decided.sum())
        shares = zip(self._names, (self._others / rows).tolist(), strict=True)
        unfamiliar = {name: share for name, share in shares if share > 0.2}
        return Predicted(rows, int(self._decided[1]), unfamiliar, tuple(self._blank if rows >= 30 else ()))


def predict_file(
    model: Model, data: Source, out: Path, options: ReadOptions, copy: Sequence[str] = ()
) -> Predicted:
    """Write one row for each row of `data`, in order."""
    if taken := [name for name in copy if fold(name) in OUTPUTS]:
        raise InputError(f"The column {taken[0]!r} cannot be copied, since the output has one of that name.")

    def written(table: Table, outputs: Outputs) -> dict[str, Values]:
        values: list[Values] = [
            outputs.decisions.astype(np.int8),
            outputs.scores.astype(np.float32),
            model.id,
        ]
        return {name: table.column(name) for name in copy} | dict(zip(OUTPUTS, values, strict=True))

    scorer = Scorer(model)
    write_csv(out, starmap(written, scorer.batches(data, options, copy)))
    return scorer.summary()
