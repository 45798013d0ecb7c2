"""The columns of a community's table that a question names, read as numbers and categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand_core.planning.grid import Floats
from evenhand_core.planning.job import Question
from evenhand_core.tables import ReadOptions, Source, Table, read_table
from evenhand_core.tables.faults import Fault
from evenhand_core.tables.rowwise.numbers import rowwise_numbers
from evenhand_core.tables.rowwise.reading import read_rowwise


@dataclass(frozen=True)
class ResidentColumns:
    """Each array has an entry for each row. A missing number is NaN, and a column not asked for is all 1."""

    name: str
    positions: NDArray[np.int64]
    income: Floats
    household_size: Floats
    weight: Floats
    group_codes: NDArray[np.int32]
    """An index into `group_values`, or -1 if missing."""
    group_values: Sequence[str]
    """The sensitive column's distinct values, folded and sorted."""
    faults: Sequence[Fault]


def read_source(
    source: Source, options: ReadOptions, question: Question, expect: Sequence[str], name: str | None = None
) -> Table:
    """Read a table for `question`: row by row under privacy, and else as any other table is read."""
    read = read_table if question.no_privacy else read_rowwise
    return read(source, options, expect=expect, name=name)


def read_columns(table: Table, question: Question) -> ResidentColumns:
    """Read the cells of a table from `read_source`. Under privacy no cell can make this fail."""
    faults = list(table.faults)

    def numbers(name: str | None) -> Floats:
        if not name:
            return np.ones(table.rows)
        if question.no_privacy:
            return table.column(name).numbers()
        values, found = rowwise_numbers(table.column(name), money=name == question.income)
        faults.extend(found)
        return values

    income, size, weight = map(numbers, (question.income, question.household_size, question.weight))
    groups = (
        table.column(question.sensitive).categories()
        if question.sensitive
        else (np.full(table.rows, -1, np.int32), [])
    )
    return ResidentColumns(table.name, table.positions, income, size, weight, *groups, faults)
