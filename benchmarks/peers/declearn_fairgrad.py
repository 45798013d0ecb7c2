"""DecLearn's tuned FairGrad with masking on Adult: python declearn_fairgrad.py TEST_FILE SITE_FILE...

Prints the test rows' balanced accuracy and gap. Like Evenhand, it imports once and then forks.
The encoding comes from pooled rows, which is a favour to DecLearn.
"""

import multiprocessing
import socket
import sys
import time

import numpy as np
import pandas as pd
import torch
from adult_figures import print_figures
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from declearn.communication.utils import NetworkClientConfig, NetworkServerConfig
from declearn.fairness.core import FairnessInMemoryDataset
from declearn.fairness.fairgrad import FairgradControllerServer
from declearn.main import FederatedClient, FederatedServer
from declearn.main.config import FLOptimConfig, FLRunConfig
from declearn.model.torch import TorchModel
from declearn.secagg.masking import MaskingSecaggConfigClient, MaskingSecaggConfigServer
from declearn.secagg.utils import IdentityKeys
from declearn.utils import set_device_policy


def dataset(inputs, labels, groups, weights):
    return FairnessInMemoryDataset(
        inputs, s_attr=groups[:, None], target=labels, s_wght=weights, expose_data_type=True, seed=0
    )


def client(port, index, keys, columns):
    time.sleep(0.05)  # A client that dials before the server listens would wait a whole second.
    cut = len(columns[0]) // 10
    FederatedClient(
        NetworkClientConfig("websockets", f"ws://127.0.0.1:{port}", f"site-{index}"),
        train_data=dataset(*(column[cut:] for column in columns)),
        valid_data=dataset(*(column[:cut] for column in columns)),
        secagg=MaskingSecaggConfigClient(IdentityKeys(keys[index], [key.public_key() for key in keys])),
        verbose=False,
    ).run()


def main(test_file, *site_files):
    set_device_policy(gpu=False)
    torch.manual_seed(0)
    frame = pd.concat(
        [pd.read_csv(path) for path in (*site_files, test_file)], keys=range(len(site_files) + 1)
    )
    labels = (frame.pop("income") == ">50K").to_numpy(np.float32)
    groups = (frame.pop("sex") == "Male").to_numpy(int)
    numeric = frame.select_dtypes("number").columns
    frame[numeric] = (frame[numeric] - frame[numeric].mean()) / frame[numeric].std()
    inputs, cells = pd.get_dummies(frame).to_numpy(np.float32), 2 * groups + labels.astype(int)
    weights = (len(cells) / 4 / np.bincount(cells))[cells].astype(np.float32)
    owner = frame.index.get_level_values(0).to_numpy()

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    layers = [torch.nn.Linear(inputs.shape[1], 64), torch.nn.ReLU(), torch.nn.Linear(64, 32), torch.nn.ReLU()]
    network = torch.nn.Sequential(*layers, torch.nn.Linear(32, 1), torch.nn.Flatten(0))
    server = FederatedServer(
        TorchModel(network, torch.nn.BCEWithLogitsLoss(pos_weight=torch.tensor([3.15]))),
        NetworkServerConfig("websockets", "127.0.0.1", port, heartbeat=0.02),
        FLOptimConfig.from_params(
            client_opt={"lrate": 1e-4, "modules": ["adam"]},
            fairness=FairgradControllerServer("demographic_parity", eta=0.3),
        ),
        secagg=MaskingSecaggConfigServer(bitsize=64, clipval=1e8),
    )
    keys = [Ed25519PrivateKey.generate() for _ in site_files]
    for index in range(len(keys)):
        own = [column[owner == index] for column in (inputs, labels, groups, weights)]
        multiprocessing.get_context("fork").Process(
            target=client, args=(port, index, keys, own), daemon=True
        ).start()
    server.run(
        FLRunConfig.from_params(
            rounds=20,
            register={"min_clients": len(keys), "max_clients": len(keys), "timeout": 60},
            training={"batch_size": 256, "shuffle": True},
            evaluate={"batch_size": 4096},
            fairness={"batch_size": 4096, "thresh": 0},
        )
    )
    test = owner == len(keys)
    decided = network(torch.from_numpy(inputs[test])).detach().numpy() > 0
    print_figures(decided, labels[test] == 1, groups[test] == 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
