"""Who is calling. TLS proves the certificate; the hub's members file says whether it still counts."""

from datetime import datetime
from functools import lru_cache

import grpc

from evenhand_core.errors import InputError
from evenhand_core.service.certificates import Identity, Role
from evenhand_core.service.kit import MEMBERS, Kit, Members
from evenhand_core.service.logs import log
from evenhand_core.service.seats import Seat, process_of

_identity = lru_cache(maxsize=4096)(Identity.of)


class Membership:
    """Follows the file as it changes, so adding or revoking a participant needs no restart."""

    def __init__(self, kit: Kit) -> None:
        self._path = kit.folder / MEMBERS
        self._version = self._stamp()
        self._members = self._read()
        self._seats: dict[str, Seat] = {}
        self._shown = {kit.name: kit.identity}

    def named(self, role: Role) -> list[str]:
        return sorted(name for name, held, _ in self._current() if held == role)

    def seat(self, name: str) -> Seat:
        return self._seats.setdefault(name, Seat())

    def expiries(self) -> dict[str, datetime]:
        """Say when the hub's own certificate expires, and the one that each member last showed."""
        members = self._current()
        shown = self._shown.copy().values()
        return {it.name: it.expires for it in shown if (it.name, it.role, it.fingerprint) in members}

    def caller(self, context: grpc.ServicerContext, *roles: Role) -> Identity:
        """Who calls. Aborts the call unless it is a member with one of `roles`, if any are given."""
        [pem] = context.auth_context()["x509_pem_cert"]
        caller = _identity(pem)
        if caller.expired:  # A connection can outlive its certificate.
            problem = "has expired, and the operator must renew it"
        elif (caller.name, caller.role, caller.fingerprint) not in self._current():
            problem = "was revoked, or is not yet in this service's members.toml"
        elif roles and caller.role not in roles:
            problem = f"has the role {caller.role}, and this call is for the role {' or '.join(roles)}"
        elif (process := process_of(context)) and not self.seat(caller.name).claim(process):
            problem = "is in use by another running process. Stop one of the two, or give each its own kit"
        else:
            problem = ""
        if problem:
            log("refused", caller=caller.name, problem=problem)
            context.abort(grpc.StatusCode.PERMISSION_DENIED, f"The certificate of {caller.name} {problem}.")
        if caller.role not in ("coordinator", "planner"):  # A hub serves the certificate that it began with.
            self._shown[caller.name] = caller
        return caller

    def _current(self) -> frozenset[tuple[str, str, str]]:
        try:
            if (version := self._stamp()) != self._version:
                self._members, self._version = self._read(), version
        except (OSError, InputError) as error:  # Caught in mid-copy: the last good list stands.
            log("members unreadable", cause=error)
        return self._members

    def _stamp(self) -> tuple[int, int]:
        stat = self._path.stat()
        return stat.st_mtime_ns, stat.st_size

    def _read(self) -> frozenset[tuple[str, str, str]]:
        members = Members.read(self._path).members
        if not members:
            raise InputError(f"{self._path} lists no members.")
        return frozenset((member.name, member.role, member.fingerprint) for member in members)
