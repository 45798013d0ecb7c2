import os
import subprocess
import sys

PROGRAM = """
import threadpoolctl
from evenhand.cli import main
try:
    main()
finally:
    import numpy
    print({it["num_threads"] for it in threadpoolctl.threadpool_info()})
"""


def test_a_service_computes_on_one_thread_whatever_its_machine_offers():
    words = [sys.executable, "-c", PROGRAM, "client", "--help"]
    done = subprocess.run(
        words, env=os.environ | {"OPENBLAS_NUM_THREADS": "2"}, capture_output=True, text=True
    )
    assert done.stdout.splitlines()[-1] == "{1}"
