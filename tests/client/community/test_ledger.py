"""The ledger, and the keys under which it stores releases."""

import numpy as np
import pandas as pd
import pytest

from city import QUESTION, ward
from evenhand_client.community.columns import read_columns, read_source
from evenhand_client.community.keys import ReleaseKeys, release_keys
from evenhand_client.community.ledger import Ledger
from evenhand_core.errors import RefusedError
from evenhand_core.planning.noisy import Noisy
from evenhand_core.planning.question import Question
from evenhand_core.tables import ReadOptions

FRAME = ward(50, 0.5, 30_000).fillna(7).assign(size=2, w=2, twin=2, colour=lambda it: it["race"])
ASKED = QUESTION | {"household_size": "size", "weight": "w", "max_weight": 5}
TABLE = {"table": Noisy(np.array([[5.0, -2, 3]]), np.ones((1, 3)))}
ATTRIBUTES = {"attributes": [{"column": "twin", "bands": [2]}], "attribute_epsilon": 1}


def key(source=FRAME, kind=Question, **changes):
    question = kind(**ASKED | changes)
    return release_keys(
        read_columns(read_source(source, ReadOptions(), question, question.columns), question), question
    )


def test_the_key_never_changes():
    """Another value here would make every stored release cost its ε again."""
    frame = pd.DataFrame({"income": [5, None], "race": ["White", "Black"], "size": [1, 2], "w": [3, 0.5]})
    assert key(frame).totals == "3:f7294dd87cf4c65ee2e63ea472c244becd85b849f3bb85906ea59562c528fa98:1.0"


def test_order_spelling_and_format_leave_the_key_alone(tmp_path):
    FRAME.sample(frac=1, random_state=0).to_csv(tmp_path / "csv", sep=";", decimal=",")
    same = [
        key(FRAME.sort_values("income")),
        key(tmp_path / "csv"),
        key(FRAME.replace("White", " WHITE").assign(unused=1)),
        key(income="INCOME", advantaged=["white", "White"]),
    ]
    assert set(same) == {key()}


def test_a_new_field_of_the_question_leaves_the_key_alone():
    class Later(Question):
        forecast: bool = False

    assert key(kind=Later) == key()


def test_any_change_to_the_residents_changes_the_key():
    swapped = FRAME.assign(income=FRAME["income"].to_numpy()[::-1])
    changed = [
        FRAME,
        FRAME[1:],
        FRAME.iloc[[0, *range(50)]],
        swapped,
        FRAME.replace("Asian", "Other"),
        FRAME.replace(7, 8),
    ]
    assert len(set(map(key, changed))) == len(changed)


def test_every_field_changes_the_key_even_where_no_resident_is_affected():
    changes = {
        "income": "twin",
        "advantaged_where": {"race": "White"},
        "counts": [{"size": {"from": 0}}],
        "need_is_factor": True,
        "poverty_line": 30_001,
        "household_size": "twin",
        "sensitive": "colour",
        "advantaged": ["White", "Martian"],
        "groups": ["Martian"],
        "weight": "twin",
        "max_weight": 6,
        "epsilon": 2,
        "no_privacy": True,
    }
    others = {"income_ratio", "advantaged_name", *ATTRIBUTES}
    assert changes.keys() | others == Question.model_fields.keys(), (
        "Decide whether a new field is in the key."
    )
    assert len({key(), *(key(**{name: value}) for name, value in changes.items())}) == len(changes) + 1
    assert key(household_size=None) != key(household_size=None, income=None, income_ratio="income")
    assert key(advantaged_name="whites") == key()


def test_totals_and_attributes_are_paid_for_apart():
    both = key(**ATTRIBUTES)
    assert both.totals == key().totals and key(**ATTRIBUTES, epsilon=2).attributes == both.attributes
    for change in ({"attribute_epsilon": 2}, {"attributes": [{"column": "twin", "bands": [1]}]}):
        assert key(**ATTRIBUTES | change).attributes != both.attributes
    assert key(FRAME.assign(twin=3), **ATTRIBUTES).attributes != both.attributes


def test_the_cap_holds_across_restarts(tmp_path):
    Ledger(tmp_path).record("a", Question(**QUESTION), 1, TABLE)
    Ledger(tmp_path).record("b", Question(**QUESTION), 0.5, TABLE)
    Ledger(tmp_path).record("c", Question(**QUESTION, no_privacy=True), 0, TABLE)
    ledger = Ledger(tmp_path)
    assert (ledger.spent, [it.epsilon for it in ledger.history()]) == (1.5, [1, 0.5, None])
    assert ledger.unpaid(ReleaseKeys("a", "d"), Question(**QUESTION | ATTRIBUTES)) == {"d": 1}
    ledger.require_room_for(0.5, cap=2)
    with pytest.raises(RefusedError, match="privacy cap"):
        ledger.require_room_for(1, cap=2)


def test_a_release_builds_on_earlier_ones_of_its_question_and_never_on_later_ones(tmp_path):
    ledger = Ledger(tmp_path)
    for epsilon, line in ((2, 30_000), (7, 20_000), (1, 30_000), (3, 30_000)):
        ledger.record(key(epsilon=epsilon, poverty_line=line).totals, Question(**QUESTION), epsilon, TABLE)
    series = {it: [own.epsilon for own in ledger.series(key(epsilon=it).totals)] for it in (2, 1, 3, 4)}
    assert series == {2: [2], 1: [2, 1], 3: [2, 1, 3], 4: [2, 1, 3]}


def test_a_better_generator_is_trained_on_the_stored_table_for_nothing(tmp_path):
    keys = ReleaseKeys("a", None)
    Ledger(tmp_path).record("a", Question(**QUESTION), 1, TABLE)
    with pytest.raises(ZeroDivisionError):
        Ledger(tmp_path).generator(keys, 1, lambda: 1 / 0)
    assert Ledger(tmp_path).generator(keys, 1, lambda: b"first") == b"first"
    assert Ledger(tmp_path).generator(keys, 1, lambda: b"needless") == b"first"
    assert Ledger(tmp_path).generator(keys, 2, lambda: b"better") == b"better"
    assert Ledger(tmp_path).spent == 1
