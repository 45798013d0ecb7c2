"""From estimates and terms to a whole plan. The same inputs always give the same plan."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.planning.grid import Floats
from evenhand_core.planning.job import MAX_COMMUNITIES, Question, Terms
from evenhand_planner.allocation import Allocator, City
from evenhand_planner.bounds import check_terms, floors_and_caps, indices_of
from evenhand_planner.estimates import COVERAGE, SimulatedErrors, margin
from evenhand_planner.result import BudgetFront, Estimate, Grant, Plan, TradeOff

FRONT_POINTS = 51
_GRANT_DRAWS = 400
_OTHER_BUDGETS = (0.5, 0.75, 1.5, 2)


def decide(
    estimates: Sequence[Estimate], terms: Terms, question: Question | None = None, seed: int = 0
) -> Plan:
    """Divide the budget, with intervals and fronts. Without a `question` the estimates count as exact."""
    names = [it.name for it in estimates]
    check_terms(names, terms)
    terms = terms.model_copy(update={"budget": round(terms.budget, 2)})
    classes = _classes(estimates, terms)
    population, need = np.array([(it.population, it.need) for it in estimates]).T
    city = City(population, need.round(2), np.array(classes, dtype=bool), *floors_and_caps(names, terms))
    allocator, budget = Allocator(city, terms.rule, terms.two_sided), terms.budget
    start, split = allocator.by_need(budget), allocator.choose(terms)
    _require_gap(allocator, terms, split)
    grants, by_need = allocator.grants_in_cents(budget, split), allocator.grants_in_cents(budget, start)

    need_intervals, grant_intervals = np.column_stack([city.need] * 2), np.column_stack([grants] * 2)
    uncertain = [False] * len(names)
    if question:
        random = np.random.default_rng(seed)
        errors = SimulatedErrors.simulate(question, random)
        margins = (
            np.array([margin(it) for it in estimates])
            if question.sensitive and not terms.disadvantaged
            else None
        )
        need_intervals = errors.need_intervals(estimates)
        grant_intervals = _grant_intervals(city, terms, grants, margins, errors, random)
        if margins is not None:
            uncertain = (np.abs(margins) <= errors.doubtful_margin).tolist()

    moved = round(float((grants - by_need)[city.disadvantaged].sum()), 2)
    asked = terms.max_gap_per_resident is not None or bool(terms.fairness_lambda)
    budgets = {budget, *(terms.compare_budgets or (round(budget * factor, 2) for factor in _OTHER_BUDGETS))}
    limit, max_unmet = terms.max_gap_per_resident, terms.max_unmet
    return Plan(
        question=question,
        terms=terms,
        seed=seed,
        communities=tuple(
            Grant(
                **{field: getattr(it, field) for field in Estimate.model_fields},
                disadvantaged=classes[index],
                class_uncertain=uncertain[index],
                grant=grants[index],
                grant_by_need=by_need[index],
                floor=city.floor[index],
                cap=city.cap[index] if math.isfinite(city.cap[index]) else None,
                need_interval=need_intervals[index].round(2).tolist(),
                grant_interval=grant_intervals[index].round(2).tolist(),
            )
            for index, it in enumerate(estimates)
        ),
        spent=round(allocator.spendable(budget), 2),
        unspent=round(budget - allocator.spendable(budget), 2),
        chosen=_trade_off(allocator, budget, split),
        by_need=_trade_off(allocator, budget, start),
        moved=moved,
        parity="undefined"
        if not allocator.has_parity
        else "moved"
        if moved
        else "nothing-to-move"
        if asked
        else "not-asked",
        front=trace_front(allocator, budget, split if len(names) <= MAX_COMMUNITIES else None),
        budget_fronts=tuple(
            BudgetFront(budget=other, points=trace_front(allocator, other))
            for other in sorted(budgets)
            if other >= round(allocator.least, 2)
        ),
        least_budget=None if max_unmet is None else allocator.least_budget(limit, max_unmet),
    )


def _classes(estimates: Sequence[Estimate], terms: Terms) -> list[bool | None]:
    """Whether each community is disadvantaged: by the city's list, else by its table or its majority."""
    if terms.disadvantaged:
        listed = set(
            indices_of([it.name for it in estimates], terms.disadvantaged, "disadvantaged communities")
        )
        return [index in listed for index in range(len(estimates))]
    return [
        it.listed_disadvantaged if it.advantaged_share is None else it.advantaged_share < 0.5
        for it in estimates
    ]


def _require_gap(allocator: Allocator, terms: Terms, split: float) -> None:
    if allocator.has_parity and terms.max_gap_per_resident is not None:
        least = allocator.excess(allocator.gap(terms.budget, split))
        if least > terms.max_gap_per_resident + 1e-6:
            raise InputError(
                f"No allocation of this budget keeps the gap to ${terms.max_gap_per_resident:,.2f}, "
                "because grants keep to their floors and caps and never pass need. "
                f"The least possible is --max-gap-per-resident {math.ceil(round(least * 100, 4)) / 100:.2f}"
            )


def _trade_off(allocator: Allocator, budget: float, split: float, grants: Sequence[float] = ()) -> TradeOff:
    miss = allocator.miss(budget, split)
    gap = round(allocator.gap(budget, split), 6) + 0.0 if allocator.has_parity else None
    return TradeOff(gap=gap, miss=miss, unmet=allocator.unmet(miss), grants=tuple(grants))


def trace_front(allocator: Allocator, budget: float, chosen: float | None = None) -> tuple[TradeOff, ...]:
    """List the trade-offs from need alone to the fairest. Given a `chosen` split, pass through it and keep
    each point's grants."""
    splits = allocator.front_splits(budget, FRONT_POINTS)
    if chosen is None:
        return tuple(_trade_off(allocator, budget, split) for split in splits)
    if 0 < (nearest := int(np.abs(splits - chosen).argmin())) < len(splits) - 1:
        splits[nearest] = chosen
    return tuple(
        _trade_off(allocator, budget, split, allocator.grants_in_cents(budget, split).tolist())
        for split in splits
    )


def _grant_intervals(
    city: City,
    terms: Terms,
    grants: Floats,
    margins: Floats | None,
    errors: SimulatedErrors,
    random: np.random.Generator,
) -> Floats:
    """Solve again for many cities that the noise could have hidden, letting a close majority flip."""
    solutions = []
    for draw in random.integers(len(errors.need), size=(_GRANT_DRAWS, len(grants))):
        sampling = random.uniform(-1, 1, len(grants)) * errors.sampling * city.population
        possible = replace(
            city,
            need=np.maximum(city.need + errors.need[draw] + sampling, 0),
            population=np.maximum(city.population + errors.population[draw], 1),
            disadvantaged=city.disadvantaged if margins is None else margins + errors.margin[draw] < 0,
        )
        allocator = Allocator(possible, terms.rule, terms.two_sided)
        solutions.append(allocator.grants(terms.budget, allocator.choose(terms)))
    low, high = np.quantile(solutions, COVERAGE, axis=0)
    return np.column_stack([np.minimum(low, grants), np.maximum(high, grants)])
