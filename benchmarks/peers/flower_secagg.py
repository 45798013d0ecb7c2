"""CPU seconds of one SecAgg+ sum, every party in one process: python flower_secagg.py SITES VALUES"""

import copy
import logging
import sys
import time
from types import SimpleNamespace

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, RecordDict
from flwr.client.mod import secaggplus_mod
from flwr.common import Code, FitRes, Status, ndarrays_to_parameters
from flwr.compat.common.recorddict_compat import fitres_to_recorddict
from flwr.server import LegacyContext
from flwr.server.strategy import FedAvg
from flwr.server.workflow import SecAggPlusWorkflow
from flwr.server.workflow.constant import MAIN_CONFIGS_RECORD, MAIN_PARAMS_RECORD, Key
from flwr.supercore.task_identity import TaskIdentity


def context(node):
    return Context(run_id=1, node_id=node, node_config={}, state=RecordDict(), run_config={})


def main(sites, values):
    logging.getLogger("flwr").setLevel(logging.ERROR)
    TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1
    vectors = {node: np.random.default_rng(node).uniform(-1, 1, values) for node in range(10, 10 + sites)}
    contexts = {node: context(node) for node in vectors}

    def fit(message, own):
        result = FitRes(Status(Code.OK, ""), ndarrays_to_parameters([vectors[own.node_id]]), 1000, {})
        return Message(fitres_to_recorddict(result, False), reply_to=message)

    def send_and_receive(messages, timeout):
        return [secaggplus_mod(copy.deepcopy(it), contexts[it.metadata.dst_node_id], fit) for it in messages]

    server = LegacyContext(context(1), strategy=FedAvg(fit_metrics_aggregation_fn=lambda _: {}, inplace=True))
    for node in vectors:
        server.client_manager.register(SimpleNamespace(cid=str(node), node_id=node))
    server.state[MAIN_CONFIGS_RECORD] = ConfigRecord({Key.CURRENT_ROUND: 1})
    server.state[MAIN_PARAMS_RECORD] = ArrayRecord([np.zeros(1)])
    shares = min(sites, 11)
    workflow = SecAggPlusWorkflow(num_shares=shares, reconstruction_threshold=shares // 2 + 1)
    start = time.process_time()
    workflow(SimpleNamespace(send_and_receive=send_and_receive), server)
    print(time.process_time() - start)
    [mean] = server.state[MAIN_PARAMS_RECORD].to_numpy_ndarrays()
    assert np.allclose(mean, np.mean(list(vectors.values()), 0), atol=1e-3)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
