"""The one reader and writer of users' tables: CSV, Parquet, Excel and DataFrames.

A column is kept as codes into its distinct cells, so cleaning costs time per distinct value, not per row.
"""

from typing import TYPE_CHECKING

from evenhand_core.lazy import lazy_exports
from evenhand_core.tables.text import ReadOptions, fold

if TYPE_CHECKING:
    from evenhand_core.tables.column import Column
    from evenhand_core.tables.reading import Source, read_batches, read_table
    from evenhand_core.tables.table import Table
    from evenhand_core.tables.writing import write_csv
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            ".column": ["Column"],
            ".reading": ["Source", "read_batches", "read_table"],
            ".table": ["Table"],
            ".writing": ["write_csv"],
        },
    )

__all__ = ["Column", "ReadOptions", "Source", "Table", "fold", "read_batches", "read_table", "write_csv"]
