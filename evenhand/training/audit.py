"""A model's figures on new rows: which groups to compare, and the audit of one table."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from evenhand.drafting.listing import categories_of
from evenhand.drafting.pooled import Pooled
from evenhand.training.groups import OtherGroups, sensitive_columns
from evenhand.training.predict import with_job_markers
from evenhand_client.site.auditing import audit_counts
from evenhand_core.errors import InputError
from evenhand_core.tables import ReadOptions, Source, Table, read_table
from evenhand_core.tables.text import loosely
from evenhand_core.training.absent import with_blank_columns
from evenhand_core.training.audit import Audit
from evenhand_core.training.job import MAX_GROUPS, InputColumn, TrainJob
from evenhand_core.training.model import Model
from evenhand_core.training.shift import ShiftCheck


def for_audit(model: Model, notion: str | None = None) -> Model:
    """Return the same classifier, to be judged exactly on rows of any time, and under `notion` if given."""
    changes = {"notion": notion, "method": "fairtrade"} if notion else {}
    exact = {"epsilon": None, "sites_per_person": None, "drafted_privately": False}
    return _with_settings(model, time=None, holdout_after=None, **exact, **changes)


def audit_table(
    model: Model, data: Source, options: ReadOptions, groups: OtherGroups, review: Callable[[Table], None]
) -> Audit:
    """Measure the model on one table. `review` sees it first, and may refuse it."""
    table = read_table(data, with_job_markers(model, options), expect=required_columns(model, groups))
    model = fitted_to(model, groups, [table])
    job = model.encoding.job
    counts = audit_counts(with_blank_columns(table, [job.label, *job.inputs]), model)
    review(table)
    return Audit.of(model, (table.name,), counts)


def shift_review(model: Model, warn: Callable[[str], None], *, allow_shift: bool) -> Callable[[Table], None]:
    """Make a review that refuses a table whose columns have shifted, and warns of drift."""

    def review(table: Table) -> None:
        check = ShiftCheck(model.encoding, model.profiles)
        check.add(model.as_trained(table))
        for finding in check.conclude(table.name, allow_shift=allow_shift):
            warn(f"In {table.name}: {finding.text}")

    return review


def shifts_at_sites(model: Model, audit: Audit) -> list[str]:
    """Say what a federation's sites found to have shifted. Only their owners learn where."""
    found = [
        f"{name!r} is absent at {sites} of the sites."
        for name, sites in audit.sites_lacking.items()
        if name in model.required_inputs
    ]
    if audit.sites_with_shift:
        found.append(
            f"At {audit.sites_with_shift} of the sites, a column is on another scale than in training, or "
            "mostly unknown. An owner can see which by auditing the model on the site's own file."
        )
    return found


def required_columns(model: Model, groups: OtherGroups) -> list[str]:
    sensitive = groups.columns or [it.name for it in model.encoding.job.sensitive]
    return list(dict.fromkeys([*sensitive, *model.required_inputs]))


def fitted_to(model: Model, groups: OtherGroups, tables: Sequence[Table]) -> Model:
    """Return the model with the groups to compare. `tables` is empty where they are at other sites.

    The job's person is dropped unless every table has that column. New rows often come without it.
    """
    job, changes = model.encoding.job, dict[str, object]()
    if job.person and not all(it.has(job.person) for it in tables):
        changes["person"] = None
    if groups.columns:
        columns = [_listed(name, job, groups, tables) for name in groups.columns]
        changes |= {
            "sensitive": sensitive_columns(columns, groups.band, groups.advantaged),
            "method": "fairtrade",
        }
    return _with_settings(model, **changes) if changes else model


def _listed(name: str, job: TrainJob, groups: OtherGroups, tables: Sequence[Table]) -> InputColumn:
    """Return a sensitive column with its values: those given, or the tables', or else the job's."""
    if name in groups.band:
        return InputColumn(name=name, kind="number")
    known = {loosely(it.name): it.categories for it in job.columns}
    known |= {loosely(it.name): it.values for it in job.sensitive if not it.cuts}
    given = {loosely(column): values for column, values in groups.values.items()}
    values, pooled = given.get(loosely(name)), Pooled(name, tables)
    if not tables:
        if not (values := values or known.get(loosely(name))):
            raise InputError(
                f"The job lists no values of {name!r}. Name its groups, as in --values {name}=A,B."
            )
    elif not given and pooled.kinds == {"number"} and pooled.most_cells > MAX_GROUPS:
        raise InputError(f"{name!r} has over {MAX_GROUPS} values. Cut a number into groups with --band.")
    return InputColumn(name=name, kind="category", categories=values or categories_of(pooled, None))


def _with_settings(model: Model, **settings: object) -> Model:
    job = TrainJob.checked(model.encoding.job.plain() | settings, "The audit")
    return replace(model, encoding=replace(model.encoding, job=job))
