"""Plans and ledgers of format 1 give the same grants, to the cent, and spend no privacy again."""

import shutil

import pandas as pd
import pytest

from evenhand import allocate, load_plan, plan
from evenhand.planning.local import community_state
from evenhand_client.community.ledger import Ledger

NAMES = ["dale", "hill", "port"]


def grants_in(folder):
    return pd.read_csv(folder / "allocation.csv", index_col="community")["grant"].to_dict()


@pytest.mark.parametrize("name", ["plan", "larger-plan"])
def test_a_plan_opens_and_allocates_as_it_did(stored, name):
    assert load_plan(stored / name).grants == allocate(stored / name).grants == grants_in(stored / name)


def test_other_terms_give_the_grants_that_they_gave(stored):
    assert allocate(stored / "plan", budget=2.5e6, floor=6e5).grants == grants_in(stored / "larger-plan")


def test_a_ledger_answers_its_question_again_for_nothing(stored, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(stored / "home"))
    shutil.copytree(stored / "local-communities", stored / "home/evenhand/communities")
    again = plan([stored / f"data/{name}.csv" for name in NAMES], job=stored / "plan.toml")
    assert again.grants == grants_in(stored / "plan")
    assert [Ledger(community_state(name)).spent for name in NAMES] == [1, 1, 1]
