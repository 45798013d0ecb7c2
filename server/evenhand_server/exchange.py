"""The coordinator's side of one secure sum: hand out the step, total the shares, and hear the trustee."""

import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain

import grpc
import numpy as np
from google.protobuf.message import DecodeError

from evenhand_core import shares
from evenhand_core.errors import EvenhandError, InputError, RefusedError, StoppedError, error_for
from evenhand_core.service.hub import RunningJob
from evenhand_core.service.link import POLL_SECONDS
from evenhand_core.service.members import Membership
from evenhand_core.service.operator_api import refusals
from evenhand_core.service.sums import consent_command
from evenhand_core.service.versions import require_support
from evenhand_core.training import Floats
from evenhand_proto.v1 import sums_pb2 as pb
from evenhand_proto.v1.documents_pb2 import Support
from evenhand_proto.v1.operator_pb2 import JobStatus
from evenhand_proto.v1.sums_pb2_grpc import SumsServicer
from evenhand_server.party import Total

TRUSTEE = "the trustee"
_IN_FLIGHT_BYTES = 8 << 20  # Transfers take turns within this, or four at a time if they are larger.


class AbsentError(StoppedError):
    def __init__(self, names: list[str], seconds: float) -> None:
        super().__init__(
            f"No answer from {', '.join(names)} in {seconds:g} s. Submit the job again to resume it."
        )
        self.names = names


@dataclass(eq=False)
class _OpenStep:
    step: pb.Step
    needs: Collection[str]
    binding: pb.Binding
    total: Total
    turns: threading.Semaphore
    awaited: set[str]
    envelopes: list[pb.Envelope] = field(default_factory=list)
    trustee_total: shares.Words | None = None
    refusal: EvenhandError | None = None
    without_consent: set[str] = field(default_factory=set)

    def consent_status(self) -> JobStatus:
        """Say whose owners have yet to consent, and how they can."""
        if not (names := sorted(self.without_consent & self.awaited)):
            return JobStatus()
        return JobStatus(waiting_for_consent=names, consent_command=consent_command(self.step.id.run))


