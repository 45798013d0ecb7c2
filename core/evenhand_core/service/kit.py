"""A kit: the folder that holds one participant's identity and the choices that it alone controls."""

import ipaddress
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator

from evenhand_core.documents import Document
from evenhand_core.errors import InputError, RefusedError
from evenhand_core.service.certificates import Identity, Role, expiry_warning, fingerprint, hub_name, load_key

KEY, CERTIFICATE, AUTHORITY, SETTINGS = "key.pem", "cert.pem", "ca.pem", "kit.toml"
MEMBERS = "members.toml"  # Coordinator and planner: who may call.
PEERS = "peers.toml"  # Everyone, unless the kit is of the first release.
POLICY = "policy.toml"  # Sites and communities.
TRUSTEE_KEY, TRUSTEE_FINGERPRINT = "trustee.pub", "trustee.fingerprint"  # Sites.
SEAL_KEY, ROSTER = "seal-key.pem", "roster.toml"  # Trustee.

T = TypeVar("T")
HubRole = Literal["coordinator", "planner"]


def host_and_port(address: str) -> tuple[str, int]:
    """Split an address. An IPv6 host comes back in its short form, which certificates are compared in."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise InputError(f"The address {address!r} must have the form HOST:PORT.")
    host = host.strip("[]")
    with suppress(ValueError):
        host = str(ipaddress.ip_address(host))
    return host, int(port)


def _to_dial(address: str) -> str:
    form = re.fullmatch(r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\]):([0-9]{1,5})", address.strip())
    if not form or int(form[2]) > 65535:
        raise ValueError(f"{address!r} must have the form HOST:PORT, such as hub.example:7443")
    if form[1].startswith("["):
        ipaddress.IPv6Address(form[1].strip("[]"))  # Its error says what is wrong.
    if host_and_port(form[0])[0] in ("0.0.0.0", "::"):
        raise ValueError("give the address that the others dial, not the one to listen on")
    return form[0]


Address = Annotated[str, AfterValidator(_to_dial)]


class Settings(Document):
    format: Literal[1] = 1
    addresses: dict[HubRole, Address]


class Peers(Document):
    """What `provision` tells a participant about its federation."""

    format: Literal[1] = 1
    sites: tuple[str, ...] = ()
    """In a site's kit: the cohort of a job that names none."""
    trial: bool = False
    """Whether the operator may hold the trustee's key."""


class Member(Document):
    name: str
    role: Role
    fingerprint: str


class Members(Document):
    format: Literal[1] = 1
    members: tuple[Member, ...] = ()


class Roster(Document):
    """The sites whose shares the trustee accepts, each with its key's fingerprint."""

    format: Literal[1] = 1
    sites: dict[str, str] = {}  # noqa: RUF012


@dataclass(frozen=True)
class Kit:
    folder: Path
    identity: Identity
    addresses: dict[HubRole, str]
    process: str = ""
    """The token of the service that holds this kit, by which a hub tells it from another with a copy."""

    @classmethod
    def open(cls, folder: Path, *roles: Role, address: str | None = None) -> Self:
        """Check the kit, and its role if any are given. `address` replaces the address to dial."""
        addresses = {hub: address or own for hub, own in Settings.read(folder / SETTINGS).addresses.items()}
        identity, key = load_part(folder, CERTIFICATE, Identity.of), load_part(folder, KEY, load_key)
        load_part(folder, AUTHORITY, Identity.of)
        if fingerprint(key.public_key()) != identity.fingerprint:
            raise InputError(f"{CERTIFICATE} in {folder} was not issued for the {KEY} beside it.")
        if roles and identity.role not in roles:
            raise RefusedError(
                f"The kit in {folder} has the role {identity.role}; this needs {' or '.join(roles)}."
            )
        kit = cls(folder, identity, addresses)
        kit.require_unexpired()
        return kit

    def require_unexpired(self) -> None:
        if self.identity.expired:
            raise RefusedError(str(expiry_warning(self.name, self.identity.expires)))

    @property
    def name(self) -> str:
        return self.identity.name

    @property
    def hubs(self) -> list[HubRole]:
        """The hubs that this participant deals with."""
        if self.identity.role == "operator":
            return list(self.addresses)
        return ["planner" if self.identity.role in ("planner", "community") else "coordinator"]

    @property
    def peers(self) -> Peers | None:
        return Peers.read(self.folder / PEERS) if (self.folder / PEERS).exists() else None

    def read(self, part: str) -> bytes:
        return read_part(self.folder, part)

    def address(self, hub: HubRole) -> str:
        if hub not in self.addresses:
            raise InputError(f"This federation has no {hub}: {self.folder / SETTINGS} names none.")
        return self.addresses[hub]

    def server_name(self, hub: HubRole) -> str:
        """Return the name to verify in a hub's certificate. A kit without peers knows only the host."""
        host = host_and_port(self.address(hub))[0]
        return hub_name(hub, host) if self.peers else host


def read_part(folder: Path, part: str) -> bytes:
    try:
        return (folder / part).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {part} in the kit {folder}: {error.strerror}.") from None


def load_part(folder: Path, part: str, parse: Callable[[bytes], T]) -> T:
    try:
        return parse(read_part(folder, part))
    except (ValueError, TypeError):  # The second is for a key under a password.
        raise InputError(f"{part} in the kit {folder} is damaged. Copy it again.") from None
