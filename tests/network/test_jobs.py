"""The operator's queue, and what the coordinator shows of it."""

import json
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from deployment import evenhand, free_port
from evenhand.cli.kinds import read_job
from evenhand_core.errors import InputError, RefusedError
from evenhand_core.service.queue import MAX_QUEUED_JOBS
from evenhand_proto.v1.operator_pb2 import JobStatus
from network.federation import json_lines


def test_jobs_wait_their_turn_outlast_a_restart_and_can_be_cancelled(federation):
    first = federation.held_job(seed=1)
    second, third = federation.submit(federation.job(seed=2)), federation.submit(federation.job())
    assert federation.submit(federation.job(seed=2)) == second
    federation.kill("coordinator")
    federation.start("coordinator")
    assert [federation.status(it)["state"] for it in (first, second, third)] == [
        "running",
        "queued",
        "queued",
    ]
    assert "Name the job" in federation.operator("cancel", expect=2).stderr

    for job_id in (second, first):
        assert federation.operator("cancel", job_id).stdout == f"{job_id} is cancelled.\n"
    federation.clear_faults()
    assert federation.result(third) == json.loads(federation.undisturbed["result.json"])
    assert federation.audit("east", second) == []
    cancelled = federation.operator("download", first, "--out", federation.folder / "never", expect=1)
    assert "cancelled" in cancelled.stderr and not (federation.folder / "never").exists()


def test_the_queue_has_a_limit(federation):
    federation.held_job()
    *allowed, extra = (read_job(federation.job(seed=seed + 1)) for seed in range(MAX_QUEUED_JOBS))
    for job in allowed:
        last = federation.remote.submit(job)
    with pytest.raises(RefusedError, match="100 jobs are waiting, which is the limit"):
        federation.remote.submit(extra)
    federation.remote.cancel(last.id)
    assert federation.remote.submit(extra).state == JobStatus.QUEUED


def test_unknown_sites_and_jobs_are_named(federation):
    with pytest.raises(InputError, match="names wset, but the sites are east, north, west"):
        federation.queue(sites=["east", "north", "wset"])
    assert "There is no job 'train-0'" in federation.operator("status", "train-0", expect=2).stderr


def test_metrics_show_the_queue_and_who_is_awaited(federation):
    federation.kill("coordinator")
    federation.start("coordinator", options=["--metrics", address := f"127.0.0.1:{free_port()}"])
    running = federation.held_job()
    federation.queue(seed=1)
    federation.until(running, lambda status: status.waiting_for == ["west"])
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}") as page:
        families = text_string_to_metric_families(page.read().decode())
    values = {(it.name, *it.labels.values()): it.value for family in families for it in family.samples}
    assert values["evenhand_jobs", "running"] == values["evenhand_jobs", "queued"] == 1
    assert values["evenhand_waiting_for",] == 1 and 0 < values["evenhand_progress",] < 1


def test_every_line_of_every_log_is_json(federation):
    for name in federation.everyone:
        lines = json_lines(federation.folder / f"{name}.log")
        assert lines and all({"time", "event"} <= line.keys() for line in lines)


@pytest.mark.parametrize(
    ("state", "cause"), [("coordinator", "Another Evenhand"), ("other", "Cannot listen")]
)
def test_a_second_coordinator_shares_neither_state_nor_port(federation, state, cause):
    places = ["--kit", federation.kit("coordinator"), "--state", federation.state(state)]
    stopped = evenhand("coordinator", *places, "--listen", federation.addresses["coordinator"], expect=2)
    assert cause in json.loads(stopped.stderr)["cause"]
