"""Every feature's time, by command and from Python: python benchmarks/features.py DATA_FOLDER [TABLE...]

The tables are small, large, wide, groups and city; by default, all. Each time is one whole process.
Those from Python include reading the files with pandas.
"""

import sys
import tempfile
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from measuring import EVENHAND, print_markdown, timed
from planning_data import acs_rows

SITES = [f"sites/site-{it}.csv" for it in (1, 2, 3)]
OPTIONS = ["--label", "outcome", "--positive", "1", "--sensitive", "group", "--max-gap", "0.1"]
KEYWORDS = "label='outcome', positive='1', sensitive='group', max_gap=0.1"
TRAIN = f"evenhand.train(list(map(pandas.read_csv, {SITES})), {KEYWORDS}"
ROWS = "pandas.read_csv('rows.csv')"
CARD = ["--family", "scorecard"]
TRAINING = {
    "`init`": (["init", *SITES, *OPTIONS[:6], "--out", "job.toml"], None),
    "`train`": (["train", *SITES, *OPTIONS, "--out", "run"], f"{TRAIN})"),
    "A scorecard": (["train", *SITES, *OPTIONS, *CARD, "--out", "card"], f"{TRAIN}, family='scorecard')"),
    "A private one, ε = 10": (
        ["train", *SITES, *OPTIONS, *CARD, "--epsilon", 10, "--out", "private"],
        f"{TRAIN}, family='scorecard', epsilon=10)",
    ),
    "`predict`": (
        ["predict", "run", "rows.csv", "--out", "a.csv"],
        f"evenhand.load_model('run').predict({ROWS})",
    ),
    "Reasons": (
        ["predict", "card", "rows.csv", "--reasons", 4, "--out", "b.csv"],
        f"evenhand.load_model('card').reasons({ROWS})",
    ),
    "`audit`": (["audit", "run", "rows.csv"], f"evenhand.load_model('run').audit({ROWS})"),
    "`audit` of three sites": (["audit", "run", *SITES], None),
}

ATTRIBUTES = {
    "AGEP": "bands = [18, 35, 50, 65]",
    "SEX": 'values = ["1", "2"]',
    "OWN_RENT": 'values = ["0", "1", "2"]',
    "EDU": "bands = [5, 7, 9]",
    "NPF": "bands = [3, 5]",
    "DEYE": 'values = ["1", "2"]',
}
FORMULA = """
[[factors]]
name = "need"
weight = 0.5
[[factors]]
name = "young renters"
weight = 0.5
where = { AGEP = { below = 35 }, OWN_RENT = ["2"] }
"""
PLAN = ["plan", "city.csv", "--by", "ward", "--budget", 5e7, "--job"]
PLAN_CALL = "evenhand.plan(pandas.read_csv('city.csv'), by='ward', budget=5e7, job='{}.toml')"
PLANNING = {
    "`plan`": ([*PLAN, "need.toml", "--out", "need"], PLAN_CALL.format("need")),
    "By a formula": ([*PLAN, "formula.toml", "--out", "formula"], PLAN_CALL.format("formula")),
    "With six attributes": ([*PLAN, "joint.toml", "--out", "joint"], PLAN_CALL.format("joint")),
    "`allocate` by a new formula": (
        ["allocate", "joint", "--job", "new.toml", "--out", "new"],
        "evenhand.allocate('joint', job='new.toml')",
    ),
    "`residents`": (["residents", "joint", "--out", "people.csv"], "evenhand.residents('joint')"),
}


def invented(rows: int, columns: int, groups: int) -> pd.DataFrame:
    """Half numbers and half categories, all noisy signs of one merit that differs a little by group."""
    random = np.random.default_rng(0)
    group = random.integers(groups, size=rows)
    merit = random.normal(size=rows) + 0.4 * group / groups
    table = {
        "outcome": (2 * merit + random.logistic(size=rows) > 1).astype(int),
        "group": np.char.add("g", group.astype(str)),
    }
    for index in range(columns):
        sign = merit / (1 + index) ** 0.5 + random.normal(size=rows)
        table[f"c{index}"] = (
            np.array(list("abcde"))[np.digitize(sign, [-1, 0, 0.5, 1])] if index % 2 else sign.round(2)
        )
    return pd.DataFrame(table)


def times(works: dict, folder: Path) -> list[str]:
    def seconds(command: list) -> str:
        return f"{timed(command, cwd=folder, expect=(0, 3)).seconds:.1f}"

    return [
        seconds([*EVENHAND, *words])
        + (f" / {seconds([sys.executable, '-c', f'import evenhand, pandas; {call}'])}" if call else "")
        for words, call in works.values()
    ]


def training_times(table: pd.DataFrame) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "rows.csv"), index=False)
        timed([*EVENHAND, "split", "rows.csv", "--sites", 3, "--out", "sites"], cwd=folder)
        return times(TRAINING, Path(folder))


def planning_times(data: Path, residents: int) -> list[str]:
    """For 20 wards, each drawn from one PUMA."""
    pumas = [own for _, own in acs_rows(data).groupby("PUMA")]
    wards = [
        own.sample(residents, replace=True, random_state=0).assign(ward=f"w{it}")
        for it, own in zip(range(20), cycle(pumas))
    ]
    need = 'kind = "plan"\n[residents]\nincome = "PINCP"\npoverty_line = 30000\n'
    attributes = "".join(
        f'[[residents.attributes]]\ncolumn = "{name}"\n{it}\n' for name, it in ATTRIBUTES.items()
    )
    jobs = {
        "need": need,
        "formula": need + FORMULA,
        "joint": f"{need}attribute_epsilon = 1\n{attributes}",
        "new": FORMULA,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pd.concat(wards)[["ward", "PINCP", *ATTRIBUTES]].to_csv(folder / "city.csv", index=False)
        for job, text in jobs.items():
            (folder / f"{job}.toml").write_text(text)
        return times(PLANNING, folder)


def main(data: Path, names: list[str]) -> None:
    acs = pd.read_csv(data / "wide/acs.csv.gz")
    tables = {
        "small": ("3,000 rows", lambda: acs.sample(3000, random_state=0)),
        "large": ("1,000,000 rows", lambda: acs.sample(1_000_000, replace=True, random_state=0)),
        "groups": ("300,000 rows, 64 groups", lambda: invented(300_000, 14, 64)),
        "wide": ("100,000 rows, 500 columns", lambda: invented(100_000, 500, 2)),
    }
    if chosen := dict(it for name, it in tables.items() if name in names or not names):
        columns = [training_times(make()) for make in chosen.values()]
        print_markdown(["Seconds: command / Python", *chosen], zip(TRAINING, *columns, strict=True))
    if "city" in names or not names:
        columns = {f"20 × {it:,} residents": planning_times(data, it) for it in (1_400, 140_000)}
        print_markdown(["Seconds: command / Python", *columns], zip(PLANNING, *columns.values(), strict=True))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
