"""A site's own rules, from policy.toml in its kit. Nothing that the coordinator sends can change them."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from blake3 import blake3
from pydantic import Field, model_validator

from evenhand_core.errors import InputError, RefusedError
from evenhand_core.service.policy import DataPolicy
from evenhand_core.tables import Table
from evenhand_core.tables.rowwise.reading import read_rowwise
from evenhand_core.training.absent import with_absent_inputs, with_blank_columns
from evenhand_core.training.job import TrainJob

JobKind = Literal["train", "audit"]


def is_private(kind: JobKind, job: TrainJob) -> bool:
    return kind == "train" and job.epsilon is not None


class SitePolicy(DataPolicy):
    allowed_jobs: tuple[JobKind, ...] = ("train", "audit")
    smallest_cohort: int = Field(3, ge=2)
    require_privacy: bool = False
    """Refuse every exact sum, and so audits too."""
    max_epsilon: float = Field(3.0, ge=0)
    """The cap on the sum of ε over every job in the ledger."""
    private_jobs_need_consent: bool = True
    compare_alone: bool = True
    """Also train on its own rows alone, for its page. That adds about half to its work."""

    @model_validator(mode="before")
    @classmethod
    def _without_retired_settings(cls, fields: dict[str, object]) -> dict[str, object]:
        """Pass over the two settings on cohorts that older files have. Each consent names its cohort."""
        return {key: it for key, it in fields.items() if key not in ("approved_cohorts", "cohort_may_change")}

    def permit(self, kind: JobKind, job: TrainJob) -> None:
        """Refuse what these rules forbid. No row has a say in it, so the reason is safe to send."""
        if kind not in self.allowed_jobs:
            raise RefusedError(f"The allowed_jobs in its policy.toml do not include {kind}.")
        if self.require_privacy and not is_private(kind, job):
            raise RefusedError(
                "Its policy.toml has require_privacy = true, so it only trains with --epsilon."
            )
        self.permit_columns(job.needed)
        if 0 < (sites := len(set(job.sites))) < self.smallest_cohort:
            raise RefusedError(
                f"Its policy.toml needs {self.smallest_cohort} sites, and the job has {sites}."
            )

    def needs_consent(self, kind: JobKind, job: TrainJob) -> bool:
        return self.private_jobs_need_consent or not is_private(kind, job)

    def load_for(self, data: Path, job: TrainJob, name: str | None = None, kind: JobKind = "train") -> Table:
        """Read the file in the job's words, with a blank column for each input that it lacks.

        For an audit, it may lack the label too.
        """
        optional = [job.label] if kind == "audit" else []
        table = self.load(data, [it for it in job.roles if it not in optional], job.missing, name)
        return with_blank_columns(with_absent_inputs(table, job), optional)

    def load_rowwise(self, data: Path, names: Sequence[str], missing: Sequence[str], name: str) -> Table:
        """Read these columns in the job's words, so that no row has a say in how another is read."""
        table = read_rowwise(
            data, self.reading.also_missing(missing), expect=self.headers_for(names), name=name
        )
        return table.mapped(self.columns, self.values)

    def digest_of(self, data: Path) -> str:
        """Hash the file together with how this policy reads it."""
        try:
            with data.open("rb") as file:
                content = hashlib.file_digest(file, blake3)  # type: ignore[type-var]
        except OSError as error:
            raise InputError(f"Cannot read the site's file: {error.strerror}.", private=str(data)) from None
        reading = self.model_dump(
            mode="json", include={"columns", "values", "reading"}, exclude_defaults=True
        )
        content.update(json.dumps(reading, sort_keys=True).encode())
        return content.hexdigest()
