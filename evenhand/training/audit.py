"""A model's figures on one labelled table."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from evenhand.training.predict import with_job_markers
from evenhand_client.site.records import Records
from evenhand_core.tables import ReadOptions, Source, Table, read_table
from evenhand_core.training.absent import with_blank_columns
from evenhand_core.training.job import TrainJob
from evenhand_core.training.model import Model
from evenhand_core.training.result import Audit
from evenhand_core.training.shift import ShiftCheck


def for_audit(model: Model, notion: str | None = None) -> Model:
    """Return the same classifier, to be judged on rows of any time, and under `notion` if one is given."""
    changes = {"notion": notion, "method": "fairtrade"} if notion else {}
    return _with_settings(model, time=None, holdout_after=None, **changes)


def audit_table(model: Model, data: Source, options: ReadOptions, review: Callable[[Table], None]) -> Audit:
    """Measure the model on one table. `review` sees it first, and may refuse it."""
    table = read_table(data, with_job_markers(model, options), expect=required_columns(model))
    model = fitted_to(model, [table])
    records = Records(with_blank_columns(table, model.encoding.job.inputs), model.encoding.job)
    review(table)
    return Audit.of(model, (table.name,), records.audit(model))


def shift_review(model: Model, warn: Callable[[str], None], *, allow_shift: bool) -> Callable[[Table], None]:
    """Make a review that refuses a table whose columns have shifted, and warns of drift."""

    def review(table: Table) -> None:
        check = ShiftCheck(model.encoding, model.profiles)
        check.add(model.as_trained(table))
        for finding in check.conclude(table.name, allow_shift=allow_shift):
            warn(f"In {table.name}: {finding.text}")

    return review


def shifts_at_sites(model: Model, audit: Audit) -> list[str]:
    """Say what a federation's sites found to have shifted. Only their owners learn where."""
    found = [
        f"{name!r} is absent at {sites} of the sites."
        for name, sites in audit.sites_lacking.items()
        if name in model.required_inputs
    ]
    if audit.sites_with_shift:
        found.append(
            f"At {audit.sites_with_shift} of the sites, a column is on another scale than in training, or "
            "mostly unknown. An owner can see which by auditing the model on the site's own file."
        )
    return found


def required_columns(model: Model) -> list[str]:
    job = model.encoding.job
    return list(dict.fromkeys([*(name for name in job.roles if name != job.person), *model.required_inputs]))


def fitted_to(model: Model, tables: Sequence[Table]) -> Model:
    """Drop the job's person unless every table has that column. New rows often come without it."""
    person = model.encoding.job.person
    return (
        _with_settings(model, person=None) if person and not all(it.has(person) for it in tables) else model
    )


def _with_settings(model: Model, **settings: object) -> Model:
    job = TrainJob.checked(model.encoding.job.plain() | settings, "The audit")
    return replace(model, encoding=replace(model.encoding, job=job))
