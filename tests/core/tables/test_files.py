"""A file as people save it gives the clean file's table, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import random
import re
import subprocess
import sys
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from evenhand_core.errors import InputError
from evenhand_core.tables import ReadOptions, delimited, limits, read_batches, read_table, reading

HEADER = ["home town", "age", "income", "joined", "sex"]
ROWS = [
    ["Köln", "31", "1200.5", "2024-01-15", "Female"],
    ["NA", "45", "", "2023-11-02", "Male"],
    ["Köln", "22", "-30.75", "1969-12-31", "Male"],
    ["?", "45", "7", "", "Female"],
]
CLEAN = "".join(",".join(row) + "\n" for row in [HEADER, *ROWS])
BODY = CLEAN.split("\n", 1)[1]


def assert_clean(table):
    codes, towns = table.column("home town").categories()
    assert (codes.tolist(), towns) == ([0, 1, 0, -1], ["köln", "na"])
    assert table.column("sex").categories()[0].tolist() == [0, 1, 1, 0]
    assert table.column("age").numbers().tolist() == [31, 45, 22, 45]
    np.testing.assert_array_equal(table.column("income").numbers(), [1200.5, np.nan, -30.75, 7])
    np.testing.assert_array_equal(table.column("joined").dates(), [19737, 19663, -1, np.nan])
    assert [table.column(name).kind() for name in HEADER] == ["text", "number", "number", "date", "text"]
    assert len(table.headers) == 5


@pytest.fixture
def save(tmp_path):
    def save(content, name="site.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


SAVED = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces after commas": CLEAN.replace(",", " , "),
    "quotes": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in [HEADER, *ROWS]),
    "quotes after spaces": "".join(", ".join(f'"{cell}"' for cell in row) + "\n" for row in [HEADER, *ROWS]),
    "capitals": CLEAN.upper(),
    "underscores": CLEAN.replace("home town", "Home_Town"),
    "decomposed accent": CLEAN.replace("ö", "o\u0308", 1),
    "full stops": CLEAN.replace("ale\n", "ale.\n"),
    "title": "Residents, 2024\n\n" + CLEAN,
    "padded title": "Residents,,,,\nExported,2024-05-01,,,\n,,,,\n" + CLEAN,
    "captions over the header": "Place,Person,,Dates,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nNA", "\n\n   \n,,,,\nNA") + ",,,,\n,,\n\n",
    "rule under the header": CLEAN.replace("\n", "\n---,-,-,,\n", 1),
    "header repeated": CLEAN.replace("\nNA", "\n" + ",".join(HEADER) + "\nNA"),
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator in the header only": CLEAN.replace("\n", ",\n", 1),
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(site=CLEAN),
}


@pytest.mark.parametrize("expect", [(), ("sex", "age")])
@pytest.mark.parametrize("form", SAVED)
def test_every_saved_form_gives_the_clean_table(save, form, expect):
    assert_clean(read_table(save(SAVED[form]), expect=expect))


REFUSED = {
    "empty": ("", "is empty"),
    "header only": (",".join(HEADER) + "\n", "no rows of data"),
    "no header": (BODY, "--columns"),
    "long row": (CLEAN + "Secret,1,2,,Male,6\n", "too many cells.*Line 6 has 6"),
    "short row": ("Title\n" + CLEAN + "Secret,1\n", "too few cells.*Line 7 has 2"),
    "short header": (CLEAN.replace("home town,", ""), "as many cells"),
    "open quote": (CLEAN.replace("Female", '"Secret', 1), "not closed|as many cells"),
    "totals": (CLEAN + "Total,143,1176.75,,\n", "totals"),
    "twice": (CLEAN.replace("income", " SEX"), "more than one column named 'sex'"),
    "mistyped": (CLEAN.replace("sex", "sexe"), "no column 'sex'.*Did you mean 'sexe'"),
    "windows encoding": (CLEAN.encode("cp1252"), "not UTF-8.*--encoding"),
    "wide encoding": (CLEAN.encode("utf-16"), "not UTF-8"),
    "cut-off gzip": (gzip.compress(CLEAN.encode())[:-12], "damaged"),
    "cut-off parquet": (b"PAR1\x15Secret", "damaged"),
    "two files": (zipped(a=CLEAN, b=CLEAN), "exactly one file"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_bad_file_gets_its_cause_and_only_its_owner_sees_its_contents(save, form):
    content, cause = REFUSED[form]
    with pytest.raises(InputError) as refusal:
        read_table(save(content), expect=["sex"])
    assert re.search(cause, refusal.value.for_owner())
    assert "site.csv" in str(refusal.value)
    assert not any(cell in str(refusal.value) for cell in ("Secret", "Köln", "sexe", "Line", "income"))
    assert refusal.value.__cause__ is None


def test_an_absent_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read_table(tmp_path / "gone.csv")
    with pytest.raises(InputError, match="Is a directory"):
        read_table(tmp_path)


@pytest.mark.parametrize("content", [BODY, "|1x3 Cross validator\n" + BODY, CLEAN])
def test_columns_name_a_file_without_a_header_and_leave_one_with_a_header_alone(save, content):
    assert_clean(read_table(save(content), ReadOptions(columns=tuple(HEADER))))


def test_the_wrong_number_of_columns_is_refused(save):
    with pytest.raises(InputError, match="--columns names 4"):
        read_table(save(BODY), ReadOptions(columns=tuple(HEADER[:4])))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding_is_used(save, encoding):
    assert_clean(read_table(save(CLEAN.encode(encoding)), ReadOptions(encoding=encoding)))


def test_one_column_and_columns_between_spaces(save):
    assert read_table(save("town\nNew York\nRome\n")).column("town").text().tolist() == ["New York", "Rome"]
    assert read_table(save('income\n1\n""\n-\n')).rows == 3
    assert read_table(save("a b c\n1 x 2\n3 y 4\n")).column("c").numbers().tolist() == [2, 4]


def test_a_table_is_named_after_its_file(save):
    assert read_table(save(SAVED["gzip"], "st.louis.CSV.gz")).name == "st.louis"


def test_frames_and_parquet_equal_their_csv(save, tmp_path):
    frame = pd.read_csv(save(CLEAN), keep_default_na=False, na_values=[""], parse_dates=["joined"])
    frame["sex"] = pd.Categorical(frame["sex"], ["Male", "Unused", "Female"])
    frame.index = [9, 3, 5, 1]
    frame.to_parquet(tmp_path / "site.parquet")
    for source in (frame, frame.astype(object), frame.convert_dtypes(), tmp_path / "site.parquet"):
        assert_clean(read_table(source))


def test_a_frame_keeps_its_empty_rows_and_its_mixed_cells():
    table = read_table(pd.DataFrame({0: [1, None, "2.5"], "flag": [True, None, False]}))
    np.testing.assert_array_equal(table.column("0").numbers(), [1, np.nan, 2.5])
    assert table.column("flag").categories()[1] == ["false", "true"]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    workbook, path = openpyxl.Workbook(), tmp_path / "site.xlsx"
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("People")
    for row in (["Residents"], [], HEADER):
        sheet.append(row)
    for town, age, income, joined, sex in ROWS:
        sheet.append([town, int(age), income and float(income), joined and date.fromisoformat(joined), sex])
    workbook.save(path)
    assert_clean(read_table(path, expect=["sex"]))
    assert_clean(read_table(path, ReadOptions(sheet="people")))
    assert_clean(read_table(path))
    workbook.copy_worksheet(sheet)
    workbook.save(path)
    with pytest.raises(InputError, match="--sheet"):
        read_table(path)


@pytest.mark.parametrize("seed", range(5))
def test_batches_equal_the_csv_module_wherever_blocks_are_cut(save, monkeypatch, seed):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 997)
    monkeypatch.setattr(reading, "BATCH_ROWS", 100)
    rng, text = random.Random(seed), io.StringIO()
    words = ["plain", "a, b", 'say "hi"', "two\nlines", "é", "", "a\r\nb"]
    rows = [[str(number), rng.choice(words), rng.choice(words)] for number in range(1000)]
    csv.writer(text).writerows([["id", "x", "y"], *rows])
    batches = list(read_batches(save(text.getvalue())))
    assert len(batches) > 5
    found = [list(row) for batch in batches for row in zip(*(c.text() for c in batch.columns), strict=True)]
    assert found == rows


def test_a_convention_holds_for_every_batch(save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    monkeypatch.setattr(reading, "BATCH_ROWS", 50)
    path = save("k\tx\n" + "a\t2,5\n" + "a\t1.234\n" * 500)
    assert np.concatenate([batch.column("x").numbers() for batch in read_batches(path)])[-1] == 1234
    path = save("k,x\n" + "a,1.234\n" * 500 + 'a,"2,5"\n')
    with pytest.raises(InputError, match="mixes"):
        [batch.column("x").numbers() for batch in read_batches(path)]


def test_input_past_each_limit_is_refused(save, monkeypatch):
    with pytest.raises(InputError, match="5,000 columns"):
        read_table(save("a," * 5001 + "\n" + "1," * 5001 + "\n"))
    with pytest.raises(InputError, match="bytes in a row"):
        read_table(save(gzip.compress(b"a,b\n1," + b"x" * 2**24)))
    monkeypatch.setattr(limits, "MAX_CELLS", 19)
    with pytest.raises(InputError, match="19 cells"):
        read_table(save(CLEAN))
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 2**20)
    with pytest.raises(InputError, match="1,048,576 bytes"):
        read_table(save(gzip.compress(b"a,b\n" + b"\n" * 2**24)))


def test_csv_needs_neither_pandas_nor_torch(save, tmp_path):
    script = f"""
