"""Who is calling. TLS proves the certificate; the hub's members file says whether it still counts."""

from functools import lru_cache
from pathlib import Path

import grpc

from evenhand_core.errors import InputError
from evenhand_core.service.certificates import Identity, Role
from evenhand_core.service.kit import Members
from evenhand_core.service.logs import log

_identity = lru_cache(maxsize=4096)(Identity.of)


class Membership:
    """Follows the file as it changes, so adding or revoking a participant needs no restart."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._version = self._stamp()
        self._members = self._read()

    def named(self, role: Role) -> list[str]:
        return sorted(name for name, held, _ in self._current() if held == role)

    def caller(self, context: grpc.ServicerContext, *roles: Role) -> Identity:
        """Who calls. Aborts the call unless it is a member with one of `roles`, if any are given."""
        [pem] = context.auth_context()["x509_pem_cert"]
        caller = _identity(pem)
        if caller.expired:  # A connection can outlive its certificate.
            problem = "has expired"
        elif (caller.name, caller.role, caller.fingerprint) not in self._current():
            problem = "was revoked, or is not yet in this service's members.toml"
        elif roles and caller.role not in roles:
            problem = f"has the role {caller.role}, and this call is for the role {' or '.join(roles)}"
        else:
            problem = ""
        if problem:
            log("refused", caller=caller.name, problem=problem)
            context.abort(grpc.StatusCode.PERMISSION_DENIED, f"The certificate of {caller.name} {problem}.")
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
