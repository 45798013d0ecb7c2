"""The later rows, which a job with `time` and `holdout_after` keeps out of everything but its report."""

from datetime import UTC, datetime

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.tables import Table
from evenhand_core.training import Mask
from evenhand_core.training.job import Settings, moment_in

_DAY_SECONDS = 86_400


def is_later(table: Table, job: Settings) -> Mask:
    """Mark the rows whose time is after `holdout_after`. A row with no time is not later."""
    if job.time is None or job.holdout_after is None:
        return np.zeros(table.rows, bool)
    column, last = table.column(job.time), moment_in(job.holdout_after)
    if column.kind() == ("number" if isinstance(last, datetime) else "date"):
        raise InputError(
            f"The column {job.time!r} of {table.name} holds {column.kind()}s, so holdout_after must be a "
            f"{column.kind()} too, such as {'2023-12-31' if column.kind() == 'date' else '2023'}."
        )
    if not isinstance(last, datetime):
        return column.numbers() > last
    days = last.replace(tzinfo=last.tzinfo or UTC).timestamp() / _DAY_SECONDS
    return (
        column.dates() >= days + 1 if days.is_integer() else column.dates() > days
    )  # A date is a whole day.
