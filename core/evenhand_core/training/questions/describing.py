"""The questions before training, about the rows themselves."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import census_shape
from evenhand_core.training.encoding import Encoding, knots_from
from evenhand_core.training.family import to_bytes
from evenhand_core.training.people import Recurrence
from evenhand_core.training.questions.base import Question, copies_from
from evenhand_proto.v1 import questions_pb2 as pb
from evenhand_proto.v1.training_pb2 import Knots


class Bins(NamedTuple):
    counts: Ints
    """Shape (numeric columns, most edges): the training rows from each edge up to the next, then zeros."""
    repeats_of_edge: Ints
    """Those that equal the edge, where a site has several. They tell one common value from a narrow range."""


@dataclass(frozen=True, eq=False)
class Histograms(Question[Bins]):
    kind = "histograms"
    edges: tuple[tuple[float, ...], ...]
    """For each numeric column, rising."""

    def zeros(self) -> Bins:
        return Bins(*np.zeros((2, len(self.edges), max(map(len, self.edges))), np.int64))

    def body(self) -> pb.Histograms:
        return pb.Histograms(edges=Knots(columns=[Knots.Column(values=values) for values in self.edges]))

    @classmethod
    def from_body(cls, encoding: Encoding, body: pb.Histograms) -> Self:
        return cls(encoding, knots_from(body.edges))


class Population(NamedTuple):
    training: Ints
    """The census of both halves."""
    later: Ints
    training_recurrence: Recurrence
    later_recurrence: Recurrence
    usage: Floats
    """Shape (2, slots): the training rows' weight in each slot, for FACE's first group and for the rest."""
    without_label: Ints
    sites_lacking: Ints
    """For each input, the sites that have no value of it."""


@dataclass(frozen=True, eq=False)
class Census(Question[Population]):
    kind = "census"

    def zeros(self) -> Population:
        return Population(
            training=np.zeros(census_shape(self.job), np.int64),
            later=np.zeros(census_shape(self.job), np.int64),
            training_recurrence=Recurrence.zeros(),
            later_recurrence=Recurrence.zeros(),
            usage=np.zeros((2, self.encoding.width)),
            without_label=np.zeros((), np.int64),
            sites_lacking=np.zeros(len(self.job.columns), np.int64),
        )

    def body(self) -> pb.Census:
        return pb.Census()

    @classmethod
    def from_body(cls, encoding: Encoding, body: pb.Census) -> Self:
        return cls(encoding)


class Objections(NamedTuple):
    sites: Ints


@dataclass(frozen=True, eq=False)
class Conformity(Question[Objections]):
    """Whether a site finds its units or its label unlike the other sites'."""

    kind = "conformity"
    copies: Floats
    """One briefly trained model."""
    usage: Floats
    """The federation's use of each numeric slot."""

    def zeros(self) -> Objections:
        return Objections(np.zeros((), np.int64))

    def body(self) -> pb.Conformity:
        return pb.Conformity(weights=to_bytes(self.copies), usage=self.usage)

    @classmethod
    def from_body(cls, encoding: Encoding, body: pb.Conformity) -> Self:
        return cls(encoding, copies_from(encoding, body.weights), np.array(body.usage))
