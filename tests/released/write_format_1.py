"""Writes the folder format-1 with the release that stored it. From a checkout of commit 4db3464:

    PYTHONPATH=tests python path/to/write_format_1.py OUT

All rows are made up. The kits are thrown away, so that no key is kept.
"""

import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from deployment import Deployment, evenhand
from lenders import OPTIONS, applicants, write_sites

RESIDENTS = {"income": "income", "poverty_line": 30_000, "sensitive": "race", "advantaged": ["White"]}


def site(seed):
    rows = applicants(300, seed).drop(columns="region")
    return rows.assign(years=rows["years"].where(rows.index % 7 > 0, -999))


def community(seed):
    random = np.random.default_rng(seed)
    race = np.where(random.random(400) < (0.2, 0.8, 0.7)[seed], "White", "Black")
    return pd.DataFrame({"income": random.lognormal(10 + seed / 4, 0.8, 400).astype(int), "race": race})


def write_local(out, sites, communities):
    files, towns = write_sites(out / "data", sites), write_sites(out / "data", communities)
    [newcomers] = write_sites(out / "data", {"newcomers": site(9)})
    evenhand("train", *files, *OPTIONS, "--missing", "-999", "--out", out / "run")
    evenhand("predict", out / "run", newcomers, "--out", out / "decisions.csv")
    job = {"kind": "plan", "residents": RESIDENTS, "allocation": {"budget": 1e6, "max_gap_per_resident": 0}}
    (out / "plan.toml").write_text(tomli_w.dumps(job))
    evenhand("plan", *towns, "--job", out / "plan.toml", "--out", out / "plan")
    evenhand("allocate", out / "plan", "--budget", "2.5e6", "--floor", "6e5", "--out", out / "larger-plan")
    shutil.copytree(Path(os.environ["XDG_STATE_HOME"], "evenhand/communities"), out / "local-communities")


def write_services(out, deployment):
    """Each hub ends with a finished job and a stopped one, and the coordinator with an audit too."""
    deployment.start()
    deployment.operator("submit", deployment.job(method="fedavg"), "--out", deployment.folder / "run")
    deployment.operator("audit", deployment.folder / "run")
    deployment.operator("submit", out / "plan.toml", "--out", deployment.folder / "plan")
    deployment.kill("west", "port")
    shutil.copy(deployment.job(seed=1, wait_seconds=20), out / "stopped-job.toml")
    job = {"residents": RESIDENTS | {"poverty_line": 25_000}, "allocation": {"budget": 5e5}}
    (out / "stopped-plan.toml").write_text(tomli_w.dumps({"kind": "plan", "wait_seconds": 20} | job))
    for job_id in [deployment.submit(out / name) for name in ("stopped-job.toml", "stopped-plan.toml")]:
        deployment.operator("download", job_id, "--out", deployment.folder / "never", expect=4)
    deployment.stop()
    shutil.copytree(deployment.folder / "state", out / "state")


def shrink(out):
    """Drop the databases' free pages and the pages for people. Ledgers stay as a kill left them."""
    for path in out.rglob("*.sqlite"):
        if path.name != "ledger.sqlite":
            with closing(sqlite3.connect(path)) as database:
                database.execute("VACUUM")
    for pattern in ("*.html", "*-shm", "lock"):
        for path in out.rglob(pattern):
            path.unlink()


if __name__ == "__main__":
    out = Path(sys.argv[1])
    sites = {name: site(seed) for seed, name in enumerate(["east", "north", "west"])}
    communities = {name: community(seed) for seed, name in enumerate(["dale", "hill", "port"])}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        write_local(out, sites, communities)
        write_services(out, Deployment(Path(scratch, "deployment"), sites, communities))
    shrink(out)
