"""The community service: answer the planner's question with a generator, and record the grant."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from evenhand_client.community.columns import read_columns
from evenhand_client.community.comparison import Comparison, generated_profile, real_profile
from evenhand_client.community.format1 import adopt_format_1, format_1_notes
from evenhand_client.community.keys import release_keys
from evenhand_client.community.ledger import Ledger
from evenhand_client.community.policy import CommunityPolicy
from evenhand_client.community.release import release
from evenhand_client.community.residents import residents_of
from evenhand_client.community.review import notes, require_usable
from evenhand_client.data_file import DataFile
from evenhand_client.turns import COMPUTING
from evenhand_core.errors import RefusedError, StorageError
from evenhand_core.files import write_file, writing_to
from evenhand_core.planning.generator import read_generator
from evenhand_core.planning.question import Question
from evenhand_core.service.kit import POLICY, Kit
from evenhand_core.service.link import CALL_SECONDS, Link
from evenhand_core.service.logs import audit, log, shareable
from evenhand_core.service.pauses import RETRY_SECONDS, audit_pause
from evenhand_core.service.versions import require_protocol, support_for
from evenhand_proto.v1 import planning_pb2 as pb
from evenhand_proto.v1.documents_pb2 import Document
from evenhand_proto.v1.planning_pb2_grpc import PlanningStub

COMPARISON, PAGE = "report.json", "report.html"
# One wording for every fault, since even the kind of fault says something about the file.
_UNUSABLE = (
    "Its file or policy cannot be used for this question. Its owner can see why with `evenhand check`."
)


def run_community(
    kit: Kit, state: Path, data: Path, page: Callable[[Comparison], str], *, local: bool = False
) -> NoReturn:
    """Answer the planner until stopped. `page` renders the community's own report, kept in `state`.

    The file of a `local` one was written for it, and is known to be whole.
    """
    CommunityPolicy.read(kit.folder / POLICY)
    community = Community(kit, state, DataFile(data), Ledger(state), page, local)
    with Link(kit, "planner") as link:
        log("ready", role="community", name=kit.name)
        _serve(community, link)


def _serve(community: "Community", link: Link) -> NoReturn:
    receipt, last_fault = pb.Receipt(support=support_for(Question.features_known())), None

    def push(answer: pb.Release) -> None:
        link.call(lambda: link.stub(PlanningStub).Push(answer, timeout=CALL_SECONDS))

    while True:
        notice = link.call(lambda: link.stub(PlanningStub).Await(receipt, timeout=CALL_SECONDS))
        try:
            with COMPUTING, writing_to(community.state):
                if notice.HasField("grant_cents"):
                    budget = notice.budget_cents / 100 or None
                    community.record_grant(notice.job, notice.grant_cents / 100, budget)
                    receipt.granted_job = notice.job
                elif notice.job:
                    push(community.answer(notice))
        except StorageError as error:
            if (fault := pb.Release(job=notice.job, fault=str(error))) != last_fault:
                log("paused", job=notice.job, cause=error)
                audit_pause(community.state, error, job=notice.job)
            push(last_fault := fault)
            time.sleep(RETRY_SECONDS)  # The next call brings the same notice.


@dataclass(frozen=True)
class Community:
    kit: Kit
    state: Path
    data: DataFile
    ledger: Ledger
    page: Callable[[Comparison], str]
    local: bool = False

    def answer(self, notice: pb.Notice) -> pb.Release:
        """Return a generator or a refusal, unless storage is at fault."""
        try:
            require_protocol(notice.protocol, "the planner", self.kit.name)
            generator = self._release(notice.job, notice.question)
            return pb.Release(job=notice.job, generator=generator, epsilon_spent=self.ledger.spent)
        except (StorageError, OSError):
            raise
        except Exception as error:
            refusal = str(error) if isinstance(error, RefusedError) else _UNUSABLE
            audit(self.state, "refused", job=notice.job, sent=refusal, cause=shareable(error))
            log("refused", job=notice.job, reason=refusal)
            return pb.Release(job=notice.job, refusal=refusal)

    def record_grant(self, job: str, grant: float, budget: float | None) -> None:
        audit(self.state, "granted", job=job, grant=grant)
        log("granted", job=job, grant=grant)
        if (self.state / COMPARISON).exists():
            latest = Comparison.model_validate_json((self.state / COMPARISON).read_bytes())
            if latest.job == job:
                self._show(latest.model_copy(update={"grant": grant, "budget": budget, "granted_at": _now()}))

    def _release(self, job: str, message: Document) -> bytes:
        question = Question.from_message(message)
        audit(self.state, "asked", job=job, question=question.plain())
        policy = CommunityPolicy.read(self.kit.folder / POLICY)  # Read anew, so consent needs no restart.
        policy.permit(question)
        with self.data.unchanged():
            if not self.local:
                self.data.require_at_rest()
            columns = read_columns(policy.load_for(self.data.path, question), question)
        residents = residents_of(columns, question)
        keys = release_keys(columns, question)
        adopt_format_1(
            self.ledger, keys.totals, question, lambda: policy.load_as_format_1(self.data.path, question)
        )
        if unpaid := self.ledger.unpaid(keys, question):
            if question.no_privacy:  # Under privacy, nothing in the rows may stop a release.
                require_usable(residents, question)
            else:
                self.ledger.require_room_for(sum(unpaid.values()), policy.max_epsilon)
        content = release(self.ledger, keys, residents, question)
        generator = read_generator(content, question, self.kit.name)
        self._show(
            Comparison(
                community=self.kit.name,
                job=job,
                question=question,
                real=real_profile(residents, question),
                generated=generated_profile(generator, question),
                notes=(
                    *notes([residents], question),
                    *format_1_notes(self.ledger, keys.totals, columns, question),
                ),
                epsilon_spent=self.ledger.spent,
                sent_at=_now(),
                sent_bytes=len(content),
                releases=tuple(self.ledger.history()),
            )
        )
        spend = {"reused": not unpaid, "private": not question.no_privacy, "epsilon_spent": self.ledger.spent}
        audit(
            self.state,
            "released",
            job=job,
            bytes=len(content),
            sha256=generator.sha256,
            **spend,
        )
        log("released", job=job, **spend)
        return content

    def _show(self, comparison: Comparison) -> None:
        write_file(self.state / COMPARISON, comparison.model_dump_json(indent=1).encode(), 0o600)
        write_file(self.state / PAGE, self.page(comparison).encode(), 0o600)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
