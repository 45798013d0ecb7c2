"""The public income grid, and the size of the noise on it.

A community's *table* has one row per group and one column per knot, then a last column for residents
with no income figure. Incomes are in units of the poverty line, so a knot at 1 makes need a linear
function of the table.
"""

import numpy as np
from numpy.typing import NDArray

from evenhand_core.planning.job import Question

Floats = NDArray[np.float64]

TOP_INCOME = 30.0

# Each cell gets its own noise, so a private table has few knots, and fewest where they add to need.
_PRIVATE_KNOTS = np.array([0, 1 / 3, 2 / 3, 1, 4 / 3, 1.8, 2.4, 3.3, 5, 8, 14, TOP_INCOME])
_EXACT_KNOTS = np.concatenate([np.arange(120) / 30, np.geomspace(4, TOP_INCOME, 30)])


def knots(question: Question) -> Floats:
    return _EXACT_KNOTS if question.no_privacy else _PRIVATE_KNOTS


def shortfalls(question: Question) -> Floats:
    """The need, in dollars, of one resident in each column of the table."""
    return np.append(np.maximum(1 - knots(question), 0) * question.line, 0)


def noise_scale(question: Question) -> float:
    """The scale of the Laplace noise on each cell, in residents."""
    return 0.0 if question.no_privacy else (question.max_weight or 1.0) / question.epsilon
