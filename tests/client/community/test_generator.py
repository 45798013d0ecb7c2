"""Training a generator, the planner's checks on it, and the intervals on what it estimates."""

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from scipy import stats
from scipy.spatial.distance import jensenshannon

from city import LINE, QUESTION, WARDS, true_need, ward
from evenhand_client.community.columns import read_columns, read_source
from evenhand_client.community.comparison import js_distance
from evenhand_client.community.privacy import release_table
from evenhand_client.community.residents import residents_of
from evenhand_client.community.wgan import (
    ADVERSARIAL_STEPS,
    POLISH_STEPS,
    GeneratorTrainer,
    match_need,
    train_generator,
)
from evenhand_core.errors import InputError
from evenhand_core.planning.generator import read_generator
from evenhand_core.planning.grid import TOP_INCOME, knots, shortfalls
from evenhand_core.planning.job import Question, Terms
from evenhand_core.tables import ReadOptions
from evenhand_planner.decision import decide
from evenhand_planner.estimates import estimate, require_advantaged
from evenhand_planner.result import Estimate

torch.set_num_threads(1)
PRIVATE, EXACT = Question(**QUESTION), Question(**QUESTION, no_privacy=True)
MIXED = pd.concat([ward(3000, 1, 60_000), ward(1000, 0, 15_000)])


def residents_in(frame, question):
    table = read_source(frame, ReadOptions(), question, question.columns)
    return residents_of(read_columns(table, question), question)


def table_of(frame, question):
    return release_table(residents_in(frame, question), question).projected()


def distances(generator):
    """The Kolmogorov-Smirnov distance between each group's real and generated positive incomes."""
    real = [MIXED["income"][(MIXED["race"] == "White") == white].dropna() for white in (True, False)]
    pairs = zip(real, generator.incomes() * LINE, strict=True)
    return [stats.ks_2samp(own.clip(lower=3000), made.clip(3000)).statistic for own, made in pairs]


@pytest.fixture(scope="module")
def generator():
    return train_generator(table_of(MIXED, EXACT), knots(EXACT))


def test_it_learns_each_groups_incomes_and_the_need(generator):
    assert max(distances(generator)) < 0.04
    found = estimate("mixed", read_generator(generator.to_bytes(), 2, "mixed"), EXACT)
    assert (found.population, found.advantaged_share) == (4000, 0.75)
    assert found.need == pytest.approx(true_need(MIXED), rel=1e-6)


def test_the_adversarial_stage_learns_by_itself():
    trainer = GeneratorTrainer(table_of(MIXED, EXACT), knots(EXACT))
    assert min(distances(trainer.generator())) > 0.5
    trainer.train_adversarially(ADVERSARIAL_STEPS)
    assert max(distances(trainer.generator())) < 0.15


@pytest.mark.parametrize("shape", WARDS.values(), ids=WARDS)
def test_the_network_learns_need_before_its_bias_is_shifted(shape):
    frame = ward(*shape)
    trainer = GeneratorTrainer(table_of(frame, EXACT), knots(EXACT))

    def error():
        return abs(estimate("x", trainer.generator(), EXACT).need / true_need(frame) - 1)

    assert error() > 0.5
    trainer.train_adversarially(ADVERSARIAL_STEPS)
    assert error() < 0.15
    trainer.polish(POLISH_STEPS)
    assert error() < 0.01


@pytest.mark.parametrize("factor", [0.5, 1.5])
def test_matching_need_moves_only_the_last_bias(generator, factor):
    wanted = factor * generator.need(generator.incomes())
    matched = match_need(generator, wanted)
    assert matched.need(matched.incomes()) == pytest.approx(wanted, rel=1e-9)
    assert np.ptp(matched.outputs() - generator.outputs()) < 1e-12


def test_training_repeats_whatever_else_used_torchs_seed(generator):
    torch.manual_seed(5)
    assert train_generator(table_of(MIXED, EXACT), knots(EXACT)).to_bytes() == generator.to_bytes()


@pytest.mark.parametrize("incomes", [[0.0] * 9, [30_001.0] * 9, [29_999.0] * 9, [5e7] * 9, [12_000.0]])
def test_need_and_incomes_are_right_when_everyone_is_alike(incomes):
    frame = pd.DataFrame({"income": incomes, "race": "Black"})
    generator = train_generator(table_of(frame, EXACT), knots(EXACT))
    middle = np.quantile(generator.incomes()[1], [0.1, 0.9])
    assert middle == pytest.approx(min(incomes[0] / LINE, TOP_INCOME), rel=0.06, abs=0.03)
    found = estimate("x", generator, EXACT)
    assert (found.need, found.advantaged_share) == (pytest.approx(true_need(frame), abs=0.02), 0)


