"""Spellings, numbers and dates, read and written."""

import csv
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand_core.errors import InputError
from evenhand_core.tables import ReadOptions, fold, read_table, write_csv
from evenhand_core.tables.no_data import repeated_codes
from evenhand_core.tables.truth import same_truths

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.fixture(scope="module")
def column(tmp_path_factory):
    path = tmp_path_factory.mktemp("cells") / "site.csv"

    def column(cells, separator=",", beside="k", **options):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator).writerows(
                [["key", "x"], *([beside, cell] for cell in cells)]
            )
        return read_table(path, ReadOptions(**options), expect=["x"]).column("x")

    return column


@pytest.mark.parametrize(
    "spellings",
    [
        (">50K", " >50k. "),
        ("New York", "new\xa0 york", "ＮＥＷ York\x00"),  # noqa: RUF001
        ("Straße", "STRASSE"),
        ("1", "1.0", "1,0", "1.", "1.000000e+00"),
        ("2.5", "2,5"),
    ],
)
def test_spellings_of_one_value_fold_alike(spellings):
    assert len(set(map(fold, spellings))) == 1


def test_codes_do_not_collide():
    codes = [
        "9007199254740993",
        "9007199254740992",
        "007",
        "7",
        "1.1",
        "1.10",
        "1e3",
        "1000",
        "1,000",
        "1",
        ".",
    ]
    assert len(set(map(fold, codes))) == len(codes)


@settings(seeded, max_examples=1000)
@given(st.text() | st.text("01.,e+- "))
def test_folding_twice_changes_nothing(text):
    assert fold(fold(text)) == fold(text)


NUMBERS = {
    "$1,200": 1200,
    "-$1,200.50": -1200.5,
    "($45)": -45,
    "45-": -45,
    "−3": -3,
    "+.5": 0.5,
    "1.234,5 €": 1234.5,
    "1\u202f234,5": 1234.5,
    "1'234.5": 1234.5,
    "12,34,567": 1234567,
    "1.234.567": 1234567,
    "0,125": 0.125,
    "12.5%": 0.125,
    "1,5E+3": 1500,
    "1e-300": 1e-300,
    "１２": 12,  # noqa: RUF001
}


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("cell", NUMBERS)
def test_written_numbers(column, cell, separator):
    assert column([cell], separator).numbers().tolist() == [NUMBERS[cell]]


@seeded
@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=6), st.sampled_from([",.", ".,", " ,"]))
def test_amounts_read_back_in_any_convention(column, cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    assert column(cells, ";").numbers().tolist() == [amount / 100 for amount in cents]


@seeded
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6))
def test_floats_read_back_exactly_from_text_and_frames(column, values):
    assert column(list(map(repr, values))).numbers().tolist() == values
    frame = pd.DataFrame({"x": values})
    assert read_table(frame, ReadOptions(decimal=",")).column("x").numbers().tolist() == values


def test_an_ambiguous_number_is_settled_by_its_column_the_user_or_the_file(column):
    assert column(["1.234", "2,5"], ";").numbers().tolist() == [1234, 2.5]
    assert column(["1.234"], ";", decimal=",").numbers().tolist() == [1234]
    assert column(["1.234"], ";", beside="2,5").numbers().tolist() == [1234]
    assert column(["1.234"]).numbers().tolist() == [1.234]
    assert column(["1,234", "950"]).numbers().tolist() == [1234, 950]
    for cell, separator in [("1.234", ";"), ("1,234", ";"), ("1,234", "\t")]:
        with pytest.raises(InputError, match="--decimal"):
            column([cell], separator).numbers()


@pytest.mark.parametrize(
    ("cells", "stated", "advice"),
    [
        (["40,100", "45,00"], {"decimal": "."}, "--decimal ."),
        (["1.234", "2.5"], {"decimal": ","}, "--decimal ,"),
        (["01/02/2024", "13/02/2024"], {"day_first": False}, "--month-first"),
        (["01/02/2024", "02/13/2024"], {"day_first": True}, "--day-first"),
    ],
)
def test_a_stated_convention_binds_every_cell(column, cells, stated, advice):
    read = column(cells, **stated)
    with pytest.raises(InputError, match=f"not written as {advice} says") as refusal:
        read.numbers() if "decimal" in stated else read.dates()
    assert refusal.value.private == f"Row 2 below the header has {cells[1]!r}."
    assert cells[1] not in str(refusal.value)


