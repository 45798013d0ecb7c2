"""The site's service: check each question against its policy, answer it, and send the answer as a share."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, cast

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from evenhand_client.site.answers import Answers
from evenhand_client.site.memory import Memory
from evenhand_client.site.policy import SitePolicy
from evenhand_client.site.records import Records
from evenhand_core import shares
from evenhand_core.errors import InputError, RefusedError
from evenhand_core.files import write_folder
from evenhand_core.service.certificates import fingerprint, load_key
from evenhand_core.service.kit import KEY, POLICY, TRUSTEE_FINGERPRINT, TRUSTEE_KEY, Kit, load_part
from evenhand_core.service.link import Link
from evenhand_core.service.logs import audit, log, shareable
from evenhand_core.service.sums import SumsLink
from evenhand_core.service.versions import require_protocol
from evenhand_core.training.halves import shipped
from evenhand_core.training.job import TrainJob
from evenhand_core.training.model import Model, model_file
from evenhand_core.training.questions.measuring import Deliver
from evenhand_core.training.result import RESULT, RunResult, SiteFigures
from evenhand_proto.v1.documents_pb2 import Document
from evenhand_proto.v1.questions_pb2 import SiteQuestion
from evenhand_proto.v1.sums_pb2 import Envelope, Step

Page = Callable[[RunResult, SiteFigures], str]


def confirmed_trustee(kit: Kit) -> X25519PublicKey:
    key = load_part(kit.folder, TRUSTEE_KEY, load_pem_public_key)
    confirmation = kit.folder / TRUSTEE_FINGERPRINT
    if not confirmation.exists() or confirmation.read_text().strip() != fingerprint(key):
        raise RefusedError(
            "This site has not confirmed the trustee's key. Its owner must run `evenhand trust`."
        )
    return cast(X25519PublicKey, key)


@dataclass(frozen=True)
class _Loaded:
    run: str
    asked: Document
    fingerprint: bytes
    answers: Answers


class Site:
    def __init__(self, kit: Kit, state: Path, data: Path, page: Page) -> None:
        self._kit, self._state, self._data, self._page = kit, state, data, page
        self._key, self._memory = load_key(kit.read(KEY)), Memory(state)
        self._loaded: _Loaded | None = None

    def serve(self, coordinator: SumsLink) -> NoReturn:
        while True:
            step = coordinator.next_step()
            entry = {"run": step.id.run, "step": step.id.number, "cohort": list(step.cohort)}
            try:
                require_protocol(step.protocol, "the coordinator", self._kit.name)
                question = SiteQuestion.FromString(step.question)
                entry["question"] = question.WhichOneof("kind") or "unknown"
                envelope, words = self.share(step, question)
                sent = {"values": step.length, "bytes": words.nbytes + envelope.ByteSize()}
                audit(self._state, "sent a share", **entry, **sent, blake3=envelope.share_digest.hex())
                coordinator.send_share(step.id, envelope, words)
            except Exception as error:
                self._loaded = None  # The owner may now mend the file or the policy.
                audit(self._state, "declined", **entry, sent=str(shareable(error)))
                coordinator.decline(step.id, error)

    def share(self, step: Step, question: SiteQuestion) -> tuple[Envelope, memoryview]:
        """The share for this step. It is on disk before it is returned, so a retry sends the same bytes."""
        if not re.fullmatch(r"[\w-]{1,80}", step.id.run) or self._kit.name not in step.cohort:
            raise RefusedError("The step is malformed, or not meant for this site.")
        policy, cohort = self._policy(), frozenset(step.cohort)
        policy.permit_cohort(cohort, self._memory.cohorts())
        binding = shares.binding_of(step)
        binding.site, binding.smallest_cohort = self._kit.name, policy.smallest_cohort
        if earlier := self._memory.sent(binding):
            return earlier
        trustee, loaded = confirmed_trustee(self._kit), self._load(step.id.run, question, policy)
        if isinstance(delivery := loaded.answers.read(question), Deliver):
            self._receive(step.id.run, delivery, loaded.answers)
        envelope, words = shares.share(loaded.answers(question), binding, self._key, trustee)
        self._memory.save(binding, cohort, loaded.fingerprint, envelope, words.data)
        return envelope, words.data

    def _policy(self) -> SitePolicy:
        """A slip in editing it only pauses a job. The details stay here, as they may quote its values."""
        try:
            return SitePolicy.read(self._kit.folder / POLICY)
        except InputError:
            raise RefusedError(
                "Its policy.toml is not valid. Its owner can see why with `evenhand check`."
            ) from None

    def _load(self, run: str, question: SiteQuestion, policy: SitePolicy) -> _Loaded:
        """Read the file once for each run, and check the policy at every step."""
        loaded = (
            self._loaded
            if self._loaded and (self._loaded.run, self._loaded.asked) == (run, question.job)
            else None
        )
        job = loaded.answers.job if loaded else TrainJob.from_message(question.job)
        policy.permit("audit" if question.HasField("audit") else "train", job)
        if loaded is None:
            self._loaded = None
            records = Records(policy.load(self._data, job.needed, job.missing, self._kit.name), job)
            with self._data.open("rb") as file:
                content = hashlib.file_digest(file, "sha256")
            content.update(policy.model_dump_json(include={"columns", "values", "reading"}).encode())
            self._memory.require_same_data(run, content.digest())
            audit(self._state, "read the file", run=run, columns=job.needed)
            log("joined", run=run)
            loaded = self._loaded = _Loaded(run, job.to_message(), content.digest(), Answers(records))
        return loaded

    def _receive(self, run: str, delivery: Deliver, answers: Answers) -> None:
        folder = self._state / "results" / run
        if folder.exists():
            return
        result, files = RunResult.model_validate_json(delivery.result), {RESULT: delivery.result}
        if delivery.copies is not None:
            model = Model(delivery.encoding, shipped(delivery.copies))
            own = SiteFigures(site=self._kit.name, model=model.id, held=answers.own_figures(delivery.copies))
            files[model_file(model.id)] = model.serialised()
            files["site.json"] = own.model_dump_json(indent=1).encode()
            files["site.html"] = self._page(result, own).encode()
        write_folder(folder, files)
        log("received the result", folder=folder)


def run_site(kit: Kit, state: Path, data: Path, page: Page) -> NoReturn:
    SitePolicy.read(kit.folder / POLICY)
    site = Site(kit, state, data, page)
    log("ready", role="client", name=kit.name)
    site.serve(SumsLink(Link(kit, "coordinator"), TrainJob.features_known()))
