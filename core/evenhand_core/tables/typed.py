"""Sources whose cells have types (Parquet, DataFrames, workbooks), spelled as their CSV would be."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from evenhand_core.errors import InputError, suggest
from evenhand_core.tables import limits
from evenhand_core.tables.arrays import Arrow, from_strings, scalar
from evenhand_core.tables.figures import Dialect
from evenhand_core.tables.header import SAMPLE_ROWS, count_hits, find_layout
from evenhand_core.tables.text import fold

if TYPE_CHECKING:
    from pandas import DataFrame

BLOCK_ROWS = 2**16


def read_parquet(file: io.BufferedReader, dialect: Dialect) -> Iterator[list[tuple[str, Arrow]]]:
    import pyarrow.parquet

    parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
    limits.require_within(limits.MAX_COLUMNS, len(parquet.schema_arrow), dialect.file, "columns")
    names = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
    for batch in parquet.iter_batches(BLOCK_ROWS, columns=names, use_threads=False):
        yield [_spelled(name, values, dialect) for name, values in zip(names, batch.columns, strict=True)]


def read_frame(frame: "DataFrame", dialect: Dialect) -> Iterator[list[tuple[str, Arrow]]]:
    limits.require_within(limits.MAX_COLUMNS, frame.shape[1], dialect.file, "columns")
    for start in range(0, len(frame), BLOCK_ROWS):
        block = []
        for name, series in frame.iloc[start : start + BLOCK_ROWS].items():
            try:
                values = pa.array(series, from_pandas=True)
            except (pa.ArrowException, OverflowError):  # Objects of several types.
                values = pa.array(series.astype("string"), from_pandas=True)
            whole = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
            block.append(_spelled(str(name), whole, dialect))
        yield block


def is_workbook(file: io.BufferedReader, name: str) -> bool:
    if not file.peek(4).startswith(b"PK\x03\x04"):
        return file.peek(4).startswith(b"\xd0\xcf\x11\xe0")
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    file.seek(0)
    if not any(member.filename in ("[Content_Types].xml", "content.xml") for member in members):
        return False
    limits.require_within(
        limits.MAX_WORKBOOK_BYTES, sum(m.file_size for m in members), name, "bytes unpacked"
    )
    return True


def read_workbook(
    file: io.BufferedReader, dialect: Dialect, expect: Sequence[str]
) -> Iterator[list[tuple[str, Arrow]]]:
    rows = _sheet(file, dialect, expect)
    sample = [list(map(_cell_text, row)) for row in rows[:SAMPLE_ROWS]]
    layout = find_layout(dialect.file, sample, dialect.options.columns, expect)
    dialect.sample = sample[layout.start :]
    block = []
    for index, name in enumerate(layout.names):
        cells = [row[index] for row in rows[layout.start :]]
        if any(isinstance(cell, float) and not cell.is_integer() for cell in cells):
            dialect.settled[name, "number"] = "."
        if name:
            block.append((name, from_strings(list(map(_cell_text, cells))).dictionary_encode()))
    yield block


def _sheet(file: io.BufferedReader, dialect: Dialect, expect: Sequence[str]) -> list[list[Any]]:
    """The named sheet, or the only one that has the expected columns. A column of notes is not a rival."""
    from python_calamine import CalamineWorkbook

    workbook = CalamineWorkbook.from_filelike(file)
    names = workbook.sheet_names
    if wanted := dialect.options.sheet:
        names = [name for name in names if fold(name) == fold(wanted)]
        if not names:
            raise InputError(
                f"{dialect.file} has no sheet {wanted!r}.", private=suggest(wanted, workbook.sheet_names)
            )
    opened = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    sheets = {name: sheet for name, sheet in opened.items() if sheet.height}
    merits = {}
    for name, sheet in sheets.items():
        hits = max(count_hits(list(map(str, row)), expect) for row in sheet.to_python(nrows=SAMPLE_ROWS))
        merits[name] = (hits, sheet.width > 1)
    best = [name for name in sheets if merits[name] == max(merits.values())]
    if len(best) > 1:
        raise InputError(
            f"{dialect.file} has several sheets. Choose one with --sheet.", private=suggest("", best)
        )
    return sheets[best[0]].to_python() if best else []


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell)


def _spelled(name: str, values: Arrow, dialect: Dialect) -> tuple[str, Arrow]:
    name = name.strip()
    if pa.types.is_dictionary(values.type):  # It may list values that no row has.
        values = values.dictionary_decode()
    kind = values.type
    if pa.types.is_nested(kind) or pa.types.is_null(kind) or isinstance(kind, pa.BaseExtensionType):
        values = from_strings(["" if cell is None else str(cell) for cell in values.to_pylist()])
    elif pa.types.is_float16(kind):
        values = values.cast(pa.float32())
    coded = values.dictionary_encode(null_encoding="encode")
    cells = pc.coalesce(coded.dictionary.cast(pa.string()), scalar(""))
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        dialect.settled[name, "number"] = "."
        cells = pc.if_else(pc.equal(cells, scalar("nan")), scalar(""), cells)
    elif pa.types.is_timestamp(kind):
        cells = pc.replace_substring_regex(cells, r"( 00:00:00)?(\.0+)?$", "")
    elif pa.types.is_boolean(kind):
        cells = pc.ascii_capitalize(cells)
    return name, pa.DictionaryArray.from_arrays(coded.indices, cells, safe=False)
