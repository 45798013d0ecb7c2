"""The dialling end of secure sums, for sites and the trustee."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from evenhand_core.errors import CannotResumeError, InputError, RefusedError, StorageError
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


def parts(first: pb.SharePart, words: memoryview) -> Iterator[pb.SharePart]:
    content = words.cast("B")
    first.words = bytes(content[:_PART_BYTES])
    yield first
    for start in range(_PART_BYTES, len(content), _PART_BYTES):
        yield pb.SharePart(words=bytes(content[start : start + _PART_BYTES]))


class SumsLink:
    """An upload goes on in the background, and its reply is the next work.

    If it is cut, the next poll brings the same work again.
    """

    def __init__(self, link: Link, features: Iterable[str] = ()) -> None:
        self._support = support_for(features)
        self._link, self._declined = link, pb.Refusal()
        self._upload: tuple[pb.StepId, Iterator[Any]] | None = None

    def next_step(self, runs: Iterable[str] = ()) -> pb.Step:
        """Wait for a question, or for word that some of these runs have ended."""
        poll = self._poll(runs)
        return self._await(lambda: self._stub.NextStep(poll, timeout=CALL_SECONDS))

    def next_unmasking(self) -> pb.Unmasking:
        return self._await(lambda: self._stub.NextUnmasking(self._poll(), timeout=CALL_SECONDS))

    def send_share(self, binding: pb.Binding, envelope: pb.Envelope, words: memoryview) -> None:
        first = pb.SharePart(binding=binding, envelope=envelope, poll=self._poll([binding.step.run]))
        self._upload = binding.step, self._stub.SendShare(parts(first, words), timeout=CALL_SECONDS)

    def send_mask_total(self, binding: pb.Binding, words: memoryview) -> None:
        first = pb.SharePart(binding=binding, poll=self._poll())
        self._upload = binding.step, self._stub.SendMaskTotal(parts(first, words), timeout=CALL_SECONDS)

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

    def _poll(self, runs: Iterable[str] = ()) -> pb.Poll:
        return pb.Poll(support=self._support, runs=runs)

    def _await(self, poll: Callable[[], Iterable[T]]) -> T:
        work: list[T] = self._reply_to_upload(poll)
        while not work:
            work = self._link.call(lambda: list(poll()))
        return work[0]

    def _reply_to_upload(self, poll: Callable[[], Iterable[T]]) -> list[T]:
        if not self._upload:
            return []
        (step, reply), self._upload = self._upload, None
        attempts = [reply]
        try:
            return self._link.call(lambda: list(attempts.pop() if attempts else poll()))
        except (InputError, RefusedError) as refusal:
            self.decline(step, refusal)
            return []
