"""The migration of a hub's queue from format 1, which stored each job's settings as protobuf fields."""

import sqlite3
from typing import TypeVar

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from evenhand_core.documents import Document
from evenhand_core.planning.job import PlanJob
from evenhand_core.training.job import TrainJob
from evenhand_proto.v1 import format1_pb2
from evenhand_proto.v1.operator_pb2 import Job
from evenhand_proto.v1.training_pb2 import AuditJob, Knots

D = TypeVar("D", bound=Document)


def migrate_queue(database: sqlite3.Connection) -> None:
    """Store each job as it would be submitted today, so that submitting it again still resumes it."""
    for job_id, content in database.execute("SELECT id, job FROM jobs").fetchall():
        job = _upgraded(format1_pb2.Job.FromString(content))
        database.execute(
            "UPDATE jobs SET job = ? WHERE id = ?", (job.SerializeToString(deterministic=True), job_id)
        )


def _upgraded(job: format1_pb2.Job) -> Job:
    if job.HasField("plan"):
        return Job(plan=_read(PlanJob, job.plan).to_message())
    if job.HasField("train"):
        return Job(train=_read(TrainJob, job.train).to_message())
    knots = Knots.FromString(job.audit.knots.SerializeToString())
    return Job(
        audit=AuditJob(
            job=_read(TrainJob, job.audit.job).to_message(), knots=knots, weights=job.audit.weights
        )
    )


def _read(kind: type[D], message: Message) -> D:
    fields = MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    return kind.checked(fields, "A stored job")
