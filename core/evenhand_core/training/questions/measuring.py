"""The questions about how models do, and the delivery of the result."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import table_shape
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.questions.base import AboutModels, Question
from evenhand_proto.v1 import questions_pb2 as pb


class FittedTables(NamedTuple):
    training: Ints
    validation: Ints


class Measure(AboutModels[FittedTables]):
    kind = "measure"

    def zeros(self) -> FittedTables:
        tables = np.zeros((len(self.weights), *table_shape(self.job)), np.int64)
        return FittedTables(tables, tables)


class HeldTables(NamedTuple):
    tables: Ints
    weighted_accuracy: Floats
    """The site's own balanced accuracy times its rows, or zero where it has none. So too for the gap."""
    rows_with_accuracy: Ints
    weighted_gap: Floats
    rows_with_gap: Ints


class Report(AboutModels[HeldTables]):
    kind = "report"

    def zeros(self) -> HeldTables:
        sums, counts = np.zeros(len(self.weights)), np.zeros(len(self.weights), np.int64)
        return HeldTables(np.zeros((len(sums), *table_shape(self.job)), np.int64), sums, counts, sums, counts)


class AuditTable(NamedTuple):
    table: Ints
    without_label: Ints


class AuditModel(AboutModels[AuditTable]):
    """One model's decisions on all rows."""

    kind = "audit"

    def zeros(self) -> AuditTable:
        return AuditTable(np.zeros(table_shape(self.job), np.int64), np.zeros((), np.int64))


class Receipts(NamedTuple):
    sites: Ints


@dataclass(frozen=True, eq=False)
class Deliver(Question[Receipts]):
    kind = "deliver"
    result: bytes
    model: bytes
    """The chosen model's file, if there is one."""

    def zeros(self) -> Receipts:
        return Receipts(np.zeros((), np.int64))

    def body(self) -> pb.Deliver:
        return pb.Deliver(result=self.result, model=self.model)

    @classmethod
    def from_body(cls, encoding: Encoding, body: pb.Deliver) -> Self:
        return cls(encoding, body.result, body.model)
