"""A community's generator: its stored format, the checks on it, and its forward pass."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, deserialize

from evenhand_core.errors import InputError
from evenhand_core.planning.format1 import format_1_shapes, format_1_totals
from evenhand_core.planning.noisy import Floats, Noisy
from evenhand_core.planning.question import Question
from evenhand_core.planning.variables import variables_of

FORMAT_VERSION = 2
LATENTS = 128

_SPARE_BYTES = 64 * 1024
_MAX_RESIDENTS = 1e13
_MAX_WEIGHT = 1e3
_TOTALS = ("population", "need", "counts", "table")


@dataclass(frozen=True)
class Network:
    """Generates a resident by drawing a latent, and then each variable from that latent's softmax."""

    latent_shares: Floats
    probabilities: Sequence[Floats]
    """For each variable, of shape (latents, categories)."""

    @classmethod
    def from_logits(cls, logits: Floats, categories: Sequence[int]) -> "Network":
        """Run the network on every latent. `logits` has a column for each category of each variable."""
        parts = np.split(logits.astype(float), np.cumsum(categories)[:-1], axis=1)
        odds = [np.exp(part - part.max(axis=1, keepdims=True)) for part in parts]
        return cls(np.full(len(logits), 1 / len(logits)), [it / it.sum(axis=1, keepdims=True) for it in odds])

    def table(self, variables: Sequence[int]) -> Floats:
        """Give the exact share of generated residents in each cell, with an axis for each variable."""
        *earlier, last = parts = [self.probabilities[index] for index in variables]
        joint = self.latent_shares[:, None]
        for part in earlier:
            joint = (joint[:, :, None] * part[:, None, :]).reshape(len(part), -1)
        return (joint.T @ last).reshape([part.shape[1] for part in parts])


@dataclass(frozen=True)
class Generator:
    """All that leaves a community: a network, and the noisy totals that it stands for."""

    network: Network
    totals: Mapping[str, Noisy]
    """The `population`; its `need`, in poverty lines; a formula's `counts`; a `table` of group by income."""
    epsilon: float
    """What was spent on all the releases behind it."""
    effective_epsilon: float
    """The ε of one release whose totals would be as precise as these."""
    misfit: float
    """How far the network is from the residents: a noisy mean total variation over tables of attributes."""
    sha256: str = ""
    """Of its bytes, as the community's audit log has it."""


def generator_bytes(
    logits: Floats, totals: Mapping[str, Noisy], epsilon: float, effective_epsilon: float, misfit: float
) -> bytes:
    numbers = {"version": [FORMAT_VERSION], "epsilon": [epsilon, effective_epsilon], "misfit": [misfit]}
    tensors = {name: np.array(values, float) for name, values in numbers.items()}
    tensors |= {name: totals[name].stacked() for name in _TOTALS} | {"logits": logits.astype(float)}
    return safetensors.numpy.save({name: np.ascontiguousarray(it) for name, it in tensors.items()})


def max_generator_bytes(question: Question) -> int:
    return _SPARE_BYTES + 8 * sum(int(np.prod(shape)) for shape in _shapes(question).values())


def read_generator(content: bytes, question: Question, community: str) -> Generator:
    """Parse untrusted bytes of either format, checking their size, shapes and values."""

    def refused(reason: str) -> InputError:
        return InputError(f"The generator of {community!r} is refused: {reason}.")

    if len(content) > (limit := max_generator_bytes(question)):
        raise refused(f"it is larger than {limit:,} bytes")
    try:
        stored = dict(deserialize(content))  # type: ignore[no-untyped-call]
    except SafetensorError:
        raise refused("it is not a whole safetensors file") from None
    version = 1 if "residents" in stored and not (question.counts or question.attributes) else FORMAT_VERSION
    shapes = format_1_shapes(question) if version == 1 else _shapes(question)
    if {name: (tensor["dtype"], tensor["shape"]) for name, tensor in stored.items()} != {
        name: ("F64", shape) for name, shape in shapes.items()
    }:
        raise refused("its tensors do not have the names, types and shapes that this job needs")

    tensors: dict[str, Floats] = safetensors.numpy.load(content)
    if tensors["version"][0] != version:
        raise refused(f"its format is not version {version}")
    people = {name: tensors[name] for name in (("residents",) if version == 1 else _TOTALS)}
    if not all((np.abs(it) <= _MAX_WEIGHT).all() for name, it in tensors.items() if name not in people):
        raise refused("its weights are not all finite and of ordinary size")
    if not all((np.abs(it) <= _MAX_RESIDENTS).all() for it in people.values()) or _has_bad_sign(tensors):
        raise refused("its numbers of residents are impossible")
    generator = _from_format_1(tensors, question) if version == 1 else _from_tensors(tensors, question)
    return replace(generator, sha256=hashlib.sha256(content).hexdigest())


def _has_bad_sign(tensors: Mapping[str, Floats]) -> bool:
    """Noise may make a total negative, but not its deviation, and format 1 has no negative residents."""
    if "residents" in tensors:
        return bool(tensors["residents"].min() < 0 or not tensors["residents"].any())
    sizes = [*(tensors[name][1] for name in _TOTALS), tensors["epsilon"], tensors["misfit"]]
    return any((it < 0).any() for it in sizes)


def _shapes(question: Question) -> dict[str, list[int]]:
    groups, bands, *_ = categories = [it.categories for it in variables_of(question)]
    numbers = {"version": [1], "epsilon": [2], "misfit": [1], "logits": [LATENTS, sum(categories)]}
    return numbers | {
        "population": [2],
        "need": [2],
        "counts": [2, len(question.counts)],
        "table": [2, groups, bands],
    }


def _from_tensors(tensors: Mapping[str, Floats], question: Question) -> Generator:
    network = Network.from_logits(tensors["logits"], [it.categories for it in variables_of(question)])
    totals = {name: Noisy.unstacked(tensors[name]) for name in _TOTALS}
    epsilon, effective_epsilon = tensors["epsilon"].tolist()
    return Generator(network, totals, epsilon, effective_epsilon, float(tensors["misfit"][0]))


def _from_format_1(tensors: Mapping[str, Floats], question: Question) -> Generator:
    """Restate the perceptron as a network with one latent for each group."""
    totals = format_1_totals(tensors, question)
    table = totals["table"].values + 1e-12  # An empty group still needs incomes that add up to 1.
    groups = table.sum(axis=1)
    network = Network(
        groups / groups.sum(), [np.eye(len(table)), table / groups[:, None], np.ones((len(table), 1))]
    )
    # Its table was not kept, so a further release has nothing to add to.
    return Generator(network, totals, 0 if question.no_privacy else question.epsilon, 0, 0)
