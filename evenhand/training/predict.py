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
from evenhand_core.training.model import Model, Outputs
from evenhand_core.training.shift import Finding, ShiftCheck

OUTPUTS = ("prediction", "score", "model")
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


class Scorer:
    """Scores batches, and counts what it has seen."""

    def __init__(self, model: Model, *, allow_shift: bool = False) -> None:
        self._model, self._allow_shift = model, allow_shift
        self._check, self._decided = ShiftCheck(model.encoding, model.profiles), np.zeros(2, int)

    def batches(
        self, data: Source, options: ReadOptions, also: Sequence[str] = ()
    ) -> Iterator[tuple[Table, Outputs]]:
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
            yield table, outputs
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
    allow_shift: bool = False,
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

    scorer = Scorer(model, allow_shift=allow_shift)
    write_csv(out, starmap(written, scorer.batches(data, options, copy)))
    return scorer.summary()
