"""One seed masks a whole run, so a site must never send two different shares for one step."""

import pytest

from evenhand_client.site.memory import Answered, Memory, require_next
from evenhand_core.errors import CannotResumeError

FIRST = Answered("run", "file", "trustee", b"seed", 4, b"share")


@pytest.fixture
def memory(tmp_path):
    """As a restarted site finds it."""
    Memory(tmp_path).save(FIRST, None)
    return Memory(tmp_path)


def test_a_step_may_be_repeated_only_with_the_same_share(memory):
    memory.save(FIRST, memory.last_of("run"))
    with pytest.raises(CannotResumeError, match="another answer"):
        memory.save(FIRST._replace(share_digest=b"other"), memory.last_of("run"))
    assert memory.last_of("run") == FIRST


@pytest.mark.parametrize(
    ("number", "trustee", "cause"),
    [(3, "trustee", "a later step"), (6, "trustee", "no record"), (5, "other", "another trustee")],
)
def test_only_the_next_step_under_the_same_trustee_is_answered(memory, number, trustee, cause):
    require_next(memory.last_of("run"), 5, "trustee")
    with pytest.raises(CannotResumeError, match=cause):
        require_next(memory.last_of("run"), number, trustee)


def test_a_run_whose_seed_is_erased_gets_no_new_one(memory):
    memory.erase_seeds(["run"])
    with pytest.raises(CannotResumeError, match="had ended"):
        require_next(memory.last_of("run"), 4, "trustee")
