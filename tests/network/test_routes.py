"""The ways to a hub: through an organisation's web proxy, by a name that is slow to appear, and over IPv6."""

import os
import socket
from contextlib import closing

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
