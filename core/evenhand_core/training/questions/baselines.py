"""The questions that only Agnostic-Fair and FairFed ask."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.family import to_bytes
from evenhand_core.training.questions.base import AboutCopies, Question, copies_from
from evenhand_proto.v1 import questions_pb2 as pb

KERNELS = 200


class KernelSums(NamedTuple):
    """Each has the shape (models, kernels), and sums a term over each copy's own half, times the kernel."""

    loss: Floats
    weight: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class KernelTotals(AboutCopies[KernelSums]):
    kind = "kernel_totals"
    gains: Floats
    first_group_share: float

    def zeros(self) -> KernelSums:
        return KernelSums(*np.zeros((3, len(self.copies), KERNELS)))

    def body(self) -> pb.KernelTotals:
        return pb.KernelTotals(weights=to_bytes(self.copies), gains=self.gains, share=self.first_group_share)

    @classmethod
    def from_body(cls, encoding: Encoding, body: pb.KernelTotals) -> Self:
        return cls(encoding, copies_from(encoding, body.weights), np.array(body.gains), body.share)


class Deviations(NamedTuple):
    distances: Floats
    """For each model, how far the site's gap is from the federation's."""


@dataclass(frozen=True, eq=False)
class LocalDeviation(Question[Deviations]):
    kind = "local_deviation"
    models: Sequence[pb.LocalDeviation.Model]

    def zeros(self) -> Deviations:
        return Deviations(np.zeros(len(self.models)))

    def body(self) -> pb.LocalDeviation:
        return pb.LocalDeviation(models=self.models)

    @classmethod
    def from_body(cls, encoding: Encoding, body: pb.LocalDeviation) -> Self:
        return cls(encoding, body.models)
