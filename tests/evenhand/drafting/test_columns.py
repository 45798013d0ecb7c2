"""What a draft takes each column to be, and what a model then makes of it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

from evenhand.drafting.job import job_for
from evenhand_core.errors import InputError
from evenhand_core.tables import read_table
from in_process import train_in_process
from lenders import SETTINGS, applicants

ROWS = 2400


@pytest.fixture
def random():
    return np.random.default_rng(5)


@pytest.fixture
def frame():
    return applicants(ROWS)


@pytest.fixture
def sites(tmp_path):
    def through_csv(frame):
        for index in range(3):
            frame[index * len(frame) // 3 :][: len(frame) // 3].to_csv(tmp_path / f"{index}.csv", index=False)
        return [read_table(tmp_path / f"{index}.csv") for index in range(3)]

    return through_csv


@pytest.fixture
def drafted(sites):
    return lambda frame, **settings: job_for(sites(frame), SETTINGS | settings, print)


def column(job, name):
    return next(it for it in job.columns if it.name == name)


def test_ordinary_columns_stay_and_a_weak_stand_in_is_named_with_its_strength(drafted, frame):
    job = drafted(frame)
    assert job.inputs == ["income", "occupation", "region", "years"]
    male = frame["sex"] == "Male"
    explained = male.groupby(frame["occupation"]).transform("mean").var() / male.var()
    assert job.stand_ins["occupation"] == pytest.approx(explained, abs=0.01)
    assert "region" not in job.stand_ins


@pytest.mark.parametrize("kind", ["words", "with slips", "a number", "blank for one group"])
def test_the_group_under_another_name_is_left_out(drafted, frame, random, kind):
    male = (frame["sex"] == "Male").to_numpy()
    frame["anrede"] = {
        "words": np.where(male, "Herr", random.choice(["Frau", "Fräulein"], ROWS)),
        "with slips": np.where(male ^ (random.random(ROWS) < 0.02), "H", "D"),
        "a number": (random.normal(600, 100, ROWS) * np.where(male, 1, 0.05)).round(1),
        "blank for one group": np.where(male, np.nan, random.integers(0, 5, ROWS)),
    }[kind]
    assert drafted(frame).left_out["anrede"] == "gives sex away"
    kept = drafted(frame, keep=["Anrede"])
    assert "anrede" in kept.inputs
    assert kept.stand_ins["anrede"] > 0.85


def test_columns_that_determine_the_group_only_together_are_left_out(drafted, frame, random):
    origin = random.choice(["p", "q", "r"], ROWS, p=[0.8, 0.1, 0.1])
    frame = frame.assign(**{name: (origin == name).astype(int) for name in "pqr"})
    job = drafted(frame, sensitive=["q"])
    assert job.left_out == {"p": "with r, gives q away", "r": "with p, gives q away", "q": "sensitive"}


@pytest.mark.parametrize("kind", ["words", "with slips", "an amount", "a date"])
def test_the_outcome_as_an_input_stops_the_job(drafted, frame, random, kind):
    repaid = frame["repaid"] == "yes"
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, ROWS), "D")
    frame["afterwards"] = {
        "words": np.where(repaid, "settled", random.choice(["sold", "in court"], ROWS)),
        "with slips": repaid | (random.random(ROWS) < 0.04),
        "an amount": np.where(repaid, 0, random.lognormal(7, 1, ROWS).round(2)),
        "a date": pd.Series(days).where(~repaid),
    }[kind]
    with pytest.raises(InputError, match="'afterwards' all but restates 'repaid'"):
        drafted(frame)
    assert "afterwards" in drafted(frame, keep=["afterwards"]).inputs
    assert "afterwards" not in drafted(frame, ignore=["afterwards"]).inputs


@pytest.mark.parametrize(("header", "spelling"), [("Fallnummer", "F-{:05}"), ("k", "{}"), ("MRN", "77{:06}")])
def test_repeated_identifiers_and_names_are_neither_inputs_nor_listed(drafted, random, header, spelling):
    person = np.arange(ROWS) // 20
    frame = applicants(ROWS).assign(
        sex=random.choice(["Male", "Female"], ROWS)[person],
        wer=[f"Name {chr(65 + it % 26)}{chr(97 + it // 26)}" for it in person],
        ward=np.where(person == 7, "the isolation room", "general"),
        **{header: [spelling.format(it + 1) for it in person]},
    )
    job = drafted(frame)
    assert job.person in (header, "wer")
    assert not {header, "wer"} & set(job.inputs)
    assert "Name " not in job.model_dump_json()
    assert column(job, "ward").categories == ("general",), "twenty rows of one person are not common"
    assert header in drafted(frame, keep=[header]).inputs


def test_a_place_with_many_people_is_no_identifier(drafted, frame, random):
    job = drafted(frame.assign(branch=[f"branch {it}" for it in random.integers(0, 60, ROWS)]))
    assert job.person is None
    assert len(column(job, "branch").categories) == 60


def test_an_ignored_column_is_never_read_as_numbers(drafted, frame):
    frame["note"] = [str(it * 7) if it % 500 else "see file" for it in range(ROWS)]
    assert drafted(frame, ignore=["note"]).left_out["note"] == "ignored"


def values_and_effects(kind, random):
    """A column as people write it, and the signal that it carries."""
    signal, pick = random.normal(size=ROWS), random.integers(0, 30, ROWS)
    effects = random.permutation(np.linspace(-1.7, 1.7, 30))[pick]
    digits = random.choice(np.arange(100, 999), 30, replace=False)
    ages = random.integers(18, 99, ROWS)
    return {
        "padded codes": ([f"{it:06}" for it in digits[pick]], effects),
        "unpadded postcodes": ((digits * 97 + 1003)[pick] % 80000 + 10001, effects),
        "codes that differ by a zero": (["0" * (it % 2) + str(digits[it // 2]) for it in pick], effects),
        "mixed codes": ([f"E{digits[it]}" if it < 2 else f"{digits[it]}.{it % 9}" for it in pick], effects),
        "a top code": (np.where(ages >= 90, "90 or over", ages.astype(str)), (ages - 58) / 23),
        "a narrow range": ((5e7 + signal / 10).round(4), signal),
        "one day": (pd.Timestamp("2023-05-06 12:00") + pd.to_timedelta((signal * 3600).round(), "s"), signal),
        "months": ([f"{(1950 + it)}-{it % 12 + 1:02}" for it in ages - 18], (ages - 58) / 23),
        "a no-data code": (np.where(pick == 0, -8888, (signal + 9).round(2)), signal),
    }[kind]


@pytest.mark.parametrize(
    ("kind", "taken_for"),
    {
        **dict.fromkeys(
            ["padded codes", "unpadded postcodes", "codes that differ by a zero", "mixed codes"], "category"
        ),
        **dict.fromkeys(["a top code", "a narrow range", "a no-data code"], "number"),
        **dict.fromkeys(["one day", "months"], "date"),
    }.items(),
)
def test_a_model_learns_from_a_column_as_people_write_it(sites, random, tmp_path, kind, taken_for):
    values, signal = values_and_effects(kind, random)
    truth = 3 * signal + random.logistic(size=ROWS) > 0
    frame = pd.DataFrame(
        {"v": values, "sex": random.choice(["F", "M"], ROWS), "repaid": np.where(truth, "yes", "no")}
    )
    run = train_in_process(sites(frame[:1800]), SETTINGS | {"method": "fedavg", "max_gap": None})
    found = column(run.result.job, "v")
    assert (found.kind, found.no_data) == (taken_for, (-8888,) * (kind == "a no-data code"))
    frame[1800:].to_csv(tmp_path / "new.csv", index=False)
    reached = balanced_accuracy_score(truth[1800:], run.classifier().predict(tmp_path / "new.csv"))
    assert reached > balanced_accuracy_score(truth[1800:], signal[1800:] > 0) - 0.04


def test_amounts_are_not_taken_for_codes_and_the_user_settles_any_doubt(drafted, frame, random):
    frame["limit"] = random.integers(10, 99, ROWS) * 1000
    frame["month"] = [f"{it:02}" for it in random.integers(1, 13, ROWS)]
    frame["zip"] = random.integers(1000, 1020, ROWS)
    names = ["limit", "month", "years", "zip"]
    job = drafted(frame)
    assert [column(job, it).kind for it in names] == ["number", "number", "number", "category"]
    job = drafted(frame, category=["years"], number=["ZIP"])
    assert [column(job, it).kind for it in names] == ["number", "number", "category", "number"]
    with pytest.raises(InputError, match="both a category and a number"):
        drafted(frame, category=["zip"], number=["zip"])
    with pytest.raises(InputError, match="Did you mean 'years'"):
        drafted(frame, category=["yeers"])
