"""One column of several sites' tables, as the person who holds them all sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.tables import Column, Table
from evenhand_core.tables.truth import same_truths
from evenhand_core.training import Floats, Ints


class Holdings(NamedTuple):
    """Who holds each of a column's values. It is counted by cell, which is far quicker than by row."""

    rows: Ints
    """For each value, at all sites together."""
    by_site: dict[str, Ints]
    """The values that each site with the column has."""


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
            return self.kinds == {"number"} and self.distinct_numbers is not None
        except InputError:
            return False

    @property
    def most_cells(self) -> int:
        """The most distinct cells at one site. It is known without reading any."""
        return max(len(column.cells) for column in self.columns.values())

    @cached_property
    def codes(self) -> Ints:
        """Each row's index into `values`, or -1."""
        by_cell = zip(self.columns.items(), self._coded[0], strict=True)
        held = {name: own.take(column.codes) for (name, column), own in by_cell}
        return np.concatenate(
            [held[it.name] if it.name in held else np.full(it.rows, -1, np.int32) for it in self.tables]
        )

    @cached_property
    def holdings(self) -> Holdings:
        """Those of `values`."""
        return self._holdings(self._coded[0], len(self.values))

    @cached_property
    def distinct_numbers(self) -> tuple[Floats, Holdings]:
        """The numbers that occur, rising, and who holds them."""
        by_cell = [it.numbers_of_cells() for it in self.columns.values()]
        values = np.unique(np.concatenate(by_cell))
        values = values[~np.isnan(values)]
        codes = [np.where(np.isnan(it), -1, np.searchsorted(values, it)) for it in by_cell]
        return values, self._holdings(codes, len(values))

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
    def _coded(self) -> tuple[list[Ints], list[str]]:
        """For each of `columns`, each cell's index into the values, and those values."""
        places: dict[str, int] = {}
        pieces: list[Ints] = []
        for column in self.columns.values():
            codes, values = column.categories_of_cells()
            respelled = same_truths(values, places)
            own = [places.setdefault(respelled.get(value, value), len(places)) for value in values]
            pieces.append(np.array([*own, -1], np.int32)[codes])
        return pieces, list(places)

    def _holdings(self, by_cell: Sequence[Ints], values: int) -> Holdings:
        rows, by_site = np.zeros(values, np.int64), {}
        for (name, column), codes in zip(self.columns.items(), by_cell, strict=True):
            np.add.at(rows, codes[codes >= 0], column.counts[codes >= 0])
            by_site[name] = np.unique_counts(codes[codes >= 0]).values
        return Holdings(rows, by_site)
