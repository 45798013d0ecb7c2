"""The real services with no training to do: python benchmarks/trivial_rounds.py SITES VALUES ROUNDS

Prints the median seconds of a round, with TLS, secure sums, journals and audit logs.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


class AddOne:
    """In place of a question: every site adds one to the weights."""

    def __init__(self, job, weights):
        self._job, self._weights, self.length = job, weights, len(weights)

    def to_message(self):
        from evenhand_proto.v1.questions_pb2 import Copies, SiteQuestion

        return SiteQuestion(job=self._job.to_message(), measure=Copies(weights=self._weights.tobytes()))

    def unpack(self, total):
        return total


def rounds(federation, job, lost):
    """In place of the method."""
    values, count = int(job.positive), job.seed
    federation.ask(AddOne(job, np.zeros(1, np.float32)))
    weights, times = np.zeros(values, np.float32), [time.perf_counter()]
    for _ in range(count):
        weights = (federation.ask(AddOne(job, weights)) / len(job.sites)).astype(np.float32)
        times.append(time.perf_counter())
    assert (weights == count).all()
    return {"figures": str(statistics.median(np.diff(times))).encode()}


def main(sites, values, count):
    from evenhand.local.process import Launcher
    from evenhand.training.local import LocalSites
    from evenhand_core.tables import ReadOptions
    from evenhand_core.training.job import TrainJob
    from evenhand_proto.v1.operator_pb2 import Job

    with (
        tempfile.TemporaryDirectory() as folder,
        Launcher("trivial_rounds", "evenhand_server.trustee") as launcher,
    ):
        paths = [Path(folder, f"site-{index}.csv") for index in range(sites)]
        for path in paths:
            path.write_text("x,s,y\n1,a,no\n2,b,no\n")
        columns = {
            "sensitive": [{"name": "s", "values": ["a", "b"]}],
            "columns": [{"name": "x", "kind": "number"}],
        }
        job = TrainJob(label="y", positive=str(values), negative=["no"], seed=count, **columns)
        message = Job(train=job.to_message())
        with LocalSites.of(paths, ReadOptions()).run(launcher, message) as (files, _):
            print(files["figures"].decode())


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    main(*map(int, sys.argv[1:]))
else:  # Imported by the launcher, before it forks the services.
    from evenhand_client.site.answers import Answers
    from evenhand_server import coordinator

    coordinator.train = rounds
    Answers.read = lambda _, message: message
    Answers.__call__ = lambda _, message: np.frombuffer(message.measure.weights, np.float32) + 1.0
