"""Training a generator, the planner's checks on it, and the intervals on what it estimates."""

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from scipy.spatial.distance import jensenshannon

from city import LINE, QUESTION, WARDS, survey, true_need, ward
from evenhand.planning.synthetic import draw
from evenhand_client.community.comparison import generated_profile, js_distance, real_profile
from evenhand_client.community.release import train_generator
from evenhand_core.errors import InputError
from evenhand_core.planning.formula import Factor
from evenhand_core.planning.generator import read_generator
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms
from evenhand_core.planning.variables import FIRST_ATTRIBUTE
from evenhand_planner.answers import generated_count, generated_need
from evenhand_planner.decision import decide
from evenhand_planner.estimates import estimate, require_advantaged
from evenhand_planner.figures import REACH
from planning_in_process import generator_of, releases_of, residents_in, totals_only

PRIVATE, EXACT = Question(**QUESTION), Question(**QUESTION, no_privacy=True)
JOINT = Question(
    **QUESTION,
    attributes=[{"column": "age", "bands": [5, 18, 65]}, {"column": "tenure", "values": ["rent", "own"]}],
    attribute_epsilon=1,
)
MIXED, SURVEY = pd.concat([ward(3000, 1, 60_000), ward(1000, 0, 15_000)]), survey(6000, 0.5, 30_000)
TERMS = Terms(budget=1e6)


@pytest.fixture(scope="module")
def content():
    return train_generator(*releases_of(residents_in(MIXED, EXACT), EXACT), EXACT)


@pytest.fixture(scope="module")
def joint():
    """The stored releases of a survey with attributes, and their generator."""
    releases = releases_of(residents_in(SURVEY, JOINT), JOINT)
    return releases, read_generator(train_generator(*releases, JOINT), JOINT, "x")


def test_it_learns_each_groups_incomes_and_the_need(content):
    generator = read_generator(content, EXACT, "mixed")
    found = estimate("mixed", generator, EXACT, TERMS)
    assert (found.population, found.advantaged_share, found.deviations) == (4000, 0.75, None)
    assert found.need == pytest.approx(true_need(MIXED), abs=0.01)
    real, made = real_profile(residents_in(MIXED, EXACT), EXACT), generated_profile(generator, EXACT)
    assert js_distance(real.incomes, made.incomes) < 0.02
    for race, rows in (("White", MIXED[:3000]), ("other", MIXED[3000:])):
        poor = generator.network.table([0, 1])[int(race == "other"), :25].sum() * 4000
        assert poor == pytest.approx((rows["income"] < LINE).sum(), rel=0.02)


def test_adversarial_training_is_what_ties_attributes_together(joint):
    releases, generator = joint
    untrained = read_generator(train_generator(*releases, JOINT, steps=0), JOINT, "x")
    real = pd.crosstab(np.digitize(SURVEY["age"], [5, 18, 65]), SURVEY["tenure"], normalize=True)[
        ["rent", "own"]
    ]
    before, after = (
        np.abs(it.network.table([FIRST_ATTRIBUTE, FIRST_ATTRIBUTE + 1])[:-1, :-1] - real.to_numpy()).sum() / 2
        for it in (untrained, generator)
    )
    assert after < 0.06 and before > 0.12


def test_drawn_rows_follow_the_network_more_closely_than_chance_would(joint):
    network, variables = joint[1].network, [0, 1, 3, 4]
    rows = draw(network, variables, 2000, np.random.default_rng(0))
    shares = np.zeros(network.table(variables).shape)
    np.add.at(shares, tuple(rows), 1 / 2000)
    by_chance = np.random.default_rng(0).multinomial(2000, network.table(variables).ravel()) / 2000
    errors = [np.abs(it - network.table(variables).ravel()).sum() for it in (shares.ravel(), by_chance)]
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ({"age": {"from": 5, "to": 17}, "tenure": "RENT"}, "5 <= age <= 17 and tenure == 'rent'"),
        ({"age": {"above": 64}, "income": {"below": 60_000}}, "age > 64 and income < 60_000"),
        ({"race": "White", "income": {"below": 15_000}}, "race == 'White' and income < 15_000"),
    ],
)
def test_a_generator_counts_a_factor_that_it_was_never_asked(joint, where, query):
    count, truth = (
        generated_count(joint[1], JOINT, Factor(name="new", weight=1, where=where)),
        len(SURVEY.query(query)),
    )
    assert abs(count.values - truth) < 3 * REACH * count.deviation and count.deviation < 0.4 * truth


