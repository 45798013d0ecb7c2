"""Inputs that a table lacks, which count as missing in each of its rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand_core.tables import Table
from evenhand_core.tables.arrays import from_strings
from evenhand_core.tables.header import no_such_column
from evenhand_core.training.job import TrainJob


def absent_inputs(table: Table, job: TrainJob) -> list[str]:
    """Name the job's inputs that have no value in any row, whether or not the table has their headers."""
    return [name for name in job.inputs if not table.has(name) or table.column(name).is_blank()]


def with_absent_inputs(table: Table, job: TrainJob) -> Table:
    """Add a blank column for each input that a site lacks. If it lacks most, its headers need mapping."""
    absent = [name for name in job.inputs if not table.has(name)]
    if 2 * len(absent) > len(job.inputs):
        raise no_such_column(table.name, absent, table.headers)
    return with_blank_columns(table, absent)


def with_blank_columns(table: Table, names: Sequence[str]) -> Table:
    """Add a blank column for each of these names that the table lacks."""
    if not (absent := [name for name in names if not table.has(name)]):
        return table
    blank = replace(table.columns[0], codes=np.zeros(table.rows, np.int32), cells=from_strings([""]))
    return replace(table, columns=[*table.columns, *(replace(blank, name=name) for name in absent)])
