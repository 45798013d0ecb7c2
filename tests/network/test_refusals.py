"""Callers and messages that the coordinator must turn away, all while one job runs and is unharmed."""

import shutil
from datetime import timedelta

import grpc
import numpy as np
import pytest

from city import ward
from deployment import evenhand, eventually
from evenhand.cli.kinds import read_job
from evenhand.provision import provision
from evenhand.remote import Remote
from evenhand_client.site.service import confirmed_trustee
from evenhand_core import shares
from evenhand_core.errors import InputError, RefusedError
from evenhand_core.service.certificates import Authority, load_key
from evenhand_core.service.kit import Kit
from evenhand_core.service.link import Link
from evenhand_core.service.sums import SumsLink
from evenhand_core.training.job import TrainJob
from evenhand_proto.v1 import operator_pb2, sums_pb2
from evenhand_proto.v1.operator_pb2_grpc import OperatorStub
from evenhand_proto.v1.sums_pb2_grpc import SumsStub
from lenders import three_sites

Code = grpc.StatusCode


@pytest.fixture(scope="module", autouse=True)
def job_id(shared):
    """The job waits for west through every test here, and must then end as if nothing had happened."""
    job_id = shared.held_job()
    shared.until(job_id, lambda status: status.waiting_for == ["west"])
    yield job_id
    shared.clear_faults()
    assert shared.remote.result(job_id) == shared.undisturbed


@pytest.fixture(autouse=True)
def the_job_carries_on(shared, job_id):
    yield
    assert shared.remote.watch(operator_pb2.JobStatus(id=job_id)).waiting_for == ["west"]


def refusal(call, request):
    with pytest.raises(grpc.RpcError) as refused:
        call(request, timeout=60)
    return refused.value.code(), refused.value.details()


def hello(shared, key=None, certificate=None):
    authority = (shared.kit("east") / "ca.pem").read_bytes()
    credentials = grpc.ssl_channel_credentials(authority, key, certificate)
    with grpc.secure_channel(shared.addresses["coordinator"], credentials) as channel:
        return OperatorStub(channel).Hello(operator_pb2.HelloRequest(), timeout=60)


def reissued(shared, name, role, lifetime):
    """A member's own key, with a new certificate from the federation's authority."""
    folder, key = shared.kit("authority"), (shared.kit(name) / "key.pem").read_bytes()
    authority = Authority(load_key((folder / "key.pem").read_bytes()), (folder / "ca.pem").read_bytes())
    return key, authority.issue(name, role, load_key(key).public_key(), lifetime)


def test_an_expired_certificate(shared, tmp_path):
    assert hello(shared, *reissued(shared, "east", "client", timedelta(minutes=30))).name == "east"
    key, expired = reissued(shared, "east", "client", timedelta(minutes=-30))
    with pytest.raises(grpc.RpcError):
        hello(shared, key, expired)
    kit = shutil.copytree(shared.kit("east"), tmp_path / "kit")
    (kit / "cert.pem").write_bytes(expired)
    assert "provision --renew east" in evenhand("health", "--kit", kit, expect=5).stderr


def test_a_certificate_that_expires_on_an_open_connection(shared, tmp_path):
    kit = shutil.copytree(shared.kit("east"), tmp_path / "kit")
    (kit / "cert.pem").write_bytes(reissued(shared, "east", "client", timedelta(seconds=8))[1])
    with Link(Kit.open(kit), "coordinator", patience=0) as link:
        assert Remote(link).hello().name == "east"
        eventually(lambda: link.kit.identity.expired)
        with pytest.raises(RefusedError, match="east has expired"):
            Remote(link).hello()


def test_a_revoked_certificate_even_on_an_open_connection(shared, tmp_path):
    file = tmp_path / "federation.toml"
    file.write_text((shared.folder / "federation.toml").read_text() + 'operators = ["operator", "deputy"]\n')
    provision(file, shared.folder / "kits")
    old = shutil.copytree(shared.kit("deputy"), tmp_path / "deputy")
    with Link(Kit.open(old), "coordinator", patience=0) as link:
        assert Remote(link).jobs()
        provision(file, shared.folder / "kits", revoke=["deputy"])
        with pytest.raises(RefusedError, match="deputy was revoked"):
            Remote(link).jobs()
    provision(file, shared.folder / "kits", renew=["deputy"])
    evenhand("status", "--kit", shared.kit("deputy"))
    assert "was revoked" in evenhand("status", "--kit", old, expect=5).stderr


def test_a_certificate_of_another_federation(shared, tmp_path):
    provision(shared.folder / "federation.toml", tmp_path / "kits")
    foreign = tmp_path / "kits/operator"
    with pytest.raises(grpc.RpcError):
        hello(shared, (foreign / "key.pem").read_bytes(), (foreign / "cert.pem").read_bytes())
    assert "another federation" in evenhand("status", "--kit", foreign, "--patience", 0, expect=5).stderr


def test_a_planner_cannot_pose_as_the_coordinator_on_the_same_host(deploy):
    deployment = deploy(three_sites(50), {"hill": ward(200, 0.5, 30_000)}).start("planner")
    with Link(Kit.open(deployment.kit("operator")), "planner", patience=120) as link:
        assert Remote(link).hello().name == "operator"
    misled = Kit.open(deployment.kit("operator"), address=deployment.addresses["planner"])
    with (
        Link(misled, "coordinator", patience=0) as link,
        pytest.raises(RefusedError, match="shows the certificate of a planner"),
    ):
        Remote(link).hello()


