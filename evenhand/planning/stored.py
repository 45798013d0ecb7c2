"""Allocate from estimates that exist already. No resident is read and no privacy is spent."""

from pathlib import Path

from evenhand.planning.folder import GrantPlan, load_plan
from evenhand.planning.options import build_terms
from evenhand.planning.sheets import estimates_in, limits_in, read_limits
from evenhand_core.errors import shown_to_owner
from evenhand_core.tables import ReadOptions, Source, read_table
from evenhand_planner.decision import decide


@shown_to_owner()
def allocate(
    source: GrantPlan | Source,
    *,
    out: Path | str | None = None,
    limits: Source | None = None,
    read: ReadOptions | None = None,
    **options: object,
) -> GrantPlan:
    """Divide a budget anew. The options are the fields of `Terms`.

    `source` is a plan, whose terms stand unless an option replaces them, a plan folder, or a table with
    the columns community, population, need and perhaps disadvantaged, floor, cap and last_year.
    """
    read = read or ReadOptions()
    given = read_limits(limits, read) | options
    if isinstance(source, str | Path) and Path(source).is_dir():
        source = load_plan(source)
    if isinstance(source, GrantPlan):
        earlier = source.result
        terms = build_terms(earlier.terms.plain(), given)
        plan = GrantPlan(
            decide(earlier.communities, terms, earlier.question, earlier.seed), source.generators
        )
    else:
        table = read_table(source, read, expect=["community", "population", "need"])
        plan = GrantPlan(decide(estimates_in(table), build_terms(limits_in(table), given)))
    if out is not None:
        plan.save(out)
    return plan