@pytest.mark.parametrize("line", [12_000, 29_000, 31_000, 55_500])
def test_a_generator_gives_need_at_another_line_with_a_wider_interval(joint, line):
    need, measured = generated_need(joint[1], JOINT, line).times(LINE), joint[1].totals["need"]
    truth = (line - SURVEY["income"]).clip(0, line).sum()
    assert abs(need.values - truth) < 3 * REACH * need.deviation and need.deviation < 0.15 * truth
    assert need.deviation / line > measured.deviation * min(LINE / line, 1)


def test_a_line_that_cuts_a_wide_band_has_an_interval_that_allows_for_it():
    question = Question(income="income", poverty_line=LINE, counts=[{"income": {"to": 0}}], epsilon=100)
    generator = generator_of(residents_in(pd.DataFrame({"income": [0, 29_000] * 500}), question), question)
    need = generated_need(generator, question, LINE / 2)
    assert abs(need.values - 250) < REACH * need.deviation


@pytest.mark.parametrize(
    ("where", "reason"),
    [
        ({"age": {"below": 21}}, "only in bands that begin at 5, 18, 65"),
        ({"age": {"to": 18}}, "only in bands"),
        ({"tenure": "shelter"}, "only as rent; own; and other"),
        ({"race": "Asian"}, "only as White; and other"),
        ({"sex": "F"}, "sex is not among the plan's attributes"),
    ],
)
def test_a_factor_that_the_generator_cannot_know_is_refused(joint, where, reason):
    with pytest.raises(InputError, match=f"'new': .*{reason}"):
        generated_count(joint[1], JOINT, Factor(name="new", weight=1, where=where))


def test_the_same_releases_give_the_same_generator(content):
    assert train_generator(*releases_of(residents_in(MIXED, EXACT), EXACT), EXACT) == content


@pytest.mark.parametrize("incomes", [[0.0] * 9, [30_001.0] * 9, [29_999.0] * 9, [5e7] * 9, [12_000.0]])
def test_need_and_incomes_are_right_when_everyone_is_alike(incomes):
    frame = pd.DataFrame({"income": incomes, "race": "Black"})
    generator = generator_of(people := residents_in(frame, EXACT), EXACT)
    assert generator.network.table([0, 1])[1, people.band[0]] > 0.98
    found = estimate("x", generator, EXACT, TERMS)
    assert (found.need, found.advantaged_share) == (pytest.approx(true_need(frame), abs=0.02), 0)


def test_noise_alone_still_gives_a_valid_generator():
    generator = generator_of(residents_in(SURVEY[:0], JOINT), JOINT)
    assert estimate("x", generator, JOINT, TERMS).need < 30 * LINE
    assert generator.network.table([0, 1, 3]).sum() == pytest.approx(1)


