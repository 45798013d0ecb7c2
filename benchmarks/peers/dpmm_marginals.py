"""The peers of planning_attributes.py: MST or AIM from dpmm, at ε = 1 and δ = 1e-9, on one core.

It runs in an environment that has dpmm: python dpmm_marginals.py MST|AIM CODED.csv SIZES_AS_JSON OUT.csv
It prints the CPU seconds that fitting and sampling took.
"""

import json
import resource
import sys

import pandas as pd
from dpmm.pipelines import AIMPipeline, MSTPipeline


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


if __name__ == "__main__":
    method, source, sizes, out = sys.argv[1:]
    rows, start = pd.read_csv(source), cpu_seconds()
    pipeline = {"MST": MSTPipeline, "AIM": AIMPipeline}[method](
        epsilon=1, delta=1e-9, disable_processing=True, n_jobs=1
    )
    pipeline.fit(rows, domain=json.loads(sizes))
    made = pipeline.generate(n_records=len(rows))
    print(cpu_seconds() - start)
    made.to_csv(out, index=False)
