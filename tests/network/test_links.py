"""Large messages, and links that are cut, slow or idle."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from deployment import evenhand, eventually
from evenhand.cli.kinds import read_job
from evenhand.remote import Remote
from evenhand_core.errors import InputError, RefusedError
from evenhand_core.service.link import CALL_SECONDS
from evenhand_proto.v1.operator_pb2 import Job
from lenders import applicants
from network.proxy import Proxy

IDLE_SECONDS = 45  # With its default settings, gRPC hangs up at the fourth keepalive, after 40 s.


@pytest.fixture(scope="module", autouse=True)
def idle(shared):
    """A link that falls idle before this module's first test, so that its last need not wait long."""
    proxy = Proxy(shared.addresses["coordinator"])
    remote = Remote(shared.link("operator", via=proxy.address))
    remote.hello()
    yield proxy, remote, time.monotonic()
    proxy.close()


@pytest.fixture(scope="module", autouse=True)
def stalled(shared):
    """A call on a link that falls silent before this module's first test, as the idle one does."""
    proxy = Proxy(shared.addresses["coordinator"])
    remote = Remote(shared.link("operator", via=proxy.address), answer_seconds=CALL_SECONDS)
    remote.hello()
    proxy.stall()
    with closing(proxy), ThreadPoolExecutor() as background:
        yield proxy, background.submit(remote.hello), time.monotonic()
        proxy.cut()


def with_columns(job, *columns):
    """The job with more columns, which nothing has checked."""
    fields = json.loads(job.train.json)
    return Job(train={"json": json.dumps(fields | {"columns": [*fields["columns"], *columns]})})


def wide_job(federation):
    """Widens every site's file, and returns a job whose model has over 600,000 weights."""
    job, extra = read_job(federation.job(method="fedavg")), [f"x{number}" for number in range(280)]
    for seed, site in enumerate(federation.sites):
        noise = pd.DataFrame(np.random.default_rng(seed).integers(0, 2, (100, len(extra))), columns=extra)
        applicants(100, seed).join(noise).to_csv(federation.data(site), index=False)
    codes = {"name": "x0", "kind": "category", "categories": list(map(str, range(9_900)))}
    return with_columns(job, codes, *({"name": name, "kind": "number"} for name in extra[1:]))


@pytest.mark.slow
def test_a_vector_past_4_mib_is_sent_and_counted_once_however_often_it_is_cut(federation):
    job, proxy = wide_job(federation), federation.proxies["north"]
    federation.consent(job)

    def sums_to_the_first_update():
        federation.set_fault("west", "conformity", "hold")
        job_id = federation.remote.submit(job).id
        federation.await_fault("west")
        return job_id, federation.stored_sums()

    job_id, uncut = sums_to_the_first_update()
    federation.remote.cancel(job_id)
    proxy.upload_limits = [100_000, 2_000_000, 4_500_000]
    job_id, cut = sums_to_the_first_update()
    assert proxy.upload_cuts == 3 and len(cut) > 100 and cut == uncut
    federation.clear_faults()
    assert json.loads(federation.remote.result(job_id)["result.json"])["models"]
    largest = max(federation.audit("north", job_id), key=lambda it: it.get("values", 0))
    assert largest["values"] > 600_000 and largest["bytes"] > 4 << 20


@pytest.mark.slow
def test_megabytes_pass_both_ways_at_one_megabit_without_a_new_connection(federation):
    extra = [f"x{number}" for number in range(480)]
    for seed, site in enumerate(federation.sites):
        noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(100, 480)).round(2), columns=extra)
        applicants(100, seed).join(noise).to_csv(federation.data(site), index=False)
    job = with_columns(read_job(federation.job()), *({"name": it, "kind": "number"} for it in extra))
    federation.consent(job)
    proxy = federation.proxies["north"]
    proxy.rate, links = 125_000, proxy.links
    job_id = federation.remote.submit(job).id
    eventually(
        lambda: any(job_id in it["run"] for it in federation.events("trustee", "opening")), 200, pause=1
    )
    assert federation.audit("north", job_id)[1]["bytes"] > 3_500_000 and proxy.links == links
    proxy.rate = None


def test_past_the_limits_a_job_is_refused_before_any_site_is_asked(federation):
    job, asked = read_job(federation.job()), federation.audit("east")
    column = {"name": "code", "kind": "category"}
    with pytest.raises(InputError, match="over 10,000 categories in all, which is the limit"):
        federation.remote.submit(with_columns(job, column | {"categories": list(range(10_001))}))
    with pytest.raises(RefusedError, match="larger than max"):
        federation.remote.submit(with_columns(job, column | {"categories": ["x" * (4 << 20)]}))
    assert federation.audit("east") == asked


def test_a_run_outlasts_a_proxy_that_cuts_idle_links_during_a_long_step(federation):
    operator = Proxy(federation.addresses["coordinator"])
    proxies = [operator, *federation.proxies.values()]
    for proxy in proxies:
        proxy.idle_limit, proxy.idle_cuts = 2, 0
    federation.set_fault("west", "train", "slow")
    # The operator's patience is for a silent coordinator, so cut waits must not use it up.
    remote = Remote(federation.link("operator", patience=1, via=operator.address))
    assert remote.result(federation.queue()) == federation.undisturbed
    assert all(proxy.idle_cuts for proxy in proxies)
    operator.close()


def test_a_name_that_the_certificate_lacks_is_explained(federation):
    port = federation.addresses["coordinator"].split(":")[1]
    places = ["--kit", federation.kit("east"), "--data", federation.data("east"), "--job", federation.job()]
    told = evenhand("check", *places, "--address", f"localhost:{port}", expect=5).stdout
    assert "certificate says '127.0.0.1', but this kit dials 'localhost'" in told
    assert "put 'localhost' in federation.toml" in told


def test_a_long_idle_link_is_kept(idle):
    proxy, remote, since = idle
    time.sleep(max(0, since + IDLE_SECONDS - time.monotonic()))
    assert remote.hello().name == "operator"
    assert proxy.links == 1


def test_a_link_that_silently_drops_everything_is_replaced(stalled):
    proxy, greeting, since = stalled
    assert greeting.result(max(0, since + 120 - time.monotonic())).name == "operator"
    assert proxy.links == 2
