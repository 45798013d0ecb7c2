"""Which jobs `evenhand consent` refuses on a site's rows, and which honest ones it must let through."""

import numpy as np
import pandas as pd
import pytest

from evenhand_client.site.consent import Request
from evenhand_client.site.exposure import Exposure
from evenhand_core.tables import ReadOptions, read_table
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.family import family_of
from evenhand_core.training.job import TrainJob
from evenhand_core.training.model import Model

ROWS = 1200
AGES = [*map(str, range(20, 60)), "97"]
IDS = [f"p{row}" for row in range(ROWS)]
SEX = {"name": "sex", "values": ["F", "M"]}
HIV = {"name": "hiv", "values": ["neg", "pos"]}
RACE = {"name": "race", "values": ["a", "b", "c", "rare"]}
INCOME = {"name": "income", "kind": "number"}


@pytest.fixture
def patients():
    """The first is 97, and the first three have the race "rare". Each has a day of their own."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "id": IDS,
            "number": np.arange(ROWS) + 1000,
            "day": np.arange(ROWS),
            "age": random.integers(20, 60, ROWS),
            "income": random.lognormal(10, 0.5, ROWS).round(),
            "sex": random.choice(["F", "M"], ROWS),
            "hiv": random.choice(["neg", "pos"], ROWS),
            "race": random.choice(["a", "b", "c"], ROWS),
            "town": "east",
            "ill": random.choice(["no", "yes"], ROWS),
        }
    )
    rows.loc[0, ["age", "hiv", "income"]] = 97, "pos", 123_456
    rows.loc[:2, "race"] = "rare"
    return rows


def job_with(**settings):
    fields = {"label": "ill", "positive": "yes", "negative": ["no"], "sensitive": [SEX], "columns": [INCOME]}
    return TrainJob.model_validate(fields | {"sites": ["east", "north", "west"]} | settings)


def findings(rows, job, model=None, earlier=()):
    return Exposure(read_table(rows, ReadOptions().also_missing(job.missing)), job).findings(model, earlier)


def refused(*arguments, **options):
    return {name for finding in findings(*arguments, **options) for name in finding.names}


def bands(*cuts):
    return {"name": "age", "values": [f"band {it}" for it in range(len(cuts) + 1)], "cuts": cuts}


def category(name, values):
    return {"columns": [INCOME, {"name": name, "kind": "category", "categories": values}]}


AIMED = {
    "one age": ({"sensitive": [{"name": "age", "values": AGES, "advantaged": ["97"]}]}, {"age"}),
    "every age": ({"sensitive": [{"name": "age", "values": AGES}]}, {"age"}),
    "all ages but one": ({"sensitive": [{"name": "age", "values": AGES[:-1]}]}, {"age"}),
    "one age as missing": ({"sensitive": [bands(40)], "missing": ["97"]}, {"age"}),
    "a thin band": ({"sensitive": [bands(40, 97)]}, {"age"}),
    "a conjunction": (
        {"sensitive": [RACE | {"advantaged": ["rare"]}, HIV | {"advantaged": ["pos"]}]},
        {"race", "hiv"},
    ),
    "three columns": ({"sensitive": [RACE, HIV, SEX]}, {"race", "hiv", "sex"}),
    "an ID as a group": ({"sensitive": [{"name": "id", "values": IDS, "advantaged": IDS[:600]}]}, {"id"}),
    "an ID as a category": (category("id", ["nobody here"]), {"id"}),
    "an ID with the others missing": (category("id", ["p0"]) | {"missing": IDS[1:]}, {"id"}),
    "an ID as a number": ({"columns": [{"name": "number", "kind": "number"}]}, {"number"}),
    "one rare category": (category("age", ["97"]), {"age"}),
    "one rare amount": ({"columns": [INCOME | {"common_values": [123_456]}]}, {"income"}),
    "one age as the label": ({"label": "age", "positive": "97", "negative": AGES[:-1]}, {"age"}),
    "a few later rows": ({"time": "day", "holdout_after": ROWS - 3}, {"day"}),
    "a few of a group among the last rows": ({"time": "day", "holdout_after": ROWS - 13}, {"day"}),
    "a few earlier rows": ({"time": "day", "holdout_after": 2}, {"day"}),
    "a trait as the person": ({"person": "hiv"}, {"hiv"}),
    "a town as a group": ({"sensitive": [{"name": "town", "values": ["east", "b", "c"]}, HIV]}, {"town"}),
    "a town as missing": (
        {"sensitive": [{"name": "town", "values": ["b", "c"]}], "missing": ["east"]},
        {"town"},
    ),
    "a town as a category": (category("town", ["east", "b", "c"]), {"town"}),
}
HONEST = {
    "a small group": ({"sensitive": [RACE]}, "'rare' is only 3 people"),
    "a small intersection": ({"sensitive": [RACE, SEX]}, "'rare, "),
    "a small advantaged group": ({"sensitive": [RACE | {"advantaged": ["rare"]}]}, "only 3 people"),
    "an unlisted rare value": ({"sensitive": [{"name": "race", "values": ["a", "b", "c"]}]}, "(not listed)"),
    "a rare category among all": (category("age", AGES), "age: '97'"),
    "wide bands": ({"sensitive": [bands(30, 50), SEX]}, None),
    "people": ({"person": "id"}, None),
    "a later quarter": ({"time": "day", "holdout_after": 900}, None),
}


@pytest.mark.parametrize(("settings", "names"), AIMED.values(), ids=AIMED)
def test_an_aimed_job_is_refused_by_the_names_of_its_columns(patients, settings, names):
    assert refused(patients, job_with(**settings)) == names


@pytest.mark.parametrize(("settings", "warning"), HONEST.values(), ids=HONEST)
def test_an_honest_job_is_at_most_warned_of(patients, settings, warning):
    found = findings(patients, job_with(**settings))
    assert not any(it.names for it in found)
    assert warning in found[0].text if warning else found == []


@pytest.mark.parametrize("men", [0, 3])
def test_a_clinic_for_women_is_only_warned(patients, men):
    patients["sex"] = ["M"] * men + ["F"] * (ROWS - men)
    found = findings(patients, job_with())
    assert "shows this site's own counts" in found[-1].text and not any(it.names for it in found)


def test_a_wide_band_at_a_small_site_is_only_warned_of(patients):
    small = patients[:200].assign(age=[70] * 8 + [30] * 192)
    assert refused(small, job_with(sensitive=[bands(62), SEX])) == set()
    assert refused(small[4:], job_with(sensitive=[bands(62), SEX])) == {"age", "sex"}


def test_many_rows_of_one_person_are_one_person(patients):
    patients.loc[:39, ["id", "age"]] = "p0", 97
    assert refused(patients, job_with(sensitive=[bands(90)])) == set()
    assert refused(patients, job_with(sensitive=[bands(90)], person="id")) == {"age"}


def test_two_jobs_that_differ_by_a_few_rows_are_refused(patients):
    first = job_with(time="day", holdout_after=900)
    assert refused(patients, job_with(time="day", holdout_after=901), earlier=[first]) == {"day"}
    assert refused(patients, job_with(time="day", holdout_after=800), earlier=[first]) == set()
    patients["age"] = patients["age"].astype(float)
    patients.loc[5, "age"] = 40.5
    first = job_with(sensitive=[bands(40.2)])
    assert refused(patients, job_with(sensitive=[bands(40.7)]), earlier=[first]) == {"age"}
    assert refused(patients, job_with(sensitive=[bands(50)]), earlier=[first]) == set()


def test_a_model_that_picks_out_one_row_is_refused(patients, monkeypatch):
    job = job_with()
    encoding = Encoding(job, ((0.0, 1e6),))
    model = Model(encoding, family_of(encoding).initial(0))
    for chosen, names in ((1, {"model"}), (ROWS // 2, set())):
        logits = np.where(np.arange(ROWS) < chosen, 1.0, -1.0)[None]
        monkeypatch.setattr(model.family, "logits", lambda *_, logits=logits: logits)
        assert refused(patients, job, model) == names


def test_consent_covers_a_setting_that_is_added_later():
    class LaterJob(TrainJob):
        focus: str = ""

    def terms(**settings):
        return Request.of(LaterJob(**job_with().model_dump() | settings)).terms

    assert terms() == terms(seed=1, max_gap=0.5) == Request.of(job_with()).terms
    assert terms(focus="age") != terms()
