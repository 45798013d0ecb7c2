"""Time and memory as plans grow: python benchmarks/planning_scale.py DATA_FOLDER

Memory is the peak proportional set size, which counts a page that forked processes share once.
"""

import resource
import sys
import tempfile
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from measuring import EVENHAND, print_markdown, timed
from planning_data import acs_communities, plan_command, write_city

SIZES = ((20, 1_400), (200, 1_400), (20, 14_000), (20, 140_000))


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(work: str, command: list[object], state: Path) -> list[object]:
    before = children_cpu()
    done = timed(command, watch=True, XDG_STATE_HOME=str(state))
    # The command starts the launcher, which forks the planner and then the communities.
    sizes = [it.proportional for it in done.processes]
    peaks = [sizes[0], sum(sizes[2:3]), max(sizes[3:], default=0), done.together]
    return [
        work,
        f"{done.seconds:.1f}",
        f"{children_cpu() - before:.1f}",
        *(f"{peak:,.0f}" if peak else "" for peak in peaks),
    ]


def main(folder: Path) -> None:
    real, rows = list(acs_communities(folder).values()), []
    allocate = [*EVENHAND, "allocate"]
    for count, residents in SIZES:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            sampled = {
                f"c{index}": frame.sample(residents, replace=True, random_state=index)
                for index, frame in zip(range(count), cycle(real))
            }
            city = write_city(scratch / "city.csv", sampled)
            rows.append(
                measure(
                    f"`plan`, {count} × {residents:,} residents", plan_command(city, scratch / "a"), scratch
                )
            )
            if residents == SIZES[0][1]:
                rows.append(measure("The same again", plan_command(city, scratch / "b"), scratch))
                command = [*allocate, scratch / "a", "--budget", "2e7", "--out", scratch / "c"]
                rows.append(measure("`allocate` on that plan", command, scratch))
    with tempfile.TemporaryDirectory() as name:
        scratch, random, count = Path(name), np.random.default_rng(0), 100_000
        table = {"population": random.integers(500, 5000, count), "need": random.integers(1e5, 1e7, count)}
        table["disadvantaged"] = random.random(count) < 0.4
        pd.DataFrame(table).to_csv(scratch / "table.csv", index_label="community")
        command = [*allocate, scratch / "table.csv", "--budget", "1e10", "--out", scratch / "a"]
        rows.append(measure(f"`allocate` on a table of {count:,}", command, scratch))
    print_markdown(
        [
            "Work",
            "Seconds",
            "CPU-s",
            "Command, MB",
            "Planner, MB",
            "Largest process of communities, MB",
            "All, MB",
        ],
        rows,
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
