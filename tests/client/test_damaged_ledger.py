"""A ledger that has lost records stops a local plan, and is never taken for a new one."""

import shutil
from pathlib import Path

import pytest

from city import WARDS, city
from deployment import evenhand
from evenhand.planning.local import community_state
from evenhand_client.community.ledger import Ledger
from evenhand_core.errors import StorageError

RELEASED = Path(__file__).parents[1] / "released/format-1/state/dale"


def test_a_local_plan_stops_at_a_ledger_that_is_cut_or_gone(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    city().to_csv(tmp_path / "city.csv", index=False)
    words = ["plan", tmp_path / "city.csv", "--by", "ward", "--income", "income", "--budget", "1e6"]
    evenhand(*words, "--poverty-line", "30000", "--out", tmp_path / "first")
    ledger = community_state("north") / "ledger.sqlite"
    (tmp_path / "copy").mkdir()
    shutil.copy(ledger, tmp_path / "copy")
    assert Ledger(tmp_path / "copy").spent == 1

    for spoil, cause in [(lambda: ledger.write_bytes(b""), "damaged"), (ledger.unlink, "missing")]:
        spoil()
        stopped = evenhand(*words, "--poverty-line", "31000", "--out", tmp_path / "second", expect=4)
        assert f"{ledger} is {cause}" in stopped.stderr
    shutil.copy(tmp_path / "copy/ledger.sqlite", ledger)
    assert [Ledger(community_state(name)).spent for name in WARDS] == [1, 1, 1]


def test_the_first_releases_ledger_needs_its_wal_file_only_until_it_has_been_opened(tmp_path):
    for name in ("early", "late"):
        (tmp_path / name).mkdir()
    shutil.copy(RELEASED / "ledger.sqlite", tmp_path / "early")
    with pytest.raises(StorageError, match="without its -wal file"):
        Ledger(tmp_path / "early")

    state = shutil.copytree(RELEASED, tmp_path / "state")
    assert Ledger(state).spent == 2
    shutil.copy(state / "ledger.sqlite", tmp_path / "late")
    assert Ledger(tmp_path / "late").spent == 2


def test_a_wal_file_outlasts_an_attempt_to_open_its_emptied_ledger(tmp_path):
    state = shutil.copytree(RELEASED, tmp_path / "state")
    (state / "ledger.sqlite").write_bytes(b"")
    with pytest.raises(StorageError, match="is damaged"):
        Ledger(state)
    assert (state / "ledger.sqlite-wal").read_bytes() == (RELEASED / "ledger.sqlite-wal").read_bytes()
