"""The trustee: it gives away masks only as their sum over a whole cohort that is large enough."""

import sqlite3
from functools import lru_cache
from pathlib import Path
from typing import NoReturn, cast

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from evenhand_core import shares
from evenhand_core.errors import CannotResumeError, RefusedError
from evenhand_core.service.certificates import load_key
from evenhand_core.service.kit import ROSTER, SEAL_KEY, Kit, Roster, load_part
from evenhand_core.service.link import Link
from evenhand_core.service.logs import log
from evenhand_core.service.state import Database
from evenhand_core.service.sums import SumsLink
from evenhand_proto.v1.sums_pb2 import Envelope, Unmasking
from evenhand_server.party import Total

_SCHEMA = "CREATE TABLE runs (run TEXT PRIMARY KEY, seeds_digest BLOB)"


def _from_format_1(database: sqlite3.Connection) -> None:
    """Drop the steps, whose protocol nobody speaks any more."""
    database.execute("DROP TABLE steps")
    database.execute(_SCHEMA)


class Trustee:
    def __init__(self, kit: Kit, state: Path) -> None:
        self._roster = kit.folder / ROSTER
        self._key = cast(X25519PrivateKey, load_part(kit.folder, SEAL_KEY, load_key))
        self._runs = Database(state / "trustee.sqlite", _SCHEMA, [_from_format_1])
        self._seeds = lru_cache(maxsize=1)(self._unsealed)  # Each step of a run brings the same envelopes.

    def total(self, request: Unmasking) -> Total:
        """Add up the sites' masks for a step. A run gets one set of seeds, for good."""
        binding, run = request.binding, request.binding.step.run
        if binding.length > shares.MAX_VALUES:
            raise RefusedError(f"A sum may have {shares.MAX_VALUES:,} values at most.")
        envelopes = tuple(it.SerializeToString() for it in request.envelopes)
        roster = frozenset(Roster.read(self._roster).sites.items())
        seeds = self._seeds(run, binding.cohort_digest, envelopes, roster)
        pin = shares.digest(b"".join(sorted(map(shares.digest, seeds))))
        self._runs.run("INSERT OR IGNORE INTO runs VALUES (?, ?)", run, pin)
        if self._runs.run("SELECT seeds_digest FROM runs WHERE run = ?", run) != [(pin,)]:
            raise CannotResumeError("This run was already opened for another set of seeds.")
        total, mask = Total(binding.length + 1), np.empty(binding.length + 1, np.int64)
        for seed in seeds:
            total.add(shares.Mask(seed, binding).fill(mask))
        return total

    def _unsealed(
        self, run: str, cohort_digest: bytes, sent: tuple[bytes, ...], roster: frozenset[tuple[str, str]]
    ) -> list[bytes]:
        """Return the seeds, if they are those of a whole cohort that is large enough and on the roster."""
        envelopes, keys = list(map(Envelope.FromString, sent)), dict(roster)
        terms = list(map(shares.terms_of, envelopes))
        sites = [it.site for it in terms]
        if strangers := sorted(set(sites) - set(keys)):
            raise RefusedError(
                f"Not on its roster: {', '.join(strangers)}. The trustee must run `evenhand approve`."
            )
        for site, envelope in zip(sites, envelopes, strict=True):
            shares.verify(envelope, site, keys[site])
        smallest = max([2, *(it.smallest_cohort for it in terms)])
        if len(set(sites)) < max(smallest, len(sites)):
            raise RefusedError(f"A sum needs at least {smallest} sites, each counted once.")
        present = shares.cohort_digest(sites)
        for it in terms:
            if not (it.run == run and it.cohort_digest == cohort_digest == present):
                raise RefusedError(f"The seed of {it.site} is for another run or cohort.")
        return [shares.unseal(envelope, self._key) for envelope in envelopes]


def run_trustee(kit: Kit, state: Path) -> NoReturn:
    trustee, coordinator = Trustee(kit, state), SumsLink(Link(kit, "coordinator"))
    log("ready", role="trustee")
    while True:
        _answer(trustee, coordinator, coordinator.next_unmasking())


def _answer(trustee: Trustee, coordinator: SumsLink, request: Unmasking) -> None:
    step = request.binding.step
    try:
        total = trustee.total(request)
    except Exception as error:
        coordinator.decline(step, error)
    else:
        log("opening", run=step.run, step=step.number, sites=len(request.envelopes))
        total.open_as_trustee(lambda words: coordinator.send_mask_total(request.binding, words.data))
