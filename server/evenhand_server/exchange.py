"""The coordinator's side of one secure sum: hand out the step, total the shares, and hear the trustee."""

import threading
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from itertools import chain

import grpc
import numpy as np
from google.protobuf.message import DecodeError

from evenhand_core import shares
from evenhand_core.errors import InputError, RefusedError, StoppedError
from evenhand_core.service.hub import RunningJob
from evenhand_core.service.link import POLL_SECONDS
from evenhand_core.service.members import Membership
from evenhand_core.service.operator_api import refusals
from evenhand_core.service.versions import require_support
from evenhand_core.training import Floats
from evenhand_proto.v1 import sums_pb2 as pb
from evenhand_proto.v1.documents_pb2 import Support
from evenhand_proto.v1.sums_pb2_grpc import SumsServicer
from evenhand_server.deliveries import Deliveries
from evenhand_server.open_step import TRUSTEE, OpenStep


class Exchange(SumsServicer):
    def __init__(self, members: Membership, deliveries: Deliveries) -> None:
        self._members, self._deliveries = members, deliveries
        lock = threading.RLock()
        # One condition for each kind of waiter, so that a share does not wake every idle site.
        self._asked, self._unmaskable, self._answered = (threading.Condition(lock) for _ in range(3))
        self._open: OpenStep | None = None
        self._live_runs: Collection[str] = ()

    def set_live_runs(self, runs: Collection[str]) -> None:
        """Name the runs that may still ask something. Sites are told to erase their shares of all others."""
        with self._asked:
            self._live_runs = runs
            self._asked.notify_all()

    def total(self, step: pb.Step, job: RunningJob, seconds: float, needs: Collection[str] = ()) -> Floats:
        """Collect the step's shares and open their sum. Every site must support the features in `needs`."""
        current = self._collect(OpenStep(step, needs), job, seconds)
        if current.refusal:
            raise current.refusal
        if current.trustee_total is None:
            raise current.stop_after(seconds)
        opened = current.total.open_as_coordinator(current.trustee_total)
        return shares.decode(opened, current.binding, len(step.cohort))

    def deliver(self, step: pb.Step, job: RunningJob, seconds: float, needs: Collection[str]) -> list[str]:
        """Hand out a run's last step. Return the sites that did not answer it, and keep it for them."""
        current = self._collect(OpenStep(step, needs), job, seconds)
        with self._asked:
            late = sorted(current.awaited - {TRUSTEE})
        if late:
            job.persist(lambda: self._deliveries.add(step, late))
        return late

    def NextStep(self, request: pb.Poll, context: grpc.ServicerContext) -> Iterator[pb.Step]:
        name = self._members.caller(context, "client").name

        def ended() -> set[str]:
            return set(request.runs).difference(self._live_runs, self._deliveries.owed_to(name))

        with self._asked:
            self._asked.wait_for(
                lambda: self._awaiting(name) or ended() or self._deliveries.owed_to(name), POLL_SECONDS
            )
            current, ended_runs = self._awaiting(name), sorted(ended())
        if ended_runs:
            yield pb.Step(ended_runs=ended_runs)
        elif current:
            if context.is_active() and self._is_capable(current, name, request.support, current.needs):
                with current.turns:
                    yield current.step
        elif owed := self._deliveries.owed_to(name):
            yield from self._deliveries.step_of(min(owed))

    def SendShare(self, request_iterator: Iterator[pb.SharePart], context: grpc.ServicerContext) -> pb.Ack:
        site = self._members.caller(context, "client")
        current = self._awaiting(site.name)
        with current.turns if current else nullcontext(), refusals(context):
            first = next(request_iterator, pb.SharePart())
            self._deliveries.settle(site.name, first.step.run)
            if current and first.step == current.step.id:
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
        if not request.may_pass:
            self._deliveries.settle(name, request.step.run)
        with self._answered:
            if (current := self._awaiting(name)) and request.step == current.step.id:
                current.hear_refusal(name, request)
                self._answered.notify_all()
        return pb.Ack()

    def _collect(self, current: OpenStep, job: RunningJob, seconds: float) -> OpenStep:
        """Keep a step open until everyone has answered it, someone has refused it, or `seconds` pass."""
        with self._asked:
            self._open = current
            self._asked.notify_all()
        try:
            job.wait(
                self._answered, lambda: () if current.refusal else current.awaited, seconds, current.reasons
            )
        finally:
            self._open = None
        return current

    def _is_capable(self, current: OpenStep, name: str, support: Support, needs: Collection[str]) -> bool:
        """Check what a participant states that it supports, and stop the job if that is too little."""
        try:
            require_support(support, needs, name, "the coordinator")
        except RefusedError as mismatch:
            with self._answered:
                current.refusal = StoppedError(f"{mismatch} Then submit the job again to resume it.")
                self._answered.notify_all()
            return False
        return True

    def _awaiting(self, name: str) -> OpenStep | None:
        current = self._open
        return current if current and name in current.awaited and not current.refusal else None

    def _count(self, current: OpenStep, site: str, envelope: pb.Envelope, words: shares.Words) -> None:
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
