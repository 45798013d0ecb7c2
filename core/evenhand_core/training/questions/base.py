"""What every question has: a message, and an answer whose named parts travel as one vector."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from google.protobuf.message import Message

from evenhand_core.errors import EvenhandError
from evenhand_core.training import Floats
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.family import family_of, to_bytes
from evenhand_core.training.job import TrainJob
from evenhand_proto.v1.questions_pb2 import Copies, SiteQuestion

Answer = TypeVar("Answer", bound=NamedTuple)
"""A named tuple of arrays, or of further named tuples."""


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
        return sum(array.size for array in _arrays(self.zeros()))

    def pack(self, answer: Answer) -> Floats:
        """Lay one site's answer out as the vector that is summed."""
        arrays = _arrays(answer)
        if list(map(np.shape, arrays)) != list(map(np.shape, _arrays(self.zeros()))):
            raise EvenhandError(f"The answer to the question {self.kind} does not have its stated shape.")
        return np.concatenate(list(map(np.ravel, arrays)), dtype=np.float64)

    def unpack(self, total: Floats) -> Answer:
        """Give the sum of packed answers its named parts again."""
        zeros = self.zeros()
        pieces = iter(np.split(total, np.cumsum([array.size for array in _arrays(zeros)])))
        return combined(lambda zero: next(pieces).astype(zero.dtype).reshape(zero.shape), zeros)


@dataclass(frozen=True, eq=False)
class AboutCopies(Question[Answer]):
    """A question about models in training. Each part of its answer has one line for each model."""

    copies: Floats
    """Finished weights, in the shape (models, 2, size)."""

    def body(self) -> Message:
        return Copies(weights=to_bytes(self.copies))

    @classmethod
    def from_body(cls, encoding: Encoding, body: Any) -> Self:
        return cls(encoding, copies_from(encoding, body.weights))


def copies_from(encoding: Encoding, content: bytes) -> Floats:
    stack = family_of(encoding).stack_from(content)
    return stack.reshape(-1, 2, stack.shape[1])


def combined(combine: Callable[..., Any], *answers: Answer) -> Answer:
    """Build one answer by calling `combine` on the answers' corresponding arrays, in order."""
    return answers[0]._make(
        combined(combine, *parts) if isinstance(parts[0], tuple) else combine(*parts)
        for parts in zip(*answers, strict=True)
    )


def _arrays(answer: tuple[Any, ...]) -> list[Any]:
    return [array for part in answer for array in (_arrays(part) if isinstance(part, tuple) else [part])]
