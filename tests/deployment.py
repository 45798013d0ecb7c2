"""A networked federation on loopback, made and run with the commands that users type."""

import atexit
import json
import random
import resource
import socket
import sys
import time
import tomllib
from pathlib import Path

import tomli_w

import forking
from evenhand.cli.kinds import read_job
from evenhand.provision import provision
from evenhand_client.site.consent import Consents, Request
from evenhand_client.site.review import Review
from evenhand_core.files import write_file
from evenhand_core.service.kit import Kit
from evenhand_core.training.job import TrainJob
from lenders import OPTIONS, write_sites

EVENHAND = [sys.executable, "-m", "evenhand"]


def evenhand(*words, expect=0, **options):
    done = forking.run([*EVENHAND, *map(str, words)], **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def free_port():
    """A port that stays ours while its service is down.

    It lies below the range from which the system serves outgoing connections, and other test processes
    pass over it because this one keeps the UDP port of the same number.
    """
    for port in random.SystemRandom().sample(range(20_000, 32_000), 100):
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            reservation.close()
        else:
            atexit.register(reservation.close)
            return port
    raise AssertionError("no port is free")


def eventually(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the awaited condition never held"
        time.sleep(pause)
    return outcome


class Deployment:
    """`sites` and `communities` map names to DataFrames. Nothing runs until `start`."""

    def __init__(self, folder, sites=None, communities=None):
        self.folder, self.processes = folder, {}
        self.sites, self.communities = dict(sites or {}), dict(communities or {})
        self.addresses = {hub: f"127.0.0.1:{free_port()}" for hub in ("coordinator", "planner")}
        write_sites(folder / "data", self.sites | self.communities)
        self.provision()

    def provision(self, **changes):
        fields = {}
        if self.sites:
            fields |= {"trial": True, "coordinator": self.addresses["coordinator"], "sites": list(self.sites)}
        if self.communities:
            fields |= {"planner": self.addresses["planner"], "communities": list(self.communities)}
        (self.folder / "federation.toml").write_text(tomli_w.dumps(fields))
        provision(self.folder / "federation.toml", self.folder / "kits", **changes)

    def kit(self, name):
        return self.folder / "kits" / name

    def state(self, name):
        return self.folder / "state" / name

    def data(self, name):
        return self.folder / "data" / f"{name}.csv"

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def set_policy(self, name, **policy):
        write_file(self.kit(name) / "policy.toml", tomli_w.dumps({"format": 1} | policy).encode())

    @property
    def everyone(self):
        hubs = ["coordinator", "trustee"] * bool(self.sites) + ["planner"] * bool(self.communities)
        return [*hubs, *self.sites, *self.communities]

    def role(self, name):
        return "client" if name in self.sites else "community" if name in self.communities else name

    def start(self, *names, options=(), program=EVENHAND):
        for name in names or self.everyone:
            role = self.role(name)
            words = [role, "--kit", self.kit(name), "--state", self.state(name), *options]
            if role != name:
                words += ["--data", self.data(name)]
            if name in self.addresses:
                words += ["--listen", self.addresses[name]]
            with (self.folder / f"{name}.log").open("a") as log:
                self.processes[name] = forking.popen([*program, *map(str, words)], stderr=log)
        return self

    def kill(self, *names):
        for name in names:
            process = self.processes.pop(name)
            process.kill()
            process.wait()

    def fill_disk(self, name, limit=0):
        """Make every write of this service fail beyond `limit` bytes of any file, until `free_disk`."""
        resource.prlimit(self.processes[name].pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    def free_disk(self, name):
        self.fill_disk(name, resource.RLIM_INFINITY)

    def stop(self):
        self.kill(*self.processes)

    def job(self, **settings):
        """A training job file, drafted from the first site's file."""
        draft, path = self.folder / "draft.toml", self.folder / "job.toml"
        if not draft.exists():
            evenhand("init", self.data(next(iter(self.sites))), *OPTIONS[:6], "--out", draft)
        fields = tomllib.loads(draft.read_text())
        if settings.get("method") != "fedavg":  # It is for speed, and would miss any limit.
            fields["max_gap"] = 0.02
        else:
            fields.pop("max_gap", None)
        path.write_text(tomli_w.dumps(fields | settings))
        return path

    def consent(self, job=None, sites=None, allow=()):
        """Consent to a job file or message, as the owners of these sites would. Returns the job."""
        job = job or self.job()
        asked = TrainJob.from_message((read_job(job) if isinstance(job, Path) else job).train)
        for site in sites or asked.sites or self.sites:
            review = Review(Kit.open(self.kit(site)), self.data(site), Request.of(asked))
            Consents(self.kit(site)).record(review.consent(allow))
        return job

    def operator(self, *words, **options):
        return evenhand(*words, "--kit", self.kit("operator"), **options)

    def submit(self, job):
        return self.operator("submit", job).stdout.strip()

    def status(self, job_id):
        return json.loads(self.operator("status", job_id, "--json", "--patience", 60).stdout)[0]

    def result(self, job_id):
        """Wait for the job and return its result.json."""
        out = self.folder / f"result-{job_id}"
        self.operator("download", job_id, "--out", out)
        return json.loads((out / "result.json").read_text())
