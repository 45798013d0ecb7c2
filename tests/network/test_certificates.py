"""Certificates that strict software accepts, and that nobody is surprised to see expire."""

import shutil
import subprocess
import urllib.request
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from deployment import evenhand, eventually, free_port
from evenhand.provision import provision
from evenhand_core.service.certificates import Authority, Identity, load_key
from first_release import first_release
from lenders import three_sites

FEDERATION = 'coordinator = "hub.example:7443"\nsites = ["east", "north", "west"]\n'


def verifies(authority, certificate, *options):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed.")
    words = ["openssl", "verify", *options, "-CAfile", authority / "ca.pem", certificate / "cert.pem"]
    return not subprocess.run(words, capture_output=True).returncode


def is_strictly_valid(kits):
    hub, site = kits / "coordinator", kits / "east"
    as_server = ["-purpose", "sslserver", "-verify_hostname", "hub.example"]
    return verifies(site, hub, "-x509_strict", *as_server) and verifies(
        hub, site, "-x509_strict", "-purpose", "sslclient"
    )


def test_new_chains_pass_strict_verification(tmp_path):
    (file := tmp_path / "federation.toml").write_text(f"trial = true\n{FEDERATION}")
    provision(file, tmp_path / "kits")
    assert is_strictly_valid(tmp_path / "kits")


def test_provision_makes_the_first_releases_chains_strict_and_both_kinds_work_together(tmp_path):
    (file := tmp_path / "federation.toml").write_text(FEDERATION)
    words = [*first_release(tmp_path / "release"), "provision", file, "--out", tmp_path / "old"]
    subprocess.run(words, check=True, capture_output=True)
    old, new = tmp_path / "old", shutil.copytree(tmp_path / "old", tmp_path / "new")
    provision(file, new)
    assert is_strictly_valid(new) and not is_strictly_valid(old)
    assert verifies(old / "east", new / "coordinator") and verifies(new / "coordinator", old / "east")


def shorten(deployment, name, role, lifetime):
    """Give a member a certificate for this long, and return when it expires."""
    issuer, kit = deployment.kit("authority"), deployment.kit(name)
    authority = Authority(load_key((issuer / "key.pem").read_bytes()), (issuer / "ca.pem").read_bytes())
    key = load_key((kit / "key.pem").read_bytes()).public_key()
    (kit / "cert.pem").write_bytes(authority.issue(name, role, key, lifetime))
    return Identity.of((kit / "cert.pem").read_bytes()).expires


def test_status_metrics_check_and_the_log_warn_ahead_of_expiry(deploy):
    deployment, metrics = deploy(three_sites(300)), f"127.0.0.1:{free_port()}"
    expires = shorten(deployment, "east", "client", timedelta(days=10))
    deployment.start("coordinator", options=["--metrics", metrics]).start("east", "north")
    warning = f"The certificate of east expires on {expires:%Y-%m-%d}"
    told = eventually(lambda: deployment.operator("status", "--patience", 60).stderr)
    assert told.startswith(f"Warning: {warning}") and len(told.splitlines()) == 1

    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{metrics}") as page:
        families = {it.name: it.samples for it in text_string_to_metric_families(page.read().decode())}
    dates = {it.labels["name"]: it.value for it in families["evenhand_certificate_expiry_timestamp_seconds"]}
    assert dates["east"] == expires.timestamp() < dates["coordinator"]

    places = ["--kit", deployment.kit("east"), "--data", deployment.data("east")]
    assert warning in evenhand("check", *places, "--job", deployment.job()).stdout
    assert warning in deployment.log("east") and "expir" not in deployment.log("north")


def test_a_site_whose_own_certificate_expires_while_it_dials_says_so(deploy):
    deployment = deploy(three_sites(50))
    evenhand("--version")  # Commands now start at once.
    shorten(deployment, "east", "client", timedelta(seconds=4))
    assert deployment.start("east").processes["east"].wait() == 5
    *earlier, last = deployment.log("east").splitlines()
    assert any('"ready"' in line for line in earlier)
    assert "The certificate of east expired" in last and "provision --renew east" in last
