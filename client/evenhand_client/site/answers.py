"""A site's answer to each kind of question. Nothing here does I/O."""

from collections.abc import Callable
from functools import cached_property, singledispatchmethod
from typing import Any

import numpy as np

from evenhand_client.site.auditing import audit_counts
from evenhand_client.site.conformity import objections
from evenhand_client.site.private_answers import PrivateAnswerer
from evenhand_client.site.private_records import PrivateRecords
from evenhand_client.site.records import EncodedRecords, Records
from evenhand_client.site.trainer import Trainer
from evenhand_core.errors import RefusedError
from evenhand_core.tables import Table
from evenhand_core.training import Floats
from evenhand_core.training.effects import Effects
from evenhand_core.training.encoding import Encoding, knots_from
from evenhand_core.training.halves import shipped
from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import measure
from evenhand_core.training.model import Model
from evenhand_core.training.people import Recurrence
from evenhand_core.training.questions import read_question
from evenhand_core.training.questions.base import Question, combined
from evenhand_core.training.questions.baselines import Deviations, KernelSums, KernelTotals, LocalDeviation
from evenhand_core.training.questions.describing import (
    Bins,
    Census,
    Conformity,
    Histograms,
    Objections,
    Population,
)
from evenhand_core.training.questions.measuring import (
    AuditModel,
    Deliver,
    Explain,
    Histogram,
    Measure,
    Measurement,
    Receipts,
    Report,
    Reported,
    Scores,
    Steer,
)
from evenhand_core.training.questions.training import Train, Updates
from evenhand_core.training.rates import Tally
from evenhand_proto.v1.questions_pb2 import SiteQuestion


class Answers:
    """Turns the messages of one job into vectors, from one site's table."""

    def __init__(self, table: Table, job: TrainJob) -> None:
        self.job, self._table = job, table
        self._answerer = self._answerer_for(Encoding(job, ()))

    def __call__(self, question: Question[Any]) -> Floats:
        """Answer the question that was read last."""
        if isinstance(question, AuditModel) and not self.job.epsilon:
            return question.pack(audit_counts(self._table, Model(question.encoding, question.weights)))
        return question.pack(self._answerer.answer(question))

    def read(self, message: SiteQuestion) -> Question[Any]:
        if (knots := knots_from(message.knots)) != self._answerer.encoding.knots:
            self._answerer = self._answerer_for(Encoding(self.job, knots))
        return read_question(self._answerer.encoding, message)

    @property
    def encoded(self) -> EncodedRecords:
        """The records under the encoding of the last message that was read."""
        return self._answerer.encoded

    @property
    def objections(self) -> list[str]:
        """What was found to be unlike the other sites. It is for the site's owner alone."""
        return self._answerer.objections

    @cached_property
    def _records(self) -> Records:
        return Records(self._table, self.job)

    @cached_property
    def _private_records(self) -> PrivateRecords:
        return PrivateRecords(self._table, self.job)

    def _answerer_for(self, encoding: Encoding) -> "_Answerer | PrivateAnswerer":
        if self.job.epsilon:
            return PrivateAnswerer(self._private_records, encoding)
        return _Answerer(lambda: self._records, encoding)


class _Answerer:
    """Answers under one encoding, and keeps what later questions need again."""

    def __init__(self, records: Callable[[], Records], encoding: Encoding) -> None:
        self._records, self.encoding, self.job = records, encoding, encoding.job
        self.objections: list[str] = []

    @property
    def records(self) -> Records:
        """The labelled rows. An audit needs none, and so never asks for them."""
        return self._records()

    @cached_property
    def encoded(self) -> EncodedRecords:
        return self.records.encoded(self.encoding)

    @cached_property
    def _trainer(self) -> Trainer:
        return Trainer(self.encoded)

    @singledispatchmethod
    def answer(self, question: object) -> Any:
        raise RefusedError("That question is for a private job, and this job has no epsilon.")

    @answer.register
    def _histograms(self, question: Histograms) -> Bins:
        bins = question.zeros()
        for column, (values, edges) in enumerate(
            zip(self.records.sorted_values, question.edges, strict=True)
        ):
            starts = np.searchsorted(values, edges)
            repeats = np.searchsorted(values, edges, "right") - starts
            bins.counts[column, : len(edges)] = np.diff(starts, append=len(values))
            bins.repeats_of_edge[column, : len(edges)] = np.where(repeats > 1, repeats, 0)
        return bins

    @answer.register
    def _census(self, question: Census) -> Population:
        training, later = self.encoded.training, self.encoded.later
        first = (training.part.groups == 0) & (self.job.notion == "face")
        return Population(
            training=training.part.census(),
            later=later.part.census(),
            training_recurrence=Recurrence.of(training.keys),
            later_recurrence=Recurrence.of(later.keys),
            usage=training.part.design.transposed_times(np.stack([first, ~first], 1).astype(float)).T,
            without_label=np.array(self.records.without_label),
            sites_lacking=self.records.lacking,
        )

    @answer.register
    def _conformity(self, question: Conformity) -> Objections:
        self.objections = objections(question, self.encoded, self.records.sorted_values)
        return Objections(np.array(int(bool(self.objections))))

    @answer.register
    def _train(self, question: Train) -> Updates:
        return self._trainer.updates(question)

    @answer.register
    def _measure(self, question: Measure) -> Tally:
        return self.encoded.training.tally(question.copies)

    @answer.register
    def _steer(self, question: Steer) -> Measurement:
        return self.encoded.training.rough_measurement(question.copies)

    @answer.register
    def _report(self, question: Report) -> Reported:
        tally, histogram = self.encoded.reported.described(question.copies)
        rows = len(self.encoded.reported.part)
        own = [measure(self.job, tally.of_model(line)) for line in range(len(question.copies))]
        accuracy = np.array([it.balanced_accuracy for it in own], float)
        gap = np.array([it.discrimination for it in own], float)
        return Reported(
            tally,
            histogram,
            weighted_accuracy=rows * np.nan_to_num(accuracy),
            rows_with_accuracy=rows * np.isfinite(accuracy),
            weighted_gap=rows * np.nan_to_num(gap),
            rows_with_gap=rows * np.isfinite(gap),
            sites_that_miss=np.array([it.verdict == "missed" for it in own], int),
        )

    @answer.register
    def _scores(self, question: Scores) -> Histogram:
        return Histogram(self.encoded.training.histograms(question.copies))

    @answer.register
    def _explain(self, question: Explain) -> Effects:
        if self.job.family != "scorecard":
            raise RefusedError("Only a scorecard can be explained.")
        effects = map(self.encoded.training.part.effects, shipped(question.copies))
        return combined(lambda *parts: np.stack(parts), *effects)

    @answer.register
    def _kernel_totals(self, question: KernelTotals) -> KernelSums:
        halves = (
            kernels.totals(question.copies[:, half], question)
            for half, kernels in enumerate(self._trainer.kernels)
        )
        return combined(np.add, *halves)

    @answer.register
    def _local_deviation(self, question: LocalDeviation) -> Deviations:
        return Deviations(np.array([self._trainer.site_weights.deviation(it) for it in question.models]))

    @answer.register
    def _deliver(self, question: Deliver) -> Receipts:
        return Receipts(np.array(1))
