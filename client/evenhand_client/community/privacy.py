"""The one step that reads residents: a group-by-income table with OpenDP's noise on it.

The unit of privacy is one row, added or removed. Everything that leaves a community is computed from
the noisy table alone, so it is ε-differentially private too.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_laplace
from opendp.metrics import l1_distance
from opendp.mod import Measurement, enable_features

from evenhand_client.community.residents import UNKNOWN_GROUP, Residents
from evenhand_core.planning.grid import Floats, knots
from evenhand_core.planning.job import Question

SENSITIVITY = 2**24
"""A row at the weight cap adds this many whole units to the table, and no row adds more.

Whole units keep rounding from ever adding to the sensitivity.
"""


@dataclass(frozen=True)
class ReleasedTable:
    """What a ledger keeps of a release, and all that a generator is trained on."""

    counts: Floats
    """Residents by group and knot, and last those with no income figure. Noise may make a count negative."""
    knots: Floats

    def projected(self) -> Floats:
        """The nearest counts that are not negative and have the same total, which is at least 1."""
        total = float(self.counts.sum())
        if total > 0 and self.counts.min() >= 0:
            return self.counts
        return project_to_simplex(self.counts.ravel(), max(total, 1.0)).reshape(self.counts.shape)


def count_units(residents: Residents, question: Question, weight_cap: float) -> NDArray[np.int64]:
    """Make the exact table, splitting each row between its two nearest knots so as to keep its income."""
    grid, groups = knots(question), len(question.group_names)
    units = np.rint(np.minimum(residents.weight / weight_cap, 1) * SENSITIVITY)
    position = np.interp(residents.income, grid, np.arange(len(grid)))
    position = np.where(np.isnan(position), len(grid), position)
    lower = position.astype(np.intp)
    upper_units = np.rint(units * (position - lower))

    table = np.zeros((groups + 1, len(grid) + 2), dtype=np.int64)
    np.add.at(table, (residents.group, lower), (units - upper_units).astype(np.int64))
    np.add.at(table, (residents.group, lower + 1), upper_units.astype(np.int64))
    # Half of a row of unknown group goes to each side, so that it cannot tip the majority.
    half = table[UNKNOWN_GROUP] // 2
    table[0] += half
    table[groups - 1] += table[UNKNOWN_GROUP] - half
    return table[:-1, :-1]


def laplace_mechanism(epsilon: float) -> Measurement:
    """OpenDP's exact discrete Laplace mechanism. It takes its randomness from the system and has no seed."""
    enable_features("contrib")
    space = vector_domain(atom_domain(T="i64")), l1_distance(T="i64")
    return make_laplace(*space, scale=float(np.nextafter(SENSITIVITY / epsilon, np.inf)))


def release_table(residents: Residents, question: Question) -> ReleasedTable:
    """Count the residents, and add noise unless the question says `no_privacy`. This is what spends ε."""
    cap = question.max_weight or (float(residents.weight.max()) if question.no_privacy else 1.0)
    units = count_units(residents, question, cap)
    if not question.no_privacy:
        units = np.reshape(laplace_mechanism(question.epsilon)(units.ravel().tolist()), units.shape)
    return ReleasedTable(np.ascontiguousarray(units * (cap / SENSITIVITY)), knots(question))


def project_to_simplex(values: Floats, total: float) -> Floats:
    """The nearest non-negative vector that adds up to `total`. Merely clipping would inflate empty cells."""
    descending = np.sort(values)[::-1]
    cuts = (np.cumsum(descending) - total) / np.arange(1, len(values) + 1)
    return np.maximum(values - float(cuts[descending > cuts][-1]), 0)
