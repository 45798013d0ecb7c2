"""One process for each participant. A kit can be copied, and two processes with it would mix their files.

Each service draws a token when it starts, sends it with every call, and keeps one call, `Attend`, open at
its hub. The first token holds the participant's seat. Another waits: it is refused if the holder proves to
be alive, and gets the seat if the holder has gone, as after a restart.
"""

import threading
import time
from contextlib import suppress

import grpc

from evenhand_core.errors import EvenhandError
from evenhand_core.service.kit import Kit
from evenhand_core.service.link import POLL_SECONDS, PROCESS_PREFIX, Link
from evenhand_proto.v1.operator_pb2 import Presence
from evenhand_proto.v1.operator_pb2_grpc import OperatorStub

_REDIAL_SECONDS = 2  # For a holder whose connection broke to call again.
_REPLY_SECONDS = 20  # For a holder whose call was answered to call again, over however slow a link.


def attend(kit: Kit) -> None:
    """Keep a call open at the kit's hub, until it refuses. The service's own calls are then refused too."""
    with suppress(EvenhandError), Link(kit, *kit.hubs, quiet=True) as link:
        while True:
            link.call(lambda: link.stub(OperatorStub).Attend(Presence(), timeout=4 * POLL_SECONDS))


def process_of(context: grpc.ServicerContext) -> str | None:
    """Return the token of the calling service. A command, such as `check`, has none."""
    agent = str(dict(context.invocation_metadata()).get("user-agent", ""))
    return agent.split()[0] if agent.startswith(PROCESS_PREFIX) else None


class Seat:
    """A hub's record of which process speaks for one participant."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._holder, self._expires = "", 0.0
        self._attendances = self._claimants = 0

    def claim(self, process: str) -> bool:
        """Return whether this process holds the seat, once that is settled."""
        with self._changed:
            if self._holder != process:
                if self._has_living_holder(process):
                    return False
                self._holder = process
            self._expires = max(self._expires, time.monotonic() + _REDIAL_SECONDS)
            return True

    def attend(self, context: grpc.ServicerContext) -> None:
        """Hold the holder's call open until it is time for the next, or another process wants the seat."""
        context.add_callback(self._wake)
        with self._changed:
            self._attendances += 1
            attendance = self._attendances
            self._extend(POLL_SECONDS + _REPLY_SECONDS)
            self._changed.wait_for(lambda: self._claimants or not context.is_active(), POLL_SECONDS)
            if attendance == self._attendances:
                self._extend(_REPLY_SECONDS if context.is_active() else _REDIAL_SECONDS)

    def _has_living_holder(self, claimant: str) -> bool:
        """Wait for two more attendances, since one could be a dead process's call that was under way."""
        proof = self._attendances + 2
        self._claimants += 1
        self._changed.notify_all()
        while self._holder != claimant and self._attendances < proof and time.monotonic() < self._expires:
            self._changed.wait(self._expires - time.monotonic())
        self._claimants -= 1
        return self._holder != claimant and self._attendances >= proof

    def _extend(self, seconds: float) -> None:
        self._expires = time.monotonic() + seconds
        self._changed.notify_all()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
