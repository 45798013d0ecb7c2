"""The columns of a community's table that a question names, read as numbers and categories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand_core.planning.conditions import Condition, meaning_of
from evenhand_core.planning.noisy import Floats
from evenhand_core.planning.question import Question
from evenhand_core.tables import ReadOptions, Source, Table, fold, read_table
from evenhand_core.tables.faults import Fault
from evenhand_core.tables.no_data import never_amounts
from evenhand_core.tables.rowwise.numbers import rowwise_numbers
from evenhand_core.tables.rowwise.reading import read_rowwise


@dataclass(frozen=True)
class ResidentColumns:
    """Each column is under its folded name, and each array has an entry for each row."""

    name: str
    positions: NDArray[np.int64]
    numbers: Mapping[str, Floats]
    """A missing number is NaN."""
    categories: Mapping[str, tuple[NDArray[np.int32], Sequence[str]]]
    """Indices, or -1 if missing, into the column's distinct values, which are folded and sorted."""
    faults: Sequence[Fault]

    def as_read(self, column: str | None) -> Floats:
        """Give a column's numbers, or 1 for each row if the question has no such column."""
        return self.numbers[fold(column)] if column else np.ones(len(self.positions))

    def figures(self, column: str) -> Floats:
        """Give a column's numbers, with NaN for a no-data code."""
        numbers = self.as_read(column)
        return np.where(never_amounts(numbers), np.nan, numbers)

    def is_blank(self, column: str) -> NDArray[np.bool_]:
        if fold(column) in self.numbers:
            return np.isnan(self.figures(column))
        return self.categories[fold(column)][0] < 0

    def meets(self, condition: Condition) -> NDArray[np.bool_]:
        """Mark the rows that meet a condition. Each row is judged by its own cell."""
        if fold(condition.column) not in self.numbers:
            codes, values = self.categories[fold(condition.column)]
            wanted = set(map(meaning_of, condition.values))
            return np.array([*(meaning_of(value) in wanted for value in values), False])[codes]
        figures, (low, high) = self.figures(condition.column), condition.span
        if condition.values:
            return np.isin(figures, list(map(_number_in, condition.values)))
        return (figures >= low) & (figures <= high)


def read_source(
    source: Source, options: ReadOptions, question: Question, expect: Sequence[str], name: str | None = None
) -> Table:
    """Read a table for `question`: row by row under privacy, and else as any other table is read."""
    read = read_table if question.no_privacy else read_rowwise
    return read(source, options, expect=expect, name=name)


def read_columns(table: Table, question: Question) -> ResidentColumns:
    """Read the cells of a table from `read_source`. Under privacy no cell can make this fail."""
    faults, numbers, categories = list(table.faults), {}, {}
    for header in question.columns:
        name, column = fold(header), table.column(header)
        if name not in question.number_columns:
            categories[name] = column.categories()
        elif question.no_privacy:
            numbers[name] = column.numbers()
        else:
            numbers[name], found = rowwise_numbers(column, money=name == fold(question.income or ""))
            faults += found
    return ResidentColumns(table.name, table.positions, numbers, categories, faults)


def _number_in(value: str) -> float:
    try:
        return float(fold(value))
    except ValueError:
        return np.nan
