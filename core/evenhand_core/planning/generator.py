"""A community's generator: its stored format, the checks on it, and a forward pass that needs no torch."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, deserialize

from evenhand_core.errors import InputError
from evenhand_core.planning.grid import TOP_INCOME, Floats

FORMAT_VERSION = 1
MAX_GENERATOR_BYTES = 64 * 1024
SAMPLES = 4096
"""Residents generated for each group."""

_MAX_RESIDENTS = 1e10
_MAX_WEIGHT = 1e3


def layer_sizes(groups: int) -> tuple[int, ...]:
    """The inputs are one latent number and the group, one-hot. The output is `to_scale(income)`."""
    return (1 + groups, 32, 32, 1)


def to_scale(income: Floats) -> Floats:
    """The public scale on which the networks see income, given in poverty lines."""
    return np.log1p(3 * income)


def latent_grid(samples: int) -> Floats:
    """A stratified sample of the logistic latent: the middle of each of `samples` equally likely slices."""
    rank = (np.arange(samples) + 0.5) / samples
    latent: Floats = np.log(rank / (1 - rank)) / 2
    return latent


@dataclass(frozen=True)
class Generator:
    """All that leaves a community."""

    residents: Floats
    """Shape (groups, 2): how many residents have an income figure, and how many have none."""
    layers: tuple[tuple[Floats, Floats], ...]
    """Weights of shape (inputs, outputs) and biases, with ReLU between layers."""

    def outputs(self) -> Floats:
        """The network's raw output for `SAMPLES` residents of each group."""
        (first, bias), *later = self.layers
        values: Floats = latent_grid(SAMPLES)[:, None] * first[0] + (first[1:, None] + bias)
        for weight, bias in later:
            values = np.maximum(values, 0) @ weight + bias
        return np.squeeze(values, axis=-1)

    def incomes(self) -> Floats:
        """Generated incomes in poverty lines, of shape (groups, SAMPLES)."""
        return from_scale(self.outputs())

    def need(self, incomes: Floats) -> float:
        """The community's total shortfall in poverty lines, given its generated `incomes`."""
        return float(self.residents[:, 0] @ np.maximum(1 - incomes, 0).mean(axis=1))

    def to_bytes(self) -> bytes:
        tensors = {"version": np.array([float(FORMAT_VERSION)]), "residents": self.residents}
        for index, (weight, bias) in enumerate(self.layers):
            tensors |= {f"weight{index}": weight, f"bias{index}": bias}
        return safetensors.numpy.save({name: np.ascontiguousarray(value) for name, value in tensors.items()})


def from_scale(outputs: Floats) -> Floats:
    incomes: Floats = np.expm1(np.clip(outputs, 0, to_scale(np.array(TOP_INCOME)))) / 3
    return incomes


def read_generator(content: bytes, groups: int, community: str) -> Generator:
    """Parse untrusted bytes, checking their size, shapes and values."""

    def refused(reason: str) -> InputError:
        return InputError(f"The generator of {community!r} is refused: {reason}.")

    if len(content) > MAX_GENERATOR_BYTES:
        raise refused(f"it is larger than {MAX_GENERATOR_BYTES:,} bytes")
    try:
        stored = dict(deserialize(content))  # type: ignore[no-untyped-call]
    except SafetensorError:
        raise refused("it is not a whole safetensors file") from None

    shapes = {"version": [1], "residents": [groups, 2]}
    sizes = list(pairwise(layer_sizes(groups)))
    for index, (inputs, outputs) in enumerate(sizes):
        shapes |= {f"weight{index}": [inputs, outputs], f"bias{index}": [outputs]}
    if {name: (tensor["dtype"], tensor["shape"]) for name, tensor in stored.items()} != {
        name: ("F64", shape) for name, shape in shapes.items()
    }:
        raise refused("its tensors do not have the names, types and shapes that this job needs")

    tensors: dict[str, NDArray[np.float64]] = safetensors.numpy.load(content)
    if tensors.pop("version")[0] != FORMAT_VERSION:
        raise refused(f"its format is not version {FORMAT_VERSION}")
    residents = tensors.pop("residents")
    if not (((residents >= 0) & (residents <= _MAX_RESIDENTS)).all() and residents.any()):
        raise refused("its numbers of residents are impossible")
    if not all((np.abs(tensor) <= _MAX_WEIGHT).all() for tensor in tensors.values()):
        raise refused("its weights are not all finite and of ordinary size")
    return Generator(
        residents, tuple((tensors[f"weight{i}"], tensors[f"bias{i}"]) for i in range(len(sizes)))
    )
