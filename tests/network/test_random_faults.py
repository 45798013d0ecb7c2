"""The short form of benchmarks/faults.py. It leaves out the faults that mostly wait, which have own tests."""

import faults


def test_random_faults_change_no_result_and_spend_nothing_twice(tmp_path):
    kinds = ("kill", "cut", "kill", "cut", "full_disk", "slow_link", "damaged_database", "half_copied_file")
    outcome = faults.run(tmp_path, faults=8, seed=0, kinds=kinds)
    assert outcome.problems == []
    assert len(outcome.faults) == 8 and outcome.jobs.keys() == {"train", "plan"}
