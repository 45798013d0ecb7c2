"""What the coordinator and the planner share: a mutual-TLS server and a worker for queued jobs."""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import grpc
from grpc_health.v1 import health, health_pb2_grpc

from evenhand_core.errors import EvenhandError, InputError
from evenhand_core.service.kit import AUTHORITY, CERTIFICATE, KEY, MEMBERS, HubRole, Kit, host_and_port
from evenhand_core.service.link import KEEPALIVE
from evenhand_core.service.logs import log, shareable
from evenhand_core.service.members import Membership
from evenhand_core.service.operator_api import OperatorApi
from evenhand_core.service.queue import JobQueue
from evenhand_core.service.versions import support_for
from evenhand_proto.v1.operator_pb2 import Job, JobStatus
from evenhand_proto.v1.operator_pb2_grpc import add_OperatorServicer_to_server

MAX_MESSAGE_BYTES = 4 << 20
MAX_CALLS = 4096  # Every waiting participant holds one call, and so one thread.
_SERVER = [
    *KEEPALIVE,
    ("grpc.http2.max_ping_strikes", 0),  # Never answer keepalives with "too many pings".
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_concurrent_streams", 16),
    ("grpc.so_reuseport", 0),  # By default a second server would silently share the port.
    # Without a fixed window, gRPC buffers whole uploads that are still waiting for their turn.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 512 << 10),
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
            if self._queue.status(self.id).state != JobStatus.RUNNING:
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
        """`forget_ended` erases what the role keeps of jobs that have ended. It must be safe to repeat."""
        self._forget_ended = forget_ended
        self.kit, self.role, self._support = kit, role, support_for(features)
        self.members = Membership(kit.folder / MEMBERS)
        self.queue = JobQueue(state, forget_ended)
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

            serve_metrics(listening.metrics, self.queue)
        self._forget_ended()  # The process may have died just as a job ended.
        self.server.start()
        log("listening", role=self.role, port=port)
        listening.announce(port)
        while True:
            job = RunningJob(*self.queue.take(), self.queue)
            try:
                self.queue.finish(job.id, run(job))
            except Exception as error:
                self.queue.fail(job.id, shareable(error))
                self._forget_ended()  # A cancelled job works on until it notices.

    def _bind(self, address: str) -> int:
        pair = (self.kit.read(KEY), self.kit.read(CERTIFICATE))
        credentials = grpc.ssl_server_credentials([pair], self.kit.read(AUTHORITY), require_client_auth=True)
        try:
            return self.server.add_secure_port(address, credentials)
        except RuntimeError:
            raise InputError(
                f"Cannot listen on {address}. Is the port in use? Choose another with --listen."
            ) from None
