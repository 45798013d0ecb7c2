import numpy as np
import pytest
from fairlearn import metrics as fairlearn
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from evenhand_client.site.tallying import Tallier
from evenhand_core.training.cells import UNMATCHED, census_shape
from evenhand_core.training.halves import uncorrected
from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import measure

GAPS = {
    "demographic-parity": fairlearn.demographic_parity_difference,
    "equal-opportunity": fairlearn.equal_opportunity_difference,
    "equalized-odds": fairlearn.equalized_odds_difference,
}


def figures(groups, labels, decisions, matched=UNMATCHED, people=None, max_gap=0.01, **settings):
    values = [f"g{index}" for index in range(max(groups) + 1)]
    columns = {"sensitive": [{"name": "s", "values": values}], "columns": [{"name": "x", "kind": "number"}]}
    job = TrainJob(label="y", positive="1", negative=["0"], max_gap=max_gap, **columns, **settings)
    cells = np.ravel_multi_index((groups, labels, np.broadcast_to(matched, len(labels))), census_shape(job))
    tallier = Tallier(job, cells, np.arange(len(cells)) if people is None else people)
    return measure(job, tallier(uncorrected(np.array([decisions], bool))).of_model(0))


def rows_of(counts):
    """Rows from counts by group, label and decision."""
    counts = np.reshape(counts, (-1, 2, 2))
    return np.repeat(np.indices(counts.shape).reshape(3, -1), counts.ravel(), axis=1)


