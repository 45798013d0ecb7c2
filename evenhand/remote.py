"""The operator's side of a hub: submit a job, follow it, and fetch its result."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from evenhand_core.errors import error_for
from evenhand_core.service.certificates import expiry_warning
from evenhand_core.service.kit import HubRole
from evenhand_core.service.link import CALL_SECONDS, POLL_SECONDS, Link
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
        return "; ".join(filter(None, [status.progress, *waits, status.message]))
    return status.message or status.progress or pb.JobStatus.State.Name(status.state).capitalize()


def _some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + f" and {len(names) - 10} more" * (len(names) > 10)


class Remote:
    def __init__(self, link: Link, answer_seconds: float = 60) -> None:
        """A hub that takes over `answer_seconds` on a short call counts as silent."""
        self._link, self._seconds = link, answer_seconds

    @property
    def _stub(self) -> OperatorStub:
        return self._link.stub(OperatorStub)

    def hello(self) -> pb.Greeting:
        return self._link.call(lambda: self._stub.Hello(pb.HelloRequest(), timeout=self._seconds))

    def expiry_warnings(self) -> list[str]:
        """Warn of each certificate, among those that the hub has seen, that has expired or soon will."""
        dates = sorted(self.hello().certificates_expire.items())
        warnings = (expiry_warning(name, datetime.fromtimestamp(time, UTC)) for name, time in dates)
        return list(filter(None, warnings))

    def submit(self, job: pb.Job, token: str | None = None) -> pb.JobStatus:
        needs = [*job.train.needs, *job.audit.job.needs, *job.plan.needs]
        require_support(self.hello().support, needs, f"the {self._link.hub}", "the operator")
        submission = pb.Submission(job=job, token=token or secrets.token_hex(16), protocol=PROTOCOL)
        return self._link.call(lambda: self._stub.Submit(submission, timeout=CALL_SECONDS))

    def jobs(self) -> list[pb.JobStatus]:
        return list(self._link.call(lambda: self._stub.List(pb.ListRequest(), timeout=self._seconds)).jobs)

    def watch(self, seen: pb.JobStatus) -> pb.JobStatus:
        """Return the job's status once it differs from `seen`, or after some seconds."""
        seconds = self._seconds + (POLL_SECONDS if seen.state else 0)
        return self._link.call(lambda: self._stub.Watch(seen, timeout=seconds))

    def cancel(self, job_id: str) -> pb.JobStatus:
        return self._link.call(lambda: self._stub.Cancel(pb.JobId(id=job_id), timeout=self._seconds))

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
