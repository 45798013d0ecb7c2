"""Sums with and without one site give it away, so only a site's owner can allow another cohort."""

import json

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
        yield federation.start()


@pytest.fixture
def four(running):
    """Four sites whose owners have consented to nothing."""
    yield running
    for job in running.remote.jobs():
        running.remote.cancel(job.id)
    for consent in running.folder.glob("kits/*/consent-*"):
        consent.unlink()
    running.clear_faults()
    for site in FOUR:
        running.set_policy(site)
        if site not in running.processes:
            running.restart(site)


def job_of(four, sites, **settings):
    return four.job(method="fedavg", sites=sites, **settings)


def cohort_of(files):
    return json.loads(files["result.json"])["job"]["sites"]


@pytest.mark.parametrize(("first", "second"), [(THREE, FOUR), (FOUR, THREE)], ids=["more", "fewer"])
def test_another_cohort_needs_every_owners_consent(four, first, second):
    four.consent(job_of(four, first))
    job_id = four.queue(method="fedavg", sites=second)
    four.until(job_id, lambda status: status.waiting_for_consent == second)  # Even a newcomer waits.
    assert not any(it["event"] == "sent a share" for site in FOUR for it in four.audit(site, job_id))

    four.consent(job_of(four, second), [site for site in second if site != "west"])
    four.until(job_id, lambda status: status.waiting_for == status.waiting_for_consent == ["west"])
    places = ["--kit", four.kit("west"), "--data", four.data("west")]
    assert "differ only by south" in evenhand("consent", job_of(four, second), *places).stdout
    assert cohort_of(four.remote.result(job_id)) == second


def test_the_cohort_settings_of_an_older_policy_are_read_and_allow_nothing(four):
    four.consent(job_of(four, FOUR))
    four.set_policy("east", approved_cohorts=[THREE], cohort_may_change=True)
    job_id = four.queue(method="fedavg", sites=THREE)
    four.until(job_id, lambda status: status.waiting_for_consent == THREE)


def test_a_run_goes_on_without_a_lost_site_only_with_consent(four):
    settings = {"method": "fedavg", "wait_seconds": 4, "continue_without_lost_sites": True}
    four.consent(job_of(four, FOUR))
    four.train(method="fedavg")  # Everyone is connected before the short wait applies.
    job_id = four.held_job(**settings)
    with_south = four.stored_sums()
    four.kill("south")
    with pytest.raises(StoppedError, match=r"No answer from south\. No consent from east, north, west"):
        four.remote.result(job_id)
    assert with_south and not four.still_stored("coordinator", with_south)  # Their run was replaced.

    four.consent(job_of(four, THREE))
    assert four.queue(**settings) == job_id
    files = four.remote.result(job_id)
    result = json.loads(files["result.json"])
    assert (result["lost_sites"], cohort_of(files)) == (["south"], THREE)
    assert "The run went on without south." in result["notes"]
    assert files.keys() == four.train(method="fedavg", sites=THREE).keys()  # Named by their content.


def test_two_sites_are_summed_only_if_both_agree(four):
    pair = ["east", "west"]
    for site in pair:
        four.set_policy(site, smallest_cohort=2)
    four.consent(job_of(four, pair))
    four.set_policy("west")
    with pytest.raises(StoppedError, match=r"Declined by west: Its policy\.toml needs 3 sites"):
        four.train(method="fedavg", sites=pair)
    four.set_policy("west", smallest_cohort=2)
    assert cohort_of(four.train(method="fedavg", sites=pair)) == pair
