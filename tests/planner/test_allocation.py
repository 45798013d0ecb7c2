"""The solver against cvxpy, worked numbers and the paper's trends."""

import cvxpy as cp
import numpy as np
import pytest

from evenhand_core.errors import InputError
from evenhand_core.planning.terms import Terms
from evenhand_planner.allocation import Allocator, City
from evenhand_planner.decision import decide
from evenhand_planner.result import Estimate

RULES = ["proportional", "least-squares"]


def estimates(rows):
    return [
        Estimate(name=f"c{index}", population=population, need=need, listed_disadvantaged=poor)
        for index, (population, need, poor) in enumerate(rows)
    ]


def grants(plan):
    return np.array([it.grant for it in plan.communities])


def random_case(seed):
    random = np.random.default_rng(seed)
    size = int(random.integers(2, 14))
    population = random.integers(100, 5000, size)
    need = (population * random.uniform(0, 900, size) * (random.random(size) > 0.1)).round(2)
    poor = np.append([True, False], random.random(size - 2) < 0.5)
    floor = (random.uniform(0, 2e5, size) * (random.random(size) < 0.4)).round(2)
    cap = np.where(random.random(size) < 0.4, floor + random.uniform(0, 1e6, size), 1e12).round(2)
    terms = {
        "budget": round(floor.sum() + 1 + need.sum() * random.uniform(0.02, 0.9), 2),
        "rule": RULES[seed % 2],
        "two_sided": bool(seed // 2 % 2),
        "floors": {f"c{index}": amount for index, amount in enumerate(floor)},
        "caps": {f"c{index}": amount for index, amount in enumerate(cap)},
    }
    return population, need, poor, floor, cap, terms


def oracle(population, need, poor, floor, cap, terms):
    """The problem in millions of dollars: grants, miss, objectionable gap and the bounds."""
    grant = cp.Variable(len(need))
    high = np.maximum(floor, np.minimum(cap, need))
    if terms["rule"] == "shares":
        need, high = (
            terms["budget"] * need / need.sum(),
            np.where(need > 0, cap, floor).clip(max=terms["budget"]),
        )
    weight = np.where(need > 0, need, np.inf) / 1e6 if terms["rule"] != "least-squares" else 1
    miss = cp.sum(cp.multiply(cp.square(grant - need / 1e6), 1 / weight)) / len(need)
    gap = 1e6 * (
        cp.sum(grant[~poor]) / population[~poor].sum() - cp.sum(grant[poor]) / population[poor].sum()
    )
    excess = cp.abs(gap) if terms["two_sided"] else cp.pos(gap)
    return grant, miss, excess, [grant >= floor / 1e6, grant <= high / 1e6], min(terms["budget"], high.sum())


def solve(objective, constraints, tolerance=1e-11):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    problem.solve(cp.CLARABEL, tol_gap_abs=tolerance, tol_gap_rel=tolerance, tol_feas=tolerance)
    return problem


@pytest.mark.parametrize("seed", range(90))
def test_agrees_with_cvxpy(seed):
    case = population, need, poor, floor, cap, terms = random_case(seed)
    terms |= {"rule": "shares"} if seed >= 60 else {}
    city = estimates(zip(population, need, poor, strict=True))
    grant, miss, excess, bounds, spend = oracle(*case)
    bounds.append(cp.sum(grant) == spend / 1e6)

    price = 10 ** np.random.default_rng(seed).uniform(-5, -2)
    solve(miss + price * excess, bounds)
    in_dollars = 1e12 if terms["rule"] == "least-squares" else 1e6
    priced = decide(city, Terms(**terms, fairness_lambda=price * in_dollars))
    assert grants(priced) == pytest.approx(grant.value * 1e6, abs=20)

    least = solve(excess, bounds).value
    limit = least + 0.01 + abs(priced.by_need.gap) / 3
    solve(miss, [*bounds, excess <= limit])
    limited = decide(city, Terms(**terms, max_gap_per_resident=limit))
    assert grants(limited) == pytest.approx(grant.value * 1e6, abs=20)
    if least > 0.02:
        with pytest.raises(InputError, match="least possible") as refusal:
            decide(city, Terms(**terms, max_gap_per_resident=least / 2))
        named = float(str(refusal.value).split()[-1])
        assert named == pytest.approx(least, abs=0.011)
        decide(city, Terms(**terms, max_gap_per_resident=named))

    for plan in (priced, limited):
        cents = np.rint(grants(plan) * 100)
        assert (cents / 100 == grants(plan)).all()
        assert cents.sum() == round(spend * 100) == round((terms["budget"] - plan.unspent) * 100)
        assert ((floor <= grants(plan)) & (grants(plan) <= cap)).all()


@pytest.mark.parametrize("seed", range(0, 80, 3))
def test_the_least_budget_agrees_with_cvxpy(seed):
    population, need, poor, floor, cap, terms = random_case(seed)
    grant, _, excess, bounds, _ = oracle(population, need, poor, floor, cap, terms)
    problem = solve(
        cp.sum(grant),
        [*bounds, excess <= 150, cp.sum(cp.pos(need / 1e6 - grant)) <= 0.6 * need.sum() / 1e6],
        1e-8,
    )

    city = estimates(zip(population, need, poor, strict=True))
    allocator = Allocator(City(population * 1.0, need, poor, floor, cap), terms["rule"], terms["two_sided"])
    least = allocator.least_budget(150, 0.6)
    if problem.status.startswith("infeasible"):
        assert least is None
    else:
        assert least == pytest.approx(problem.value * 1e6, abs=20)
        plan = decide(city, Terms(**terms | {"budget": least}, max_gap_per_resident=150.001, max_unmet=0.6))
        assert plan.chosen.unmet == pytest.approx(np.maximum(need - grants(plan), 0).sum() / need.sum())
        assert plan.chosen.unmet <= 0.6 + 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_each_point_of_the_front_reports_its_own_grants(seed):
    population, need, poor, _, _, terms = random_case(seed)
    weight = np.maximum(need, 0.01) if terms["rule"] == "proportional" else 1
    for point in decide(estimates(zip(population, need, poor, strict=True)), Terms(**terms)).front:
        given = np.array(point.grants)
        assert point.miss == pytest.approx(((given - need) ** 2 / weight).mean(), rel=1e-6)
        gap = given[~poor].sum() / population[~poor].sum() - given[poor].sum() / population[poor].sum()
        assert point.gap == pytest.approx(gap, abs=1e-3)


TOWN = estimates([(100, 1000, True), (100, 3000, False), (200, 4000, False)])


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({}, [200, 600, 800]),
        ({"rule": "least-squares"}, [0, 300, 1300]),
        ({"max_gap_per_resident": 0}, [400, 514.29, 685.71]),
        ({"floor": 500}, [500, 500, 600]),
        ({"cap": 500, "caps": {"C2": 550}}, [500, 500, 550]),
        ({"floor_share": 0.9, "last_year": {"c0": 1000}}, [900, 300, 400]),
        ({"budget": 9000}, [1000, 3000, 4000]),
        ({"budget": 16_000, "rule": "shares"}, [2000, 6000, 8000]),
        ({"rule": "shares", "caps": {"c2": 400}}, [300, 900, 400]),
        ({"factor_weight": "population=0.5"}, [300, 500, 800]),
        ({"factor_weight": {"population": 1}, "populations": {"c0": 500}}, [1000, 200, 400]),
        ({"floors": {"c0": 2400, "c1": 800}, "prorate_floors": True}, [1200, 400, 0]),
        ({"disadvantaged": ["c2"], "max_gap_per_resident": 0}, [200, 600, 800]),
    ],
)
def test_worked_examples(terms, expected):
    assert grants(decide(TOWN, Terms(**{"budget": 1600} | terms))).tolist() == expected