@given(
    st.lists(st.tuples(st.integers(15, 90), st.integers(15, 90)), min_size=4, max_size=12).map(
        lambda it: it[: len(it) // 2 * 2]
    ),
    st.sampled_from(list(GAPS)),
    st.sampled_from([0, 1]),
)
def test_every_metric_equals_fairlearns(counts, notion, wanted):
    groups, labels, decisions = rows_of(counts)
    ours = figures(groups, labels, decisions, notion=notion, favorable=str(wanted))
    theirs = GAPS[notion]((labels == wanted) * 1, (decisions == wanted) * 1, sensitive_features=groups)
    assert ours.gap == ours.gap_of_all_groups == pytest.approx(theirs)
    ratio = getattr(fairlearn, GAPS[notion].__name__.replace("difference", "ratio"))
    assert ours.ratio == pytest.approx(
        ratio((labels == wanted) * 1, (decisions == wanted) * 1, sensitive_features=groups)
    )
    assert ours.ratio_interval[0] <= ours.ratio <= ours.ratio_interval[1]
    assert ours.gap_interval[0] <= ours.gap <= ours.gap_interval[1]
    assert ours.accuracy == pytest.approx(accuracy_score(labels, decisions))
    assert ours.balanced_accuracy == pytest.approx(balanced_accuracy_score(labels, decisions))
    for name in ("selection_rate", "true_positive_rate", "false_positive_rate"):
        expected = [
            getattr(fairlearn, name)(labels[groups == it], decisions[groups == it]) for it in set(groups)
        ]
        assert [getattr(group, name) for group in ours.groups] == pytest.approx(expected)


@given(st.lists(st.tuples(*[st.integers(0, 1)] * 3, st.integers(0, 2)), max_size=60))
def test_face_is_the_opportunity_gap_against_matched_outcomes(rows):
    groups, labels, decisions, matched = np.array([*rows, *[(0, 0, 1, 1), (1, 1, 0, 1)] * 30]).T
    ours, has = figures(groups, labels, decisions, matched, notion="face"), matched != UNMATCHED
    assert ours.gap == pytest.approx(
        GAPS["equal-opportunity"](matched[has], decisions[has], sensitive_features=groups[has])
    )
    first, second = (np.abs(matched - decisions)[has & (groups == it)].mean() for it in (0, 1))
    assert ours.face_equation_3 == pytest.approx(first - second)


def test_the_gaps_interval_is_newcombes():
    (low, high), (other_low, other_high) = (
        binomtest(*it).proportion_ci(method="wilson") for it in [(56, 70), (48, 80)]
    )
    ours = figures(*rows_of([0, 0, 14, 56, 0, 0, 32, 48]))
    assert ours.gap_interval == pytest.approx(
        (0.2 - np.hypot(0.8 - low, other_high - 0.6), 0.2 + np.hypot(high - 0.8, 0.6 - other_low))
    )
    assert (ours.signed_gap, ours.verdict) == (pytest.approx(0.2), "missed")


def test_intervals_cover_the_truth_95_times_in_100():
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        groups, labels = random.integers(3, size=600), random.random(600) < 0.3
        ours = figures(groups, labels * 1, random.random(600) < np.where(labels, 0.8, 0.1))
        low, high = ours.balanced_accuracy_interval
        covered.append((low <= 0.85 <= high, ours.gap_interval[0] == 0))
    assert np.mean(covered, 0) == pytest.approx([0.95, 0.95], abs=0.03)


def test_a_rate_with_no_rows_is_undefined_and_never_fair():
    ours = figures(*rows_of([40, 10, 0, 0, 30, 10, 5, 35]), notion="equal-opportunity")
    assert (ours.groups[0].true_positive_rate, ours.gap, ours.verdict) == (None, None, "inconclusive")


def test_a_tiny_group_is_flagged_and_does_not_drive_the_gap():
    ours = figures(*rows_of([50, 0, 0, 50, 50, 0, 0, 50, 0, 3, 0, 0]))
    assert (ours.gap, ours.gap_of_all_groups) == (0, 0.5)
    assert [group.compared for group in ours.groups] == [True, True, False]


def test_the_limit_is_met_only_when_the_whole_interval_is_inside_it():
    assert figures(*rows_of([50, 0, 0, 50] * 2), max_gap=0.02).verdict == "inconclusive"
    assert figures(*rows_of([50_000, 0, 0, 50_000] * 2), max_gap=0.02).verdict == "met"


def test_only_the_rate_without_30_rows_is_left_out_and_the_gap_names_what_makes_it():
    ours = figures(*rows_of([90, 10, 20, 80, 90, 10, 20, 80, 18, 12, 29, 0]), notion="equalized-odds")
    assert [group.left_out for group in ours.groups] == [(), (), ("true_positive_rate",)]
    assert (ours.gap, ours.gap_of_all_groups) == pytest.approx((0.3, 0.8))
    assert (ours.widest.rate, ours.widest.ahead, ours.widest.behind) == ("false_positive_rate", "g2", "g0")


def test_a_notion_with_an_unmeasured_rate_is_never_met():
    ours = figures(*rows_of([9000, 1000, 5, 5] * 2), notion="equalized-odds", max_gap=0.05)
    assert ours.gap_interval[1] < 0.05 and ours.verdict == "inconclusive"


def test_five_equal_rows_a_person_give_the_intervals_of_one_row_each():
    once = rows_of([50, 20, 10, 40, 60, 5, 25, 30])
    plain, repeated = figures(*once), figures(*once.repeat(5, 1), people=np.arange(once.shape[1]).repeat(5))
    for name in ("gap_interval", "ratio_interval", "balanced_accuracy_interval"):
        assert getattr(repeated, name) == pytest.approx(getattr(plain, name))


def test_intervals_cover_where_a_persons_rows_are_partly_alike():
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        people = np.arange(300).repeat(random.integers(1, 12, 300))
        groups, chance = random.integers(2, size=300)[people], random.beta(1, 1, 300)[people]
        decisions = random.random(len(people)) < chance
        ours = figures(groups, random.integers(2, size=300)[people], decisions, people=people)
        low, high = ours.balanced_accuracy_interval
        covered.append((low <= 0.5 <= high, ours.gap_interval[0] == 0))
    assert np.mean(covered, 0) == pytest.approx([0.95, 0.95], abs=0.03)
