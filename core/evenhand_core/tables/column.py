"""One column of a table, read as categories, numbers or dates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evenhand_core.errors import InputError
from evenhand_core.tables.arrays import Arrow, from_numpy, from_strings, matches, select
from evenhand_core.tables.bounds import open_ends
from evenhand_core.tables.dates import DATE, in_nearest_century
from evenhand_core.tables.notation import Notation
from evenhand_core.tables.numbers import NUMBER, PLAIN
from evenhand_core.tables.quantities import Dialect, is_bound, read_cell, read_quantities
from evenhand_core.tables.text import fold
from evenhand_core.tables.truth import same_truths

Kind = Literal["number", "date", "text"]

_KIND_SAMPLE = 1_000
_FEW_VALUES = 12
_fold_again = lru_cache(maxsize=2**14)(fold)  # Every batch brings much the same categories.


@dataclass(frozen=True, eq=False, repr=False)
class Column:
    name: str
    codes: NDArray[np.int32]
    """Each row's index into `cells`."""
    cells: Arrow
    """The cells as written, each used by some row."""
    positions: NDArray[np.int64]
    """Each row's place in the file, from 1 for the first below the header."""
    dialect: Dialect

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """The rows that have each of `cells`."""
        return np.bincount(self.codes, minlength=len(self.cells))

    def categories(self) -> tuple[NDArray[np.int32], list[str]]:
        """Each row's index into the sorted, distinct, folded values (-1 if missing), and those values."""
        of_cells, values = self.categories_of_cells()
        return of_cells.take(self.codes), values

    def categories_of_cells(self) -> tuple[NDArray[np.int32], list[str]]:
        """The same for each of `cells`."""
        values = sorted(set(self._folded) - self.dialect.missing)
        index = {value: code for code, value in enumerate(values)}
        return np.array([index.get(cell, -1) for cell in self._folded], np.int32), values

    def spellings(self) -> dict[str, str]:
        """For each folded value, a spelling of it from the file."""
        spellings: dict[str, str] = {}
        for folded, cell in zip(self._folded, self.cells.to_pylist(), strict=True):
            if folded not in self.dialect.missing:
                spellings.setdefault(folded, cell.strip())
        return spellings

    def is_blank(self) -> bool:
        return all(fold(cell.as_py()) in self.dialect.missing for cell in self.cells)

    def text(self) -> NDArray[np.object_]:
        """Each row's cell as written."""
        return np.array(self.cells.to_pylist(), dtype=object).take(self.codes)

    def numbers(self) -> NDArray[np.float64]:
        """Read each row's number, NaN where missing. An unreadable or ambiguous cell is an InputError."""
        return self.numbers_of_cells().take(self.codes)

    def numbers_of_cells(self) -> NDArray[np.float64]:
        values = self._read(NUMBER)
        dashed = values < 0
        if dashed.any() and (dashed := dashed & matches(self.cells, r"[-–−]\s*$")).any():
            ends = open_ends(values, dashed, self.counts)
            if ends is None:
                raise InputError(
                    f"In the column {self.name!r} of {self.dialect.file}, a final dash could be a minus or "
                    'mean "and above". Write it as in -65 or as in 65+.',
                    private=self._locate(int(dashed.argmax())),
                )
            values[ends] *= -1
        return values

    def flags(self) -> NDArray[np.float64]:
        """Read a column of 1 and 0 as `numbers` does, and any spelling of true and false too."""
        digits = same_truths(set(self._folded) - self.dialect.missing, ("0", "1"))
        if digits.keys() == {"n"}:
            return self.numbers()  # Without a Y beside it, N is "not applicable".
        return self.respelled(digits).numbers()

    def dates(self, near: Sequence[float] = ()) -> NDArray[np.float64]:
        """Read each row's days since 1970, as `numbers` does. Dates `near` them settle two-digit years."""
        days = self._read(DATE)
        return (in_nearest_century(self.cells, days, near) if near else days).take(self.codes)

    def equals(self, other: "Column") -> bool:
        """Whether two columns of one table have the same cell in every row."""
        return bool(self.cells.take(from_numpy(self.codes)).equals(other.cells.take(from_numpy(other.codes))))

    def kind(self) -> Kind:
        """What most cells are. A few strays do not turn numbers into text: reading them names one."""
        sample = np.arange(0, len(self.cells), len(self.cells) // _KIND_SAMPLE + 1)
        counts = self.counts[sample]
        cells = self.cells.take(from_numpy(sample)).to_pylist()
        present = [index for index, cell in enumerate(cells) if not self.dialect.lacks_quantity(cell)]
        if present and matches(from_strings([cells[index] for index in present]), PLAIN).all():
            return "number"
        kinds: dict[Kind, Notation] = {"number": NUMBER, "date": DATE}
        for kind, notation in kinds.items():
            readable = np.array([bool(read_cell(notation, cells[index])) for index in present], bool)
            if len(present) <= _FEW_VALUES:
                readable &= ~np.array([is_bound(cells[index]) for index in present], bool)
            # 0, 1, 2, "3+" are categories, while ages with "unknown" among them are numbers.
            few_values = readable.sum() > max(_FEW_VALUES, 9 * (~readable).sum())
            few_rows = counts[present][~readable].sum() <= 0.02 * counts[present].sum()
            if readable.any() and (few_values or (few_rows and readable.mean() > 0.75)):
                return kind
        return "text"

    def take(self, indices: NDArray[np.intp], positions: NDArray[np.int64]) -> "Column":
        codes = self.codes.take(indices)
        used = np.zeros(len(self.cells), bool)
        used[codes] = True
        if used.all():
            return replace(self, codes=codes, positions=positions)
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        return replace(self, codes=renumbered[codes], cells=select(self.cells, used), positions=positions)

    def renamed(self, name: str) -> "Column":
        settled = self.dialect.settled
        settled.update({(name, noun): way for (own, noun), way in settled.items() if own == self.name})
        if unit := self.dialect.time_units.get(self.name):
            self.dialect.time_units[name] = unit
        return replace(self, name=name)

    def respelled(self, values: Mapping[str, str]) -> "Column":
        wanted = {fold(own): theirs for own, theirs in values.items()}
        pairs = zip(self._folded, self.cells.to_pylist(), strict=True)
        return replace(self, cells=from_strings([wanted.get(folded, cell) for folded, cell in pairs]))

    @cached_property
    def _folded(self) -> list[str]:
        return list(map(_fold_again if len(self.cells) < 2**12 else fold, self.cells.to_pylist()))

    def _read(self, notation: Notation) -> NDArray[np.float64]:
        """One value for each of `cells`."""
        return read_quantities(self.cells, notation, self.dialect, self.name, self._locate)

    def _locate(self, code: int) -> str:
        position = self.positions[np.argmax(self.codes == code)]
        return f"Row {position:,} below the header has {self.cells[code].as_py().strip()[:60]!r}."
