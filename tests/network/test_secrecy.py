"""One networked run, with every message to and from the coordinator recorded after TLS."""

import json
import threading
from functools import partial
from types import SimpleNamespace

import grpc
import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, demographic_parity_difference, selection_rate
from sklearn.metrics import balanced_accuracy_score

from deployment import Deployment, evenhand
from evenhand.training.run import Run
from evenhand_core.service.hub import Listening
from evenhand_core.service.kit import Kit
from evenhand_core.shares import FRACTION_BITS
from evenhand_core.tables import read_table
from evenhand_server.coordinator import Coordinator
from evenhand_server.training.run import train
from in_process import InProcess
from lenders import three_sites

MARKER, RARE_NUMBER = "zq-7781-marker", 861_903_577


class Tap(grpc.ServerInterceptor):
    def __init__(self):
        self.messages = []

    def intercept_service(self, continuation, details):
        handler = continuation(details)

        def read(content):
            self.messages.append(content)
            return handler.request_deserializer(content)

        def write(message):
            self.messages.append(handler.response_serializer(message))
            return handler.response_serializer(message)

        return handler._replace(request_deserializer=read, response_serializer=write)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    frames, tap = three_sites(), Tap()
    frames["east"].loc[:2, ["occupation", "sex"]] = MARKER
    frames["east"].loc[3, "income"] = RARE_NUMBER
    frames["east"]["remark"] = [f"{MARKER}-{row}" for row in range(len(frames["east"]))]
    for rows in frames.values():
        rows["year"] = 2020 + rows.index % 4
    deployment = Deployment(tmp_path_factory.mktemp("secrecy"), frames)
    deployment.state("coordinator").mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grpc, "server", partial(grpc.server, interceptors=[tap]))
        coordinator = Coordinator(Kit.open(deployment.kit("coordinator")), deployment.state("coordinator"))
    serve = (Listening(deployment.addresses["coordinator"]), coordinator.admit, coordinator.run)
    threading.Thread(target=coordinator.hub.serve, args=serve, daemon=True).start()
    try:
        deployment.start("trustee", *frames)
        job = deployment.job(
            time="year", holdout_after=2022, max_gap=0.1
        )  # Drafted from the file that holds the marker.
        job_id = deployment.submit(deployment.consent(job))
        deployment.result(job_id)
    finally:
        deployment.stop()
        coordinator.hub.server.stop(0)
    stored = [
        path.read_bytes() for name in ("coordinator", "trustee") for path in deployment.state(name).iterdir()
    ]
    logs = [deployment.log(name).encode() for name in ("trustee", *frames)]
    run = Run.load(deployment.folder / f"result-{job_id}")
    return SimpleNamespace(
        deployment=deployment, frames=frames, run=run, bytes=b"".join(tap.messages + stored + logs)
    )


@pytest.fixture(scope="module")
def plain(seen):
    """The same job with nothing masked, keeping each plain update of the first site."""
    job = seen.run.result.job
    federation, updates = InProcess([read_table(seen.deployment.data(name)) for name in job.sites], job), []
    first, ask = federation.sites[0], federation.ask

    def keeping(question):
        if question.kind == "train":
            updates.append(first(first.read(question.to_message())))
        return ask(question)

    federation.ask = keeping
    return SimpleNamespace(updates=updates, run=Run.from_files(train(federation, job)))


def test_the_in_process_federation_gives_the_networked_result(seen, plain):
    assert plain.run.result.chosen
    assert dict(plain.run.files) == dict(seen.run.files)


def test_no_cell_value_reaches_the_coordinator_or_trustee(seen):
    assert b"occupation" in seen.bytes
    assert len(seen.bytes) > 5_000_000
    for secret in (MARKER.encode(), str(RARE_NUMBER).encode(), np.float64(RARE_NUMBER).tobytes()):
        assert secret not in seen.bytes.lower()
        assert secret not in seen.bytes


def test_no_plain_update_reaches_them_in_any_number_format(seen, plain):
    assert len(plain.updates) >= 16
    for update in plain.updates:
        start = np.argmax(np.abs(update[:-4]) * (np.abs(update[1:-3]) > 1e-4))
        piece = update[start : start + 4]
        for form in (piece, piece.astype(np.float32), np.rint(piece * 2**FRACTION_BITS).astype(np.int64)):
            assert form.tobytes() not in seen.bytes


def decided(seen, name, tmp_path):
    out = tmp_path / f"{name}.csv"
    evenhand("predict", seen.run.folder, seen.deployment.data(name), "--out", out)
    return seen.frames[name].assign(
        decision=pd.read_csv(out)["prediction"], label=lambda it: it["repaid"] == "yes"
    )


def assert_equals_fairlearn(figures, rows):
    grouped = rows[rows["sex"] != MARKER]  # Those few are withheld from every total.
    columns = {
        "y_true": grouped["label"],
        "y_pred": grouped["decision"],
        "sensitive_features": grouped["sex"],
    }
    assert figures["rows"] == len(grouped)
    assert figures["balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(grouped["label"], grouped["decision"])
    )
    assert figures["gap"] == pytest.approx(demographic_parity_difference(**columns))
    by_group = MetricFrame(metrics=selection_rate, **columns).by_group.to_dict()
    assert {group["name"]: group["selection_rate"] for group in figures["groups"]} == pytest.approx(by_group)


def test_summed_metrics_equal_fairlearns_on_the_pooled_rows(seen, tmp_path):
    sites = [decided(seen, name, tmp_path) for name in seen.frames]
    audit = evenhand("audit", seen.run.folder, *map(seen.deployment.data, seen.frames), "--json")
    assert_equals_fairlearn(json.loads(audit.stdout)["figures"], pd.concat(sites))

    held = [rows[rows["year"] > 2022] for rows in sites]
    chosen = seen.run.result.kept(seen.run.result.chosen)
    assert_equals_fairlearn(chosen.held.model_dump(), pd.concat(held))
    own_accuracies = [balanced_accuracy_score(it["label"], it["decision"]) for it in held]
    equation_7 = np.average(own_accuracies, weights=list(map(len, held)))
    assert chosen.site_means.balanced_accuracy == pytest.approx(equation_7)
