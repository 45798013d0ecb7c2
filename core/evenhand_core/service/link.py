"""Dialling out: a mutual-TLS channel to the coordinator or planner that outlasts cuts and restarts."""

import math
import random
import socket
import ssl
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from evenhand_core.errors import EvenhandError, InputError, RefusedError, UnreachableError
from evenhand_core.service.certificates import Identity, hub_name, server_names
from evenhand_core.service.kit import AUTHORITY, CERTIFICATE, KEY, HubRole, Kit, host_and_port
from evenhand_core.service.logs import log

T = TypeVar("T")
POLL_SECONDS = 15  # How long a hub holds a request for work before it answers "nothing yet".
CALL_SECONDS = 300  # The deadline of any one call. Keepalives find a dead link much sooner.
KEEPALIVE = [
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]
_CHANNEL = [
    *KEEPALIVE,
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 3000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),  # A restarted container may have a new address.
    ("grpc.use_local_subchannel_pool", 1),
]
_REFUSALS: dict[grpc.StatusCode, type[EvenhandError]] = {
    grpc.StatusCode.PERMISSION_DENIED: RefusedError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: RefusedError,
    grpc.StatusCode.UNIMPLEMENTED: RefusedError,
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
}


class Link:
    def __init__(self, kit: Kit, hub: HubRole, *, patience: float = math.inf, via: str | None = None) -> None:
        """Give up after `patience` seconds of failures. `via` is another route to the kit's address."""
        self.kit, self.hub, self.patience = kit, hub, patience
        self.host = host_and_port(kit.address(hub))[0]
        self.address = via or kit.address(hub)
        credentials = grpc.ssl_channel_credentials(kit.read(AUTHORITY), kit.read(KEY), kit.read(CERTIFICATE))
        options: list[tuple[str, object]] = [*_CHANNEL]
        # A kit without peers is as old as hubs whose certificates name only their host.
        self._name = hub_name(hub, self.host) if kit.peers else self.host
        if via or self._name != self.host:
            options.append(("grpc.ssl_target_name_override", self._name))
        if self.address.startswith("127."):
            options.append(("grpc.enable_http_proxy", 0))
        self._dial = partial(grpc.secure_channel, self.address, credentials, options)
        self.channel = self._dial()

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *_: object) -> None:
        self.channel.close()

    def call(self, request: Callable[[], T]) -> T:
        """Repeat an idempotent request, with back-off, until it is answered or refused."""
        failures, first_failure = 0, math.inf
        while True:
            try:
                return request()
            except grpc.RpcError as error:
                if refusal := _REFUSALS.get(error.code()):
                    raise refusal(f"The {self.hub} refused: {error.details()}") from None
                failures, first_failure = failures + 1, min(first_failure, time.monotonic())
                if time.monotonic() - first_failure >= self.patience:
                    # A proxy may cut every long wait, while the hub behind it is well.
                    if error.code() != grpc.StatusCode.UNAVAILABLE or not self.is_serving():
                        raise self.diagnose() from None
                    failures, first_failure = 0, math.inf
                if self.patience == math.inf and failures % 20 == 5:
                    log("reconnecting", code=error.code().name, cause=self.diagnose())
                time.sleep(min(2, 0.02 * 2 ** min(failures, 8)) * random.uniform(0.5, 1))

    def is_serving(self) -> bool:
        """The standard gRPC health check, on a new connection: a cut one stays in use for a moment."""
        try:
            with self._dial() as channel:
                answer = HealthStub(channel).Check(HealthCheckRequest(), timeout=5)
        except grpc.RpcError:
            return False
        return bool(answer.status == answer.SERVING)

    def diagnose(self) -> EvenhandError:
        """Repeat the TLS handshake by hand, since gRPC reports every failed one as UNAVAILABLE."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.set_alpn_protocols(["h2"])
        context.load_verify_locations(self.kit.folder / AUTHORITY)
        context.load_cert_chain(self.kit.folder / CERTIFICATE, self.kit.folder / KEY)
        place = f"The {self.hub} at {self.address}"
        try:
            with (
                socket.create_connection(host_and_port(self.address), 3) as raw,
                context.wrap_socket(raw) as tls,
            ):
                certificate = ssl.DER_cert_to_PEM_cert(tls.getpeercert(binary_form=True) or b"").encode()
        except ssl.SSLCertVerificationError as error:
            return RefusedError(
                f"{place} shows a certificate that this kit does not accept ({error.verify_message}). "
                "It has expired, or belongs to another federation."
            )
        except OSError as error:
            return UnreachableError(
                f"{place} does not answer ({error}). Check that it runs and the port is open."
            )
        if (role := Identity.of(certificate).role) != self.hub:
            return RefusedError(f"{place} shows the certificate of a {role}. Check the address and its port.")
        named, *other_names = server_names(certificate)
        if named.lower() != self.host.lower():
            return RefusedError(
                f"The {self.hub}'s certificate says {named!r}, but this kit dials {self.host!r}. "
                f"Dial {named!r}, or have the operator put {self.host!r} in federation.toml "
                "and run `evenhand provision` again."
            )
        if self._name not in (self.host, *other_names):
            return RefusedError(
                f"{place} shows a certificate that is older than this kit. Have the operator copy "
                f"{CERTIFICATE} from its folder of kits to the {self.hub}, and restart that."
            )
        return UnreachableError(f"{place} shows the right certificate, but drops this kit's calls.")
