"""The local `train` command starts a whole federation, and must neither lose work nor leave any of it."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import pytest

from deployment import EVENHAND, eventually
from evenhand.local.workspace import workspace
from evenhand.training.run import Run
from evenhand_core.errors import StoppedError
from evenhand_core.tables import read_table
from evenhand_server.training.run import train
from in_process import InProcess
from lenders import OPTIONS, SETTINGS, applicants, three_sites, write_sites


class Command:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "state-home"
        self.files = write_sites(folder / "data", three_sites(600))

    def start(self, out, *options):
        words = ["train", *self.files, *OPTIONS, *options, "--out", self.folder / out]
        return subprocess.Popen(
            [*EVENHAND, *map(str, words)],
            env=os.environ | {"XDG_STATE_HOME": str(self.home)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # Background jobs ignore it.
        )

    def start_until_mid_run(self, out):
        process = self.start(out)
        assert any("%] Round" in line for line in process.stderr)
        return process

    def processes(self):
        """Every live process that descends from the command, orphans included."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("XDG_STATE_HOME") == str(self.home):
                    found.append(process)
        return found


def ending(process):
    errors = process.communicate()[1]
    assert "Traceback" not in errors
    return process.returncode, errors


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)


def test_a_killed_run_resumes_to_the_same_model(command):
    assert ending(command.start("whole"))[0] == 0
    assert command.processes() == [] and not any(command.home.glob("evenhand/runs/*"))

    process = command.start_until_mid_run("resumed")
    process.kill()
    ending(process)
    eventually(lambda: not command.processes())
    [journal] = command.home.rglob("journal.sqlite")
    with closing(sqlite3.connect(journal)) as database:
        [(job_id, summed)] = database.execute("SELECT job, count(total) FROM steps")
    assert summed > 4 and not (command.folder / "resumed").exists()

    process = command.start_until_mid_run("resumed")
    with closing(sqlite3.connect(journal)) as database:
        assert database.execute("SELECT DISTINCT job FROM steps").fetchall() == [(job_id,)]
    assert ending(process)[0] == 0
    whole, resumed = ((command.folder / out / "result.json").read_text() for out in ("whole", "resumed"))
    assert resumed == whole


@pytest.mark.slow
def test_a_run_with_other_settings_removes_the_workspaces_that_it_replaces(command):
    process = command.start_until_mid_run("run")
    process.kill()
    ending(process)
    eventually(lambda: not command.processes())
    assert any(command.home.rglob("journal.sqlite"))
    (of_the_first_release := command.home / "evenhand/runs" / f"{'5e' * 16}-0").mkdir()
    (of_the_first_release / "journal.sqlite").touch()

    assert ending(command.start("other", "--seed", "1"))[0] == 0
    assert not any(command.home.glob("evenhand/runs/*"))


def test_a_workspace_that_is_in_use_or_about_other_sites_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with suppress(StoppedError), workspace("train", "stopped", ["other sites"]) as stopped:
        raise StoppedError("It can be resumed.")
    with workspace("train", "first", ["sites"]) as first, workspace("train", "second", ["sites"]) as second:
        assert set(tmp_path.glob("evenhand/runs/*")) == {stopped, first, second}


def test_many_sites_share_processes_and_train_the_same_model(command):
    count = max(8, 2 * os.cpu_count()) + 2
    command.files = write_sites(
        command.folder / "many", {f"s{it:03}": applicants(200, it) for it in range(count)}
    )
    process = command.start_until_mid_run("run")
    [launcher] = psutil.Process(process.pid).children()
    assert (
        len(launcher.children()) == count
    )  # Two hold two sites each, beside the coordinator and the trustee.
    assert ending(process)[0] == 0 and command.processes() == []
    run = Run.load(command.folder / "run")
    plain = train(InProcess(list(map(read_table, command.files)), run.result.job), run.result.job)
    assert Run.from_files(plain).result.models == run.result.models
    assert len(list(command.home.glob("evenhand/site-pages/*/*.html"))) == count


def test_ctrl_c_leaves_no_process(command):
    process = command.start_until_mid_run("run")
    assert len(command.processes()) > 5
    os.killpg(process.pid, signal.SIGINT)
    assert ending(process)[0] == 130
    assert command.processes() == []


def test_a_service_that_dies_is_a_resumable_stop_and_leaves_no_process(command):
    process = command.start_until_mid_run("run")
    [launcher] = psutil.Process(process.pid).children()
    launcher.children()[-1].kill()
    code, errors = ending(process)
    assert code == 4 and "Repeat the command to resume" in errors
    assert command.processes() == []


def test_bad_input_leaves_no_process(command):
    command.files[1].write_text("income,years,occupation,region,sex,repaid\n")
    code, errors = ending(command.start("run"))
    assert code == 2 and "north" in errors
    assert command.processes() == []


@pytest.mark.slow
def test_a_python_run_without_a_folder_resumes_in_another_process_and_leaves_no_key(command):
    script = f"""
import os, sys, evenhand
def progress(text, fraction):
    if sys.argv[1] == "die" and fraction > 0.3:
        os._exit(9)
evenhand.train({list(map(str, command.files))}, progress=progress, **{SETTINGS})
"""
    environment = os.environ | {"XDG_STATE_HOME": str(command.home)}
    assert subprocess.run([sys.executable, "-c", script, "die"], env=environment).returncode == 9
    eventually(lambda: not command.processes())
    assert any(command.home.rglob("key.pem"))
    subprocess.run([sys.executable, "-c", script, "live"], env=environment, check=True)
    assert not any(command.home.rglob("key.pem"))
