"""The later rows, which a job with `time` and `holdout_after` keeps out of everything but its report."""

from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.tables import Table
from evenhand_core.training import Floats, Mask
from evenhand_core.training.settings import Settings, moment_in

_DAY_SECONDS = 86_400


def is_later(table: Table, job: Settings) -> Mask:
    """Mark the rows whose time is after `holdout_after`. A row with no time is not later."""

    def times_in(name: str, are_dates: bool) -> Floats:
        column = table.column(name)
        if column.kind() == ("number" if are_dates else "date"):
            raise InputError(
                f"The column {name!r} of {table.name} holds {column.kind()}s, so holdout_after must be a "
                f"{column.kind()} too, such as {'2023' if are_dates else '2023-12-31'}."
            )
        return column.dates() if are_dates else column.numbers()

    return later_by(job, table.rows, times_in)


def later_by(job: Settings, rows: int, times_in: Callable[[str, bool], Floats]) -> Mask:
    """Mark them, given how to read a column by its name: as dates if true is passed, and else as numbers."""
    if job.time is None or job.holdout_after is None:
        return np.zeros(rows, bool)
    last = moment_in(job.holdout_after)
    times = times_in(job.time, isinstance(last, datetime))
    if not isinstance(last, datetime):
        return times > last
    days = last.replace(tzinfo=last.tzinfo or UTC).timestamp() / _DAY_SECONDS
    return times >= days + 1 if days.is_integer() else times > days  # A date is a whole day.
