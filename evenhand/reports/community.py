"""A community's own page: its real residents against its generator's. It never leaves the community."""

from collections.abc import Sequence

from markupsafe import Markup

from evenhand.reports import wording
from evenhand.reports.charts import Axis, Bar, Point, Series, bars, plot
from evenhand.reports.page import render
from evenhand_client.community.comparison import BINS, TOP, Comparison
from evenhand_core.planning.conditions import describe
from evenhand_core.planning.variables import labels_of


def community_page(comparison: Comparison) -> str:
    question, real, generated = comparison.question, comparison.real, comparison.generated
    line, form = (question.line, wording.short_dollars) if question.income else (1, wording.short_percent)
    width = TOP * line / BINS

    def steps(shares: tuple[float, ...]) -> list[Point]:
        return [Point((index + end) * width, share) for index, share in enumerate(shares) for end in (0, 1)]

    income = "Income per person, on the scale of one who lives alone" if question.household_size else "Income"
    income = "Income as a share of the poverty line" if question.income_ratio else income
    incomes = plot(
        [
            Series("Real", steps(real.incomes), "main", dots=False, line=True),
            Series("Generated", steps(generated.incomes), "second", dots=False, line=True, dashes="6 3"),
        ],
        Axis(income, form, mark=(line, "Poverty line")),
        Axis("Share of residents with an income figure", wording.short_percent, include=[0]),
        "Real and generated incomes",
    )
    attributes = zip(question.attributes, real.attributes, generated.attributes, strict=True)
    return render(
        "community.html",
        it=comparison,
        incomes=incomes,
        groups=_side_by_side(question.group_names, real.groups, generated.groups),
        counts=list(zip(map(describe, question.counts), real.counts, generated.counts, strict=True)),
        attributes=[(it.column, _side_by_side(labels_of(it), own, made)) for it, own, made in attributes],
        bins=BINS,
        when=_when,
    )


def _side_by_side(names: Sequence[str], real: Sequence[float], generated: Sequence[float]) -> Markup:
    shares = zip(names, real, generated, strict=True)
    return bars(
        [(name, [Bar(own), Bar(made, colour="second")]) for name, own, made in shares],
        wording.percent,
        [("Real", "main"), ("Generated", "second")],
    )


def _when(time: str | None) -> str:
    """Write a ledger's time, which is in UTC, to the minute."""
    return f"{time[:10]} at {time[11:16]} UTC" if time else "an unknown date"
