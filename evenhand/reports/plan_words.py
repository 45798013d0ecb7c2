"""A plan's communities and amounts in plain words, for the terminal, the report and the workbook."""

from collections.abc import Sequence

from evenhand.reports.wording import count, dollars, percent
from evenhand_planner.result import Grant, Interval, Plan

_LISTED = 10


def communities(number: int) -> str:
    return f"{number:,} {'community' if number == 1 else 'communities'}"


def listed(names: Sequence[str]) -> str:
    """Name the first few, as in "a, b and c"."""
    shown = [*names[:_LISTED], *([f"{len(names) - _LISTED:,} more"] if len(names) > _LISTED else [])]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def grant(plan: Plan, amount: float) -> str:
    """Write a grant, with cents only where no noise makes them meaningless."""
    return dollars(amount, 0 if plan.has_noise else 2)


def between(interval: Interval | None, digits: int = 0) -> str:
    return f"{dollars(interval[0], digits)} to {dollars(interval[1], digits)}" if interval else ""


def signed(amount: float, digits: int = 0) -> str:
    return "+" * (round(amount, digits) > 0) + dollars(amount, digits)


def small_share(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else percent(share)


def need(plan: Plan, amount: float | None) -> str:
    """Write a need, which is in poverty lines if the plan has no line in dollars."""
    return dollars(amount) if plan.chosen.unmet is not None else f"{count(amount)} poverty lines"


def gap(amount: float) -> str:
    if abs(amount) < 0.005:
        return "the same per resident as"
    return f"{dollars(abs(amount), 2)} {'less' if amount > 0 else 'more'} per resident than"


def side(community: Grant) -> str:
    return "disadvantaged" if community.disadvantaged else "advantaged"


def class_of(community: Grant) -> str:
    if community.disadvantaged is None:
        return "none"
    return side(community) + (" (uncertain)" if community.class_uncertain else "")


def rule(plan: Plan) -> str:
    """Say how the plan divides its budget, before floors, caps and parity."""
    terms = plan.terms
    if terms.factors:
        parts = zip(terms.factors, terms.formula_weights, strict=True)
        weights = [f"{100 * weight:.3g}% by {it.name}" for it, weight in parts if weight]
        return f"The whole budget is divided by a formula: {listed(weights)}."
    if terms.rule == "shares":
        return "The whole budget is divided in proportion to need."
    if terms.rule == "proportional":
        return "The budget covers the same share of every community's need."
    return "The budget goes to the largest needs first, until every funded community lacks the same amount."


def reason(plan: Plan, community: Grant) -> str:
    """Say what the rule gives a community, and then what each later step changed."""
    it, sentences = community, [_by_rule(plan, community)]
    steps = [
        (it.grant_before_floors - it.grant_by_rule, "Caps on others add {}.", "Its cap takes {}."),
        (
            it.grant_by_need - it.grant_before_floors,
            "Its floor adds {}.",
            "Paying for others' floors takes {}.",
        ),
        (it.grant - it.grant_by_need, "Parity adds {}.", "Parity takes {}."),
    ]
    sentences += [
        (gain if change > 0 else loss).format(dollars(abs(change)))
        for change, gain, loss in steps
        if abs(change) >= 0.5
    ]
    return " ".join(sentences)


def _by_rule(plan: Plan, community: Grant) -> str:
    amount, own_need, terms = community.grant_by_rule, community.need, plan.terms
    if terms.factors:
        parts = [f"{dollars(part)} for {name}" for name, part in community.by_factor.items() if part >= 0.5]
        return f"The formula gives it {listed(parts)}." if parts else "The formula counts nobody here."
    if not own_need:
        return "No need was measured here."
    if terms.rule == "shares":
        return f"It has {percent(amount / terms.budget)} of all need, which gives it {dollars(amount)}."
    if amount >= own_need:
        return f"The rule covers its whole need of {dollars(own_need)}."
    if terms.rule == "proportional":
        each = f"{dollars(1000 * amount / own_need, 2)} for each $1,000 of need"
        return f"Like every community, it starts with {each}, which makes {dollars(amount)}."
    if amount:
        return f"The rule gives it {dollars(amount)}, and leaves it {dollars(own_need - amount)} short."
    return "The rule gives it nothing, because its whole need is less than what larger needs still lack."
