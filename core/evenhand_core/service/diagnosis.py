"""Why a hub cannot be reached. gRPC reports every cause as UNAVAILABLE, so the handshake is made by hand."""

import ssl
from contextlib import closing
from http.client import HTTPException, HTTPSConnection
from typing import cast

from evenhand_core.errors import EvenhandError, RefusedError, UnreachableError
from evenhand_core.service.certificates import Identity, server_names
from evenhand_core.service.kit import AUTHORITY, CERTIFICATE, KEY, HubRole, Kit, host_and_port
from evenhand_core.service.proxies import Proxy

_SECONDS = 3


def diagnose(kit: Kit, hub: HubRole, address: str, proxy: Proxy | None) -> EvenhandError:
    """Dial `address` by the route that gRPC takes, and return the error that explains what happens."""
    place = f"The {hub} at {address}" + (f", dialled through {proxy}," if proxy else "")
    try:
        certificate = _certificate_at(address, proxy, kit)
    except ssl.SSLCertVerificationError as error:
        return RefusedError(
            f"{place} shows a certificate that this kit does not accept ({error.verify_message}). "
            "It has expired, or belongs to another federation"
            + (", or the proxy opens TLS, which it must not for this address." if proxy else ".")
        )
    except (OSError, HTTPException) as error:
        advice = "the proxy allows CONNECT to that port" if proxy else "the port is open"
        return UnreachableError(f"{place} does not answer ({error}). Check that it runs and {advice}.")
    if (role := Identity.of(certificate).role) != hub:
        return RefusedError(f"{place} shows the certificate of a {role}. Check the address and its port.")
    names, host = server_names(certificate), host_and_port(kit.address(hub))[0]
    if names[0].lower() != host.lower():
        return RefusedError(
            f"The {hub}'s certificate says {names[0]!r}, but this kit dials {host!r}. "
            f"Dial {names[0]!r}, or have the operator put {host!r} in federation.toml "
            "and run `evenhand provision` again."
        )
    if kit.server_name(hub) not in (host, *names):
        return RefusedError(
            f"{place} shows a certificate that is older than this kit. Have the operator copy "
            f"{CERTIFICATE} from its folder of kits to the {hub}, and restart that."
        )
    return UnreachableError(f"{place} shows the right certificate, but does not answer this kit's calls.")


def _certificate_at(address: str, proxy: Proxy | None, kit: Kit) -> bytes:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.set_alpn_protocols(["h2"])
    context.load_verify_locations(kit.folder / AUTHORITY)
    context.load_cert_chain(kit.folder / CERTIFICATE, kit.folder / KEY)
    first_hop = host_and_port(proxy.address if proxy else address)
    with closing(HTTPSConnection(*first_hop, timeout=_SECONDS, context=context)) as connection:
        if proxy:
            host, _, port = address.rpartition(":")
            connection.set_tunnel(host, int(port), proxy.headers)
        connection.connect()
        certificate = cast(ssl.SSLSocket, connection.sock).getpeercert(binary_form=True)
    return ssl.DER_cert_to_PEM_cert(certificate or b"").encode()
