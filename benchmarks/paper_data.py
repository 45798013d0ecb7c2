"""The five data sets of the FairTrade paper, and the standard ways to split them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from evenhand.training.split import TEST, deal
from evenhand_core.tables import Table, read_table

SEEDS = range(5)


@dataclass(frozen=True)
class DataSet:
    file: str
    label: str
    positive: str
    sensitive: str
    advantaged: str
    by: str
    at: tuple[float, ...] = (30, 40)
    extra: dict = field(default_factory=dict)

    def read(self, folder: Path) -> Table:
        return read_table(folder / self.file)

    @property
    def options(self) -> list[str]:
        """The settings, as options of `evenhand train`."""
        pairs = [
            (key, *value) if isinstance(value, list) else (key, value) for key, value in self.settings.items()
        ]
        return [word for key, value in pairs for word in (f"--{key.replace('_', '-')}", str(value))]

    @property
    def settings(self) -> dict:
        named = {"label": self.label, "positive": self.positive, "sensitive": [self.sensitive]}
        return named | {"advantaged": [self.advantaged], "max_gap": 0.005} | self.extra


DATA_SETS = {
    "Adult": DataSet("adult.csv", "income", ">50K", "sex", "Male", "age"),
    "Bank": DataSet("bank-full.csv", "y", "yes", "marital", "married", "age"),
    "Default": DataSet("default.csv", "y", "1", "SEX", "male", "AGE"),
    "Law": DataSet("law.csv", "y", "1", "sex", "1", "fam_inc", (3, 4)),
    "KDD": DataSet(
        "kdd.csv.gz", "class", "50000+.", "sex", "Male", "age", extra={"ignore": ["instance-weight"]}
    ),
}


def split_rows(table: Table, data_set: DataSet, split: str, seed: int) -> dict[str, np.ndarray]:
    """The rows of each site and of "test". `split` is RnC, Attr3C, Dirichlet or OneGroup."""
    if split == "Attr3C":
        return deal(table, by=data_set.by, at=data_set.at, test=0.2, seed=seed)
    if split.startswith("R"):
        return deal(table, sites=int(split[1:-1]), test=0.2, seed=seed)
    files = deal(table, sites=1, test=0.2, seed=seed)
    rows, random = files["site-1"], np.random.default_rng(seed)
    groups, labels = (
        table.column(name).categories()[0][rows] for name in (data_set.sensitive, data_set.label)
    )
    if split == "OneGroup":  # The first site has a third of the first group, and nobody else.
        sites = np.where(groups == 0, random.integers(3, size=len(rows)), random.integers(1, 3, len(rows)))
    else:
        sites, cells = np.zeros(len(rows), int), 2 * groups + labels
        for cell in np.unique(cells):
            sites[cells == cell] = random.choice(3, (cells == cell).sum(), p=random.dirichlet([0.5] * 3))
    return {f"site-{site + 1}": rows[sites == site] for site in np.unique(sites)} | {TEST: files[TEST]}
