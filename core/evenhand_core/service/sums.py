"""The dialling end of secure sums, for sites and the trustee."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from evenhand_core.errors import CannotResumeError, StorageError
from evenhand_core.service.link import CALL_SECONDS, Link
from evenhand_core.service.logs import log, shareable
from evenhand_core.service.pauses import RETRY_SECONDS
from evenhand_core.service.versions import support_for
from evenhand_proto.v1 import sums_pb2 as pb
from evenhand_proto.v1.sums_pb2_grpc import SumsStub

T = TypeVar("T")
_PART_BYTES = 512 << 10


def request_file(run: str) -> str:
    """Name the file in a site's state folder that holds a run's request for consent."""
    return f"requests/{run}.json"


def consent_command(run: str) -> str:
    """Write the command with which an owner consents to a run, for those who do not know its folders."""
    return f"evenhand consent STATE/{request_file(run)} --kit KIT --data FILE"


def parts(step: pb.StepId, words: memoryview, envelope: pb.Envelope | None = None) -> Iterator[pb.SharePart]:
    content = words.cast("B")
    yield pb.SharePart(step=step, envelope=envelope, words=bytes(content[:_PART_BYTES]))
    for start in range(_PART_BYTES, len(content), _PART_BYTES):
        yield pb.SharePart(words=bytes(content[start : start + _PART_BYTES]))


class SumsLink:
    def __init__(self, link: Link, features: Iterable[str] = ()) -> None:
        self._poll = pb.Poll(support=support_for(features))
        self._link, self._declined = link, pb.Refusal()

    def next_step(self, runs: Iterable[str] = ()) -> pb.Step:
        """Wait for a question, or for word that some of these runs have ended."""
        poll = pb.Poll(support=self._poll.support, runs=runs)
        return self._await(lambda: self._stub.NextStep(poll, timeout=CALL_SECONDS))

    def next_unmasking(self) -> pb.Unmasking:
        return self._await(lambda: self._stub.NextUnmasking(self._poll, timeout=CALL_SECONDS))

    def send_share(self, step: pb.StepId, envelope: pb.Envelope, words: memoryview) -> None:
        self._link.call(lambda: self._stub.SendShare(parts(step, words, envelope), timeout=CALL_SECONDS))

    def send_mask_total(self, step: pb.StepId, words: memoryview) -> None:
        self._link.call(lambda: self._stub.SendMaskTotal(parts(step, words), timeout=CALL_SECONDS))

    def decline(self, step: pb.StepId, error: Exception) -> None:
        """Say why the step gets no answer. After a fault that may pass, the next poll brings it again."""
        safe = shareable(error)
        refusal = pb.Refusal(
            step=step,
            exit_code=safe.exit_code,
            message=str(safe),
            may_pass=isinstance(error, StorageError),
            cannot_resume=isinstance(error, CannotResumeError),
        )
        if not (refusal.may_pass and refusal == self._declined):
            log("paused" if refusal.may_pass else "declined", run=step.run, step=step.number, cause=safe)
        self._declined = refusal
        self._link.call(lambda: self._stub.Decline(refusal, timeout=CALL_SECONDS))
        if refusal.may_pass:
            time.sleep(RETRY_SECONDS)

    def report_lacking_consent(self, step: pb.StepId) -> None:
        refusal = pb.Refusal(step=step, lacks_consent=True)
        self._link.call(lambda: self._stub.Decline(refusal, timeout=CALL_SECONDS))

    @property
    def _stub(self) -> SumsStub:
        return self._link.stub(SumsStub)

    def _await(self, poll: Callable[[], Iterable[T]]) -> T:
        while not (work := self._link.call(lambda: list(poll()))):
            pass
        return work[0]
