"""Every line of an audit log is whole, whatever happened to the disk."""

import json
import subprocess
import sys

from evenhand_core.service.logs import audit

ON_A_FULL_DISK = """
import pathlib, resource, sys
from evenhand_core.service.logs import audit
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
audit(pathlib.Path(sys.argv[1]), "does not fit")
"""


def test_a_line_that_does_not_fit_leaves_nothing(tmp_path):
    audit(tmp_path, "first")
    done = subprocess.run([sys.executable, "-Bc", ON_A_FULL_DISK, tmp_path], capture_output=True, text=True)
    assert f"StorageError: Cannot write in {tmp_path}" in done.stderr
    audit(tmp_path, "last")
    lines = (tmp_path / "audit.jsonl").read_text().splitlines()
    assert [json.loads(line)["event"] for line in lines] == ["first", "last"]


def test_a_line_that_a_power_cut_tore_is_kept_apart_from_the_next(tmp_path):
    (tmp_path / "audit.jsonl").write_text('{"time": "20')
    audit(tmp_path, "next")
    torn, whole = (tmp_path / "audit.jsonl").read_text().splitlines()
    assert (torn, json.loads(whole)["event"]) == ('{"time": "20', "next")
