"""The digest that a site pins is that of the rows that it parsed."""

import pytest

from evenhand_client.site.own_file import SiteFile
from evenhand_client.site.policy import SitePolicy
from evenhand_core.errors import InputError, StorageError

POLICY = SitePolicy()


@pytest.fixture
def file(tmp_path):
    (tmp_path / "own.csv").write_text("age\n41\n")
    return SiteFile(tmp_path / "own.csv")


def test_a_write_of_the_same_size_and_a_new_mapping_are_noticed(file, monkeypatch):
    first = file.digest(POLICY)
    file.path.write_text("age\n42\n")
    assert file.digest(POLICY) != first
    monkeypatch.setattr("evenhand_client.data_file.REST_SECONDS", 0)
    assert file.digest(POLICY) != file.digest(SitePolicy(columns={"age": "years"}))


@pytest.mark.parametrize("fails", [False, True])
def test_a_write_between_hashing_and_parsing_is_a_pause_whatever_the_parser_made_of_it(file, fails):
    def parse():
        if fails:
            raise InputError("It has no rows.")

    digest = file.digest(POLICY)
    file.path.write_text("age\n")
    with pytest.raises(StorageError, match="Something is writing"):
        file.read(POLICY, digest, parse)


def test_a_write_during_parsing_is_a_pause(file):
    with pytest.raises(StorageError, match="Something is writing"):
        file.read(POLICY, file.digest(POLICY), lambda: file.path.write_text("age\n"))
