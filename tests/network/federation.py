"""A deployment whose links pass through proxies, with an operator in the test's own process."""

import json
import secrets
import sqlite3
import sys
from contextlib import closing
from functools import cached_property
from pathlib import Path

from deployment import EVENHAND, Deployment, eventually
from evenhand.cli.kinds import read_job
from evenhand.remote import Remote
from evenhand_core.files import write_file
from evenhand_core.service.kit import Kit
from evenhand_core.service.link import Link
from evenhand_proto.v1.operator_pb2 import JobStatus
from network.proxy import Proxy

FAULTY_SITE = [sys.executable, str(Path(__file__).with_name("faulty_site.py"))]


def json_lines(path):
    """The whole lines of a log that may be growing."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def telling_pieces(contents):
    """Cut vectors into pieces that fit in a database's page, and are too varied to be there by chance."""
    pieces = (content[start : start + 256] for content in contents for start in range(0, len(content), 4096))
    return [piece for piece in pieces if len(set(piece)) > 12]


class Federation(Deployment):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.proxies = {name: Proxy(self.addresses[self.hub_of(name)]) for name in self.dialling}
        self._links = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        for link in self._links:
            link.channel.close()
        for proxy in self.proxies.values():
            proxy.close()

    @property
    def dialling(self):
        return [name for name in self.everyone if name not in self.addresses]

    def hub_of(self, name):
        return "planner" if name in ("planner", *self.communities) else "coordinator"

    def start(self, *names, options=()):
        for name in names or self.everyone:
            route = ["--address", self.proxies[name].address] if name in self.proxies else []
            program = FAULTY_SITE if name in self.sites else EVENHAND
            super().start(name, options=[*route, *options], program=program)
        return self

    def restart(self, *names):
        """Kill those that run, and wait until all are ready again."""
        self.kill(*(name for name in names if name in self.processes))
        before = {name: len(self.events(name, "ready")) for name in names}
        self.start(*names)
        eventually(lambda: all(len(self.events(name, "ready")) > before[name] for name in names))

    def events(self, name, event):
        return [it for it in json_lines(self.folder / f"{name}.log") if it["event"] == event]

    def link(self, name, hub="coordinator", patience=120, via=None):
        self._links.append(Link(Kit.open(self.kit(name)), hub, patience=patience, via=via))
        return self._links[-1]

    @cached_property
    def remote(self):
        return Remote(self.link("operator"))

    def queue(self, **settings):
        """Submit the training job with these settings, and return its ID."""
        return self.remote.submit(read_job(self.job(**settings))).id

    def train(self, **settings):
        return self.remote.result(self.queue(**settings))

    @cached_property
    def undisturbed(self):
        self.consent()
        return self.train()

    def until(self, job_id, wanted):
        return eventually(lambda: wanted(status := self.remote.watch(JobStatus(id=job_id))) and status)

    def audit(self, name, job_id=""):
        entries = json_lines(self.state(name) / "audit.jsonl")
        return [it for it in entries if it.get("run", it.get("job")).startswith(job_id)]

    def stored_sums(self):
        return self._stored("coordinator", "journal.sqlite", "SELECT total FROM steps")

    def stored_seeds(self, site):
        return self._stored(site, "site.sqlite", "SELECT seed FROM answered")

    def _stored(self, name, file, query):
        with closing(sqlite3.connect(self.state(name) / file)) as database:
            return telling_pieces(content for (content,) in database.execute(query) if content)

    def still_stored(self, name, pieces):
        """Those pieces that are anywhere in the bytes of a service's databases and their logs."""
        everything = b"".join(path.read_bytes() for path in self.state(name).glob("*.sqlite*"))
        return [piece for piece in pieces if piece in everything]

    def set_fault(self, site, kind, fault):
        """See faulty_site.py."""
        write_file(self.state(site) / "fault", f"{kind} {fault} {secrets.token_hex(8)}".encode())

    def await_fault(self, site):
        token, met = (self.state(site) / "fault").read_text().split()[-1], self.state(site) / "met"
        eventually(lambda: met.exists() and met.read_text() == token)

    def clear_faults(self):
        for site in self.sites:
            (self.state(site) / "fault").unlink(missing_ok=True)

    def held_job(self, kind="train", **settings):
        """A running job that waits for the last site, until `clear_faults`."""
        self.set_fault(site := list(self.sites)[-1], kind, "hold")
        job_id = self.queue(**settings)
        self.await_fault(site)
        return job_id
