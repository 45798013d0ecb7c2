"""Allocate from estimates that exist already. No resident is read and no privacy is spent."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evenhand.keywords import given_options
from evenhand.planning.folder import GrantPlan, as_plan, estimates_from
from evenhand.planning.options import build_terms
from evenhand.planning.sheets import estimates_in, limits_in, terms_in_sheets, unused_columns, unused_note
from evenhand_core.documents import read_toml
from evenhand_core.errors import InputError, shown_to_owner
from evenhand_core.planning.formula import weights_in
from evenhand_core.planning.job import PlanJob, in_sections, require_measured_need
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms
from evenhand_core.tables import ReadOptions, Source, Table, fold, read_table
from evenhand_planner.noise_limit import issue
from evenhand_planner.result import Estimate


@shown_to_owner()
def allocate(
    source: GrantPlan | Source,
    *,
    out: Path | str | None = None,
    job: Path | str | None = None,
    limits: Source | None = None,
    poverty_line: float | None = None,
    read: ReadOptions | None = None,
    **options: Any,
) -> GrantPlan:
    """Divide a budget anew. The options are the fields of `Terms`, and replace what the `job` file says.

    `source` is a plan, whose terms stand unless they are replaced, a plan folder, or a table with the columns
    community, population, need or the factors, and perhaps disadvantaged, floor, cap and last_year.
    A plan's generators answer a factor that it did not have, or another `poverty_line`.
    """
    read = read or ReadOptions()
    options, notes = terms_in_sheets(limits, options, read)
    asked, terms, listed = _job_sections(job)
    changes = [terms, given_options(options, Terms.model_fields)]
    if isinstance(source, GrantPlan) or (isinstance(source, str | Path) and Path(source).is_dir()):
        plan = _from_plan(as_plan(source), changes, asked, poverty_line)
    elif poverty_line is not None:
        raise InputError("A ready table has no incomes, so it cannot take another poverty line.")
    else:
        plan = _from_table(read_table(source, read, expect=["community", "population"]), changes)
    if listed and {fold(str(name)) for name in listed} != set(map(fold, plan.grants)):
        raise InputError(f"{job} lists other communities than there are here. Take its list out.")
    if out is not None:
        plan.save(out)
    return GrantPlan(plan.result, plan.generators, (*notes, *plan.notes))


def _job_sections(job: Path | str | None) -> tuple[dict[str, Any], dict[str, Any], list[Any]]:
    """Read what a job file asks of residents, its terms, and its communities."""
    fields = in_sections(read_toml(Path(job)) if job else {})
    given_options(fields, PlanJob.model_fields)
    asked, terms, listed = fields["residents"], fields["allocation"], fields.get("communities", [])
    if not (isinstance(asked, dict) and isinstance(terms, dict) and isinstance(listed, list)):
        raise InputError(f"In {job}, [residents] and [allocation] must be sections, and communities a list.")
    return asked, terms, listed


def _from_plan(
    source: GrantPlan, changes: list[dict[str, Any]], asked: Mapping[str, Any], poverty_line: float | None
) -> GrantPlan:
    earlier, question = source.result, source.result.question
    terms = build_terms(earlier.terms.plain(), *changes)
    if not question:
        if poverty_line is not None:
            raise InputError("This plan came from a ready table, so it cannot take another poverty line.")
        return GrantPlan(issue(_stored_estimates(source, terms), terms, seed=earlier.seed))
    try:
        require_measured_need(question, terms)
    except ValueError as error:
        raise InputError(f"These terms do not fit the plan: {error}.") from None
    lines = (poverty_line, _line_in(asked, question), earlier.poverty_line)
    line = next((it for it in lines if it is not None), None)
    line = None if (line,) == question.poverty_line else line
    names = [it.name for it in earlier.communities]
    result = issue(
        estimates_from(names, source.generators, question, terms, line), terms, question, earlier.seed, line
    )
    return GrantPlan(result.model_copy(update={"ledger_total": earlier.ledger_total}), source.generators)


def _line_in(asked: Mapping[str, Any], question: Question) -> float | None:
    """Give the one poverty line that a job file states, and refuse any other change to the question."""
    changed = Question.checked(question.plain() | dict(asked), "The job")
    for field in Question.model_fields:
        is_new_line = field == "poverty_line" and len(changed.poverty_line) == 1
        if getattr(changed, field) != getattr(question, field) and not is_new_line:
            raise InputError(
                f"The job's {field} differs from the plan's, and only `evenhand plan` can ask communities "
                "anew. Take it out of the job file to use the stored generators."
            )
    return changed.poverty_line[0] if "poverty_line" in asked and len(changed.poverty_line) == 1 else None


def _stored_estimates(source: GrantPlan, terms: Terms) -> list[Estimate]:
    """Give the rows of a plan that came from a ready table, which kept only the columns that it used."""
    first = source.result.communities[0]
    for factor in terms.formula:
        is_kept = (
            first.need is not None if factor.is_need else factor.is_built_in or factor.name in first.counts
        )
        if not is_kept:
            raise InputError(f"This plan has no figures for {factor.name!r}. Allocate from its table again.")
    return list(source.result.communities)


def _from_table(table: Table, changes: list[dict[str, Any]]) -> GrantPlan:
    terms, given = changes
    if "factor_weight" in given and not (terms.get("factors") or given.get("factors")):
        try:
            weights = weights_in(given["factor_weight"])
        except ValueError as error:
            raise InputError(f"The allocation is not valid: {error}.") from None
        factors = [{"name": name, "weight": weight} for name, weight in weights.items()]
        changes = [
            terms,
            {key: it for key, it in given.items() if key != "factor_weight"} | {"factors": factors},
        ]
    checked = build_terms(limits_in(table), *changes)
    unused = unused_columns(table, [it.name for it in checked.factors])
    return GrantPlan(
        issue(estimates_in(table, checked.formula), checked), notes=tuple(unused_note(table, unused))
    )
