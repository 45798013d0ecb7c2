"""The communities of the planning benchmarks. DATA_FOLDER holds acs/national2019.csv and acs/tx2019.csv."""

from pathlib import Path

import numpy as np
import pandas as pd

from measuring import EVENHAND

LINE = 30_000
CATEGORIES = {
    "poverty": 7,
    "age": 5,
    "sex": 2,
    "race": 5,
    "tenure": 3,
    "education": 4,
    "disability": 2,
    "family": 4,
}
ACS = {"income": "income", "poverty_line": LINE, "sensitive": "race", "advantaged": "1"}


def acs_communities(folder: Path) -> dict[str, pd.DataFrame]:
    """The 20 PUMAs, in the order of their codes."""
    rows = pd.read_csv(folder / "acs/national2019.csv", na_values="N", usecols=["PUMA", "RAC1P", "PINCP"])
    rows = rows.rename(columns={"RAC1P": "race", "PINCP": "income"})
    return {name: own[["race", "income"]] for name, own in rows.groupby("PUMA")}


def held_out(communities: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Every second one, from the first. The settings of releases and generators were chosen on the others."""
    return dict(list(communities.items())[::2])


def true_need(residents: pd.DataFrame) -> float:
    return float((LINE - residents["income"].clip(lower=0)).clip(lower=0).sum())


def plan_command(city: Path, out: Path) -> list[object]:
    """A private plan for a file that `write_city` wrote."""
    options = "--by community --income income --sensitive race --advantaged 1 --max-gap-per-resident 0"
    amounts = f"--poverty-line {LINE} --budget 5e7"
    return [*EVENHAND, "plan", city, *f"{options} {amounts}".split(), "--out", out]


def write_city(path: Path, communities: dict[str, pd.DataFrame]) -> Path:
    pd.concat(own.assign(community=name) for name, own in communities.items()).to_csv(path, index=False)
    return path


def acs_rows(folder: Path, name: str = "national2019") -> pd.DataFrame:
    return pd.read_csv(folder / f"acs/{name}.csv", na_values="N")


def eight_attributes(rows: pd.DataFrame) -> pd.DataFrame:
    """Code each person's attributes from 0, with as many categories as `CATEGORIES` says."""
    race = rows["RAC1P"].map({1: 0, 2: 1, 6: 2}).fillna(4).where(rows["HISP"] == 0, 3)
    coded = {
        "poverty": np.where(rows["POVPIP"].isna(), 6, np.digitize(rows["POVPIP"], [50, 100, 200, 300, 501])),
        "age": np.digitize(rows["AGEP"], [18, 35, 50, 65]),
        "sex": rows["SEX"] - 1,
        "race": race,
        "tenure": rows["OWN_RENT"],
        "education": np.digitize(rows["EDU"].fillna(0), [5, 7, 9]),
        "disability": (rows[["DREM", "DPHY", "DEYE", "DEAR"]] == 1).any(axis=1),
        "family": np.digitize(rows["NPF"].fillna(1), [2, 3, 5]),
    }
    return pd.DataFrame(coded).astype(int)


def four_sizes(folder: Path) -> list[pd.DataFrame]:
    """Two PUMAs, the Texas file and the national one: 737, 1,547, 9,276 and 27,253 people."""
    national = acs_rows(folder)
    pumas = [national[national["PUMA"] == code] for code in ("01-01301", "06-08507")]
    return [eight_attributes(rows) for rows in (*pumas, acs_rows(folder, "tx2019"), national)]
