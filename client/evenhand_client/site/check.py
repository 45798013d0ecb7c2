"""A dry run of a job, for a site's own staff. It sends nothing."""

from pathlib import Path

import numpy as np

from evenhand_client.site.memory import Memory
from evenhand_client.site.policy import SitePolicy
from evenhand_client.site.records import check_table
from evenhand_core.service.kit import POLICY, Kit
from evenhand_core.training.cells import BLANK, NO_LABEL, UNLISTED, census_shape
from evenhand_core.training.encoding import index_in
from evenhand_core.training.job import TrainJob


def check_site(kit: Kit, data: Path, job: TrainJob, state: Path | None = None) -> list[str]:
    """What the owner should know, or the error that the service would meet."""
    policy = SitePolicy.read(kit.folder / POLICY)
    policy.permit("train", job)
    if job.sites:
        policy.permit_cohort(frozenset(job.sites), Memory(state).cohorts() if state else ())
    table = policy.load(data, job.needed, job.missing)
    labels, groups = check_table(table, job)
    sizes = np.bincount(groups, minlength=census_shape(job)[0])
    lines = [
        f"Columns: all {len(job.needed)} that the job reads are readable in {table.rows:,} rows.",
        f"Label: {(labels == 1).sum():,} rows are {job.positive}, "
        f"and {(labels == NO_LABEL).sum():,} are blank.",
        f"Groups: {', '.join(f'{size:,} {name}' for size, name in zip(sizes, job.groups, strict=False))}, "
        f"{sizes[BLANK]:,} blank, {sizes[UNLISTED]:,} not listed.",
    ]
    for column in job.columns:
        if column.kind == "category":
            unlisted = index_in(table.column(column.name), column.categories, unlisted=-1, missing=0) < 0
            if unlisted.mean() > 0.05:
                lines.append(
                    f"Warning: {unlisted.mean():.0%} of {column.name} is not among the job's categories, "
                    f"such as {table.column(column.name).text()[unlisted][0]!r}. "
                    f"Map it under [values] in {POLICY}."
                )
    return [
        *lines,
        "What leaves: secret shares of histograms, counts and weight updates, which can be opened only "
        f"as a sum over at least {policy.smallest_cohort} sites; and, on an error, a message with no value "
        "from your file.",
    ]
