"""Training and auditing on one machine, with each site as a service of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from evenhand.drafting.job import job_for
from evenhand.drafting.private_job import private_job_for
from evenhand.local.process import Launcher
from evenhand.remote import Progress
from evenhand.reports.page import prepare
from evenhand.training.audit import fitted_to, required_columns
from evenhand.training.groups import OtherGroups
from evenhand.training.jobfile import JobFile
from evenhand.training.run import Run
from evenhand.training.sites import LocalSites
from evenhand_client.site.records import check_table
from evenhand_core.files import state_home
from evenhand_core.tables import Table
from evenhand_core.training.absent import with_absent_inputs, with_blank_columns
from evenhand_core.training.audit import Audit
from evenhand_core.training.family import to_bytes
from evenhand_core.training.job import TrainJob
from evenhand_core.training.model import Model
from evenhand_core.training.result import RESULT
from evenhand_proto.v1.operator_pb2 import Job
from evenhand_proto.v1.training_pb2 import AuditJob


def prepare_job(sites: LocalSites, settings: Mapping[str, Any], warn: Callable[[str], None]) -> TrainJob:
    """Read the files and make their job, finding every fault that can be found before training."""
    asked = JobFile.checked(settings, "The job")
    missing = list(dict.fromkeys([*asked.missing, *sites.reading.missing]))
    tables, settings = sites.tables(asked.named_columns, missing), {**settings, "missing": missing}
    if asked.epsilon:
        return private_job_for(tables, settings, sites.drafted_privately, warn)
    return job_for(tables, settings, warn)


def train_locally(
    launcher: Launcher, sites: LocalSites, job: TrainJob, out: Path | None, progress: Progress | None = None
) -> Run:
    """Train, and save to `out` if it is given. A run with no chosen model is returned like any other."""
    if out:
        prepare(
            "run.html", "probabilities.html", "model-card.html", "choose.js"
        )  # The launcher is still importing.
    sites, message = replace(sites, keeps_pages=out is not None), Job(train=job.to_message())
    with sites.run(launcher, message, progress, out, is_private=bool(job.epsilon)) as (files, received):
        run = Run.from_files(files)
        if out is None:
            return run
        # A run folder is for sharing, so the sites' own pages go elsewhere.
        pages = state_home() / "site-pages" / f"{datetime.now():%Y-%m-%d-%H%M%S}-{out.resolve().name}"
        for name, results in received.items():
            for page in sorted(results.glob("*/site.html"), key=lambda it: it.stat().st_mtime_ns):
                pages.mkdir(parents=True, exist_ok=True)
                page.replace(pages / f"{name.replace('/', '-')}.html")
        return replace(run.save(out), site_pages=pages if pages.exists() else None)


def audit_message(model: Model, sites: Sequence[str] = ()) -> Job:
    job = model.encoding.job.model_copy(update={"sites": tuple(sites), "continue_without_lost_sites": False})
    knots, weights = model.encoding.knots_message(), to_bytes(model.weights)
    audit = AuditJob(job=job.to_message(), knots=knots, weights=weights, model_id=model.id)
    audit.background.json = model.background.model_dump_json()
    return Job(audit=audit)


def audit_locally(
    launcher: Launcher, sites: LocalSites, model: Model, groups: OtherGroups, review: Callable[[Table], None]
) -> Audit:
    """Audit without pooling. `review` sees each site's table first, and may refuse it."""
    tables = sites.tables(required_columns(model, groups), model.encoding.job.missing)
    model = fitted_to(model, groups, tables)
    job = model.encoding.job
    for table in tables:
        check_table(with_blank_columns(with_absent_inputs(table, job), [job.label]), job, needs_labels=False)
        review(table)
    with sites.run(launcher, audit_message(model, list(sites.files))) as (files, _):
        return Audit.model_validate_json(files[RESULT])