@pytest.mark.parametrize(
    "code",
    ["> 89", ">89", ">=89", "≥ 89", "89+", "89 +", "89 plus", "over 89", "89 or older", "89 Years and Over",
     "<89", "≤89", "Under 89", "less than 89", "89 or less", "at least 89", "up to $89", "> 8,900%"],
)  # fmt: skip
def test_a_top_or_bottom_code_is_its_bound(column, code):
    ages = column([*range(20, 40), *[code] * 10])
    assert (ages.kind(), ages.numbers()[-1]) == ("number", 89)


def test_a_code_that_is_named_missing_leaves_its_number_alone(column):
    np.testing.assert_array_equal(column(["89", ">89"], missing=(">89",)).numbers(), [89, np.nan])


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["1939-", 1950, 2014], 1939),
        (["2010–", 1950, 1980], 2010),
        (["1939-"], 1939),
        (["2,500-", "2,500-", 3000, 41_000, "250,000+"], 2500),
        (["1939-", 12, 70_000], -1939),
        (["45-", "45-", 10, 50, 60], -45),
        (["45-", "45-", "46-", 50, 60, 70], -45),
    ],
)
def test_a_final_dash_is_an_open_end_or_a_minus_as_its_column_shows(column, cells, first):
    assert column(cells).numbers()[0] == first


def test_a_final_dash_that_could_be_either_is_refused(column):
    with pytest.raises(InputError, match="could be a minus"):
        column([20, 30, 64, "65-", "65-"]).numbers()


@pytest.mark.parametrize(
    "cell",
    ["Jul-1984", "July 1984", "jul. 1984", "July, 1984", "Jul-84", "Jul '84", "JUL1984", "07/1984", "7-1984",
     "1984-07", "1984/7", "1984-Jul", "1984M07", "1984Q3", "Q3 1984", "1984-07-01/1984-07-07", "Jul 1, 84"],
)  # fmt: skip
def test_a_month_a_quarter_or_a_week_is_its_first_day(column, cell):
    assert (column([cell]).kind(), column([cell]).dates()[0]) == ("date", days_to(1984, 7, 1))


