"""A site's answer to each question of a private job: a clipped sum, with the site's part of the noise."""

import math
from collections.abc import Iterator
from functools import cached_property, singledispatchmethod
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from evenhand_client.site.private_records import PrivateRecords
from evenhand_client.site.records import EncodedRecords
from evenhand_client.site.samples import one_hot
from evenhand_core.errors import RefusedError
from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import census_shape
from evenhand_core.training.effects import row_effects
from evenhand_core.training.encoding import Encoding, Rows, numeric_columns
from evenhand_core.training.family import decide, sigmoid
from evenhand_core.training.privacy import Noise
from evenhand_core.training.questions import noisy
from evenhand_core.training.questions.measuring import Deliver, Receipts
from evenhand_core.training.questions.noisy import NoisyQuestion, NoisySum
from evenhand_core.training.scorecard import Scorecard
from evenhand_core.training.scores import bins_of

_BLOCK_ROWS = 4096  # Their features stay in the processor's cache.
_LEAST_LENGTH = 1e-4
"""Of a row's features, as a share of the basis's largest entry. A basis whose entries cancel within rows
could otherwise blow up the rounding errors of a sum by slot, until they told of one person."""


class Vectors(NamedTuple):
    """Each row's vector, as the outer product of its line in `left` and its line in `right`."""

    left: Floats
    right: Floats | csr_array
    right_lengths: Floats | None = None
    """The lengths to cut by, if the sum is yet to be put into other coordinates."""

    @classmethod
    def of(cls, lines: csr_array) -> "Vectors":
        return cls(np.ones((lines.shape[0], 1)), lines)

    def clipped_sum(self, weights: Floats, bound: float) -> Floats:
        """Sum them in units of `bound`, each cut to that length and then weighted."""
        right_lengths = _lengths(self.right) if self.right_lengths is None else self.right_lengths
        lengths = _lengths(self.left) * right_lengths
        return np.asarray(self.right.T @ (self.left * (weights / np.maximum(lengths, bound))[:, None])).T


def _lengths(lines: Floats | csr_array) -> Floats:
    squares = np.vecdot(lines, lines) if isinstance(lines, np.ndarray) else (lines * lines).sum(1)
    return np.asarray(np.sqrt(squares))


