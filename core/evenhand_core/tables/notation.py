"""Quantities that people write in two ways: 1,234 as a number, or 01/02/2024 as a date."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand_core.tables.arrays import Arrow

Readings = dict[str, float]
"""A cell's value under each convention that can read it; empty if none can."""


@dataclass(frozen=True)
class Notation:
    noun: str
    read: Callable[[str], Readings]
    """Reads any one folded cell."""
    read_plain: Callable[[Arrow], tuple[NDArray[np.float64], set[str]]]
    """Reads the commonest forms in bulk and leaves NaN for the rest. Adds the conventions proved."""
    example: str
    choices: str
    """The two conventions in words."""
    options: Mapping[str, str]
    """Each convention, the usual one first, with the option that states it."""

    @property
    def remedy(self) -> str:
        return " or ".join(self.options.values())
