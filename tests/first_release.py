"""The code of the first release, taken from this checkout's history, to run beside today's."""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

COMMIT = "4db3464"
_PACKAGES = ["", "client", "core", "planner", "proto", "server"]


def first_release(folder):
    """Unpack it into `folder`, and return the words that run its `evenhand` command."""
    folder.mkdir(exist_ok=True)
    words = ["git", "archive", "--output", folder / "code.tar", COMMIT]
    if subprocess.run(words, cwd=Path(__file__).parents[1], capture_output=True).returncode:
        pytest.skip(f"This is not a git checkout that has the commit {COMMIT}.")
    with tarfile.open(folder / "code.tar") as archive:
        archive.extractall(folder, filter="data")
    path = ":".join(str(folder / name) for name in _PACKAGES)
    return ["env", f"PYTHONPATH={path}", sys.executable, "-P", "-m", "evenhand"]
