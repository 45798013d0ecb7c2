"""A whole plan on one computer: a planner and one process per community, over mutual TLS on loopback."""

import fcntl
import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from evenhand.local.federation import Participant, run_locally
from evenhand.local.process import Launcher
from evenhand.planning.communities import CityFiles, Sources, require_groups, write_residents
from evenhand.planning.folder import GrantPlan, require_room
from evenhand.planning.options import build_job
from evenhand.planning.sheets import read_limits
from evenhand.remote import Progress
from evenhand_client.community.columns import ResidentColumns, read_columns
from evenhand_client.community.format1 import adopt_format_1, format_1_notes
from evenhand_client.community.keys import release_key
from evenhand_client.community.ledger import Ledger
from evenhand_client.community.policy import CommunityPolicy
from evenhand_client.community.residents import residents_of
from evenhand_client.community.review import notes, require_usable
from evenhand_client.ledger import LEDGER
from evenhand_core.errors import InputError, shown_to_owner
from evenhand_core.files import state_home
from evenhand_core.planning.job import PlanJob
from evenhand_core.tables import ReadOptions, Source, fold
from evenhand_planner.bounds import check_terms, indices_of
from evenhand_proto.v1 import operator_pb2

_PRELOAD = (
    "evenhand_client.community.service",
    "evenhand_planner.service",
    "evenhand.reports.community",
    "pyarrow.parquet",
    "torch._dynamo",  # Or every community would import it, for a second, with its first optimizer.
)
_BYTES_PER_COMMUNITY = 45 << 20
# Whoever runs the command holds every file, so the command itself is the consent.
_POLICY = CommunityPolicy(
    max_epsilon=sys.float_info.max, allow_no_privacy=True, reading=ReadOptions(decimal=".")
)


@shown_to_owner()
def plan(
    data: Sources,
    *,
    by: str | None = None,
    out: Path | str | None = None,
    job: Path | str | None = None,
    limits: Source | None = None,
    read: ReadOptions | None = None,
    progress: Progress | None = None,
    **options: object,
) -> GrantPlan:
    """Plan grants from residents: one table per community, or one citywide table and `by`.

    The options are the fields of `Question` and `Terms`, and `seed`. They replace what the `job` file says.
    `limits` is a table of community, floor, cap and last_year.
    Releases stay in the user's state folder, so a repeat spends no privacy and gives the same grants.
    """
    read = read or ReadOptions()
    settings = build_job(Path(job) if job else None, read_limits(limits, read) | options)
    question = settings.residents
    if out is not None:
        require_room(Path(out), question, settings.allocation)
    listed = set(map(fold, settings.communities))
    with Launcher(*_PRELOAD) as launcher:
        files = CityFiles(data, by, question, read)
        tables, remarks = files.read(lambda name: name in listed or _has_ledger(name))
        chosen = indices_of([table.name for table in tables], settings.communities, "job's communities")
        tables = [tables[index] for index in chosen] or tables
        names = [table.name for table in tables]
        # Groups are checked here, and a local community is never absent, only slow.
        local = {"communities": names, "allow_no_advantaged": True, "wait_seconds": 86_400}
        settings = PlanJob.checked(settings.plain() | local, "The plan")
        _require_memory(len(tables))
        check_terms(settings.communities, settings.allocation)
        require_groups(tables, question)
        communities = [read_columns(table, question) for table in tables]
        remarks += _review(files, communities)
        finished = _run(launcher, settings, communities, progress)
    if out is not None:
        finished.save(out)
    if (
        spent := max(Ledger(community_state(name)).spent for name in settings.communities)
    ) > question.epsilon:
        remarks.append(
            f"All plans on this computer together have spent up to ε = {spent:g} of a community's privacy."
        )
    return replace(finished, notes=tuple(remarks))


def community_state(name: str) -> Path:
    """Where a local community keeps its ledger, its audit log and its own report."""
    safe, digest = (
        re.sub(r"[^a-z0-9]+", "-", fold(name))[:40],
        hashlib.sha256(fold(name).encode()).hexdigest(),
    )
    return state_home() / "communities" / f"{safe}-{digest[:12]}".lstrip("-")


def _require_memory(communities: int) -> None:
    most = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // _BYTES_PER_COMMUNITY
    if communities > most:
        raise InputError(
            f"Each community is a process, and this computer has memory for {most}, not {communities}. "
            "Use a larger one, or run the communities as services."
        )


def _has_ledger(name: str) -> bool:
    return (community_state(name) / LEDGER).exists()


def _review(files: CityFiles, communities: Sequence[ResidentColumns]) -> list[str]:
    """Refuse an unusable file, unless its release is stored already, and give the notes on all of them."""
    question = files.question
    residents = [residents_of(columns, question) for columns in communities]
    remarks = list(notes(residents, question))
    for columns, own in zip(communities, residents, strict=True):
        if _has_ledger(name := columns.name):
            ledger, key = Ledger(community_state(name)), release_key(columns, question)
            # The community's process gets only the numbers as read today, so it could not do this itself.
            adopt_format_1(ledger, key, question, partial(files.read_as_format_1, name))
            if ledger.has(key):
                remarks += format_1_notes(ledger, key, columns)
                continue
        require_usable(own, question)
    return remarks


def _run(
    launcher: Launcher, job: PlanJob, communities: Sequence[ResidentColumns], progress: Progress | None
) -> GrantPlan:
    with _plan_folder() as folder:
        participants = []
        for index, (name, columns) in enumerate(zip(job.communities, communities, strict=True)):
            write_residents(data := folder / f"residents-{index}.parquet", columns, job.residents)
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
    with (state_home() / "plans.lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for abandoned in runs.glob("plan-*"):
            shutil.rmtree(abandoned)
        with tempfile.TemporaryDirectory(prefix="plan-", dir=runs) as folder:
            yield Path(folder)
