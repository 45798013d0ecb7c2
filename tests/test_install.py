"""The package, installed outside the checkout, runs the demo. It borrows this environment's dependencies."""

import json
import subprocess
import sys
import sysconfig
import tomllib
import venv

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from evenhand_proto.v1.sums_pb2_grpc import GRPC_GENERATED_VERSION
from test_docs import ROOT, follow


def run(*words, cwd):
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT, cwd=folder)
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


def installed(tmp_path, source):
    """Install the package from `source`, and return its command."""
    venv.create(tmp_path / "env", symlinks=True)
    python, [packages] = tmp_path / "env/bin/python", (tmp_path / "env/lib").glob("*/site-packages")
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        source(tmp_path),
        cwd=tmp_path,
    )
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    homes = run(
        python, "-c", "import evenhand_server, evenhand; print(evenhand_server, evenhand)", cwd=tmp_path
    )
    assert homes.count(str(packages)) == 2
    return tmp_path / "env/bin/evenhand"


def test_the_least_grpcio_that_is_asked_for_suits_the_generated_stubs():
    asked = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    [(floor,)] = (it.specifier for it in asked if it.name == "grpcio")
    assert Version(floor.version) >= Version(GRPC_GENERATED_VERSION)


@pytest.mark.parametrize(
    "words", ["train a.csv b.csv c.csv --out run", "client --kit kit --state state --data a.csv"]
)
def test_a_system_without_file_locks_is_pointed_to_wsl_and_docker(tmp_path, words):
    program = "import subprocess, sys; sys.modules['fcntl'] = None; from evenhand.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", program, *words.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2 and done.stderr.endswith("run Evenhand in WSL 2 or with Docker.\n")


def test_it_installs_from_git(tmp_path):
    assert run(installed(tmp_path, git_url), "--version", cwd=tmp_path).startswith("evenhand ")


def test_the_readme_and_its_demo_run_from_a_wheel(tmp_path):
    printed = follow(ROOT / "README.md", tmp_path, installed(tmp_path, wheel).parent)
    assert "FedAvg" in printed
    result = json.loads((tmp_path / "work/demo/run/result.json").read_text())
    [chosen] = (model for model in result["models"] if model["id"] == result["chosen"])
    assert chosen["held"]["verdict"] == "met" and chosen["held"]["gap_interval"][1] <= 0.02
    assert all(
        line in printed for line in ("Chosen: ", "a gap of at most 2 points, is met", "goes to 2 of 8")
    )
    assert chosen["held"]["balanced_accuracy"] > 0.76
    assert len((tmp_path / "work/demo/plan/allocation.csv").read_text().splitlines()) == 9