import sys, pathlib
from evenhand_core.tables import fold
assert "numpy" not in sys.modules
from evenhand_core.tables import read_table, write_csv
table = read_table({str(save(SAVED["empty rows"]))!r}).mapped({{}}, {{"sex": {{"male": "=m"}}}})
table.column("joined").dates(), table.column("sex").categories(), table.column("age").kind()
batches = [{{"a": table.column("income").numbers(), "b": table.column("sex")}}]
write_csv(pathlib.Path({str(tmp_path / "out.csv")!r}), batches)
print({{"pandas", "torch"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_column_that_is_there_twice_is_read_once(save):
    lines = [f"{line},{line.split(',')[1].upper()}\n" for line in CLEAN.splitlines()]
    assert_clean(read_table(save("".join(lines)), expect=["age"]))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "records", "filled"),
    [
        ("a,b\n,\n1,2\n , \n-,-\n3,4\n,\n", ["", "1", " ", "3", ""], ["1", "3"]),
        ("a,b\n1,2\n,\n,\n3,4\n,\n,\n", ["1", "", "", "3"], ["1", "3"]),
        ("Title,\n,\na,b\n---,---\n1,2\n\n  \na,b\n3,4\n\n", ["1", "3"], ["1", "3"]),
        ('a\n\n1\n\n""\n3\n\n\n', ["", "1", "", "", "3"], ["1", "", "3"]),
    ],
)
def test_a_row_of_blank_cells_is_a_record_for_whoever_owes_it_an_answer(save, end, text, records, filled):
    path = save(text.replace("\n", end))
    assert read_table(path, expect=["a"], keep_blank_rows=True).column("a").text().tolist() == records
    assert read_table(path, expect=["a"]).column("a").text().tolist() == filled


def test_one_columns_empty_lines_are_kept_wherever_blocks_are_cut(save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 11)
    cells = [*random.Random(0).choices(["", "", "", "7"], k=300), "1"]
    batches = read_batches(save("\n".join(["a", *cells, "", ""])), expect=["a"], keep_blank_rows=True)
    assert [cell for batch in batches for cell in batch.column("a").text()] == cells


@pytest.mark.parametrize("last_rows", [0, 1, 2, 500])
def test_only_padding_below_the_data_is_dropped_wherever_batches_end(save, monkeypatch, last_rows):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 40)
    monkeypatch.setattr(reading, "BATCH_ROWS", 10)
    cells = ["1", *[""] * 100, "2", "", "3"]
    path = save("a,b\n" + "".join(f"{cell},\n" for cell in cells) + ",\n" * last_rows)
    batches = read_batches(path, expect=["a"], keep_blank_rows=True)
    assert [cell for batch in batches for cell in batch.column("a").text()] == cells + [""] * (last_rows == 1)


def test_totals_are_refused_above_blank_rows_too(save):
    with pytest.raises(InputError, match="totals"):
        read_table(save(CLEAN + "Total,143,1176.75,,\n,,,,\n"), keep_blank_rows=True)
