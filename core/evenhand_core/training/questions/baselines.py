"""The questions that only Agnostic-Fair and FairFed ask."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.family import family_of, to_bytes
from evenhand_core.training.questions.base import AboutModels, Question
from evenhand_proto.v1 import questions_pb2 as pb

KERNELS = 200


class KernelSums(NamedTuple):
    """Each has the shape (models, kernels), and sums a term over the training rows, times the kernel."""

    loss: Floats
    weight: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class KernelTotals(AboutModels[KernelSums]):
    kind = "kernel_totals"
    gains: Floats
    first_group_share: float

    def zeros(self) -> KernelSums:
        return KernelSums(*np.zeros((3, len(self.weights), KERNELS)))

    def body(self) -> pb.KernelTotals:
        return pb.KernelTotals(weights=to_bytes(self.weights), gains=self.gains, share=self.first_group_share)

    @classmethod
    def from_body(cls, encoding: Encoding, body: pb.KernelTotals) -> Self:
        return cls(encoding, family_of(encoding).stack_from(body.weights), np.array(body.gains), body.share)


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
