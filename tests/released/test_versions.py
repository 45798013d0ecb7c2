"""A federation that is half upgraded stops before any work, and names who is behind."""

import subprocess
import tomllib

import pytest
import tomli_w

from city import QUESTION, ward
from deployment import Deployment, evenhand, eventually
from evenhand.cli.kinds import read_job
from evenhand.provision import provision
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


def as_released(job):
    """Take out of a job file the key that the first release does not know."""
    fields = tomllib.loads(job.read_text())
    fields.pop("stand_ins", None)
    job.write_text(tomli_w.dumps(fields))
    return job


def provision_as_released(old, deployment):
    """Replace the kits by the first release's, from a federation file that says nothing of a trial."""
    file, kits = deployment.folder / "federation.toml", deployment.folder / "kits"
    kits.rename(deployment.folder / "unused")
    file.write_text(file.read_text().replace("trial = true\n", ""))
    assert run(old, "provision", file, "--out", kits).returncode == 0


def test_provision_brings_kits_of_the_first_release_up_to_date_and_keeps_their_keys(old, deploy):
    deployment = deploy(three_sites(300))
    provision_as_released(old, deployment)
    consent = [
        "consent",
        deployment.job(),
        "--kit",
        deployment.kit("east"),
        "--data",
        deployment.data("east"),
    ]
    assert "Add a line such as sites =" in evenhand(*consent, expect=2).stderr
    keys = {path: path.read_bytes() for path in deployment.folder.glob("kits/*/*key.pem")}
    deployment.start("coordinator").operator("status", "--patience", 60)

    changes = provision(deployment.folder / "federation.toml", deployment.folder / "kits")
    assert changes.issued.keys() == {*deployment.everyone, "operator"}
    assert keys == {path: path.read_bytes() for path in keys}
    assert "This federation is a trial" in evenhand(*consent).stdout
    assert "older than this kit" in deployment.operator("status", "--patience", 0, expect=5).stderr
    deployment.kill("coordinator")
    deployment.start("coordinator").operator("status", "--patience", 60)


def test_kits_of_the_first_release_work_and_each_old_participant_is_named(old, tmp_path):
    deployment = Deployment(tmp_path, three_sites(300), {"hill": ward(200, 0.5, 30_000)})
    provision_as_released(old, deployment)
    job = deployment.consent(as_released(deployment.job(method="fedavg", sites=list(deployment.sites))))
    plan = tmp_path / "plan.toml"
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
    job, plan = as_released(deployment.job()), deployment.folder / "plan.toml"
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
