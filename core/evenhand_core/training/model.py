"""A finished classifier of any family: it decides, scores, exports and stores itself."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from pydantic import Field

from evenhand_core.documents import Document
from evenhand_core.errors import InputError
from evenhand_core.tables import Table
from evenhand_core.tables.format1 import as_format_1
from evenhand_core.tables.text import fold, loosely
from evenhand_core.training import Floats, Mask
from evenhand_core.training.absent import with_blank_columns
from evenhand_core.training.calibration import Calibration
from evenhand_core.training.encoding import Encoding, Rows
from evenhand_core.training.family import THRESHOLD, Family, Graph, decide, family_of, sigmoid, to_bytes
from evenhand_core.training.shift import InputProfile

ID_LENGTH = 12


def model_file(model_id: str) -> str:
    return f"models/{model_id}.safetensors"


class Scoring(Document):
    """What a run learned of one model's scores."""

    calibration: Calibration
    deciles: tuple[float, ...]
    """The logits that cut new people like the training rows into tenths."""
    wanted_points: dict[str, float] = Field(default_factory=dict)
    """For a scorecard: each input's mean contribution among those who get the wanted decision."""


class Background(Document):
    """What a model's run says of it besides its weights. A run of format 1 says none of it."""

    inputs: dict[str, InputProfile] = Field(default_factory=dict)
    scoring: Scoring | None = None


class Outputs(NamedTuple):
    """What a model says of each row."""

    logits: Floats
    calibration: Calibration | None

    @property
    def decisions(self) -> Mask:
        return decide(self.logits)

    @property
    def scores(self) -> Floats:
        return sigmoid(self.logits)

    @property
    def probabilities(self) -> Floats | None:
        return self.calibration.probabilities(self.logits) if self.calibration else None


@dataclass(frozen=True, eq=False)
class Model:
    encoding: Encoding
    weights: Floats
    known_as: str = ""
    """The ID that its run gave it, where that is not the start of its digest, as in format 1."""
    background: Background = field(default_factory=Background)

    @property
    def profiles(self) -> Mapping[str, InputProfile]:
        """How each input looked in training."""
        return self.background.inputs

    @property
    def calibration(self) -> Calibration | None:
        return self.background.scoring.calibration if self.background.scoring else None

    @cached_property
    def family(self) -> Family:
        return family_of(self.encoding)

    @cached_property
    def digest(self) -> str:
        """Hash all that decides a prediction and what it means, and nothing else."""
        job = self.encoding.job
        meaning = [job.family, loosely(job.label), fold(job.positive), sorted(set(map(fold, job.missing)))]
        return self._hash_with(meaning)

    @property
    def id(self) -> str:
        return self.known_as or self.digest[:ID_LENGTH]

    @property
    def required_inputs(self) -> list[str]:
        """The inputs that every site had. Any other may be absent from a table, and is then missing."""
        lacking = {name for name, it in self.profiles.items() if it.sites_lacking}
        return [name for name in self.encoding.job.inputs if name not in lacking]

    def as_trained(self, table: Table) -> Table:
        """Return the table with every input, and with its cells read as they were in training."""
        table, columns = with_blank_columns(table, self.encoding.job.inputs), self.encoding.job.columns
        if not self.known_as:
            return table
        numbers = [it.name for it in columns if it.kind == "number"]
        return as_format_1(table, numbers, {it.name: it.categories for it in columns})

    def encode(self, table: Table) -> Rows:
        """Encode in double precision, which keeps a row's decision independent of the rows beside it."""
        return self.encoding.encode(self.as_trained(table), np.float64)

    def outputs(self, rows: Rows) -> Outputs:
        return Outputs(self.family.logits(self.weights[None].astype(np.float64), rows)[0], self.calibration)

    def export(self, graph: Graph) -> list[str]:
        """Append the decisions, the scores and any probabilities to an ONNX graph, and return their names."""
        logits = graph.add("Squeeze", self.family.export_logits(self.weights.astype(np.float64), graph), [1])
        outputs = [graph.add("Greater", logits, THRESHOLD), graph.add("Sigmoid", logits)]
        return [*outputs, self.calibration.export(logits, graph)] if self.calibration else outputs

    def serialised(self) -> bytes:
        tensors = dict(zip(self.family.shapes, self.family.tensors(self.weights), strict=True))
        return safetensors.numpy.save(tensors, metadata={"evenhand_model": self.id})

    @classmethod
    def parse(cls, encoding: Encoding, content: bytes, model_id: str, run_format: int) -> "Model":
        """Read a model's file, and refuse it unless it has this ID under this encoding."""
        try:
            tensors = safetensors.numpy.load(content)
            model = cls(encoding, np.concatenate([tensors[it].ravel() for it in family_of(encoding).shapes]))
        except (safetensors.SafetensorError, KeyError):
            model = None
        if model and run_format == 1:
            model = replace(model, known_as=model._hash_with([])[:ID_LENGTH])
        if model is None or model.id != model_id:
            raise InputError(
                f"{model_file(model_id)} is damaged, or does not belong to this run's result.json."
            )
        return model

    def _hash_with(self, settings: Sequence[object]) -> str:
        columns = [
            [loosely(it.name), it.kind, *map(fold, it.categories), *it.common_values, *map(str, it.no_data)]
            for it in self.encoding.job.columns
        ]
        described = json.dumps([columns, self.encoding.knots, *settings])
        return hashlib.sha256(described.encode() + to_bytes(self.weights)).hexdigest()
