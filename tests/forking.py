"""Python programs that start in milliseconds, forked from a server that has imported the libraries.

Imports would otherwise take half of the suite's time. Each program is still a process of its own, with its
own session, environment, folder and output. The tests of the docs, the installed package, the containers and
interrupted local runs start their commands from nothing, and so do the benchmarks of speed.
"""

import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

from evenhand.local import process as launching

_SERVER = "EVENHAND_TEST_FORK_SERVER"  # The variable that holds its socket's path.
_PYTHONPATH = os.environ.get("PYTHONPATH")
_PRELOAD = [
    "evenhand.cli.app",
    "evenhand.export",
    "evenhand.local.for_planning",
    "evenhand.local.for_training",
    "evenhand.planning.local",
    "evenhand.services",
    "evenhand.training.api",
    "pandas",
    "torch.fx.experimental.symbolic_shapes",
]


@contextmanager
def server():
    """Within the block, `popen` forks, and so do local runs when they start their launcher."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := f"{folder}/socket")
        listener.listen(128)
        os.environ[_SERVER] = path
        _fork_launchers()
        words = [sys.executable, __file__, str(listener.fileno())]
        with subprocess.Popen(words, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]):
            listener.close()
            yield
        del os.environ[_SERVER]


def popen(words, **options):
    """Start a program as `subprocess.Popen` does."""
    has_own_modules = os.environ.get("PYTHONPATH") != _PYTHONPATH
    can_fork = _SERVER in os.environ and words[0] == sys.executable and not has_own_modules
    return (_Forked if can_fork else subprocess.Popen)(words, **options)


def run(words, **options):
    """Do what `subprocess.run` does, with the output captured as text. Any options rule out forking."""
    if options:
        return subprocess.run(words, capture_output=True, text=True, **options)
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        process = popen(words, stdout=stdout, stderr=stderr)
        try:
            code = process.wait()
        finally:
            process.kill()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(words, code, stdout.read(), stderr.read())


def _fork_launchers():
    launching.subprocess = SimpleNamespace(Popen=popen, PIPE=subprocess.PIPE)


class _Forked:
    """The part of `subprocess.Popen` that the tests and the launcher use."""

    def __init__(self, words, stdin=None, stdout=None, stderr=None, env=None, start_new_session=True):
        self.returncode, self._keeper = None, socket.socket(socket.AF_UNIX)
        self._keeper.connect(os.environ[_SERVER])
        streams = [self._stream(*it) for it in (("stdin", stdin), ("stdout", stdout), ("stderr", stderr))]
        socket.send_fds(self._keeper, [b"."], streams)
        for descriptor in streams:
            os.close(descriptor)
        self._keeper.sendall(json.dumps([words[1:], dict(env or os.environ), str(Path.cwd())]).encode())
        self._keeper.shutdown(socket.SHUT_WR)
        self.pid = int(self._keeper.recv(10, socket.MSG_WAITALL))

    def poll(self):
        return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None and select.select([self._keeper], [], [], timeout)[0]:
            with self._keeper:
                self.returncode = int(self._keeper.recv(10, socket.MSG_WAITALL))
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _stream(self, name, target):
        """Return a new descriptor for the program's end of a standard stream."""
        if target != subprocess.PIPE:
            return os.dup(target.fileno()) if target else os.open(os.devnull, os.O_RDWR)
        reading, writing = os.pipe()
        setattr(self, name, os.fdopen(writing, "wb") if name == "stdin" else os.fdopen(reading, "rb"))
        return reading if name == "stdin" else writing


def _serve(listener):
    """Fork a keeper for each request, until standard input closes."""
    gc.disable()
    for module in _PRELOAD:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    _fork_launchers()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while select.select([listener, sys.stdin], [], [])[0] == [listener]:
        with listener.accept()[0] as caller:
            if not os.fork():
                listener.close()
                _keep(caller)
    os._exit(0)


def _keep(caller):
    """Fork the program, and tell the caller its exit code."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, descriptor in enumerate(socket.recv_fds(caller, 1, 3)[1]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    with caller.makefile("rb") as request:
        words, environment, folder = json.load(request)
    if not (pid := os.fork()):
        os.setsid()
        caller.sendall(b"%10d" % os.getpid())
        caller.close()
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(folder)
        os._exit(_exit_code_of([word for word in words if word != "-P"]))
    os.closerange(0, 3)
    with suppress(OSError):
        caller.sendall(b"%10d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _exit_code_of(words):
    try:
        if words[0] == "-m":
            sys.argv = words[1:]
            runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = words
            runpy.run_path(words[0], run_name="__main__")
    except SystemExit as ending:
        return ending.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
