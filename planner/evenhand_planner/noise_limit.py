"""The limit on what noise may misplace: a plan past it is not issued, and the error names the cures."""

import math
from collections.abc import Sequence

from evenhand_core.errors import TooNoisyError
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms
from evenhand_planner.decision import Decision
from evenhand_planner.estimates import is_measured
from evenhand_planner.result import Estimate, Grant, Plan

_NAMED = 5
_EPSILONS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 10, 15, 20, 50, 100)


def issue(
    estimates: Sequence[Estimate],
    terms: Terms,
    question: Question | None = None,
    seed: int = 0,
    poverty_line: float | None = None,
) -> Plan:
    """Decide, and refuse the plan if noise is expected to misplace more of the budget than its limit."""
    decision = Decision(estimates, terms, question, seed)
    plan = decision.plan().model_copy(update={"poverty_line": poverty_line})
    if question and plan.misplaced > terms.max_misplaced:
        earlier = min(it.effective_epsilon for it in estimates)
        cures = "".join(f"\n- {cure}" for cure in cures_for(plan, decision, question, earlier))
        raise TooNoisyError(
            f"No plan is issued. {noise_finding(plan)} The releases are kept, and using them again costs no "
            f"privacy. Any of these may cure it:{cures}"
        )
    return plan


def noise_finding(plan: Plan) -> str:
    """Say how far a plan is past its limit, and where."""
    worst = sorted(plan.communities, key=lambda it: -it.misplaced)[:_NAMED]
    named = "; ".join(_range_of(it) for it in worst if it.misplaced >= worst[0].misplaced / 4)
    return (
        f"Noise is expected to misplace {plan.misplaced:.1%} of the budget, and the limit is "
        f"{plan.terms.max_misplaced:.1%}. The least certain grants are {named}."
    )


def cures_for(plan: Plan, decision: Decision, question: Question, earlier: float) -> list[str]:
    """List what would bring a plan within its limit, given releases as precise as one at ε = `earlier`."""
    cures = []
    if plan.poverty_line or not all(is_measured(it, question) for it in plan.terms.factors if it.weight):
        cures.append(
            "Have the communities measure the new factor or line, with `evenhand plan`. That spends ε."
        )
    elif epsilon := _epsilon_needed(plan, decision, question, earlier):
        adds = " The new release adds to the earlier ones, and spends that much more." * bool(earlier)
        cures.append(f"Plan with epsilon = {epsilon:g}.{adds}")
    doubtful = [it.name for it in plan.communities if it.class_uncertain][:_NAMED]
    if doubtful and plan.parity != "not-asked":
        cures.append(
            f"List the classes with --disadvantaged: the majority is unsure in {', '.join(doubtful)}."
        )
    uses_populations = plan.parity == "moved" or any(
        not it.where and not it.is_need for it in plan.terms.factors
    )
    if uses_populations and len(plan.terms.populations) < len(plan.communities):
        cures.append("Give the communities' populations with --populations.")
    return [
        *cures,
        "Merge small communities, or fix their grants with a floor and a cap in --limits.",
        f"Accept the noise with --max-misplaced {share_up(plan.misplaced):g}",
    ]


def share_up(share: float) -> float:
    """Round a share up to whole percents."""
    return min(math.ceil(round(share * 100, 6)) / 100, 1)


def _epsilon_needed(plan: Plan, decision: Decision, question: Question, earlier: float) -> float | None:
    """Find a round ε whose release is expected to be enough, with a fifth to spare."""
    present = min(it.effective_epsilon for it in plan.communities) or question.epsilon
    for epsilon in (it for it in _EPSILONS if it > question.epsilon):
        if decision.misplaced_with(present / math.hypot(earlier, epsilon)) <= 0.8 * plan.terms.max_misplaced:
            return epsilon
    return None


def _range_of(community: Grant) -> str:
    low, high = community.grant_interval
    return f"{community.name}, ${low:,.0f} to ${high:,.0f}"
