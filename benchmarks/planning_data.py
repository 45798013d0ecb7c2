"""The communities of the planning benchmarks. DATA_FOLDER holds acs/national2019.csv."""

from pathlib import Path

import pandas as pd

from measuring import EVENHAND

LINE = 30_000
ACS = {"income": "income", "poverty_line": LINE, "sensitive": "race", "advantaged": "1"}


def acs_communities(folder: Path) -> dict[str, pd.DataFrame]:
    """The 20 PUMAs, in the order of their codes."""
    rows = pd.read_csv(folder / "acs/national2019.csv", na_values="N", usecols=["PUMA", "RAC1P", "PINCP"])
    rows = rows.rename(columns={"RAC1P": "race", "PINCP": "income"})
    return {name: own[["race", "income"]] for name, own in rows.groupby("PUMA")}


def held_out(communities: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Every second one. The generator's settings were chosen on the others."""
    return dict(list(communities.items())[1::2])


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
