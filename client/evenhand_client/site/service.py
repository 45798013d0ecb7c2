"""The site's service: answer each question that its policy and its owner allow, as a secret share."""

import re
import time
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, NoReturn, cast

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from evenhand_client.site.answers import Answers
from evenhand_client.site.consent import Consents, Request
from evenhand_client.site.delivery import Page, received_files
from evenhand_client.site.ledger import Asker, SiteLedger
from evenhand_client.site.memory import Answered, Memory, require_next
from evenhand_client.site.own_file import SiteFile
from evenhand_client.site.policy import JobKind, SitePolicy
from evenhand_client.site.requests import Inbox
from evenhand_client.turns import COMPUTING
from evenhand_core import shares
from evenhand_core.errors import CannotResumeError, InputError, RefusedError, StorageError
from evenhand_core.files import staged, write_file, writing_to
from evenhand_core.service.certificates import fingerprint, load_key
from evenhand_core.service.kit import KEY, POLICY, TRUSTEE_FINGERPRINT, TRUSTEE_KEY, Kit, load_part
from evenhand_core.service.link import Link
from evenhand_core.service.logs import audit, log, shareable
from evenhand_core.service.pauses import audit_pause
from evenhand_core.service.sums import SumsLink, consent_command
from evenhand_core.service.versions import require_protocol
from evenhand_core.tables import Table
from evenhand_core.training.encoding import Encoding, knots_from
from evenhand_core.training.job import TrainJob
from evenhand_core.training.model import Model
from evenhand_core.training.questions.measuring import AuditModel, Deliver
from evenhand_core.training.questions.noisy import NoisyQuestion
from evenhand_proto.v1.documents_pb2 import Document
from evenhand_proto.v1.questions_pb2 import SiteQuestion
from evenhand_proto.v1.sums_pb2 import Binding, Envelope, SeedTerms, Step, StepId

OBJECTIONS = "objections"
_CONSENT_POLL_SECONDS = 0.5


def confirmed_trustee(kit: Kit) -> X25519PublicKey:
    key = load_part(kit.folder, TRUSTEE_KEY, load_pem_public_key)
    confirmation = kit.folder / TRUSTEE_FINGERPRINT
    if not confirmation.exists() or confirmation.read_text().strip() != fingerprint(key):
        raise RefusedError(
            "This site has not confirmed the trustee's key. Its owner must run `evenhand trust`."
        )
    return cast(X25519PublicKey, key)


class _LacksConsentError(Exception):
    """The owner has yet to read this request, for which the job waits."""

    def __init__(self, request: Request) -> None:
        self.request = request


class Share(NamedTuple):
    binding: Binding
    envelope: Envelope
    words: memoryview
    digest: bytes


@dataclass(frozen=True)
class _Loaded:
    run: str
    asked: Document
    file_digest: str
    answers: Answers


