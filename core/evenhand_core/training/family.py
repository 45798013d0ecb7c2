"""A model family: all that training, scoring and export need to know about one kind of classifier.

Weights are flat float32 vectors. A *stack* of them has the shape (models, size), and a family runs all the
models of a stack on the same rows at once.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from evenhand_core.errors import InputError
from evenhand_core.training import Floats, Mask
from evenhand_core.training.design import Design, Sliceable
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.settings import FAMILIES

THRESHOLD = 0.0
"""Every family decides "positive" where its logit is above this."""


class Batch(NamedTuple):
    """One step of gradient descent. The first half of the stack sees other rows than the second."""

    rows: Design
    gains: Floats
    """Shape (models, rows): what deciding "positive" gains on each row, with a mean size of about one."""
    penalty: Callable[[Floats], Floats] | None = None
    """From the logits to a further gradient for each."""


@dataclass(frozen=True, eq=False)
class LocalStep:
    """What one site trains on in one round, for a stack of models."""

    batches: Sequence[Batch]
    learning_rates: Floats
    prior_scales: Floats
    """For each model, the strength of the family's prior as a multiple of its usual one."""
    usage: Floats
    """How many of the federation's people stand behind each slot."""
    federation_people: float
    """How many independent people the federation's rows are worth. A prior should fade as they grow."""


class Graph(Protocol):
    """An ONNX graph under construction, whose values have one line for each row."""

    def add(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Append an operator and return its output's name. An input is a value's name, or a constant."""

    def encoded_times(self, table: Floats) -> str:
        """Append the product of the encoded rows and a (slots, outputs) table, and return its name."""


class Family(Protocol):
    """Inherit from it, and list the class in `settings.FAMILIES`."""

    encoding: Encoding
    description: str
    """For the model card."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        """Name the tensors of a model's file, in the order in which they make up its weights."""

    def initial(self, seed: int) -> Floats:
        """Return the weights that training starts from."""

    def train_locally(self, starts: Floats, step: LocalStep) -> Floats:
        """Return the stack that one round on one site's rows leads to."""

    def with_offsets(self, weights: Floats, offsets: Sequence[float]) -> list[Floats]:
        """Return the stack with each offset added to its logits, or nothing if this family cannot do that."""
        return []

    def finished(self, weights: Floats, usage: Floats) -> Floats:
        """Turn a stack in training's own coordinates into one that `logits` takes."""
        return weights

    def logits(self, weights: Floats, rows: Sliceable) -> Floats:
        """Score rows with a finished stack, in the shape (models, rows)."""

    def logits_of_copies(self, copies: Floats, rows: Sliceable) -> Floats:
        """Score rows with each pair's mean, first copy and second copy, in the shape (3, models, rows)."""
        stack = np.concatenate([copies.mean(1), copies[:, 0], copies[:, 1]])
        return self.logits(stack, rows).reshape(3, len(copies), len(rows))

    def export_logits(self, weights: Floats, graph: Graph) -> str:
        """Append `logits` for one finished model to the graph, in the shape (rows, 1)."""

    @cached_property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def tensors(self, weights: Floats) -> list[Floats]:
        """Return views into one model or a stack, in the order of `shapes`."""
        return [weights[..., part].reshape(weights.shape[:-1] + shape) for part, shape in self._layout]

    @cached_property
    def _layout(self) -> list[tuple[slice, tuple[int, ...]]]:
        ends = accumulate(map(math.prod, self.shapes.values()), initial=0)
        return list(zip(starmap(slice, pairwise(ends)), self.shapes.values(), strict=True))

    def stack_from(self, content: bytes) -> Floats:
        """Read and check the bytes of `to_bytes`."""
        if not content or len(content) % (4 * self.size):
            raise InputError("The weights do not fit the job's columns.")
        weights = np.frombuffer(content, "<f4").reshape(-1, self.size)
        if not np.isfinite(weights).all():
            raise InputError("The weights hold NaN or infinity.")
        return weights


def family_of(encoding: Encoding) -> Family:
    """Return the family that the job names."""
    family: Family = resolve_name(FAMILIES[encoding.job.family])(encoding)
    return family


def decide(logits: Floats) -> Mask:
    return logits > THRESHOLD


def to_bytes(weights: Floats) -> bytes:
    return weights.astype("<f4", copy=False).tobytes()


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)
