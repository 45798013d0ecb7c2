"""The coordinator: it runs queued training and audit jobs over journalled secure sums."""

import ctypes
import sys
import threading
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import NoReturn

from evenhand_core.errors import CannotResumeError, InputError, StoppedError
from evenhand_core.service.hub import Hub, Listening, RunningJob
from evenhand_core.service.kit import Kit
from evenhand_core.service.versions import PROTOCOL
from evenhand_core.shares import MAX_VALUES, cohort_digest
from evenhand_core.training.job import TrainJob
from evenhand_core.training.questions.base import Answer, Question
from evenhand_proto.v1.operator_pb2 import Job
from evenhand_proto.v1.sums_pb2 import Step, StepId
from evenhand_proto.v1.sums_pb2_grpc import add_SumsServicer_to_server
from evenhand_server.deliveries import Deliveries
from evenhand_server.exchange import Exchange
from evenhand_server.journal import Journal
from evenhand_server.open_step import TRUSTEE, AbsentError
from evenhand_server.training.run import audit, audited_model, train

_M_ARENA_MAX = -8
_DELIVERY_SECONDS = 15
_MOST_RESTARTS = 3


@dataclass
class SecureFederation:
    """One cohort's numbered sums for one job."""

    exchange: Exchange
    journal: Journal
    running: RunningJob
    job: TrainJob
    run: str
    delivers_later: bool
    """Whether a site that misses the result can get it after the job is done."""
    _numbers: Iterator[int] = field(default_factory=count)

    def ask(self, question: Question[Answer]) -> Answer:
        message, length = question.to_message(), question.length
        if length > MAX_VALUES:
            raise InputError(f"The job needs a sum of {length:,} values, and the limit is {MAX_VALUES:,}.")
        step = Step(
            id=StepId(run=self.run, number=next(self._numbers)),
            cohort=self.job.sites,
            length=length,
            question=message.SerializeToString(deterministic=True),
            protocol=PROTOCOL,
        )
        if self.delivers_later and message.HasField("deliver"):
            self._deliver(step, message.job.needs)
            return question.zeros()
        total = self.running.persist(partial(self.journal.recall, step))
        if total is None:
            total = self.exchange.total(step, self.running, self.job.wait_seconds, message.job.needs)
            self.running.persist(partial(self.journal.record, self.running.id, step, total))
        return question.unpack(total)

    def report(self, progress: str, fraction: float) -> None:
        self.running.report(progress, fraction)

    def _deliver(self, step: Step, needs: Collection[str]) -> None:
        seconds = min(self.job.wait_seconds, _DELIVERY_SECONDS)
        if late := self.exchange.deliver(step, self.running, seconds, needs):
            self.running.remark(f"The result had not reached {', '.join(late)}, and is kept for delivery.")


class Coordinator:
    def __init__(self, kit: Kit, state: Path, *, local: bool = False) -> None:
        """A `local` one ends with its job, so it waits until every site has the result."""
        self._local = local
        self.journal, self._changing_runs = Journal(state), threading.Lock()
        self.hub = Hub(kit, "coordinator", state, TrainJob.features_known(), self._forget_ended)
        self.exchange = Exchange(self.hub.members, Deliveries(state))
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
        """Run a job. Where the participants no longer agree on its past, start it afresh."""
        job = _training_job(running.job)
        for _ in range(_MOST_RESTARTS + 1):
            try:
                return self._run_with_those_present(running, job)
            except CannotResumeError as error:
                running.persist(partial(self.journal.abandon, running.id))
                cause = str(error)
                if job.epsilon:
                    raise StoppedError(
                        f"The job cannot resume. {cause} Submitting it again starts it afresh, which spends "
                        "more of the sites' privacy if their files or its questions have changed."
                    ) from None
                running.remark(f"The job started afresh. {cause}")
        raise StoppedError(f"The job had to start afresh too often. {cause} Submit it again to retry.")

    def _run_with_those_present(self, running: RunningJob, job: TrainJob) -> Mapping[str, bytes]:
        while True:
            lost = running.persist(partial(self.journal.lost, running.id))
            present = job.model_copy(update={"sites": tuple(site for site in job.sites if site not in lost)})
            run = running.persist(partial(self._run_of, running.id, present))
            federation = SecureFederation(self.exchange, self.journal, running, present, run, not self._local)
            try:
                if running.job.HasField("audit"):
                    return audit(federation, audited_model(running.job.audit, present))
                return train(federation, present, lost)
            except StoppedError as stop:
                absent = stop.names if isinstance(stop, AbsentError) and TRUSTEE not in stop.names else []
                if job.continue_without_lost_sites and absent and len(present.sites) - len(absent) >= 2:
                    running.persist(partial(self.journal.set_lost, running.id, [*lost, *absent]))
                    continue
                if not lost:
                    raise
                self.journal.set_lost(running.id, ())  # A resumed job tries the whole cohort first.
                raise StoppedError(f"No answer from {', '.join(lost)}. {stop}") from None

    def _run_of(self, job_id: str, job: TrainJob) -> str:
        """Return the job's run. Another cohort or protocol asks other questions, so it starts a new one."""
        with self._changing_runs:
            run = self.journal.run_of(job_id, bytes([PROTOCOL]) + cohort_digest(job.sites))
            self.exchange.set_live_runs(self.journal.runs())
        return run

    def _forget_ended(self) -> None:
        with self._changing_runs:
            try:
                self.journal.forget(self.hub.queue.has_ended)
            finally:  # Even on a full disk, sites must not be told that a live run has ended.
                self.exchange.set_live_runs(self.journal.runs())


def _training_job(message: Job) -> TrainJob:
    if message.WhichOneof("kind") not in ("train", "audit"):
        raise InputError("The coordinator runs only training and audit jobs.")
    return TrainJob.from_message(message.audit.job if message.HasField("audit") else message.train)


def run_coordinator(kit: Kit, state: Path, listening: Listening, *, local: bool = False) -> NoReturn:
    # Otherwise glibc keeps freed vectors in a heap for each of many threads, which doubles their memory.
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    coordinator = Coordinator(kit, state, local=local)
    coordinator.hub.serve(listening, coordinator.admit, coordinator.run)
