"""From estimates and terms to a whole plan. The same inputs always give the same plan."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.planning.job import MAX_COMMUNITIES
from evenhand_core.planning.noisy import Floats
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms
from evenhand_planner.allocation import Allocator
from evenhand_planner.bounds import Bounds, bounds_of, by_community, check_terms, indices_of
from evenhand_planner.figures import REACH, Figures
from evenhand_planner.front import Front, budgets_to_compare, whole_cents_up
from evenhand_planner.groups import group_shares
from evenhand_planner.result import BudgetFront, Estimate, Grant, Plan, Stop
from evenhand_planner.uncertainty import DRAWS, Spread, possible_grants


def decide(
    estimates: Sequence[Estimate], terms: Terms, question: Question | None = None, seed: int = 0
) -> Plan:
    """Divide the budget, with intervals and fronts, however much noise there is."""
    return Decision(estimates, terms, question, seed).plan()


class Decision:
    """Solves one city under one set of terms."""

    def __init__(
        self, estimates: Sequence[Estimate], terms: Terms, question: Question | None, seed: int
    ) -> None:
        self._names = [it.name for it in estimates]
        check_terms(self._names, terms)
        self._terms = terms = terms.model_copy(update={"budget": round(terms.budget, 2)})
        self._question, self._seed, self._released = question, seed, estimates
        self._estimates = _with_populations(estimates, terms, question)
        self._classes = _classes(estimates, terms)
        self._figures = Figures.of(self._estimates, terms, question, self._classes)
        self._bounds = bounds_of(self._names, terms)
        self._front = self._front_for(terms.budget)
        self._allocator = self._front.allocator
        self._split = self._allocator.choose(terms)
        _require_residents(self._figures)
        _require_gap(self._allocator, terms, self._split)
        self._grants = self._allocator.grants_in_cents(terms.budget, self._split)

    def plan(self) -> Plan:
        terms, allocator, budget = self._terms, self._allocator, self._terms.budget
        limits, cities = self._front.limits(self._split), self._possible_cities(DRAWS)
        possible = possible_grants(cities, self._bounds, limits) if cities else None
        spread = Spread.exact(self._grants) if possible is None else Spread(self._grants, possible[0])
        communities = self._communities(spread)
        moved = round(sum(it.grant - it.grant_by_need for it in communities if it.disadvantaged), 2)
        asked = terms.max_gap_per_resident is not None or bool(terms.fairness_lambda)
        parity = "moved" if moved else "nothing-to-move" if asked else "not-asked"
        names = self._question.group_names if self._question else ()
        return Plan(
            question=self._question,
            terms=terms,
            seed=self._seed,
            communities=communities,
            spent=round(allocator.spendable(budget), 2),
            unspent=round(budget - allocator.spendable(budget), 2),
            misplaced=spread.misplaced(budget),
            floors_kept=self._bounds.share_kept(budget),
            chosen=self._front.at(self._split),
            by_need=self._front.at(allocator.by_need(budget)),
            moved=moved,
            parity=parity if allocator.has_parity else "undefined",
            groups=group_shares(names, self._grants, self._figures, cities),
            front=self._stops(limits, possible),
            budget_fronts=tuple(
                BudgetFront(budget=other, points=self._front_for(other).points())
                for other in budgets_to_compare(terms)
                if terms.prorate_floors or self._bounds.share_kept(other) == 1
            ),
            least_budget=None
            if terms.max_unmet is None
            else allocator.least_budget(terms.max_gap_per_resident, terms.max_unmet),
        )

    def misplaced_with(self, noise_factor: float) -> float:
        """Roughly predict the share of the budget that would be misplaced if all noise were scaled."""
        possible = possible_grants(self._possible_cities(DRAWS // 5, noise_factor), self._bounds, np.zeros(0))
        return Spread(self._grants, possible[0]).misplaced(self._terms.budget)

    def _stops(self, limits: Floats, possible: Floats | None) -> tuple[Stop, ...]:
        """Describe the plan and each of `limits`, in order from no parity to the most."""
        allocator, budget = self._allocator, self._terms.budget
        splits = [self._split, *allocator.within_gaps(budget, limits).tolist()]
        stops = []
        for index, (limit, split) in enumerate(zip([None, *limits.tolist()], splits, strict=True)):
            fields = dict(self._front.at(split))
            if len(self._names) <= MAX_COMMUNITIES:
                grants = allocator.grants_in_cents(budget, split)
                fields["grants"] = grants.tolist()
                if possible is not None:
                    spread = Spread(grants, possible[index])
                    fields |= {"grant_intervals": spread.intervals(), "misplaced": spread.misplaced(budget)}
            stops.append(Stop(**fields, limit=limit))
        return tuple(stops[index] for index in np.abs(np.array(splits) - allocator.by_need(budget)).argsort())

    def _possible_cities(self, draws: int, noise_factor: float = 1) -> list[Figures]:
        if not any(it.deviations for it in self._estimates):
            return []
        return list(self._figures.possible(draws, self._seed, noise_factor))

    def _front_for(self, budget: float) -> Front:
        question = self._question
        in_dollars = question.poverty_line if question else self._estimates[0].need is not None
        need = self._figures.need.values if in_dollars else None
        return Front(self._figures.allocator(self._bounds, budget), budget, need)

    def _without_parity(self, bounds: Bounds) -> Floats:
        allocator, budget = self._figures.allocator(bounds, self._terms.budget), self._terms.budget
        return allocator.grants_in_cents(budget, allocator.by_need(budget))

    def _communities(self, spread: Spread) -> tuple[Grant, ...]:
        terms, figures, bounds, count = self._terms, self._figures, self._bounds, len(self._names)
        margin = figures.margin()
        by_rule = self._without_parity(Bounds(np.zeros(count), np.full(count, np.inf)))
        by_factor: list[dict[str, float]] = [{}] * count
        if names := [it.name for it in terms.factors]:
            dollars = (figures.shares() * terms.budget).T.round(2).tolist()
            by_factor = [dict(zip(names, own, strict=True)) for own in dollars]
        columns: dict[str, Sequence[object]] = {
            "disadvantaged": self._classes,
            "class_uncertain": (
                figures.by_majority & (np.abs(margin.values) < REACH * margin.deviation)
            ).tolist(),
            "grant": self._grants.tolist(),
            "grant_by_rule": by_rule.tolist(),
            "grant_before_floors": self._without_parity(replace(bounds, floors=np.zeros(count))).tolist(),
            "grant_by_need": self._allocator.grants_in_cents(
                terms.budget, self._allocator.by_need(terms.budget)
            ).tolist(),
            "by_factor": by_factor,
            "floor": bounds.floors_within(terms.budget).tolist(),
            "cap": _or_none(bounds.caps),
            "last_year": _or_none(by_community(self._names, terms.last_year, math.nan, "last year's grants")),
            "released_population": [
                None if it is own or not self._question else it.population
                for it, own in zip(self._released, self._estimates, strict=True)
            ],
            "need_interval": [None] * count
            if self._estimates[0].need is None
            else figures.need_intervals().tolist(),
            "grant_interval": spread.intervals(),
            "misplaced": spread.errors().round(2).tolist(),
            "rests_on_noise": (figures.rests_on_noise() & (by_rule > 0)).tolist(),
        }
        # An estimate from a stored plan is a whole grant, whose own fields are replaced here.
        return tuple(
            Grant.model_validate(vars(it) | dict(zip(columns, own, strict=True)))
            for it, own in zip(self._estimates, zip(*columns.values(), strict=True), strict=True)
        )


def _or_none(amounts: Floats) -> list[float | None]:
    return [amount if math.isfinite(amount) else None for amount in amounts.tolist()]


def _with_populations(
    estimates: Sequence[Estimate], terms: Terms, question: Question | None
) -> list[Estimate]:
    """Put the city's populations in place of estimated ones. No noisy count or need may then pass them."""
    changed = list(estimates)
    places = indices_of([it.name for it in estimates], terms.populations, "populations")
    for index, population in zip(places, terms.populations.values(), strict=True):
        own = estimates[index]
        fields: dict[str, object] = {"population": population}
        if question and own.deviations:
            fields |= {
                "need": own.need and min(own.need, round(population * question.line, 2)),
                "counts": {name: min(count, population) for name, count in own.counts.items()},
            }
        changed[index] = own.model_copy(update=fields)
    return changed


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


def _require_residents(figures: Figures) -> None:
    """Refuse to divide by shares of a count that is exactly zero."""
    for factor, count in zip(figures.terms.formula, figures.factors(), strict=True):
        is_empty = not (count.values.any() or count.deviation.any())
        if figures.terms.rule == "shares" and factor.weight and is_empty:
            raise InputError(
                f"The factor {factor.name!r} counts nobody in any community, so it cannot divide its part of "
                "the budget. Check its conditions, or give it a weight of 0."
            )


def _require_gap(allocator: Allocator, terms: Terms, split: float) -> None:
    if allocator.has_parity and terms.max_gap_per_resident is not None:
        least = allocator.excess(allocator.gap(terms.budget, split))
        if least > terms.max_gap_per_resident + 1e-6:
            limit = (
                "go only where the formula counts someone" if terms.rule == "shares" else "never pass need"
            )
            raise InputError(
                f"No allocation of this budget keeps the gap to ${terms.max_gap_per_resident:,.2f}, "
                f"because grants keep to their floors and caps and {limit}. "
                f"The least possible is --max-gap-per-resident {whole_cents_up(least):.2f}"
            )
