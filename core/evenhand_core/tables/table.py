"""A table, or one batch of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evenhand_core.errors import InputError
from evenhand_core.tables.column import Column
from evenhand_core.tables.faults import Fault
from evenhand_core.tables.header import Names, no_such_column
from evenhand_core.tables.quantities import UNCALCULATED


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    name: str
    """The file's name without its extensions."""
    columns: Sequence[Column]
    positions: NDArray[np.int64]
    faults: Sequence[Fault] = ()
    """What was wrong with the file's rows, if it was read row by row."""

    @property
    def rows(self) -> int:
        return len(self.positions)

    @property
    def headers(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def has(self, name: str) -> bool:
        return bool(self._names.find(name))

    def column(self, name: str) -> Column:
        found = self._names.find(name)
        if not found:
            raise no_such_column(self._file, [name], self.headers)
        if len(found) > 1:
            raise InputError(
                f"{self._file} has more than one column named {name!r}. Rename or remove the others."
            )
        column = self.columns[found[0]]
        if column.dialect.has_formulas and UNCALCULATED in column.spellings().values():
            raise InputError(
                f"The column {name!r} of {self._file} has formulas that were saved without their values. "
                "Open the workbook in a spreadsheet program and save it again."
            )
        return column

    def without_copies(self) -> "Table":
        """Leave out each column that repeats an earlier one, in its name and in every cell."""
        kept = [
            column
            for index, column in enumerate(self.columns)
            if not any(column.equals(self.columns[i]) for i in self._names.find(column.name) if i < index)
        ]
        return self if len(kept) == len(self.columns) else replace(self, columns=kept)

    def take(self, indices: ArrayLike) -> "Table":
        """The rows at `indices`, or those where a mask is true."""
        chosen = np.asarray(indices)
        rows = np.flatnonzero(chosen) if chosen.dtype == np.bool_ else chosen.astype(np.intp)
        positions = self.positions[rows]
        return Table(self.name, [column.take(rows, positions) for column in self.columns], positions)

    def mapped(self, columns: Mapping[str, str], values: Mapping[str, Mapping[str, str]]) -> "Table":
        """In a job's words: `columns` renames headers, then `values` respells cells by new header."""
        names = {self.column(own): theirs for own, theirs in columns.items()}
        taken = Names(list(names.values()))
        kept = [column for column in self.columns if column in names or not taken.find(column.name)]
        renamed = replace(self, columns=[c.renamed(names[c]) if c in names else c for c in kept])
        spellings = {renamed.column(name): wanted for name, wanted in values.items()}
        return replace(
            self, columns=[c.respelled(spellings[c]) if c in spellings else c for c in renamed.columns]
        )

    @property
    def _file(self) -> str:
        return self.columns[0].dialect.file

    @cached_property
    def _names(self) -> Names:
        return Names(self.headers)
