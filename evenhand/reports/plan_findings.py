"""What a reader of a plan must not miss, for the terminal, the report and the workbook."""

from evenhand.reports import plan_words as words
from evenhand.reports.wording import count, dollars, percent
from evenhand_planner.estimates import is_measured
from evenhand_planner.figures import REACH
from evenhand_planner.result import Plan

_POPULATION_TOLERANCE = 0.15


def findings(plan: Plan) -> list[str]:
    return [*summary(plan), *cautions(plan)]


def summary(plan: Plan) -> list[str]:
    """The decision, and what shaped it."""
    funded = sum(it.grant > 0 for it in plan.communities)
    opening = f"{dollars(plan.spent, 2)} goes to {funded:,} of {words.communities(len(plan.communities))}."
    if plan.chosen.unmet is not None and (need := sum(it.need or 0 for it in plan.communities)):
        opening += f" Their need is {dollars(need)}, and {percent(plan.chosen.unmet)} of it stays unmet."
    steps = [words.rule(plan), caps(plan), floors(plan), parity(plan), by_group(plan)]
    return list(filter(None, [opening, *steps, noise(plan), least_budget(plan)]))


def cautions(plan: Plan) -> list[str]:
    terms, lines = plan.terms, []
    if plan.unspent:
        reached = "its cap" if terms.rule == "shares" else "its need or its cap"
        lines.append(f"{dollars(plan.unspent, 2)} is unspent, because every grant has reached {reached}.")
    if names := [it.name for it in plan.communities if it.rests_on_noise]:
        lines.append(
            f"Most of the grant to {words.listed(names)} rests on figures that noise alone could give, "
            "so little or nothing may be due there."
        )
    if names := [it.name for it in plan.communities if it.class_uncertain]:
        lines.append(
            f"The majority is within the noise in {words.listed(names)}, so the class may be wrong there."
        )
    lines += [*_empty_factors(plan), *_without_limits(plan), *_on_populations(plan), *_from_generators(plan)]
    if terms.factors and abs((total := sum(it.weight for it in terms.factors)) - 1) > 1e-6:
        lines.append(f"The factors' weights add up to {total:g}, so each counts as its share of that.")
    if plan.question and plan.question.no_privacy:
        lines.append(
            "The generators have no privacy protection. Share this plan only as you would the records."
        )
    return lines


def parity(plan: Plan) -> str:
    now, without, limit = plan.chosen.gap, plan.by_need.gap, plan.terms.max_gap_per_resident
    if now is None or without is None:
        first = plan.communities[0]
        cause = (
            "communities are not grouped"
            if first.disadvantaged is None
            else f"all communities are {words.side(first)}"
        )
        return f"Parity is undefined, because {cause}."
    if plan.parity == "moved":
        return (
            f"Parity moved {dollars(abs(plan.moved))} {'to' if plan.moved > 0 else 'away from'} "
            f"disadvantaged communities. They get {words.gap(now)} advantaged ones; "
            f"without parity they would get {words.gap(without)} those."
        )
    opening = "No parity limit was set"
    if plan.parity == "nothing-to-move":
        opening = (
            "The parity limit is met without moving any money"
            if limit is not None
            else "At this λ parity moves no money"
        )
    return f"{opening}: disadvantaged communities get {words.gap(now)} advantaged ones."


def by_group(plan: Plan) -> str:
    """Say what reaches a poor resident of each group, or any resident if incomes are not known."""
    poor = bool(plan.communities[0].poor)
    shares = [
        (it.name, it.per_poor_resident, it.per_poor_resident_interval)
        if poor
        else (it.name, it.per_resident, it.per_resident_interval)
        for it in plan.groups
    ]
    parts = [
        f"{dollars(amount, 2)}{f' ({words.between(interval, 2)})' * plan.has_noise} for {name}"
        for name, amount, interval in shares
        if amount is not None
    ]
    return f"Dollars per {'poor ' * poor}resident, by group: {'; '.join(parts)}." if parts else ""


def floors(plan: Plan) -> str:
    """Say what the floors are and what they cost, or nothing if there are none."""
    if not any(it.floor for it in plan.communities):
        return ""
    share = plan.terms.floor_share
    kind = f"Floors of at least {100 * share:.4g}% of last year's grant" if share else "Floors"
    raised = {
        it.name: gain
        for it in plan.communities
        if (gain := it.grant_by_need - it.grant_before_floors) >= 0.015
    }
    text = f"{kind} raise no grant: the rule already gives more."
    if raised:
        paid = sum(max(it.grant_before_floors - it.grant_by_need, 0) for it in plan.communities)
        source = f"The other communities pay {dollars(paid)} of that, and the rest would have been unspent"
        if paid < 0.5 or paid > sum(raised.values()) - 0.5:
            source = "That would have been unspent" if paid < 0.5 else "The other communities pay for that"
        text = f"{kind} add {dollars(sum(raised.values()))} to {words.listed(list(raised))}. {source}."
    if plan.floors_kept < 1:
        text += f" Together they passed the budget, so each was cut by {percent(1 - plan.floors_kept)}."
    return text


