"""A plan's `report.html`. It shows only what the planner knows."""

import math
from collections.abc import Sequence

from markupsafe import Markup

from evenhand.reports import plan_words, wording
from evenhand.reports.charts import Axis, Bar, Colour, Point, Series, bars, plot
from evenhand.reports.page import render
from evenhand_planner.result import Grant, Plan

_LISTED = 500
_CHARTED = 40
_GAP = Axis("Gap: dollars more per resident in advantaged communities", wording.short_dollars, include=[0])


def plan_page(plan: Plan) -> str:
    largest = sorted(range(len(plan.communities)), key=lambda index: -plan.communities[index].need)
    charted = [plan.communities[index] for index in largest[:_CHARTED]]
    gaps = [abs((point.gap or 0) - (plan.chosen.gap or 0)) for point in plan.front]
    return render(
        "plan.html",
        plan=plan,
        words=plan_words,
        need=wording.short_dollars(sum(it.need for it in plan.communities)),
        listed=[plan.communities[index] for index in largest[:_LISTED]],
        charted=largest[:_CHARTED],
        choice=str(gaps.index(min(gaps))),
        grants=bars(
            [(it.name, [Bar(it.grant, it.grant_interval, _colour(it))]) for it in charted], wording.dollars
        ),
        scatter=_grants_against_need([plan.communities[index] for index in largest[:_LISTED]]),
        front=_front(plan),
        budgets=_budgets(plan),
        limits=[f"{math.ceil(round(abs(point.gap or 0) * 100, 4)) / 100:.2f}" for point in plan.front],
    )


def _colour(community: Grant) -> Colour:
    return "second" if community.disadvantaged else "main"


def _grants_against_need(communities: Sequence[Grant]) -> Markup:
    series = [
        Series(
            name,
            [
                Point(
                    it.need,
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
        Point(it.gap or 0, it.unmet, f"Gap {wording.dollars(it.gap, 2)}", choice=str(index))
        for index, it in enumerate(plan.front)
    ]
    gap = Axis(_GAP.title, _GAP.form, _GAP.include, mark=(plan.chosen.gap or 0, "This plan"))
    unmet = Axis("Unmet need", wording.short_percent)
    return plot([Series("Front", points, line=True)], gap, unmet, "Unmet need against the gap")


def _budgets(plan: Plan) -> Markup:
    unmet = Axis("Unmet need", wording.short_percent)
    if all(len(front.points) == 1 for front in plan.budget_fronts):
        points = [
            Point(it.budget, it.points[0].unmet, wording.dollars(it.budget)) for it in plan.budget_fronts
        ]
        budget = Axis("Budget", wording.short_dollars, mark=(plan.terms.budget, "This plan"))
        return plot([Series("Budgets", points, line=True)], budget, unmet, "Unmet need against the budget")
    series = []
    for front in plan.budget_fronts:
        own, smaller = front.budget == plan.terms.budget, front.budget < plan.terms.budget
        colour: Colour = "main" if own else "second" if smaller else "third"
        name = wording.short_dollars(front.budget)
        points = [Point(it.gap or 0, it.unmet, name) for it in front.points]
        series += [Series(name, points, colour, dots=False, line=True), Series("", points[:1], colour)]
    return plot(series, _GAP, unmet, "The front for each budget")
