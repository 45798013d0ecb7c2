"""The planner service: ask each community for its generator, decide, and tell each its grant."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NoReturn

import grpc

from evenhand_core.errors import InputError, RefusedError, StoppedError, StorageError
from evenhand_core.planning.generator import read_generator
from evenhand_core.planning.job import MAX_COMMUNITIES, PlanJob
from evenhand_core.planning.question import Question
from evenhand_core.service.hub import Hub, Listening, RunningJob
from evenhand_core.service.kit import Kit
from evenhand_core.service.link import POLL_SECONDS
from evenhand_core.service.pauses import Pauses
from evenhand_core.service.versions import PROTOCOL, require_support
from evenhand_planner.bounds import check_terms, indices_of
from evenhand_planner.estimates import estimate, require_advantaged
from evenhand_planner.noise_limit import issue
from evenhand_planner.result import RESULT, Plan, generator_file
from evenhand_planner.store import PlanStore
from evenhand_proto.v1 import planning_pb2 as pb
from evenhand_proto.v1.documents_pb2 import Support
from evenhand_proto.v1.operator_pb2 import Job, JobStatus
from evenhand_proto.v1.planning_pb2_grpc import PlanningServicer, add_PlanningServicer_to_server

_DELIVERY_SECONDS = 3  # A community that misses these gets its grant when it next calls.
_PLANNER = "the planner"


def run_planner(kit: Kit, state: Path, listening: Listening) -> NoReturn:
    planner = Planner(kit, state)
    planner.hub.serve(listening, planner.admit, planner.run)


@dataclass
class _Collection:
    """One attempt to hear from every community of a job."""

    job: str
    question: Question
    missing: set[str]
    problems: dict[str, str] = field(default_factory=dict)
    pauses: Pauses = field(default_factory=Pauses)

    def awaited_while(self, left: int) -> set[str]:
        """Return who is missing, or nobody once that is no longer `left` of them or the job must stop."""
        return self.missing if len(self.missing) == left and not self.problems else set()

    def pause(self, name: str, cause: str) -> None:
        if self.pauses.hear(name, cause):
            self.problems[name] = self.pauses.describe([name])

    def reasons(self) -> JobStatus:
        return JobStatus(message=self.pauses.describe({*self.missing, _PLANNER}))


class Planner(PlanningServicer):
    def __init__(self, kit: Kit, state: Path) -> None:
        self._store = PlanStore(state)
        self.hub = Hub(kit, "planner", state, PlanJob.features_known(), self._erase_generators)
        self._members = self.hub.members
        add_PlanningServicer_to_server(self, self.hub.server)
        lock = threading.RLock()
        # Apart, so that one community's release does not wake all the others.
        self._for_communities, self._for_worker = threading.Condition(lock), threading.Condition(lock)
        self._collection: _Collection | None = None

    def admit(self, message: Job) -> Job:
        """Check a submitted job, and write into it the names of the communities that take part."""
        if not message.HasField("plan"):
            raise InputError("The planner takes only plan jobs.")
        job, enrolled = PlanJob.from_message(message.plan), self._members.named("community")
        if job.forecast:
            raise InputError("A forecast needs no planner: run `evenhand plan --job FILE --forecast`.")
        names = [
            enrolled[index] for index in indices_of(enrolled, job.communities, "job's communities")
        ] or enrolled
        if not 0 < len(names) <= MAX_COMMUNITIES:
            raise InputError(
                f"A plan takes 1 to {MAX_COMMUNITIES} communities, and this one has {len(names)}."
            )
        check_terms(names, job.allocation)
        self._erase_generators()  # In case this job had stopped, and a fault kept them from being erased.
        return Job(plan=job.model_copy(update={"communities": tuple(names)}).to_message())

    def run(self, running: RunningJob) -> dict[str, bytes]:
        """Collect the generators, decide, deliver the grants, and return the plan's files."""
        job = PlanJob.from_message(running.job.plan)
        question = job.residents
        self._collect(running, job)
        running.report("Allocating", 0.95)
        generators = running.persist(partial(self._store.generators, running.id))
        estimates = [
            estimate(name, read_generator(generators[name], question, name), question, job.allocation)
            for name in job.communities
        ]
        if not job.allow_no_advantaged:
            require_advantaged(estimates, question)
        plan = issue(estimates, job.allocation, question, job.seed)
        spent = running.persist(partial(self._store.most_epsilon_spent, running.id))
        plan = plan.model_copy(update={"ledger_total": spent})
        running.wait(self._for_worker, lambda: (), 0)  # Nobody is told a grant of a cancelled job.
        running.persist(partial(self._deliver, running.id, plan))
        files = {generator_file(index): generators[name] for index, name in enumerate(job.communities)}
        return files | {RESULT: plan.to_bytes()}

    def Await(self, request: pb.Receipt, context: grpc.ServicerContext) -> pb.Notice:
        name = self._members.caller(context, "community").name
        with self._for_communities, self._pausing_on_faults(context):
            self._store.mark_delivered(request.granted_job, name)
            self._for_worker.notify_all()
            notice = self._for_communities.wait_for(
                lambda: context.is_active() and self._notice(name, request.support), POLL_SECONDS
            )
            return notice or pb.Notice()

    def Push(self, request: pb.Release, context: grpc.ServicerContext) -> pb.Pushed:
        name = self._members.caller(context, "community").name
        with self._for_worker, self._pausing_on_faults(context):
            collection = self._collection
            if collection and name in collection.missing and request.HasField("fault"):
                collection.pause(name, request.fault)
                self._for_worker.notify_all()
            elif collection and collection.job == request.job and name in collection.missing:
                try:
                    if request.HasField("refusal"):
                        raise InputError(f"{name} declines: {request.refusal[:300]}")
                    read_generator(request.generator, collection.question, name)
                    spent = request.epsilon_spent if math.isfinite(request.epsilon_spent) else 0
                    self._store.add_generator(request.job, name, request.generator, spent)
                    collection.pauses.forget(_PLANNER)
                except InputError as error:
                    collection.problems[name] = str(error)
                collection.missing.remove(name)
                self._for_worker.notify_all()
        return pb.Pushed()

    @contextmanager
    def _pausing_on_faults(self, context: grpc.ServicerContext) -> Iterator[None]:
        """Show a fault of the planner's own storage in the job's status, and have the caller try again."""
        try:
            yield
        except StorageError as fault:
            if self._collection:
                self._collection.pause(_PLANNER, str(fault))
            context.abort(grpc.StatusCode.UNAVAILABLE, "The planner's storage is at fault.")

    def _erase_generators(self) -> None:
        """Erase those of every job that is not under way. A finished result has its own copy.

        A stopped job asks everyone again when it resumes, since their files may have changed.
        """
        for job in self._store.jobs_with_generators():
            if not self.hub.queue.is_open(job):
                self._store.erase_generators(job)

    def _collect(self, running: RunningJob, job: PlanJob) -> None:
        """Wait until every community's generator is stored, or stop the job and name who is at fault."""
        everyone = len(job.communities)
        received = running.persist(partial(self._store.generators, running.id))
        collection = _Collection(running.id, job.residents, set(job.communities) - set(received))
        self._open(collection)
        try:
            while (left := len(collection.missing)) and not collection.problems:
                running.report(
                    f"{everyone - left} of {everyone} generators received", 0.9 * (1 - left / everyone)
                )
                awaited = partial(collection.awaited_while, left)
                if absent := running.wait(self._for_worker, awaited, job.wait_seconds, collection.reasons):
                    silence = f"No generator came from {', '.join(absent)} in {job.wait_seconds:g} s."
                    with self._for_worker:
                        collection.problems[""] = collection.reasons().message or silence
        finally:
            self._open(None)
        if collection.problems:
            problems = " ".join(list(collection.problems.values())[:5])
            raise StoppedError(f"{problems} Nothing was allocated. Submit the same job again to resume.")

    def _open(self, collection: _Collection | None) -> None:
        with self._for_communities:
            self._collection = collection
            self._for_communities.notify_all()

    def _deliver(self, job: str, plan: Plan) -> None:
        """Offer each community its grant, and wait a moment for all to confirm."""
        cents = {it.name: round(it.grant * 100) for it in plan.communities}
        with self._for_communities:
            self._store.add_grants(job, cents, round(plan.terms.budget * 100))
            self._for_communities.notify_all()
            self._for_worker.wait_for(lambda: self._store.all_delivered(job), _DELIVERY_SECONDS)

    def _notice(self, name: str, support: Support) -> pb.Notice | None:
        """Find what a community has yet to hear: a grant, or else the running job's question."""
        if grant := self._store.next_grant(name):
            job, cents, budget_cents = grant
            return pb.Notice(job=job, grant_cents=cents, budget_cents=budget_cents)
        collection = self._collection
        if not collection or name not in collection.missing:
            return None
        question = collection.question.to_message()
        try:
            require_support(support, question.needs, name, "the planner")
        except RefusedError as mismatch:
            collection.problems[name] = str(mismatch)
            collection.missing.remove(name)
            self._for_worker.notify_all()
            return None
        return pb.Notice(job=collection.job, question=question, protocol=PROTOCOL)