class Site:
    def __init__(self, kit: Kit, state: Path, data: Path, page: Page, *, needs_consent: bool = True) -> None:
        self._kit, self._state, self._file, self._page = kit, state, SiteFile(data), page
        self._key, self._memory = load_key(kit.read(KEY)), Memory(state)
        self._consents = Consents(kit.folder) if needs_consent else None
        self._inbox = Inbox(kit.folder, state, data)
        self._loaded: _Loaded | None = None
        self._paused_at: StepId | None = None
        self._sealed: tuple[bytes, SeedTerms, Envelope] | None = None

    @cached_property
    def _ledger(self) -> SiteLedger:
        return SiteLedger(self._state)

    def serve(self, coordinator: SumsLink) -> NoReturn:
        while True:
            step = self._next_step(coordinator)
            try:
                with COMPUTING, writing_to(self._state):
                    self._answer(step, coordinator)
            except StorageError as fault:
                if self._paused_at != step.id:
                    audit_pause(self._state, fault, run=step.id.run, step=step.id.number)
                self._paused_at = step.id
                coordinator.decline(step.id, fault)

    def _next_step(self, coordinator: SumsLink) -> Step:
        """Wait for a question, and meanwhile erase the seeds of runs that end."""
        try:
            while (step := coordinator.next_step(self._memory.runs_with_seeds())).ended_runs:
                self._sealed = None
                self._memory.erase_seeds(step.ended_runs)
        except StorageError as fault:
            log("could not erase", cause=fault)
            return coordinator.next_step()
        return step

    def _answer(self, step: Step, coordinator: SumsLink) -> None:
        """Send a share or say why not, unless storage is at fault."""
        entry = {"run": step.id.run, "step": step.id.number, "cohort": list(step.cohort)}
        try:
            require_protocol(step.protocol, "the coordinator", self._kit.name)
            question = SiteQuestion.FromString(step.question)
            entry["question"] = question.WhichOneof("kind") or "unknown"
            share = self.share(step, question)
            size = share.words.nbytes + share.envelope.ByteSize()
            sent: dict[str, float] = {"values": step.length, "bytes": size}
            if self._loaded and self._loaded.answers.job.epsilon:
                sent["epsilon_spent"] = self._ledger.spent
            audit(self._state, "sent a share", **entry, **sent, blake3=share.digest.hex())
            coordinator.send_share(share.binding, share.envelope, share.words)
        except (StorageError, OSError):
            raise
        except _LacksConsentError as lack:
            self._loaded = None
            self._inbox.keep(step.id.run, lack.request)
            coordinator.report_lacking_consent(step.id)
            time.sleep(_CONSENT_POLL_SECONDS)  # The step stays open, so the next poll brings it again.
        except Exception as error:
            self._loaded = None  # The owner may now mend the file or the policy.
            audit(self._state, "declined", **entry, sent=str(shareable(error)))
            coordinator.decline(step.id, error)

    def share(self, step: Step, question: SiteQuestion) -> Share:
        """Return the share for this step. Its digest is on disk by then, so a retry sends the same bytes.

        The file is not opened until the policy and the owner allow the question. Otherwise the errors that
        its rows cause would answer questions that nobody had read.
        """
        run, loaded = step.id.run, self._loaded
        if loaded and (loaded.run, loaded.asked) != (run, question.job):
            loaded = self._loaded = None
        job = loaded.answers.job if loaded else TrainJob.from_message(question.job)
        is_for_this_site = self._kit.name in step.cohort and sorted(step.cohort) == sorted(job.sites)
        if not (re.fullmatch(r"[\w-]{1,80}", run) and is_for_this_site):
            raise RefusedError("The step is malformed, or not meant for this site.")
        policy = self._policy()
        kind: JobKind = "audit" if question.HasField("audit") else "train"
        policy.permit(kind, job)
        trustee = confirmed_trustee(self._kit)
        request = Request.of(job, _audited_model(job, question))
        last = self._memory.last_of(run)
        file_digest = self._allowed_file(run, request, policy, last.file_digest if last else None)
        require_next(last, step.id.number, fingerprint(trustee))

        if not loaded or loaded.file_digest != file_digest:
            loaded = self._load(run, request, policy, file_digest)
        answers = loaded.answers
        asked = answers.read(question)
        if isinstance(asked, Deliver):
            self._receive(run, asked, answers, policy)
        if job.epsilon and isinstance(asked, NoisyQuestion):
            asker = Asker(run, request.terms + file_digest, policy.max_epsilon)
            vector = self._ledger.answer(asker, asked, partial(answers, asked))
        else:
            vector = answers(asked)
        binding, seed = shares.binding_of(step), last.seed if last else shares.new_seed()
        words = shares.share(vector, binding, seed).data
        if question.HasField("conformity") and answers.objections:
            self._tell_owner(run, answers.objections)
        now = Answered(run, file_digest, fingerprint(trustee), seed, step.id.number, shares.digest(words))
        self._memory.save(now, last)
        terms = SeedTerms(
            run=run,
            site=self._kit.name,
            cohort_digest=binding.cohort_digest,
            smallest_cohort=policy.smallest_cohort,
        )
        if not self._sealed or self._sealed[:2] != (seed, terms):
            self._sealed = seed, terms, shares.seal(seed, terms, self._key, trustee)
        return Share(binding, self._sealed[2], words, now.share_digest)

    def _allowed_file(self, run: str, request: Request, policy: SitePolicy, pinned: str | None) -> str:
        """Return the file's digest, if the owner consents to this request on it and the run began with it."""
        consents = []
        if self._consents and policy.needs_consent(request.kind, request.job):
            consents = self._consents.covering(request, self._state / "results")
            if not consents:
                raise _LacksConsentError(request)
        file_digest = self._file.digest(policy)
        is_consented = any(consent.file_digest == file_digest for consent in consents)
        if self._consents and not is_consented and file_digest != pinned:
            self._file.require_at_rest()  # Nobody vouches for this content, which may be half of a copy.
        if consents and not is_consented:
            self._inbox.keep(run, request)
            raise RefusedError(
                "Its file, or how its policy reads it, has changed since its owner consented. The owner can "
                f"restore it, or consent again with `{consent_command(run)}`."
            )
        if pinned not in (None, file_digest):
            # A local job was drafted from the old rows, so there the whole command must start again.
            error = CannotResumeError if self._consents else RefusedError
            raise error("This site's file, or how its policy reads it, changed during the run.")
        return file_digest

    def _policy(self) -> SitePolicy:
        """A slip in editing it only pauses a job. The details stay here, as they may quote its values."""
        try:
            return SitePolicy.read(self._kit.folder / POLICY)
        except InputError:
            raise RefusedError(
                "Its policy.toml is not valid. Its owner can see why with `evenhand check`."
            ) from None

    def _load(self, run: str, request: Request, policy: SitePolicy, file_digest: str) -> _Loaded:
        """Read the file, which happens once for each run."""
        job = request.job
        answers = Answers(self._file.read(policy, file_digest, partial(self._table, request, policy)), job)
        audit(self._state, "read the file", run=run, columns=job.needed)
        log("joined", run=run)
        self._loaded = _Loaded(run, job.to_message(), file_digest, answers)
        return self._loaded

    def _table(self, request: Request, policy: SitePolicy) -> Table:
        job, name = request.job, self._kit.name
        if not job.epsilon:
            return policy.load_for(self._file.path, job, name, request.kind)
        try:
            return policy.load_rowwise(self._file.path, job.needed, job.missing, name)
        except InputError:  # One wording for every fault, since nobody may have read this job.
            raise RefusedError(
                "Its file cannot be read, or lacks one of the job's columns, all of which a private job "
                "needs. Its owner can see why with `evenhand check`."
            ) from None

    def _tell_owner(self, run: str, objections: list[str]) -> None:
        path = self._state / OBJECTIONS / f"{run}.txt"
        write_file(path, "".join(f"{it}\n" for it in objections).encode(), 0o600)
        log("found its file unlike the other sites'", see=path)

    def _receive(self, run: str, delivery: Deliver, answers: Answers, policy: SitePolicy) -> None:
        folder = self._state / "results" / run
        if folder.exists():
            return
        spent = self._ledger.spent if answers.job.epsilon else None
        files = received_files(
            delivery,
            answers,
            self._page,
            site=self._kit.name,
            run=run,
            epsilon_spent=spent,
            compare_alone=policy.compare_alone,
        )
        with staged(folder) as draft:
            for name, content in files.items():
                write_file(draft / name, content)
        log("received the result", folder=folder)


def _audited_model(job: TrainJob, question: SiteQuestion) -> Model | None:
    if not question.HasField("audit"):
        return None
    encoding = Encoding(job, knots_from(question.knots))
    return Model(encoding, AuditModel.from_body(encoding, question.audit).weights)


def run_site(kit: Kit, state: Path, data: Path, page: Page, *, needs_consent: bool = True) -> NoReturn:
    SitePolicy.read(kit.folder / POLICY)
    site = Site(kit, state, data, page, needs_consent=needs_consent)
    log("ready", role="client", name=kit.name)
    site.serve(SumsLink(Link(kit, "coordinator"), TrainJob.features_known()))
