"""A site's own rules, from policy.toml in its kit. Nothing that the coordinator sends can change them."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field

from evenhand_core.errors import RefusedError
from evenhand_core.service.policy import DataPolicy
from evenhand_core.training.job import TrainJob

JobKind = Literal["train", "audit"]


class SitePolicy(DataPolicy):
    allowed_jobs: tuple[JobKind, ...] = ("train", "audit")
    smallest_cohort: int = Field(3, ge=2)
    cohort_may_change: bool = False
    approved_cohorts: tuple[frozenset[str], ...] = ()

    def permit(self, kind: JobKind, job: TrainJob) -> None:
        if kind not in self.allowed_jobs:
            raise RefusedError(f"The allowed_jobs in its policy.toml do not include {kind}.")
        self.permit_columns(job.needed)

    def permit_cohort(self, cohort: frozenset[str], joined: Collection[frozenset[str]]) -> None:
        """Sums with and without one site give that site away, so a new cohort needs the owner's consent."""
        if len(cohort) < self.smallest_cohort:
            raise RefusedError(
                f"Its policy.toml needs {self.smallest_cohort} sites, and the job has {len(cohort)}."
            )
        if joined and cohort not in (*joined, *self.approved_cohorts) and not self.cohort_may_change:
            raise RefusedError(
                "It has taken part with another set of sites. Its owner can consent to this one by adding "
                f"{sorted(cohort)} to approved_cohorts in policy.toml."
            )
