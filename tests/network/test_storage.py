"""Disks that fill, and files that are damaged. A job pauses, says where and why, and goes on."""

import json
import os
import signal
import subprocess
import time

import pytest

from deployment import EVENHAND, evenhand, eventually
from evenhand_core.errors import StoppedError, StorageError
from evenhand_proto.v1.operator_pb2 import JobStatus
from evenhand_proto.v1.sums_pb2 import Refusal, Step
from evenhand_server.open_step import OpenStep
from lenders import three_sites


def paused(federation, job_id):
    return federation.until(job_id, lambda status: "Paused" in status.message)


@pytest.mark.parametrize("name", ["north", "trustee", "coordinator"])
def test_a_full_disk_pauses_the_job_until_there_is_room(federation, name):
    job_id = federation.held_job("histograms" if name == "trustee" else "train")  # It writes once a run.
    federation.until(job_id, lambda status: status.waiting_for == ["west"])
    federation.fill_disk(name)
    federation.clear_faults()
    assert paused(federation, job_id).state == JobStatus.RUNNING
    told = federation.operator("status").stdout
    assert "Cannot write" in told and str(federation.state(name)) in told
    if name == "coordinator":
        with pytest.raises(StorageError, match=r"Cannot write jobs\.sqlite"):
            federation.queue(seed=1)
    federation.free_disk(name)
    assert federation.remote.result(job_id) == federation.undisturbed


def test_a_fault_that_lasts_stops_the_job_which_can_be_resumed(federation):
    federation.fill_disk("north")
    job_id = federation.queue(wait_seconds=5, continue_without_lost_sites=True)
    with pytest.raises(StoppedError, match=r"Paused at north: Cannot write .* submit the job again"):
        federation.remote.result(job_id)
    federation.free_disk("north")
    job = federation.job(wait_seconds=5, continue_without_lost_sites=True)
    resumed = federation.operator("submit", job)
    assert (resumed.stdout, resumed.stderr) == (f"{job_id}\n", f"Resuming {job_id}, which had stopped.\n")


@pytest.mark.parametrize(
    ("name", "file"),
    [("north", "site.sqlite"), ("trustee", "trustee.sqlite"), ("coordinator", "journal.sqlite")],
)
def test_a_damaged_database_pauses_the_job_until_it_is_restored(federation, name, file):
    job_id, path = federation.held_job(), federation.state(name) / file
    federation.until(job_id, lambda status: status.waiting_for == ["west"])
    sound = path.read_bytes()
    path.write_bytes(b"")
    try:
        federation.clear_faults()
        assert f"{path} is damaged" in paused(federation, job_id).message
    finally:
        path.write_bytes(sound)
    assert federation.remote.result(job_id) == federation.undisturbed


def test_a_damaged_queue_is_named_to_the_operator_and_its_job_goes_on_once_it_is_restored(federation):
    job_id, path = federation.held_job(), federation.state("coordinator") / "jobs.sqlite"
    sound, pauses = path.read_bytes(), len(federation.events("coordinator", "paused"))
    path.write_bytes(b"")
    try:
        eventually(lambda: len(federation.events("coordinator", "paused")) > pauses)
        assert f"{path} is damaged" in federation.operator("status", expect=4).stderr
    finally:
        path.write_bytes(sound)
    federation.clear_faults()
    assert federation.remote.result(job_id) == federation.undisturbed


def test_a_site_that_reports_a_fault_for_too_long_stops_the_step(monkeypatch):
    step, fault = OpenStep(Step(cohort=["east"]), (), {}), Refusal(may_pass=True, message="It is full.")
    step.hear_refusal("east", fault)
    assert step.refusal is None
    monkeypatch.setattr("evenhand_core.service.pauses.FAULT_SECONDS", 0)
    step.hear_refusal("east", fault)
    assert isinstance(step.refusal, StoppedError) and "Paused at east: It is full." in str(step.refusal)


def test_a_file_that_is_missing_for_a_while_pauses_the_job(federation):
    data = federation.data("north")
    moved = data.rename(data.with_suffix(".away"))
    job_id = federation.queue()
    assert "Paused at north: Cannot read" in paused(federation, job_id).message
    moved.rename(data)
    assert federation.remote.result(job_id) == federation.undisturbed


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda state: (state / "lock").mkdir(), "Cannot write in {}: Is a directory"),
        (lambda state: (state / "jobs.sqlite").write_text("x" * 999), "{}/jobs.sqlite is damaged"),
    ],
    ids=["unwritable", "damaged"],
)
def test_a_service_that_cannot_use_its_state_says_why_and_exits(federation, tmp_path, spoil, cause):
    spoil(tmp_path)
    stopped = evenhand("coordinator", "--kit", federation.kit("coordinator"), "--state", tmp_path, expect=4)
    assert cause.format(tmp_path) in json.loads(stopped.stderr)["cause"]


def test_a_hub_that_fails_while_it_holds_a_call_exits(deploy, tmp_path):
    (program := tmp_path / "failing.py").write_text(
        "import threading, time\n"
        "from evenhand.cli import main\n"
        "from evenhand_core.service.queue import JobQueue\n"
        "called = threading.Event()\n"
        "JobQueue.latest = lambda *_: (called.set(), time.sleep(600))\n"
        "JobQueue.take = lambda *_: (called.wait(), 1 / 0)\n"
        "main()\n"
    )
    deployment = deploy(communities={"hill": three_sites(9)["east"]})
    words = ["planner", "--kit", deployment.kit("planner"), "--state", tmp_path / "state"]
    hub = subprocess.Popen([EVENHAND[0], program, *words, "--listen", deployment.addresses["planner"]])
    try:
        eventually(lambda: deployment.operator("status", "--patience", 1, expect=6) and hub.poll(), 60)
    finally:
        hub.kill()
    assert hub.wait() == 1


def test_status_gives_up_on_a_hub_that_is_alive_but_deaf(federation):
    federation.processes["coordinator"].send_signal(signal.SIGSTOP)
    try:
        told = federation.operator("status", expect=6, timeout=18).stderr
    finally:
        federation.processes["coordinator"].send_signal(signal.SIGCONT)
    assert "does not answer" in told


def test_health_tells_a_living_service_from_a_stale_folder(federation, tmp_path):
    assert "is alive" in evenhand("health", "--state", federation.state("east")).stdout
    (tmp_path / "lock").touch()
    os.utime(tmp_path / "lock", (0, time.time() - 61))
    assert "No service has shown a sign of life" in evenhand("health", "--state", tmp_path, expect=6).stderr
    os.utime(lock := federation.state("east") / "lock", (0, 0))
    eventually(lambda: lock.stat().st_mtime, 30)
