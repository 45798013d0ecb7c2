"""A model's figures on one labelled table."""

from dataclasses import replace

from evenhand.training.predict import with_job_markers
from evenhand_client.site.records import Records
from evenhand_core.tables import ReadOptions, Source, read_table
from evenhand_core.training.job import TrainJob
from evenhand_core.training.model import Model
from evenhand_core.training.result import Audit


def under_notion(model: Model, notion: str | None) -> Model:
    """The same classifier, to be judged by another notion than it was trained for."""
    if notion is None:
        return model
    job = TrainJob.checked(
        model.encoding.job.plain() | {"notion": notion, "method": "fairtrade"}, "The audit"
    )
    return replace(model, encoding=replace(model.encoding, job=job))


def audit_table(model: Model, data: Source, options: ReadOptions) -> Audit:
    job = model.encoding.job
    table = read_table(data, with_job_markers(model, options), expect=job.needed)
    records = Records(table, job)
    return Audit.of(model, (table.name,), records.audit(model), records.without_label)
