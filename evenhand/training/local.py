"""Training and auditing on one machine, with each site as a process of its own."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evenhand.local.federation import Participant, run_locally, state_of
from evenhand.local.process import Launcher
from evenhand.local.workspace import workspace
from evenhand.remote import Progress
from evenhand.reports.page import prepare
from evenhand.training.audit import fitted_to, required_columns
from evenhand.training.jobfile import JobFile
from evenhand.training.run import Run
from evenhand.training.schema import Draft, draft_schema
from evenhand_client.site.policy import SitePolicy
from evenhand_client.site.records import check_table
from evenhand_core.errors import InputError
from evenhand_core.files import state_home
from evenhand_core.tables import ReadOptions, Table, read_table
from evenhand_core.tables.text import table_name
from evenhand_core.training.family import to_bytes
from evenhand_core.training.holdout import is_later
from evenhand_core.training.job import MAX_SITES, TrainJob
from evenhand_core.training.model import Model
from evenhand_core.training.result import RESULT, Audit
from evenhand_proto.v1.operator_pb2 import Job
from evenhand_proto.v1.training_pb2 import AuditJob


@dataclass(frozen=True)
class LocalSites:
    files: Mapping[str, Path]
    reading: ReadOptions

    @classmethod
    def of(cls, paths: Sequence[Path], reading: ReadOptions, *, allow_two: bool = False) -> "LocalSites":
        """A site is named after its file, and after its folder too if two files share a name."""
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError("One file is given twice. Each site needs a file of its own.")
        if len(paths) < (2 if allow_two else 3):
            raise InputError(
                f"Too few sites: a secure sum needs at least 3, and you gave {len(paths)}. "
                + (
                    "With 2, each can work out the other's numbers; --allow-two-sites accepts that."
                    if len(paths) == 2
                    else "`evenhand split` deals one file into several."
                )
            )
        if len(paths) > MAX_SITES:
            raise InputError(f"There are {len(paths):,} sites, and the limit is {MAX_SITES:,}.")
        names = [table_name(path) for path in paths]
        if len(set(names)) < len(names):
            common = os.path.commonpath([path.resolve().parent for path in paths])
            names = [str(path.resolve().relative_to(common)) for path in paths]
        return cls(dict(sorted(zip(names, (path.resolve() for path in paths), strict=True))), reading)

    def tables(self, expect: Sequence[str], missing: Sequence[str]) -> list[Table]:
        options = self.reading.also_missing(missing)
        return [
            replace(read_table(path, options, expect=expect), name=name) for name, path in self.files.items()
        ]

    @contextmanager
    def run(
        self, launcher: Launcher, job: Job, progress: Progress | None = None, out: Path | None = None
    ) -> Iterator[tuple[dict[str, bytes], Path]]:
        """Run or resume `job`, and yield its files and its workspace, which is then removed."""
        policy = SitePolicy(reading=self.reading, smallest_cohort=min(3, len(self.files)))
        key = hashlib.sha256(job.SerializeToString(deterministic=True) + policy.model_dump_json().encode())
        key.update(os.fsencode(out.resolve() if out else ""))
        for path in self.files.values():
            with path.open("rb") as file:
                key.update(hashlib.file_digest(file, "sha256").digest())
        participants = [Participant(name, "client", path, policy) for name, path in self.files.items()]
        participants.append(Participant("trustee", "trustee"))
        subjects = [f"sites {list(self.files)}", *([f"out {out.resolve()}"] if out else [])]
        with workspace(job.WhichOneof("kind") or "train", key.hexdigest()[:32], subjects) as folder:
            yield run_locally(launcher, folder, "coordinator", participants, job, progress), folder


def prepare_job(sites: LocalSites, settings: Mapping[str, Any], warn: Callable[[str], None]) -> TrainJob:
    """Read the files and make their job, finding every fault that can be found before training."""
    asked = JobFile.checked(settings, "The job")
    needed = asked.resolve().needed if asked.columns else asked.named_columns
    missing = list(dict.fromkeys([*asked.missing, *sites.reading.missing]))
    return job_for(sites.tables(needed, missing), {**settings, "missing": missing}, warn)


def job_for(tables: Sequence[Table], settings: Mapping[str, Any], warn: Callable[[str], None]) -> TrainJob:
    """The job for these sites. Its columns are drafted from the tables unless `settings` list them."""
    asked = JobFile.checked({**settings, "sites": [table.name for table in tables]}, "The job")
    if not asked.columns:
        draft = draft_for(tables, asked)
        asked = asked.model_copy(update={"columns": tuple(draft.columns), "left_out": draft.left_out})
        for warning in draft.warnings:
            warn(warning)
    job = asked.resolve()
    for table in tables:
        check_table(table, job)
    return job


def draft_for(tables: Sequence[Table], asked: JobFile) -> Draft:
    """Draft the columns from the training rows alone, so that later rows have no say in the job."""
    if asked.time:
        tables = [table.take(~later) for table in tables if not (later := is_later(table, asked)).all()]
        if not tables:
            raise InputError(f"No row has a {asked.time} up to {asked.holdout_after}. Move --holdout-after.")
    return draft_schema(
        tables, asked.label or None, asked.listed_groups, [*asked.ignore, *filter(None, [asked.person])]
    )


def train_locally(
    launcher: Launcher, sites: LocalSites, job: TrainJob, out: Path | None, progress: Progress | None = None
) -> Run:
    """Train, and save to `out` if it is given. A run with no chosen model is returned like any other."""
    if out:
        prepare("run.html")  # The launcher is still importing.
    with sites.run(launcher, Job(train=job.to_message()), progress, out) as (files, folder):
        run = Run.from_files(files)
        if out is None:
            return run
        for index, name in enumerate(sites.files):
            for page in state_of(folder, index).glob("results/*/site.html"):
                site_pages(run).mkdir(parents=True, exist_ok=True)
                page.replace(site_pages(run) / f"{name.replace('/', '-')}.html")
        return run.save(out)


def site_pages(run: Run) -> Path:
    """Where a local run leaves each site's own page. A run folder is for sharing, so they are not in it."""
    return state_home() / "site-pages" / str(run.result.chosen)


def audit_message(model: Model, sites: Sequence[str] = ()) -> Job:
    job = model.encoding.job.model_copy(update={"sites": tuple(sites), "continue_without_lost_sites": False})
    knots, weights = model.encoding.knots_message(), to_bytes(model.weights)
    return Job(audit=AuditJob(job=job.to_message(), knots=knots, weights=weights, model_id=model.id))


def audit_locally(launcher: Launcher, sites: LocalSites, model: Model) -> Audit:
    tables = sites.tables(required_columns(model), model.encoding.job.missing)
    model = fitted_to(model, tables)
    for table in tables:
        check_table(table, model.encoding.job)
    with sites.run(launcher, audit_message(model, list(sites.files))) as (files, _):
        return Audit.model_validate_json(files[RESULT])
