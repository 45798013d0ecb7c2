"""The question of one round of training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.family import family_of, to_bytes
from evenhand_core.training.questions.base import Question
from evenhand_proto.v1 import questions_pb2 as pb


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to train for a round."""

    start: Floats
    learning_rate: float
    gains: Floats
    """For each cell of the census, what deciding "positive" gains."""
    agnostic: pb.Agnostic | None = None
    fairfed: pb.FairFed | None = None


class Updates(NamedTuple):
    weighted_changes: Floats
    """Shape (candidates, size): the change in each candidate's weights, times the site's weight."""
    site_weights: Floats


@dataclass(frozen=True, eq=False)
class Train(Question[Updates]):
    kind = "train"
    round: int
    federation_rows: int
    usage: Floats
    """The federation's total weight in each numeric slot, which centres the inputs."""
    candidates: Sequence[Candidate]
    oversample: bool = False
    """For FF-SMOTE."""

    def zeros(self) -> Updates:
        count = len(self.candidates)
        return Updates(np.zeros((count, family_of(self.encoding).size)), np.zeros(count))

    def body(self) -> pb.Train:
        starts = {id(it.start): it.start for it in self.candidates}  # Candidates often share one.
        candidates = [
            pb.Candidate(
                start=list(starts).index(id(it.start)),
                learning_rate=it.learning_rate,
                gains=it.gains,
                agnostic=it.agnostic,
                fairfed=it.fairfed,
            )
            for it in self.candidates
        ]
        return pb.Train(
            round=self.round,
            rows=self.federation_rows,
            usage=self.usage,
            starts=to_bytes(np.stack(list(starts.values()))),
            candidates=candidates,
            oversample=self.oversample,
        )

    @classmethod
    def from_body(cls, encoding: Encoding, body: pb.Train) -> Self:
        starts = list(family_of(encoding).stack_from(body.starts))
        candidates = [
            Candidate(
                starts[it.start],
                it.learning_rate,
                np.array(it.gains),
                it.agnostic if it.HasField("agnostic") else None,
                it.fairfed if it.HasField("fairfed") else None,
            )
            for it in body.candidates
        ]
        return cls(encoding, body.round, body.rows, np.array(body.usage), candidates, body.oversample)
