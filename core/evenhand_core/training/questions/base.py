"""What every question has: a message, and an answer whose named parts travel as one vector."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from google.protobuf.message import Message

from evenhand_core.errors import EvenhandError
from evenhand_core.training import Floats
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.family import family_of, to_bytes
from evenhand_core.training.job import TrainJob
from evenhand_proto.v1.questions_pb2 import SiteQuestion

Answer = TypeVar("Answer", bound=NamedTuple)


@dataclass(frozen=True, eq=False)
class Question(ABC, Generic[Answer]):
    """It carries all that a site needs, so a restarted site has nothing to catch up on."""

    kind: ClassVar[str]
    """Its field in the SiteQuestion message."""
    encoding: Encoding

    @property
    def job(self) -> TrainJob:
        return self.encoding.job

    @abstractmethod
    def zeros(self) -> Answer:
        """Return an answer of zeros, which fixes each part's shape, and whether it holds counts."""

    @abstractmethod
    def body(self) -> Message:
        """Write the part of the message that is this kind's own."""

    @classmethod
    @abstractmethod
    def from_body(cls, encoding: Encoding, body: Any) -> Self:
        """Read what `body` wrote."""

    def to_message(self) -> SiteQuestion:
        message = SiteQuestion(job=self.encoding.job_message, knots=self.encoding.knots_message())
        own = getattr(message, self.kind)
        own.SetInParent()
        own.MergeFrom(self.body())
        return message

    @property
    def length(self) -> int:
        return sum(part.size for part in self.zeros())

    def pack(self, answer: Answer) -> Floats:
        """Lay one site's answer out as the vector that is summed."""
        if list(map(np.shape, answer)) != list(map(np.shape, self.zeros())):
            raise EvenhandError(f"The answer to the question {self.kind} does not have its stated shape.")
        return np.concatenate(list(map(np.ravel, answer)), dtype=np.float64)

    def unpack(self, total: Floats) -> Answer:
        """Give the sum of packed answers its named parts again."""
        zeros = self.zeros()
        pieces = np.split(total, np.cumsum([part.size for part in zeros])[:-1])
        return zeros._make(
            piece.astype(part.dtype).reshape(part.shape) for piece, part in zip(pieces, zeros, strict=True)
        )


@dataclass(frozen=True, eq=False)
class AboutModels(Question[Answer]):
    """A question about a stack of finished models. Each part of its answer has one line for each model."""

    weights: Floats

    def body(self) -> Message:
        message: Any = getattr(SiteQuestion(), self.kind)
        message.weights = to_bytes(self.weights)
        return message  # type: ignore[no-any-return]

    @classmethod
    def from_body(cls, encoding: Encoding, body: Any) -> Self:
        return cls(encoding, family_of(encoding).stack_from(body.weights))
