"""Decisions for a file of any length, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from evenhand.training.reasons import Reasons, require_reasons
from evenhand_core.errors import InputError
from evenhand_core.tables import ReadOptions, Source, Table, fold, read_batches, write_csv
from evenhand_core.tables.writing import Values
from evenhand_core.training.absent import with_blank_columns
from evenhand_core.training.encoding import Rows
from evenhand_core.training.model import Model, Outputs
from evenhand_core.training.scorecard import POINTS, Scorecard
from evenhand_core.training.shift import Finding, ShiftCheck

_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Predicted:
    rows: int
    positive: int
    findings: tuple[Finding, ...]
    """How the columns differ from those of training."""

    @property
    def warnings(self) -> list[str]:
        return [finding.text for finding in self.findings]


def with_job_markers(model: Model, options: ReadOptions) -> ReadOptions:
    return options.also_missing(model.encoding.job.missing)


class Batch(NamedTuple):
    table: Table
    """With a column for every input."""
    rows: Rows
    outputs: Outputs


class Scorer:
    """Scores batches, and counts what it has seen."""

    def __init__(self, model: Model, *, allow_shift: bool = False) -> None:
        self._model, self._allow_shift = model, allow_shift
        self._check, self._decided = ShiftCheck(model.encoding, model.profiles), np.zeros(2, int)

    def batches(self, data: Source, options: ReadOptions, also: Sequence[str] = ()) -> Iterator[Batch]:
        """Yield each batch with its outputs. `also` names more columns that `data` must have.

        A table that has shifted is refused after its last batch, so use no output before then.
        """
        model, name = self._model, "The table"
        expected = [*model.required_inputs, *also]
        for table in read_batches(
            data, with_job_markers(model, options), expect=expected, keep_blank_rows=True
        ):
            inputs, name = model.as_trained(table), table.name
            rows = model.encoding.encode(inputs, np.float64)
            # The products are small, so more threads only spin, on the core that is reading the next batch.
            with _thread_pools().limit(limits=1, user_api="blas"):
                outputs = model.outputs(rows)
            self._check.add(inputs)
            self._decided += np.bincount(outputs.decisions, minlength=2)
            yield Batch(with_blank_columns(table, model.encoding.job.inputs), rows, outputs)
        self._check.conclude(name, allow_shift=self._allow_shift)

    def summary(self) -> Predicted:
        return Predicted(int(self._decided.sum()), int(self._decided[1]), tuple(self._check.findings()))


def predict_file(
    model: Model,
    data: Source,
    out: Path,
    options: ReadOptions,
    copy: Sequence[str] = (),
    *,
    reasons: int | None = None,
    allow_shift: bool = False,
) -> Predicted:
    """Write one row for each row of `data`, in order, with up to `reasons` for each unwanted decision."""
    if reasons is not None:
        require_reasons(model, reasons)

    def written(batch: Batch) -> dict[str, Values]:
        outputs = _columns(model, batch, reasons)
        if taken := [name for name in copy if fold(name) in outputs]:
            raise InputError(
                f"The column {taken[0]!r} cannot be copied, since the output has one of that name."
            )
        return {name: batch.table.column(name) for name in copy} | outputs

    scorer = Scorer(model, allow_shift=allow_shift)
    write_csv(out, map(written, scorer.batches(data, options, copy)))
    return scorer.summary()


def _columns(model: Model, batch: Batch, reasons: int | None) -> dict[str, Values]:
    outputs = batch.outputs
    columns: dict[str, Values] = {
        "prediction": outputs.decisions.astype(np.int8),
        "score": outputs.scores.astype(np.float32),
        "model": model.id,
    }
    if (probabilities := outputs.probabilities) is not None:
        columns["probability"] = probabilities.astype(np.float32)
    if isinstance(model.family, Scorecard):
        columns["points"] = (POINTS * outputs.logits).astype(np.float32)
    if reasons:
        found = Reasons.of(model, batch.table, batch.rows, outputs.decisions, reasons)
        columns |= {f"reason_{place + 1}": found.in_words(place) for place in range(reasons)}
    return columns
