"""Parquet files and DataFrames, with each cell spelled as their CSV would have it."""

import io
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenhand_core.tables import limits
from evenhand_core.tables.arrays import Arrow, from_numpy, from_strings, scalar
from evenhand_core.tables.durations import TICKS_PER_SECOND, write_duration
from evenhand_core.tables.quantities import Dialect

if TYPE_CHECKING:
    from pandas import DataFrame, Series

BLOCK_ROWS = 2**16


def is_parquet(file: io.BufferedReader) -> bool:
    return file.peek(5).startswith(b"PAR1\x15")


def read_parquet(file: io.BufferedReader, dialect: Dialect) -> Iterator[list[tuple[str, Arrow]]]:
    """Read blocks of (header, dictionary-encoded cells). A file with no rows gives one empty block."""
    import pyarrow.parquet

    parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
    schema = parquet.schema_arrow
    limits.require_within(limits.MAX_COLUMNS, len(schema), dialect.file, "columns")
    fields = [field for field in schema if not field.name.startswith("__index_level_")]
    ranges, start = _named_ranges(schema, parquet.metadata.num_rows), 0
    if not parquet.metadata.num_rows:
        yield [(field.name.strip(), from_strings([]).dictionary_encode()) for field in fields]
    for batch in parquet.iter_batches(BLOCK_ROWS, use_threads=False):
        block = [
            _spelled(name, from_numpy(np.array(numbers[start : start + len(batch)])), dialect)
            for name, numbers in ranges.items()
        ]
        for field, values in zip(schema, batch.columns, strict=True):
            if not field.name.startswith("__index_level_"):
                series = _as_pandas_type(field, values)
                block.append(
                    _spelled(field.name, values, dialect)
                    if series is None
                    else _spelled_series(field.name, series, dialect)
                )
        start += len(batch)
        yield block


def read_frame(frame: "DataFrame", dialect: Dialect) -> Iterator[list[tuple[str, Arrow]]]:
    """Read blocks of (header, dictionary-encoded cells). A frame with no rows gives one empty block."""
    limits.require_within(limits.MAX_COLUMNS, frame.shape[1], dialect.file, "columns")
    frame = with_named_index(frame)
    for start in range(0, max(len(frame), 1), BLOCK_ROWS):
        rows = frame.iloc[start : start + BLOCK_ROWS]
        yield [_spelled_series(str(name), series, dialect) for name, series in rows.items()]


def with_named_index(frame: "DataFrame") -> "DataFrame":
    """Make a column of each level of the index that has a name, unless a column has that name too."""
    names = frame.index.names
    levels = [level for level, name in enumerate(names) if name is not None and name not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def to_arrow(series: "Series[Any]") -> Arrow:
    """Convert a frame's column, spelling what Arrow has no type of its own for: bands, periods, mixtures."""
    import pandas as pd

    kind = series.cat.categories.dtype if isinstance(series.dtype, pd.CategoricalDtype) else series.dtype
    if isinstance(kind, pd.IntervalDtype | pd.PeriodDtype):
        # Spelled from the distinct values, since a missing one would turn the band (0, 10] into (0.0, 10.0].
        coded = pd.Categorical(series)
        return from_strings([*map(str, coded.categories), ""]).take(
            from_numpy(coded.codes.astype(np.int32) % (len(coded.categories) + 1))
        )
    if isinstance(kind, pd.SparseDtype):
        series = series.astype(kind.subtype)
    try:
        values = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Objects of several types.
        values = pa.array(series.astype(object).astype("string"), from_pandas=True)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _named_ranges(schema: Arrow, rows: int) -> dict[str, range]:
    """The named index of evenly spaced numbers, if any, that pandas describes in place of storing it."""
    described = [it for it in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(it, dict)]
    ranges = {str(it["name"]): range(it["start"], it["stop"], it["step"]) for it in described if it["name"]}
    return {name: it for name, it in ranges.items() if len(it) == rows and name not in schema.names}


def _as_pandas_type(field: Arrow, values: Arrow) -> "Series[Any] | None":
    """Rebuild a Parquet column of periods or bands, whether or not pandas has taught Arrow those types."""
    if isinstance(values.type, pa.ExtensionType):
        name, details = values.type.extension_name, values.type.__arrow_ext_serialize__()
        stored = values.storage
    else:
        metadata, stored = field.metadata or {}, values
        name, details = (
            metadata.get(b"ARROW:extension:name", b"").decode(),
            metadata.get(b"ARROW:extension:metadata"),
        )
    if name not in ("pandas.period", "pandas.interval"):
        return None
    import pandas as pd

    if name == "pandas.period":
        kind: Any = pd.PeriodDtype(json.loads(details)["freq"])
    else:
        kind = pd.IntervalDtype(**json.loads(details))
    series: Series[Any] = pd.Series(kind.__from_arrow__(stored))
    return series


def _spelled_series(name: str, series: "Series[Any]", dialect: Dialect) -> tuple[str, Arrow]:
    if str(series.dtype).startswith("period"):
        dialect.time_units[name.strip()] = str(series.dtype)
    return _spelled(name, to_arrow(series), dialect)


def _spelled(name: str, values: Arrow, dialect: Dialect) -> tuple[str, Arrow]:
    name = name.strip()
    if pa.types.is_dictionary(values.type):  # It may list values that no row has.
        values = values.dictionary_decode()
    kind = values.type
    if pa.types.is_nested(kind) or pa.types.is_null(kind) or isinstance(kind, pa.BaseExtensionType):
        values = from_strings(["" if cell is None else str(cell) for cell in values.to_pylist()])
    elif pa.types.is_float16(kind):
        values = values.cast(pa.float32())
    elif pa.types.is_decimal(kind) and kind.bit_width < 128:  # Arrow cannot encode the narrow ones.
        values = values.cast(pa.decimal128(kind.precision, kind.scale))
    coded = values.dictionary_encode(null_encoding="encode")
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        dialect.settled[name, "number"] = "."
    elif pa.types.is_duration(kind):
        dialect.time_units[name] = kind.unit
    return name, pa.DictionaryArray.from_arrays(coded.indices, _as_text(coded.dictionary), safe=False)


def _as_text(values: Arrow) -> Arrow:
    kind = values.type
    if pa.types.is_duration(kind):
        ticks, per_second = values.cast(pa.int64()).to_pylist(), TICKS_PER_SECOND[kind.unit]
        return from_strings(["" if it is None else write_duration(it, per_second) for it in ticks])
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return from_strings([(it or b"").decode(errors="replace") for it in values.to_pylist()])
    cells = pc.coalesce(values.cast(pa.string()), scalar(""))
    if pa.types.is_floating(kind):
        return pc.if_else(pc.equal(cells, scalar("nan")), scalar(""), cells)
    if pa.types.is_timestamp(kind):
        return pc.replace_substring_regex(cells, r"( 00:00:00)?(\.0+)?$", "")
    if pa.types.is_time(kind):
        return pc.replace_substring_regex(cells, r"\.0+$", "")
    return pc.ascii_capitalize(cells) if pa.types.is_boolean(kind) else cells
