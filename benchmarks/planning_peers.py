"""Planning beside CTGAN and cvxpy, for speed.py. Both sides use every core, one thread a process."""

import json
import tempfile
import time
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from evenhand import allocate
from evenhand_core.planning.job import Question
from measuring import compared, timed
from planning_data import ACS, acs_communities, held_out, plan_command, true_need, write_city
from planning_quality import release

PEER = Path(__file__).parent / "peers/ctgan_cvxpy.py"


def front_seconds(size: int = 100_000) -> tuple[float, float]:
    """Time a whole `allocate` call, and cvxpy on as many points as the plan's own front has.

    cvxpy's time is scaled up from three points, which must agree with the plan's.
    """
    random = np.random.default_rng(0)
    people, poor = random.integers(500, 5000, size), random.random(size) < 0.4
    need = (people * random.uniform(500, 9000, size) * np.where(poor, 0.7, 1)).round(2)
    table = pd.DataFrame(
        {"community": range(size), "population": people, "need": need, "disadvantaged": poor}
    )
    budget, start = round(need.sum() / 5), time.perf_counter()
    front = allocate(table, budget=budget).result.front
    ours = time.perf_counter() - start

    need, grant, max_gap = need / 1e6, cp.Variable(size), cp.Parameter()  # Money is in millions.
    gap = cp.sum(grant[~poor]) - cp.sum(grant[poor]) * people[~poor].sum() / people[poor].sum()
    limits = [grant >= 0, grant <= need, cp.sum(grant) == budget / 1e6, gap <= max_gap]
    problem, seconds = cp.Problem(cp.Minimize(cp.sum_squares((grant - need) / np.sqrt(need))), limits), []
    for point in front[::15]:  # The first solve also compiles the problem, and is not counted.
        max_gap.value, start = point.gap * people[~poor].sum() / 1e6, time.perf_counter()
        miss = problem.solve(cp.CLARABEL) * 1e6 / size
        seconds.append(time.perf_counter() - start)
        assert abs(miss / point.miss - 1) < 1e-5
    return ours, float(np.mean(seconds[1:])) * len(front)


def planning_rows(folder: Path, python: Path, repeats: int) -> list[list[str]]:
    threadpool_limits(1)
    communities = acs_communities(folder)
    three = dict(list(held_out(communities).items())[:3])
    walls, errors, seconds = [], [], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as scratch:
            city = write_city(Path(scratch, "city.csv"), communities)
            own, peer = timed(plan_command(city, Path(scratch, "plan"))), timed([python, PEER, city])
        walls.append((own.seconds, peer.seconds))
        ours, theirs = [release(*it, Question(**ACS)) for it in three.items()], json.loads(peer.output)
        our_error = np.mean([abs(it.found.need / it.truth.need - 1) for it in ours])
        errors.append(
            (our_error, np.mean([abs(theirs[it]["need"] / true_need(three[it]) - 1) for it in three]))
        )
        seconds.append(
            (np.mean([it.seconds for it in ours]), np.mean([theirs[it]["seconds"] for it in three]))
        )
    return [
        compared("Need error on three communities: ours at ε = 1, CTGAN's with no privacy", errors, "{:.1%}"),
        compared("CPU time for each of those generators", seconds, "{:.1f} s"),
        compared("Cold `plan` for 20 communities, against CTGAN then cvxpy", walls, "{:.1f} s"),
        compared(
            "`allocate` for 100,000 communities, against cvxpy on its 51-point front",
            [front_seconds() for _ in walls],
            "{:.3g} s",
        ),
    ]
