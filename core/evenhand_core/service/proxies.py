"""The HTTP proxy through which a participant dials out, as the environment names it.

gRPC reads only the lower-case variables, and proxies even loopback. So the choice is made here, once, for
gRPC and for the diagnosis of a failed connection alike.
"""

import ipaddress
import urllib.request
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from evenhand_core.errors import InputError
from evenhand_core.service.kit import host_and_port

_VARIABLES = ("grpc", "https", "http")  # Each followed by `_proxy`, in gRPC's own order.


@dataclass(frozen=True)
class Proxy:
    variable: str
    address: str
    login: str = field(repr=False)
    """USER:PASSWORD, as a URL spells it, or nothing."""

    def __str__(self) -> str:
        return f"the proxy {self.address} (from {self.variable})"

    @property
    def url(self) -> str:
        return f"http://{self.login}{'@' * bool(self.login)}{self.address}"

    @property
    def headers(self) -> dict[str, str]:
        """Those of a CONNECT request."""
        token = b64encode(unquote(self.login).encode()).decode()
        return {"Proxy-Authorization": f"Basic {token}"} if self.login else {}


def proxy_for(address: str) -> Proxy | None:
    """Return the proxy that leads to `address`, or None if it is dialled directly."""
    settings = urllib.request.getproxies_environment()
    scheme = next((it for it in _VARIABLES if it in settings), None)
    exempt = settings.get("no_grpc", settings.get("no", ""))
    if scheme is None or _is_exempt(address, f"{exempt},localhost,127.0.0.0/8,::1"):
        return None
    variable, url = f"{scheme.upper()}_PROXY", settings[scheme]
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme == "http" and parts.hostname:
            login, _, place = parts.netloc.rpartition("@")
            return Proxy(variable, place if parts.port else f"{place}:80", login)
    raise InputError(
        f"{variable} must have the form http://HOST:PORT or http://USER:PASSWORD@HOST:PORT. To dial "
        f"directly, add {host_and_port(address)[0]} to NO_PROXY."
    )


def _is_exempt(address: str, exempt: str) -> bool:
    """Whether a list of domains, addresses and networks, or a `*` in it, covers this address."""
    host, entries = host_and_port(address)[0], [it.strip() for it in exempt.split(",")]
    for entry in entries:
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False):
                return True
    domains = {"no": ",".join(it.removeprefix("*") for it in entries)}
    return "*" in entries or bool(urllib.request.proxy_bypass_environment(address, domains))  # type: ignore[attr-defined]
