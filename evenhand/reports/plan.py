"""A plan's `report.html`. It shows only what the planner knows."""

from collections.abc import Sequence
from itertools import cycle

from markupsafe import Markup

from evenhand.reports import plan_findings, plan_words, wording
from evenhand.reports.charts import Axis, Bar, Colour, Point, Series, bars, plot
from evenhand.reports.page import render
from evenhand.reports.plan_settings import settings
from evenhand_core.planning.job import MAX_COMMUNITIES
from evenhand_planner.noise_limit import share_up
from evenhand_planner.result import Grant, Plan, Stop

_CHARTED = 40
_OWN_BUDGET: tuple[Colour, str] = ("main", "none")
_OTHER_BUDGETS: list[tuple[Colour, str]] = [
    ("second", "8 4"),
    ("third", "2 3"),
    ("fourth", "10 3 2 3"),
    ("muted", "4 4"),
]
_GAP = Axis("Gap: dollars more per resident in advantaged communities", wording.short_dollars, include=[0])
_MISS = Axis("Miss index: how far grants are from their targets", wording.short_percent)


def plan_page(plan: Plan) -> str:
    largest = sorted(range(len(plan.communities)), key=lambda index: -plan.communities[index].grant)
    listed = [plan.communities[index] for index in largest[:MAX_COMMUNITIES]]
    return render(
        "plan.html",
        plan=plan,
        words=plan_words,
        findings=plan_findings,
        settings=settings(plan),
        listed=listed,
        order=largest,
        charted=min(len(listed), _CHARTED),
        choice=str([it.limit for it in plan.front].index(None)),
        choices=range(len(plan.front)),
        grants=bars(
            [(it.name, [Bar(it.grant, it.grant_interval, _colour(it))]) for it in listed[:_CHARTED]],
            wording.dollars,
        ),
        scatter=_grants_against_need(listed) if plan.chosen.unmet is not None else "",
        front=_front(plan),
        budgets=_budgets(plan),
        options=[_options_for(plan, stop) for stop in plan.front],
    )


def _options_for(plan: Plan, stop: Stop) -> str:
    """Write the options with which `allocate` turns this plan into a stop of its front."""
    options = [] if stop.limit is None else [f"--max-gap-per-resident {stop.limit:.2f}"]
    if stop.misplaced > plan.terms.max_misplaced:
        options.append(f"--max-misplaced {share_up(stop.misplaced):g}")
    return " ".join(options)


def _colour(community: Grant) -> Colour:
    return "second" if community.disadvantaged else "main"


def _grants_against_need(communities: Sequence[Grant]) -> Markup:
    series = [
        Series(
            name,
            [
                Point(
                    it.need or 0,
                    it.grant,
                    f"{it.name}: {wording.dollars(it.grant)}",
                    it.need_interval,
                    it.grant_interval,
                )
                for it in communities
                if it.disadvantaged is side
            ],
            "second" if side else "main",
        )
        for side, name in ((True, "Disadvantaged"), (False, "Advantaged"), (None, ""))
    ]
    need, grant = (Axis(title, wording.short_dollars, include=[0]) for title in ("Need", "Grant"))
    return plot(series, need, grant, "Each community's grant against its need")


def _front(plan: Plan) -> Markup:
    points = [
        Point(
            it.gap or 0,
            it.miss_index,
            f"A gap of {wording.dollars(it.gap, 2)} per resident",
            choice=str(index),
        )
        for index, it in enumerate(plan.front)
    ]
    gap = Axis(_GAP.title, _GAP.form, _GAP.include, mark=(plan.chosen.gap or 0, "This plan"))
    return plot([Series("Front", points, line=True)], gap, _MISS, "The miss index against the gap")


def _budgets(plan: Plan) -> Markup:
    """Draw each budget's front, or unmet need by budget if parity has nothing to trade."""
    if plan.terms.rule == "shares":  # Its targets grow with the budget, so its fronts do not compare.
        return Markup()
    if all(len(front.points) == 1 for front in plan.budget_fronts):
        points = [
            Point(it.budget, it.points[0].unmet or 0, wording.dollars(it.budget)) for it in plan.budget_fronts
        ]
        budget = Axis("Budget", wording.short_dollars, mark=(plan.terms.budget, "This plan"))
        unmet = Axis("Unmet need", wording.short_percent)
        return plot([Series("Budgets", points, line=True)], budget, unmet, "Unmet need against the budget")
    series = []
    styles = cycle(_OTHER_BUDGETS)
    for front in plan.budget_fronts:
        colour, dashes = _OWN_BUDGET if front.budget == plan.terms.budget else next(styles)
        name = wording.short_dollars(front.budget)
        points = [Point(it.gap or 0, it.miss_index, name) for it in front.points]
        series += [
            Series(name, points[::-1], colour, dots=False, line=True, dashes=dashes, is_labelled=True),
            Series("", points[:1], colour),
        ]
    return plot(series, _GAP, _MISS, "The front for each budget")
