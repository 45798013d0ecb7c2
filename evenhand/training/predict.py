"""Decisions for a file of any length, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.tables import ReadOptions, Source, fold, read_batches, write_csv
from evenhand_core.tables.writing import Values
from evenhand_core.training.encoding import OTHER
from evenhand_core.training.model import Model
from evenhand_core.training.network import sigmoid

OUTPUTS = ("prediction", "score", "model")


@dataclass(frozen=True)
class Predicted:
    rows: int
    positive: int
    unfamiliar: dict[str, float]
    """The columns in which over a fifth of the values are none of the model's categories, with that share."""


def with_job_markers(model: Model, options: ReadOptions) -> ReadOptions:
    return replace(options, missing=(*options.missing, *model.encoding.job.missing))


def predict_file(
    model: Model, data: Source, out: Path, options: ReadOptions, copy: Sequence[str] = ()
) -> Predicted:
    """Write one row for each row of `data`, in order."""
    if taken := [name for name in copy if fold(name) in OUTPUTS]:
        raise InputError(f"The column {taken[0]!r} cannot be copied, since the output has one of that name.")
    encoding = model.encoding
    names = [column.name for column in encoding.job.columns if column.kind == "category"]
    other_slots = np.array([encoding.spans[name][OTHER] for name in names], np.int32)
    others, decided = np.zeros(len(names), int), np.zeros(2, int)

    def batches() -> Iterator[dict[str, Values]]:
        for table in read_batches(
            data, with_job_markers(model, options), expect=[*encoding.job.inputs, *copy]
        ):
            rows = model.encode(table)
            logits = model.logits(rows)
            decisions = (logits > 0).astype(np.int8)
            others[:] += np.count_nonzero(rows.slots[:, 2 * len(encoding.knots) :] == other_slots, axis=0)
            decided[:] += np.bincount(decisions, minlength=2)
            outputs: list[Values] = [decisions, sigmoid(logits).astype(np.float32), [model.id] * table.rows]
            yield {name: table.column(name) for name in copy} | dict(zip(OUTPUTS, outputs, strict=True))

    write_csv(out, batches())
    shares = zip(names, (others / decided.sum()).tolist(), strict=True)
    return Predicted(
        int(decided.sum()), int(decided[1]), {name: share for name, share in shares if share > 0.2}
    )