def caps(plan: Plan) -> str:
    held = {
        it.name: loss
        for it in plan.communities
        if (loss := it.grant_by_rule - it.grant_before_floors) >= 0.015
    }
    return f"Caps take {dollars(sum(held.values()))} from {words.listed(list(held))}." if held else ""


def noise(plan: Plan) -> str:
    if not plan.has_noise:
        return ""
    cause = "Estimating from generators" if plan.question and plan.question.no_privacy else "Privacy noise"
    roughly = float(f"{plan.misplaced * plan.terms.budget:.2g}")
    return (
        f"{cause} is expected to misplace {words.small_share(plan.misplaced)} of the budget, or about "
        f"{dollars(roughly)}. The limit is {percent(plan.terms.max_misplaced)}."
    )


def spending(plan: Plan) -> str:
    """Say how much privacy the plan rests on, and how much the ledgers have spent in all."""
    if not (own := max(it.epsilon for it in plan.communities)):
        return ""
    text = f"The releases behind this plan spent ε = {own:g} of a community's privacy."
    if plan.ledger_total and plan.ledger_total > own + 1e-9:
        return f"{text} All plans together had spent up to ε = {plan.ledger_total:g}."
    return text + " No ledger had spent more." * bool(plan.ledger_total)


def least_budget(plan: Plan) -> str:
    if plan.terms.max_unmet is None:
        return ""
    limit = plan.terms.max_gap_per_resident
    goal = f"leaves at most {percent(plan.terms.max_unmet)} of need unmet"
    if limit is not None and plan.parity != "undefined":
        goal += f" with a gap of at most {dollars(limit, 2)} per resident"
    if plan.least_budget is None:
        return f"No budget {goal}, since no grant may pass its need or its cap."
    return f"The least budget that {goal} is {dollars(plan.least_budget, 2)}."


def _empty_factors(plan: Plan) -> list[str]:
    return [
        f"Noise left no community with any {factor.name}, so that part of the budget goes by population."
        for factor in plan.terms.formula
        if plan.terms.rule == "shares"
        and factor.weight
        and not any(it.need if factor.is_need else it.counts.get(factor.name, 1) for it in plan.communities)
    ]


def _without_limits(plan: Plan) -> list[str]:
    """Name the communities that a table of limits leaves out."""
    terms, lines = plan.terms, []
    if terms.last_year and (new := [it.name for it in plan.communities if it.last_year is None]):
        effect = ", so no floor comes from it there" if terms.floor_share else ""
        lines.append(f"Last year's grant is not given for {words.listed(new)}{effect}.")
    if terms.floors and (bare := [it.name for it in plan.communities if not it.floor]):
        lines.append(f"There is no floor for {words.listed(bare)}.")
    if terms.caps and (bare := [it.name for it in plan.communities if it.cap is None]):
        lines.append(f"There is no cap for {words.listed(bare)}.")
    return lines


def _on_populations(plan: Plan) -> list[str]:
    """Name the communities whose population the city left out, or gave far from what was released."""
    given = [it for it in plan.communities if it.released_population]
    lines = []
    if given and (others := [it.name for it in plan.communities if not it.released_population]):
        lines.append(f"No population is given for {words.listed(others)}, so the generator's is used there.")
    apart = []
    for it in given:
        released = it.released_population or 0
        reach = 2 * REACH * (it.deviations.population if it.deviations else 0)
        if abs(it.population - released) > _POPULATION_TOLERANCE * it.population + reach:
            apart.append(f"{it.name} ({count(it.population)} against {count(released)})")
    if apart:
        lines.append(
            f"The given population is far from the one released in {words.listed(apart)}. Need and counts "
            "come from the release, so check that the file covers everyone."
        )
    return lines


def _from_generators(plan: Plan) -> list[str]:
    if not (question := plan.question):
        return []
    asked = [it.name for it in plan.terms.factors if not is_measured(it, question)]
    asked += [f"need at a poverty line of {dollars(plan.poverty_line)}"] if plan.poverty_line else []
    if not asked:
        return []
    return [
        f"The communities did not measure {words.listed(asked)}. "
        "Their generators stand in, with wider intervals."
    ]
