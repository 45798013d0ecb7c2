"""The planner service: ask each community for its generator, decide, and tell each its grant."""

import math
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import grpc

from evenhand_core.errors import InputError, RefusedError, StoppedError
from evenhand_core.planning.generator import read_generator
from evenhand_core.planning.job import MAX_COMMUNITIES, PlanJob, Question
from evenhand_core.service.hub import Hub, Listening, RunningJob
from evenhand_core.service.kit import Kit
from evenhand_core.service.link import POLL_SECONDS
from evenhand_core.service.members import Membership
from evenhand_core.service.queue import OPEN, JobQueue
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
_ERASING_SECONDS = 1


def run_planner(kit: Kit, state: Path, listening: Listening) -> NoReturn:
    hub = Hub(kit, "planner", state, PlanJob.features_known())
    store = PlanStore(state)
    planner = Planner(hub.members, store)
    threading.Thread(target=_erase_ended_jobs, args=(store, hub.queue), daemon=True).start()
    add_PlanningServicer_to_server(planner, hub.server)
    hub.serve(listening, planner.admit, planner.run)


def _erase_ended_jobs(store: PlanStore, queue: JobQueue) -> NoReturn:
    """Erase a job's generators once it is done, failed or cancelled. A finished result has its own copy."""
    while True:
        for job in store.jobs_with_generators():
            if queue.status(job).state not in (*OPEN, JobStatus.STOPPED):
                store.erase_generators(job)
        time.sleep(_ERASING_SECONDS)


@dataclass
class _Collection:
    """One attempt to hear from every community of a job."""

    job: str
    question: Question
    missing: set[str]
    problems: dict[str, str] = field(default_factory=dict)


class Planner(PlanningServicer):
    def __init__(self, members: Membership, store: PlanStore) -> None:
        self._members, self._store = members, store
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
        return Job(plan=job.model_copy(update={"communities": tuple(names)}).to_message())

    def run(self, running: RunningJob) -> dict[str, bytes]:
        """Collect the generators, decide, deliver the grants, and return the plan's files."""
        job = PlanJob.from_message(running.job.plan)
        question = job.residents
        self._collect(running, job)
        running.report("Allocating", 0.95)
        generators = self._store.generators(running.id)
        estimates = [
            estimate(name, read_generator(generators[name], question, name), question, job.allocation)
            for name in job.communities
        ]
        if not job.allow_no_advantaged:
            require_advantaged(estimates, question)
        plan = issue(estimates, job.allocation, question, job.seed)
        plan = plan.model_copy(update={"ledger_total": self._store.most_epsilon_spent(running.id)})
        running.wait(self._for_worker, lambda: (), 0)  # Nobody is told a grant of a cancelled job.
        self._deliver(running.id, plan)
        files = {generator_file(index): generators[name] for index, name in enumerate(job.communities)}
        return files | {RESULT: plan.to_bytes()}

    def Await(self, request: pb.Receipt, context: grpc.ServicerContext) -> pb.Notice:
        name = self._members.caller(context, "community").name
        with self._for_communities:
            self._store.mark_delivered(request.granted_job, name)
            self._for_worker.notify_all()
            notice = self._for_communities.wait_for(
                lambda: context.is_active() and self._notice(name, request.support), POLL_SECONDS
            )
            return notice or pb.Notice()

    def Push(self, request: pb.Release, context: grpc.ServicerContext) -> pb.Pushed:
        name = self._members.caller(context, "community").name
        with self._for_worker:
            collection = self._collection
            if collection and collection.job == request.job and name in collection.missing:
                try:
                    if request.HasField("refusal"):
                        raise InputError(f"{name} declines: {request.refusal[:300]}")
                    read_generator(request.generator, collection.question, name)
                    spent = request.epsilon_spent if math.isfinite(request.epsilon_spent) else 0
                    self._store.add_generator(request.job, name, request.generator, spent)
                except InputError as error:
                    collection.problems[name] = str(error)
                collection.missing.remove(name)
                self._for_worker.notify_all()
        return pb.Pushed()

    def _collect(self, running: RunningJob, job: PlanJob) -> None:
        """Wait until every community's generator is stored, or stop the job and name who is at fault."""
        everyone = len(job.communities)
        collection = _Collection(
            running.id, job.residents, set(job.communities) - set(self._store.generators(running.id))
        )
        self._open(collection)
        try:
            while (left := len(collection.missing)) and not collection.problems:
                running.report(
                    f"{everyone - left} of {everyone} generators received", 0.9 * (1 - left / everyone)
                )
                absent = running.wait(
                    self._for_worker,
                    lambda: collection.missing if len(collection.missing) == left else (),
                    job.wait_seconds,
                )
                if absent:
                    collection.problems[""] = (
                        f"No generator came from {', '.join(absent)} in {job.wait_seconds:g} s."
                    )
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
