"""A database's formats, its migrations, and what it forgets."""

import shutil

import pytest

from evenhand_core.errors import InputError, StorageError
from evenhand_core.service.state import Database, exclusive

FIRST, THIRD = "CREATE TABLE pets (name TEXT)", "CREATE TABLE animals (name TEXT, legs INTEGER DEFAULT 4)"


def rename(connection):
    connection.execute("ALTER TABLE pets RENAME TO animals")


def add_legs(connection):
    connection.execute("ALTER TABLE animals ADD COLUMN legs INTEGER DEFAULT 4")


@pytest.fixture
def path(tmp_path):
    """A database of format 1 with one row."""
    Database(tmp_path / "db", FIRST).run("INSERT INTO pets VALUES ('Rex')")
    return tmp_path / "db"


def test_a_new_file_gets_the_schema_and_the_latest_format(tmp_path):
    database = Database(tmp_path / "db", THIRD, [rename, add_legs])
    assert database.run("SELECT legs FROM animals") == []
    assert database.run("PRAGMA user_version") == [(3,)]


@pytest.mark.parametrize("by_way_of_format_2", [False, True])
def test_each_migration_runs_once_and_in_order(path, by_way_of_format_2):
    if by_way_of_format_2:
        Database(path, "", [rename])
    for _ in range(2):
        assert Database(path, THIRD, [rename, add_legs]).run("SELECT * FROM animals") == [("Rex", 4)]


@pytest.mark.parametrize(
    ("faulty", "message"),
    [(lambda it: 1 / 0, "division"), (lambda it: it.executescript("DROP TABLE animals"), "not authorized")],
)
def test_a_migration_that_fails_changes_nothing(path, faulty, message):
    with pytest.raises(Exception, match=message):
        Database(path, THIRD, [rename, faulty])
    assert Database(path, FIRST).run("SELECT * FROM pets") == [("Rex",)]


def test_a_later_format_is_refused(path):
    Database(path, "", [rename])
    with pytest.raises(InputError, match="format 2, from a later Evenhand"):
        Database(path, FIRST)


def test_an_erased_row_is_in_no_file(path):
    database = Database(path, FIRST)
    database.run("INSERT INTO pets VALUES (?)", "Whiskers" * 2000)
    database.run("DELETE FROM pets WHERE name != 'Rex'")
    stored = b"".join(file.read_bytes() for file in path.parent.iterdir())
    assert b"Rex" in stored and b"Whiskers" not in stored


def test_the_file_alone_holds_every_row(path, tmp_path):
    database = Database(path, FIRST)
    database.run("INSERT INTO pets VALUES ('Tom')")
    copy = shutil.copy(path, tmp_path / "copy")
    assert Database(copy, FIRST).run("SELECT * FROM pets") == [("Rex",), ("Tom",)]


DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[:4096],
    "overwritten": lambda content: b"x" * len(content),
    "a page zeroed": lambda content: content[:4096] + bytes(len(content) - 4096),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_and_left_alone_and_works_once_restored(path, damage):
    database, sound = Database(path, FIRST), path.read_bytes()
    path.write_bytes(DAMAGE[damage](sound))
    for use in (lambda: Database(path, FIRST), lambda: database.run("INSERT INTO pets VALUES ('Tom')")):
        with pytest.raises(StorageError, match=f"{path} is damaged"):
            use()
    assert path.read_bytes() == DAMAGE[damage](sound)
    path.write_bytes(sound)
    assert database.run("SELECT * FROM pets") == [("Rex",)]


def test_a_folder_that_cannot_be_made_is_named(path):
    with (
        pytest.raises(StorageError, match=f"Cannot write in {path}/state: Not a directory"),
        exclusive(path / "state"),
    ):
        pass
