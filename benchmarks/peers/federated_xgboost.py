"""XGBoost's own federated mode on Adult: python federated_xgboost.py TEST_FILE SITE_FILE...

Prints the test rows' balanced accuracy and gap. It imports once and then forks, and runs 100 default trees
with balanced classes, without TLS. The lists of categories come from pooled rows, which is a favour to it.
"""

import multiprocessing
import socket
import sys

import pandas as pd
import xgboost
from adult_figures import print_figures
from xgboost.federated import run_federated_server


def site(rank, sites, port, inputs, labels, test_inputs, results):
    place = {"federated_server_address": f"127.0.0.1:{port}", "federated_world_size": sites}
    with xgboost.collective.CommunicatorContext(dmlc_communicator="federated", federated_rank=rank, **place):
        rows = xgboost.DMatrix(inputs, labels, enable_categorical=True)
        settings = {"objective": "binary:logistic", "scale_pos_weight": 3.15, "nthread": 1}
        model = xgboost.train(settings, rows, 100)
    if rank == 0:
        results.put(model.inplace_predict(test_inputs) > 0.5)


def main(*files):
    rows = pd.concat(map(pd.read_csv, files), keys=range(len(files)))
    labels, is_male = rows.pop("income") == ">50K", rows.pop("sex") == "Male"
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    forking, sites = multiprocessing.get_context("fork"), len(files) - 1
    forking.Process(target=run_federated_server, args=(sites, port), daemon=True).start()
    results = forking.Queue()
    for rank in range(sites):
        own = rows.loc[rank + 1], labels.loc[rank + 1]
        forking.Process(target=site, args=(rank, sites, port, *own, rows.loc[0], results)).start()
    print_figures(results.get(timeout=600), labels.loc[0].to_numpy(), is_male.loc[0].to_numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
