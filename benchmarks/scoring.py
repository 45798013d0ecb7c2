"""Scoring a file beside a scikit-learn pipeline: python benchmarks/scoring.py DATA_FOLDER [REPEATS]

DATA_FOLDER holds benchmark/adult.csv and benchmark/kdd.csv.gz, whose rows are repeated to make the files.
Every figure is for a whole process, and the two sides take turns. This script imports no large library,
because a child process starts with its parent's peak of memory.
"""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

ROWS = 1_000_000
DATA = {"Adult": ("adult.csv", "income", ">50K"), "KDD": ("kdd.csv.gz", "class", "50000+.")}

EVENHAND = [sys.executable, "-m", "evenhand"]
PEER = [sys.executable, str(Path(__file__).resolve().parent / "peers/sklearn_pipeline.py")]
API = [sys.executable, "-c", "import evenhand; evenhand.load_model('run').predict('rows.csv')"]
COMMAND = [*EVENHAND, "predict", "run", "rows.csv", "--out", "out.csv"]
WAYS = {
    "command": (COMMAND, [*PEER, "score", "pipeline", "rows.csv", "out.csv"]),
    "API": (API, [*PEER, "score", "pipeline", "rows.csv"]),
}


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    (folder / "out.csv").unlink(missing_ok=True)
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read())
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def repeat_rows(source: Path, out: Path, rows: int) -> None:
    with (gzip.open if source.suffix == ".gz" else open)(source, "rb") as file, out.open("wb") as copy:
        copy.write(next(file))
        copy.writelines(islice(cycle(islice(file, 30_000)), rows))


def compare(name: str, data: Path, folder: Path, repeats: int) -> None:
    file, label, positive = DATA[name]
    source = data / "benchmark" / file
    repeat_rows(source, folder / "sample.csv", 30_000)
    measure([*EVENHAND, "split", "sample.csv", "--sites", "3", "--out", "sites"], folder)
    options = ["--label", label, "--positive", positive, "--sensitive", "sex", "--out", "run"]
    measure([*EVENHAND, "train", *map(str, (folder / "sites").iterdir()), *options], folder)
    measure([*PEER, "fit", "run", "sample.csv", "pipeline"], folder)

    repeat_rows(source, folder / "rows.csv", ROWS)
    for way, commands in WAYS.items():
        ours, theirs = zip(*([measure(it, folder) for it in commands] for _ in range(repeats)), strict=True)
        ratios = [peer[0] / own[0] for own, peer in zip(ours, theirs, strict=True)]
        spread = f"{median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
        print(f"| {name}, 1M rows, by {way} | {summary(ours)} | {summary(theirs)} | {spread} |", flush=True)
    repeat_rows(source, folder / "rows.csv", 3 * ROWS)
    print(f"| {name}, 3M rows, by command | {summary([measure(COMMAND, folder)])} | | |", flush=True)


def summary(runs: tuple[tuple[float, float], ...] | list[tuple[float, float]]) -> str:
    seconds, megabytes = zip(*runs, strict=True)
    return f"{median(seconds):.1f} s, {max(megabytes):,.0f} MB"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("| Work | Evenhand | scikit-learn | Times faster (range) |\n|---|---|---|---|")
    for name in DATA:
        with tempfile.TemporaryDirectory() as scratch:
            compare(name, Path(sys.argv[1]).resolve(), Path(scratch), int(sys.argv[2]) if sys.argv[2:] else 5)
