"""What private jobs have cost a site, and the noisy answers that they got."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from evenhand_client.ledger import PrivacyLedger
from evenhand_core.errors import RefusedError
from evenhand_core.training import Floats
from evenhand_core.training.privacy import DRAFT_SHARE, Noise, epsilon_of, rho_for
from evenhand_core.training.questions.noisy import NoisyQuestion

# A release is one budget of a job's ε on one file. `epsilon` is what `rho`, the part spent so far, comes to.
_SCHEMA = """
CREATE TABLE releases (
    number INTEGER PRIMARY KEY, subject TEXT, opened_by TEXT, time TEXT, job TEXT, rho REAL, epsilon REAL
);
CREATE TABLE answers (key TEXT PRIMARY KEY, answer BLOB)
"""


@dataclass(frozen=True)
class Asker:
    run: str
    subject: str
    """Stands for the job's terms and the site's file. Under one subject, equal questions have equal sums."""
    cap: float


class SiteLedger(PrivacyLedger):
    def __init__(self, state: Path) -> None:
        super().__init__(state, _SCHEMA)

    def answer(self, asker: Asker, question: NoisyQuestion, compute: Callable[[], Floats]) -> Floats:
        """Return the answer that this question has had, or else compute one and save it with its cost."""
        asked = question.to_message()
        asked.ClearField("job")
        key = hashlib.sha256(asker.subject.encode() + asked.SerializeToString(deterministic=True)).hexdigest()
        for (stored,) in self._database.run("SELECT answer FROM answers WHERE key = ?", key):
            return np.frombuffer(stored, "<f8")
        number, rho = self._charged(asker, question)
        answer, now = compute(), datetime.now(UTC).isoformat(timespec="seconds")
        release = (
            number,
            asker.subject,
            asker.run,
            now,
            question.encoding.job_message.json,
            rho,
            epsilon_of(rho),
        )
        with self._database.transaction() as database:
            database.execute(
                "INSERT INTO releases VALUES (?, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET rho = excluded.rho, epsilon = excluded.epsilon",
                release,
            )
            database.execute("INSERT INTO answers VALUES (?, ?)", (key, answer.astype("<f8").tobytes()))
        return answer

    def _charged(self, asker: Asker, question: NoisyQuestion) -> tuple[int | None, float]:
        """Return the release that pays, which is None for a new one, and all that it will then have spent.

        A job that starts again goes on with the budget that it had. Only another run can open a new one.
        """
        job, cost = question.job, Noise(question.job, question.share, question.length).cost
        assert job.epsilon
        budget = rho_for(job.epsilon)
        query = "SELECT number, opened_by, rho, epsilon FROM releases WHERE subject = ? ORDER BY number DESC"
        number, opened_by, rho, paid = next(iter(self._database.run(query, asker.subject)), (None, "", 0, 0))
        if number is None or (rho + cost > budget and opened_by != asker.run):
            is_first_use_of_draft = job.drafted_privately and number is None
            number, rho, paid = None, DRAFT_SHARE * budget * is_first_use_of_draft, 0
        if rho + cost > budget:
            raise RefusedError(f"This question would take the job past its ε of {job.epsilon:g}.")
        self.require_room_for(job.epsilon, asker.cap + paid)
        return number, rho + cost
