"""Under privacy, one row of raw text moves the exact table by at most its sensitivity, and stops nothing."""

import csv
import io
from unittest.mock import patch

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evenhand_client.community.columns import read_columns, read_source
from evenhand_client.community.policy import CommunityPolicy
from evenhand_client.community.privacy import SENSITIVITY
from evenhand_client.community.residents import residents_of
from evenhand_client.community.review import notes, require_usable
from evenhand_client.community.totals import release_totals
from evenhand_core.errors import InputError
from evenhand_core.planning.job import PlanJob
from evenhand_core.planning.question import Question
from evenhand_core.tables import ReadOptions

ALONE = Question(income="income", poverty_line=30_000)
GROUPED = Question(income="income", poverty_line=30_000, sensitive="race", advantaged="White")
FULL = Question(
    **GROUPED.plain() | {"poverty_line": [20_000, 30_000]}, household_size="size", weight="w", max_weight=2
)
COUNTED = PlanJob(
    residents={"income_ratio": "income", "advantaged_where": {"race": "White", "size": {"to": 2}}},
    allocation={"budget": 1, "factors": [{"name": "large", "weight": 1, "where": {"size": {"from": 2}}}]},
).residents
LAYOUTS = [
    (COUNTED, ["size", "income", "race"]),
    (ALONE, ["income"]),
    (GROUPED, ["income", "race"]),
    (FULL, ["note", "race", "income", "size", "w"]),
]

NUMBERS = ["40,100", "40.100", "45,00", "12.5", "1.234,5", "1,234.5", "9000", "2", "1,500", "0", "", "1939-"]
ODD = [
    "White",
    "Black",
    "Total",
    "income",
    "race",
    "-",
    "---",
    "NA",
    "-666666666",
    "-1",
    "1e308",
    "1e999",
    "> 5",
]
cells = st.sampled_from(NUMBERS + ODD) | st.text("01,.;\t\"' \nW-", max_size=6) | st.text(max_size=3)
scraps = [*(it.encode() for it in NUMBERS + ODD), *(bytes([it]) for it in b',,;\t|"""\r\x00\xff\xc3 ')]
raw_lines = (st.lists(st.sampled_from(scraps), max_size=9).map(b"".join) | st.binary(max_size=12)).map(
    lambda line: line.replace(b"\n", b"")
)


