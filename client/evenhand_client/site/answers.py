"""A site's answer to each kind of question. Nothing here does I/O."""

from functools import cached_property, singledispatchmethod
from typing import Any

import numpy as np

from evenhand_client.site.baselines import Kernels, SiteWeights, oversampled, reweighing
from evenhand_client.site.records import Part, Records
from evenhand_core.training import Floats
from evenhand_core.training.cells import HELD, PARTS, TRAINING, VALIDATION
from evenhand_core.training.encoding import Encoding, knots_from
from evenhand_core.training.family import LocalStep, family_of
from evenhand_core.training.metrics import measure
from evenhand_core.training.model import Model
from evenhand_core.training.questions import read_question
from evenhand_core.training.questions.baselines import Deviations, KernelSums, KernelTotals, LocalDeviation
from evenhand_core.training.questions.describing import Bins, Census, Histograms, Population
from evenhand_core.training.questions.measuring import (
    AuditModel,
    AuditTable,
    Deliver,
    FittedTables,
    HeldTables,
    Measure,
    Receipts,
    Report,
)
from evenhand_core.training.questions.training import Train, Updates
from evenhand_proto.v1.questions_pb2 import SiteQuestion


class Answers:
    """Turns the messages of one job into vectors, from one site's records."""

    def __init__(self, records: Records) -> None:
        self.records, self.job = records, records.job
        self._answerer = _Answerer(records, Encoding(self.job, ()))

    def __call__(self, message: SiteQuestion) -> Floats:
        if (knots := knots_from(message.knots)) != self._answerer.encoding.knots:
            self._answerer = _Answerer(self.records, Encoding(self.job, knots))
        question = read_question(self._answerer.encoding, message)
        return question.pack(self._answerer.answer(question))


class _Answerer:
    """Answers under one encoding, and keeps what later questions need again."""

    def __init__(self, records: Records, encoding: Encoding) -> None:
        self.records, self.encoding, self.job = records, encoding, encoding.job

    @singledispatchmethod
    def answer(self, question: object) -> Any:
        raise NotImplementedError(type(question).__name__)

    @answer.register
    def _histograms(self, question: Histograms) -> Bins:
        bins = question.zeros()
        for counts, values, edges in zip(
            bins.counts, self.records.sorted_values, question.edges, strict=True
        ):
            counts[: len(edges)] = np.diff(np.searchsorted(values, edges), append=len(values))
        return bins

    @answer.register
    def _census(self, question: Census) -> Population:
        training = self._part(TRAINING)
        first = (training.groups == 0) & (self.job.notion == "face")
        return Population(
            cells=np.stack([self._part(part).census() for part in PARTS]),
            usage=(training.rows.matrix().T @ np.stack([first, ~first], 1).astype(np.float32)).T,
            without_label=np.array(self.records.without_label),
        )

    @answer.register
    def _train(self, question: Train) -> Updates:
        candidates, own = question.candidates, self.records.training_rows(self.encoding)
        part = self._oversampled if question.oversample else own
        cell_gains = np.array([it.gains for it in candidates], np.float32)
        if fairfed := [it.fairfed for it in candidates if it.fairfed is not None]:
            cell_gains *= reweighing(own.census()).ravel()
        gains, penalty = cell_gains[:, part.cells], None
        if agnostic := [it.agnostic for it in candidates if it.agnostic is not None]:
            gains, penalty = self._kernels.reweighted(gains, agnostic)

        # Adam ignores the loss's scale, so a site's influence must come from its share of the loss's weight.
        share = np.abs(gains).mean(1, dtype=np.float64) * len(own) / question.federation_rows
        if question.oversample:
            share[:] = len(own) / question.federation_rows
        elif fairfed:
            share[:] = [self._site_weights.weight(it, len(own) / question.federation_rows) for it in fairfed]

        step = LocalStep(
            rows=part.rows,
            gains=gains,
            learning_rates=np.array([it.learning_rate for it in candidates]),
            usage=question.usage,
            federation_rows=question.federation_rows,
            random=np.random.default_rng([self.job.seed, question.round]),
            penalty=penalty,
        )
        starts = np.stack([it.start for it in candidates])
        changes = family_of(self.encoding).train_locally(starts, step) - starts
        weights = share * len(self.job.sites)  # So that fixed-point rounding does not grow with the sites.
        return Updates(changes * weights[:, None], weights)

    @answer.register
    def _measure(self, question: Measure) -> FittedTables:
        return FittedTables(*(self._part(part).tables(question.weights) for part in (TRAINING, VALIDATION)))

    @answer.register
    def _report(self, question: Report) -> HeldTables:
        tables = self._part(HELD).tables(question.weights)
        own, rows = [measure(self.job, table) for table in tables], len(self._part(HELD))
        accuracy = np.array([it.balanced_accuracy for it in own], float)
        gap = np.array([it.discrimination for it in own], float)
        return HeldTables(
            tables,
            weighted_accuracy=rows * np.nan_to_num(accuracy),
            rows_with_accuracy=rows * np.isfinite(accuracy),
            weighted_gap=rows * np.nan_to_num(gap),
            rows_with_gap=rows * np.isfinite(gap),
        )

    @answer.register
    def _audit(self, question: AuditModel) -> AuditTable:
        table = self.records.audit(Model(self.encoding, question.weights[0]))
        return AuditTable(table, np.array(self.records.without_label))

    @answer.register
    def _kernel_totals(self, question: KernelTotals) -> KernelSums:
        return self._kernels.totals(question)

    @answer.register
    def _local_deviation(self, question: LocalDeviation) -> Deviations:
        return Deviations(np.array([self._site_weights.deviation(model) for model in question.models]))

    @answer.register
    def _deliver(self, question: Deliver) -> Receipts:
        return Receipts(np.array(1))

    def _part(self, part: int) -> Part:
        return self.records.part(self.encoding, part)

    @cached_property
    def _kernels(self) -> Kernels:
        return Kernels(self._part(TRAINING))

    @cached_property
    def _site_weights(self) -> SiteWeights:
        return SiteWeights(self._part(TRAINING))

    @cached_property
    def _oversampled(self) -> Part:
        return oversampled(self.records.training_rows(self.encoding))
