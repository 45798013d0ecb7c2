"""DataFrames, Parquet files and workbooks read as their CSV would."""

import re
import subprocess
import sys
import zipfile
from datetime import timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evenhand_core.errors import InputError
from evenhand_core.tables import ReadOptions, read_table
from evenhand_core.tables.format1 import as_format_1
from evenhand_core.tables.writing import write_parquet

WAITS = pd.Series(pd.to_timedelta([1.5, -5, None, 200_000], "s"))
COLUMNS = {
    **{f"duration in {unit}": WAITS.dt.as_unit(unit) for unit in ("ms", "us", "ns")},
    "whole days": pd.to_timedelta([1, 2, None, 30], "D"),
    "duration objects": WAITS.astype(object),
    "bands": pd.cut([1, 15, np.nan, 7], [0, 10, 20]),
    "quantile bands": pd.qcut([0.1, 0.25, 3, 7], 2),
    "intervals": pd.interval_range(0, 4, closed="left"),
    **{
        f"periods of {it}": pd.PeriodIndex(["2024-05-06", None, "1969-02-03", "2023-12-31"], freq=it)
        for it in "YQMWDh"
    },
    "times of day": pd.to_datetime(["08:30", "17:00", "00:00", "23:59"], format="%H:%M").time,
    "zoned times": pd.date_range("2024-03-30", periods=4, tz="Europe/Oslo"),
    "sparse": pd.arrays.SparseArray([0.0, 2.5, np.nan, 0]),
    "mixed categories": pd.Categorical([1, "a", None, 2.5]),
    **{
        str(kind): pd.array(
            [Decimal("1.250"), None, Decimal("-3.000"), Decimal("0.125")], pd.ArrowDtype(kind)
        )
        for kind in (pa.decimal32(6, 3), pa.decimal64(12, 3), pa.decimal128(20, 3))
    },
}
NOT_IN_PARQUET = ("bands", "quantile bands", "sparse", "mixed categories")  # pandas cannot write them.


def meaning(table):
    """Each column's kind and values, as a model would see them."""
    meanings = {}
    for column in table.columns:
        if (kind := column.kind()) == "text":
            codes, values = column.categories()
            meanings[column.name] = [[*values, None][code] for code in codes]
        else:
            meanings[column.name] = (kind, str(column.dates() if kind == "date" else column.numbers()))
    return meanings


@pytest.mark.parametrize("name", COLUMNS)
def test_each_type_reads_as_its_csv(name, tmp_path):
    frame = pd.DataFrame({"key": list("abcd"), "x": COLUMNS[name]})
    frame.to_csv(tmp_path / "csv", index=False)
    write_parquet(tmp_path / "handed over", frame)
    if name not in NOT_IN_PARQUET:
        frame.to_parquet(tmp_path / "parquet")
    for path in tmp_path.iterdir():
        assert meaning(read_table(path)) == meaning(read_table(frame)), path.name


@pytest.mark.parametrize(
    "cell", ["1 days 02:00:00", "1 day, 2:00:00", "26:00:00", "P1DT2H0M0S", timedelta(hours=26)]
)
def test_a_duration_is_its_seconds(cell):
    assert read_table(pd.DataFrame({"x": [cell]})).column("x").numbers().tolist() == [93_600]


def test_durations_bands_and_periods_by_hand():
    table = read_table(pd.DataFrame(COLUMNS))
    np.testing.assert_array_equal(table.column("duration in ns").numbers(), [1.5, -5, np.nan, 200_000])
    assert table.column("bands").text().tolist() == ["(0, 10]", "(10, 20]", "", "(0, 10]"]
    assert table.column("periods of Q").dates()[2] == -365