def as_csv(row, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerow(row)
    return text.getvalue().removesuffix("\r\n").encode()


@st.composite
def neighbours(draw):
    """A question, how to read, and two files' bytes, of which the second has one more row."""
    (question, header), separator = draw(st.sampled_from(LAYOUTS)), draw(st.sampled_from(",;\t|"))
    has_header = draw(st.booleans()) or len(header) == 1
    reading = ReadOptions(
        columns=() if has_header else tuple(header), decimal=draw(st.sampled_from([None, ".", ","]))
    )

    def rows_of(cell):
        row = st.lists(cell, min_size=len(header), max_size=len(header))
        return row.map(lambda it: as_csv(it, separator))

    # Two stray quotes on different lines can be a cell with line breaks, so only the new row may have one.
    one_line = cells.filter(lambda cell: "\n" not in cell)
    rows = draw(
        st.lists(rows_of(one_line) | raw_lines.filter(lambda it: it.count(b'"') % 2 == 0), max_size=8)
    )
    added = draw(rows_of(cells) | raw_lines)
    top = [as_csv(header, separator) if has_header else separator.join("1" * len(header)).encode()]
    place, end = draw(st.integers(0, len(rows))), draw(st.sampled_from([b"\n", b"\r\n"]))
    files = [top + rows, [*top, *rows[:place], added, *rows[place:]]]
    return question, reading, *(b"".join(line + end for line in lines) for lines in files)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "town.csv"

    def read(content, question=GROUPED, reading=None, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        policy = CommunityPolicy(reading=reading or ReadOptions(**options))
        return residents_of(read_columns(policy.load_for(path, question), question), question)

    return read


def moved(before, after, question):
    """How far the exact counts that OpenDP is given move, in sensitivities."""
    with patch("evenhand_client.community.privacy.laplace_mechanism") as mechanism:
        mechanism.return_value.side_effect = lambda exact: exact
        for residents in (before, after):
            release_totals(residents, question)
    first, second = (np.array(call.args[0]) for call in mechanism.return_value.call_args_list)
    return np.abs(second - first).sum() / SENSITIVITY


RICH = b"income\n" + b'"40,100"\n' * 1000


@settings(max_examples=600)
@given(neighbours())
@example((ALONE, ReadOptions(), RICH, RICH + b'"45,00"\n'))
@example((ALONE, ReadOptions(decimal="."), RICH, RICH + b'"45,00"\n'))
def test_any_one_row_moves_the_table_by_at_most_the_sensitivity(read, case):
    question, reading, smaller, larger = case
    before, after = read(smaller, question, reading), read(larger, question, reading)
    assert moved(before, after, question) <= 1
    notes([after], question)  # The service writes them before it answers, so they must not fail either.


ROWS = ['"40,100",White', "9000,Black", '"12,000",', "500,White"] * 10
ADDED = {
    "decimal comma": ('"45,00",White', 1),
    "word": ("Jane Doe,White", 1),
    "open quote": ('7,"White', 1),
    "open quote first": ('"7,White', 0),
    "line breaks": ('7,"a\n' + "0,White\n" * 50 + '"', 1),
    "carriage returns": ("7,White\r0,White\r0,White", 0),
    "too long": ("7,White,x", 0),
    "too short": ("7", 0),
    "semicolons": ("income;race;a;b;c", 0),
    "header again": ("income,race", 0),
    "header reversed": ("race,income", 1),
    "totals": ("Total,40", 0),
    "endless number": ("9" * 5000 + ",White", 1),
    "huge": ("7," + "x" * 2**23, 1),
}


@pytest.mark.parametrize("place", [0, 20, 40])
@pytest.mark.parametrize("name", ADDED)
def test_a_faulty_row_counts_once_or_not_at_all_and_the_owners_commands_go_on(read, name, place):
    line, rows = ADDED[name]
    before = read("\n".join(["income,race", *ROWS]))
    after = read("\n".join(["income,race", *ROWS[:place], line, *ROWS[place:]]))
    assert before.need * 30_000 == pytest.approx(10 * (21_000 + 18_000 + 29_500))
    assert len(after.weight) - len(before.weight) == rows
    assert 0.99 * rows <= moved(before, after, GROUPED) <= rows
    require_usable(after, GROUPED)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('Residents, 2024\n\nnote,income,race\n"a\nb","12,000",White\n,,\nx,6000.0,Black\n', {}),
        ("\ufeffsep=;\r\nIncome;Race;\r\n12.000;White;\r\n6.000,00;Black;\r\n", {}),
        ("income;race\r12,000;White\r6000;Black", {}),
        ('income, race\n"$12,000", "White"\n6e3, "Black"\n', {}),
        ("id income race\n1 12000 White\n2 6000 Black\n", {}),
        ("income\trace\n12.000\tWhite\n6000,0\tBlack\n", {"decimal": ","}),
        ("12000;White\n6000;Black\n", {"columns": ("income", "race")}),
        ("race,income\nWhite,12000\nBlack,6000\n", {"columns": ("income", "race")}),
        ("income,race,income\n12000,White,12000\n6000,Black,6000\n", {}),
        ("income,race\n12000,White\n6000,Métis\n".encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_files_as_people_save_them_read_right(read, content, options):
    found = read(content, **options)
    assert (found.income.tolist(), found.group.tolist()) == (pytest.approx([0.4, 0.2]), [0, 1])
    assert not found.faults


@pytest.mark.parametrize(
    ("rows", "options", "problem"),
    [
        (["unknown,White", "9,White"], {}, "not a number"),
        (["40.100,White", "950,White"], {}, "decimal mark in doubt"),
        (['"1,234",White', '"45,50",White'], {}, "decimal mark in doubt"),
        (['"45,50",White'], {"decimal": "."}, r"not a number written as --decimal \."),
        (["40,100,White", "9,White"], {}, "too many or too few cells"),
        (["9,M\xe9tis"], {}, "not UTF-8"),
        ([",White"], {}, "no figure at all"),
    ],
)
def test_a_file_that_is_misread_as_a_whole_is_refused_to_its_owner(read, rows, options, problem):
    found = read("\n".join(["income,race", *rows * 20]).encode("cp1252"), **options)
    with pytest.raises(InputError, match=problem):
        require_usable(found, GROUPED)


def test_the_owner_is_told_the_first_faulty_row(read):
    told = notes([read('income,race\n1,White\noops,White\n2,"a\n3,White\n4,b"\n5\n')], GROUPED)
    for problem, row in (("not a number", 2), ("hold whole rows", 3), ("too few cells", 4)):
        assert any(problem in note and f"the first is row {row} " in note for note in told)


def test_a_missing_column_is_explained(read):
    with pytest.raises(InputError, match="no column 'race'") as refusal:
        read("income,rase\n1,White\n")
    assert "Did you mean 'rase'" in refusal.value.private


@pytest.mark.parametrize("added", [12.5, "45,00", "oops", "=1+1", True, None])
@pytest.mark.parametrize("decimal", [None, ","])
def test_one_typed_cell_changes_no_other(read, added, decimal):
    incomes, options = [512.345, "40.100", 9000], ReadOptions(decimal=decimal)

    def from_workbook(values):
        workbook, content = openpyxl.Workbook(), io.BytesIO()
        for value in ["income", *values]:
            workbook.active.append([value])
        workbook.save(content)
        return read(content.getvalue(), ALONE, options)

    def from_frame(values):
        table = read_source(pd.DataFrame({"income": values}, dtype=object), options, ALONE, ["income"])
        return residents_of(read_columns(table, ALONE), ALONE)

    for source in (from_workbook, from_frame):
        expected = [512.345, 40_100 if decimal else 40.1, 9000]
        assert source([*incomes, added]).income[:3] * 30_000 == pytest.approx(expected)
        assert moved(source(incomes[:1]), source([incomes[0], added]), ALONE) <= 1
        assert moved(source([]), source([added]), ALONE) <= 1


def test_a_parquet_file_may_have_no_rows(read):
    frame = pd.DataFrame({"income": [5.0], "race": "White"})
    assert moved(read(frame[:0].to_parquet()), read(frame.to_parquet()), GROUPED) == pytest.approx(
        1, abs=0.001
    )
