"""Does the limit hold on unseen rows? python benchmarks/unseen.py DATA_FOLDER [PART...]

The tables are printed as Markdown. The parts are the names in PARTS; by default, all.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product
from pathlib import Path

from evenhand.threads import ONE_THREAD

os.environ.update(ONE_THREAD)

import numpy as np
import pandas as pd

from evenhand_client.site.auditing import audit_counts
from evenhand_core.training.audit import Audit
from in_process import SEARCHES, train_in_process
from measuring import print_markdown
from pooled_fairlearn import expected_decisions
from unseen_data import NOT_TUNED_ON, SOURCES, TUNED_ON, dealt, sites_and_unseen, table_of

ROWS, MAX_GAP, SEEDS, SPLITS = 12_000, 0.03, range(5), range(20)
FAIRLEARN_ON = ("adult", "wages", "admissions")


def covers(reported, unseen, figure):
    """Whether the reported interval reaches the unseen rows' figure, allowing for those rows' own noise."""
    low, high = sorted((reported, unseen), key=lambda it: getattr(it, figure))
    above = getattr(low, f"{figure}_interval")[1] - getattr(low, figure)
    below = getattr(high, figure) - getattr(high, f"{figure}_interval")[0]
    return getattr(high, figure) - getattr(low, figure) <= np.hypot(above, below)


def judged(sites, unseen, settings, search="qEHVI"):
    """One run's figures. Where it chooses no model, those of the nearest stand in."""
    run = train_in_process(sites, settings, SEARCHES[search])
    kept = run.result.nearest
    model = run.model(kept.id)
    found = Audit.of(model, (), audit_counts(unseen, model)).figures
    return {
        "chosen": run.result.chosen is not None,
        "met": kept.held.verdict == "met",
        "over": found.gap > MAX_GAP,
        "clearly_over": found.verdict == "missed",
        "ba": found.balanced_accuracy,
        "reported_ba": kept.held.balanced_accuracy,
        "gap": found.gap,
        "signed_gap": found.signed_gap,
        "covers_gap": covers(kept.held, found, "gap"),
        "covers_ba": covers(kept.held, found, "balanced_accuracy"),
    }


def one_of_ten(folder, search, name, seed):
    settings = SOURCES[name].settings | {"max_gap": MAX_GAP, "seed": seed}
    return {"table": name} | judged(*sites_and_unseen(table_of(folder, name), ROWS, seed), settings, search)


@cache
def ten(pool, folder, search, seeds=SEEDS):
    cases = zip(*product((*TUNED_ON, *NOT_TUNED_ON), seeds), strict=True)
    return pd.DataFrame(pool.map(partial(one_of_ten, folder, search), *cases))


def parts_of(runs):
    halves = {"Tuned on": runs["table"].isin(TUNED_ON), "Not tuned on": runs["table"].isin(NOT_TUNED_ON)}
    return halves | {"All ten": runs["table"].notna()}


def out_of(flags):
    return f"{flags.sum()} of {len(flags)}"


def limit(pool, folder):
    runs = ten(pool, folder, "qEHVI", SPLITS)
    parts = {name: runs["table"] == name for name in runs["table"].unique()} | parts_of(runs)
    rows = [
        [
            name,
            *map(out_of, (it["met"], it["over"], it["over"][it["met"]], it["clearly_over"])),
            *(f"{it[figure].mean():.3f}" for figure in ("gap", "ba", "reported_ba")),
            *map(out_of, (it["covers_gap"], it["covers_ba"])),
        ]
        for name, it in ((name, runs[rows]) for name, rows in parts.items())
    ]
    headers = [
        "Table",
        "Called met",
        "Over",
        "Over, of those met",
        "Clearly over",
        "Gap",
        "BA",
        "Reported BA",
    ]
    print_markdown([*headers, "Covers gap", "Covers BA"], rows)
    print(f"A model was chosen in {out_of(runs['chosen'])} runs.\n")


def search(pool, folder):
    runs, rows = ten(pool, folder, "qEHVI"), []
    for other in list(SEARCHES)[1:]:
        gains = runs["ba"] - ten(pool, folder, other)["ba"]
        cells = [f"{gains[it].mean():+.4f} ± {gains[it].sem():.4f}" for it in parts_of(runs).values()]
        by_table = gains.groupby(runs["table"]).mean()
        rows.append([other, *cells, f"{by_table.idxmax()}, {by_table.max():+.3f}"])
    print_markdown(["qEHVI's BA, less that of", *parts_of(runs), "Most"], rows)


def loans_split(folder, seed):
    return judged(
        *sites_and_unseen(table_of(folder, "loans"), 1300, seed), SOURCES["loans"].settings | {"seed": seed}
    )


def visits_split(folder, seed):
    """Two thirds of the patients train, and each one's visits go to the three sites in turn."""
    table = table_of(folder, "visits")
    patients, names = table.column("id").categories()
    trains = (np.random.default_rng(seed).permutation(len(names)) < 2 * len(names) / 3)[patients]
    settings = SOURCES["visits"].settings | {"seed": seed, "person": "id"}
    return judged(*dealt(table, np.flatnonzero(trains), np.flatnonzero(~trains)), settings)


def small(pool, folder):
    rows = []
    for name, split in (("loans", loans_split), ("visits, `--person id`", visits_split)):
        runs = pd.DataFrame(pool.map(partial(split, folder), SPLITS))
        flattery = runs["reported_ba"] - runs["ba"]
        means = (f"{it.mean():+.3f} ± {it.sem():.3f}" for it in (runs["signed_gap"], flattery))
        rows.append(
            [name, out_of(runs["chosen"]), f"{runs['ba'].mean():.3f}", *means, out_of(runs["covers_ba"])]
        )
    print_markdown(["Table", "Model chosen", "BA", "Signed gap", "Reported BA, less BA", "Covers BA"], rows)


def fairlearn_run(folder, name, seed):
    source = SOURCES[name]
    frame = pd.read_csv(folder / source.file)
    labels, groups = frame.pop(source.label).astype(str) == source.positive, frame.pop(source.sensitive)
    train, test = np.split(np.random.default_rng(seed).permutation(len(frame)), [ROWS])
    decided = pd.Series(
        expected_decisions(frame, labels.to_numpy(), groups.to_numpy(), train, test, MAX_GAP), test
    )
    by_label, gap = decided.groupby(labels).mean(), np.ptp(decided.groupby(groups).mean())
    return {
        "table": name,
        "ba": (1 - by_label[False] + by_label[True]) / 2,
        "gap": gap,
        "over": gap > MAX_GAP,
    }


def fairlearn(pool, folder):
    cases = zip(*product(FAIRLEARN_ON, SEEDS), strict=True)
    both = ten(pool, folder, "qEHVI"), pd.DataFrame(pool.map(partial(fairlearn_run, folder), *cases))

    def described(runs):
        return f"{out_of(runs['over'])} / {runs['gap'].mean():.3f} / {runs['ba'].mean():.3f}"

    rows = [[name, *(described(runs[runs["table"] == name]) for runs in both)] for name in FAIRLEARN_ON]
    print_markdown(["Over the limit / gap / BA", "Evenhand", "Fairlearn on pooled rows"], rows)


PARTS = {part.__name__: part for part in (limit, search, small, fairlearn)}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with ProcessPoolExecutor() as processes:
        for part in sys.argv[2:] or PARTS:
            PARTS[part](processes, Path(sys.argv[1]))
