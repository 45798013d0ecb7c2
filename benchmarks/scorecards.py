"""Scorecards, probabilities, selection rates and privacy on unseen rows: python benchmarks/scorecards.py DATA

The tables are printed as Markdown. Every figure is worked out here from each unseen row's own score.
"""

import argparse
import json
import os
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from evenhand.threads import ONE_THREAD

os.environ.update(ONE_THREAD)

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from evenhand.training.split import TEST
from evenhand_client.site.auditing import audit_counts
from evenhand_core.tables import write_csv
from evenhand_core.training.audit import Audit
from evenhand_core.training.cells import labels_of
from in_process import train_in_process
from measuring import EVENHAND, compared, print_markdown, timed
from paper_data import DATA_SETS, SEEDS, split_rows
from speed import HERE, python_of
from unseen import MAX_GAP, ROWS, covers, out_of
from unseen_data import NOT_TUNED_ON, SOURCES, TUNED_ON, sites_and_unseen, table_of

THE_TEN, FAMILIES = (*TUNED_ON, *NOT_TUNED_ON), ("network", "scorecard")


def judged(sites, unseen, settings):
    run = train_in_process(sites, settings)
    kept, labels = run.result.nearest, labels_of(unseen, run.result.job)
    model, free = run.model(kept.id), run.model(run.result.unconstrained)
    outputs, found = (
        model.outputs(model.encode(unseen)),
        Audit.of(model, (), audit_counts(unseen, model)).figures,
    )
    tenths = np.array_split(np.argsort(outputs.logits, kind="stable"), 10)
    return {
        "met": kept.held.verdict == "met",
        "over": found.gap > run.result.job.max_gap,
        "ba": found.balanced_accuracy,
        "signed_gap": found.signed_gap,
        "auc": roc_auc_score(labels, free.outputs(free.encode(unseen)).logits),
        "error": np.mean([abs(outputs.probabilities[it].mean() - labels[it].mean()) for it in tenths]),
        "selected": outputs.decisions.mean(),
        "covers_gap": covers(kept.held, found, "gap"),
        "covers_ba": covers(kept.held, found, "balanced_accuracy"),
    }


@cache
def one_of_ten(folder, name, seed, **settings):
    asked = SOURCES[name].settings | {"max_gap": MAX_GAP, "seed": seed} | settings
    return {"table": name} | judged(*sites_and_unseen(table_of(folder, name), ROWS, seed), asked)


@contextmanager
def as_files(tables):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.csv") for number in range(len(tables))]
        for path, table in zip(paths, tables, strict=True):
            write_csv(path, [{it.name: it for it in table.columns}])
        yield paths


def machine(options, source, files, epsilon=0):
    """Run the peer on the test file and then the sites' files."""
    script = [python_of("interpret", options), HERE / "peers/interpret_ebm.py"]
    return timed([*script, source.label, source.positive, source.sensitive, epsilon, *files])


def families(options):
    network, scorecard = (
        pd.DataFrame([one_of_ten(options.data, name, seed, family=it) for name in THE_TEN for seed in SEEDS])
        for it in FAMILIES
    )
    rows = [
        [
            name,
            *(f"{it[figure][which].mean():.3f}" for figure in ("ba", "error") for it in (network, scorecard)),
        ]
        + [out_of(it[flag][which]) for flag in ("met", "over") for it in (network, scorecard)]
        for name, which in [*((it, network["table"] == it) for it in THE_TEN), ("All ten", slice(None))]
    ]
    figures = ("BA", "Calibration error", "Called met", "Over the limit")
    print_markdown(["Table", *(f"{figure}, {it}" for figure in figures for it in FAMILIES)], rows)
    print(f"The largest calibration errors: {network['error'].max():.3f}, {scorecard['error'].max():.3f}.\n")


def selection(options):
    rows = []
    for family, rate in ((it, rate) for it in FAMILIES for rate in (0.2, 0.85)):
        runs = pd.DataFrame(
            [one_of_ten(options.data, it, 0, family=family, selection_rate=rate) for it in THE_TEN]
        )
        misses = (runs["selected"] - rate).abs()
        worst = f"{misses.max():.3f} ({runs['table'][misses.idxmax()]})"
        rows.append(
            [family, rate, f"{misses.mean():.3f}", worst, out_of(misses <= 0.01), out_of(runs["over"])]
        )
    print_markdown(["Family", "Rate", "Mean miss", "Largest", "Within 0.01", "Over the limit"], rows)


def boosting(options):
    areas = {}
    for name in THE_TEN:
        sites, unseen = sites_and_unseen(table_of(options.data, name), ROWS, 0)
        with as_files([unseen, *sites]) as files:
            theirs = json.loads(machine(options, SOURCES[name], files).output)["auc"]
        areas[name] = one_of_ten(options.data, name, 0, family="scorecard")["auc"], theirs
    areas["Mean"] = np.mean(list(areas.values()), axis=0)
    rows = [
        [name, *(f"{it[side]:.3f}" for it in areas.values())]
        for side, name in enumerate(["Scorecard", "EBM"])
    ]
    print_markdown(["Unconstrained AUC", *areas], rows)


def standard_split(options, name, seed):
    """Return the test rows, and then three sites."""
    table = table_of(options.data, name.lower())
    files = split_rows(table, DATA_SETS[name], "R3C", seed)
    return [replace(table.take(files[it]), name=it) for it in (TEST, *sorted(files.keys() - {TEST}))]


def speed(options):
    pairs, adult = [], DATA_SETS["Adult"]
    for seed in range(options.repeats):
        with as_files(standard_split(options, "Adult", seed)) as files:
            command = ["train", *files[1:], *adult.options, "--family", "scorecard", "--out", "run"]
            ours = timed([*EVENHAND, *command], cwd=files[0].parent)
            pairs.append((ours.seconds, machine(options, adult, files).seconds))
    print_markdown(["Work", "Evenhand", "EBM", "Ratio (range)"], [compared("Adult", pairs, "{:.1f} s")])


def privacy(options):
    rows = []
    for name in ("Adult", "Bank", "Default"):
        runs = []
        for seed in SEEDS:
            test, *sites = standard_split(options, name, seed)
            with as_files([test, *sites]) as files:
                theirs = json.loads(machine(options, DATA_SETS[name], files, epsilon=1).output)["auc"]
            asked = DATA_SETS[name].settings | {"family": "scorecard", "epsilon": 1}
            runs.append(judged(sites, test, asked) | {"theirs": theirs})
        runs = pd.DataFrame(runs)
        means = (
            f"{runs[it].mean():.3f} ± {runs[it].sem():.3f}" for it in ("ba", "signed_gap", "auc", "theirs")
        )
        rows.append(
            [
                name,
                *means,
                f"{runs['error'].mean():.3f}",
                out_of(runs["covers_gap"]),
                out_of(runs["covers_ba"]),
            ]
        )
    headers = [
        "BA",
        "Signed gap",
        "Unconstrained AUC",
        "DP-EBM's AUC",
        "Calibration error",
        "Covers gap",
        "Covers BA",
    ]
    print_markdown(["At ε = 1", *headers], rows)


PARTS = {part.__name__: part for part in (privacy, families, selection, boosting, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--peers", type=Path, default=HERE.parent / ".venv-peers", help="where to install the peer"
    )
    parser.add_argument("--repeats", type=int, default=3, help="of the timed part")
    arguments = parser.parse_args()
    for part in arguments.only:
        PARTS[part](arguments)
