"""Ten tables with a 0/1 outcome and a group, and two small ones, split into three sites and unseen rows."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from evenhand_core.tables import Table, read_table
from paper_data import DATA_SETS


@dataclass(frozen=True)
class Source:
    file: str
    label: str = "outcome"
    positive: str = "1"
    sensitive: str = "group"

    @property
    def settings(self) -> dict:
        return {"label": self.label, "positive": self.positive, "sensitive": [self.sensitive]}


TUNED_ON = ("adult", "default", "dutch", "insurance", "chemistry")
NOT_TUNED_ON = ("bank", "oulad", "wages", "acs", "admissions")
SOURCES = {
    name.lower(): Source(f"benchmark/{it.file}", it.label, it.positive, it.sensitive)
    for name, it in DATA_SETS.items()
}
SOURCES |= {
    name: Source(f"wide/{name}.csv.gz") for name in (*TUNED_ON, *NOT_TUNED_ON, "loans") if name not in SOURCES
}
SOURCES["visits"] = Source("wide/visits.csv.gz", "died", "1", "sex")


@cache
def table_of(folder: Path, name: str) -> Table:
    return read_table(folder / SOURCES[name].file)


def sites_and_unseen(table: Table, rows: int, seed: int) -> tuple[list[Table], Table]:
    """The first `rows` of a permutation go to three sites in turn, and the rest stay unseen."""
    return dealt(table, *np.split(np.random.default_rng(seed).permutation(table.rows), [rows]))


def dealt(table: Table, training, unseen) -> tuple[list[Table], Table]:
    return [replace(table.take(training[site::3]), name=f"site-{site}") for site in range(3)], table.take(
        unseen
    )
