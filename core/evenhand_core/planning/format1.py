"""Generators of format 1, which plans and ledgers of the first release hold.

One is a perceptron from a latent number and a one-hot group to `log1p(3 · income / line)`. It was fitted to
a table with Laplace noise on each of 13 cells a group, of which three added to need.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from evenhand_core.planning.noisy import Floats, Noisy
from evenhand_core.planning.question import Question
from evenhand_core.planning.variables import income_edges

_SAMPLES = 4096
_TOP_INCOME = 30.0
_CELLS = 13
_SHORTFALLS = np.array([1, 2 / 3, 1 / 3])


def format_1_shapes(question: Question) -> dict[str, list[int]]:
    """The shape of each tensor. `residents` has those with an income figure and those without, by group."""
    groups = len(question.group_names)
    shapes = {"version": [1], "residents": [groups, 2]}
    for index, (inputs, outputs) in enumerate(pairwise((1 + groups, 32, 32, 1))):
        shapes |= {f"weight{index}": [inputs, outputs], f"bias{index}": [outputs]}
    return shapes


def format_1_totals(tensors: Mapping[str, Floats], question: Question) -> dict[str, Noisy]:
    """Work out the totals that a generator of today carries, to the cent of what format 1 estimated."""
    residents, incomes, edges = tensors["residents"], _incomes(tensors), income_edges(question)
    bands = np.array([np.bincount(np.digitize(row, edges), minlength=len(edges) + 1) for row in incomes])
    table = np.column_stack([residents[:, :1] * bands / _SAMPLES, residents[:, 1]])
    cell = 0 if question.no_privacy else 2**0.5 * (question.max_weight or 1) / question.epsilon
    sampling = residents.sum() / _SAMPLES / 12**0.5
    need_noise = np.hypot(cell * np.sqrt(len(table) * np.square(_SHORTFALLS).sum()), sampling)
    return {
        "population": Noisy(residents.sum(), cell * np.sqrt(len(table) * _CELLS)),
        "need": Noisy(residents[:, 0] @ np.maximum(1 - incomes, 0).mean(axis=1), need_noise),
        "counts": Noisy(np.zeros(0), np.zeros(0)),
        "table": Noisy(table, np.full(table.shape, cell * np.sqrt(_CELLS / table.shape[1]))),
    }


def _incomes(tensors: Mapping[str, Floats]) -> Floats:
    """Generate incomes in poverty lines, of shape (groups, samples), from a stratified logistic latent."""
    rank = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    first = tensors["weight0"]
    values = (np.log(rank / (1 - rank)) / 2)[:, None] * first[0] + (first[1:, None] + tensors["bias0"])
    for layer in (1, 2):
        values = np.maximum(values, 0) @ tensors[f"weight{layer}"] + tensors[f"bias{layer}"]
    incomes: Floats = np.expm1(np.clip(values[..., 0], 0, np.log1p(3 * _TOP_INCOME))) / 3
    return incomes
