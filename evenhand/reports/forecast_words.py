"""A forecast in plain words."""

from typing import TYPE_CHECKING

from evenhand.reports.plan_findings import cautions
from evenhand.reports.plan_words import small_share
from evenhand.reports.wording import count, dollars, percent
from evenhand_core.planning.formula import NEED
from evenhand_core.tables import fold

if TYPE_CHECKING:
    from evenhand.planning import Forecast


def forecast_lines(forecast: "Forecast") -> list[str]:
    lines = [f"This is a forecast, and nothing was spent. The plan would spend ε = {forecast.epsilon:g}."]
    for name, reach in forecast.noise.items():
        amount = f"{count(reach)} residents"
        if fold(name) == NEED:
            amount = dollars(reach) if forecast.need_in_dollars else f"{count(reach)} poverty lines"
        lines.append(f"95 times in 100, noise moves a community's {name} by less than {amount}.")
    if not (plan := forecast.result):
        return [*lines, "With the residents' files, the forecast also shows what that does to each grant."]
    verdict = "past" if forecast.cures else "within"
    lines.append(
        f"Noise is expected to misplace {small_share(plan.misplaced)} of the budget, which is {verdict} the "
        f"limit of {percent(plan.terms.max_misplaced)}."
    )
    if plan.question and plan.question.max_weight:
        lines.append(
            f"The cap on weights misplaces {small_share(forecast.misplaced_by_cap)}. A higher cap lowers "
            "that, and adds noise."
        )
    lines += cautions(plan)
    if forecast.cures:
        lines += ["No plan would be issued. Any of these may cure it:", *(f"- {it}" for it in forecast.cures)]
    return [*lines, "These figures come from the exact rows, so share them only as you would the records."]
