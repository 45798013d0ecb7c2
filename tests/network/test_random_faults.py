"""The short form of benchmarks/faults.py. It leaves out stalled links, which take 20 s each to notice."""

import faults


def test_random_kills_and_cuts_change_no_result_and_spend_nothing_twice(tmp_path):
    outcome = faults.run(tmp_path, faults=8, seed=0, kinds=("kill", "cut"))
    assert outcome.problems == []
    assert len(outcome.faults) == 8 and outcome.jobs.keys() == {"train", "plan"}
