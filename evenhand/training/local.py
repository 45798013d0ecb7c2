"""Training and auditing on one machine, with each site as a process of its own."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evenhand.drafting.job import job_for
from evenhand.local.federation import Participant, run_locally, state_of
from evenhand.local.process import Launcher
from evenhand.local.workspace import workspace
from evenhand.remote import Progress
from evenhand.reports.page import prepare
from evenhand.training.audit import fitted_to, required_columns
from evenhand.training.jobfile import JobFile
from evenhand.training.run import Run
from evenhand_client.site.policy import SitePolicy
from evenhand_client.site.records import check_table
from evenhand_client.site.service import OBJECTIONS
from evenhand_core.errors import InputError, suggest
from evenhand_core.files import state_home
from evenhand_core.tables import ReadOptions, Table
from evenhand_core.tables.text import loosely, table_name
from evenhand_core.training.absent import with_absent_inputs
from evenhand_core.training.family import to_bytes
from evenhand_core.training.job import MAX_SITES, TrainJob
from evenhand_core.training.model import Model
from evenhand_core.training.result import RESULT, Audit
from evenhand_proto.v1.operator_pb2 import Job
from evenhand_proto.v1.training_pb2 import AuditJob


@dataclass(frozen=True)
class LocalSites:
    files: Mapping[str, Path]
    reading: ReadOptions
    policies: Mapping[str, SitePolicy] = field(default_factory=dict)
    """Those of the sites whose headers or values need mapping."""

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
        """Read each site's file in the job's words."""
        tables = [
            replace(self._policy(name).load(path, expect, missing), name=name)
            for name, path in self.files.items()
        ]
        _require_different(tables)
        return tables

    def with_policies(self, files: Mapping[str, Path | str]) -> "LocalSites":
        """Give some sites a policy.toml. Each is known by its name or its file."""
        names = {str(path): name for name, path in self.files.items()}
        policies = {}
        for site, file in files.items():
            name = site if site in self.files else names.get(str(Path(site).resolve()))
            if name is None:
                raise InputError(f"There is no site {site!r} to give a policy. {suggest(site, self.files)}")
            if name in policies:
                raise InputError(f"The site {name!r} is given two policies.")
            policies[name] = SitePolicy.read(Path(file))
        return replace(self, policies=policies)

    def _policy(self, name: str) -> SitePolicy:
        own = self.policies.get(name, SitePolicy())
        defaults = {"reading": self.reading, "smallest_cohort": min(3, len(self.files))}
        return own.model_copy(
            update={key: it for key, it in defaults.items() if key not in own.model_fields_set}
        )

    @contextmanager
    def run(
        self, launcher: Launcher, job: Job, progress: Progress | None = None, out: Path | None = None
    ) -> Iterator[tuple[dict[str, bytes], Path]]:
        """Run or resume `job`, and yield its files and its workspace, which is then removed."""
        key = hashlib.sha256(job.SerializeToString(deterministic=True))
        key.update(os.fsencode(out.resolve() if out else ""))
        for name, path in self.files.items():
            key.update(self._policy(name).digest_of(path).encode())
        participants = [
            Participant(name, "client", path, self._policy(name)) for name, path in self.files.items()
        ]
        participants.append(Participant("trustee", "trustee"))
        subjects = [f"sites {list(self.files)}", *([f"out {out.resolve()}"] if out else [])]
        with workspace(job.WhichOneof("kind") or "train", key.hexdigest()[:32], subjects) as folder:
            try:
                files = run_locally(launcher, folder, "coordinator", participants, job, progress)
            except InputError as error:
                error.private += self._objections(folder)
                raise
            yield files, folder

    def _objections(self, folder: Path) -> str:
        """Gather what the sites told their owners. Here one person owns them all."""
        return "".join(
            f"\n  {name}: {line}"
            for index, name in enumerate(self.files)
            for path in (state_of(folder, index) / OBJECTIONS).glob("*.txt")
            for line in path.read_text().splitlines()
        )


def _require_different(tables: Sequence[Table]) -> None:
    """Refuse two tables with the same rows in any order, which would count twice."""
    by_outline: dict[object, list[Table]] = {}
    for table in tables:
        outline = frozenset((loosely(it.name), len(it.cells)) for it in table.columns)
        by_outline.setdefault((table.rows, outline), []).append(table)
    for alike in (it for it in by_outline.values() if len(it) > 1):
        owners: dict[int, str] = {}
        for table in alike:
            rows = zip(*(table.column(name).text().tolist() for name in alike[0].headers), strict=True)
            if (first := owners.setdefault(sum(map(hash, rows)), table.name)) != table.name:
                raise InputError(f"{first} and {table.name} hold the same rows. Each site needs its own.")


def prepare_job(sites: LocalSites, settings: Mapping[str, Any], warn: Callable[[str], None]) -> TrainJob:
    """Read the files and make their job, finding every fault that can be found before training."""
    asked = JobFile.checked(settings, "The job")
    missing = list(dict.fromkeys([*asked.missing, *sites.reading.missing]))
    return job_for(sites.tables(asked.named_columns, missing), {**settings, "missing": missing}, warn)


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


def audit_locally(
    launcher: Launcher, sites: LocalSites, model: Model, review: Callable[[Table], None]
) -> Audit:
    """Audit without pooling. `review` sees each site's table first, and may refuse it."""
    tables = sites.tables(required_columns(model), model.encoding.job.missing)
    model = fitted_to(model, tables)
    for table in tables:
        check_table(with_absent_inputs(table, model.encoding.job), model.encoding.job)
        review(table)
    with sites.run(launcher, audit_message(model, list(sites.files))) as (files, _):
        return Audit.model_validate_json(files[RESULT])
