"""Adam (Kingma and Ba), for the sites and communities, which do without torch."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


class Adam:
    """Moves `weights` in place. Its averages are kept as decaying sums, to pass over them less often."""

    def __init__(self, weights: Floats, momentum: float, memory: float, floor: float) -> None:
        """Gradients much smaller than `floor` move a weight little, where others all move it alike."""
        self._weights, self._momentum, self._memory, self._floor = weights, momentum, memory, floor
        self._slopes, self._squares, self._steps = np.zeros_like(weights), np.zeros_like(weights), 0

    def step(self, gradient: Floats, rate: Floats | float) -> None:
        """Take one step downhill. It overwrites `gradient`."""
        self._steps += 1
        self._slopes *= self._momentum
        self._slopes += gradient
        self._squares *= self._memory
        self._squares += np.square(gradient, out=gradient)
        move = np.sqrt(self._squares, out=gradient)
        move += self._floor / (1 - self._memory) ** 0.5
        np.divide(self._slopes, move, out=move)
        move *= rate * (self._total(self._memory) ** 0.5 / self._total(self._momentum))
        self._weights -= move

    def _total(self, decay: float) -> float:
        """Return the total weight of the terms in a decaying sum."""
        return (1 - decay**self._steps) / (1 - decay)
