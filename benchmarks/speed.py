"""Evenhand beside its peers, on the same work in the same run: python benchmarks/speed.py DATA_FOLDER

Each peer is installed by name into an environment of its own, and runs on loopback with its telemetry and
update checks off. The two sides take turns.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import venv
from collections import defaultdict
from pathlib import Path
from statistics import mean

from measuring import EVENHAND, compared, print_markdown, timed
from paper_data import DATA_SETS

HERE = Path(__file__).resolve().parent
PEERS = {
    "declearn": ["declearn[websockets,torch]==2.9.1", "torch==2.13.0"],
    "interpret": ["interpret-core", "pandas", "scikit-learn"],
    "xgboost": ["xgboost-cpu", "pandas", "pyarrow", "scikit-learn"],
    "xgboost-federated": ["xgboost", "pandas"],  # The smaller build lacks the federated mode.
    "flower": ["flwr==1.42.*"],
}
HEADERS = ["Work", "Evenhand", "Peer", "Ratio (range)"]


def python_of(peer: str, options: argparse.Namespace) -> Path:
    python = options.peers.absolute() / peer / "bin/python"
    if not python.exists():
        venv.create(options.peers / peer, with_pip=True)
    timed([python, "-m", "pip", "install", *PEERS[peer]])
    return python


def training(options):
    """Time Adult's whole front from a cold start, and one model of each peer."""
    peers = {
        "DecLearn": [python_of("declearn", options), HERE / "peers/declearn_fairgrad.py"],
        "Federated XGBoost": [python_of("xgboost-federated", options), HERE / "peers/federated_xgboost.py"],
        "Pooled Fairlearn": [sys.executable, HERE / "pooled_fairlearn.py"],
    }
    adult, sites = DATA_SETS["Adult"], [f"site-{number}.csv" for number in (1, 2, 3)]
    seconds, figures = defaultdict(list), defaultdict(list)
    for seed in range(options.repeats):
        with tempfile.TemporaryDirectory() as folder:
            split = ["--sites", 3, "--test", 0.2, "--seed", seed, "--out", folder]
            timed([*EVENHAND, "split", options.data / "benchmark" / adult.file, *split])
            train = [*EVENHAND, "train", *sites, *adult.options, "--seed", seed, "--out", "run"]
            seconds["Evenhand"].append(timed(train, cwd=folder).seconds)
            audit = timed([*EVENHAND, "audit", "run", "test.csv", "--json"], cwd=folder)
            figures["Evenhand"].append(json.loads(audit.output)["figures"])
            for name, script in peers.items():
                threads = str(os.cpu_count() if name.startswith("Pooled") else 1)
                done = timed([*script, "test.csv", *sites], cwd=folder, OMP_NUM_THREADS=threads)
                seconds[name].append(done.seconds)
                figures[name].append(json.loads(done.output.splitlines()[-1]))
    rows = []
    for name, own in figures.items():
        _, _, time, ratio = compared(
            name, list(zip(seconds["Evenhand"], seconds[name], strict=True)), "{:.1f} s"
        )
        accuracy, gap = (mean(it[key] for it in own) for key in ("balanced_accuracy", "signed_gap"))
        rows.append([name, time, ratio if name in peers else "", f"{accuracy:.3f}", f"{gap:+.3f}"])
    print_markdown(["Adult", "Time", "Ratio (range)", "Test BA", "Signed gap"], rows)


def pooled(options):
    """Compare with what a user would run if pooling were allowed. The peer has both cores."""
    from scale import dealt

    python, kdd, rows = python_of("xgboost", options), DATA_SETS["KDD"], []
    for count in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            files, pairs = dealt(options.data, "KDD", count, 3, Path(folder)), []
            for turn in range(options.repeats):
                ours = timed([*EVENHAND, "train", *files, *kdd.options, "--out", f"run-{turn}"], cwd=folder)
                script = [python, HERE / "peers/pooled_xgboost.py", kdd.label, kdd.positive, *files]
                pairs.append((ours.seconds, timed(script, OMP_NUM_THREADS=str(os.cpu_count())).seconds))
        rows.append(
            compared(f"KDD, {count:,} rows, against one XGBoost fit on pooled files", pairs, "{:.1f} s")
        )
    print_markdown(HEADERS, rows)


def rounds(options):
    ours = [sys.executable, HERE / "trivial_rounds.py", 3, 10_000, 50]
    theirs = [python_of("flower", options), HERE / "peers/flower_round.py"]
    pairs = [(float(timed(ours).output), float(timed(theirs).output)) for _ in range(options.repeats)]
    print_markdown(
        HEADERS, [compared("One round, 3 sites × 10,000 values, against Flower", pairs, "{:.3g} s")]
    )


def scoring(options):
    subprocess.run([sys.executable, HERE / "scoring.py", options.data, str(options.repeats)], check=True)
    print()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (training, pooled, rounds, scoring)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--rows", nargs="+", type=int, default=[299_285, 3_000_000], help="of the part pooled"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--peers", type=Path, default=HERE.parent / ".venv-peers", help="where to install them"
    )
    arguments = parser.parse_args()
    os.environ.update(FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1")
    for name in arguments.only:
        parts[name](arguments)
