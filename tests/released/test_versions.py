"""A federation that is half upgraded stops before any work, and names who is behind."""

import subprocess

import pytest
import tomli_w

from city import QUESTION, ward
from deployment import Deployment, eventually
from evenhand.cli.kinds import read_job
from evenhand.remote import Remote
from evenhand_core.errors import RefusedError
from evenhand_core.service.kit import Kit
from evenhand_core.service.link import Link
from evenhand_core.service.versions import support_for
from evenhand_core.training.job import TrainJob
from evenhand_proto.v1.sums_pb2 import Poll
from evenhand_proto.v1.sums_pb2_grpc import SumsStub
from first_release import first_release
from lenders import three_sites


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return first_release(tmp_path_factory.mktemp("release"))


def run(program, *words):
    return subprocess.run([*program, *map(str, words)], capture_output=True, text=True)


def test_kits_of_the_first_release_work_and_each_old_participant_is_named(old, tmp_path):
    deployment = Deployment(tmp_path, three_sites(300), {"hill": ward(200, 0.5, 30_000)})
    (tmp_path / "kits").rename(tmp_path / "unused")
    assert run(old, "provision", tmp_path / "federation.toml", "--out", tmp_path / "kits").returncode == 0
    job, plan = deployment.job(method="fedavg"), tmp_path / "plan.toml"
    plan.write_text(tomli_w.dumps({"residents": QUESTION, "allocation": {"budget": 1e6}}))
    try:
        deployment.start("coordinator", "planner", "east", "north").start(
            "west", "trustee", "hill", program=old
        )
        for name, called, asked in [
            ("west", "west", job),
            ("trustee", "the trustee", job),
            ("hill", "hill", plan),
        ]:
            stopped = deployment.operator("submit", asked, "--out", tmp_path / "never", expect=4)
            assert f"so {called} must upgrade" in stopped.stderr
            assert not (deployment.state(name) / "audit.jsonl").exists()
            deployment.kill(name)
            deployment.start(name)
        assert (
            "so the operator must upgrade"
            in run(old, "submit", job, "--kit", deployment.kit("operator")).stderr
        )
        deployment.operator("submit", job, "--out", tmp_path / "run")
        deployment.operator("submit", plan, "--out", tmp_path / "plan")
    finally:
        deployment.stop()


def test_old_hubs_are_named_by_whoever_has_upgraded(old, deploy):
    deployment = deploy(three_sites(300), {"hill": ward(200, 0.5, 30_000)})
    deployment.start("coordinator", "planner", program=old).start("east", "hill")
    job, plan = deployment.job(), deployment.folder / "plan.toml"
    plan.write_text(tomli_w.dumps({"residents": QUESTION, "allocation": {"budget": 1e6}}))
    for asked, hub in [(job, "coordinator"), (plan, "planner")]:
        assert f"so the {hub} must upgrade" in deployment.operator("submit", asked, expect=5).stderr
        told = run(
            old, "submit", asked, "--kit", deployment.kit("operator"), "--out", deployment.folder / "never"
        )
        assert told.returncode == 4 and f"so the {hub} must upgrade" in told.stderr


def test_a_setting_that_a_participant_does_not_know_is_never_dropped(deploy):
    deployment = deploy(three_sites(300)).start("coordinator")
    with (
        Link(Kit.open(deployment.kit("operator")), "coordinator", patience=120) as operator,
        Link(Kit.open(deployment.kit("west")), "coordinator") as west,
    ):
        from_the_future = read_job(deployment.job())
        from_the_future.train.needs.append("teleport")
        with pytest.raises(RefusedError, match=r"uses teleport, .* so the coordinator must upgrade"):
            Remote(operator).submit(from_the_future)

        job_id = deployment.submit(deployment.job(cost_ratio=2))
        poll = Poll(support=support_for(TrainJob.features_known() - {"cost_ratio"}))
        assert list(SumsStub(west.channel).NextStep(poll, timeout=60)) == []
    message = eventually(lambda: deployment.status(job_id)["message"])
    assert "uses cost_ratio, which Evenhand at west does not know, so west must upgrade" in message
