"""The planner service: ask each community for its generator, decide, and tell each its grant."""

import threading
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
from evenhand_core.service.state import Database
from evenhand_core.service.versions import PROTOCOL, require_support
from evenhand_planner.bounds import check_terms, positions
from evenhand_planner.decision import decide
from evenhand_planner.estimates import estimate, require_advantaged
from evenhand_planner.result import RESULT, generator_file
from evenhand_proto.v1 import planning_pb2 as pb
from evenhand_proto.v1.documents_pb2 import Support
from evenhand_proto.v1.operator_pb2 import Job
from evenhand_proto.v1.planning_pb2_grpc import PlanningServicer, add_PlanningServicer_to_server

_SCHEMA = """
CREATE TABLE IF NOT EXISTS generators (job TEXT, community TEXT, content BLOB, PRIMARY KEY (job, community));
CREATE TABLE IF NOT EXISTS untold (community TEXT, job TEXT, cents INTEGER, PRIMARY KEY (community, job))
"""
_TELLING_SECONDS = 3  # A community that misses these is told its grant when it next calls.


def run_planner(kit: Kit, state: Path, listening: Listening) -> NoReturn:
    hub = Hub(kit, "planner", state, PlanJob.features_known())
    planner = Planner(hub.members, Database(state / "plans.sqlite", _SCHEMA))
    add_PlanningServicer_to_server(planner, hub.server)
    hub.serve(listening, planner.admit, planner.run)


@dataclass
class _Collection:
    """One attempt to hear from every community of a job."""

    job: str
    question: Question
    missing: set[str]
    problems: dict[str, str] = field(default_factory=dict)


class Planner(PlanningServicer):
    def __init__(self, members: Membership, database: Database) -> None:
        self._members, self._database = members, database
        lock = threading.RLock()
        # Apart, so that one community's release does not wake all the others.
        self._for_communities, self._for_worker = threading.Condition(lock), threading.Condition(lock)
        self._collection: _Collection | None = None

    def admit(self, message: Job) -> Job:
        if not message.HasField("plan"):
            raise InputError("The planner takes only plan jobs.")
        job, enrolled = PlanJob.from_message(message.plan), self._members.named("community")
        names = [
            enrolled[index] for index in positions(enrolled, job.communities, "job's communities")
        ] or enrolled
        if not 0 < len(names) <= MAX_COMMUNITIES:
            raise InputError(
                f"A plan takes 1 to {MAX_COMMUNITIES} communities, and this one has {len(names)}."
            )
        check_terms(names, job.allocation)
        return Job(plan=job.model_copy(update={"communities": tuple(names)}).to_message())

    def run(self, running: RunningJob) -> dict[str, bytes]:
        job = PlanJob.from_message(running.job.plan)
        question = job.residents
        self._collect(running, job)
        running.report("Allocating", 0.95)
        generators = self._generators(running.id)
        estimates = [
            estimate(name, read_generator(generators[name], len(question.group_names), name), question)
            for name in job.communities
        ]
        if not job.allow_no_advantaged:
            require_advantaged(estimates, question)
        plan = decide(estimates, job.allocation, question, job.seed)
        running.wait(self._for_worker, lambda: (), 0)  # Nobody is told a grant of a cancelled job.
        self._tell([(it.name, running.id, round(it.grant * 100)) for it in plan.communities], running.id)
        files = {generator_file(index): generators[name] for index, name in enumerate(job.communities)}
        return files | {RESULT: plan.to_bytes()}

    def Await(self, request: pb.Receipt, context: grpc.ServicerContext) -> pb.Notice:
        name = self._members.caller(context, "community").name
        with self._for_communities:
            self._database.run(
                "DELETE FROM untold WHERE community = ? AND job = ?", name, request.granted_job
            )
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
                    read_generator(request.generator, len(collection.question.group_names), name)
                    self._database.run(
                        "INSERT INTO generators VALUES (?, ?, ?)", request.job, name, request.generator
                    )
                except InputError as error:
                    collection.problems[name] = str(error)
                collection.missing.remove(name)
                self._for_worker.notify_all()
        return pb.Pushed()

    def _collect(self, running: RunningJob, job: PlanJob) -> None:
        everyone = len(job.communities)
        collection = _Collection(
            running.id, job.residents, set(job.communities) - set(self._generators(running.id))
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

    def _tell(self, grants: list[tuple[str, str, int]], job: str) -> None:
        with self._for_communities:
            with self._database.transaction() as database:
                database.executemany("REPLACE INTO untold VALUES (?, ?, ?)", grants)
            self._for_communities.notify_all()
            untold = "SELECT 1 FROM untold WHERE job = ? LIMIT 1"
            self._for_worker.wait_for(lambda: not self._database.run(untold, job), _TELLING_SECONDS)

    def _notice(self, name: str, support: Support) -> pb.Notice | None:
        for job, cents in self._database.run(
            "SELECT job, cents FROM untold WHERE community = ? ORDER BY rowid", name
        ):
            return pb.Notice(job=job, grant_cents=cents)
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

    def _generators(self, job: str) -> dict[str, bytes]:
        return dict(self._database.run("SELECT community, content FROM generators WHERE job = ?", job))
