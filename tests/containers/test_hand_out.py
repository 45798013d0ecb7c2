"""The Compose demo's set-up, which needs no container to run."""

import subprocess
import sys

from containers.compose import ROOT
from deployment import evenhand

SITES = ["site-1", "site-2", "site-3"]


def test_each_site_consents_once_and_a_withdrawal_outlasts_the_next_start(tmp_path):
    for name in ["authority", "operator", *SITES]:
        (tmp_path / name).mkdir()
    set_up, job = (
        [sys.executable, ROOT / "deploy/demo/hand_out.py", tmp_path],
        tmp_path / "operator/train.toml",
    )
    subprocess.run(set_up, check=True, capture_output=True)
    assert [len(list((tmp_path / site).glob("kit/consent-*"))) for site in SITES] == [1, 1, 1]

    withdrawn = evenhand("consent", job, "--kit", tmp_path / "site-2/kit", "--withdraw")
    assert "for site-1, site-2, site-3 is withdrawn" in withdrawn.stdout
    subprocess.run(set_up, check=True, capture_output=True)
    assert [len(list((tmp_path / site).glob("kit/consent-*"))) for site in SITES] == [1, 0, 1]
