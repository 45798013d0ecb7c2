"""The coordinator: it runs queued training and audit jobs over journalled secure sums."""

import ctypes
import sys
import threading
from collections.abc import Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import NoReturn

from evenhand_core.errors import InputError, StoppedError
from evenhand_core.service.hub import Hub, Listening, RunningJob
from evenhand_core.service.kit import Kit
from evenhand_core.service.versions import PROTOCOL
from evenhand_core.shares import MAX_VALUES, cohort_digest
from evenhand_core.training.job import TrainJob
from evenhand_core.training.questions.base import Answer, Question
from evenhand_proto.v1.operator_pb2 import Job
from evenhand_proto.v1.sums_pb2 import Step, StepId
from evenhand_proto.v1.sums_pb2_grpc import add_SumsServicer_to_server
from evenhand_server.exchange import TRUSTEE, AbsentError, Exchange
from evenhand_server.journal import Journal
from evenhand_server.training.run import audit, audited_model, train

_M_ARENA_MAX = -8


class SecureFederation:
    """One cohort's numbered sums for one job."""

    def __init__(
        self, exchange: Exchange, journal: Journal, running: RunningJob, job: TrainJob, run: str
    ) -> None:
        self._exchange, self._journal, self._running = exchange, journal, running
        self._job, self._run = job, run
        self._numbers = count()

    def ask(self, question: Question[Answer]) -> Answer:
        message, length = question.to_message(), question.length
        if length > MAX_VALUES:
            raise InputError(f"The job needs a sum of {length:,} values, and the limit is {MAX_VALUES:,}.")
        step = Step(
            id=StepId(run=self._run, number=next(self._numbers)),
            cohort=self._job.sites,
            length=length,
            question=message.SerializeToString(deterministic=True),
            protocol=PROTOCOL,
        )
        ask = partial(self._exchange.total, step, self._running, self._job.wait_seconds, message.job.needs)
        return question.unpack(self._journal.total(self._running.id, step, ask))

    def report(self, progress: str, fraction: float) -> None:
        self._running.report(progress, fraction)


class Coordinator:
    def __init__(self, kit: Kit, state: Path) -> None:
        self.journal, self._changing_runs = Journal(state), threading.Lock()
        self.hub = Hub(kit, "coordinator", state, TrainJob.features_known(), self._forget_ended)
        self.exchange = Exchange(self.hub.members)
        add_SumsServicer_to_server(self.exchange, self.hub.server)

    def admit(self, message: Job) -> Job:
        """Check a job, and fix its cohort."""
        job, known = _training_job(message), self.hub.members.named("client")
        if strangers := sorted(set(job.sites) - set(known)):
            raise InputError(f"The job names {', '.join(strangers)}, but the sites are {', '.join(known)}.")
        sites = sorted(set(job.sites or known))
        if len(sites) < 2:
            raise InputError(
                f"A secure sum needs three sites, or two that both consent. This job has {len(sites)}."
            )
        if message.HasField("audit"):
            audited_model(message.audit, job)
        admitted = job.model_copy(update={"sites": tuple(sites)}).to_message()
        (message.audit.job if message.HasField("audit") else message.train).CopyFrom(admitted)
        return message

    def run(self, running: RunningJob) -> Mapping[str, bytes]:
        job = _training_job(running.job)
        while True:
            lost = self.journal.lost(running.id)
            present = job.model_copy(update={"sites": tuple(site for site in job.sites if site not in lost)})
            run = self._run_of(running.id, present)
            federation = SecureFederation(self.exchange, self.journal, running, present, run)
            try:
                if running.job.HasField("audit"):
                    return audit(federation, audited_model(running.job.audit, present))
                return train(federation, present, lost)
            except StoppedError as stop:
                absent = stop.names if isinstance(stop, AbsentError) and TRUSTEE not in stop.names else []
                if job.continue_without_lost_sites and absent and len(present.sites) - len(absent) >= 2:
                    self.journal.set_lost(running.id, [*lost, *absent])
                    continue
                self.journal.set_lost(running.id, ())  # A resumed job tries the whole cohort first.
                raise StoppedError(f"No answer from {', '.join(lost)}. {stop}") if lost else stop from None

    def _run_of(self, job_id: str, job: TrainJob) -> str:
        """Return the job's run. Another cohort or protocol asks other questions, so it starts a new one."""
        with self._changing_runs:
            run = self.journal.run_of(job_id, bytes([PROTOCOL]) + cohort_digest(job.sites))
            self.exchange.set_live_runs(self.journal.runs())
        return run

    def _forget_ended(self) -> None:
        with self._changing_runs:
            self.journal.forget(self.hub.queue.has_ended)
            self.exchange.set_live_runs(self.journal.runs())


def _training_job(message: Job) -> TrainJob:
    if message.WhichOneof("kind") not in ("train", "audit"):
        raise InputError("The coordinator runs only training and audit jobs.")
    return TrainJob.from_message(message.audit.job if message.HasField("audit") else message.train)


def run_coordinator(kit: Kit, state: Path, listening: Listening) -> NoReturn:
    # Otherwise glibc keeps freed vectors in a heap for each of many threads, which doubles their memory.
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    coordinator = Coordinator(kit, state)
    coordinator.hub.serve(listening, coordinator.admit, coordinator.run)
