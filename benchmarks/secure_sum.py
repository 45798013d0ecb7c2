"""CPU seconds of one secure sum, every party in one process: python benchmarks/secure_sum.py SITES VALUES

It counts all the cryptography of a run's first sum: masking, hashing, sealing, signing,
both parties' checks, and CrypTen's sums.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from evenhand.provision import provision_throwaway
from evenhand_client.site.service import confirmed_trustee
from evenhand_core import shares
from evenhand_core.service.certificates import load_key
from evenhand_core.service.kit import KEY, Kit
from evenhand_proto.v1.sums_pb2 import SeedTerms, Step, StepId, Unmasking
from evenhand_server.party import Total
from evenhand_server.trustee import Trustee


def main(folder: Path, count: int, values: int) -> None:
    names = [f"site-{index}" for index in range(count)]
    provision_throwaway(
        {folder / it: (it, "client") for it in names} | {folder / "t": ("t", "trustee")}, "coordinator"
    )
    kits, trustee = [Kit.open(folder / name) for name in names], Trustee(Kit.open(folder / "t"), folder)
    keys, seal_key = [load_key(kit.read(KEY)) for kit in kits], confirmed_trustee(kits[0])
    vectors = np.random.default_rng(0).uniform(-1, 1, (count, values))
    step = Step(id=StepId(run="run"), cohort=names, length=values)

    start = time.process_time()
    total, binding, received = Total(values + 1), shares.binding_of(step), []
    request = Unmasking(binding=binding)
    for kit, key, vector in zip(kits, keys, vectors, strict=True):
        terms = SeedTerms(run="run", site=kit.name, cohort_digest=binding.cohort_digest)
        envelope = shares.seal(seed := shares.new_seed(), terms, key, seal_key)
        words = shares.share(vector, binding, seed)
        shares.digest(words.data)
        shares.verify(envelope, kit.name, kit.identity.fingerprint)
        total.add(words)
        request.envelopes.append(envelope)
    trustee.total(request).open_as_trustee(received.append)
    opened = shares.decode(total.open_as_coordinator(received[0]), binding, count)
    print(time.process_time() - start)
    assert np.allclose(opened, vectors.sum(0), atol=1e-4)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *map(int, sys.argv[1:]))