def test_a_process_without_pandas_reads_periods_and_intervals(tmp_path):
    pd.DataFrame({"a": COLUMNS["periods of M"], "b": COLUMNS["intervals"]}).to_parquet(tmp_path / "x")
    script = "import sys, evenhand_core.tables as t\n"
    script += "print(*(column.text()[0] for column in t.read_table(sys.argv[1]).columns))"
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "x"], text=True)
        == "2024-05 [0, 1)\n"
    )


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(5, 11, 2, name="case"),
        pd.Index(["p", "q", "r"], name="case"),
        pd.MultiIndex.from_arrays([[1, 1, 2], ["p", "q", "r"]], names=["town", "case"]),
    ],
)
def test_a_named_index_is_a_column(index, tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2, 3]}, index=index)
    frame.to_csv(tmp_path / "csv")
    frame.to_parquet(tmp_path / "parquet")
    write_parquet(tmp_path / "handed over", frame)
    for source in (frame, *tmp_path.iterdir()):
        assert meaning(read_table(source, expect=["case"])) == meaning(read_table(frame.reset_index()))


def test_typed_numbers_keep_their_value_whatever_mark_is_stated(tmp_path):
    frame = pd.DataFrame(
        {"x": [1.234, 2.5], "y": pd.Series([1.234, None], dtype=object), "z": ["1.234", "2,5"]}
    )
    write_parquet(tmp_path / "handed over", frame)
    pq.write_table(pa.table(frame), tmp_path / "parquet")
    for source in (frame, *tmp_path.iterdir()):
        table = read_table(source, ReadOptions(decimal=","))
        assert [table.column(name).numbers()[0] for name in "xyz"] == [1.234, 1.234, 1234]


@pytest.fixture
def uncalculated(tmp_path):
    """A workbook as a program writes it, with formulas in the column "debt" and no values for them."""
    workbook = openpyxl.Workbook()
    sheet = workbook.create_sheet("People")
    for row in ([], [None, "pay", "debt"], [None, 10, "=B3*2"], [None, 20, '=""']):
        sheet.append(row)
    workbook.save(tmp_path / "site.xlsx")
    return tmp_path / "site.xlsx"


def test_formulas_without_values_are_refused_in_a_column_that_is_used(uncalculated):
    assert read_table(uncalculated, expect=["pay"]).column("pay").numbers().tolist() == [10, 20]
    with pytest.raises(InputError, match=r"'debt' of site\.xlsx has formulas that were saved without"):
        read_table(uncalculated, expect=["debt"])


def test_formulas_with_values_are_read(uncalculated, tmp_path):
    with zipfile.ZipFile(uncalculated) as written, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for name in written.namelist():
            content = re.sub(rb"B3\*2</f><v ?(/>|></v>)", b"B3*2</f><v>20</v>", written.read(name))
            saved.writestr(name, content.replace(b'<c r="C4"', b'<c r="C4" t="str"'))
    np.testing.assert_array_equal(read_table(tmp_path / "saved.xlsx").column("debt").numbers(), [20, np.nan])


def test_a_model_of_format_1_gets_the_cells_that_it_was_trained_on():
    """The expected cells are those that commit 4db3464 read from this frame."""
    numbers = ["duration in ms", "periods of M", "periods of W"]
    table = as_format_1(read_table(pd.DataFrame(COLUMNS)), numbers, {"bands": ["{'left': 0, 'right': 10}"]})
    assert [table.column(name).text()[:3].tolist() for name in (*numbers, "bands")] == [
        ["1500", "-5000", ""],
        ["652", "", "-11"],
        ["2837", "", "-46"],
        ["{'left': 0, 'right': 10}", "{'left': 10, 'right': 20}", ""],
    ]


def test_a_workbooks_text_takes_the_decimal_mark_that_its_other_columns_prove(tmp_path):
    pd.DataFrame({"pay": ["24.977"], "rate": ["30,4"]}).to_excel(tmp_path / "site.xlsx", index=False)
    assert read_table(tmp_path / "site.xlsx").column("pay").numbers().tolist() == [24_977]


def test_a_frame_is_handed_over_with_its_copies_and_nothing_else_is(tmp_path):
    write_parquet(tmp_path / "x", pd.DataFrame([[1.5, 1.5, "a"]], columns=["x", "x", "y"]))
    assert meaning(read_table(tmp_path / "x")) == {"x": ("number", "[1.5]"), "y": ["a"]}
    with pytest.raises(InputError, match="not ndarray"):
        write_parquet(tmp_path / "y", np.ones((2, 2)))
