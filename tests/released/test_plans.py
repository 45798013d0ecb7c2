"""Plans and ledgers of format 1 give the same grants, to the cent, and spend no privacy again."""

import json
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from evenhand import allocate, load_plan, plan, residents
from evenhand.planning.local import community_state
from evenhand_client.community.columns import read_columns
from evenhand_client.community.format1 import adopt_format_1, format_1_notes
from evenhand_client.community.keys import release_keys
from evenhand_client.community.ledger import Ledger
from evenhand_client.community.policy import CommunityPolicy
from evenhand_client.community.wgan import RECIPE
from evenhand_core.planning.question import Question
from evenhand_core.tables import ReadOptions
from evenhand_planner.store import PlanStore

NAMES = ["dale", "hill", "port"]


def grants_in(folder):
    return pd.read_csv(folder / "allocation.csv", index_col="community")["grant"].to_dict()


@pytest.mark.parametrize("name", ["plan", "larger-plan"])
def test_a_plan_opens_and_allocates_as_it_did(stored, name):
    assert load_plan(stored / name).grants == allocate(stored / name).grants == grants_in(stored / name)


def test_a_plan_keeps_every_stored_figure_and_its_generators_answer_new_questions(stored):
    old, new = json.loads((stored / "plan/result.json").read_text()), load_plan(stored / "plan")
    for before, after in zip(
        old["communities"], new.result.model_dump(mode="json")["communities"], strict=True
    ):
        assert before.items() <= after.items()
    assert new.result.chosen.miss_index == pytest.approx(old["chosen"]["unmet"])
    for it in allocate(new, poverty_line=20_000, max_misplaced=1).result.communities:
        truth = (20_000 - pd.read_csv(stored / f"data/{it.name}.csv")["income"]).clip(0, 20_000).sum()
        assert it.need_interval[0] < truth < it.need_interval[1]
    assert residents(new).groupby("community").size().tolist() == [
        it["population"] for it in old["communities"]
    ]
    new.save(stored / "saved")
    assert load_plan(stored / "saved") == new


def test_other_terms_give_the_grants_that_they_gave(stored):
    assert allocate(stored / "plan", budget=2.5e6, floor=6e5).grants == grants_in(stored / "larger-plan")


def test_a_ledger_answers_its_question_again_for_nothing_and_then_in_any_order(stored, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(stored / "home"))
    shutil.copytree(stored / "local-communities", stored / "home/evenhand/communities")
    files = [stored / f"data/{name}.csv" for name in NAMES]
    assert plan(files, job=stored / "plan.toml").grants == grants_in(stored / "plan")
    city = pd.concat(pd.read_csv(file).assign(town=file.stem) for file in files).sort_values("income")
    assert plan(city, by="town", job=stored / "plan.toml").grants == grants_in(stored / "plan")
    assert [Ledger(community_state(name)).spent for name in NAMES] == [1, 1, 1]


def test_a_citywide_file_finds_the_releases_too(stored, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(stored / "home"))
    shutil.copytree(stored / "local-communities", stored / "home/evenhand/communities")
    city = pd.concat(pd.read_csv(stored / f"data/{name}.csv").assign(town=name) for name in NAMES)
    assert plan(city, by="town", job=stored / "plan.toml").grants == grants_in(stored / "plan")


# Files whose cells now read otherwise, with their options and the key that commit 4db3464 gave each.
READ_OTHERWISE = [
    (
        'income\n"40,100"\n"45,00"\n',
        {"decimal": "."},
        "8ed4cc4aa41fdda0b5640058b40e16cc42390fda1133fb0b1c912d9ee8f00b3f",
    ),
    ("income\n-666666666\n5000\n", {}, "4c623bf0fb2eb346bd4c1dbca5d6053c306df2c73ce63e5db9c65271311fc54b"),
    ("income\n1939-\n", {}, "7a2482c828b398d18598b3e348d7133f3245e95e272dd8a8b8d0cbb35378c40a"),
    ('income,other\n"1,250","2,5"\n', {}, "9b9e6569669ed1f420ef3acf0f68bba72fef6d1128f7f95d992da9b7de4f0ada"),
    (
        "income\n-5\n7\n",
        {"missing": ("-5",)},
        "f83b27e5126060db96725e2c813b3d37fc157e69d7540bc70a09c04e4e8daed8",
    ),
]


@pytest.mark.parametrize(("text", "options", "old_key"), READ_OTHERWISE)
def test_a_release_is_found_however_its_cells_now_read(stored, text, options, old_key):
    state, data = stored / "local-communities/dale-304528b7f627", stored / "town.csv"
    question = Question(income="income", poverty_line=30_000)
    with closing(sqlite3.connect(state / "ledger.sqlite")) as database, database:
        row = (old_key, json.dumps(question.plain()), b"old")
        database.execute("INSERT INTO releases VALUES (?, '', ?, 1, ?)", row)
    ledger, policy = Ledger(state), CommunityPolicy(reading=ReadOptions(**options))

    def key_of(content):
        data.write_text(content)
        key = release_keys(read_columns(policy.load_for(data, question), question), question)
        adopt_format_1(ledger, key.totals, question, lambda: policy.load_as_format_1(data, question))
        return key

    assert ledger.generator(key_of(text), RECIPE, lambda: b"new") == b"old"
    told = format_1_notes(
        ledger, key_of(text).totals, read_columns(policy.load_for(data, question), question), question
    )
    assert bool(told) == ("45,00" in text or "-666666666" in text)
    assert ledger.unpaid(key_of(text + text.splitlines()[-1]), question)
    assert ledger.spent == 2


def test_a_grant_that_was_not_delivered_still_is(stored):
    with closing(sqlite3.connect(stored / "state/planner/plans.sqlite")) as database, database:
        database.execute("INSERT INTO untold VALUES ('far', 'plan-1', 250)")
    assert PlanStore(stored / "state/planner").next_grant("far") == ("plan-1", 250, 0)
