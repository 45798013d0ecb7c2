"""One step while the coordinator waits for it: who has answered, who has not, and why."""

import threading
from collections.abc import Collection, Mapping

from evenhand_core import shares
from evenhand_core.errors import CannotResumeError, EvenhandError, RefusedError, StoppedError, error_for
from evenhand_core.service.pauses import SUBMIT_AGAIN, Pauses
from evenhand_core.service.sums import consent_command
from evenhand_proto.v1 import sums_pb2 as pb
from evenhand_proto.v1.operator_pb2 import JobStatus
from evenhand_server.party import Total

TRUSTEE = "the trustee"
_IN_FLIGHT_BYTES = 8 << 20  # Transfers take turns within this, or four at a time if they are larger.


class AbsentError(StoppedError):
    def __init__(self, names: list[str], seconds: float) -> None:
        super().__init__(
            f"No answer from {', '.join(names)} in {seconds:g} s. Submit the job again to resume it."
        )
        self.names = names


class OpenStep:
    """The exchange's lock guards every change to it."""

    def __init__(self, step: pb.Step, needs: Collection[str], envelopes: Mapping[str, pb.Envelope]) -> None:
        """With the `envelopes` of the run's last step, the trustee works while the sites do."""
        self.step, self.needs, self.binding = step, needs, shares.binding_of(step)
        self.turns = threading.Semaphore(
            max(4, _IN_FLIGHT_BYTES // max(8 * step.length, len(step.question), 1))
        )
        self.awaited = set(step.cohort) | ({TRUSTEE} if envelopes else set())
        self.total, self.envelopes = Total(step.length + 1), dict(envelopes)
        self.trustee_total: shares.Words | None = None
        self.refusal: EvenhandError | None = None
        self._without_consent: set[str] = set()
        self._pauses = Pauses()

    def hear_refusal(self, name: str, refusal: pb.Refusal) -> None:
        """Note why a participant gives no answer, and end the step unless that can change by waiting."""
        cause = refusal.message[:1000]
        self._without_consent.discard(name)
        if refusal.lacks_consent:
            self._without_consent.add(name)
            self._pauses.forget(name)
        elif refusal.may_pass:
            if self._pauses.hear(name, cause):
                self.refusal = StoppedError(f"{self._pauses.describe([name])} {SUBMIT_AGAIN}")
        elif refusal.cannot_resume:
            self.refusal = CannotResumeError(f"At {name}: {cause}")
        elif refusal.exit_code == RefusedError.exit_code:
            self.refusal = StoppedError(f"Declined by {name}: {cause} {SUBMIT_AGAIN}")
        else:
            self.refusal = error_for(refusal.exit_code, f"At {name}: {cause}")

    def reasons(self) -> JobStatus:
        """Say which of the awaited have a fault, and whose owners have yet to consent, and how they can."""
        status = JobStatus(message=self._pauses.describe(self.awaited))
        if names := sorted(self._without_consent & self.awaited):
            status.waiting_for_consent.extend(names)
            status.consent_command = consent_command(self.step.id.run)
        return status

    def stop_after(self, seconds: float) -> StoppedError:
        """Return the error for a step that was not answered in this time."""
        status = self.reasons()
        if status.message:
            return StoppedError(f"{status.message} {SUBMIT_AGAIN}")
        if status.waiting_for_consent:
            return StoppedError(
                f"No consent from {', '.join(status.waiting_for_consent)} in {seconds:g} s. Each owner "
                f"can give it with `{status.consent_command}`. Then submit the job again to resume it."
            )
        return AbsentError(sorted(self.awaited), seconds)
