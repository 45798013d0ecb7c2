"""The design matrix: all that a model needs of encoded rows, and a form of it that multiplies faster."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy.sparse import csc_array, csr_array, eye_array, vstack

from evenhand_core.training import Floats, Ints
from evenhand_core.training.encoding import Encoding, Rows

_SAMPLE_ROWS = 4096  # Enough to tell which slots are common.


class Design(Protocol):
    """A matrix with a line for each row and a column for each slot. `Rows` is the plain one."""

    def __len__(self) -> int: ...

    def times(self, table: Floats) -> Floats:
        """Turn (slots, outputs) into (rows, outputs)."""

    def transposed_times(self, by_row: Floats) -> Floats:
        """Turn (rows, outputs) into (slots, outputs)."""


class Sliceable(Design, Protocol):
    def __getitem__(self, which: slice | Ints) -> Self: ...


@dataclass(frozen=True, eq=False)
class ReferenceCoded:
    """Rows as their departures from the commonest slot of each span, which is that span's *reference*.

    A row's weights in a span add up to one, so its weight in the reference follows from the others. Most
    columns of real tables have one dominant value, and so a product takes about a third of the work.
    """

    departures: csr_array
    """Has a last column of ones, which stands for all the references."""
    contrasts: csr_array
    """Turns departures back into slots: `departures @ contrasts` is the plain matrix."""
    transposed_contrasts: csc_array

    @classmethod
    def of(cls, rows: Rows, encoding: Encoding) -> "ReferenceCoded":
        usage, width = rows[:: len(rows) // _SAMPLE_ROWS + 1].usage(), rows.width
        spans = [*encoding.spans.values(), *encoding.value_spans.values()]
        references = np.array([span.start + usage[span].argmax() for span in spans])
        reference_of = references.repeat(list(map(len, spans)))
        own = eye_array(width, dtype=np.float32, format="csr")
        of_references = np.bincount(references, minlength=width).astype(np.float32)
        contrasts = vstack([own - own[reference_of], csr_array(of_references[None])], "csr")

        lines, slots, values = [], [], []
        for slot, value in zip(rows.slots.T, rows.values.T, strict=True):
            departing = np.flatnonzero((slot != reference_of[slot[:1]]) & (value != 0))
            lines.append(departing.astype(np.int32))
            slots.append(slot[departing])
            values.append(value[departing])
        lines.append(np.arange(len(rows), dtype=np.int32))
        slots.append(np.full(len(rows), width, np.int32))
        values.append(np.ones(len(rows), rows.values.dtype))
        entries = np.concatenate(values), (np.concatenate(lines), np.concatenate(slots))
        return cls(csr_array(entries, (len(rows), width + 1)), contrasts, contrasts.T)

    def __len__(self) -> int:
        return int(self.departures.shape[0])

    def __getitem__(self, which: slice | Ints) -> "ReferenceCoded":
        return ReferenceCoded(_lines(self.departures, which), self.contrasts, self.transposed_contrasts)

    def times(self, table: Floats) -> Floats:
        return np.asarray(self.departures @ (self.contrasts @ table))

    def transposed_times(self, by_row: Floats) -> Floats:
        return np.asarray(self.transposed_contrasts @ (self.departures.T @ by_row))


@dataclass(frozen=True, eq=False)
class Paired:
    """Two sets of equally many rows: one for the first half of a table's outputs, and one for the second.

    Their lines and columns are interleaved, so one product serves both, with no copy of the table.
    """

    source: ReferenceCoded
    interleaved: csr_array
    transposed: csc_array

    @classmethod
    def of(cls, source: ReferenceCoded, indices: Ints) -> "Paired":
        """`indices` is in the shape (2, rows)."""
        both = source.departures[indices.T.ravel()]
        lines, columns = both.shape
        is_second = np.repeat(np.arange(lines, dtype=np.int32) % 2, np.diff(both.indptr))
        interleaved = csr_array((both.data, 2 * both.indices + is_second, both.indptr), (lines, 2 * columns))
        return cls(source, interleaved, interleaved.T)

    def __len__(self) -> int:
        return int(self.interleaved.shape[0]) // 2

    def times(self, table: Floats) -> Floats:
        return _in_halves(self.interleaved, self.source.contrasts @ table)

    def transposed_times(self, by_row: Floats) -> Floats:
        return np.asarray(self.source.transposed_contrasts @ _in_halves(self.transposed, by_row))


def _in_halves(interleaved: csr_array | csc_array, table: Floats) -> Floats:
    return np.asarray(interleaved @ table.reshape(2 * len(table), -1)).reshape(-1, table.shape[1])


def _lines(matrix: csr_array, which: slice | Ints) -> csr_array:
    """Return some lines. SciPy's own slicing would test and copy each of their entries."""
    if not isinstance(which, slice) or which.step:
        return matrix[which]
    first, last, _ = which.indices(matrix.shape[0])
    starts = matrix.indptr[first : last + 1]
    entries = slice(starts[0], starts[-1])
    parts = matrix.data[entries], matrix.indices[entries], starts - starts[0]
    return csr_array(parts, (last - first, matrix.shape[1]))