class PrivateAnswerer:
    """Answers under one encoding.

    Every product with a question's weights is a sparse one, whose result for a row depends on no other row.
    Those weights are finite float32 and the products float64, so nothing can overflow.
    """

    def __init__(self, records: PrivateRecords, encoding: Encoding) -> None:
        self.records, self.encoding, self.job = records, encoding, encoding.job
        self.objections: list[str] = []
        self._basis: Floats = np.zeros(0)
        self._lengths_by_start: dict[int, Floats] = {}

    @cached_property
    def encoded(self) -> EncodedRecords:
        return self.records.encoded(self.encoding)

    def answer(self, question: object) -> NoisySum | Receipts:
        if isinstance(question, Deliver):
            return Receipts(np.array(1))
        if not isinstance(question, NoisyQuestion):
            raise RefusedError("The job is private, and that question would be answered exactly.")
        noise = Noise(self.job, question.share, question.length)
        return NoisySum(noise.added_to(self.clipped_sum(question).ravel()).reshape(question.shape))

    def clipped_sum(self, question: NoisyQuestion) -> Floats:
        """Return the answer before noise, which no one person moves by a length of over 1."""
        if not isinstance(question, noisy.NoisyCensus | noisy.NoisyHistograms):
            self.encoded  # noqa: B018 (Knots that do not fit the job then fail whether or not there are rows.)
        total = np.zeros(question.length)
        for block in self._blocks(question):
            part = self._vectors(question, block).clipped_sum(self.records.weights[block], question.bound)
            if isinstance(question, noisy.NoisyGradient):
                part = part @ question.basis
            total += question.upper_triangle(part) if isinstance(question, noisy.NoisyGram) else part.ravel()
        return total.reshape(question.shape)

    def _blocks(self, question: NoisyQuestion) -> Iterator[slice]:
        first_later, rows = self.records.first_later, len(self.records.cells)
        start, stop = (first_later, rows) if question.later else (0, first_later)
        if isinstance(question, noisy.NoisyCensus):
            start, stop = 0, rows
        return (slice(it, min(it + _BLOCK_ROWS, stop)) for it in range(start, stop, _BLOCK_ROWS))

    @singledispatchmethod
    def _vectors(self, question: object, block: slice) -> Vectors:
        raise NotImplementedError(type(question).__name__)

    @_vectors.register
    def _census(self, question: noisy.NoisyCensus, block: slice) -> Vectors:
        is_later = np.arange(block.start, block.stop) >= self.records.first_later
        return Vectors.of(one_hot(is_later * self._cell_count + self._cells(block), question.length))

    @_vectors.register
    def _histograms(self, question: noisy.NoisyHistograms, block: slice) -> Vectors:
        by_column = []
        for column, edges in zip(numeric_columns(self.job), question.edges, strict=True):
            if edges:
                values = self.records.numbers(column)[block]
                places = np.where(np.isnan(values), 0, np.searchsorted(edges, values, "right"))
                by_column.append(one_hot(places, len(edges) + 1)[:, 1:])
        return Vectors.of(hstack(by_column, "csr"))

    @_vectors.register
    def _usage(self, question: noisy.NoisyUsage, block: slice) -> Vectors:
        return Vectors.of(self._rows(block).matrix().astype(float))

    @_vectors.register
    def _gram(self, question: noisy.NoisyGram, block: slice) -> Vectors:
        features = self._rows(block).times(question.basis)
        return Vectors(features, features)

    @_vectors.register
    def _gradient(self, question: noisy.NoisyGradient, block: slice) -> Vectors:
        gains = question.gains[:, self.records.cells[block]]
        slopes = sigmoid(self._logits(question, block)) * np.abs(gains) - np.maximum(gains, 0)
        return Vectors(slopes.T, self._rows(block).matrix(), self._feature_lengths(question, block))

    @_vectors.register
    def _decisions(self, question: noisy.NoisyDecisions, block: slice) -> Vectors:
        signs = np.where(decide(self._logits(question, block)), 1.0, -1.0)
        return Vectors(signs.T, one_hot(self._cells(block), self._cell_count))

    @_vectors.register
    def _scores(self, question: noisy.NoisyScores, block: slice) -> Vectors:
        by_model = [
            one_hot(
                self._cells(block) * len(middles) + bins_of(logits, np.array(middles)),
                self._cell_count * len(middles),
            )
            for logits, middles in zip(self._logits(question, block), question.edges, strict=True)
        ]
        return Vectors.of(hstack(by_model, "csr"))

    @_vectors.register
    def _effects(self, question: noisy.NoisyEffects, block: slice) -> Vectors:
        cells, inputs, parts = self._cells(block), len(self.job.columns), []
        for weights in question.weights:
            found = row_effects(Scorecard(self.encoding), weights, self._rows(block))
            rows, columns = np.nonzero(found.decisions_made)
            places = (rows, cells[rows] * inputs + columns)
            made = csr_array(
                (found.decisions_made[rows, columns], places), (len(cells), self._cell_count * inputs)
            )
            parts += [made, csr_array(found.wanted_points), csr_array(found.is_wanted)]
        return Vectors.of(hstack(parts, "csr", float))

    @property
    def _cell_count(self) -> int:
        return math.prod(census_shape(self.job)[:2])

    def _cells(self, block: slice) -> Ints:
        """Return each row's flat index by group and label."""
        return self.records.cells[block] // census_shape(self.job)[2]

    def _rows(self, block: slice) -> Rows:
        if (first_later := self.records.first_later) > block.start:
            return self.encoded.training.part.rows[block]
        return self.encoded.later.part.rows[block.start - first_later : block.stop - first_later]

    def _feature_lengths(self, question: NoisyQuestion, block: slice) -> Floats:
        """Return each row's length under the question's basis. They are kept, as every step has the same."""
        if question.basis is not self._basis and not np.array_equal(question.basis, self._basis):
            self._lengths_by_start = {}
        self._basis = question.basis
        if block.start not in self._lengths_by_start:
            least = _LEAST_LENGTH * np.abs(question.basis).max(initial=0)
            lengths = _lengths(self._rows(block).times(question.basis))
            self._lengths_by_start[block.start] = np.maximum(lengths, least)
        return self._lengths_by_start[block.start]

    def _logits(self, question: NoisyQuestion, block: slice) -> Floats:
        return Scorecard(self.encoding).logits(question.weights, self._rows(block))
