"""A Flower app whose three clients add one to 10,000 values. It writes the seconds of each round."""

import json
import time
from pathlib import Path

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg

client = ClientApp()
server = ServerApp()


@client.train()
def train(message, context):
    arrays = ArrayRecord([values + 1 for values in message.content["arrays"].to_numpy_ndarrays()])
    return Message(
        RecordDict({"arrays": arrays, "metrics": MetricRecord({"num-examples": 1})}), reply_to=message
    )


@server.main()
def main(grid, context):
    times = []
    result = FedAvg(fraction_evaluate=0, min_train_nodes=3, min_available_nodes=3).start(
        grid,
        ArrayRecord([np.zeros(10_000, np.float32)]),
        num_rounds=4,
        evaluate_fn=lambda *_: times.append(time.perf_counter()),
    )
    assert np.allclose(result.arrays.to_numpy_ndarrays()[0], 4)
    Path(context.run_config["out"]).write_text(json.dumps(np.diff(times)[1:].tolist()))
