"""Generators of eight attributes beside MST and AIM: python benchmarks/planning_attributes.py DATA_FOLDER

The peers run in an environment that has dpmm, and take most of an hour for each repeat. Their rows are kept
in --results, and used again.
"""

import argparse
import json
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from evenhand.planning.synthetic import draw
from evenhand_client.community.release import train_generator
from evenhand_core.planning.generator import Network, read_generator
from evenhand_core.planning.question import Question
from evenhand_core.planning.variables import FIRST_ATTRIBUTE
from measuring import print_markdown, timed
from planning_data import CATEGORIES, four_sizes
from planning_in_process import releases_of, residents_in

HERE = Path(__file__).resolve().parent
SIZES = list(CATEGORIES.values())
TRIPLES = list(combinations(range(len(SIZES)), 3))
# The last code of each attribute is its "other". With the totals, the whole release has ε = 1.
QUESTION = Question(
    attributes=[{"column": name, "values": list(range(size - 1))} for name, size in CATEGORIES.items()],
    epsilon=0.01,
    attribute_epsilon=0.99,
)


def shares(codes: np.ndarray, triple: tuple[int, ...]) -> np.ndarray:
    shape = [SIZES[index] for index in triple]
    return np.bincount(np.ravel_multi_index(codes[:, triple].T, shape), minlength=np.prod(shape)) / len(codes)


def three_way_error(real: pd.DataFrame, made: np.ndarray | Network) -> float:
    """The mean total variation over all 56 tables of three attributes, for rows or for a whole network."""

    def of_made(triple):
        if isinstance(made, Network):
            return made.table([FIRST_ATTRIBUTE + index for index in triple]).ravel()
        return shares(made, triple)

    return float(np.mean([np.abs(shares(real.to_numpy(), it) - of_made(it)).sum() / 2 for it in TRIPLES]))


def ours(real: pd.DataFrame) -> list[float]:
    """Give the error before and after adversarial training, that of drawn rows, and the CPU seconds."""
    start = time.process_time()
    releases = releases_of(residents_in(real, QUESTION), QUESTION)
    network = read_generator(train_generator(*releases, QUESTION), QUESTION, "").network
    variables = range(FIRST_ATTRIBUTE, FIRST_ATTRIBUTE + len(SIZES))
    rows = draw(network, variables, len(real), np.random.default_rng(0)).T
    seconds = time.process_time() - start
    untrained = read_generator(train_generator(*releases, QUESTION, steps=0), QUESTION, "").network
    return [*(three_way_error(real, made) for made in (untrained, network, rows)), seconds]


def peer(method: str, real: pd.DataFrame, repeat: int, options) -> tuple[float, float]:
    source, made = (
        options.results / f"{len(real)}.csv",
        options.results / f"{method}-{len(real)}-{repeat}.csv",
    )
    if not made.exists():
        options.results.mkdir(parents=True, exist_ok=True)
        real.to_csv(source, index=False)
        done = timed(
            [options.python, HERE / "peers/dpmm_marginals.py", method, source, json.dumps(CATEGORIES), made]
        )
        made.with_suffix(".seconds").write_text(done.output.splitlines()[-1])
    rows = pd.read_csv(made)[list(CATEGORIES)].to_numpy().astype(int)
    return three_way_error(real, rows), float(made.with_suffix(".seconds").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--python", type=Path, required=True, help="of an environment with dpmm 0.1.9")
    parser.add_argument("--results", type=Path, default=HERE.parent / ".venv-peers/dpmm-results")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--peer-repeats", type=int, default=1)
    options = parser.parse_args()
    threadpool_limits(1)
    sizes, beside, stages = four_sizes(options.data), [], []
    ours(sizes[0])  # OpenDP imports more on first use, and the peers' imports are not counted either.
    for real in sizes:
        own = np.array([ours(real) for _ in range(options.repeats)])
        *before, error, seconds = own.mean(axis=0)
        peers = [
            np.mean([peer(it, real, n, options) for n in range(options.peer_repeats)], 0)
            for it in ("MST", "AIM")
        ]
        errors = [
            f"{error:.3f} ({own[:, 2].min():.3f} to {own[:, 2].max():.3f})",
            *(f"{it[0]:.3f}" for it in peers),
        ]
        times = [
            f"{seconds:.1f}",
            *(f"{it[1]:.0f}" for it in peers),
            f"{min(it[1] for it in peers) / seconds:.0f}",
        ]
        beside.append([f"{len(real):,}", *errors, *times])
        stages.append([f"{len(real):,}", *(f"{it:.3f}" for it in (*before, error))])
    print_markdown(["Residents", "Evenhand", "MST", "AIM", "CPU-s", "MST's", "AIM's", "Times faster"], beside)
    print_markdown(["Residents", "Untrained", "After adversarial training", "Rows drawn from it"], stages)


if __name__ == "__main__":
    main()
