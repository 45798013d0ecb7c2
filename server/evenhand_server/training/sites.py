"""The federation in a method's own terms: train these candidates, and measure these models."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import PARTS, TRAINING, VALIDATION, census_shape
from evenhand_core.training.encoding import BLOCK, Encoding
from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import class_rates
from evenhand_core.training.model import to_bytes
from evenhand_core.training.network import Network, Ramps
from evenhand_core.training.result import Point
from evenhand_proto.v1 import questions_pb2 as pb
from evenhand_server.training.federation import Federation
from evenhand_server.training.knots import find_knots
from evenhand_server.training.problem import Problem

_VALUES_PER_QUESTION = 1_000_000
_MODELS_PER_QUESTION = 32  # Bounds a site's memory, which holds one logit for each model and row.


@dataclass(frozen=True, eq=False)
class Attempt:
    """One round of training from `start`. `baseline` holds more fields of the Candidate message."""

    start: Floats
    learning_rate: float
    gains: Floats
    baseline: dict[str, Any] | None = None


@dataclass(frozen=True, eq=False)
class Measured:
    """Training weights, and how they do. The gap and moments are on training and validation rows together."""

    weights: Floats
    tables: Ints
    moments: Floats
    point: Point

    @property
    def gap(self) -> float:
        return self.point.gap

    @property
    def utility(self) -> float:
        return self.point.utility


class Sites:
    """Agrees on the encoding and takes the census when it is made."""

    def __init__(self, federation: Federation, job: TrainJob) -> None:
        self.federation, self.job = federation, job
        self.encoding = Encoding(job, find_knots(federation, job))
        self.network = Network(self.encoding.width)
        self.table_shape = (*census_shape(job), 2)
        self._job, self._knots = job.to_message(), self.encoding.knots_message()
        cells = len(PARTS) * math.prod(census_shape(job))
        total = self.total(cells + 2 * self.encoding.width + 1, census=pb.Census())
        self.problem = Problem(job, total[:cells].astype(np.int64).reshape(-1, *census_shape(job)))
        self.usage, self.without_label = total[cells:-1].reshape(2, -1), int(total[-1])
        self._numeric_usage = self.usage.sum(0)[: len(self.encoding.knots) * BLOCK].astype(np.float32)
        self.ramps = Ramps.centred_on(self.encoding, self._numeric_usage.astype(np.float64))
        self.training_rows = int(self.problem.censuses[TRAINING].sum())
        self.round = 0

    def total(self, length: int, **kind: Any) -> Floats:
        return self.federation.total(pb.SiteQuestion(job=self._job, knots=self._knots, **kind), length)

    def about(
        self, weights: Sequence[Floats], length: int, kind: Callable[[bytes], dict[str, Any]]
    ) -> Floats:
        """Shape (models, length): the summed answer to one kind of question about each model."""
        stacks = (self.ramps.finished(np.stack(weights[batch])) for batch in self._batches(len(weights)))
        return np.vstack(
            [self.total(len(it) * length, **kind(to_bytes(it))).reshape(-1, length) for it in stacks]
        )

    def train(self, attempts: Sequence[Attempt], *, oversample: bool = False) -> list[Floats]:
        """One round of federated averaging for each attempt."""
        self.round += 1
        ends = []
        for batch in self._batches(len(attempts)):
            starts = list({id(it.start): it.start for it in attempts[batch]}.values())
            candidates = [
                pb.Candidate(
                    start=list(map(id, starts)).index(id(it.start)),
                    learning_rate=it.learning_rate,
                    gains=it.gains,
                    **(it.baseline or {}),
                )
                for it in attempts[batch]
            ]
            question = pb.Train(
                round=self.round,
                rows=self.training_rows,
                usage=self._numeric_usage,
                starts=to_bytes(np.stack(starts)),
                candidates=candidates,
                oversample=oversample,
            )
            totals = self.total(len(candidates) * (self.network.size + 1), train=question).reshape(
                len(candidates), -1
            )
            ends += [
                (it.start + total[:-1] / max(total[-1], 1e-6)).astype(np.float32)
                for it, total in zip(attempts[batch], totals, strict=True)
            ]
        return ends

    def measure(self, weights: Sequence[Floats], origins: Sequence[dict[str, Any]]) -> list[Measured]:
        """`origins` holds, for each model, the fields of its `Point` that say where it came from."""
        totals = self.about(
            weights, 2 * math.prod(self.table_shape), lambda it: {"measure": pb.Measure(weights=it)}
        )
        measured = []
        for model, total, origin in zip(weights, totals, origins, strict=True):
            tables = total.astype(np.int64).reshape(2, *self.table_shape)
            point = Point(
                round=self.round,
                balanced_accuracy=class_rates(tables[VALIDATION]).mean(),
                utility=self.problem.utility(tables[VALIDATION]),
                gap=self.problem.gap(tables.sum(0)),
                **origin,
            )
            measured.append(Measured(model, tables, self.problem.moments(tables.sum(0)), point))
        return measured

    def _batches(self, count: int) -> list[slice]:
        size = int(np.clip(_VALUES_PER_QUESTION // self.network.size, 1, _MODELS_PER_QUESTION))
        return [slice(start, start + size) for start in range(0, count, size)]