def days_to(*day):
    return (date(*day) - date(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("cell", "known", "year"),
    [
        ("03/15/55", (), 1955),
        ("03/15/24", (), 2024),
        ("03/15/24", (1925, 1999), 1924),
        ("03/15/10", (1930, 2005), 2010),
        ("03/15/55", (2030, 2060), 2055),
        ("03/15/85", (2015, 2024), 1985),
        ("15 Mar 1955", (2030, 2060), 1955),
    ],
)
def test_a_two_digit_year_is_not_far_ahead_unless_known_dates_are(column, cell, known, year):
    assert column([cell]).dates(near=[days_to(it, 1, 1) for it in known])[0] == days_to(year, 3, 15)


@pytest.mark.parametrize(
    ("found", "listed", "matched"),
    [
        (["1", "0"], ["true", "false"], {"1": "true", "0": "false"}),
        (["t", "f", "maybe"], ["no", "yes", "unsure"], {"t": "yes", "f": "no"}),
        (["y", "true"], ["true"], {"y": "true"}),
        (["0", "1", "2"], ["no", "yes"], {}),
        (["f", "m"], ["0", "1"], {}),
        (["0", "1"], ["f", "m"], {}),
        (["yes"], ["0", "1", "2", "3+"], {}),
        (["0"], ["no", "se", "dk"], {}),
        (["1"], ["true", "yes", "no"], {}),
    ],
)
def test_truths_are_matched_only_where_both_sides_are_truths(found, listed, matched):
    assert same_truths(found, listed) == matched


def test_flags_are_ones_and_zeros_in_any_spelling(column):
    for cells in (["1", "0"], ["TRUE", "false"], ["Y", "N"], ["yes", "0.0"]):
        assert column(cells).flags().tolist() == [1, 0]
    np.testing.assert_array_equal(column(["1", "N", ""]).flags(), [1, np.nan, np.nan])


@pytest.mark.parametrize(
    ("others", "value", "is_code"),
    [
        (range(0, 90_000, 700), -666666666, True),
        (range(0, 90_000, 700), -999, True),
        (range(18, 96), 999, True),
        (range(1, 6), 99, True),
        (range(-40, 40), -9999.9, True),
        (range(18, 99), 99, False),
        (range(-200, 200), -99, False),
        (range(0, 45_000, 700), 99999, False),
        (range(18, 96), 5000, False),
    ],
)
def test_a_repeated_code_is_found_where_it_lies_apart(column, others, value, is_code):
    assert [f"{code:.15g}" for code in repeated_codes(column([*others, value, value]).numbers())] == [
        str(value)
    ] * is_code


@pytest.mark.parametrize("stray", ["about 40", "inf", "1e999", "#DIV/0!", "1,2,3", "12 34", "$", "4²"])
def test_a_stray_cell_is_named_to_the_owner_alone(column, stray):
    ages = column([*range(30), stray])
    assert ages.kind() == "number"
    with pytest.raises(InputError, match="--missing") as refusal:
        ages.numbers()
    assert stray not in str(refusal.value)
    assert refusal.value.private == f"Row 31 below the header has {stray!r}."
    assert np.isnan(column([1, stray], missing=(stray,)).numbers()[1])


def test_markers_are_missing_among_numbers_and_categories_elsewhere(column):
    markers = ["NA", "n/a", "NaN", "null", "N", "-", "?", " "]
    assert np.isnan(column(["1", "-999.0", *markers], missing=("-999",)).numbers()).sum() == 9
    assert column(["Y", "N", "NA", "?", "Unknown"], missing=("unknown",)).categories()[1] == ["n", "na", "y"]


def test_few_values_with_a_word_among_them_are_categories(column):
    assert column(["0", "1", "2", "3+"] * 20).kind() == "text"
    assert column(["0", "1"] * 200 + ["other"]).kind() == "text"
    assert column([*range(18, 80), *["unknown"] * 40]).kind() == "number"


@seeded
@given(
    st.lists(st.dates(date(date.today().year - 94, 1, 1), date(date.today().year + 5, 12, 31)), max_size=4),
    st.sampled_from(
        ["%F", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]
    ),
)
def test_dates_read_back_in_any_form(column, days, form):
    days = [*days, date(2024, 1, 31)]
    dates = column([day.strftime(form) for day in days])
    assert dates.kind() == "date"
    assert dates.dates().tolist() == [(day - date(1970, 1, 1)).days for day in days]


def test_times_are_fractions_of_a_day(column):
    cells = ["2024-01-31 18:00", "2024-01-31T18:00:00Z", "2024-01-31T20:00:00+02:00", "1/31/2024 6:00 PM"]
    assert set(column(cells).dates()) == {datetime(2024, 1, 31, 18, tzinfo=UTC).timestamp() / 86_400}


def test_an_ambiguous_or_impossible_date_is_refused(column):
    with pytest.raises(InputError, match="--day-first"):
        column(["01/02/1970"]).dates()
    assert [column(["01/02/1970"], day_first=first).dates()[0] for first in (True, False)] == [31, 1]
    with pytest.raises(InputError, match="mixes"):
        column(["31/01/2024", "01/31/2024"]).dates()
    with pytest.raises(InputError, match="not a date"):
        column(["2024-02-30"]).dates()


def test_taking_rows_forgets_the_other_rows_cells():
    part = read_table(pd.DataFrame({"x": ["b", "oops", "a", "B "]})).take([3, 2]).column("x")
    assert (part.categories()[0].tolist(), part.spellings()) == ([1, 0], {"a": "a", "b": "B"})


def test_a_site_maps_its_words_to_the_jobs():
    table = read_table(pd.DataFrame({"Gender": ["F", "m", "x"], "sex": [1, 2, 3]}))
    mapped = table.mapped({"gender": "sex"}, {"sex": {"f": "Female", "M": "Male"}})
    assert mapped.headers == ("sex",)
    assert mapped.column("sex").text().tolist() == ["Female", "Male", "x"]
    with pytest.raises(InputError, match="no column 'gendre'"):
        table.mapped({"gendre": "sex"}, {})


def test_formulas_are_written_as_text_and_numbers_as_numbers(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-2+3", "\t=cmd", "-2.5", "<script>"]
    write_csv(tmp_path / "out.csv", [{"=name": names, "n": np.array([-1.5, np.nan, 0, 1, 2, 3])}])
    with (tmp_path / "out.csv").open(newline="") as file:
        written, numbers = zip(*csv.reader(file), strict=True)
    assert written == ("'=name", "'=1+1", "'@SUM(A1)", "'-2+3", "'\t=cmd", "-2.5", "<script>")
    assert numbers == ("n", "-1.5", "", "0", "1", "2", "3")
    assert read_table(tmp_path / "out.csv", expect=["=name"]).column("=name").text().tolist() == names


@seeded
@given(st.lists(st.text("a1='+-@\",;\t\n é", max_size=5), min_size=1, max_size=6))
def test_written_text_reads_back(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_csv(path, [{"row": np.arange(len(cells)), "text": cells}] * 2)
    assert read_table(path, expect=["text"]).column("text").text().tolist() == cells * 2


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def batches():
        yield {"a": [1]}
        raise InputError("stop")

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(InputError):
        write_csv(tmp_path / "out.csv", batches())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