class Exchange(SumsServicer):
    def __init__(self, members: Membership) -> None:
        self._members = members
        lock = threading.RLock()
        # One condition for each kind of waiter, so that a share does not wake every idle site.
        self._asked, self._unmaskable, self._answered = (threading.Condition(lock) for _ in range(3))
        self._open: _OpenStep | None = None
        self._live_runs: Collection[str] = ()

    def set_live_runs(self, runs: Collection[str]) -> None:
        """Name the runs that may still ask something. Sites are told to erase their shares of all others."""
        with self._asked:
            self._live_runs = runs
            self._asked.notify_all()

    def total(self, step: pb.Step, job: RunningJob, seconds: float, needs: Collection[str] = ()) -> Floats:
        """Collect the step's shares and open their sum. Every site must support the features in `needs`."""
        binding = shares.binding_of(step)
        turns = threading.Semaphore(max(4, _IN_FLIGHT_BYTES // max(8 * step.length, len(step.question), 1)))
        current = _OpenStep(step, needs, binding, Total(step.length + 1), turns, set(step.cohort))
        with self._asked:
            self._open = current
            self._asked.notify_all()
        try:
            absent = job.wait(
                self._answered,
                lambda: () if current.refusal else current.awaited,
                seconds,
                current.consent_status,
            )
        finally:
            self._open = None
        if current.refusal:
            raise current.refusal
        if current.trustee_total is None:
            if (status := current.consent_status()).waiting_for_consent:
                raise StoppedError(
                    f"No consent from {', '.join(status.waiting_for_consent)} in {seconds:g} s. Each owner "
                    f"can give it with `{status.consent_command}`. Then submit the job again to resume it."
                )
            raise AbsentError(absent, seconds)
        return shares.decode(
            current.total.open_as_coordinator(current.trustee_total), binding, len(step.cohort)
        )

    def NextStep(self, request: pb.Poll, context: grpc.ServicerContext) -> Iterator[pb.Step]:
        name = self._members.caller(context, "client").name
        runs = set(request.runs)
        with self._asked:
            self._asked.wait_for(
                lambda: self._awaiting(name) or runs.difference(self._live_runs), POLL_SECONDS
            )
            current, ended = self._awaiting(name), runs.difference(self._live_runs)
        if ended:
            yield pb.Step(ended_runs=sorted(ended))
        elif (
            current
            and context.is_active()
            and self._is_capable(current, name, request.support, current.needs)
        ):
            with current.turns:
                yield current.step

    def SendShare(self, request_iterator: Iterator[pb.SharePart], context: grpc.ServicerContext) -> pb.Ack:
        site = self._members.caller(context, "client")
        if current := self._awaiting(site.name):
            with current.turns, refusals(context):
                first = next(request_iterator, pb.SharePart())
                if first.step == current.step.id:
                    shares.verify(first.envelope, site.name, site.fingerprint)
                    _require_bound(first.envelope, site.name, current.binding)
                    words = _assemble(chain([first], request_iterator), current.step.length + 1)
                    if shares.digest(words.data) != first.envelope.share_digest:
                        raise InputError("The share is not the one that was signed.")
                    self._count(current, site.name, first.envelope, words)
        return pb.Ack()

    def NextUnmasking(self, request: pb.Poll, context: grpc.ServicerContext) -> Iterator[pb.Unmasking]:
        self._members.caller(context, "trustee")
        with self._unmaskable:
            current = self._unmaskable.wait_for(lambda: self._awaiting(TRUSTEE), POLL_SECONDS)
        if current and context.is_active() and self._is_capable(current, TRUSTEE, request.support, ()):
            yield pb.Unmasking(step=current.step.id, envelopes=current.envelopes)

    def SendMaskTotal(
        self, request_iterator: Iterator[pb.SharePart], context: grpc.ServicerContext
    ) -> pb.Ack:
        self._members.caller(context, "trustee")
        current, first = self._awaiting(TRUSTEE), next(request_iterator, pb.SharePart())
        if current and first.step == current.step.id:
            with refusals(context):
                current.trustee_total = _assemble(chain([first], request_iterator), current.step.length + 1)
            with self._answered:
                current.awaited.clear()
                self._answered.notify_all()
        return pb.Ack()

    def Decline(self, request: pb.Refusal, context: grpc.ServicerContext) -> pb.Ack:
        caller = self._members.caller(context, "client", "trustee")
        name = caller.name if caller.role == "client" else TRUSTEE
        with self._answered:
            current = self._awaiting(name)
            if not current or request.step != current.step.id:
                return pb.Ack()
            if request.lacks_consent:
                current.without_consent.add(name)
            else:
                cause = request.message[:1000]
                current.refusal = (
                    StoppedError(
                        f"Declined by {name}: {cause} "
                        "Once that is settled, submit the job again to resume it."
                    )
                    if request.exit_code == RefusedError.exit_code
                    else error_for(request.exit_code, f"At {name}: {cause}")
                )
                self._answered.notify_all()
        return pb.Ack()

    def _is_capable(self, current: _OpenStep, name: str, support: Support, needs: Collection[str]) -> bool:
        """Check what a participant states that it supports, and stop the job if that is too little."""
        try:
            require_support(support, needs, name, "the coordinator")
        except RefusedError as mismatch:
            with self._answered:
                current.refusal = StoppedError(f"{mismatch} Then submit the job again to resume it.")
                self._answered.notify_all()
            return False
        return True

    def _awaiting(self, name: str) -> _OpenStep | None:
        current = self._open
        return current if current and name in current.awaited and not current.refusal else None

    def _count(self, current: _OpenStep, site: str, envelope: pb.Envelope, words: shares.Words) -> None:
        with self._unmaskable:
            if site in current.awaited:  # A retry may have overtaken the upload that it replaces.
                current.total.add(words)
                # A copy, because the envelope would keep its whole message alive.
                current.envelopes.append(pb.Envelope.FromString(envelope.SerializeToString()))
                if len(current.awaited) == 1:
                    current.awaited.add(TRUSTEE)
                    self._unmaskable.notify_all()
                current.awaited.remove(site)


def _require_bound(envelope: pb.Envelope, site: str, expected: pb.Binding) -> None:
    try:
        binding = pb.Binding.FromString(envelope.binding)
    except DecodeError:
        raise InputError("The envelope is malformed.") from None
    own = pb.Binding(site=site, smallest_cohort=binding.smallest_cohort)
    own.MergeFrom(expected)
    if binding != own:
        raise RefusedError(f"The share was not made by {site} for this step.")


def _assemble(parts: Iterator[pb.SharePart], count: int) -> shares.Words:
    words = np.empty(count, "<i8")
    content, filled = words.data.cast("B"), 0
    for part in parts:
        chunk = part.words
        if filled + len(chunk) > len(content):
            raise InputError("The share is longer than the step allows.")
        content[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
    if filled < len(content):
        raise InputError("The share is shorter than the step needs.")
    return words
