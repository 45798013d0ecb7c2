"""The image and the Compose files on a real engine. They share a file so that one worker builds the image."""

import json
import os
import re
import shutil
from contextlib import ExitStack, closing

import docker
import pandas as pd
import pytest
import tomli_w
import yaml

from city import QUESTION, WARDS, ward
from containers.compose import IMAGE, ROOT, SITE_IMAGE, Project
from deployment import Deployment, eventually, free_port
from lenders import three_sites

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def engine():
    try:
        client = docker.from_env(timeout=300)
    except docker.errors.DockerException:
        pytest.skip("No Docker engine answers, so the container tests cannot run.")
    with closing(client):
        yield client


@pytest.fixture(scope="module")
def demo(engine, tmp_path_factory):
    """The root Compose file after its first run, with that run's log.

    Every container is handed a proxy, as Docker does with its own. Nothing listens there.
    """
    file, extra = ROOT / "docker-compose.yml", tmp_path_factory.mktemp("proxied") / "compose.json"
    proxied = {"environment": {"https_proxy": "http://127.0.0.1:9"}}
    extra.write_text(
        json.dumps({"services": dict.fromkeys(yaml.safe_load(file.read_text())["services"], proxied)})
    )
    with Project(file, extra) as project:
        project.log = project("up", "--exit-code-from", "demo")
        yield project


def results(demo, log, folder):
    """Follow the log's advice, and return the text of both results."""
    assert "docker compose cp demo:/results ." in log
    demo("cp", "demo:/results", folder)
    place = folder / re.findall(r"Their results are in /(results/[\d-]+)", log)[-1]
    assert (place / "run/report.html").exists() and (place / "plan/allocation.csv").exists()
    return [(place / job / "result.json").read_text() for job in ("run", "plan")]


def events(container, event):
    lines = container.logs().decode().splitlines()
    return [it for it in map(json.loads, lines) if it["event"] == event]


def test_compose_up_finishes_both_jobs(demo, tmp_path):
    run, plan = map(json.loads, results(demo, demo.log, tmp_path))
    assert run["chosen"] and run["job"]["sites"] == ["site-1", "site-2", "site-3"]
    assert sum(run["rows"][part] for part in ("training", "validation", "held")) == 32_561
    assert len(plan["communities"]) == 8
    assert sum(it["grant"] for it in plan["communities"]) == pytest.approx(200e6)


def test_a_container_has_only_its_own_kit_and_data_and_is_not_root(demo, engine):
    containers = demo.containers(engine)
    assert len(containers) == 16
    assert {it.attrs["Config"]["User"] for it in containers.values()} == {"10001:10001"}
    assert containers.pop("setup").attrs["HostConfig"]["NetworkMode"] == "none"
    for service, container in containers.items():
        own, writable = ("operator", "results") if service == "demo" else (service, f"{service}-state")
        mounts = {it["Name"].removeprefix(f"{demo.name}_"): it["RW"] for it in container.attrs["Mounts"]}
        assert mounts == {own: False, writable: True}

    script = "find /own -name key.pem -o -name '*.csv' | sort; python -m pip list --format freeze"
    volumes = [f"{demo.name}_site-2:/own:ro"]
    seen = engine.containers.run(
        SITE_IMAGE, ["-c", script], entrypoint="sh", volumes=volumes, remove=True
    ).decode()
    assert [line for line in seen.split() if line.startswith("/")] == ["/own/data.csv", "/own/kit/key.pem"]
    assert "opendp==" in seen and "torch" not in seen
    assert {name for name, it in containers.items() if it.attrs["Config"]["Image"] == SITE_IMAGE} == {
        *(f"site-{number}" for number in (1, 2, 3)),
        *(f"community-{number}" for number in range(8)),
    }
    seen = engine.containers.run(IMAGE, "-m pip list --format freeze", entrypoint="python", remove=True)
    assert b"torch==" in seen and b"nvidia" not in seen


def test_the_site_image_has_what_a_site_loads_only_at_times_and_runs_no_other_role(demo, engine, tmp_path):
    rows = pd.DataFrame({"month": pd.period_range("2024-01", periods=3, freq="M"), "count": [1, 2, 3]})
    rows.to_parquet(tmp_path / "rows.parquet")
    rows.astype(str).to_excel(tmp_path / "rows.xlsx", index=False)
    tmp_path.chmod(0o755)
    script = (
        "import evenhand_client.site.matching, opendp.prelude; from evenhand_core.tables import read_table;"
        "print([read_table(f'/own/rows.{kind}').rows for kind in ('parquet', 'xlsx')])"
    )
    place = {"volumes": [f"{tmp_path}:/own:ro"], "remove": True}
    assert engine.containers.run(SITE_IMAGE, ["-c", script], entrypoint="python", **place) == b"[3, 3]\n"
    with pytest.raises(docker.errors.ContainerError, match="A trustee needs torch"):
        place["volumes"] = [f"{demo.name}_trustee:/own:ro"]
        engine.containers.run(SITE_IMAGE, "trustee --kit /own/kit --state /state", **place)


