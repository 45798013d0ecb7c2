"""A kind of odd row that was read by a fixed rule, where the ordinary reader would have refused the file."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LEFT_OUT = "Such a row is left out."


@dataclass(frozen=True)
class Fault:
    """It counts rows exactly, so it is for the file's owner alone. Only `problem` may be logged."""

    rows: int
    first: int
    """The first such row's place in the file, from 1 for the row below the header."""
    problem: str
    """Completes "some rows have ...", and quotes no cell."""
    outcome: str
    """A sentence on what was done with them."""
    remedy: str


def faults_at(positions: NDArray[np.int64], problem: str, outcome: str, remedy: str) -> list[Fault]:
    """Describe the rows at `positions` as one fault, or as none if there are no such rows."""
    return [Fault(len(positions), int(positions[0]), problem, outcome, remedy)] if len(positions) else []
