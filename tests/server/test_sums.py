"""Secure sums through a real coordinator, a trustee process and sites, over mutual TLS."""

import queue
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from itertools import count

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deployment import Deployment
from evenhand_client.site.service import confirmed_trustee
from evenhand_core import shares
from evenhand_core.errors import EvenhandError
from evenhand_core.service.certificates import load_key
from evenhand_core.service.hub import Hub, Listening
from evenhand_core.service.kit import KEY, Kit
from evenhand_core.service.link import Link
from evenhand_core.service.sums import SumsLink
from evenhand_proto.v1.operator_pb2 import Job
from evenhand_proto.v1.sums_pb2 import SeedTerms, Step, StepId
from evenhand_proto.v1.sums_pb2_grpc import add_SumsServicer_to_server
from evenhand_server.deliveries import Deliveries
from evenhand_server.exchange import Exchange

UNIT = 2**-shares.FRACTION_BITS
BOUND = int(shares.MAX_VALUE / UNIT)


class Sums:
    def __init__(self, deployment):
        self.kits = [Kit.open(deployment.kit(name)) for name in deployment.sites]
        self.links = [SumsLink(Link(kit, "coordinator")) for kit in self.kits]
        self.numbers, self.asked = count(), queue.Queue()
        self.seeds, self.uploads = [shares.new_seed() for _ in self.kits], []
        deployment.state("coordinator").mkdir(parents=True)
        self.hub = Hub(
            Kit.open(deployment.kit("coordinator")), "coordinator", deployment.state("coordinator"), ()
        )
        self.exchange = Exchange(self.hub.members, Deliveries(deployment.state("coordinator")))
        self.exchange.set_live_runs([f"of-{sites}" for sites in range(101)])
        add_SumsServicer_to_server(self.exchange, self.hub.server)
        self.hub.queue.submit(Job(train={}), "token")
        listening = Listening(deployment.addresses["coordinator"])
        threading.Thread(target=self.hub.serve, args=(listening, None, self.work), daemon=True).start()

    def work(self, running):
        while True:
            step, total = self.asked.get()
            try:
                total.set_result(self.exchange.total(step, running, 60))
            except EvenhandError as error:
                total.set_exception(error)

    def answer(self, index, vector, sends):
        kit, link = self.kits[index], self.links[index]
        step = link.next_step()
        binding = shares.binding_of(step)
        terms = SeedTerms(
            run=step.id.run, site=kit.name, cohort_digest=binding.cohort_digest, smallest_cohort=3
        )
        seed = self.seeds[index]
        envelope = shares.seal(seed, terms, load_key(kit.read(KEY)), confirmed_trustee(kit))
        for _ in range(sends):
            link.send_share(binding, envelope, shares.share(vector, binding, seed).data)
            self.uploads.append(link._upload)  # gRPC cancels a call that nobody holds.

    def total(self, vectors, sends=1):
        cohort, total = [kit.name for kit in self.kits[: len(vectors)]], Future()
        step = StepId(run=f"of-{len(cohort)}", number=next(self.numbers))
        self.asked.put((Step(id=step, cohort=cohort, length=len(vectors[0]), question=b"?"), total))
        with ThreadPoolExecutor(8) as sites:
            list(sites.map(self.answer, range(len(vectors)), vectors, [sends] * len(vectors)))
        return total.result()


@pytest.fixture(scope="module")
def sums(tmp_path_factory):
    sites = {f"site-{index:03}": pd.DataFrame() for index in range(100)}
    deployment = Deployment(tmp_path_factory.mktemp("sums"), sites).start("trustee")
    made = Sums(deployment)
    yield made
    deployment.stop()
    made.hub.server.stop(0)


def tables_of(values):
    return st.integers(1, 40).flatmap(
        lambda length: st.lists(st.lists(values, min_size=length, max_size=length), min_size=3, max_size=6)
    )


@given(tables_of(st.integers(-BOUND, BOUND)))
def test_secure_sums_equal_plain_sums_exactly(sums, units):
    plain = [float(sum(column) * Fraction(UNIT)) for column in zip(*units, strict=True)]
    assert sums.total(np.array(units) * UNIT).tolist() == plain


@given(tables_of(st.floats(-1e6, 1e6)))
def test_other_values_are_rounded_to_the_nearest_unit(sums, values):
    assert np.abs(sums.total(np.array(values)) - np.sum(values, 0)).max() <= len(values) * UNIT / 2 + 1e-8


def test_a_hundred_sites_at_the_bound_neither_clip_nor_wrap(sums):
    vector = np.array([shares.MAX_VALUE, -shares.MAX_VALUE, 1e6, UNIT])
    assert sums.total([vector] * 100).tolist() == (100 * vector).tolist()


def test_an_honest_retry_counts_once(sums):
    assert sums.total(np.array([[1.0], [10.0], [100.0]]), sends=3).tolist() == [111]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, shares.MAX_VALUE + 1])
def test_a_value_that_cannot_be_summed_is_refused(value):
    binding = shares.binding_of(Step(length=2))
    with pytest.raises(EvenhandError, match="NaN, infinity or a value beyond"):
        shares.share(np.array([1, value]), binding, shares.new_seed())


def test_a_total_without_the_trustees_half_fails_the_check_word():
    binding = shares.binding_of(Step(length=2))
    words = shares.share(np.ones(2), binding, shares.new_seed())
    with pytest.raises(EvenhandError, match="do not belong to the same sum"):
        shares.decode(words, binding, 1)
