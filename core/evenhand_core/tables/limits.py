"""The largest tables that are read."""

from evenhand_core.errors import InputError

MAX_TEXT_BYTES = 16 * 2**30
"""Of a text file, after decompression."""
MAX_WORKBOOK_BYTES = 2 * 2**30
"""Of a workbook, after decompression: it is read whole."""
MAX_ROW_BYTES = 2**20
MAX_COLUMNS = 5_000
MAX_CELLS = 500_000_000
"""Of a table that is held in memory, at four bytes each. Streaming has no such limit."""


def require_within(limit: int, found: int, name: str, unit: str) -> None:
    if found > limit:
        raise InputError(f"{name} is past the limit of {limit:,} {unit}.")
