"""What the coordinator and the planner share: a mutual-TLS server and a worker for queued jobs."""

import math
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn, TypeVar

import grpc
from grpc_health.v1 import health, health_pb2_grpc

from evenhand_core.errors import EvenhandError, InputError, StorageError
from evenhand_core.service.kit import AUTHORITY, CERTIFICATE, KEY, HubRole, Kit, host_and_port
from evenhand_core.service.link import TRANSPORT
from evenhand_core.service.logs import log, shareable
from evenhand_core.service.members import Membership
from evenhand_core.service.operator_api import OperatorApi
from evenhand_core.service.queue import JobQueue
from evenhand_core.service.versions import support_for
from evenhand_proto.v1.operator_pb2 import Job, JobStatus
from evenhand_proto.v1.operator_pb2_grpc import add_OperatorServicer_to_server

T = TypeVar("T")
MAX_MESSAGE_BYTES = 4 << 20
MAX_CALLS = 4096  # Every waiting participant holds two calls, and so two threads.
_SERVER = [
    *TRANSPORT,
    ("grpc.http2.max_ping_strikes", 0),  # Never answer keepalives with "too many pings".
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_concurrent_streams", 16),
    ("grpc.so_reuseport", 0),  # By default a second server would silently share the port.
]


@dataclass(frozen=True)
class Listening:
    """Where a hub listens. By default that is every interface, on the port in its kit."""

    address: str | None = None
    metrics: str | None = None
    announce: Callable[[int], None] = lambda port: None


class RunningJob:
    """A job in the worker's hands."""

    def __init__(self, job_id: str, job: Job, queue: JobQueue) -> None:
        self.id, self.job, self._queue = job_id, job, queue
        self._progress = JobStatus(progress="Starting")
        self.remarks: list[str] = []

    def remark(self, text: str) -> None:
        """Log something, and keep it to tell the operator once the job is done."""
        log("remark", job=self.id, text=text)
        self.remarks.append(text)

    def persist(self, action: Callable[[], T]) -> T:
        """Do something with the hub's state. A fault of storage pauses the job, or if it lasts, stops it."""
        return self._queue.outlast_faults(action)

    def report(self, progress: str, fraction: float) -> None:
        self._progress = JobStatus(progress=progress, fraction=fraction)
        self._queue.report(self.id, self._progress)

    def wait(
        self,
        changed: threading.Condition,
        absent: Callable[[], Collection[str]],
        seconds: float,
        reasons: Callable[[], JobStatus] = JobStatus,
    ) -> list[str]:
        """Wait until nobody is `absent`, or for `seconds`, and return those who still are.

        Meanwhile `status` names them, with the fields that `reasons` gives, and a cancelled job raises.
        Both functions are called with `changed` held.
        """
        deadline, waited = time.monotonic() + seconds, False
        while True:
            if self.persist(lambda: self._queue.status(self.id)).state != JobStatus.RUNNING:
                raise EvenhandError("The operator cancelled the job.")
            with changed:
                changed.wait_for(lambda: not absent(), min(1, deadline - time.monotonic()))
                names, status = sorted(absent()), reasons()
            if names or waited:
                waited = True
                status.MergeFrom(self._progress)
                status.waiting_for.extend(names)
                self._queue.report(self.id, status)
            if not names or time.monotonic() >= deadline:
                return names


class Hub:
    """Add the role's own servicers to `server`, then call `serve`."""

    def __init__(
        self,
        kit: Kit,
        role: HubRole,
        state: Path,
        features: Collection[str],
        forget_ended: Callable[[], None] = lambda: None,
    ) -> None:
        """`forget_ended` erases what the role no longer needs of jobs that ended or stopped, if anything."""
        self._forget_ended = forget_ended
        self.kit, self.role, self._support = kit, role, support_for(features)
        self.members = Membership(kit)
        self.queue = JobQueue(state, self._forget)
        self.server = grpc.server(ThreadPoolExecutor(MAX_CALLS), options=_SERVER)

    def serve(
        self,
        listening: Listening,
        admit: Callable[[Job], Job],
        run: Callable[[RunningJob], Mapping[str, bytes]],
    ) -> NoReturn:
        """`admit` validates and completes a submitted job; `run` turns one into the files of its result."""
        add_OperatorServicer_to_server(
            OperatorApi(self.members, self.queue, admit, self._support), self.server
        )
        health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), self.server)
        port = self._bind(listening.address or f"[::]:{host_and_port(self.kit.address(self.role))[1]}")
        if listening.metrics:
            from evenhand_core.service.metrics import serve_metrics

            serve_metrics(listening.metrics, self.queue, self.members.expiries)
        self._forget()  # The process may have died just as a job ended.
        self.server.start()
        log("listening", role=self.role, port=port)
        listening.announce(port)
        while True:
            self._work(RunningJob(*self.queue.outlast_faults(self.queue.take, math.inf), self.queue), run)

    def _work(self, job: RunningJob, run: Callable[[RunningJob], Mapping[str, bytes]]) -> None:
        try:
            files = run(job)
            job.persist(lambda: self.queue.finish(job.id, files, " ".join(job.remarks)))
        except Exception as error:
            self.queue.outlast_faults(partial(self.queue.fail, job.id, shareable(error)), math.inf)
            self._forget()  # A cancelled job works on until it notices.

    def _forget(self) -> None:
        try:
            self._forget_ended()
        except StorageError as fault:  # The end of the next job makes up for it.
            log("could not erase", cause=fault)

    def _bind(self, address: str) -> int:
        pair = (self.kit.read(KEY), self.kit.read(CERTIFICATE))
        credentials = grpc.ssl_server_credentials([pair], self.kit.read(AUTHORITY), require_client_auth=True)
        try:
            return self.server.add_secure_port(address, credentials)
        except RuntimeError:
            raise InputError(
                f"Cannot listen on {address}. Is the port in use? Choose another with --listen."
            ) from None
