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
        return self.reply(shares.as_words(b"".join(part.words for part in parts)))

    def Decline(self, refusal, context):
        return self.reply(refusal.message)

    def reply(self, value):
        self.request = None
        self.replies.put(value)
        return pb.Ack()

    def share(self, site, number, cohort=THREE, smallest=3, key=None, question=b"?"):
        kit = Kit.open(self.deployment.kit(site))
        step = pb.Step(id=pb.StepId(run="run", number=number), cohort=cohort, length=1, question=question)
        binding = shares.binding_of(step)
        binding.site, binding.smallest_cohort = site, smallest
        return shares.share(np.ones(1), binding, key or load_key(kit.read(KEY)), confirmed_trustee(kit))

    def shares(self, number, cohort=THREE, smallest=3):
        return [self.share(site, number, cohort, smallest) for site in cohort]

    def open(self, number, made):
        """The opened sum, or the trustee's reason for refusing."""
        self.request = pb.Unmasking(
            step=pb.StepId(run="run", number=number), envelopes=[it for it, _ in made]
        )
        reply = self.replies.get(timeout=60)
        return (
            reply
            if isinstance(reply, str)
            else (reply + sum(it for _, it in made))[0] / 2**shares.FRACTION_BITS
        )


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
    assert "at least 2 sites" in coordinator.open(1, coordinator.shares(1, ["a"], smallest=0))


def test_one_share_sent_three_times_is_refused(coordinator):
    assert "each counted once" in coordinator.open(2, [coordinator.share("a", 2)] * 3)


def test_two_sites_are_enough_only_if_both_agree(coordinator):
    mixed = [coordinator.share("a", 3, "ab", smallest=2), coordinator.share("b", 3, "ab", smallest=3)]
    assert "at least 3 sites" in coordinator.open(3, mixed)
    assert coordinator.open(3, coordinator.shares(3, "ab", smallest=2)) == 2


def test_a_forged_share_is_refused(coordinator):
    forged = coordinator.share("c", 4, key=new_key())
    assert "signature of c" in coordinator.open(4, [*coordinator.shares(4)[:2], forged])


def test_an_altered_envelope_is_refused(coordinator):
    made = coordinator.shares(5)
    made[0][0].sealed_seed = made[1][0].sealed_seed
    assert "signature of a" in coordinator.open(5, made)


@pytest.mark.parametrize("other", [{"number": 5}, {"number": 6, "question": b"!"}])
def test_a_share_from_another_step_or_question_is_refused(coordinator, other):
    assert "another step" in coordinator.open(
        6, [*coordinator.shares(6)[:2], coordinator.share("c", **other)]
    )


def test_part_of_a_cohort_is_refused(coordinator):
    assert "or cohort" in coordinator.open(7, coordinator.shares(7, "abcd")[:3])


def test_a_site_off_the_roster_is_refused(coordinator):
    evenhand("approve", "e", "--withdraw", "--kit", coordinator.deployment.kit("trustee"))
    assert "Not on its roster: e" in coordinator.open(8, coordinator.shares(8, "abe"))


def test_a_step_has_one_cohort_for_good_and_may_be_retried(coordinator):
    first = coordinator.shares(9)
    assert coordinator.open(9, first) == 3
    coordinator.deployment.kill("trustee")
    coordinator.deployment.start("trustee")
    assert "already opened" in coordinator.open(9, coordinator.shares(9, "abcd"))
    assert "already opened" in coordinator.open(9, coordinator.shares(9))
    assert coordinator.open(9, first[::-1]) == 3
