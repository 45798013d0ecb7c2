"""A whole plan on one computer: a planner and a service for each community, over mutual TLS on loopback."""

import hashlib
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, overload

from evenhand.local.federation import Participant, run_locally
from evenhand.local.process import Launcher
from evenhand.planning.communities import CityFiles, Sources, require_values, write_residents
from evenhand.planning.folder import GrantPlan, require_room
from evenhand.planning.forecast import Forecast, forecast_for
from evenhand.planning.options import build_job
from evenhand.planning.sheets import terms_in_sheets
from evenhand.remote import Progress
from evenhand_client.community.columns import ResidentColumns, read_columns
from evenhand_client.community.format1 import adopt_format_1, format_1_notes
from evenhand_client.community.keys import release_keys
from evenhand_client.community.ledger import Ledger
from evenhand_client.community.policy import CommunityPolicy
from evenhand_client.community.residents import Residents, residents_of
from evenhand_client.community.review import notes, require_usable
from evenhand_client.ledger import LEDGER
from evenhand_core.errors import InputError, shown_to_owner
from evenhand_core.files import state_home
from evenhand_core.locks import turn
from evenhand_core.planning.job import PlanJob
from evenhand_core.service.logs import AUDIT_LOG
from evenhand_core.tables import ReadOptions, Source, fold
from evenhand_planner.bounds import check_terms, indices_of
from evenhand_proto.v1 import operator_pb2

# Whoever runs the command holds every file, so the command itself is the consent.
_POLICY = CommunityPolicy(
    max_epsilon=sys.float_info.max, allow_no_privacy=True, reading=ReadOptions(decimal=".")
)


@dataclass(frozen=True)
class _City:
    """The checked files of a job, which names their communities in the same order."""

    job: PlanJob
    columns: Sequence[ResidentColumns]
    residents: Sequence[Residents]
    notes: Sequence[str]


@overload
def plan(data: Sources | None = None, *, forecast: Literal[True], **options: Any) -> Forecast: ...
@overload
def plan(data: Sources | None, **options: Any) -> GrantPlan: ...
@shown_to_owner()
def plan(
    data: Sources | None = None,
    *,
    by: str | None = None,
    out: Path | str | None = None,
    job: Path | str | None = None,
    limits: Source | None = None,
    read: ReadOptions | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> GrantPlan | Forecast:
    """Plan grants from residents: one table per community, or one citywide table and `by`.

    The options are the fields of `Question` and `Terms`, `seed` and `forecast`. They replace what the `job`
    file says. `limits` is a table of community, floor, cap and last_year. `populations` may be one too.
    Releases stay in the user's state folder, so a repeat spends no privacy and gives the same grants.

    With `forecast=True` it spends and writes nothing, and gives the noise to expect. That needs no `data`.
    """
    read = read or ReadOptions()
    options, sheet_notes = terms_in_sheets(limits, options, read)
    settings = build_job(Path(job) if job else None, options)
    if data is None:
        if settings.forecast:
            return forecast_for(settings, [], {})
        raise InputError("A plan needs the residents' files.")
    files = CityFiles(data, by, settings.residents, read)
    if settings.forecast:
        city = _read(files, settings)
        return replace(_forecast(city), notes=(*sheet_notes, *city.notes))
    if out is not None:
        require_room(Path(out), settings.residents, settings.allocation)
    with Launcher("evenhand.local.for_planning") as launcher:
        city = _read(files, settings)
        finished = _run(launcher, city.job, city.columns, progress)
    if out is not None:
        finished.save(out)
    return replace(finished, notes=(*sheet_notes, *city.notes))


def community_state(name: str) -> Path:
    """Where a local community keeps its ledger, its audit log and its own report."""
    safe, digest = (
        re.sub(r"[^a-z0-9]+", "-", fold(name))[:40],
        hashlib.sha256(fold(name).encode()).hexdigest(),
    )
    return state_home() / "communities" / f"{safe}-{digest[:12]}".lstrip("-")


def _has_ledger(name: str) -> bool:
    """Whether the community has one, or had: opening it then says that it is lost."""
    return any((community_state(name) / file).exists() for file in (LEDGER, AUDIT_LOG))


def _ledger(name: str) -> Ledger | None:
    return Ledger(community_state(name)) if _has_ledger(name) else None


def _read(files: CityFiles, job: PlanJob) -> _City:
    """Read the files, and refuse whatever would waste privacy."""
    question, listed = job.residents, set(map(fold, job.communities))
    tables, strays = files.read(lambda name: name in listed or _has_ledger(name))
    chosen = indices_of([table.name for table in tables], job.communities, "job's communities")
    tables = [tables[index] for index in chosen] or tables
    # Groups are checked here, and a local community is never absent, only slow.
    local = {"communities": [it.name for it in tables], "allow_no_advantaged": True, "wait_seconds": 86_400}
    job = PlanJob.checked(job.plain() | local, "The plan")
    check_terms(job.communities, job.allocation)
    communities = [read_columns(table, question) for table in tables]
    residents = [residents_of(columns, question) for columns in communities]
    remarks = [*strays, *notes(residents, question)]
    for columns, own in zip(communities, residents, strict=True):
        remarks += _review(files, columns, own)
    remarks += require_values(tables, communities, question)
    return _City(job, communities, residents, remarks)


def _forecast(city: _City) -> Forecast:
    ledgers = {
        it.name: (ledger, release_keys(it, city.job.residents))
        for it in city.columns
        if (ledger := _ledger(it.name))
    }
    return forecast_for(city.job, city.residents, ledgers)


def _review(files: CityFiles, columns: ResidentColumns, residents: Residents) -> list[str]:
    """Refuse an unusable file, unless its releases are stored already, and give any note on those."""
    question = files.question
    if ledger := _ledger(columns.name):
        keys = release_keys(columns, question)
        # The community's service gets only the numbers as read today, so it could not do this itself.
        adopt_format_1(ledger, keys.totals, question, partial(files.read_as_format_1, columns.name))
        if not ledger.unpaid(keys, question):
            return format_1_notes(ledger, keys.totals, columns, question)
    require_usable(residents, question)
    return []


def _run(
    launcher: Launcher, job: PlanJob, communities: Sequence[ResidentColumns], progress: Progress | None
) -> GrantPlan:
    with _plan_folder() as folder:
        participants = []
        for index, (name, columns) in enumerate(zip(job.communities, communities, strict=True)):
            write_residents(data := folder / f"residents-{index}.parquet", columns)
            participants.append(Participant(name, "community", data, _POLICY, community_state(name)))
        message = operator_pb2.Job(plan=job.to_message())
        return GrantPlan.from_files(run_locally(launcher, folder, "planner", participants, message, progress))


@contextmanager
def _plan_folder() -> Iterator[Path]:
    """Wait for other plans, which share the ledgers, and give a private folder for copies of residents.

    The folder goes however the plan ends, since the ledgers hold all that a repeat needs. Any that a killed
    plan left goes first.
    """
    runs = state_home() / "runs"
    runs.mkdir(mode=0o700, exist_ok=True)
    with turn(state_home() / "plans.lock"):
        for abandoned in runs.glob("plan-*"):
            shutil.rmtree(abandoned)
        with tempfile.TemporaryDirectory(prefix="plan-", dir=runs) as folder:
            yield Path(folder)
