"""The trustee: it opens a sum only if every site of a large enough cohort signed for that very step."""

from pathlib import Path
from typing import NoReturn, cast

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from google.protobuf.message import DecodeError

from evenhand_core import shares
from evenhand_core.errors import CannotResumeError, RefusedError
from evenhand_core.service.certificates import load_key
from evenhand_core.service.kit import ROSTER, SEAL_KEY, Kit, Roster, load_part
from evenhand_core.service.link import Link
from evenhand_core.service.logs import log
from evenhand_core.service.state import Database
from evenhand_core.service.sums import SumsLink
from evenhand_proto.v1.sums_pb2 import Binding, Unmasking
from evenhand_server.party import Total

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS steps (run TEXT, number INTEGER, envelopes BLOB, PRIMARY KEY (run, number))"
)


class Trustee:
    def __init__(self, kit: Kit, state: Path) -> None:
        self._roster = kit.folder / ROSTER
        self._key = cast(X25519PrivateKey, load_part(kit.folder, SEAL_KEY, load_key))
        self._steps = Database(state / "trustee.sqlite", _SCHEMA)

    def total(self, request: Unmasking) -> Total:
        """The trustee's half of the sum. A step gets one set of shares, for good, and may be asked again."""
        words = self._check(request) + 1
        streams = [shares.unseal(envelope, self._key) for envelope in request.envelopes]
        step = (request.step.run, request.step.number)
        pin = shares.digest(
            b"".join(sorted(map(shares.digest, (it.sealed_seed for it in request.envelopes))))
        )
        self._steps.run("INSERT OR IGNORE INTO steps VALUES (?, ?, ?)", *step, pin)
        if self._steps.run("SELECT envelopes FROM steps WHERE run = ? AND number = ?", *step) != [(pin,)]:
            raise CannotResumeError("This step was already opened for another set of shares.")
        total, mask = Total(words), np.empty(words, np.int64)
        for stream in streams:
            total.add(stream.fill(mask))
        return total

    def _check(self, request: Unmasking) -> int:
        try:
            bindings = [Binding.FromString(envelope.binding) for envelope in request.envelopes]
        except DecodeError:
            raise RefusedError("An envelope is malformed.") from None
        roster, sites = Roster.read(self._roster).sites, [binding.site for binding in bindings]
        if strangers := sorted(set(sites) - set(roster)):
            raise RefusedError(
                f"Not on its roster: {', '.join(strangers)}. The trustee must run `evenhand approve`."
            )
        for binding, envelope in zip(bindings, request.envelopes, strict=True):
            shares.verify(envelope, binding.site, roster[binding.site])
        smallest = max([2, *(binding.smallest_cohort for binding in bindings)])
        if len(set(sites)) < max(smallest, len(sites)):
            raise RefusedError(f"A sum needs at least {smallest} sites, each counted once.")
        first = bindings[0]
        agreed = (request.step, first.length, first.question_digest, shares.cohort_digest(sites))
        for it in bindings:
            if (it.step, it.length, it.question_digest, it.cohort_digest) != agreed:
                raise RefusedError(f"The share of {it.site} was made for another step, question or cohort.")
        if first.length > shares.MAX_VALUES:
            raise RefusedError(f"A sum may have {shares.MAX_VALUES:,} values at most.")
        return first.length


def run_trustee(kit: Kit, state: Path) -> NoReturn:
    trustee, coordinator = Trustee(kit, state), SumsLink(Link(kit, "coordinator"))
    log("ready", role="trustee")
    while True:
        _answer(trustee, coordinator, coordinator.next_unmasking())


def _answer(trustee: Trustee, coordinator: SumsLink, request: Unmasking) -> None:
    try:
        total = trustee.total(request)
    except Exception as error:
        coordinator.decline(request.step, error)
    else:
        log("opening", run=request.step.run, step=request.step.number, sites=len(request.envelopes))
        total.open_as_trustee(lambda words: coordinator.send_mask_total(request.step, words.data))
