"""Seeded random faults of every kind, across every role and phase, in federations of real processes.

    python benchmarks/faults.py [--faults 100] [--seed 0]

Every training job must end with the files of an undisturbed one. Every plan job asks a new question, so
that it spends privacy, and must end with the plan that the same stored releases give when undisturbed.
A fault counts only if its job was still running, and otherwise goes to the next.
All traffic stays on loopback.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import forking
from city import QUESTION, WARDS, ward
from deployment import eventually
from evenhand.remote import Remote
from evenhand.threads import ONE_THREAD
from evenhand_client.community.ledger import Ledger
from evenhand_core.planning.job import PlanJob
from evenhand_core.service.queue import OPEN
from evenhand_proto.v1.operator_pb2 import Job, JobStatus
from fault_kinds import ROLES_BY_KIND, Faults
from lenders import three_sites
from network.federation import Federation

KINDS = tuple(ROLES_BY_KIND)
PLAN_PHASES = ("asked", "released", "granted")
FEDERATIONS, FAULTS_PER_JOB = 3, 4
HANG_SECONDS = 180


@dataclass(frozen=True)
class Fault:
    kind: str
    role: str
    phase: str


@dataclass
class Outcome:
    faults: list[Fault] = field(default_factory=list)
    jobs: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    slowest_seconds: float = 0


class Trial:
    def __init__(self, federation: Federation, seed: int, faults: int, kinds: Sequence[str]) -> None:
        self.federation, self.random, self.faults = federation, random.Random(seed), Faults(federation)
        self.to_strike = list(islice(self._shuffled_for_ever(list(kinds)), faults))
        self.outcome, self.planner = Outcome(), Remote(federation.link("operator", "planner"))
        self.roles = {
            "coordinator": ["coordinator"],
            "trustee": ["trustee"],
            "site": list(federation.sites),
            "planner": ["planner"],
            "community": list(federation.communities),
        }
        self.training_roles = self._shuffled_for_ever(["coordinator", "trustee", "site"])
        self.planning_roles = self._shuffled_for_ever(["planner", "community"])
        self.expected = federation.undisturbed
        self.steps = [it["question"] for it in federation.audit("east") if "question" in it]

    def draw(self) -> list[str]:
        """Draw a job's faults. A second process comes first, since it rightly replaces a silent one."""
        kinds = sorted(self.to_strike[:FAULTS_PER_JOB], key=lambda kind: kind != "second_process")
        if "second_process" in kinds:
            self.faults.await_calm()
        return kinds

    def train(self, kinds: Sequence[str]) -> None:
        federation, job_id = self.federation, self.federation.queue()

        def opened() -> int:
            """The number of the step under way."""
            steps = [it["step"] for it in federation.events("trustee", "opening") if job_id in it["run"]]
            return max(steps, default=-1) + 1

        phases = self.random.choices(sorted(set(self.steps)), k=len(kinds))
        starts = [self.random.choice([n for n, it in enumerate(self.steps) if it == p]) for p in phases]
        files = self._disturb(
            federation.remote,
            job_id,
            [(lambda start=start: opened() >= start) for start in sorted(starts)],
            lambda: self.steps[min(opened(), len(self.steps) - 1)],
            self.training_roles,
            kinds,
        )
        self._require(files == self.expected, f"{job_id} ended with other models")
        for site in federation.sites:
            eventually(
                lambda site=site: any(federation.state(site).glob(f"results/{job_id}-*")), HANG_SECONDS
            )
            sent = [it for it in federation.audit(site, job_id) if "blake3" in it]
            steps = {(it["run"], it["step"]) for it in sent}
            once = len({it["blake3"] for it in sent}) == len(steps)
            self._require(once or "old_backup" in kinds, f"{site} gave a step of {job_id} two answers")

    def plan(self, kinds: Sequence[str]) -> None:
        federation, number = self.federation, self.outcome.jobs["plan"] + 1
        question = QUESTION | {"poverty_line": 20_000 + number}
        job = Job(plan=PlanJob(residents=question, allocation={"budget": 1e6}).to_message())
        job_id = self.planner.submit(job).id

        def reached() -> int:
            events = {it["event"] for name in federation.communities for it in federation.audit(name, job_id)}
            return max((index for index, it in enumerate(PLAN_PHASES) if it in events), default=0)

        starts = self.random.choices(range(len(PLAN_PHASES)), k=len(kinds))
        files = self._disturb(
            self.planner,
            job_id,
            [(lambda start=start: reached() >= start) for start in sorted(starts)],
            lambda: PLAN_PHASES[reached()],
            self.planning_roles,
            kinds,
        )
        expected = self.planner.result(self.planner.submit(job).id)
        self._require(files == expected, f"{job_id} ended with another plan")
        for name in federation.communities:
            released = {it["sha256"] for it in federation.audit(name, job_id) if "sha256" in it}
            spent = Ledger(federation.state(name)).spent
            self._require((len(released), spent) == (1, number), f"{name} spent privacy twice on {job_id}")

    def _disturb(
        self,
        remote: Remote,
        job_id: str,
        moments: Sequence[Callable[[], bool]],
        phase: Callable[[], str],
        roles: Iterator[str],
        kinds: Sequence[str],
    ) -> dict[str, bytes]:
        def running() -> bool:
            return remote.watch(JobStatus(id=job_id)).state in OPEN

        began = time.monotonic()
        for has_come, kind in zip(moments, kinds, strict=True):
            role = next(it for it in roles if it in ROLES_BY_KIND[kind])
            victim, delay = self.random.choice(self.roles[role]), self.random.random()
            eventually(lambda has_come=has_come: has_come() or not running(), HANG_SECONDS, pause=0.002)
            time.sleep(delay * 0.01)
            if running():
                self.outcome.faults.append(Fault(kind, role, phase()))
                self.to_strike.remove(kind)
                print(f"{job_id}: {kind} at {victim}", file=sys.stderr)
                getattr(self.faults, kind)(victim, delay)
        eventually(lambda: not running(), HANG_SECONDS)
        self.outcome.jobs[job_id.split("-")[0]] += 1
        self.outcome.slowest_seconds = max(self.outcome.slowest_seconds, time.monotonic() - began)
        return remote.result(job_id)

    def _require(self, holds: bool, problem: str) -> None:
        if not holds:
            self.outcome.problems.append(problem)

    def _shuffled_for_ever(self, choices: list[str]) -> Iterator[str]:
        while True:
            yield from self.random.sample(choices, len(choices))


