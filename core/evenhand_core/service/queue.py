"""A hub's jobs and their results, in SQLite. Jobs run one at a time, oldest first."""

import math
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from evenhand_core.errors import EvenhandError, InputError, RefusedError, StoppedError, StorageError
from evenhand_core.service.format1 import migrate_queue
from evenhand_core.service.logs import log
from evenhand_core.service.pauses import FAULT_SECONDS, RETRY_SECONDS, SUBMIT_AGAIN
from evenhand_core.service.state import Database
from evenhand_proto.v1.operator_pb2 import Job, JobStatus

T = TypeVar("T")
MAX_QUEUED_JOBS = 100
OPEN = (JobStatus.QUEUED, JobStatus.RUNNING)
ENDED = (JobStatus.DONE, JobStatus.FAILED, JobStatus.CANCELLED)
_STATUS = "id, state, exit_code, message"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS jobs (
    id TEXT PRIMARY KEY, job BLOB, state INTEGER, exit_code INTEGER, message TEXT
);
CREATE TABLE IF NOT EXISTS submissions (token TEXT PRIMARY KEY, id TEXT);
CREATE TABLE IF NOT EXISTS files (id TEXT, name TEXT, content BLOB, PRIMARY KEY (id, name))
"""


class JobQueue:
    def __init__(self, state: Path, on_end: Callable[[], None] = lambda: None) -> None:
        """`on_end` is called when a job ends for good, before anyone who watches it is told."""
        self._on_end = on_end
        self._database = Database(state / "jobs.sqlite", _SCHEMA, [migrate_queue])
        self._changed = threading.Condition()
        self._progress: dict[str, JobStatus] = {}
        self._fault = ""

    def submit(self, job: Job, token: str) -> JobStatus:
        """Queue a job. A repeated token, or a job equal to an unfinished one, joins or resumes that one."""
        content = job.SerializeToString(deterministic=True)
        with self._changed, self._database.transaction() as database:
            earlier = database.execute(
                "SELECT id, state FROM jobs WHERE id IN (SELECT id FROM submissions WHERE token = ?) "
                "OR (job = ? AND state IN (?, ?, ?))",
                (token, content, *OPEN, JobStatus.STOPPED),
            ).fetchone()
            job_id, state = earlier or (f"{job.WhichOneof('kind')}-{secrets.token_hex(6)}", JobStatus.STOPPED)
            if state == JobStatus.STOPPED:
                (waiting,) = database.execute(
                    "SELECT count(*) FROM jobs WHERE state IN (?, ?)", OPEN
                ).fetchone()
                if waiting >= MAX_QUEUED_JOBS:
                    raise RefusedError(f"{MAX_QUEUED_JOBS} jobs are waiting, which is the limit. Cancel one.")
                database.execute(
                    "REPLACE INTO jobs VALUES (?, ?, ?, 0, '')", (job_id, content, JobStatus.QUEUED)
                )
            is_new = database.execute(
                "INSERT OR IGNORE INTO submissions VALUES (?, ?)", (token, job_id)
            ).rowcount
            self._changed.notify_all()
        status = self.status(job_id)
        if earlier and is_new:
            status.found = state
        return status

    def take(self) -> tuple[str, Job]:
        """Wait for the next job. One that was running when the process died comes first."""
        query = "SELECT id, job FROM jobs WHERE state IN (?, ?) ORDER BY rowid LIMIT 1"
        with self._changed:
            [(job_id, content)] = self._changed.wait_for(lambda: self._database.run(query, *OPEN))
            self._move(job_id, OPEN, JobStatus.RUNNING)
        return job_id, Job.FromString(content)

    def finish(self, job_id: str, files: Mapping[str, bytes], remark: str = "") -> None:
        with self._changed:
            with self._database.transaction() as database:
                database.executemany(
                    "REPLACE INTO files VALUES (?, ?, ?)", [(job_id, *file) for file in files.items()]
                )
            self._move(job_id, OPEN, JobStatus.DONE, 0, remark)

    def fail(self, job_id: str, error: EvenhandError) -> None:
        state = JobStatus.STOPPED if isinstance(error, StoppedError) else JobStatus.FAILED
        self._move(job_id, (JobStatus.RUNNING,), state, error.exit_code, str(error))

    def cancel(self, job_id: str) -> None:
        self._move(
            job_id, (*OPEN, JobStatus.STOPPED), JobStatus.CANCELLED, 1, "The operator cancelled the job."
        )

    def report(self, job_id: str, progress: JobStatus) -> None:
        """Show these fields in the status of the running job."""
        with self._changed:
            self._progress = {job_id: progress}
            self._changed.notify_all()

    def outlast_faults(self, action: Callable[[], T], seconds: float = FAULT_SECONDS) -> T:
        """Repeat `action` while the hub's storage is at fault, for up to `seconds`. Open jobs show why."""
        since = math.inf
        try:
            while True:
                try:
                    return action()
                except StorageError as fault:
                    since = min(since, time.monotonic())
                    if time.monotonic() - since >= seconds:
                        raise StorageError(f"{fault} {SUBMIT_AGAIN}") from None
                    self._show_fault(str(fault))
                    time.sleep(RETRY_SECONDS)
        finally:
            self._show_fault("")

    def status(self, job_id: str) -> JobStatus:
        rows = self._database.run(f"SELECT {_STATUS} FROM jobs WHERE id = ?", job_id)
        if not rows:
            raise InputError(f"There is no job {job_id[:40]!r}. `evenhand status` lists the jobs.")
        return self._status_of(*rows[0])

    def has_ended(self, job_id: str) -> bool:
        """Whether the job can never run again, which is also true of one that the queue does not know."""
        rows = self._database.run("SELECT state FROM jobs WHERE id = ?", job_id)
        return all(state in ENDED for (state,) in rows)

    def is_open(self, job_id: str) -> bool:
        """Whether the job is queued or running."""
        return bool(self._database.run("SELECT 1 FROM jobs WHERE id = ? AND state IN (?, ?)", job_id, *OPEN))

    def await_change(self, seen: JobStatus, seconds: float) -> JobStatus:
        with self._changed:
            self._changed.wait_for(lambda: self.status(seen.id) != seen, seconds)
        return self.status(seen.id)

    def latest(self, most: int) -> list[JobStatus]:
        rows = self._database.run(f"SELECT {_STATUS} FROM jobs ORDER BY rowid DESC LIMIT ?", most)
        return [self._status_of(*row) for row in reversed(rows)]

    def files(self, job_id: str) -> list[tuple[str, bytes]]:
        state = self.status(job_id).state
        if state != JobStatus.DONE:
            raise InputError(f"{job_id} has no result: it is {JobStatus.State.Name(state).lower()}.")
        return self._database.run("SELECT name, content FROM files WHERE id = ?", job_id)

    def _status_of(
        self, job_id: str, state: JobStatus.State.ValueType, exit_code: int, message: str
    ) -> JobStatus:
        status = JobStatus(id=job_id, state=state, exit_code=exit_code, message=message)
        if state == JobStatus.RUNNING:
            status.MergeFrom(self._progress.get(job_id, JobStatus()))
        if state in OPEN and self._fault:
            status.message = f"Paused: {self._fault}"
        return status

    def _show_fault(self, fault: str) -> None:
        if fault != self._fault:
            if fault:
                log("paused", cause=fault)
            with self._changed:
                self._fault = fault
                self._changed.notify_all()

    def _move(
        self,
        job_id: str,
        sources: tuple[int, ...],
        state: JobStatus.State.ValueType,
        exit_code: int = 0,
        message: str = "",
    ) -> None:
        with self._changed:
            if self.status(job_id).state in sources:
                self._database.run(
                    "UPDATE jobs SET state = ?, exit_code = ?, message = ? WHERE id = ?",
                    state,
                    exit_code,
                    message,
                    job_id,
                )
                log("job", id=job_id, state=JobStatus.State.Name(state).lower(), message=message)
                if state in ENDED:
                    self._on_end()
                self._changed.notify_all()
