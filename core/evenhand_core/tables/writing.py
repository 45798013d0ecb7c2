"""CSV output in which users' text stays text, and Parquet for handing a DataFrame to another process."""

import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evenhand_core.files import staged
from evenhand_core.tables.arrays import Arrow, from_numpy, from_strings, matches, scalar
from evenhand_core.tables.column import Column
from evenhand_core.tables.reading import read_table, require_frame
from evenhand_core.tables.text import FORMULA_START
from evenhand_core.tables.typed import to_arrow, with_named_index

if TYPE_CHECKING:
    from pandas import DataFrame

Values = Column | NDArray[Any] | Sequence[object] | str
"""A string stands for that value in every row. It cannot be a batch's only column."""

_SIGNED_NUMBER = r"^ *[+-][0-9.,]*([eE][+-]?[0-9]+)?%? *$"


def write_csv(path: Path, batches: Iterable[Mapping[str, Values]]) -> None:
    """Write batches that have the same headers, whole or not at all. NaN and None become blank cells."""
    with staged(path) as draft, draft.open("wb") as file:
        _write_batches(file, batches)


def csv_bytes(columns: Mapping[str, Values]) -> bytes:
    """Return what `write_csv` would write for one batch."""
    file = io.BytesIO()
    _write_batches(file, [columns])
    return file.getvalue()


def write_parquet(path: Path, frame: "DataFrame") -> None:
    """Write a file that reads as `frame` does, whatever mixture of objects it holds."""
    import pyarrow.parquet

    require_frame(frame)
    frame = with_named_index(frame)
    arrays = []
    for _, series in frame.items():
        (column,) = read_table(series.to_frame("cells").reset_index(drop=True)).columns
        is_fractional = bool(column.dialect.settled)  # Its type must stay, or --decimal would apply to it.
        arrays.append(to_arrow(series) if is_fractional else column.cells.take(from_numpy(column.codes)))
    with staged(path) as draft:
        pyarrow.parquet.write_table(pa.table(arrays, [str(name).strip() for name in frame.columns]), draft)


def _write_batches(file: IO[bytes], batches: Iterable[Mapping[str, Values]]) -> None:
    for number, batch in enumerate(batches):
        if not number:
            _write_rows(file, [_cells([header]) for header in batch])
        _write_rows(file, [_cells(values) for values in batch.values()])


def _write_rows(file: IO[bytes], columns: list[Arrow]) -> None:
    last = pc.binary_join_element_wise(columns[-1], scalar(""), scalar("\n"))
    lines = pc.binary_join_element_wise(*columns[:-1], last, scalar(","))
    if len(lines):
        file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _cells(values: Values) -> Arrow:
    if isinstance(values, str):
        return _cells([values])[0]
    if isinstance(values, Column):
        return _guarded(values.cells).take(from_numpy(values.codes))
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        cells = from_numpy(values).cast(pa.string())
        return (
            pc.if_else(from_numpy(np.isnan(values)), scalar(""), cells) if np.isnan(values).any() else cells
        )
    return _guarded(from_strings(["" if value is None or value != value else str(value) for value in values]))


def _guarded(cells: Arrow) -> Arrow:
    """An apostrophe before whatever a spreadsheet would run, and quotes where CSV needs them."""
    risky = matches(cells, f"^'*{FORMULA_START}")
    if risky.any():
        risky = risky & ~matches(cells, _SIGNED_NUMBER)
        cells = pc.if_else(
            from_numpy(risky), pc.binary_join_element_wise(scalar(""), cells, scalar("'")), cells
        )
    special = matches(cells, '[",;|\t\r\n]')
    if special.any():
        doubled = pc.replace_substring(cells, '"', '""')
        quoted = pc.binary_join_element_wise(scalar(""), doubled, scalar(""), scalar('"'))
        cells = pc.if_else(from_numpy(special), quoted, cells)
    return cells
