"""Charts as inline SVG and HTML. Places are percentages, so any width fits and text keeps its size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup

from evenhand.reports import wording
from evenhand.reports.page import render

Interval = tuple[float, float]
Form = Callable[[float], str]
Colour = Literal["main", "second", "third", "fourth", "muted"]


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: str = ""
    """Shown on hover, and read out by screen readers."""
    x_interval: Interval | None = None
    y_interval: Interval | None = None
    choice: str | None = None
    """Choosing the point shows the elements whose `data-shown-for` is this."""


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    colour: Colour = "main"
    dots: bool = True
    line: bool = False
    dashes: str = "none"
    """As SVG's stroke-dasharray, so that lines differ by more than colour."""
    is_labelled: bool = False
    """Whether its name stands at the end of its line, and not in the legend."""


@dataclass(frozen=True)
class Axis:
    title: str
    form: Form = wording.short
    include: Sequence[float] = ()
    """Values to keep in view, such as 0."""
    mark: tuple[float, str] | None = None
    """A value to draw a dashed line at, and its name."""
    whole: bool = False
    """Put ticks on whole numbers only."""
    most_ticks: int = 5
    """About how many steps there may be between the first tick and the last."""


@dataclass(frozen=True)
class Bar:
    value: float
    interval: Interval | None = None
    colour: Colour = "main"


class Scale:
    """Round ticks that span some values, and each value's place between the first and the last."""

    def __init__(self, axis: Axis, values: Sequence[float]) -> None:
        seen = [*filter(math.isfinite, values), *axis.include, *(axis.mark[:1] if axis.mark else ())] or [0.0]
        low, high = min(seen), max(seen)
        if math.isclose(low, high, abs_tol=1e-12):
            high = low + (abs(low) / 10 or 1)
        rough = max((high - low) / axis.most_ticks, 1 if axis.whole else 0)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(size * unit for size in (1, 2, 5, 10) if size * unit >= rough)
        self.axis = axis
        self.ticks = [
            index * step for index in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
        ]

    def across(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)

    def down(self, value: float) -> float:
        return round(100 - self.across(value), 2)


def plot(series: Sequence[Series], x: Axis, y: Axis, description: str) -> Markup:
    """Dots and lines with their intervals. Undefined points are left out."""
    drawn = [(one, [p for p in one.points if math.isfinite(p.x) and math.isfinite(p.y)]) for one in series]
    points = [point for _, kept in drawn for point in kept]
    xs = [value for point in points for value in (point.x, *(point.x_interval or ()))]
    ys = [value for point in points for value in (point.y, *(point.y_interval or ()))]
    return Markup(render("plot.html", series=drawn, x=Scale(x, xs), y=Scale(y, ys), description=description))


def bars(
    rows: Sequence[tuple[str, Sequence[Bar]]], form: Form, legend: Sequence[tuple[str, Colour]] = ()
) -> Markup:
    """Horizontal bars from zero, one or more for each named row, each with its figure."""
    ends = [end for _, row in rows for bar in row for end in (bar.value, *(bar.interval or ()))]
    least, most = (extreme([0, *filter(math.isfinite, ends)]) for extreme in (min, max))

    def between(*values: float) -> str:
        """Place something between two values, as a style."""
        left, right = sorted(
            100 * (it - least) / (most - least or 1) if math.isfinite(it) else 0 for it in values
        )
        return f"left:{left:.2f}%;right:{100 - right:.2f}%"

    return Markup(render("bars.html", rows=rows, form=form, between=between, legend=legend))
