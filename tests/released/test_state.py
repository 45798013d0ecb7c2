"""Services carry on from state folders of format 1."""

import json
import shutil

import pandas as pd
import pytest

from deployment import Deployment
from evenhand import load_model, load_plan
from evenhand_client.community.ledger import Ledger


@pytest.fixture
def deployment(stored):
    sites, communities = (
        {name: pd.read_csv(stored / f"data/{name}.csv") for name in names}
        for names in (["east", "north", "west"], ["dale", "hill", "port"])
    )
    deployment = Deployment(stored / "deployment", sites, communities)
    shutil.copytree(stored / "state", deployment.folder / "state")
    yield deployment.start()
    deployment.stop()


def test_results_download_and_stopped_jobs_finish(stored, deployment):
    jobs = json.loads(deployment.operator("status", "--json", "--patience", 120).stdout)
    assert [it["state"] for it in jobs] == ["done", "done", "stopped", "done", "stopped"]
    trained, audited, stopped_job, planned, stopped_plan = (it["id"] for it in jobs)

    [sites_copy] = (stored / "state/east/results").iterdir()
    assert deployment.result(trained) == json.loads((sites_copy / "result.json").read_text())
    assert deployment.result(audited)["model"] == load_model(deployment.folder / f"result-{trained}").id
    assert deployment.submit(stored / "stopped-job.toml") == stopped_job
    assert deployment.result(stopped_job)["job"]["seed"] == 1

    deployment.result(planned)
    deployment.operator("submit", stored / "plan.toml", "--out", stored / "again")
    assert load_plan(stored / "again").grants == load_plan(deployment.folder / f"result-{planned}").grants
    assert deployment.submit(stored / "stopped-plan.toml") == stopped_plan
    assert deployment.result(stopped_plan)["spent"] == 5e5
    # Two questions in all. Dale and Hill had answered both, and Port only the first.
    assert [Ledger(deployment.state(name)).spent for name in deployment.communities] == [2, 2, 2]
