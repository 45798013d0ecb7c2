"""A plan in plain words, for the terminal and the report."""

from evenhand.reports.wording import dollars, percent
from evenhand_planner.result import Grant, Plan


def findings(plan: Plan) -> list[str]:
    """The decision, then whatever a reader must not miss."""
    need = sum(it.need for it in plan.communities)
    funded = sum(it.grant > 0 for it in plan.communities)
    lines = [
        f"{dollars(plan.spent, 2)} goes to {funded:,} of {len(plan.communities):,} communities, "
        f"against a need of {dollars(need)}.",
        parity(plan),
    ]
    if plan.unspent:
        lines.append(
            f"{dollars(plan.unspent, 2)} is unspent, because every grant has reached its need or its cap."
        )
    if doubtful := [it.name for it in plan.communities if it.class_uncertain]:
        listed = ", ".join(doubtful[:10]) + (f" and {len(doubtful) - 10} more" if len(doubtful) > 10 else "")
        lines.append(f"The majority is within the noise in {listed}, so the class may be wrong there.")
    if plan.terms.max_unmet is not None:
        lines.append(least_budget(plan))
    if plan.question and plan.question.no_privacy:
        lines.append(
            "The generators have no privacy protection. Share this plan only as you would the records."
        )
    return lines


def parity(plan: Plan) -> str:
    if plan.chosen.gap is None or plan.by_need.gap is None:
        first = plan.communities[0]
        cause = (
            "communities are not grouped"
            if first.disadvantaged is None
            else f"all communities are {_side(first)}"
        )
        return f"Parity is undefined, because {cause}. Grants follow need alone."
    if plan.parity == "moved":
        return (
            f"Parity moved {dollars(abs(plan.moved))} {'to' if plan.moved > 0 else 'away from'} "
            f"disadvantaged communities. They get {gap(plan.chosen.gap)} advantaged ones; "
            f"by need alone they would get {gap(plan.by_need.gap)} those."
        )
    opening = "Parity had nothing to move" if plan.parity == "nothing-to-move" else "No parity limit was set"
    return f"{opening}: by need alone, disadvantaged communities get {gap(plan.chosen.gap)} advantaged ones."


def gap(amount: float) -> str:
    if abs(amount) < 0.005:
        return "the same per resident as"
    return f"{dollars(abs(amount), 2)} {'less' if amount > 0 else 'more'} per resident than"


def least_budget(plan: Plan) -> str:
    limit = plan.terms.max_gap_per_resident
    goal = f"leaves at most {percent(plan.terms.max_unmet)} of need unmet"
    if limit is not None and plan.parity != "undefined":
        goal += f" with a gap of at most {dollars(limit, 2)} per resident"
    if plan.least_budget is None:
        return f"No budget {goal}, since no grant may pass its need or its cap."
    return f"The least budget that {goal} is {dollars(plan.least_budget, 2)}."


def class_of(community: Grant) -> str:
    if community.disadvantaged is None:
        return "none"
    return _side(community) + (" (uncertain)" if community.class_uncertain else "")


def reason(plan: Plan, community: Grant) -> str:
    """Why the community got its amount."""
    grant, need = community.grant, community.need
    if community.floor and grant == community.floor:
        text = "Held at its floor."
    elif grant == community.cap:
        text = "Held at its cap."
    elif not need:
        text = "It has no need."
    elif grant >= need:
        text = "Its whole need is met."
    elif plan.terms.rule == "proportional":
        text = f"Gets {percent(grant / need)} of its need, like {_peers(plan, community)}."
    elif grant:
        text = f"Left {dollars(need - grant)} short of its need, like {_peers(plan, community)}."
    else:
        text = "Its whole need is less than what funded communities still lack."
    if abs(moved := grant - community.grant_by_need) >= 0.5:
        text += f" Parity {'added' if moved > 0 else 'took'} {dollars(abs(moved))}."
    return text


def _side(community: Grant) -> str:
    return "disadvantaged" if community.disadvantaged else "advantaged"


def _peers(plan: Plan, community: Grant) -> str:
    side = f"{_side(community)} " if plan.parity == "moved" else ""
    return f"any funded {side}community that no bound holds"
