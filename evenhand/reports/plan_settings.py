"""A plan's settings in words, for the report, the workbook and `compare`."""

from evenhand.reports import plan_words as words
from evenhand.reports.wording import dollars
from evenhand_core.planning.conditions import describe
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms
from evenhand_planner.result import Plan


def settings(plan: Plan) -> list[tuple[str, str]]:
    """List each setting that is in use, by name."""
    terms, question = plan.terms, plan.question
    parts = zip(terms.factors, terms.formula_weights, strict=False)
    rows = [
        ("Budget", dollars(terms.budget, 2)),
        ("Rule", terms.rule),
        *(
            (
                f"Factor: {it.name}",
                f"{100 * weight:.4g}% of the budget" + f", for {describe(it.where)}" * bool(it.where),
            )
            for it, weight in parts
        ),
        ("Floors", _floors(terms)),
        ("Caps", _bounds(terms.cap, terms.caps)),
        (
            "Last year",
            terms.last_year
            and f"{dollars(sum(terms.last_year.values()))} to {words.communities(len(terms.last_year))}",
        ),
        ("Parity", _parity(terms)),
        ("Classes", _classes(plan)),
        (
            "Populations",
            terms.populations and f"the city's own for {words.communities(len(terms.populations))}",
        ),
        *(_of_question(question, plan.poverty_line) if question else ()),
    ]
    return [(name, text) for name, text in rows if isinstance(text, str) and text]


def _bounds(common: float | None, own: dict[str, float]) -> str:
    parts = [f"{dollars(common)} for each community"] if common is not None else []
    return "; ".join(parts + [f"{dollars(amount)} for {name}" for name, amount in list(own.items())[:20]]) + (
        f"; and {len(own) - 20:,} more" if len(own) > 20 else ""
    )


def _floors(terms: Terms) -> str:
    parts = [
        terms.floor_share and f"{100 * terms.floor_share:.4g}% of last year's grant",
        _bounds(terms.floor, terms.floors),
        terms.prorate_floors and "all cut by one share if they pass the budget",
    ]
    return "; ".join(part for part in parts if isinstance(part, str) and part)


def _parity(terms: Terms) -> str:
    if terms.max_gap_per_resident is not None:
        limit = f"a gap of at most {dollars(terms.max_gap_per_resident, 2)} per resident"
    elif terms.fairness_lambda:
        limit = f"a price of λ = {terms.fairness_lambda:g} on the gap"
    else:
        return "no limit"
    return limit + (", in either direction" if terms.two_sided else " in favour of advantaged communities")


def _classes(plan: Plan) -> str:
    if plan.terms.disadvantaged:
        return f"disadvantaged by the city's own list: {words.listed(plan.terms.disadvantaged)}"
    if plan.question and (groups := plan.question.group_rules):
        return f"disadvantaged where fewer than half of residents have {describe(groups[0].where)}"
    return "no grouping" if plan.communities[0].disadvantaged is None else "as the table says"


def _of_question(question: Question, poverty_line: float | None) -> list[tuple[str, str]]:
    income = question.income or ""
    if question.household_size:
        income += f", shared among {question.household_size} household members"
    if question.income_ratio:
        income = f"{question.income_ratio}, as a percentage of the poverty line"
    epsilon = f"ε = {question.epsilon:g}"
    if question.attributes:
        epsilon += f", and {question.attribute_epsilon or 0:g} more for attributes"
    cap = f", capped at {question.max_weight:g}" if question.max_weight else ""
    return [
        ("Income", income),
        ("Poverty line", "; ".join(map(dollars, [poverty_line] if poverty_line else question.poverty_line))),
        ("Survey weights", f"{question.weight}{cap}" if question.weight else ""),
        ("Attributes", ", ".join(it.column for it in question.attributes)),
        ("Privacy", "none" if question.no_privacy else epsilon),
    ]
