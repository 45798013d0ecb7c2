"""The rows of a sheet or a text file that are no records: blank ones, rules, repeated headers and totals."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from evenhand_core.errors import InputError
from evenhand_core.tables.arrays import literally, matches
from evenhand_core.tables.table import Table
from evenhand_core.tables.text import fold

_TOTALS = {"total", "totals", "grand total", "sum", "subtotal"}


def without_decoration(batches: Iterable[tuple[Table, bool]], keep_blank_rows: bool) -> Iterator[Table]:
    """Drop decoration from batches, each of which comes with whether it is the last.

    With `keep_blank_rows`, blank rows are records, except for a run of two or more at the end, which is what
    a spreadsheet writes for cells that were once used.
    """
    undecided: list[Table] = []  # Blank rows that no filled row has followed yet.
    for table, last in batches:
        # A typed table is not laid out by hand, and a lone column's blank cells are records without a value.
        if not table.columns[0].dialect.sample or len(table.columns) == 1:
            yield table
            continue
        blank = _rows_like(table, [""] * len(table.columns))
        filled = ~_rows_like(table, ["-*"] * len(table.columns))
        filled &= ~_rows_like(table, [literally(header) for header in table.headers])
        end = table.rows - int(filled[::-1].argmax()) if filled.any() else 0
        if last and filled.sum() > 1:
            _refuse_totals(table, end - 1)
        kept = filled | (blank & keep_blank_rows)
        above_end = np.arange(table.rows) < end
        if end:
            yield from undecided
            undecided = []
        if not last and (kept & ~above_end).any():
            undecided.append(table.take(kept & ~above_end))
        if not last or sum(it.rows for it in undecided) + (kept & ~above_end).sum() > 1:
            kept &= above_end
        else:
            yield from undecided
        yield table if kept.all() else table.take(kept)


def _refuse_totals(table: Table, row: int) -> None:
    """Refuse a row of totals, since it might be a record."""
    for column in table.columns:
        if cell := column.cells[column.codes[row]].as_py().strip():
            if fold(cell).rstrip(":") in _TOTALS and (column.codes == column.codes[row]).sum() == 1:
                raise InputError(
                    f"The last row of {column.dialect.file} seems to hold totals. Remove it.",
                    private=f"It starts {cell!r}.",
                )
            return


def _rows_like(table: Table, patterns: Sequence[str]) -> NDArray[np.bool_]:
    alike = np.ones(table.rows, bool)
    for column, pattern in zip(table.columns, patterns, strict=True):
        alike &= matches(pc.utf8_trim(column.cells, " \t\r\n\xa0\ufeff"), f"^{pattern}$").take(column.codes)
        if not alike.any():
            break
    return alike
