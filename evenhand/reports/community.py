"""A community's own page: its real residents against its generator's. It never leaves the community."""

from evenhand.reports import wording
from evenhand.reports.charts import Axis, Bar, Point, Series, bars, plot
from evenhand.reports.page import render
from evenhand_client.community.comparison import BINS, TOP, Comparison


def community_page(comparison: Comparison) -> str:
    question, real, generated = comparison.question, comparison.real, comparison.generated
    width = TOP * question.line / BINS

    def steps(shares: tuple[float, ...]) -> list[Point]:
        return [Point((index + end) * width, share) for index, share in enumerate(shares) for end in (0, 1)]

    income = "Income per person, on the scale of one who lives alone" if question.household_size else "Income"
    incomes = plot(
        [
            Series("Real", steps(real.incomes), "main", dots=False, line=True),
            Series("Generated", steps(generated.incomes), "second", dots=False, line=True),
        ],
        Axis(income, wording.short_dollars, mark=(question.line, "Poverty line")),
        Axis("Share of residents with an income figure", wording.short_percent, include=[0]),
        "Real and generated incomes",
    )
    shares = zip(question.group_names, real.groups, generated.groups, strict=True)
    groups = bars(
        [(name, [Bar(own), Bar(made, colour="second")]) for name, own, made in shares],
        wording.percent,
        [("Real", "main"), ("Generated", "second")],
    )
    return render("community.html", it=comparison, incomes=incomes, groups=groups, bins=BINS)
