"""Sums and shares are kept only while their job can go on, and are then gone from the files' bytes."""

import pytest

from deployment import eventually
from evenhand_core.errors import EvenhandError, StoppedError


def finish(federation, job_id):
    federation.clear_faults()
    assert federation.remote.result(job_id) == federation.undisturbed


def fail(federation, job_id):
    federation.set_fault("west", "train", "raise")
    federation.set_fault("north", "measure", "raise")
    with pytest.raises(EvenhandError, match="Unexpected ValueError"):
        federation.remote.result(job_id)


def cancel(federation, job_id):
    federation.remote.cancel(job_id)


def stop_and_cancel(federation, job_id):
    sums = federation.stored_sums()
    federation.set_policy("west", allowed_jobs=[])
    federation.clear_faults()
    with pytest.raises(StoppedError):
        federation.remote.result(job_id)
    assert set(sums) <= set(federation.stored_sums())  # It could still be resumed.
    federation.remote.cancel(job_id)


@pytest.mark.parametrize("end", [finish, fail, cancel, stop_and_cancel])
def test_sums_and_seeds_go_when_their_job_ends(federation, end):
    job_id = federation.held_job("measure")
    federation.until(job_id, lambda status: status.waiting_for == ["west"])
    sums, seeds = federation.stored_sums(), federation.stored_seeds("east")
    assert federation.still_stored("coordinator", sums) and federation.still_stored("east", seeds)

    end(federation, job_id)
    assert federation.still_stored("coordinator", sums) == federation.stored_sums() == []
    eventually(lambda: not federation.still_stored("east", seeds), seconds=10)
    eventually(lambda: not federation.stored_seeds("east"), seconds=10)
