"""One column of several sites' tables, as the person who holds them all sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.tables import Column, Table
from evenhand_core.tables.truth import same_truths
from evenhand_core.training import Floats, Ints


@dataclass(frozen=True, eq=False)
class Pooled:
    """Arrays have one entry for each row of every table, in order. A table that lacks the column is blank."""

    name: str
    tables: Sequence[Table]

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {table.name: table.column(self.name) for table in self.tables if table.has(self.name)}

    @cached_property
    def sites(self) -> Ints:
        return np.arange(len(self.tables)).repeat([table.rows for table in self.tables])

    @cached_property
    def kinds(self) -> set[str]:
        """What the column holds at each site where it is not empty."""
        return {column.kind() for column in self.columns.values() if not column.is_blank()}

    @cached_property
    def is_all_numbers(self) -> bool:
        """Whether every cell that is not missing reads as a number."""
        try:
            return self.kinds == {"number"} and self.numbers is not None
        except InputError:
            return False

    @property
    def most_cells(self) -> int:
        """The most distinct cells at one site. It is known without reading any."""
        return max(len(column.cells) for column in self.columns.values())

    @property
    def codes(self) -> Ints:
        """Each row's index into `values`, or -1."""
        return self._coded[0]

    @property
    def values(self) -> list[str]:
        """The folded values. True and false have the spelling of the first site that has them."""
        return self._coded[1]

    def spellings(self) -> dict[str, str]:
        return {
            value: text
            for column in reversed(self.columns.values())
            for value, text in column.spellings().items()
        }

    @cached_property
    def numbers(self) -> Floats:
        """The numbers or dates, NaN where missing."""
        read = Column.dates if "date" in self.kinds else Column.numbers
        return np.concatenate(
            [
                read(it.column(self.name)) if it.has(self.name) else np.full(it.rows, np.nan)
                for it in self.tables
            ]
        )

    @cached_property
    def _coded(self) -> tuple[Ints, list[str]]:
        places: dict[str, int] = {}
        pieces = []
        for table in self.tables:
            codes, values = (
                table.column(self.name).categories()
                if table.has(self.name)
                else (np.full(table.rows, -1), [])
            )
            respelled = same_truths(values, places)
            own = [places.setdefault(respelled.get(value, value), len(places)) for value in values]
            pieces.append(np.array([*own, -1], np.int32)[codes])
        return np.concatenate(pieces), list(places)
