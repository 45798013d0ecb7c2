"""One cell of the paper benchmark: train one method on one split, and measure it on the test rows."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from evenhand.training.split import deal
from evenhand_client.site.auditing import audit_counts
from evenhand_core.errors import InputError
from evenhand_core.training.metrics import measure
from evenhand_core.training.questions.base import combined
from evenhand_core.training.rates import rates_of
from evenhand_server.training.run import run_method
from in_process import train_in_process
from paper_data import DATA_SETS, TEST, split_rows
from paper_fcfl import fcfl
from pooled_fairlearn import expected_decisions

OWN_METHODS = {"fcfl": fcfl}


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
    parts_of_test = [tests.take(rows) for rows in places.values()]

    # A method that misses the limit is shown by its useful model of least gap.
    kept = result.nearest
    model = run.model(kept.id)
    tally = combined(lambda *parts: sum(parts), *(audit_counts(part, model) for part in parts_of_test)).tally
    figures, (rates, _) = measure(job, tally), rates_of(job, tally)
    selected = [group.selection_rate for group in figures.groups]
    return {
        "chosen": result.chosen is not None,
        "accuracy": figures.accuracy,
        "ba": figures.balanced_accuracy,
        "gap": figures.discrimination,
        "gap_error": float(np.sqrt((rates.values * (1 - rates.values) / rates.rows)[0, :2].sum())),
        "dp": selected[0] - selected[1],
        "equation_3": figures.face_equation_3,
        "verdict": figures.verdict,
        "rounds": [(it.balanced_accuracy, it.gap) for it in result.rounds],
        "notes": result.notes,
    }


def pooled_fairlearn(folder, cell, train, test):
    data_set = DATA_SETS[cell.data]
    frame = pd.read_csv(folder / data_set.file)
    labels = (frame.pop(data_set.label) == data_set.positive).to_numpy()
    groups = (frame.pop(data_set.sensitive) == data_set.advantaged).to_numpy()
    decided = expected_decisions(frame, labels, groups, train, test, data_set.settings["max_gap"])
    labels, groups = labels[test], groups[test]
    gap = decided[groups].mean() - decided[~groups].mean()
    right = np.where(labels, decided, 1 - decided)
    return {
        "chosen": True,
        "accuracy": right.mean(),
        "ba": (right[labels].mean() + right[~labels].mean()) / 2,
        "dp": gap,
    }
