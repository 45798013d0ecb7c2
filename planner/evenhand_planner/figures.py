"""A city's estimates as arrays, the targets that they set, and the other cities that noise could hide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evenhand_core.planning.noisy import Floats, Noisy
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms
from evenhand_planner.allocation import Allocator, City
from evenhand_planner.bounds import Bounds, indices_of
from evenhand_planner.result import Deviations, Estimate

REACH = np.log(20) / 2**0.5
"""The deviations on either side that hold 95% of Laplace noise, and a little more of a sum of such."""

CAP_ERROR = 0.02
"""The deviation, as a share of a count, that is allowed for what a cap on weights leaves out. No release
can afford to measure that. This fits a survey such as the ACS with a cap of three mean weights."""


@dataclass(frozen=True)
class Figures:
    """Each array has a row for each community."""

    terms: Terms
    population: Noisy
    need: Noisy
    counts: dict[str, Noisy]
    groups: Noisy
    poor: Noisy
    disadvantaged: NDArray[np.bool_]
    by_majority: bool
    """Whether `disadvantaged` comes from `groups`, and so can be wrong."""
    cap_error: float

    @classmethod
    def of(
        cls,
        estimates: Sequence[Estimate],
        terms: Terms,
        question: Question | None,
        classes: Sequence[bool | None],
    ) -> Self:
        first = estimates[0]
        exact = Deviations(
            population=0,
            need=0,
            counts=dict.fromkeys(first.counts, 0),
            groups=[0] * len(first.groups),
            poor=[0] * len(first.poor),
        )
        sides = estimates, [it.deviations or exact for it in estimates]

        def column(field: str) -> Noisy:
            values, deviation = (np.array([getattr(it, field) for it in side], float) for side in sides)
            return Noisy(np.nan_to_num(values), deviation)

        counts = {
            name: Noisy(*(np.array([it.counts[name] for it in side], float) for side in sides))
            for name in first.counts
        }
        population, need, groups, poor = map(column, ("population", "need", "groups", "poor"))
        population.deviation[indices_of([it.name for it in estimates], terms.populations, "populations")] = 0
        by_majority = bool(first.groups) and not terms.disadvantaged
        cap_error = CAP_ERROR if question and question.max_weight and not question.no_privacy else 0
        return cls(
            terms, population, need, counts, groups, poor, np.array(classes, bool), by_majority, cap_error
        )

    def factors(self) -> list[Noisy]:
        """Give what each factor of the formula counts."""
        return [
            self.need if it.is_need else self.counts.get(it.name, self.population)
            for it in self.terms.formula
        ]

    def shares(self) -> Floats:
        """Shape (factors, communities): the part of the budget that each factor sends to each community.

        Should noise leave a factor with nobody at all, its part goes by population.
        """
        counts = np.array([it.values if it.values.any() else self.population.values for it in self.factors()])
        return np.asarray(
            np.array(self.terms.formula_weights)[:, None] * counts / counts.sum(1, keepdims=True)
        )

    def allocator(self, bounds: Bounds, budget: float) -> Allocator:
        terms = self.terms
        target = budget * self.shares().sum(axis=0) if terms.rule == "shares" else self.need.values
        city = City(
            self.population.values, target, self.disadvantaged, bounds.floors_within(budget), bounds.caps
        )
        return Allocator(city, terms.rule, terms.two_sided)

    def margin(self) -> Noisy:
        """Advantaged residents minus the rest."""
        return self.groups.times(np.where(np.arange(self.groups.values.shape[1]), -1.0, 1)).sum(axis=1)

    def possible(self, draws: int, seed: int, noise_factor: float = 1) -> Iterator["Figures"]:
        """Draw cities that the noise could have hidden. Its size is public, so this costs no privacy."""
        random = np.random.default_rng(seed)

        def drawn(figure: Noisy, least: float = 0) -> Noisy:
            noise = random.laplace(0, self._error(figure, noise_factor) / 2**0.5)
            return Noisy(
                np.maximum(figure.values + noise, np.minimum(least, figure.values)), figure.deviation
            )

        for _ in range(draws):
            city = replace(
                self,
                population=drawn(self.population, least=1),
                need=drawn(self.need),
                groups=drawn(self.groups),
                poor=drawn(self.poor),
                counts={name: drawn(count) for name, count in self.counts.items()},
            )
            yield replace(city, disadvantaged=city.margin().values < 0) if self.by_majority else city

    def need_intervals(self) -> Floats:
        """Shape (communities, 2): the 95% interval of each need."""
        reach = np.outer(self._error(self.need), [-REACH, REACH])
        return np.maximum(self.need.values[:, None] + reach, 0).round(2)

    def rests_on_noise(self) -> NDArray[np.bool_]:
        """Mark those whose share comes mostly from counts that noise gives 1 in 1,000 empty communities."""
        doubtful = np.array([it.values < np.log(500) / 2**0.5 * it.deviation for it in self.factors()])
        shares = self.shares() * [it.values > 0 for it in self.factors()]
        return np.asarray((shares * doubtful).sum(axis=0) > shares.sum(axis=0) / 2)

    def _error(self, figure: Noisy, noise_factor: float = 1) -> Floats:
        """The deviation of a figure from its noise and the cap on weights. An exact figure has neither."""
        from_cap = self.cap_error * figure.values * (figure.deviation > 0)
        return np.asarray(np.hypot(noise_factor * figure.deviation, from_cap))