@pytest.mark.slow
def test_a_second_up_gives_the_same_results_despite_a_disconnection_and_a_kill(demo, engine, tmp_path):
    demo("up", "--no-build", "--detach")
    containers, network = demo.containers(engine), engine.networks.get(f"{demo.name}_default")
    operator, coordinator, trustee = (containers[name] for name in ("demo", "coordinator", "trustee"))

    def await_absence(site):
        eventually(lambda: operator.logs().decode().endswith(f"waiting for {site}\n"), seconds=300)

    first_run = demo.log.count('"event": "opening"')
    eventually(lambda: len(events(trustee, "opening")) >= first_run + 6, seconds=300)  # Training has begun.
    network.disconnect(containers["site-2"])
    await_absence("site-2")
    containers["site-3"].pause()  # So that the job cannot end before the kill.
    network.connect(containers["site-2"])
    await_absence("site-3")
    coordinator.kill()
    coordinator.wait()
    assert events(coordinator, "job")[-1]["state"] == "running"
    coordinator.start()
    containers["site-3"].unpause()

    assert operator.wait()["StatusCode"] == 0
    assert results(demo, operator.logs().decode(), tmp_path) == results(demo, demo.log, tmp_path)
    for number in range(8):
        released = events(containers[f"community-{number}"], "released")
        assert [(it["reused"], it["epsilon_spent"]) for it in released] == [(False, 1), (True, 1)]


@pytest.mark.slow
def test_the_demo_fails_if_a_job_does(demo, engine):
    forbid = "echo 'allowed_columns = []' > /own/kit/policy.toml"
    volumes = [f"{demo.name}_community-3:/own"]
    engine.containers.run(IMAGE, ["-c", forbid], entrypoint="sh", volumes=volumes, remove=True)
    assert "community-3 declines" in demo("up", "--exit-code-from", "demo", expect=4)


@pytest.mark.slow
def test_organisations_in_separate_projects_join_with_only_their_kits(engine, tmp_path):
    """Each project has a network of its own, and reaches the hubs through the host's published ports."""
    Project(ROOT / "docker-compose.yml")("build")
    made = Deployment(tmp_path / "made", three_sites(300), {"harbour": ward(*WARDS["north"])})
    lookup = {"entrypoint": "getent hosts host", "extra_hosts": {"host": "host-gateway"}}
    host = engine.containers.run(IMAGE, remove=True, **lookup).decode().split()[0]
    ports = {hub: free_port() for hub in made.addresses}
    made.addresses = {hub: f"{host}:{port}" for hub, port in ports.items()}
    made.provision()
    user = (os.getuid() or 12345, os.getgid() or 12345)
    owner = "{}:{}".format(*user)

    def lay_out(name, role, copies, states, **variables):
        folder = tmp_path / name
        for state in states:
            (folder / state).mkdir(parents=True)
        for target, source in copies.items():
            (folder / target).parent.mkdir(exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / target)
        for path in [folder, *folder.rglob("*")]:
            os.chown(path, *user)
        file = shutil.copy(ROOT / "deploy" / role / "compose.yaml", folder)
        return Project(file, EVENHAND_USER=owner, **variables)

    plan = made.folder / "plan.toml"
    plan.write_text(tomli_w.dumps({"residents": QUESTION, "allocation": {"budget": 1e6}}))
    copies = {f"kits/{name}": made.kit(name) for name in (*ports, "operator")}
    copies |= {"train.toml": made.job(), "plan.toml": plan}
    variables = {f"EVENHAND_{hub.upper()}_PORT": str(port) for hub, port in ports.items()}
    hubs = lay_out("hubs", "coordinator", copies, [f"state/{it}" for it in ports], **variables)
    hubs.variables["COMPOSE_PROFILES"] = "plan"
    others = [lay_out("trustee", "trustee", {"kit": made.kit("trustee")}, ["state"])]
    for name in (*made.sites, *made.communities):
        copies = {"kit": made.kit(name), "data/own.csv": made.data(name)}
        role = {"EVENHAND_ROLE": made.role(name), "EVENHAND_IMAGE": SITE_IMAGE}
        others.append(lay_out(name, "site", copies, ["state"], EVENHAND_DATA="own.csv", **role))

    with ExitStack() as stack:
        for project in others:  # They may start before the hubs do.
            stack.enter_context(project)("up", "--detach")
        stack.enter_context(hubs)("up", "--detach", "--wait")
        job_file = shutil.copy(made.job(), tmp_path / "job.toml")
        check = ["check", "--kit", "/own/kit", "--data", "/own/data/own.csv", "--job", "/job.toml"]
        assert "Ready to join." in others[1]("run", "--rm", "-v", f"{job_file}:/job.toml:ro", "site", *check)
        for site in others[1 : 1 + len(made.sites)]:
            consent = ["consent", "/job.toml", "--kit", "/own/kit", "--data", "/own/data/own.csv"]
            site("run", "--rm", "-v", f"{job_file}:/job.toml:ro", "owner", *consent)
        for job in ("train", "plan"):
            words = f"submit {job}.toml --kit kits/operator --out {job}"
            place = {"volumes": [f"{tmp_path / 'hubs'}:/here"], "working_dir": "/here"}
            engine.containers.run(IMAGE, words, user=owner, remove=True, **place)

    chosen = json.loads((tmp_path / "hubs/train/result.json").read_text())["chosen"]
    for site in made.sites:
        [own] = (tmp_path / site).glob("state/results/*/site.json")
        assert json.loads(own.read_text())["model"] == chosen
    assert '"grant": 1000000.0' in (tmp_path / "harbour/state/audit.jsonl").read_text()