def run(folder: Path, faults: int, seed: int, kinds: Sequence[str] = KINDS) -> Outcome:
    """Training and plan jobs take turns until `faults` have landed. A hang or a failed job raises."""
    communities = {f"{name}-ward": ward(*shape) for name, shape in WARDS.items()}
    with Federation(folder, three_sites(), communities) as federation:
        for name in communities:
            federation.set_policy(name, max_epsilon=1000)
        trial = Trial(federation.start(), seed, faults, kinds)
        for turn in range(4 * faults):
            if not trial.to_strike:
                break
            (trial.plan if turn % 2 else trial.train)(trial.draw())
        return trial.outcome


def run_side_by_side(folder: Path, faults: int, seed: int) -> Outcome:
    """Share the faults between several federations, since each spends most of its time waiting."""
    with ThreadPoolExecutor(FEDERATIONS) as pool:
        runs = [
            pool.submit(
                run,
                folder / str(number),
                len(range(number, faults, FEDERATIONS)),
                FEDERATIONS * seed + number,
            )
            for number in range(FEDERATIONS)
        ]
    outcomes = [it.result() for it in runs]
    return Outcome(
        faults=[fault for it in outcomes for fault in it.faults],
        jobs=sum((it.jobs for it in outcomes), Counter()),
        problems=[problem for it in outcomes for problem in it.problems],
        slowest_seconds=max(it.slowest_seconds for it in outcomes),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options, began = parser.parse_args(), time.monotonic()
    os.environ.update(ONE_THREAD, GRPC_VERBOSITY="NONE")
    with tempfile.TemporaryDirectory() as folder, forking.server():
        outcome = run_side_by_side(Path(folder), options.faults, options.seed)
    print(f"{len(outcome.faults)} faults in {dict(outcome.jobs)} jobs, {time.monotonic() - began:.0f} s")
    for facet in ("kind", "role", "phase"):
        print(f"By {facet}: {dict(Counter(getattr(it, facet) for it in outcome.faults).most_common())}")
    print(f"Slowest job: {outcome.slowest_seconds:.0f} s")
    print("\n".join(outcome.problems) or "Every job matched, and no privacy was spent twice.")
    sys.exit(bool(outcome.problems))


if __name__ == "__main__":
    main()
