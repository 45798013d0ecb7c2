"""The operator's commands: submit, follow, cancel and download jobs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.cli.command import with_keys
from evenhand.cli.output import Json, KitFolder, print_json, print_table, progress, say, warn
from evenhand_core.errors import InputError

if TYPE_CHECKING:
    from evenhand.remote import Remote
    from evenhand_proto.v1.operator_pb2 import JobStatus

JobId = Annotated[
    str | None, typer.Argument(metavar="[JOB]", help="A job's ID, which may be left out if only one fits.")
]
Patience = Annotated[
    float, typer.Option(metavar="SECONDS", help="How long to keep dialling a silent service.")
]
_LEAST_ANSWER_SECONDS = 3


@contextmanager
def connect(kit: Path, job_id_or_kind: str, patience: float) -> Iterator["Remote"]:
    from evenhand.remote import Remote, hub_for
    from evenhand_core.service.kit import Kit
    from evenhand_core.service.link import Link

    with Link(Kit.open(kit, "operator"), hub_for(job_id_or_kind), patience=patience) as link:
        yield Remote(link, max(patience, _LEAST_ANSWER_SECONDS))


def submit(
    job: Annotated[Path, typer.Argument(help="The job file.")],
    kit: KitFolder,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Wait, and download the result here.")
    ] = None,
    patience: Patience = 60,
    as_json: Json = False,
) -> None:
    """Queue a job. Submitting a stopped job again resumes it.

    \b
    Examples:
      evenhand submit job.toml --kit kits/operator
      evenhand submit job.toml --kit kits/operator --out run
    """
    from evenhand.cli.kinds import read_job
    from evenhand_core.files import require_free

    message = read_job(job)
    if out:
        require_free(out)
    with connect(kit, message.WhichOneof("kind") or "", patience) as remote:
        queued = remote.submit(message)
    if queued.found == queued.STOPPED:
        print(f"Resuming {queued.id}, which had stopped.", file=sys.stderr)
    elif queued.found:
        print(f"Joining {queued.id}, an equal job that is already under way.", file=sys.stderr)
    if out:
        download(kit, out, queued.id, patience, as_json)
    elif as_json:
        print_json(_plain(queued) | {"resumed": queued.found == queued.STOPPED})
    else:
        say(queued.id)


def status(kit: KitFolder, job: JobId = None, patience: Patience = 3, as_json: Json = False) -> None:
    """List the jobs, with their progress and whom they wait for, and warn of expiring certificates.

    \b
    Example:
      evenhand status --kit kits/operator
    """
    from evenhand.remote import describe
    from evenhand_proto.v1.operator_pb2 import JobStatus

    jobs, warnings = [], []
    for hub in [job] if job else _hubs(kit):
        with connect(kit, hub, patience) as remote:
            jobs += [remote.watch(JobStatus(id=job))] if job else remote.jobs()
            warnings += remote.expiry_warnings()
    for warning in dict.fromkeys(warnings):
        warn(warning)
    if as_json:
        print_json([_plain(it) for it in jobs])
    elif jobs:
        print_table(
            ["Job", "State", "Detail"], [[it.id, _plain(it)["state"], with_keys(describe(it))] for it in jobs]
        )
    else:
        say("No jobs yet.")


def cancel(kit: KitFolder, job: JobId = None, patience: Patience = 3) -> None:
    """End a queued, running or stopped job for good.

    \b
    Example:
      evenhand cancel train-5e0c1b77a2d4 --kit kits/operator
    """
    job = job or _only_job(kit, patience, "queued", "running", "stopped")
    with connect(kit, job, patience) as remote:
        say(f"{job} is {_plain(remote.cancel(job))['state']}.")


def download(
    kit: KitFolder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the result.")],
    job: JobId = None,
    patience: Patience = 60,
    as_json: Json = False,
) -> None:
    """Save a job's result, waiting for the job if need be.

    \b
    Example:
      evenhand download train-5e0c1b77a2d4 --kit kits/operator --out run
    """
    from evenhand.cli.kinds import save_and_show
    from evenhand_core.files import require_free
    from evenhand_proto.v1.operator_pb2 import JobStatus

    require_free(out)
    job = job or _only_job(kit, patience, "queued", "running", "done")
    with connect(kit, job, patience) as remote, progress() as show:
        files = remote.result(job, show)
        remarks = remote.watch(JobStatus(id=job)).message
    if remarks:
        warn(remarks)
    save_and_show(job, files, out, as_json)


def _hubs(kit: Path) -> list[str]:
    from evenhand_core.service.kit import Kit

    return list(Kit.open(kit, "operator").hubs)


def _only_job(kit: Path, patience: float, *states: str) -> str:
    fitting = []
    for hub in _hubs(kit):
        with connect(kit, hub, patience) as remote:
            fitting += [it.id for it in remote.jobs() if _plain(it)["state"] in states]
    if len(fitting) != 1:
        raise InputError(
            f"Name the job. {len(fitting)} are {' or '.join(states)}: {', '.join(fitting[-10:])}"
        )
    return fitting[0]


def _plain(job: "JobStatus") -> dict[str, object]:
    return {
        "id": job.id,
        "state": job.State.Name(job.state).lower(),
        "progress": job.progress,
        "fraction": job.fraction,
        "waiting_for": list(job.waiting_for),
        "waiting_for_consent": list(job.waiting_for_consent),
        "consent_command": job.consent_command,
        "exit_code": job.exit_code,
        "message": job.message,
    }
