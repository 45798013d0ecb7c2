"""Dialling out: a mutual-TLS channel to the coordinator or planner that outlasts cuts and restarts."""

import math
import random
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from evenhand_core.errors import EvenhandError, InputError, RefusedError, StorageError
from evenhand_core.service.diagnosis import diagnose
from evenhand_core.service.kit import AUTHORITY, CERTIFICATE, KEY, HubRole, Kit
from evenhand_core.service.logs import log
from evenhand_core.service.proxies import proxy_for

T = TypeVar("T")
POLL_SECONDS = 15  # How long a hub holds a request for work before it answers "nothing yet".
CALL_SECONDS = 1800  # The deadline of any one call: time for the largest share at 256 kbit/s.
PROCESS_PREFIX = "evenhand-process/"  # Starts the user agent of a service's calls.
TRANSPORT = [
    # After 10 s of silence either end pings. On a slow link the answer queues behind up to 2 MiB of data,
    # which take 66 s at 256 kbit/s. gRPC documents the first time-out, but applies the second.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 80_000),
    ("grpc.http2.ping_timeout_ms", 80_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    # A fixed window keeps that queue short, and keeps a hub from buffering uploads that wait for their turn.
    # Each further window that a share needs costs a round trip.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 1 << 20),
]
_CHANNEL = [
    *TRANSPORT,
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.use_local_subchannel_pool", 1),
]
_REFUSALS: dict[grpc.StatusCode, type[EvenhandError]] = {
    grpc.StatusCode.PERMISSION_DENIED: RefusedError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: RefusedError,
    grpc.StatusCode.UNIMPLEMENTED: RefusedError,
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
    grpc.StatusCode.FAILED_PRECONDITION: StorageError,
}


class Link:
    """One thread's connection to a hub."""

    def __init__(
        self,
        kit: Kit,
        hub: HubRole,
        *,
        patience: float = math.inf,
        via: str | None = None,
        quiet: bool = False,
    ) -> None:
        """Give up after `patience` seconds of failures. `via` is another route to the kit's address.

        A link that never gives up logs why it cannot connect, unless it is `quiet`.
        """
        self.kit, self.hub, self.patience = kit, hub, patience
        self._logs_failures = patience == math.inf and not quiet
        self.address = via or kit.address(hub)
        self.proxy = proxy_for(self.address)
        credentials = grpc.ssl_channel_credentials(kit.read(AUTHORITY), kit.read(KEY), kit.read(CERTIFICATE))
        options: list[tuple[str, object]] = [
            *_CHANNEL,
            ("grpc.ssl_target_name_override", kit.server_name(hub)),
            ("grpc.http_proxy", self.proxy.url) if self.proxy else ("grpc.enable_http_proxy", 0),
        ]
        if kit.process:
            options.append(("grpc.primary_user_agent", f"{PROCESS_PREFIX}{kit.process}"))
        self._dial = partial(grpc.secure_channel, f"dns:///{self.address}", credentials, options)
        self.channel = self._dial()
        self._stubs: dict[object, Any] = {}

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *_: object) -> None:
        self.channel.close()

    def stub(self, kind: Callable[[grpc.Channel], T]) -> T:
        """Return a service's stub. Ask for it inside each request, since a failure replaces the channel."""
        if kind not in self._stubs:
            self._stubs[kind] = kind(self.channel)
        return cast(T, self._stubs[kind])

    def call(self, request: Callable[[], T]) -> T:
        """Repeat an idempotent request, with back-off, until it is answered or refused."""
        failures, silent_since = 0, math.inf
        while True:
            began = time.monotonic()
            try:
                return request()
            except grpc.RpcError as error:
                if refusal := _REFUSALS.get(error.code()):
                    raise refusal(f"The {self.hub} refused: {error.details()}") from None
                code = error.code()
            self.kit.require_unexpired()
            self._redial()
            timed_out = code == grpc.StatusCode.DEADLINE_EXCEEDED
            failures, silent_since = failures + 1, min(silent_since, began if timed_out else time.monotonic())
            if time.monotonic() - silent_since >= self.patience:
                # A proxy may cut every long wait, while the hub behind it is well.
                if code != grpc.StatusCode.UNAVAILABLE or not self.is_serving():
                    raise self.diagnose()
                failures, silent_since = 0, math.inf
            if self._logs_failures and failures % 20 == 5:
                log("reconnecting", code=code.name, cause=self.diagnose())
            backoff = min(2, 0.02 * 2 ** min(failures, 8)) * random.uniform(0.5, 1)
            time.sleep(max(0, began + backoff - time.monotonic()))

    def is_serving(self) -> bool:
        """The standard gRPC health check, on a new connection: a cut one stays in use for a moment."""
        try:
            with self._dial() as channel:
                answer = HealthStub(channel).Check(HealthCheckRequest(), timeout=5)
        except grpc.RpcError:
            return False
        return bool(answer.status == answer.SERVING)

    def _redial(self) -> None:
        """Replace the channel, since one that failed to look up a name waits up to 120 s to try again."""
        self.channel.close()
        self.channel, self._stubs = self._dial(), {}

    def diagnose(self) -> EvenhandError:
        return diagnose(self.kit, self.hub, self.address, self.proxy)