def test_a_table_of_noise_alone_still_gives_a_valid_generator():
    table = np.zeros((2, 13))
    table[1, -1] = 1
    content = train_generator(table, knots(PRIVATE)).to_bytes()
    assert estimate("x", read_generator(content, 2, "x"), PRIVATE).need == 0


def altered(generator, **changes):
    tensors = safetensors.numpy.load(generator.to_bytes())
    return safetensors.numpy.save(
        tensors | {name: change(tensors.get(name)) for name, change in changes.items()}
    )


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda it: b"", "not a whole"),
        (lambda it: it.to_bytes()[:-8], "not a whole"),
        (lambda it: it.to_bytes() + bytes(70_000), "larger than"),
        (lambda it: altered(it, extra=lambda _: np.zeros(1)), "names, types and shapes"),
        (lambda it: altered(it, bias0=lambda old: old[1:]), "names, types and shapes"),
        (lambda it: altered(it, bias0=lambda old: old.astype(np.int64)), "names, types and shapes"),
        (lambda it: altered(it, weight1=lambda old: old * np.nan), "not all finite"),
        (lambda it: altered(it, weight1=lambda old: old * 1e200), "ordinary size"),
        (lambda it: altered(it, residents=lambda old: -old), "impossible"),
        (lambda it: altered(it, residents=lambda old: old * np.inf), "impossible"),
        (lambda it: altered(it, residents=lambda old: old * 0), "impossible"),
        (lambda it: altered(it, version=lambda old: old + 1), "not version 1"),
    ],
)
def test_a_damaged_generator_is_refused_by_name(generator, damage, reason):
    with pytest.raises(InputError, match=f"'east'.*{reason}"):
        read_generator(damage(generator), 2, "east")


def noisy_estimate(name, people):
    """What a generator would give, since training keeps the table's need and group sizes."""
    table = release_table(people, PRIVATE).projected()
    need, share = table.sum(axis=0) @ shortfalls(PRIVATE), table[0].sum() / table.sum()
    return Estimate(name=name, population=round(table.sum()), need=round(need, 2), advantaged_share=share)


def test_intervals_cover_the_truth_95_times_in_100():
    """An interval's reach comes from the public noise, so a few plans give it for 3,000 real releases."""
    frames = {name: ward(*shape) for name, shape in WARDS.items()}
    exact = [Estimate(name=name, population=len(it), need=true_need(it)) for name, it in frames.items()]
    plans = [decide(exact, Terms(budget=1e6), PRIVATE, seed).communities for seed in range(5)]
    intervals = np.mean([[(it.need_interval, it.grant_interval) for it in plan] for plan in plans], axis=0)

    people = [residents_in(frame, PRIVATE) for frame in frames.values()]
    needs = np.array([[noisy_estimate("x", it).need for it in people] for _ in range(1000)])
    found = np.stack([needs, 1e6 * needs / needs.sum(axis=1, keepdims=True)], axis=-1)
    truth = np.array([(it.need, it.grant) for it in plans[0]])
    mirrored = 2 * truth - found  # In the truth's interval just when the truth is in the release's.
    covered = (intervals[..., 0] <= mirrored) & (mirrored <= intervals[..., 1])
    assert covered.mean(axis=(0, 1)) == pytest.approx(0.955, abs=0.025)


def test_a_majority_within_the_noise_is_flagged_and_widens_the_grant():
    shares = {"close": 0.503, "clear": 0.6, "poor": 0.1}
    needs = {"close": 1e6, "clear": 9e6, "poor": 2e6}
    city = [Estimate(name=it, population=1000, need=needs[it], advantaged_share=shares[it]) for it in shares]
    terms = Terms(budget=1e6, max_gap_per_resident=0)
    close, *others = decide(city, terms, PRIVATE).communities
    assert close.class_uncertain and not any(it.class_uncertain for it in others)
    assert close.grant_interval[1] > 1.5 * close.grant
    assert not decide(city, terms, EXACT).communities[0].class_uncertain


def test_the_planner_sees_a_group_that_is_empty_everywhere():
    def city(white):
        return [noisy_estimate(f"c{n}", residents_in(ward(900, white, 3e4, n), PRIVATE)) for n in range(4)]

    require_advantaged(city(0.06), PRIVATE)
    with pytest.raises(InputError, match="Check the spelling"):
        require_advantaged(city(0), PRIVATE)


def test_js_distance_agrees_with_scipy():
    first, second = (0.5, 0.5, 0, 0), (0.1, 0.6, 0.3, 0)
    assert js_distance(first, second) == pytest.approx(jensenshannon(first, second, base=2))
