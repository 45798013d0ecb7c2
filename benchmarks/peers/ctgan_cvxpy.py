"""The peer of planning_peers.py: CTGAN at its defaults for each community, then cvxpy.

It runs in an environment that has ctgan and cvxpy, takes a citywide file, and prints JSON.
"""

import json
import multiprocessing
import os
import sys
import time

import cvxpy as cp
import numpy as np
import pandas as pd
from ctgan import CTGAN

LINE, BUDGET = 30_000, 5e7


def generate(frame: pd.DataFrame) -> dict[str, float]:
    """CTGAN takes no missing values, so it models the residents who have an income figure."""
    start, earners = time.process_time(), frame[["race", "income"]].dropna().clip(lower=0)
    model = CTGAN()
    model.fit(earners, ["race"])
    made = model.sample(10_000)
    need = (LINE - made["income"].clip(lower=0)).clip(lower=0).mean() * len(earners)
    seconds = time.process_time() - start
    return {"need": need, "population": len(frame), "white": (made["race"] == 1).mean(), "seconds": seconds}


def main() -> None:
    names, frames = zip(*pd.read_csv(sys.argv[1]).groupby("community"), strict=True)
    with multiprocessing.get_context("fork").Pool(os.cpu_count()) as pool:
        city = pd.DataFrame(pool.map(generate, frames, chunksize=1), index=names)
    need, people, poor = (
        city["need"].to_numpy() / 1e6,
        city["population"].to_numpy(),
        city["white"].to_numpy() < 0.5,
    )
    grant = cp.Variable(len(need))
    limits = [grant >= 0, grant <= need, cp.sum(grant) == min(BUDGET / 1e6, need.sum())]
    if poor.any() and not poor.all():
        limits.append(cp.sum(grant[~poor]) * people[poor].sum() / people[~poor].sum() <= cp.sum(grant[poor]))
    cp.Problem(cp.Minimize(cp.sum_squares((grant - need) / np.sqrt(need))), limits).solve()
    print(json.dumps(city.to_dict("index")))


if __name__ == "__main__":
    main()
