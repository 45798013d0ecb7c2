"""Both jobs on a real cluster, from the manifests in deploy/kubernetes. docs/deployment.md has the command.

It uses kubectl's current context, so it runs only on request. It keeps to namespaces of its own, one for each
participant, and the cluster must have both images.
"""

import json
import os
import secrets
import subprocess

import pytest
import tomli_w

from city import QUESTION, WARDS, ward
from containers.compose import IMAGE, ROOT, SITE_IMAGE
from deployment import Deployment, eventually
from lenders import three_sites

MANIFESTS = ROOT / "deploy/kubernetes"
RESTRICTED = "pod-security.kubernetes.io/enforce=restricted"
pytestmark = [
    pytest.mark.skipif(
        not os.environ.get("EVENHAND_TEST_KUBERNETES"), reason="EVENHAND_TEST_KUBERNETES is not set."
    ),
    pytest.mark.timeout(1200),
]


def run(*words, stdin="", expect=0):
    done = subprocess.run(list(map(str, words)), input=stdin, capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout


class Cluster(Deployment):
    """A deployment whose participants are pods. The operator works in a pod too."""

    def __init__(self, folder):
        super().__init__(
            folder, three_sites(600), {f"{it}-ward": ward(*WARDS[it]) for it in ("east", "west")}
        )
        self._prefix = f"evenhand-test-{secrets.token_hex(3)}"

    def namespace(self, name):
        return f"{self._prefix}-{name}"

    def role(self, name):
        """The name of its folder of manifests."""
        return super().role(name).replace("client", "site")

    def pod(self, name):
        return f"evenhand-{self.role(name)}-0"

    def kubectl(self, name, *words, **options):
        return run("kubectl", "--namespace", self.namespace(name), *words, **options)

    def start(self):
        for name in [*self.everyone, "operator"]:
            run("kubectl", "create", "namespace", self.namespace(name))
            self.kubectl(name, "label", "namespace", self.namespace(name), RESTRICTED)
        for name in self.everyone:
            if name in self.sites or name in self.communities:
                self._put_data(name)
            self._apply(name)
        for hub in self.addresses:
            [service] = json.loads(self.kubectl(hub, "get", "services", "--output", "json"))["items"]
            self.addresses[hub] = f"{service['spec']['clusterIP']}:7443"
        self.provision()
        for name in [*self.everyone, "operator"]:
            secret = f"{self.role(name)}-kit"
            self.kubectl(name, "create", "secret", "generic", secret, "--from-file", self.kit(name))
        self._start_shell("operator", {"secret": {"secretName": "operator-kit"}})
        for name in self.everyone:
            self.await_ready(name)

    def stop(self):
        namespaces = map(self.namespace, [*self.everyone, "operator"])
        run("kubectl", "delete", "namespace", "--ignore-not-found", "--wait=false", *namespaces)

    def await_ready(self, name):
        workload = f"statefulset/evenhand-{self.role(name)}"
        self.kubectl(name, "rollout", "status", workload, "--timeout", "10m")

    def operator(self, *words):
        return self.kubectl("operator", "exec", "shell", "--", "evenhand", *words, "--kit", "/volume")

    def submit(self, job):
        self.kubectl("operator", "exec", "-i", "shell", "--", "tee", "/tmp/job.toml", stdin=job.read_text())
        return self.operator("submit", "/tmp/job.toml").strip()

    def status(self, job_id):
        return json.loads(self.operator("status", job_id, "--json", "--patience", 300))[0]

    def result(self, job_id):
        self.operator("download", job_id, "--out", f"/tmp/{job_id}", "--patience", 300)
        return json.loads(
            self.kubectl("operator", "exec", "shell", "--", "cat", f"/tmp/{job_id}/result.json")
        )

    def consent(self, site, *words, expect=0):
        return run(MANIFESTS / "consent.sh", self.namespace(site), *words, expect=expect)

    def audit(self, name):
        lines = self.kubectl(name, "exec", self.pod(name), "--", "cat", "/state/audit.jsonl").splitlines()
        return list(map(json.loads, lines))

    def _apply(self, name):
        """Apply a role's folder through a kustomization of one's own, as the docs say."""
        folder = self.folder / "manifests" / name
        folder.mkdir(parents=True)
        image, tag = (SITE_IMAGE if name in self.sites else IMAGE).split(":")
        own = {
            "resources": [os.path.relpath(MANIFESTS / self.role(name), folder)],
            "images": [{"name": "evenhand", "newName": image, "newTag": tag}],
        }
        (folder / "kustomization.yaml").write_text(json.dumps(own))
        self.kubectl(name, "apply", "--kustomize", folder)

    def _put_data(self, name):
        claim = {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": f"{self.role(name)}-data"},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
        }
        self.kubectl(name, "apply", "--filename", "-", stdin=json.dumps(claim))
        self._start_shell(name, {"persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}})
        rows = self.data(name).read_text()
        self.kubectl(name, "exec", "-i", "shell", "--", "tee", "/volume/data.csv", stdin=rows)
        self.kubectl(name, "delete", "pod", "shell", "--wait=false")

    def _start_shell(self, name, volume):
        """Start an idle pod with this volume at /volume."""
        container = {
            "name": "shell",
            "image": IMAGE,
            "command": ["sleep", "infinity"],
            "volumeMounts": [{"name": "volume", "mountPath": "/volume"}],
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        security = {"runAsNonRoot": True, "fsGroup": 10001, "seccompProfile": {"type": "RuntimeDefault"}}
        spec = {
            "containers": [container],
            "volumes": [{"name": "volume", **volume}],
            "securityContext": security,
            "terminationGracePeriodSeconds": 1,
        }
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "shell"}, "spec": spec}
        self.kubectl(name, "wait", "--for=create", "serviceaccount/default")
        self.kubectl(name, "apply", "--filename", "-", stdin=json.dumps(pod))
        self.kubectl(name, "wait", "--for=condition=Ready", "pod/shell", "--timeout", "5m")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    made = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        made.start()
        yield made
    finally:
        made.stop()


def test_training_waits_for_consent_and_outlasts_deleted_pods(cluster):
    job = cluster.job()
    job_id = cluster.submit(job)
    status = eventually(lambda: len((it := cluster.status(job_id))["waiting_for_consent"]) == 3 and it)
    request = status["consent_command"].split()[2].replace("STATE", "/state")
    assert "The site now sees the change." in cluster.consent("east", job)
    for site in ("north", "west"):
        cluster.consent(site, request)
    undisturbed = cluster.result(job_id)
    assert undisturbed["chosen"] and undisturbed["job"]["sites"] == list(cluster.sites)

    with subprocess.Popen(
        ["kubectl", "logs", "-n", cluster.namespace("trustee"), cluster.pod("trustee"), "--follow"],
        stdout=subprocess.PIPE,
        text=True,
    ) as trustee:
        job_id = cluster.submit(job)
        assert any(job_id in line and '"step": 5' in line for line in trustee.stdout)
        trustee.kill()
    for name in ("north", "coordinator"):
        cluster.kubectl(name, "delete", "pod", cluster.pod(name))
    assert cluster.result(job_id) == undisturbed
    for name in ("north", "coordinator"):  # The new pods took part.
        assert job_id in cluster.kubectl(name, "logs", cluster.pod(name))

    assert "is withdrawn" in cluster.consent("east", job, "--withdraw")
    job_id = cluster.submit(job)
    eventually(lambda: cluster.status(job_id)["waiting_for_consent"] == ["east"])
    cluster.consent("east", job, "--withdraw", expect=2)


def test_a_plan_is_repeated_for_nothing_by_new_pods(cluster):
    job = cluster.folder / "plan.toml"
    job.write_text(tomli_w.dumps({"residents": QUESTION, "allocation": {"budget": 1e6}}))
    first = cluster.result(cluster.submit(job))
    assert sum(it["grant"] for it in first["communities"]) == pytest.approx(1e6)

    for name in ("planner", "east-ward"):
        cluster.kubectl(name, "delete", "pod", cluster.pod(name))
    cluster.await_ready("planner")
    assert cluster.result(cluster.submit(job)) == first
    for name in cluster.communities:
        released = [it for it in cluster.audit(name) if it["event"] == "released"]
        assert [(it["reused"], it["epsilon_spent"]) for it in released] == [(False, 1), (True, 1)]


def test_every_liveness_probe_passes_and_nothing_has_crashed(cluster):
    for name in cluster.everyone:
        pod = json.loads(cluster.kubectl(name, "get", "pod", cluster.pod(name), "--output", "json"))
        assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
        probe = pod["spec"]["containers"][0]["livenessProbe"]["exec"]["command"]
        assert cluster.kubectl(name, "exec", cluster.pod(name), "--", *probe).endswith(
            ("is serving.\n", "is alive.\n")
        )
