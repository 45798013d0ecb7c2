"""The questions about how models do, and the delivery of the result."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evenhand_core.training import Floats, Ints
from evenhand_core.training.effects import Effects
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.family import family_of, to_bytes
from evenhand_core.training.people import Recurrence
from evenhand_core.training.questions.base import AboutCopies, Question, copies_from
from evenhand_core.training.rates import Tally
from evenhand_core.training.scores import GRID, histogram_shape
from evenhand_proto.v1 import questions_pb2 as pb


class Measurement(NamedTuple):
    tally: Tally
    losses: Floats
    """In the shape of the tally's table: each cell's summed cross-entropy, were that decision the target."""


class Measure(AboutCopies[Tally]):
    """Each model's corrected decisions on the training rows."""

    kind = "measure"

    def zeros(self) -> Tally:
        return Tally.zeros(self.job, len(self.copies))


class Steer(AboutCopies[Measurement]):
    """The same and the losses. A large site estimates them from some rows, which will do between rounds."""

    kind = "steer"

    def zeros(self) -> Measurement:
        tally = Tally.zeros(self.job, len(self.copies))
        return Measurement(tally, tally.table)


class Reported(NamedTuple):
    tally: Tally
    histogram: Floats
    """Of the logits, as for `Scores`."""
    weighted_accuracy: Floats
    """The site's own balanced accuracy times its rows, or zero where it has none. So too for the gap."""
    rows_with_accuracy: Ints
    weighted_gap: Floats
    rows_with_gap: Ints
    sites_that_miss: Ints


class Report(AboutCopies[Reported]):
    """Each model on the later rows if the job has them, and else on the training rows."""

    kind = "report"

    def zeros(self) -> Reported:
        sums, counts = np.zeros(len(self.copies)), np.zeros(len(self.copies), np.int64)
        histogram = np.zeros((len(sums), *histogram_shape(self.job)))
        return Reported(Tally.zeros(self.job, len(sums)), histogram, sums, counts, sums, counts, counts)


class Histogram(NamedTuple):
    counts: Floats
    """Each model's, as `scores.histogram_shape` lays it out."""


class Scores(AboutCopies[Histogram]):
    """How each model's logits are spread over the training rows, corrected as its decisions are."""

    kind = "scores"

    def zeros(self) -> Histogram:
        return Histogram(np.zeros((len(self.copies), *histogram_shape(self.job))))


class Explain(AboutCopies[Effects]):
    """What each input of each scorecard does to the training rows."""

    kind = "explain"

    def zeros(self) -> Effects:
        return Effects.zeros(self.job, len(self.copies))


class Audited(NamedTuple):
    tally: Tally
    """Of the labelled rows."""
    all_rows: Tally
    """Of all that are counted, under demographic parity, as if every label were 0."""
    recurrence: Recurrence
    without_label: Ints
    histogram: Floats
    """Of the labelled rows' logits."""
    logits: Floats
    """All counted rows by bin of the logit."""
    usage: Floats
    """Their weight in each slot."""
    sites_with_shift: Ints
    sites_lacking: Ints
    """For each input."""


@dataclass(frozen=True, eq=False)
class AuditModel(Question[Audited]):
    """One finished model's plain decisions on all rows."""

    kind = "audit"
    weights: Floats

    def zeros(self) -> Audited:
        return Audited(
            tally=Tally.zeros(self.job),
            all_rows=Tally.zeros(self.job.about_selection),
            recurrence=Recurrence.zeros(),
            without_label=np.zeros((), np.int64),
            histogram=np.zeros(histogram_shape(self.job)),
            logits=np.zeros(len(GRID)),
            usage=np.zeros(self.encoding.width),
            sites_with_shift=np.zeros((), np.int64),
            sites_lacking=np.zeros(len(self.job.columns), np.int64),
        )

    def body(self) -> pb.AuditModel:
        return pb.AuditModel(weights=to_bytes(self.weights))

    @classmethod
    def from_body(cls, encoding: Encoding, body: pb.AuditModel) -> Self:
        return cls(encoding, family_of(encoding).stack_from(body.weights)[0])


class Receipts(NamedTuple):
    sites: Ints


@dataclass(frozen=True, eq=False)
class Deliver(Question[Receipts]):
    kind = "deliver"
    result: bytes
    copies: Floats | None
    """Those of the chosen model, if there is one, from which a site works out its own figures."""

    def zeros(self) -> Receipts:
        return Receipts(np.zeros((), np.int64))

    def body(self) -> pb.Deliver:
        return pb.Deliver(result=self.result, copies=b"" if self.copies is None else to_bytes(self.copies))

    @classmethod
    def from_body(cls, encoding: Encoding, body: pb.Deliver) -> Self:
        return cls(encoding, body.result, copies_from(encoding, body.copies)[0] if body.copies else None)
