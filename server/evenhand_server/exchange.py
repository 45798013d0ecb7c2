"""The coordinator's side of one secure sum: hand out the step, total the shares, and hear the trustee."""

import threading
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from itertools import chain
from typing import TypeVar

import grpc
import numpy as np

from evenhand_core import shares
from evenhand_core.errors import InputError, RefusedError, StoppedError
from evenhand_core.service.certificates import Identity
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

M = TypeVar("M", pb.Envelope, pb.Poll)


class Exchange(SumsServicer):
    def __init__(self, members: Membership, deliveries: Deliveries) -> None:
        self._members, self._deliveries = members, deliveries
        lock = threading.RLock()
        # One condition for each kind of waiter, so that a share does not wake every idle site.
        self._asked, self._unmaskable, self._answered = (threading.Condition(lock) for _ in range(3))
        self._open: OpenStep | None = None
        self._live_runs: Collection[str] = ()
        self._envelopes: dict[
            tuple[str, bytes], dict[str, pb.Envelope]
        ] = {}  # Of the last step, if it closed.

    def set_live_runs(self, runs: Collection[str]) -> None:
        """Name the runs that may still ask something. Sites are told to erase their seeds of all others."""
        with self._asked:
            self._live_runs = runs
            self._asked.notify_all()

    def total(self, step: pb.Step, job: RunningJob, seconds: float, needs: Collection[str] = ()) -> Floats:
        """Collect the step's shares and open their sum. Every site must support the features in `needs`."""
        current = self._collect(step, needs, job, seconds)
        if current.refusal:
            raise current.refusal
        if current.awaited or current.trustee_total is None:
            raise current.stop_after(seconds)
        opened = current.total.open_as_coordinator(current.trustee_total)
        return shares.decode(opened, current.binding, len(step.cohort))

    def deliver(self, step: pb.Step, job: RunningJob, seconds: float, needs: Collection[str]) -> list[str]:
        """Hand out a run's last step. Return the sites that did not answer it, and keep it for them."""
        current = self._collect(step, needs, job, seconds)
        with self._asked:
            late = sorted(current.awaited - {TRUSTEE})
        if late:
            job.persist(lambda: self._deliveries.add(step, late))
        return late

    def NextStep(self, request: pb.Poll, context: grpc.ServicerContext) -> Iterator[pb.Step]:
        yield from self._next_step(self._members.caller(context, "client").name, request, context)

    def SendShare(
        self, request_iterator: Iterator[pb.SharePart], context: grpc.ServicerContext
    ) -> Iterator[pb.Step]:
        site = self._members.caller(context, "client")
        with refusals(context):
            poll = self._receive_share(site, request_iterator)
        if poll:
            yield from self._next_step(site.name, poll, context)

    def NextUnmasking(self, request: pb.Poll, context: grpc.ServicerContext) -> Iterator[pb.Unmasking]:
        self._members.caller(context, "trustee")
        yield from self._next_unmasking(request, context)

    def SendMaskTotal(
        self, request_iterator: Iterator[pb.SharePart], context: grpc.ServicerContext
    ) -> Iterator[pb.Unmasking]:
        self._members.caller(context, "trustee")
        with refusals(context):
            poll = self._receive_mask_total(request_iterator)
        if poll:
            yield from self._next_unmasking(poll, context)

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

    def _next_step(self, name: str, poll: pb.Poll, context: grpc.ServicerContext) -> Iterator[pb.Step]:
        def ended() -> set[str]:
            return set(poll.runs).difference(self._live_runs, self._deliveries.owed_to(name))

        with self._asked:
            self._asked.wait_for(
                lambda: self._awaiting(name) or ended() or self._deliveries.owed_to(name), POLL_SECONDS
            )
            current, ended_runs = self._awaiting(name), sorted(ended())
        if ended_runs:
            yield pb.Step(ended_runs=ended_runs)
        elif current:
            if context.is_active() and self._is_capable(current, name, poll.support, current.needs):
                with current.turns:
                    yield current.step
        elif owed := self._deliveries.owed_to(name):
            yield from self._deliveries.step_of(min(owed))

    def _next_unmasking(self, poll: pb.Poll, context: grpc.ServicerContext) -> Iterator[pb.Unmasking]:
        with self._unmaskable:
            current = self._unmaskable.wait_for(lambda: self._awaiting(TRUSTEE), POLL_SECONDS)
        if current and context.is_active() and self._is_capable(current, TRUSTEE, poll.support, ()):
            yield pb.Unmasking(binding=current.binding, envelopes=list(current.envelopes.values()))

    def _receive_share(self, site: Identity, parts: Iterator[pb.SharePart]) -> pb.Poll | None:
        """Count a share if it is awaited, and return the poll that came with it."""
        current = self._awaiting(site.name)
        with current.turns if current else nullcontext():
            first = next(parts, pb.SharePart())
            self._deliveries.settle(site.name, first.binding.step.run)
            if current and first.binding.step == current.step.id:
                if first.binding != current.binding:
                    raise RefusedError("The share was made for another question.")
                if first.envelope != current.envelopes.get(site.name):
                    _require_own(first.envelope, site, current.binding)
                words = _assemble(chain([first], parts), current.step.length + 1)
                self._count(current, site.name, _detached(first.envelope), words)
        return _poll_in(first)

    def _receive_mask_total(self, parts: Iterator[pb.SharePart]) -> pb.Poll | None:
        current, first = self._awaiting(TRUSTEE), next(parts, pb.SharePart())
        if current and first.binding == current.binding:
            current.trustee_total = _assemble(chain([first], parts), current.step.length + 1)
            with self._answered:
                self._settle(current, TRUSTEE)
        return _poll_in(first)

    def _collect(self, step: pb.Step, needs: Collection[str], job: RunningJob, seconds: float) -> OpenStep:
        """Keep a step open until everyone has answered it, someone has refused it, or `seconds` pass."""
        key = step.id.run, shares.cohort_digest(step.cohort)
        current, self._envelopes = OpenStep(step, needs, self._envelopes.get(key, {})), {}
        with self._asked:
            self._open = current
            self._asked.notify_all()
            self._unmaskable.notify_all()
        try:
            job.wait(
                self._answered, lambda: () if current.refusal else current.awaited, seconds, current.reasons
            )
        finally:
            self._open = None
        if not current.awaited:
            self._envelopes = {key: current.envelopes}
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
                is_first = site not in current.envelopes
                current.envelopes[site] = envelope
                if is_first and len(current.awaited) == 1:
                    current.awaited.add(TRUSTEE)
                    self._unmaskable.notify_all()
                self._settle(current, site)

    def _settle(self, current: OpenStep, name: str) -> None:
        current.awaited.discard(name)
        if not current.awaited:
            self._answered.notify_all()


def _require_own(envelope: pb.Envelope, site: Identity, binding: pb.Binding) -> None:
    shares.verify(envelope, site.name, site.fingerprint)
    terms = shares.terms_of(envelope)
    if (terms.site, terms.run, terms.cohort_digest) != (site.name, binding.step.run, binding.cohort_digest):
        raise RefusedError(f"The envelope was not made by {site.name} for this run.")


def _poll_in(first: pb.SharePart) -> pb.Poll | None:
    """An upload that fails before its first part has none."""
    return _detached(first.poll) if first.HasField("poll") else None


def _detached(part: M) -> M:
    """Copy part of a message, which would otherwise keep all of it alive."""
    return type(part).FromString(part.SerializeToString())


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
