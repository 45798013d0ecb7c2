"""Docker Compose, which the `docker` package does not cover."""

import os
import secrets
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
IMAGE, SITE_IMAGE = "evenhand:test", "evenhand:test-site"


@cache
def compose_command():
    for command in (["docker", "compose"], ["docker-compose"]):
        if (
            shutil.which(command[0])
            and not subprocess.run([*command, "version"], capture_output=True).returncode
        ):
            return command
    pytest.skip("Docker Compose v2 is not installed.")


class Project:
    """A Compose project under a name of its own, so that it touches none of the user's."""

    def __init__(self, *files, **variables):
        self._files, self.name = [f"--file={it}" for it in files], f"evenhand-test-{secrets.token_hex(4)}"
        self.variables = {"EVENHAND_IMAGE": IMAGE} | variables

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            print(self("logs", "--tail", 20))
        self("down", "--volumes", "--timeout", 1)

    def __call__(self, *words, expect=0):
        done = subprocess.run(
            [*compose_command(), *self._files, "--project-name", self.name, *map(str, words)],
            env=os.environ | self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == expect, done.stdout[-6000:]
        return done.stdout

    def containers(self, engine):
        found = engine.containers.list(all=True, filters={"label": f"com.docker.compose.project={self.name}"})
        return {it.labels["com.docker.compose.service"]: it for it in found}
