"""The ways to a hub: through an organisation's web proxy, by a name that is slow to appear, and over IPv6."""

import os
import socket
import threading
from contextlib import closing, suppress

import grpc
import pytest

from deployment import Deployment, evenhand, free_port
from evenhand.remote import Remote
from evenhand_core.errors import InputError
from evenhand_core.service.kit import Kit
from evenhand_core.service.link import Link
from evenhand_core.service.proxies import proxy_for
from lenders import three_sites
from network.proxy import HttpProxy


@pytest.fixture(autouse=True)
def no_proxy_of_the_machine(monkeypatch):
    for name in [it for it in os.environ if it.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def serving_as(deployment, host, listening="127.0.0.1"):
    """Start a coordinator on loopback whose kits name `host`, and return the address in the kits."""
    port = free_port()
    deployment.addresses["coordinator"] = f"{host}:{port}"
    deployment.provision()
    deployment.addresses["coordinator"] = f"{listening}:{port}"
    deployment.start("coordinator")
    with Link(
        Kit.open(deployment.kit("east")), "coordinator", patience=60, via=f"{listening}:{port}"
    ) as link:
        Remote(link).hello()
    return f"{host}:{port}"


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """A coordinator with a name that no real name server knows."""
    deployment = Deployment(tmp_path_factory.mktemp("named"), three_sites(300))
    deployment.name = serving_as(deployment, "hub.invalid")
    yield deployment
    deployment.stop()


@pytest.fixture
def proxy(named):
    with closing(HttpProxy(named.name, named.addresses["coordinator"], "it:p@ss:word")) as made:
        yield made


def test_a_whole_job_goes_through_the_proxy(named, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://it:p%40ss%3Aword@{proxy.address}")
    job = named.consent(named.job(method="fedavg"))
    told = evenhand("check", "--kit", named.kit("east"), "--data", named.data("east"), "--job", job).stdout
    assert f"dialled through the proxy {proxy.address} (from HTTPS_PROXY)" in told
    named.start("trustee", *named.sites)
    assert named.result(named.submit(job))["chosen"]
    assert {tuple(it) for it in proxy.requests} == {(b"CONNECT", named.name.encode())}


def test_a_proxy_that_refuses_is_blamed_and_its_password_is_not_shown(named, proxy, monkeypatch):
    monkeypatch.setenv("https_proxy", f"it:mistyped@{proxy.address}")
    told = named.operator("status", "--patience", 0, expect=6).stderr
    assert f"through the proxy {proxy.address}" in told and "407 Proxy Authentication Required" in told
    assert "mistyped" not in told


@pytest.mark.parametrize(
    ("address", "exempt", "is_direct"),
    [
        ("hub.example:7443", "", False),
        ("hub.example:7443", "other.example, ub.example", False),
        ("hub.example:7443", "other.example, .example", True),
        ("hub.example:7443", "*.example", True),
        ("hub.example:7443", "HUB.example:7443", True),
        ("hub.example:7443", "*", True),
        ("192.0.2.7:7443", "192.0.2.0/24", True),
        ("192.0.2.7:7443", "192.0.3.0/24", False),
        ("[2001:db8:0:0:0:0:0:7]:7443", "2001:db8::/32", True),
        ("localhost:7443", "", True),
        ("127.0.0.2:7443", "", True),
        ("[::1]:7443", "", True),
    ],
)
def test_loopback_and_what_no_proxy_lists_are_dialled_directly(monkeypatch, address, exempt, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert (proxy_for(address) is None) == is_direct


@pytest.mark.parametrize("url", ["socks5://it:secret@proxy.example:1080", "http://proxy.example:port"])
def test_a_proxy_that_grpc_cannot_use_is_refused(monkeypatch, url):
    monkeypatch.setenv("HTTPS_PROXY", url)
    with pytest.raises(InputError, match="HTTPS_PROXY must have the form") as refusal:
        proxy_for("hub.example:7443")
    assert "secret" not in str(refusal.value)


def test_ipv6_in_its_long_form_connects_and_loopback_passes_by_the_proxy(deploy, proxy, monkeypatch):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("This machine has no IPv6 loopback.")
    monkeypatch.setenv("https_proxy", f"http://{proxy.address}")
    deployment = deploy(three_sites(50))
    serving_as(deployment, "[0:0:0:0:0:0:0:1]", listening="[::1]")
    assert deployment.operator("status").stdout == "No jobs yet.\n"
    (deployment.kit("operator") / "peers.toml").unlink()  # As in the first release, it verifies the host.
    assert deployment.operator("status").stdout == "No jobs yet.\n"
    assert proxy.requests == []


def answer_names(server, denials):
    """Be a name server that denies hub.invalid so many times, and then gives 127.0.0.1 for it."""
    wanted = b"\x03hub\x07invalid\x00\x00\x01\x00\x01"  # The name, the type A and the class IN.
    with suppress(OSError):
        while True:
            query, asker = server.recvfrom(512)
            question = query[12 : query.index(0, 12) + 5]
            denials -= question == wanted
            if question == wanted and denials < 0:
                header, answer = "8180 0001 0001 0000 0000", "c00c 0001 0001 00000001 0004 7f000001"
            else:
                header, answer = "8183 0001 0000 0000 0000", ""
            server.sendto(query[:2] + bytes.fromhex(header) + question + bytes.fromhex(answer), asker)


def test_a_name_is_looked_up_again_at_every_attempt(named, monkeypatch):
    """Left to itself, gRPC would spread these eleven look-ups over three minutes."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        threading.Thread(target=answer_names, args=[server, 10], daemon=True).start()
        dial, own = grpc.secure_channel, f"//127.0.0.1:{server.getsockname()[1]}/"
        monkeypatch.setattr(grpc, "secure_channel", lambda to, *rest: dial(to.replace("///", own), *rest))
        monkeypatch.setattr(Link, "diagnose", lambda link: AssertionError("It gave up."))
        with Link(Kit.open(named.kit("operator")), "coordinator", patience=60) as link:
            assert Remote(link).hello().name == "operator"
