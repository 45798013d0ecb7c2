"""Counts that carry privacy noise, and how several measurements of them add up."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Noisy:
    """Unbiased counts, which may be negative, with the standard deviation of each one's noise."""

    values: Floats
    deviation: Floats

    def __getitem__(self, cells: int | slice | tuple[slice, ...]) -> "Noisy":
        return Noisy(self.values[cells], self.deviation[cells])

    def reshape(self, *shape: int) -> "Noisy":
        return Noisy(self.values.reshape(shape), self.deviation.reshape(shape))

    def times(self, factor: Floats | float) -> "Noisy":
        return Noisy(self.values * factor, self.deviation * np.abs(factor))

    def sum(self, axis: int | None = None) -> "Noisy":
        """Add up cells whose noise is independent."""
        return Noisy(self.values.sum(axis), np.sqrt(np.square(self.deviation).sum(axis)))

    def stacked(self) -> Floats:
        """Give one array for storing, with the values first."""
        return np.stack([self.values, self.deviation])

    @classmethod
    def unstacked(cls, stored: Floats) -> Self:
        return cls(stored[0], stored[1])


def average(measurements: Iterable[Noisy]) -> Noisy:
    """Combine independent measurements of the same counts, trusting each by its inverse variance."""
    values, deviations = np.stack([it.stacked() for it in measurements], axis=1)
    if not deviations.all():  # Exact measurements agree.
        return Noisy(values[0], deviations[0])
    precision = (deviations**-2).sum(axis=0)
    return Noisy((values / deviations**2).sum(axis=0) / precision, precision**-0.5)


def merge(releases: Iterable[Mapping[str, Noisy]]) -> dict[str, Noisy]:
    """Gather the measurements of several releases, and average those that have the same name."""
    by_name: dict[str, list[Noisy]] = {}
    for release in releases:
        for name, measurement in release.items():
            by_name.setdefault(name, []).append(measurement)
    return {name: average(by_name[name]) for name in sorted(by_name)}
