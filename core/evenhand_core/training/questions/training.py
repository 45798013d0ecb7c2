"""The question of one round of training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.family import family_of, to_bytes
from evenhand_core.training.questions.base import Question, copies_from
from evenhand_proto.v1 import questions_pb2 as pb


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to train for a round."""

    start: Floats
    """Both copies, in the shape (2, size)."""
    learning_rate: float
    gains: Floats
    """For each cell of the census, what deciding "positive" gains."""
    prior_scale: float = 1
    """The strength of the family's prior, as a multiple of its usual one."""
    agnostic: pb.Agnostic | None = None
    fairfed: pb.FairFed | None = None


class Updates(NamedTuple):
    weighted_changes: Floats
    """Shape (candidates, 2, size): the change in each copy, times the site's weight for it."""
    site_weights: Floats

    def applied_to(self, candidates: Sequence[Candidate]) -> list[Floats]:
        """Return each candidate's copies after the average change."""
        changes = self.weighted_changes / np.maximum(self.site_weights, 1e-6)[..., None]
        return [
            (it.start + change).astype(np.float32) for it, change in zip(candidates, changes, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Train(Question[Updates]):
    kind = "train"
    round: int
    federation_rows: int
    federation_people: float
    usage: Floats
    """How many of the federation's people stand behind each slot, which centres the inputs."""
    candidates: Sequence[Candidate]
    oversample: bool = False
    """For FF-SMOTE."""

    def zeros(self) -> Updates:
        count = len(self.candidates)
        return Updates(np.zeros((count, 2, family_of(self.encoding).size)), np.zeros((count, 2)))

    def body(self) -> pb.Train:
        starts = {id(it.start): it.start for it in self.candidates}  # Candidates often share one.
        candidates = [
            pb.Candidate(
                start=list(starts).index(id(it.start)),
                learning_rate=it.learning_rate,
                gains=it.gains,
                prior_scale=it.prior_scale,
                agnostic=it.agnostic,
                fairfed=it.fairfed,
            )
            for it in self.candidates
        ]
        return pb.Train(
            round=self.round,
            rows=self.federation_rows,
            people=self.federation_people,
            usage=self.usage,
            starts=to_bytes(np.stack(list(starts.values()))),
            candidates=candidates,
            oversample=self.oversample,
        )

    @classmethod
    def from_body(cls, encoding: Encoding, body: pb.Train) -> Self:
        starts = list(copies_from(encoding, body.starts))
        candidates = [
            Candidate(
                starts[it.start],
                it.learning_rate,
                np.array(it.gains),
                it.prior_scale,
                it.agnostic if it.HasField("agnostic") else None,
                it.fairfed if it.HasField("fairfed") else None,
            )
            for it in body.candidates
        ]
        return cls(
            encoding, body.round, body.rows, body.people, np.array(body.usage), candidates, body.oversample
        )
