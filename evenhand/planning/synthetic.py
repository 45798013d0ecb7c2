"""Synthetic residents, drawn from a plan's generators. No real resident is read and no privacy is spent."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from evenhand.planning.folder import GrantPlan, as_plan
from evenhand_core.errors import InputError
from evenhand_core.planning.conditions import describe, spelling_of
from evenhand_core.planning.generator import Network, read_generator
from evenhand_core.planning.question import Question
from evenhand_core.planning.variables import (
    COUNTS,
    FIRST_ATTRIBUTE,
    GROUP,
    INCOME,
    income_ranges,
    is_counted,
    labels_of,
    variables_of,
)
from evenhand_core.tables import fold
from evenhand_planner.result import Plan

if TYPE_CHECKING:
    from pandas import DataFrame

DEFAULT_MAX_ROWS = 50_000
MAX_ROWS = 200_000
_GOLDEN_STEP = (5**0.5 - 1) / 2

Batch = dict[str, NDArray[Any]]


def residents(plan: GrantPlan | Path | str, *, rows: int | None = None, seed: int = 0) -> "DataFrame":
    """Draw `rows` synthetic residents of each community: by default its population, up to 50,000.

    The column `weight` says how many residents a row stands for.
    """
    import pandas as pd

    return pd.concat(map(pd.DataFrame, resident_batches(as_plan(plan), rows, seed)), ignore_index=True)


def resident_batches(plan: GrantPlan, rows: int | None, seed: int) -> Iterator[Batch]:
    """Draw one community's residents at a time."""
    if not (question := plan.result.question):
        raise InputError("This plan came from a ready table, so it has no generators.")
    if rows is not None and not 0 < rows <= MAX_ROWS:
        raise InputError(f"Ask for 1 to {MAX_ROWS:,} rows of each community, not {rows:,}.")
    joint = [index for index, it in enumerate(variables_of(question)) if it.is_joint]
    random = np.random.default_rng(seed)
    for community, content in zip(plan.result.communities, plan.generators, strict=True):
        count = rows or min(max(round(community.population), 1), DEFAULT_MAX_ROWS)
        drawn = draw(read_generator(content, question, community.name).network, joint, count, random)
        batch: Batch = {
            "community": np.full(count, community.name, object),
            "weight": np.full(count, round(community.population / count, 6)),
        }
        for variable, categories in zip(joint, drawn, strict=True):
            for name, cells in _columns(plan.result, question, variable, categories, random).items():
                batch[f"{name} (generated)" if fold(name) in map(fold, batch) else name] = cells
        yield batch


def draw(
    network: Network, variables: Sequence[int], rows: int, random: np.random.Generator
) -> NDArray[np.intp]:
    """Draw categories, of shape (variables, rows), each variable given those before it.

    Rows that are alike so far get evenly spread random numbers, so the sample's tables are far closer to the
    network's than independent draws would leave them.
    """
    latents = np.tile(network.latent_shares.astype(np.float32), (rows, 1))
    drawn = np.zeros((len(variables), rows), np.intp)
    for index, variable in enumerate(variables):
        probabilities = network.probabilities[variable].astype(np.float32) + np.float32(1e-20)
        below = (latents @ probabilities).cumsum(axis=1)
        alike_together = np.lexsort(drawn[random.permutation(index + 1)])
        chance = np.empty(rows)
        chance[alike_together] = (np.arange(rows) * _GOLDEN_STEP + random.random()) % 1
        drawn[index] = (below[:, :-1] < chance[:, None] * below[:, -1:]).sum(axis=1)
        latents *= probabilities.T[drawn[index]]
        latents /= latents.sum(axis=1, keepdims=True)
    return drawn[:, random.permutation(rows)]


def _columns(
    plan: Plan, question: Question, variable: int, categories: NDArray[np.intp], random: np.random.Generator
) -> Batch:
    """Write a variable's categories as users' words, or an income band as an income within it."""
    name = variables_of(question)[variable].name
    if variable == INCOME:
        low, high = (np.append(ends, np.nan)[categories] for ends in income_ranges(question))
        incomes = (low + random.random(len(low)) * (high - low)) * (question.line if question.income else 100)
        return {name: np.floor(incomes)}
    if variable == COUNTS:
        names = {spelling_of(it.where): it.name for it in plan.terms.factors}
        return {
            names.get(spelling_of(where), describe(where)): members.astype(int)[categories]
            for where, members in zip(question.counts, is_counted(question), strict=True)
        }
    labels = (
        question.group_names
        if variable == GROUP
        else labels_of(question.attributes[variable - FIRST_ATTRIBUTE])
    )
    return {name: np.array(labels, object)[categories]}
