"""Participants that are killed, absent or faulty."""

import pytest

from evenhand.cli.kinds import read_job
from evenhand_core.errors import EvenhandError, InputError, StoppedError
from evenhand_proto.v1.operator_pb2 import JobStatus

PHASES = ["histograms", "census", "train", "conformity", "steer", "measure", "report", "deliver"]


@pytest.mark.parametrize("victim", ["coordinator", "trustee", "west"])
def test_a_kill_in_every_phase_changes_nothing(federation, victim):
    job_id = federation.held_job(PHASES[0])
    for following in PHASES[1:]:
        federation.kill(victim)
        federation.set_fault("west", following, "hold")
        federation.start(victim)
        federation.await_fault("west")
    federation.kill(victim)
    federation.clear_faults()
    federation.start(victim)
    assert federation.remote.result(job_id) == federation.undisturbed

    for site in federation.sites:
        sent = [it for it in federation.audit(site, job_id) if it["event"] == "sent a share"]
        assert {it["question"] for it in sent} == set(PHASES)
        assert len({(it["step"], it["blake3"]) for it in sent}) == len({it["step"] for it in sent})


def test_an_absentee_is_named_and_the_job_stops_until_it_comes(federation):
    federation.kill("west")
    waiting = federation.queue()
    federation.until(waiting, lambda status: status.waiting_for == ["west"])
    assert "waiting for west" in federation.operator("status").stdout
    federation.remote.cancel(waiting)

    job = federation.job(wait_seconds=5)
    stopped = federation.operator("submit", job, "--out", federation.folder / "never", expect=4)
    assert "No answer from west in 5 s. Submit the job again" in stopped.stderr
    job_id = federation.remote.jobs()[-1].id
    federation.restart("west")
    assert federation.remote.submit(read_job(job)).id == job_id
    assert models(federation.remote.result(job_id)) == models(federation.undisturbed)


def models(files):
    return {name: content for name, content in files.items() if name.endswith(".safetensors")}


def test_errors_at_every_site_fail_the_job_and_quote_no_record(federation):
    for site in federation.sites:
        federation.set_fault(site, "train", "raise")
    failed = federation.operator("submit", federation.job(), "--out", federation.folder / "never", expect=1)
    assert "Error: At " in failed.stderr and "Unexpected ValueError at faulty_site.py" in failed.stderr
    assert federation.remote.jobs()[-1].state == JobStatus.FAILED

    written = [*federation.folder.glob("*.log"), *federation.folder.glob("state/*/*.*")]
    everything = failed.stderr.encode() + b"".join(path.read_bytes() for path in written)
    for site in federation.sites:
        assert federation.data(site).read_bytes().splitlines()[1] not in everything
    assert b"could not convert" not in everything


@pytest.mark.parametrize("value", ["nan", "inf"])
def test_an_update_that_is_not_finite_is_refused_by_site_name(federation, value):
    federation.set_fault("north", "train", value)
    job_id = federation.queue()
    with pytest.raises(EvenhandError, match="At north: The answer holds NaN, infinity"):
        federation.remote.result(job_id)
    assert [it["event"] for it in federation.audit("north", job_id) if it.get("question") == "train"] == [
        "declined"
    ]


def test_a_file_with_only_a_header_is_refused_by_site_name(federation):
    data = federation.data("north")
    data.write_text(data.read_text().splitlines()[0] + "\n")
    with pytest.raises(StoppedError, match=r"Declined by north: Its file.* has changed"):
        federation.train()
    with pytest.raises(InputError, match=r"north.* no rows"):
        federation.consent()
