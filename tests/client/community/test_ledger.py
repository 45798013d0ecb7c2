"""The ledger, and the keys under which it stores releases."""

import numpy as np
import pandas as pd
import pytest

from city import QUESTION, ward
from evenhand_client.community.columns import read_columns, read_source
from evenhand_client.community.keys import release_key
from evenhand_client.community.ledger import Ledger
from evenhand_client.community.privacy import ReleasedTable
from evenhand_core.errors import RefusedError
from evenhand_core.planning.job import Question
from evenhand_core.tables import ReadOptions

FRAME = ward(50, 0.5, 30_000).fillna(7).assign(size=2, w=2, twin=2, colour=lambda it: it["race"])
ASKED = QUESTION | {"household_size": "size", "weight": "w", "max_weight": 5}
TABLE = ReleasedTable(np.array([[5.0, -2, 3]]), np.array([0.0, 1]))


def key(source=FRAME, kind=Question, **changes):
    question = kind(**ASKED | changes)
    return release_key(
        read_columns(read_source(source, ReadOptions(), question, question.columns), question), question
    )


def test_the_key_never_changes():
    """Another value here would make every stored release cost its ε again."""
    frame = pd.DataFrame({"income": [5, None], "race": ["White", "Black"], "size": [1, 2], "w": [3, 0.5]})
    assert key(frame) == "2:d7c54d2fc8878965836be2983162b41d4b85e17968d9633dccf814c82cf0ec7c"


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
    assert changes.keys() == Question.model_fields.keys(), "Decide whether a new field belongs in the key."
    assert len({key(), *(key(**{name: value}) for name, value in changes.items())}) == len(changes) + 1


def test_the_cap_holds_across_restarts(tmp_path):
    Ledger(tmp_path).record("a", Question(**QUESTION), TABLE)
    Ledger(tmp_path).record("b", Question(**QUESTION, epsilon=0.5), TABLE)
    Ledger(tmp_path).record("c", Question(**QUESTION, no_privacy=True), TABLE)
    ledger = Ledger(tmp_path)
    assert (ledger.spent, ledger.has("a"), ledger.has("d")) == (1.5, True, False)
    ledger.require_room(Question(**QUESTION, epsilon=0.5), cap=2)
    with pytest.raises(RefusedError, match="privacy cap"):
        ledger.require_room(Question(**QUESTION), cap=2)


def test_a_better_generator_is_trained_on_the_stored_table_for_nothing(tmp_path):
    Ledger(tmp_path).record("a", Question(**QUESTION), TABLE)
    with pytest.raises(ZeroDivisionError):
        Ledger(tmp_path).generator("a", 1, lambda table: 1 / 0)
    assert Ledger(tmp_path).generator("a", 1, lambda table: b"first") == b"first"
    assert Ledger(tmp_path).generator("a", 1, lambda table: b"needless") == b"first"
    assert Ledger(tmp_path).generator("a", 2, lambda table: table.counts.tobytes()) == TABLE.counts.tobytes()
    assert Ledger(tmp_path).spent == 1
