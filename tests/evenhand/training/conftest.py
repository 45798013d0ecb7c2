import numpy as np
import pandas as pd
import pytest

import evenhand
from lenders import SETTINGS, applicants

HOSTILE = ["<script>alert(1)</script>", "=1+1"]


def people(rows, seed):
    """Applicants with a column of every kind, missing cells, and groups named to do harm."""
    frame, random = applicants(rows, seed), np.random.default_rng(seed + 100)
    return frame.assign(
        sex=frame["sex"].map({"Male": HOSTILE[0], "Female": HOSTILE[1]}),
        years=frame["years"].where(random.random(rows) > 0.1, -999),
        region=random.choice(["Große Straße", "St. Étienne", "2.5", "7", "unknown", ""], rows),
        joined=pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D"),
        score=np.where(random.random(rows) > 0.1, random.normal(size=rows).round(3), np.nan),
        constant=1,
    )


@pytest.fixture(scope="package")
def sites():
    return {name: people(900, seed) for seed, name in enumerate(["east", "<i>north", "west"])}


@pytest.fixture(scope="package")
def newcomers():
    return people(600, 9)


@pytest.fixture(scope="package")
def run(sites, tmp_path_factory):
    read = evenhand.ReadOptions(missing=("-999", "Unknown"))
    return evenhand.train(sites, out=tmp_path_factory.mktemp("usage") / "run", read=read, **SETTINGS)
