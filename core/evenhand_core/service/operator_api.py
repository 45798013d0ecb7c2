"""The calls that a hub answers for its operator."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import grpc

from evenhand_core.errors import InputError, RefusedError, StorageError
from evenhand_core.service.link import POLL_SECONDS
from evenhand_core.service.members import Membership
from evenhand_core.service.queue import JobQueue
from evenhand_core.service.versions import require_protocol
from evenhand_proto.v1 import operator_pb2 as pb
from evenhand_proto.v1.documents_pb2 import Support
from evenhand_proto.v1.operator_pb2_grpc import OperatorServicer

CHUNK_BYTES = 1 << 20


@contextmanager
def refusals(context: grpc.ServicerContext) -> Iterator[None]:
    """End the call with the status that `Link.call` turns back into the same error."""
    try:
        yield
    except InputError as error:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error)[:1500])
    except RefusedError as error:
        context.abort(grpc.StatusCode.PERMISSION_DENIED, str(error)[:1500])
    except StorageError as error:
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error)[:1500])


class OperatorApi(OperatorServicer):
    def __init__(
        self, members: Membership, queue: JobQueue, admit: Callable[[pb.Job], pb.Job], support: Support
    ) -> None:
        self._members, self._queue, self._admit, self._support = members, queue, admit, support

    @contextmanager
    def _for_operator(self, context: grpc.ServicerContext) -> Iterator[None]:
        self._members.caller(context, "operator")
        with refusals(context):
            yield

    def Hello(self, request: pb.HelloRequest, context: grpc.ServicerContext) -> pb.Greeting:
        caller = self._members.caller(context)
        greeting = pb.Greeting(name=caller.name, role=caller.role, support=self._support)
        if caller.role == "operator":
            for name, expires in self._members.expiries().items():
                greeting.certificates_expire[name] = int(expires.timestamp())
        return greeting

    def Attend(self, request: pb.Presence, context: grpc.ServicerContext) -> pb.Presence:
        caller = self._members.caller(context, "client", "trustee", "community")
        self._members.seat(caller.name).attend(context)
        return pb.Presence()

    def Submit(self, request: pb.Submission, context: grpc.ServicerContext) -> pb.JobStatus:
        with self._for_operator(context):
            require_protocol(request.protocol, "the operator", "this service")
            if not request.token:
                raise InputError("A submission needs a token.")
            return self._queue.submit(self._admit(request.job), request.token)

    def List(self, request: pb.ListRequest, context: grpc.ServicerContext) -> pb.JobList:
        with self._for_operator(context):
            return pb.JobList(jobs=self._queue.latest(1000))

    def Watch(self, request: pb.JobStatus, context: grpc.ServicerContext) -> pb.JobStatus:
        with self._for_operator(context):
            return self._queue.await_change(request, POLL_SECONDS)

    def Cancel(self, request: pb.JobId, context: grpc.ServicerContext) -> pb.JobStatus:
        with self._for_operator(context):
            self._queue.cancel(request.id)
            return self._queue.status(request.id)

    def Download(self, request: pb.JobId, context: grpc.ServicerContext) -> Iterator[pb.FilePart]:
        with self._for_operator(context):
            for name, content in self._queue.files(request.id):
                for start in range(0, len(content) or 1, CHUNK_BYTES):
                    yield pb.FilePart(name=name, content=content[start : start + CHUNK_BYTES])
