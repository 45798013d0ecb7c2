"""docs/federation-guide.md runs as written, and does what it says."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from deployment import free_port
from test_docs import ROOT, scripts

# Before the last block stops the coordinator.
AFTER_REVOKING = """
if evenhand check --kit east/kit --data east/patients.csv --job north/job.toml > revoked.txt; then exit 1; fi
kill $(jobs -p) || true
"""


def test_two_organisations_follow_the_guide(tmp_path):
    script = scripts(ROOT / "docs/federation-guide.md")[0].replace(":7443", f":{free_port()}")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (tmp_path / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-euxo", "pipefail", "-c", script.replace("kill $(jobs -p)", AFTER_REVOKING)],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        assert shell.wait() == 0, (tmp_path / "output").read_text()[-4000:]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)

    for run, sites in (("run", ["north", "south"]), ("run-of-three", ["east", "north", "south"])):
        assert json.loads((tmp_path / "north" / run / "result.json").read_text())["job"]["sites"] == sites
    assert len((tmp_path / "south/decisions.csv").read_text().splitlines()) == 1001
    assert "east was revoked" in (tmp_path / "revoked.txt").read_text()

    at_north = [path.read_bytes() for path in (tmp_path / "north").rglob("*") if path.is_file()]
    secrets = [*tmp_path.glob("south/*/*key.pem"), *tmp_path.glob("east/*/*key.pem")]
    assert len(secrets) == 4 and not any(key.read_bytes() in at_north for key in secrets)
    assert "trial" not in (tmp_path / "output").read_text()
