"""From a generator to a community's population, need, counts and groups, and the error in each."""

import math
from collections.abc import Sequence

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.planning.conditions import spelling_of
from evenhand_core.planning.fields import MAX_DOLLARS, MAX_POPULATION
from evenhand_core.planning.formula import Factor
from evenhand_core.planning.generator import Generator
from evenhand_core.planning.noisy import Noisy
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms
from evenhand_core.planning.variables import income_edges
from evenhand_planner.answers import generated_count, generated_need
from evenhand_planner.result import Deviations, Estimate


def estimate(
    name: str, generator: Generator, question: Question, terms: Terms, poverty_line: float | None = None
) -> Estimate:
    """Read a generator's totals, and ask its network for a factor or a line that they do not have."""
    population, table = generator.totals["population"], generator.totals["table"]
    need = generated_need(generator, question, poverty_line) if poverty_line else generator.totals["need"]
    need = need.times(question.line)
    counts = {it.name: _count(generator, question, it) for it in terms.factors if it.where}
    nobody = Noisy(np.zeros(0), np.zeros(0))
    groups = table.sum(axis=1) if question.group_rules else nobody
    poor_bands = int((income_edges(question) <= 1).sum())
    poor = table[:, :poor_bands].sum(axis=1) if question.group_rules and question.income_column else nobody
    deviations = Deviations(
        population=float(population.deviation),
        need=float(need.deviation),
        counts={factor: float(count.deviation) for factor, count in counts.items()},
        groups=groups.deviation.tolist(),
        poor=poor.deviation.tolist(),
    )
    is_exact = (
        question.no_privacy and not poverty_line and all(is_measured(it, question) for it in terms.factors)
    )
    own_need = min(_figure(need, 2 if question.poverty_line else 6), MAX_DOLLARS)
    return Estimate(
        name=name,
        population=min(max(_figure(population, 0 if deviations.population else 6), 1), MAX_POPULATION),
        need=own_need if question.income_column else None,
        advantaged_share=_advantaged_share(groups) if question.group_rules else None,
        counts={factor: _figure(count, 6) for factor, count in counts.items()},
        groups=np.maximum(groups.values, 0).round(6).tolist(),
        poor=np.maximum(poor.values, 0).round(6).tolist(),
        deviations=None if is_exact else deviations,
        epsilon=generator.epsilon,
        effective_epsilon=generator.effective_epsilon,
        generator_sha256=generator.sha256,
    )


def is_measured(factor: Factor, question: Question) -> bool:
    """Whether communities counted a factor themselves, so that no network has to."""
    return not factor.where or spelling_of(factor.where) in map(spelling_of, question.counts)


def _count(generator: Generator, question: Question, factor: Factor) -> Noisy:
    if not is_measured(factor, question):
        return generated_count(generator, question, factor)
    place = list(map(spelling_of, question.counts)).index(spelling_of(factor.where))
    return generator.totals["counts"][place]


def _advantaged_share(groups: Noisy) -> float:
    sizes = np.maximum(groups.values, 0)
    return round(float(sizes[0] / sizes.sum()), 6) if sizes.any() else 0.5


def _figure(total: Noisy, decimals: int) -> float:
    return round(max(float(total.values), 0.0), decimals)


def require_advantaged(estimates: Sequence[Estimate], question: Question) -> None:
    """Catch a mistyped group. No community may say that it lacks a value, so only the totals can show it."""
    if not question.group_rules:
        return
    advantaged, population = sum(it.groups[0] for it in estimates), sum(it.population for it in estimates)
    # An empty group shows the positive part of its noise: a mean below half a deviation.
    deviations = [it.deviations.groups[0] for it in estimates if it.deviations]
    from_noise = sum(deviations) / 2 + 3 * math.hypot(*deviations)
    if advantaged <= from_noise < population / 4:
        raise InputError(
            f"No more residents are in the group {question.group_names[0]!r} than noise alone would give. "
            "Check the spelling: `evenhand check` shows a community its own values. If it is right, add "
            "allow_no_advantaged = true to the job, which spends no more privacy."
        )