def test_no_certificate_and_no_tls(shared):
    with pytest.raises(grpc.RpcError):
        hello(shared)
    with grpc.insecure_channel(shared.addresses["coordinator"]) as channel:
        assert refusal(OperatorStub(channel).Hello, operator_pb2.HelloRequest())[0] == Code.UNAVAILABLE


CALLS = {
    "Operator/Submit": "operator",
    "Operator/List": "operator",
    "Operator/Watch": "operator",
    "Operator/Cancel": "operator",
    "Operator/Download": "operator",
    "Sums/NextStep": "east",
    "Sums/SendShare": "east",
    "Sums/NextUnmasking": "trustee",
    "Sums/SendMaskTotal": "trustee",
    "Sums/Decline": "east trustee",
}


@pytest.mark.parametrize("caller", ["operator", "east", "trustee", "coordinator"])
def test_a_wrong_role(shared, caller):
    channel = shared.link(caller).channel
    for method in (method for method, allowed in CALLS.items() if caller not in allowed):
        code, details = refusal(channel.unary_unary(f"/evenhand.v1.{method}"), b"")
        assert code == Code.PERMISSION_DENIED and "this call is for the role" in details


def test_a_role_that_the_members_list_does_not_give(shared):
    with pytest.raises(grpc.RpcError, match="PERMISSION_DENIED"):
        hello(shared, *reissued(shared, "east", "operator", timedelta(days=1)))


@pytest.fixture(scope="module")
def step(shared, job_id):
    return SumsLink(shared.link("west"), TrainJob.features_known()).next_step()


def part(shared, step, signer="west", site="west", **changes):
    """A whole share of zeros, which would spoil the model if it were counted."""
    kit, binding = Kit.open(shared.kit(signer)), shares.binding_of(step)
    binding.MergeFrom(sums_pb2.Binding(**changes))
    terms = sums_pb2.SeedTerms(run=step.id.run, site=site, cohort_digest=binding.cohort_digest)
    seed = shares.new_seed()
    envelope = shares.seal(seed, terms, load_key(kit.read("key.pem")), confirmed_trustee(kit))
    words = shares.share(np.zeros(step.length), binding, seed)
    return sums_pb2.SharePart(binding=binding, envelope=envelope, words=words.tobytes())


def send(shared, *parts):
    stub = SumsStub(shared.link("west").channel)
    return refusal(lambda request, timeout: list(stub.SendShare(request, timeout=timeout)), iter(parts))


def test_a_site_posing_as_another(shared, step):
    assert send(shared, part(shared, step, site="east")) == (
        Code.PERMISSION_DENIED,
        "The envelope was not made by west for this run.",
    )
    assert send(shared, part(shared, step, signer="east")) == (
        Code.PERMISSION_DENIED,
        "An envelope does not carry the signature of west's approved key.",
    )
    # East has already answered, so what it sends or declines in west's place is dropped.
    east, posing = SumsStub(shared.link("east").channel), part(shared, step, signer="east")
    posing.poll.runs.append("ended")  # So that the reply comes at once.
    assert [it.ended_runs for it in east.SendShare(iter([posing]), timeout=60)] == [["ended"]]
    east.Decline(sums_pb2.Refusal(step=step.id, exit_code=1, message="west"), timeout=60)


def test_a_share_for_another_question(shared, step):
    assert send(shared, part(shared, step, question_digest=bytes(32)))[0] == Code.PERMISSION_DENIED


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda words: words[:-8], "shorter"),
        (lambda words: words + bytes(8), "longer"),
    ],
    ids=["short", "long"],
)
def test_a_spoiled_share(shared, step, spoil, cause):
    share = part(shared, step)
    share.words = spoil(share.words)
    code, details = send(shared, share)
    assert code == Code.INVALID_ARGUMENT and cause in details


def test_an_oversized_message(shared, step):
    share = part(shared, step)
    share.words = bytes(5 << 20)
    assert send(shared, share)[0] == Code.RESOURCE_EXHAUSTED


@pytest.mark.parametrize(("caller", "method"), [("west", "Sums/SendShare"), ("operator", "Operator/Submit")])
def test_bytes_that_are_no_message(shared, caller, method):
    call = shared.link(caller).channel.unary_unary(f"/evenhand.v1.{method}")
    assert refusal(call, b"\xff" * 64)[0] == Code.INTERNAL


def test_a_share_without_an_envelope(shared, step):
    assert send(shared, sums_pb2.SharePart(binding=shares.binding_of(step)))[0] == Code.PERMISSION_DENIED


def test_jobs_that_make_no_sense(shared):
    sound, remote = read_job(shared.job()).train, Remote(shared.link("operator", patience=0))
    knots = {"columns": [{"values": [1.0]}, {"values": [1.0]}]}
    for fields in (
        {},
        {"train": {}},
        {"plan": {}},
        {"audit": {"job": sound}},
        {"audit": {"job": sound, "knots": knots, "weights": b"odd"}},
        {"audit": {"job": sound, "knots": knots}},
    ):
        with pytest.raises(InputError):
            remote.submit(operator_pb2.Job(**fields))