@pytest.mark.parametrize(
    ("terms", "unmet"),
    [
        ({"budget": 1600, "rule": "least-squares"}, 0.8),
        ({"budget": 101_000, "floors": {"c0": 100_000}}, 0.75),
        ({"budget": 107_000, "floors": {"c0": 100_000}}, 0),
    ],
)
def test_unmet_need_is_the_plain_share_of_dollars(terms, unmet):
    assert decide(TOWN, Terms(**terms)).chosen.unmet == pytest.approx(unmet)


@pytest.mark.parametrize("seed", range(9))
def test_each_stop_of_the_front_is_the_plan_at_its_limit_to_the_cent(seed):
    population, need, poor, _, _, terms = random_case(seed)
    terms |= {"rule": [*RULES, "shares"][seed % 3], "two_sided": True}
    city = estimates(zip(population, need, poor, strict=True))
    plan = decide(city, Terms(**terms, fairness_lambda=10.0**seed))
    [own] = [stop for stop in plan.front if stop.limit is None]
    assert list(own.grants) == grants(plan).tolist()
    for stop in [it for it in plan.front if it is not own][:: 1 + seed]:
        assert (
            list(stop.grants)
            == grants(decide(city, Terms(**terms, max_gap_per_resident=stop.limit))).tolist()
        )


