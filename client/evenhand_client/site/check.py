"""A dry run of a job, for a site's own staff. It sends nothing, and records nothing."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from evenhand_client.site.consent import Consents, Request
from evenhand_client.site.review import Review
from evenhand_core.service.kit import Kit
from evenhand_core.training.job import TrainJob


def check_site(kit: Kit, data: Path, job: TrainJob, job_file: Path) -> Iterator[str]:
    """Yield what the owner should know, and raise the error that `evenhand consent` would."""
    review = Review(kit, data, Request.of(job))
    yield from review.lines()
    if not review.needs_consent:
        yield "Consent: none is needed, since this site's policy lets private jobs run within its cap."
        return
    consent = Consents(kit.folder).to(review.request)
    if consent and consent.file_digest == review.file_digest:
        yield f"Consent: given on {consent.given}."
        return
    review.require_allowed(())
    words = ["evenhand", "consent", job_file.absolute(), "--kit", kit.folder, "--data", data]
    yield f"Consent: none yet for this job and file. Give it with: {shlex.join(map(str, words))}"
