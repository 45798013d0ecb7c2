"""The noise that a plan would have, worked out before any ε is spent."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand_client.community.columns import ResidentColumns
from evenhand_client.community.keys import ReleaseKeys
from evenhand_client.community.ledger import Ledger, costs_of
from evenhand_client.community.residents import Residents, residents_of
from evenhand_client.community.totals import release_totals
from evenhand_core.planning.formula import Factor
from evenhand_core.planning.generator import Generator, Network, read_generator
from evenhand_core.planning.job import PlanJob
from evenhand_core.planning.noisy import Noisy, merge
from evenhand_core.planning.question import Question
from evenhand_core.tables import fold
from evenhand_planner.decision import Decision
from evenhand_planner.estimates import estimate
from evenhand_planner.figures import REACH
from evenhand_planner.noise_limit import cures_for
from evenhand_planner.result import Estimate, Plan
from evenhand_planner.uncertainty import Spread

_NO_NETWORK = Network(np.zeros(0), [])


@dataclass(frozen=True)
class Forecast:
    """With files, it rests on their exact figures, and is for their holder alone."""

    epsilon: float
    """The most that the plan would spend in any community."""
    noise: dict[str, float]
    """For each factor, how far noise moves a typical community's figure, 95 times in 100."""
    need_in_dollars: bool
    result: Plan | None = None
    """The plan that the files give on average, with the intervals and `misplaced` that noise would add."""
    misplaced_by_cap: float = 0
    """The share of the budget that the cap on weights sends elsewhere."""
    cures: tuple[str, ...] = ()
    """Empty if the plan is expected to be within its limit."""
    notes: tuple[str, ...] = ()


def forecast_for(
    job: PlanJob, communities: Sequence[Residents], ledgers: Mapping[str, tuple[Ledger, ReleaseKeys]]
) -> Forecast:
    """Forecast a job for these communities, some of which have ledgers. With none, give the noise alone."""
    question, terms = job.residents, job.allocation
    whole_cost = sum(costs_of(ReleaseKeys("totals", "attributes"), question).values())
    stored = [ledgers.get(it.name) for it in communities]
    if not communities:
        return Forecast(
            whole_cost, _noise([_expected(_nobody(question), job, None)], job), bool(question.poverty_line)
        )
    estimates = [_expected(it, job, own) for it, own in zip(communities, stored, strict=True)]
    decision = Decision(estimates, terms, question, job.seed)
    plan = decision.plan()
    present = min(it.effective_epsilon for it in estimates)
    is_stored = all(own and own[0].has(own[1].totals) for own in stored)
    # A cure comes in place of the forecast release, unless that is stored already.
    earlier = present if is_stored else math.sqrt(max(round(present**2 - question.epsilon**2, 12), 0))
    cures = cures_for(plan, decision, question, earlier) if plan.misplaced > terms.max_misplaced else []
    return Forecast(
        epsilon=max(sum(own[0].unpaid(own[1], question).values()) if own else whole_cost for own in stored),
        noise=_noise(estimates, job),
        need_in_dollars=bool(question.poverty_line),
        result=plan,
        misplaced_by_cap=_misplaced_by_cap(communities, job, plan) if question.max_weight else 0,
        cures=tuple(cures),
    )


def _expected(residents: Residents, job: PlanJob, stored: tuple[Ledger, ReleaseKeys] | None) -> Estimate:
    """Estimate a community without noise, but with the deviations that its releases would have."""
    question = job.residents
    totals = release_totals(residents, question, is_forecast=True)
    releases: list[Mapping[str, Noisy]] = [totals]
    epsilons = [0 if question.no_privacy else question.epsilon]
    if stored:
        ledger, keys = stored
        series = ledger.series(keys.totals)
        if not keys.attributes and (old := ledger.format_1_generator(keys.totals)):
            releases = [read_generator(old, question, residents.name).totals]
        else:
            unpaid = int(not ledger.has(keys.totals))
            releases = [*(it.measured for it in series), *releases[:unpaid]]
            epsilons = [*(it.epsilon for it in series), *epsilons[:unpaid]]
    expected = {name: replace(it, values=totals[name].values) for name, it in merge(releases).items()}
    generator = Generator(_NO_NETWORK, expected, sum(epsilons), math.hypot(*epsilons), 0)
    return estimate(residents.name, generator, question, job.allocation)


def _noise(estimates: Sequence[Estimate], job: PlanJob) -> dict[str, float]:
    def deviation(community: Estimate, factor: Factor) -> float:
        if not (own := community.deviations):
            return 0
        return own.need if factor.is_need else own.counts.get(factor.name, own.population)

    return {
        factor.name: float(REACH * np.median([deviation(it, factor) for it in estimates]))
        for factor in job.allocation.formula
    }


def _misplaced_by_cap(communities: Sequence[Residents], job: PlanJob, plan: Plan) -> float:
    """Compare a forecast's grants with those of whole weights. Parity is left out of both."""
    whole = job.residents.model_copy(update={"max_weight": None, "no_privacy": True})
    terms = job.allocation.model_copy(update={"max_gap_per_resident": None, "fairness_lambda": None})
    uncapped = job.model_copy(update={"residents": whole, "allocation": terms})
    exact = Decision([_expected(it, uncapped, None) for it in communities], terms, whole, job.seed).plan()
    capped, true = (np.array([it.grant_by_need for it in own.communities]) for own in (plan, exact))
    return Spread(capped, true[None]).misplaced(terms.budget)


def _nobody(question: Question) -> Residents:
    """A community with no rows, whose noise is that of any other."""
    numbers = dict.fromkeys(question.number_columns, np.zeros(0))
    categories = {fold(name): (np.zeros(0, np.int32), ()) for name in question.columns}
    return residents_of(ResidentColumns("nobody", np.zeros(0, np.int64), numbers, categories, ()), question)