@pytest.mark.parametrize("rule", RULES)
def test_the_papers_trends(rule):
    prices = [0, *np.geomspace(1e-1, 1e8, 40)]
    chosen = [decide(TOWN, Terms(budget=1600, rule=rule, fairness_lambda=price)).chosen for price in prices]
    gaps, misses = np.array([(point.gap, point.miss) for point in chosen]).T
    assert (np.diff(gaps) <= 0).all() and gaps[0] > 2 and gaps[-1] == 0
    assert (np.diff(misses) >= -1e-6).all() and misses[-1] > misses[0]
    by_budget = [
        decide(TOWN, Terms(budget=budget, rule=rule)).chosen.miss for budget in range(500, 8001, 500)
    ]
    assert (np.diff(by_budget) < 0).all() and by_budget[-1] == 0


def test_only_two_sided_parity_takes_from_the_disadvantaged():
    city = estimates([(100, 3000, True), (100, 1000, False)])
    kept = decide(city, Terms(budget=1000, max_gap_per_resident=0))
    assert (kept.parity, grants(kept).tolist(), len(kept.front)) == ("nothing-to-move", [750, 250], 1)
    taken = decide(city, Terms(budget=1000, max_gap_per_resident=0, two_sided=True))
    assert (taken.moved, grants(taken).tolist()) == (-250, [500, 500])


@pytest.mark.parametrize("side", [True, False, None])
def test_with_one_side_parity_is_undefined_and_need_decides(side):
    plan = decide(estimates([(10, 100, side), (90, 200, side)]), Terms(budget=100, max_gap_per_resident=0))
    assert (plan.parity, plan.chosen.gap, grants(plan).tolist()) == ("undefined", None, [33.33, 66.67])


def test_no_need_means_no_grant_beyond_a_floor():
    plan = decide(estimates([(10, 0, True), (10, 0, False)]), Terms(budget=100, floors={"c1": 30}))
    assert (grants(plan).tolist(), plan.unspent) == ([0, 30], 70)


def test_cents_add_up_for_many_communities_and_a_huge_budget():
    random = np.random.default_rng(0)
    rows = zip(
        random.integers(1, 1e6, 3000), random.uniform(0, 6e9, 3000), random.random(3000) < 0.4, strict=True
    )
    plan = decide(estimates(rows), Terms(budget=4_321_987_654_321.09, max_gap_per_resident=0, two_sided=True))
    assert sum(round(it.grant * 100) for it in plan.communities) == 432_198_765_432_109


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"floor": 600}, r"floors add up to \$1,800.00, more than the budget"),
        ({"floor": 100, "caps": {"c1": 50}}, "floor of 'c1'.* above its cap"),
        ({"floors": {"c11": 5}}, "Did you mean 'c1'"),
        ({"disadvantaged": ["c22"]}, "Did you mean 'c2'"),
        ({"populations": {"c11": 5}}, "Did you mean 'c1'"),
        ({"floor_share": 0.9}, "needs those grants"),
    ],
)
def test_impossible_terms_name_their_cause(terms, message):
    with pytest.raises(InputError, match=message):
        decide(TOWN, Terms(budget=1600, **terms))
