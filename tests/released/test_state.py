"""Services carry on from state folders of format 1."""

import json
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from deployment import Deployment
from evenhand import load_model, load_plan
from evenhand_client.community.ledger import Ledger
from evenhand_client.site.memory import Memory
from evenhand_server.journal import Journal
from network.federation import telling_pieces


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


@pytest.mark.parametrize(
    ("file", "query", "opener"),
    [
        ("coordinator/journal.sqlite", "SELECT total FROM steps", Journal),
        ("east/site.sqlite", "SELECT words FROM runs", Memory),
    ],
    ids=["sums", "shares"],
)
def test_what_the_first_protocol_left_is_erased_even_from_free_pages(stored, file, query, opener):
    path, left = stored / "state" / file, b"left in a free page " * 2000
    with closing(sqlite3.connect(path)) as database:
        pieces = telling_pieces(content for (content,) in database.execute(query) if content)
        database.executescript(
            f"PRAGMA secure_delete = OFF; CREATE TABLE old AS SELECT x'{left.hex()}'; DROP TABLE old"
        )
    assert left[:100] in path.read_bytes()
    opener(path.parent)
    everything = b"".join(it.read_bytes() for it in path.parent.glob(f"{path.name}*"))
    assert not any(piece in everything for piece in [*pieces, left[:100]])


def test_results_download_and_stopped_jobs_finish(stored, deployment):
    jobs = json.loads(deployment.operator("status", "--json", "--patience", 120).stdout)
    assert [it["state"] for it in jobs] == ["done", "done", "stopped", "done", "stopped"]
    trained, audited, stopped_job, planned, stopped_plan = (it["id"] for it in jobs)

    [sites_copy] = (stored / "state/east/results").iterdir()
    assert deployment.result(trained) == json.loads((sites_copy / "result.json").read_text())
    model_id = load_model(deployment.folder / f"result-{trained}").id
    assert deployment.result(audited)["model"] == model_id

    # The sites hold that model, under an ID that is not its digest. Consent to its job covers its audit.
    (its_job := stored / "job.toml").write_text(
        'method = "fedavg"\n' + (stored / "stopped-job.toml").read_text()
    )
    deployment.consent(its_job)
    audit = deployment.operator("audit", deployment.folder / f"result-{trained}", "--json")
    assert json.loads(audit.stdout)["model"] == model_id

    deployment.consent(stored / "stopped-job.toml")
    assert deployment.submit(stored / "stopped-job.toml") == stopped_job
    assert deployment.result(stopped_job)["job"]["seed"] == 1

    deployment.result(planned)
    deployment.operator("submit", stored / "plan.toml", "--out", stored / "again")
    assert load_plan(stored / "again").grants == load_plan(deployment.folder / f"result-{planned}").grants
    assert deployment.submit(stored / "stopped-plan.toml") == stopped_plan
    assert deployment.result(stopped_plan)["spent"] == 5e5
    # Two questions in all. Dale and Hill had answered both, and Port only the first.
    assert [Ledger(deployment.state(name)).spent for name in deployment.communities] == [2, 2, 2]
