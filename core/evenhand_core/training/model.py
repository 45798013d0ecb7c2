"""A finished classifier, and its safetensors file."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import safetensors.numpy

from evenhand_core.errors import InputError
from evenhand_core.tables import Table
from evenhand_core.tables.text import fold, loosely
from evenhand_core.training import Floats
from evenhand_core.training.encoding import Encoding, Rows
from evenhand_core.training.network import Network


def to_bytes(weights: Floats) -> bytes:
    return weights.astype("<f4", copy=False).tobytes()


def from_bytes(content: bytes, size: int) -> Floats:
    """A stack of weight vectors, checked."""
    if not content or len(content) % (4 * size):
        raise InputError("The weights do not fit the job's columns.")
    weights = np.frombuffer(content, "<f4").reshape(-1, size)
    if not np.isfinite(weights).all():
        raise InputError("The weights hold NaN or infinity.")
    return weights


def model_file(model_id: str) -> str:
    return f"models/{model_id}.safetensors"


@dataclass(frozen=True, eq=False)
class Model:
    encoding: Encoding
    weights: Floats

    @cached_property
    def network(self) -> Network:
        return Network(self.encoding.width)

    @cached_property
    def id(self) -> str:
        """Made from all that decides a prediction, and nothing else."""
        columns = [
            [loosely(it.name), it.kind, *map(fold, it.categories), *it.common_values]
            for it in self.encoding.job.columns
        ]
        return hashlib.sha256(
            json.dumps([columns, self.encoding.knots]).encode() + to_bytes(self.weights)
        ).hexdigest()[:12]

    def encode(self, table: Table) -> Rows:
        """In double precision, which keeps a row's decision independent of the rows beside it."""
        return self.encoding.encode(table, np.float64)

    def logits(self, rows: Rows) -> Floats:
        """Above zero means positive."""
        return np.asarray(self.network.logits(self.weights[None].astype(np.float64), rows)[0])

    def serialised(self) -> bytes:
        layers = dict(zip(self.network.shapes, self.network.layers(self.weights), strict=True))
        return safetensors.numpy.save(layers, metadata={"evenhand_model": self.id})

    @classmethod
    def parse(cls, encoding: Encoding, content: bytes, model_id: str) -> "Model":
        try:
            layers = safetensors.numpy.load(content)
            model = cls(
                encoding, np.concatenate([layers[name].ravel() for name in Network(encoding.width).shapes])
            )
        except (safetensors.SafetensorError, KeyError):
            model = None
        if model is None or model.id != model_id:
            raise InputError(
                f"{model_file(model_id)} is damaged, or does not belong to this run's result.json."
            )
        return model
