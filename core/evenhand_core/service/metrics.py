"""Prometheus metrics of a hub: job states, expiry dates and the process's own figures, never data."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime

from prometheus_client import REGISTRY, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from evenhand_core.errors import InputError
from evenhand_core.service.kit import host_and_port
from evenhand_core.service.queue import JobQueue
from evenhand_proto.v1.operator_pb2 import JobStatus


class _Jobs(Collector):
    def __init__(self, queue: JobQueue) -> None:
        self._queue = queue

    def collect(self) -> Iterator[GaugeMetricFamily]:
        jobs = self._queue.latest(1000)
        by_state = GaugeMetricFamily("evenhand_jobs", "The latest 1,000 jobs, by state", labels=["state"])
        for name, state in JobStatus.State.items()[1:]:
            by_state.add_metric([name.lower()], sum(job.state == state for job in jobs))
        yield by_state
        yield GaugeMetricFamily(
            "evenhand_progress", "Share done of the running job", sum(j.fraction for j in jobs)
        )
        absent = sum(len(job.waiting_for) for job in jobs)
        yield GaugeMetricFamily("evenhand_waiting_for", "Participants that the running job waits for", absent)


class _Certificates(Collector):
    def __init__(self, expiries: Callable[[], Mapping[str, datetime]]) -> None:
        self._expiries = expiries

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(
            "evenhand_certificate_expiry_timestamp_seconds",
            "When the certificate of the hub, and of each member that has called it, expires",
            labels=["name"],
        )
        for name, expires in self._expiries().items():
            family.add_metric([name], expires.timestamp())
        yield family


def serve_metrics(address: str, queue: JobQueue, expiries: Callable[[], Mapping[str, datetime]]) -> None:
    host, port = host_and_port(address)
    REGISTRY.register(_Jobs(queue))
    REGISTRY.register(_Certificates(expiries))
    try:
        start_http_server(port, host)
    except OSError as error:
        raise InputError(f"Cannot serve metrics on {address}: {error.strerror}.") from None
