"""Private jobs, monitoring and a site's page, through real services."""

import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from browser import accessibility_faults, opened
from deployment import evenhand
from evenhand import load_model
from evenhand_core.errors import StoppedError
from evenhand_core.files import state_home
from lenders import OPTIONS, applicants, three_sites, write_sites
from network.federation import Federation

PRIVATE = {"family": "scorecard", "epsilon": 4}
OPEN_TO_PRIVATE_JOBS = {"require_privacy": True, "private_jobs_need_consent": False, "max_epsilon": 6}


def spent(state):
    with closing(sqlite3.connect(state / "ledger.sqlite")) as ledger:
        return ledger.execute("SELECT total(epsilon) FROM releases").fetchone()[0]


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    with Federation(tmp_path_factory.mktemp("private"), three_sites(1500)) as federation:
        federation.job()
        with federation.data("north").open("a") as file:
            file.write("lots,3,clerk,hill,Male,perhaps\nnot even a row\n")
        yield federation.start()


def test_a_private_job_needs_consent_unless_the_policy_waives_it_and_spends_once_up_to_the_cap(private):
    job_id = private.queue(**PRIVATE)
    private.until(job_id, lambda it: len(it.waiting_for_consent) == 3)
    private.set_fault("west", "noisy_decisions", "hold")
    for site in private.sites:
        private.set_policy(site, **OPEN_TO_PRIVATE_JOBS)
    private.await_fault("west")
    private.clear_faults()
    private.kill("east", "coordinator")
    private.start("east", "coordinator")
    result = private.remote.result(job_id)
    totals = [spent(private.state(site)) for site in private.sites]
    assert all(3.99 < it <= 4 for it in totals)

    # Another job with the same questions gets the same noise, for nothing.
    again = private.train(**PRIVATE, wait_seconds=500)
    assert {it: again[it] for it in again if it != "result.json"} == {
        it: result[it] for it in result if it != "result.json"
    }
    assert [spent(private.state(site)) for site in private.sites] == totals
    with pytest.raises(StoppedError, match="would pass its privacy cap"):
        private.train(**PRIVATE | {"epsilon": 3})
    with pytest.raises(StoppedError, match="require_privacy = true"):
        private.train(family="scorecard")
    assert [spent(private.state(site)) for site in private.sites] == totals


def test_a_federation_monitors_new_rows_without_labels_and_each_site_has_its_page(federation, tmp_path):
    job_id = federation.queue()
    federation.operator("download", job_id, "--out", tmp_path / "run")
    [received] = (federation.state("east") / "results").glob(f"{job_id}*")
    with opened(received / "site.html") as page:
        own = json.loads((received / "site.json").read_text())
        text = page.inner_text("main")
        assert job_id in text and own["received"] in text and "Was joining worth it?" in text
        assert f"{own['alone']['held']['balanced_accuracy']:.1%}" in text
        assert not accessibility_faults(page)

    new = {
        name: applicants(400, seed).drop(columns="repaid") for seed, name in enumerate(federation.sites, 5)
    }
    write_sites(federation.folder / "data", new)
    by_region = ["--sensitive", "region"]
    for site in new:
        evenhand(
            "consent",
            tmp_path / "run",
            *by_region,
            "--kit",
            federation.kit(site),
            "--data",
            federation.data(site),
        )
    found = json.loads(federation.operator("audit", tmp_path / "run", *by_region, "--json").stdout)
    pooled = load_model(tmp_path / "run").audit(pd.concat(new.values()), sensitive="region")
    assert found["figures"] is None and found["selection"]["gap"] == pytest.approx(pooled.selection.gap)
    assert found["drift"] == pooled.drift.model_dump()


def test_a_local_run_drafts_within_the_budget_and_repeats_for_nothing(tmp_path):
    sites = write_sites(tmp_path, {f"private-{name}": it for name, it in three_sites(1500).items()})
    command = ["train", *sites, *OPTIONS[:6], "--family", "scorecard", "--epsilon", 4, "--method", "fedavg"]
    first, second = (json.loads(evenhand(*command, "--out", tmp_path / out, "--json").stdout) for out in "ab")
    assert first == second and first["job"]["drafted_privately"]
    assert [spent(it) for it in (state_home() / "sites").iterdir()] == pytest.approx([4] * 3, abs=0.01)
