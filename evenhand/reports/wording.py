"""Figures in the form that pages show them. A figure with no rows behind it is "undefined", never 0."""

import math
from collections.abc import Callable

UNDEFINED = "undefined"


def _shown(value: float | None, form: Callable[[float], str]) -> str:
    if value is None or math.isnan(value):
        return UNDEFINED
    text = form(abs(value))
    return f"−{text}" if value < 0 and text != form(0) else text


def count(value: float | None) -> str:
    return _shown(value, "{:,.0f}".format)


def counted(number: float, noun: str) -> str:
    """Write a count with a regular noun, as in "1 model" and "2 models"."""
    return f"{count(number)} {noun}{'s' * (round(number) != 1)}"


def decimal(value: float | None, digits: int = 3) -> str:
    return _shown(value, lambda size: f"{size:,.{digits}f}")


def percent(value: float | None, digits: int = 1) -> str:
    return _shown(value, lambda size: f"{size:.{digits}%}")


def points(value: float | None) -> str:
    """A difference between rates, in percentage points."""
    return _shown(value, lambda size: f"{100 * size:.1f} points")


def shown_difference(first: float, second: float) -> float:
    """Subtract two rates as `percent` shows them, so that the figures on a page agree with each other."""
    return round((float(f"{100 * first:.1f}") - float(f"{100 * second:.1f}")) / 100, 3)


def dollars(value: float | None, digits: int = 0) -> str:
    return _shown(value, lambda size: f"${size:,.{digits}f}")


def times_as_likely(epsilon: float) -> str:
    """Write e to the power ε: the most by which one person can multiply the chance of any outcome."""
    return f"{math.exp(min(epsilon, 700)):.3g}"


def short(value: float | None) -> str:
    """For an axis: 0.25, 40, 12k, 1.5M."""

    def form(size: float) -> str:
        for unit, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
            if size >= unit:
                return f"{size / unit:.4g}{suffix}"
        return f"{size:.4g}"

    return _shown(value, form)


def short_dollars(value: float | None) -> str:
    return _shown(value, lambda size: f"${short(size)}")


def short_percent(value: float | None) -> str:
    return _shown(value, lambda size: f"{100 * size:.4g}%")
