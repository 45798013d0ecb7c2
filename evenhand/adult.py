"""UCI Adult, which ships with the package for the demo. data/README.md has the credit."""

from pathlib import Path
from typing import TYPE_CHECKING

from evenhand_core.tables import ReadOptions, Table, read_table

if TYPE_CHECKING:
    from pandas import DataFrame

DATA = Path(__file__).parent / "data"
COLUMNS = (
    *(
        "age",
        "workclass",
        "fnlwgt",
        "education",
        "education-num",
        "marital-status",
        "occupation",
        "relationship",
    ),
    *("race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "income"),
)


def adult_table(*, test: bool = False) -> Table:
    """UCI's 32,561 training rows, or its 16,281 test rows."""
    return read_table(DATA / ("adult.test.gz" if test else "adult.data.gz"), ReadOptions(columns=COLUMNS))


def load_adult() -> "DataFrame":
    """The training rows."""
    import pandas as pd

    return pd.read_csv(DATA / "adult.data.gz", names=COLUMNS, skipinitialspace=True)
