"""A model's figures on one labelled table."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.training.predict import with_job_markers
from evenhand_client.site.records import Records
from evenhand_core.tables import ReadOptions, Source, Table, read_table
from evenhand_core.training.job import TrainJob
from evenhand_core.training.model import Model
from evenhand_core.training.result import Audit


def for_audit(model: Model, notion: str | None = None) -> Model:
    """Return the same classifier, to be judged on rows of any time, and under `notion` if one is given."""
    changes = {"notion": notion, "method": "fairtrade"} if notion else {}
    return _with_settings(model, time=None, holdout_after=None, **changes)


def audit_table(model: Model, data: Source, options: ReadOptions) -> Audit:
    table = read_table(data, with_job_markers(model, options), expect=required_columns(model))
    model = fitted_to(model, [table])
    return Audit.of(model, (table.name,), Records(table, model.encoding.job).audit(model))


def required_columns(model: Model) -> list[str]:
    return [name for name in model.encoding.job.needed if name != model.encoding.job.person]


def fitted_to(model: Model, tables: Sequence[Table]) -> Model:
    """Drop the job's person unless every table has that column. New rows often come without it."""
    person = model.encoding.job.person
    return (
        _with_settings(model, person=None) if person and not all(it.has(person) for it in tables) else model
    )


def _with_settings(model: Model, **settings: object) -> Model:
    job = TrainJob.checked(model.encoding.job.plain() | settings, "The audit")
    return replace(model, encoding=replace(model.encoding, job=job))
