"""Sums with and without one site give it away, so only a site's owner can allow another cohort."""

import json
import shutil

import pytest

from deployment import evenhand
from evenhand_core.errors import StoppedError
from lenders import applicants, three_sites
from network.federation import Federation

THREE = ["east", "north", "west"]
FOUR = ["east", "north", "south", "west"]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    sites = three_sites(300) | {"south": applicants(300, 3)}
    with Federation(tmp_path_factory.mktemp("four"), sites) as federation:
        yield federation.start("coordinator", "trustee")


@pytest.fixture
def four(running):
    """Four sites that have never taken part in anything."""
    for site in FOUR:
        running.set_policy(site)
    running.restart(*FOUR)
    yield running
    for job in running.remote.jobs():
        running.remote.cancel(job.id)
    running.kill(*(site for site in FOUR if site in running.processes))
    for site in FOUR:
        shutil.rmtree(running.state(site))


def cohort_of(files):
    return json.loads(files["result.json"])["job"]["sites"]


@pytest.mark.parametrize(("first", "second"), [(THREE, FOUR), (FOUR, THREE)], ids=["more", "fewer"])
def test_another_cohort_needs_every_owners_consent(four, first, second):
    four.train(method="fedavg", sites=first)
    job_id = four.queue(method="fedavg", sites=second)
    with pytest.raises(StoppedError, match="another set of sites"):
        four.remote.result(job_id)
    assert not any(it["event"] == "sent a share" for site in THREE for it in four.audit(site, job_id))

    four.restart(*THREE)  # So that no late refusal of the first attempt stops the second.
    four.set_policy("east", approved_cohorts=[second])
    four.set_policy("north", cohort_may_change=True)
    with pytest.raises(StoppedError, match=r"Declined by west: .* approved_cohorts"):
        four.train(method="fedavg", sites=second)
    places = ["--kit", four.kit("west"), "--data", four.data("west"), "--state", four.state("west")]
    assert "approved_cohorts" in evenhand("check", *places, "--job", four.job(sites=second), expect=5).stdout

    four.set_policy("west", approved_cohorts=[second])
    assert four.queue(method="fedavg", sites=second) == job_id
    assert cohort_of(four.remote.result(job_id)) == second


def test_a_run_goes_on_without_a_lost_site_only_with_consent(four):
    settings = {"method": "fedavg", "wait_seconds": 5, "continue_without_lost_sites": True}
    four.train(method="fedavg")  # Everyone is connected before the short wait applies.
    job_id = four.held_job(**settings)
    four.kill("south")
    with pytest.raises(StoppedError, match=r"No answer from south\. Declined by .* another set of sites"):
        four.remote.result(job_id)

    four.restart(*THREE)
    for site in THREE:
        four.set_policy(site, approved_cohorts=[THREE])
    assert four.queue(**settings) == job_id
    files = four.remote.result(job_id)
    result = json.loads(files["result.json"])
    assert (result["lost_sites"], cohort_of(files)) == (["south"], THREE)
    assert "The run went on without south." in result["notes"]
    assert files.keys() == four.train(method="fedavg", sites=THREE).keys()  # Named by their content.


def test_two_sites_are_summed_only_if_both_agree(four):
    pair = ["east", "west"]
    four.set_policy("east", smallest_cohort=2)
    with pytest.raises(StoppedError, match=r"Declined by west: Its policy\.toml needs 3 sites"):
        four.train(method="fedavg", sites=pair)
    four.set_policy("west", smallest_cohort=2)
    assert cohort_of(four.train(method="fedavg", sites=pair)) == pair
