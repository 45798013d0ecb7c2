"""A kit can be copied, but only one process may speak for its participant."""

import shutil

import pytest

import forking
from deployment import EVENHAND
from lenders import applicants


@pytest.mark.parametrize(("name", "role"), [("west", "client"), ("trustee", "trustee")])
def test_the_second_is_refused_even_while_the_first_computes(federation, tmp_path, name, role):
    job_id, first = federation.held_job(), federation.processes[name]
    kit = shutil.copytree(federation.kit(name), tmp_path / "kit")
    state = shutil.copytree(federation.state(name), tmp_path / "state")
    words = [role, "--kit", kit, "--state", state]
    if role == "client":
        applicants(600, seed=9).to_csv(tmp_path / "other.csv", index=False)
        words += ["--data", tmp_path / "other.csv"]
    with (tmp_path / "log").open("w") as log:
        second = forking.popen([*EVENHAND, *map(str, words)], stderr=log)
    try:
        assert second.wait(60) == 5
    finally:
        second.kill()
    assert f"{name} is in use by another running process" in (tmp_path / "log").read_text()
    federation.clear_faults()
    assert federation.remote.result(job_id) == federation.undisturbed
    assert first.poll() is None
