"""The deployment files, rendered by the real tools. This needs no engine and no cluster."""

import json
import shutil
import subprocess

import kubernetes_validate
import pytest
import typer
import yaml

from containers.compose import ROOT, Project
from evenhand.cli.app import app

ROLES = {
    "coordinator": "coordinator",
    "planner": "planner",
    "trustee": "trustee",
    "site": "client",
    "community": "community",
}


def options_of(words):
    """What the real command line makes of these words."""
    command = typer.main.get_command(app).commands[words[0]]
    return command.make_context(words[0], list(words[1:])).params


def probe_of(container, kind):
    return options_of(container[f"{kind}Probe"]["exec"]["command"][1:])


@pytest.mark.parametrize("folder", ROLES)
def test_kubernetes_manifests_are_valid_and_fit_the_commands(folder):
    if not shutil.which("kustomize"):
        pytest.skip("kustomize is not installed, so the Kubernetes manifests cannot be rendered.")
    text = subprocess.check_output(["kustomize", "build", ROOT / "deploy/kubernetes" / folder], text=True)
    objects = {it["kind"]: it for it in yaml.safe_load_all(text)}
    for manifest in objects.values():
        kubernetes_validate.validate(manifest, kubernetes_validate.utils.latest_version(), strict=True)

    template = objects.pop("StatefulSet")["spec"]["template"]
    [container], volumes = (
        template["spec"]["containers"],
        {it["name"]: it for it in template["spec"]["volumes"]},
    )
    mounts, options = (
        {it["name"]: it["mountPath"] for it in container["volumeMounts"]},
        options_of(container["args"]),
    )
    assert container["args"][0] == ROLES[folder] and template["spec"]["securityContext"]["runAsNonRoot"]
    assert (str(options["kit"]), str(options["state"])) == (mounts["kit"], mounts["state"])
    assert volumes["kit"]["secret"]["secretName"] == f"{folder}-kit"
    assert mounts.keys() == {"state", *volumes}
    if "data" in options:
        assert str(options["data"]) == f"{mounts['data']}/data.csv"
    if "listen" in options:
        service, port = objects.pop("Service")["spec"], container["ports"][0]
        assert service["selector"] == template["metadata"]["labels"]
        assert service["ports"][0]["targetPort"] == port["name"]
        routes = [probe_of(container, kind)["via"] for kind in ("startup", "readiness", "liveness")]
        assert {it.rpartition(":")[2] for it in (options["listen"], *routes)} == {str(port["containerPort"])}
    else:
        assert probe_of(container, "liveness")["state"] == options["state"]
    assert not objects


@pytest.mark.parametrize("folder", ["coordinator", "trustee", "site"])
def test_compose_files_publish_only_hubs_and_mount_kits_read_only(folder):
    variables = {"EVENHAND_USER": "1000:1000", "EVENHAND_DATA": "own.csv", "COMPOSE_PROFILES": "plan"}
    project = Project(ROOT / "deploy" / folder / "compose.yaml", **variables)
    for service in json.loads(project("config", "--format", "json"))["services"].values():
        options = options_of(service["command"])
        assert [it["target"] for it in service["volumes"] if not it.get("read_only")] == [
            str(options["state"])
        ]
        assert ("ports" in service) == (folder == "coordinator")