def altered(content, **changes):
    tensors = safetensors.numpy.load(content)
    return safetensors.numpy.save(
        tensors | {name: change(tensors.get(name)) for name, change in changes.items()}
    )


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda it: b"", "not a whole"),
        (lambda it: it[:-8], "not a whole"),
        (lambda it: it + bytes(70_000), "larger than"),
        (lambda it: altered(it, extra=lambda _: np.zeros(1)), "names, types and shapes"),
        (lambda it: altered(it, logits=lambda old: old[1:]), "names, types and shapes"),
        (lambda it: altered(it, logits=lambda old: old.astype(np.int64)), "names, types and shapes"),
        (lambda it: altered(it, logits=lambda old: old * np.nan), "not all finite"),
        (lambda it: altered(it, logits=lambda old: old * 1e200), "ordinary size"),
        (lambda it: altered(it, need=lambda old: -old - 1), "impossible"),
        (lambda it: altered(it, table=lambda old: old + np.inf), "impossible"),
        (lambda it: altered(it, version=lambda old: old + 1), "not version 2"),
    ],
)
def test_a_damaged_generator_is_refused_by_name(content, damage, reason):
    with pytest.raises(InputError, match=f"'east'.*{reason}"):
        read_generator(damage(content), EXACT, "east")


def noisy_estimate(name, people, question=PRIVATE):
    return estimate(name, totals_only(people, question), question, TERMS)


def test_intervals_cover_the_truth_95_times_in_100():
    """An interval's reach comes from the public noise, so a few plans give it for 1,500 real releases."""
    frames = {name: ward(*shape) for name, shape in WARDS.items()}
    people = {name: residents_in(frame, PRIVATE) for name, frame in frames.items()}
    exact = [
        noisy_estimate(name, people[name]).model_copy(update={"need": true_need(frames[name])})
        for name in WARDS
    ]
    plans = [decide(exact, TERMS, PRIVATE, seed) for seed in range(3)]
    intervals = np.mean(
        [[(it.need_interval, it.grant_interval) for it in plan.communities] for plan in plans], axis=0
    )

    needs = np.array([[noisy_estimate("x", it).need for it in people.values()] for _ in range(500)])
    found = np.stack([needs, 1e6 * needs / needs.sum(axis=1, keepdims=True)], axis=-1)
    truth = np.array([(it.need, it.grant) for it in plans[0].communities])
    mirrored = 2 * truth - found  # In the truth's interval just when the truth is in the release's.
    covered = (intervals[..., 0] <= mirrored) & (mirrored <= intervals[..., 1])
    assert covered.mean(axis=(0, 1)) == pytest.approx(0.95, abs=0.035)
    misplaced = np.abs(found - truth)[..., 1].sum(axis=1).mean() / 2e6
    assert np.mean([it.misplaced for it in plans]) == pytest.approx(misplaced, rel=0.2)


def test_a_majority_within_the_noise_is_flagged_and_widens_the_grant():
    noisy = noisy_estimate("x", residents_in(MIXED, PRIVATE))
    city = [
        noisy.model_copy(
            update={
                "name": name,
                "population": 1000,
                "need": need,
                "advantaged_share": white / 1000,
                "groups": (white, 1000 - white),
            }
        )
        for name, white, need in (("close", 503, 1e6), ("clear", 600, 9e6), ("poor", 100, 2e6))
    ]
    terms = Terms(budget=1e6, max_gap_per_resident=0)
    close, *others = decide(city, terms, PRIVATE).communities
    assert close.class_uncertain and not any(it.class_uncertain for it in others)
    assert close.grant_interval[1] > 1.5 * close.grant
    assert (
        not decide([it.model_copy(update={"deviations": None}) for it in city], terms, EXACT)
        .communities[0]
        .class_uncertain
    )


def test_the_planner_sees_a_group_that_is_empty_everywhere():
    def city(white):
        return [noisy_estimate(f"c{n}", residents_in(ward(900, white, 3e4, n), PRIVATE)) for n in range(4)]

    require_advantaged(city(0.08), PRIVATE)
    with pytest.raises(InputError, match="Check the spelling"):
        require_advantaged(city(0), PRIVATE)


def test_js_distance_agrees_with_scipy():
    first, second = (0.5, 0.5, 0, 0), (0.1, 0.6, 0.3, 0)
    assert js_distance(first, second) == pytest.approx(jensenshannon(first, second, base=2))
