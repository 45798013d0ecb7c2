"""Start the launcher early, so that its imports overlap the command's own preparation."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, cast

import evenhand_core.locks  # noqa: F401  (It refuses Windows, before a process is started there.)
from evenhand.threads import ONE_THREAD
from evenhand_core.errors import EvenhandError, StoppedError


class Launcher:
    def __init__(self, *preload: str) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._serving = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "evenhand.local.launcher", *preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | ONE_THREAD,
            start_new_session=True,  # Ctrl-C reaches the command alone, which then ends these in order.
        )
        self._input = cast(IO[bytes], self._process.stdin)
        self._output = cast(IO[bytes], self._process.stdout)

    def __enter__(self) -> "Launcher":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._output.close()
        self._log.close()

    def start(self, services: Sequence[Sequence[str]]) -> str:
        """Fork the services, each given as role, kit, state and perhaps data. Return the hub's address."""
        with suppress(BrokenPipeError):
            self._input.write(json.dumps(services).encode() + b"\n")
            self._input.flush()
        if not (port := self._output.readline().decode().strip()):
            raise self.failure()
        self._serving = True
        return f"127.0.0.1:{port}"

    def stop(self) -> None:
        """End every service, and wait until they are gone."""
        with suppress(BrokenPipeError):
            self._input.close()
        if not self._serving and self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def failure(self) -> EvenhandError:
        self.stop()
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        causes = [json.loads(line)["cause"] for line in lines if '"event": "crashed"' in line]
        last_words = "".join(line for line in lines[-1:] if not line.startswith("{"))
        cause = causes[0] if causes else last_words or "It was killed, perhaps for want of memory."
        return StoppedError(f"A local service ended early. {cause} Repeat the command to resume.")


def training_launcher() -> Launcher:
    return Launcher("evenhand.local.for_training")
