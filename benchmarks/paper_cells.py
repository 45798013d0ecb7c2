"""One cell of the paper benchmark: train one method on one split, and measure it on the test rows."""

from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from evenhand.training.audit import under_notion
from evenhand.training.split import deal
from evenhand_client.site.records import Records
from evenhand_core.errors import InputError
from evenhand_core.training import notions
from evenhand_core.training.metrics import measure
from evenhand_server.training.fairtrade import fairtrade
from evenhand_server.training.run import run_method
from evenhand_server.training.search import CANDIDATES, settings
from in_process import train_in_process
from paper_data import DATA_SETS, TEST, split_rows
from paper_fcfl import fcfl

REFERENCE = (0.5, 0.5)  # Of the hypervolume: the least balanced accuracy and the greatest gap.


def random_search(observations, seed):
    return settings(np.random.default_rng(seed).random((CANDIDATES, 2)))


OWN_METHODS = {
    "fcfl": fcfl,
    "random search": partial(fairtrade, search=random_search),
    "qEHVI, no interpolation": partial(fairtrade, interpolate=False),
    "random search, no interpolation": partial(fairtrade, search=random_search, interpolate=False),
    "no search at all": partial(fairtrade, search=lambda *_: np.empty((0, 2))),
}


@dataclass(frozen=True)
class Cell:
    data: str
    split: str = "R3C"
    method: str = "fairtrade"
    options: tuple = ()
    seed: int = 0


@cache
def table_of(folder: Path, name: str):
    return DATA_SETS[name].read(folder)


def hypervolume(points):
    """The share of the reference box that (balanced accuracy, gap) points dominate."""
    accuracies, gaps = np.array(sorted(points, key=lambda point: point[1])).T
    heights = np.maximum.accumulate(np.maximum(accuracies - REFERENCE[0], 0))
    widths = np.diff(np.minimum(gaps, REFERENCE[1]), append=REFERENCE[1])
    return heights @ widths / ((1 - REFERENCE[0]) * REFERENCE[1])


def run_cell(folder: Path, cell: Cell) -> dict:
    data_set, table = DATA_SETS[cell.data], table_of(folder, cell.data)
    files = split_rows(table, data_set, cell.split, cell.seed)
    test = files.pop(TEST)
    if cell.method == "fairlearn":
        return pooled_fairlearn(folder, cell, np.concatenate(list(files.values())), test)
    sites = [replace(table.take(rows), name=name) for name, rows in sorted(files.items())]
    asked = data_set.settings | {"seed": cell.seed} | dict(cell.options)
    if cell.method not in OWN_METHODS:
        asked["method"] = cell.method
    try:
        run = train_in_process(sites, asked, OWN_METHODS.get(cell.method, run_method))
    except InputError as refusal:
        return {"refused": str(refusal)}
    result, job, tests = run.result, run.result.job, table.take(test)
    # FACE matches within a site, so where sites differ by an attribute, so must the test rows.
    places = deal(tests, by=data_set.by, at=data_set.at) if cell.split == "Attr3C" else deal(tests, sites=1)
    records = [Records(tests.take(rows), job) for rows in places.values()]

    def counts_of(model):
        return sum(place.audit(model) for place in records)

    # A method that misses the limit is shown by its useful model of least gap.
    kept = result.kept(result.chosen) or next((it for it in result.models if it.useful), result.models[0])
    model = run.model(kept.id)
    counts = counts_of(model)
    compared = np.array([[group.compared for group in kept.held.groups]] * len(notions.events(job)))
    figures = measure(job, counts, compared)
    rates, rows = notions.rates(job, counts), notions.rows_behind(job, counts.sum(-1))
    found = {
        "met": kept.search.gap <= job.max_gap,
        "accuracy": figures.accuracy,
        "ba": figures.balanced_accuracy,
        "gap": figures.discrimination,
        "gap_error": float(np.sqrt((rates * (1 - rates) / rows)[0, :2].sum())),
        "dp": measure(under_notion(model, "demographic-parity").encoding.job, counts).discrimination,
        "equation_3": figures.face_equation_3,
        "verdict": figures.verdict,
        "held_verdict": kept.held.verdict,
        "rounds": [(it.balanced_accuracy, it.gap) for it in result.rounds],
        "notes": result.notes,
    }
    if cell.method in ("fairtrade", *OWN_METHODS) and not cell.options:
        front = [measure(job, counts_of(run.model(it.id))) for it in result.models if it.on_front]
        found["hypervolume"] = hypervolume([(it.balanced_accuracy, it.gap) for it in front])
    return found


def pooled_fairlearn(folder, cell, train, test):
    """ExponentiatedGradient over boosted trees. Its decisions are random, so these are their expectations."""
    from fairlearn.reductions import DemographicParity, ErrorRate, ExponentiatedGradient
    from sklearn.ensemble import HistGradientBoostingClassifier

    data_set = DATA_SETS[cell.data]
    frame = pd.read_csv(folder / data_set.file)
    labels = (frame.pop(data_set.label) == data_set.positive).to_numpy()
    groups = (frame.pop(data_set.sensitive) == data_set.advantaged).to_numpy()
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    share = labels[train].mean()
    reduction = ExponentiatedGradient(
        HistGradientBoostingClassifier(random_state=0),
        DemographicParity(difference_bound=0.005 * max(groups.mean(), 1 - groups.mean())),
        objective=ErrorRate(costs={"fp": share, "fn": 1 - share}),
    ).fit(frame.iloc[train], labels[train].astype(int), sensitive_features=groups[train])
    members = zip(reduction.weights_.sort_index(), reduction.predictors_, strict=True)
    decided = sum(weight * member.predict(frame.iloc[test]) for weight, member in members if weight)
    labels, groups = labels[test], groups[test]
    gap = decided[groups].mean() - decided[~groups].mean()
    right = np.where(labels, decided, 1 - decided)
    return {
        "met": True,
        "accuracy": right.mean(),
        "ba": (right[labels].mean() + right[~labels].mean()) / 2,
        "dp": gap,
    }
