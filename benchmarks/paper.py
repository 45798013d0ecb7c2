"""The FairTrade paper's Tables 1-3 and Figure 2: python benchmarks/paper.py DATA_FOLDER OUT_FOLDER [PART...]

Each finished cell is kept in OUT_FOLDER, so repeating the command resumes it. The tables are printed as
Markdown, and Figure 2 goes to OUT_FOLDER/figure-2.html. The parts are the names in PARTS; by default, all.
"""

import hashlib
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from evenhand.threads import ONE_THREAD

os.environ.update(ONE_THREAD)

import numpy as np
from jinja2 import Environment, PackageLoader

from evenhand.reports.charts import Axis, Point, Series, plot
from evenhand_core.files import write_file
from measuring import print_markdown
from paper_cells import Cell, run_cell
from paper_data import DATA_SETS, SEEDS

BASELINES = ("fedavg", "ff-smote", "agnostic-fair", "fcfl", "fedfb", "fairfed")
UNWEIGHTED = (("cost_ratio", 1),)
METHODS = [("fairtrade", ()), *((method, options) for method in BASELINES for options in ((), UNWEIGHTED))]
FACE = (("notion", "face"),)
FIGURE = """{% extends "base.html" %}{% block title %}Figure 2{% endblock %}
{% block kicker %}Benchmark{% endblock %}
{% block content %}{% for name, chart in charts.items() %}<h2>{{ name }}</h2>{{ chart }}
{% endfor %}{% endblock %}"""


def kept_cell(data: Path, out: Path, cell: Cell) -> dict:
    path = out / "cells" / f"{hashlib.sha256(repr(cell).encode()).hexdigest()[:16]}.json"
    if not path.exists():
        write_file(path, json.dumps({"cell": repr(cell)} | run_cell(data / "benchmark", cell)).encode())
    return json.loads(path.read_text())


class Grid:
    def __init__(self, data: Path, out: Path, pool: ProcessPoolExecutor) -> None:
        self.out, self._map = out, partial(pool.map, partial(kept_cell, data, out))

    def __call__(self, cell: Cell) -> list[dict]:
        """The cell on every standard split. A baseline on KDD gets only the first."""
        seeds = SEEDS[:1] if cell.data == "KDD" and cell.method in BASELINES else SEEDS
        return list(self._map([replace(cell, seed=seed) for seed in seeds]))


def mean(runs, key):
    return np.mean([run[key] for run in runs])


def summary(runs, *, accuracy=False):
    figures = f"{mean(runs, 'ba'):.3f} / {mean(runs, 'dp'):+.3f}"
    return (
        (f"{mean(runs, 'accuracy'):.2f} / " if accuracy else "")
        + figures
        + "†" * int(mean(runs, "chosen") < 1)
    )


def title(method, options):
    return method + ", no class weights" * bool(options)


def headline(grid):
    rows = [[split, *(summary(grid(Cell(name, split))) for name in DATA_SETS)] for split in ("R3C", "Attr3C")]
    print_markdown(["FairTrade: BA / DP", *DATA_SETS], rows)
    rows = [[f"{mean(grid(Cell(name)), 'ba'):.4f}" for name in DATA_SETS]]
    print_markdown([f"{name}, R3C BA" for name in DATA_SETS], rows)
    splits = ("R3C", "Attr3C", "R15C", "Dirichlet", "OneGroup")
    runs = [grid(Cell("Adult", split)) for split in splits]
    print_markdown(
        ["Adult", *splits],
        [["BA / DP", *map(summary, runs)], ["BA", *(f"{mean(it, 'ba'):.4f}" for it in runs)]],
    )


def table_1(grid):
    rows = [
        [title(*method), *(summary(grid(Cell(name, "R3C", *method)), accuracy=True) for name in DATA_SETS)]
        for method in METHODS
    ]
    rows.append(
        [
            "Fairlearn on pooled rows",
            summary(grid(Cell("Adult", method="fairlearn")), accuracy=True),
            *[""] * 4,
        ]
    )
    print_markdown(["Table 1: accuracy / BA / DP", *DATA_SETS], rows)


def table_2(grid):
    cases = [(name, ()) for name in DATA_SETS]
    cases += [("Adult", ("relationship", "marital.status"))]
    rows = []
    for name, ignored in cases:
        ignore = (("ignore", (*DATA_SETS[name].extra.get("ignore", ()), *ignored)),) * bool(ignored)
        for split in ("R3C", "Attr3C"):
            runs = grid(Cell(name, split, options=FACE + ignore))
            label = [name + f" without {' and '.join(ignored)}" * bool(ignored), split]
            if refusals := [run["refused"] for run in runs if "refused" in run]:
                rows.append([*label, f"Refused {len(refusals)} times: {refusals[0]}", "", "", ""])
                continue
            error = mean(runs, "gap_error") / np.sqrt(len(runs))
            face = f"{mean(runs, 'gap'):+.3f} ± {error:.3f}"
            rows.append(
                [*label, summary(runs), face, f"{mean(runs, 'equation_3'):+.3f}", runs[0]["notes"][-1]]
            )
    print_markdown(["Table 2", "Split", "BA / DP", "FACE ± s.e.", "Equation 3", "Overlap on split 0"], rows)


def table_3(grid):
    splits = ("Attr3C", "R3C", "R5C", "R10C", "R15C")
    rows = [
        [title(*method), *(summary(grid(Cell("Adult", it, *method))) for it in splits)] for method in METHODS
    ]
    print_markdown(["Table 3: BA / DP on Adult", *splits], rows)


def notions(grid):
    cases = {
        "Equal opportunity": (("notion", "equal-opportunity"),),
        "Equalised odds": (("notion", "equalized-odds"),),
        "Demographic parity across races": (("sensitive", ("race",)), ("advantaged", ())),
        "Demographic parity, `--cost-ratio 1`": UNWEIGHTED,
    }
    rows = []
    for name, options in cases.items():
        runs = grid(Cell("Adult", options=options))
        counts = (sum(it["chosen"] for it in runs), sum(it["verdict"] != "missed" for it in runs))
        figures = f"{mean(runs, 'ba'):.3f}", f"{mean(runs, 'gap'):+.3f}"
        rows.append([name, *figures, *(f"{count} of {len(runs)}" for count in counts)])
    print_markdown(["Adult", "BA", "Gap", "Model chosen", "Not missed on test rows"], rows)


def figure_2(grid):
    charts, colours = {}, {"fairtrade": "main", "fcfl": "second", "fairfed": "third"}
    for split in ("R3C", "Attr3C"):
        rounds = {method: np.array(grid(Cell("KDD", split, method))[0]["rounds"]) for method in colours}
        for index, figure in enumerate(("Balanced accuracy", "Gap")):
            series = [
                Series(
                    method, [Point(*it) for it in enumerate(values[:, index], 1)], colours[method], line=True
                )
                for method, values in rounds.items()
            ]
            name = f"{figure} on KDD, {split}"
            charts[name] = plot(series, Axis("Round", whole=True), Axis(figure), name)
    page = Environment(loader=PackageLoader("evenhand.reports")).from_string(FIGURE)
    write_file(grid.out / "figure-2.html", page.render(charts=charts).encode())


PARTS = {part.__name__: part for part in (headline, table_1, table_2, table_3, notions, figure_2)}

if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with ProcessPoolExecutor() as processes:
        for part in sys.argv[3:] or PARTS:
            PARTS[part](Grid(Path(sys.argv[1]), Path(sys.argv[2]), processes))
    print("† On some split every model missed the limit, and the useful model of least gap is shown.")
