"""Runs that cannot go on from where they were, and results that a site was not there to receive."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from deployment import eventually
from evenhand_client.site.ledger import SiteLedger
from evenhand_core.errors import StoppedError
from evenhand_proto.v1.operator_pb2 import JobStatus
from lenders import applicants


def assert_started_afresh(federation, job_id, cause, expected=None):
    assert federation.remote.result(job_id) == (expected or federation.undisturbed)
    message = federation.remote.watch(JobStatus(id=job_id)).message
    assert message.startswith("The job started afresh.") and cause in message
    assert len({it["run"] for it in federation.audit("east", job_id)}) == 2


def held(federation, kind):
    job_id = federation.held_job(kind)
    federation.until(job_id, lambda status: status.waiting_for == ["west"])
    return job_id


def replace_state(federation, name, backup=None):
    federation.kill(name)
    for path in federation.state(name).glob("*.sqlite*"):
        if not path.name.startswith("ledger"):  # Later tests need it.
            path.unlink()
    if backup:
        shutil.copytree(backup, federation.state(name), dirs_exist_ok=True)
    federation.clear_faults()
    federation.start(name)


@pytest.mark.parametrize("name", ["coordinator", "north"])
def test_a_service_restored_from_a_backup_made_in_mid_job(federation, tmp_path, name):
    job_id = held(federation, "census")
    backup = shutil.copytree(federation.state(name), tmp_path / "b", ignore=shutil.ignore_patterns("*.jsonl"))
    federation.set_fault("west", "measure", "hold")
    federation.await_fault("west")
    replace_state(federation, name, backup)
    assert_started_afresh(federation, job_id, "At ")


def test_a_site_that_lost_its_state(federation):
    job_id = held(federation, "train")
    replace_state(federation, "north")
    assert_started_afresh(federation, job_id, "At north: This site has no record")


def test_a_coordinator_whose_arithmetic_has_changed(federation):
    job_id = held(federation, "train")
    federation.kill("coordinator")
    with closing(sqlite3.connect(federation.state("coordinator") / "journal.sqlite")) as journal, journal:
        journal.execute(
            "UPDATE steps SET question = x'00' WHERE number = 2"
        )  # As if it had rounded otherwise.
    federation.clear_faults()
    federation.start("coordinator")
    assert_started_afresh(federation, job_id, "Another processor type")


def test_a_private_job_asks_before_it_starts_afresh_and_pays_once_for_the_same_questions(federation):
    private = {"family": "scorecard", "epsilon": 20}
    for site in federation.sites:
        federation.set_policy(site, private_jobs_need_consent=False, max_epsilon=100)
    before = SiteLedger(federation.state("east")).spent
    job_id = federation.held_job("noisy_decisions", **private)
    replace_state(federation, "north")
    with pytest.raises(StoppedError, match=r"cannot resume\. At north.* spends more of the sites' privacy"):
        federation.remote.result(job_id)
    assert federation.queue(**private) == job_id
    federation.remote.result(job_id)
    assert 19.9 < SiteLedger(federation.state("east")).spent - before <= 20


def test_a_stopped_job_whose_files_were_replaced_trains_on_the_new_rows(federation):
    job_id = held(federation, "measure")
    federation.set_policy("east", allowed_jobs=[])
    federation.clear_faults()
    with pytest.raises(StoppedError):
        federation.remote.result(job_id)
    federation.set_policy("east")
    for seed, site in enumerate(["north", "west"], 7):
        applicants(500, seed).to_csv(federation.data(site), index=False)
    with pytest.raises(StoppedError, match="has changed since its owner consented"):
        federation.train()

    federation.consent()
    assert federation.queue() == job_id
    files = federation.remote.result(job_id)
    assert json.loads(files["result.json"])["rows"]["training"] == 1600
    assert_started_afresh(federation, job_id, "changed during the run", expected=federation.train())


def test_a_site_lost_at_delivery_holds_up_no_download_and_gets_the_model_later(federation, tmp_path):
    questions = [it.get("question") for it in federation.audit("east")]
    job_id = held(federation, questions[questions.index("deliver") - 1])
    federation.kill("north")
    federation.clear_faults()
    told = federation.operator("download", job_id, "--out", tmp_path / "run").stderr
    assert "The result had not reached north" in told
    assert not any(federation.state("north").glob(f"results/{job_id}-*"))

    federation.kill("coordinator")
    federation.start("coordinator", "north")
    [folder] = eventually(lambda: list(federation.state("north").glob(f"results/{job_id}-*")))
    assert (folder / "result.json").read_bytes() == (tmp_path / "run/result.json").read_bytes()
    eventually(lambda: not federation.stored_seeds("north"))  # It is owed nothing more.
