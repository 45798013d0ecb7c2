"""What a site is asked, what its owner has consented to, and whether the one covers the other."""

import base64
import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Literal, Self

from evenhand_client.site.policy import JobKind
from evenhand_core.documents import Document
from evenhand_core.errors import InputError
from evenhand_core.files import write_file
from evenhand_core.training.encoding import Encoding, numeric_columns
from evenhand_core.training.family import family_of, to_bytes
from evenhand_core.training.job import TrainJob
from evenhand_core.training.model import Model, model_file
from evenhand_core.training.result import RESULT, RunResult

FREE_SETTINGS = {
    "max_gap",
    "min_ratio",
    "seed",
    "wait_seconds",
    "continue_without_lost_sites",
    "left_out",
    "stand_ins",
}
"""The settings that cannot aim a sum. Consent covers all others, and so any that a later release adds."""


class _JsonDocument(Document):
    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.checked(json.loads(path.read_bytes()), str(path))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except (ValueError, RecursionError):
            raise InputError(f"{path} is damaged: it is not JSON.") from None

    def write(self, path: Path) -> None:
        write_file(path, json.dumps(self.plain(), indent=1).encode(), 0o600)


class AuditedModel(Document):
    knots: tuple[tuple[float, ...], ...]
    weights: str
    """Little-endian float32, in Base64."""


class Request(_JsonDocument):
    """A training job with its cohort, or the audit of one model under such a job."""

    format: Literal[1] = 1
    job: TrainJob
    audit: AuditedModel | None = None

    @classmethod
    def of(cls, job: TrainJob, model: Model | None = None) -> Self:
        if model is None:
            return cls(job=job)
        weights = base64.b64encode(to_bytes(model.weights)).decode()
        return cls(job=job, audit=AuditedModel(knots=model.encoding.knots, weights=weights))

    def for_sites(self, sites: tuple[str, ...]) -> Self:
        return self.model_copy(update={"job": self.job.model_copy(update={"sites": sites})})

    @property
    def kind(self) -> JobKind:
        return "audit" if self.audit else "train"

    @property
    def model(self) -> Model | None:
        if self.audit is None:
            return None
        encoding = Encoding(self.job, self.audit.knots)
        if len(encoding.knots) == len(numeric_columns(self.job)) and all(encoding.knots):
            with suppress(ValueError):
                return Model(
                    encoding, family_of(encoding).stack_from(base64.b64decode(self.audit.weights))[0]
                )
        raise InputError("The model to audit is damaged.")

    @property
    def terms(self) -> str:
        """Hash all that decides what the request's sums reveal. A model counts by its content alone."""
        settings = self.job.model_dump(mode="json", exclude=FREE_SETTINGS, exclude_defaults=True)
        settings["sites"] = sorted(set(self.job.sites))
        model = self.model
        if model:
            # An audit counts decisions by group and label under any method and notion. Only FACE adds more.
            for name in ("method", "notion"):
                settings.pop(name, None)
        described = [settings, model and [model.digest, self.job.notion == "face"]]
        return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()


class Consent(_JsonDocument):
    """An owner's consent to one request, on the file that it was shown for."""

    format: Literal[1] = 1
    given: date
    file_digest: str
    rows: int
    allowed: tuple[str, ...] = ()
    """The names with which the owner overrode a refusal."""
    request: Request


class Consents:
    """The consents in a site's kit. Each is a file, so that the kit can be mounted as a flat folder."""

    def __init__(self, kit: Path) -> None:
        self._kit = kit

    def __iter__(self) -> Iterator[Consent]:
        for path in sorted(self._kit.glob("consent-*.json")):
            with suppress(InputError):
                yield Consent.read(path)

    def path_for(self, request: Request) -> Path:
        return self._kit / f"consent-{request.terms[:16]}.json"

    def record(self, consent: Consent) -> None:
        consent.write(self.path_for(consent.request))

    def withdraw(self, request: Request) -> list[Consent]:
        """Remove and return the consents to a request: for every cohort, unless its job names one."""
        withdrawn = []
        for consent in self:
            sites = request.job.sites or consent.request.job.sites
            if request.for_sites(sites).terms == consent.request.terms:
                self.path_for(consent.request).unlink(missing_ok=True)
                withdrawn.append(consent)
        return withdrawn

    def to(self, request: Request) -> Consent | None:
        """Return the consent to this very request. A damaged one is none."""
        with suppress(InputError):
            consent = Consent.read(self.path_for(request))
            if consent.request.terms == request.terms:
                return consent
        return None

    def covering(self, request: Request, results: Path) -> list[Consent]:
        """Return the consents to a request, or for an audit also those to the jobs that made its model.

        `results` is the folder of the runs that the site received.
        """
        requests = [request]
        if request.audit:
            for model in _received_models(results):
                job = model.encoding.job
                on_all_rows = job.model_copy(update={"time": None, "holdout_after": None})
                if Request.of(on_all_rows, model).terms == request.terms:
                    requests.append(Request.of(job))
        return [consent for it in requests if (consent := self.to(it))]


def _received_models(results: Path) -> Iterator[Model]:
    for path in results.glob(f"*/{RESULT}"):
        with suppress(OSError, ValueError, InputError):  # The owner may have changed or removed any of it.
            result = RunResult.model_validate_json(path.read_bytes())
            if result.chosen:
                yield result.model(result.chosen, (path.parent / model_file(result.chosen)).read_bytes())
