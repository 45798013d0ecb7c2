"""A real trustee process, asked by a stand-in coordinator that breaks the rules."""

import queue
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pandas as pd
import pytest

from deployment import Deployment, evenhand
from evenhand_client.site.service import confirmed_trustee
from evenhand_core import shares
from evenhand_core.service.certificates import load_key, new_key
from evenhand_core.service.kit import AUTHORITY, CERTIFICATE, KEY, Kit
from evenhand_proto.v1 import sums_pb2 as pb
from evenhand_proto.v1.sums_pb2_grpc import SumsServicer, add_SumsServicer_to_server

THREE = ["a", "b", "c"]


class Coordinator(SumsServicer):
    def __init__(self, deployment):
        self.deployment, self.request, self.replies = deployment, None, queue.Queue()

    def NextUnmasking(self, request, context):
        if waiting := self.request:
            yield waiting
        else:
            time.sleep(0.02)

    def SendMaskTotal(self, parts, context):
        self.reply(shares.as_words(b"".join(part.words for part in parts)))
        return iter(())

    def Decline(self, refusal, context):
        return self.reply(refusal.message)

    def reply(self, value):
        self.request = None
        self.replies.put(value)
        return pb.Ack()

    def share(self, site, run, cohort=THREE, smallest=3, key=None, seed=None, **step):
        kit, seed = Kit.open(self.deployment.kit(site)), seed or shares.new_seed()
        binding = binding_of(run, cohort, **step)
        terms = pb.SeedTerms(
            run=str(run), site=site, cohort_digest=binding.cohort_digest, smallest_cohort=smallest
        )
        envelope = shares.seal(seed, terms, key or load_key(kit.read(KEY)), confirmed_trustee(kit))
        return envelope, shares.share(np.ones(1), binding, seed)

    def shares(self, run, cohort=THREE, smallest=3):
        return [self.share(site, run, cohort, smallest) for site in cohort]

    def open(self, run, made, cohort=THREE, **step):
        """The opened sum, or the trustee's reason for refusing."""
        self.request = pb.Unmasking(binding=binding_of(run, cohort, **step), envelopes=[it for it, _ in made])
        reply = self.replies.get(timeout=60)
        return (
            reply
            if isinstance(reply, str)
            else (reply + sum(it for _, it in made))[0] / 2**shares.FRACTION_BITS
        )


def binding_of(run, cohort, number=0, question=b"?"):
    step = pb.StepId(run=str(run), number=number)
    return shares.binding_of(pb.Step(id=step, cohort=cohort, length=1, question=question))


@pytest.fixture(scope="module")
def coordinator(tmp_path_factory):
    deployment = Deployment(tmp_path_factory.mktemp("trustee"), dict.fromkeys("abcde", pd.DataFrame()))
    kit, server, made = (
        Kit.open(deployment.kit("coordinator")),
        grpc.server(ThreadPoolExecutor(4)),
        Coordinator(deployment),
    )
    add_SumsServicer_to_server(made, server)
    credentials = grpc.ssl_server_credentials(
        [(kit.read(KEY), kit.read(CERTIFICATE))], kit.read(AUTHORITY), True
    )
    server.add_secure_port(deployment.addresses["coordinator"], credentials)
    server.start()
    deployment.start("trustee")
    yield made
    deployment.stop()
    server.stop(0)


def test_a_lone_site_is_refused_whatever_it_agreed_to(coordinator):
    assert "at least 2 sites" in coordinator.open(1, coordinator.shares(1, ["a"], smallest=0), "a")


def test_one_share_sent_three_times_is_refused(coordinator):
    assert "each counted once" in coordinator.open(2, [coordinator.share("a", 2)] * 3)


def test_two_sites_are_enough_only_if_both_agree(coordinator):
    mixed = [coordinator.share("a", 3, "ab", smallest=2), coordinator.share("b", 3, "ab", smallest=3)]
    assert "at least 3 sites" in coordinator.open(3, mixed, "ab")
    assert coordinator.open(3, coordinator.shares(3, "ab", smallest=2), "ab") == 2


def test_a_forged_share_is_refused(coordinator):
    forged = coordinator.share("c", 4, key=new_key())
    assert "signature of c" in coordinator.open(4, [*coordinator.shares(4)[:2], forged])


def test_an_altered_envelope_is_refused(coordinator):
    made = coordinator.shares(5)
    made[0][0].sealed_seed = made[1][0].sealed_seed
    assert "signature of a" in coordinator.open(5, made)


def test_a_seed_from_another_run_is_refused(coordinator):
    assert "another run" in coordinator.open(6, [*coordinator.shares(6)[:2], coordinator.share("c", 5)])


@pytest.mark.parametrize("other", [{"number": 1}, {"question": b"!"}], ids=["step", "question"])
def test_answers_to_different_questions_open_to_noise(coordinator, other):
    """Or a coordinator could ask two sites for what it knows, and so read the third."""
    run = f"mixed-{next(iter(other))}"
    made = [*coordinator.shares(run)[:2], coordinator.share("c", run, **other)]
    assert abs(coordinator.open(run, made)) > 1000
    assert abs(coordinator.open(run, made, **other)) > 1000


def test_part_of_a_cohort_is_refused(coordinator):
    made = coordinator.shares(7, "abcd")[:3]
    assert "or cohort" in coordinator.open(7, made)
    assert "or cohort" in coordinator.open(7, made, "abcd")


def test_a_seed_sealed_for_one_cohort_does_not_unmask_its_share_in_another(coordinator):
    seed = shares.new_seed()
    envelope, _ = coordinator.share("a", 10, seed=seed)
    _, words = coordinator.share("a", 10, "abcd", seed=seed)
    made = [(envelope, words), *coordinator.shares(10)[1:]]
    assert abs(coordinator.open(10, made)) > 1000
    assert "or cohort" in coordinator.open(10, made, "abcd")


def test_a_site_off_the_roster_is_refused(coordinator):
    made = coordinator.shares(8, "abe")
    assert coordinator.open(8, made, "abe") == 3
    evenhand("approve", "e", "--withdraw", "--kit", coordinator.deployment.kit("trustee"))
    assert "Not on its roster: e" in coordinator.open(8, made, "abe", number=1)


def test_a_run_has_one_set_of_seeds_for_good_and_may_be_retried(coordinator):
    first = coordinator.shares(9)
    assert coordinator.open(9, first) == 3
    coordinator.deployment.kill("trustee")
    coordinator.deployment.start("trustee")
    assert "already opened" in coordinator.open(9, coordinator.shares(9, "abcd"), "abcd")
    assert "already opened" in coordinator.open(9, coordinator.shares(9))
    assert coordinator.open(9, first[::-1]) == 3
