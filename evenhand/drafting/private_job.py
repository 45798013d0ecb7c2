"""The job of a local run with --epsilon.

The ordinary draft's checks still run, for the person who holds the files. But they never change the job,
which would let one row show in it. They stop the run or warn, and name the option to add.
"""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from evenhand.drafting.job import job_for
from evenhand.drafting.pooled import Pooled
from evenhand.drafting.schema import EMPTY, NOTHING_COMMON
from evenhand.training.jobfile import JobFile, describe_left_out
from evenhand_client.site.private_records import require_readable_dates
from evenhand_core.errors import InputError
from evenhand_core.tables import Table
from evenhand_core.tables.text import loosely
from evenhand_core.training.cells import NO_LABEL, labels_of
from evenhand_core.training.enough import require_enough
from evenhand_core.training.holdout import is_later
from evenhand_core.training.job import TrainJob

Drafter = Callable[[JobFile, list[str]], Mapping[str, Any]]
"""From the settings and the columns to read, to the keys that a private draft adds to a job file."""


def private_job_for(
    tables: Sequence[Table], settings: Mapping[str, Any], drafter: Drafter, warn: Callable[[str], None]
) -> TrainJob:
    settings = {**settings, "sites": [table.name for table in tables]}
    asked, exact = JobFile.checked(settings, "The job"), job_for(tables, settings, lambda _: None)
    _require_nothing_to_settle(asked, exact, tables)
    require_enough(exact, _people(tables, exact), "Nothing was spent.")
    if asked.columns:
        return asked.resolve()
    for warning in _unsettled(asked, exact, tables):
        warn(warning)
    unused = set(map(loosely, [*asked.ignore, *filter(None, [asked.time])]))
    shared = [it for it in tables[0].headers if all(table.has(it) for table in tables)]
    draft = drafter(asked, [it for it in shared if loosely(it) not in unused])
    return JobFile.checked({**settings, **draft, "drafted_privately": True}, "The job").resolve()


def _require_nothing_to_settle(asked: JobFile, exact: TrainJob, tables: Sequence[Table]) -> None:
    if exact.person and not asked.person:
        raise InputError(
            f"Rows with the same {exact.person!r} seem to be about one person, and privacy must cover them "
            f"together. Add --person {shlex.quote(exact.person)}."
        )
    harmless = (EMPTY, NOTHING_COMMON, "ignored", "sensitive", "the person", "the time")
    unfit = {
        name: why
        for name, why in exact.left_out.items()
        if why not in harmless and name not in asked.left_out
    }
    unfit |= {name: "a site lacks it" for name in exact.inputs if not all(it.has(name) for it in tables)}
    if unfit:
        raise InputError(
            f"These columns should not be inputs: {describe_left_out(unfit)}. A private job cannot take that "
            f"from the rows, so add --ignore {shlex.quote(','.join(unfit))}, or --keep for one that you want."
        )
    for table in tables:
        require_readable_dates(table, exact)


def _unsettled(asked: JobFile, exact: TrainJob, tables: Sequence[Table]) -> Iterator[str]:
    for column in exact.columns:
        name = column.name
        if column.kind == "category" and not asked.kind_of(name) and Pooled(name, tables).kinds == {"number"}:
            yield f"{name!r} seems to hold codes. A private job needs --category to know that."
        if column.no_data:
            codes = " and ".join(f"{code:.15g}" for code in column.no_data)
            yield f'In {name!r}, {codes} seems to mean "no value". A private job needs --missing for that.'


def _people(tables: Sequence[Table], job: TrainJob) -> int:
    """Count those who train. Each site counts its own."""
    total = 0
    for table in tables:
        trains = (labels_of(table, job) != NO_LABEL) & ~is_later(table, job)
        codes = table.column(job.person).categories()[0][trains] if job.person else np.full(trains.sum(), -1)
        total += int((codes < 0).sum()) + len(np.unique(codes[codes >= 0]))
    return total
