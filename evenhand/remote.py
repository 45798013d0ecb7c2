"""The operator's side of a hub: submit a job, follow it, and fetch its result."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from evenhand_core.errors import error_for
from evenhand_core.service.kit import HubRole
from evenhand_core.service.link import CALL_SECONDS, Link
from evenhand_core.service.queue import OPEN
from evenhand_core.service.versions import PROTOCOL, require_support
from evenhand_proto.v1 import operator_pb2 as pb
from evenhand_proto.v1.operator_pb2_grpc import OperatorStub

Progress = Callable[[str, float], None]  # What is happening, and the share that is done.


def hub_for(job_id_or_kind: str) -> HubRole:
    return "planner" if job_id_or_kind.startswith("plan") else "coordinator"


def describe(status: pb.JobStatus) -> str:
    waits = []
    if absent := [name for name in status.waiting_for if name not in status.waiting_for_consent]:
        waits.append(f"waiting for {_some_of(absent)}")
    if status.waiting_for_consent:
        owners = _some_of(status.waiting_for_consent)
        waits.append(f"waiting for {owners} to consent, with: {status.consent_command}")
    if waits:
        return "; ".join([status.progress, *waits])
    return status.message or status.progress or pb.JobStatus.State.Name(status.state).capitalize()


def _some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + f" and {len(names) - 10} more" * (len(names) > 10)


class Remote:
    def __init__(self, link: Link) -> None:
        self._link, self._stub = link, OperatorStub(link.channel)

    def hello(self) -> pb.Greeting:
        return self._link.call(lambda: self._stub.Hello(pb.HelloRequest(), timeout=10))

    def submit(self, job: pb.Job, token: str | None = None) -> pb.JobStatus:
        needs = [*job.train.needs, *job.audit.job.needs, *job.plan.needs]
        require_support(self.hello().support, needs, f"the {self._link.hub}", "the operator")
        submission = pb.Submission(job=job, token=token or secrets.token_hex(16), protocol=PROTOCOL)
        return self._link.call(lambda: self._stub.Submit(submission, timeout=CALL_SECONDS))

    def jobs(self) -> list[pb.JobStatus]:
        return list(self._link.call(lambda: self._stub.List(pb.ListRequest(), timeout=CALL_SECONDS)).jobs)

    def watch(self, seen: pb.JobStatus) -> pb.JobStatus:
        return self._link.call(partial(self._stub.Watch, seen, timeout=CALL_SECONDS))

    def cancel(self, job_id: str) -> pb.JobStatus:
        return self._link.call(lambda: self._stub.Cancel(pb.JobId(id=job_id), timeout=CALL_SECONDS))

    def result(self, job_id: str, progress: Progress | None = None) -> dict[str, bytes]:
        """Wait for the job to end, then return its files or raise its error."""
        status = self.watch(pb.JobStatus(id=job_id))
        while status.state in OPEN:
            if progress:
                progress(describe(status), status.fraction)
            status = self.watch(status)
        if status.state != pb.JobStatus.DONE:
            raise error_for(status.exit_code, status.message)
        parts = defaultdict(list)
        for part in self._link.call(
            lambda: list(self._stub.Download(pb.JobId(id=job_id), timeout=CALL_SECONDS))
        ):
            parts[part.name].append(part.content)
        return {name: b"".join(contents) for name, contents in parts.items()}
