"""What the benchmarks share: timing whole processes, and printing comparisons as Markdown."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import median

import psutil

from evenhand.threads import ONE_THREAD

EVENHAND = [sys.executable, "-m", "evenhand"]


@dataclass
class Usage:
    """One process's CPU seconds and peak megabytes, as last sampled."""

    cpu: float = 0
    resident: float = 0
    proportional: float = 0


@dataclass
class Timed:
    seconds: float
    output: str
    processes: list[Usage] = field(default_factory=list)
    """The command and its descendants, in the order they started."""
    together: float = 0
    """The peak of their proportional megabytes, added up."""


def timed(command, *, watch=False, expect=(0,), cwd=None, **environment) -> Timed:
    """Run a command with a fresh state folder and one thread a process. `watch` costs it a little time."""
    with (
        tempfile.TemporaryDirectory() as state,
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as log,
    ):
        environment = os.environ | ONE_THREAD | {"XDG_STATE_HOME": state} | environment
        start, usage = time.perf_counter(), {}
        together = [0.0]
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=log, cwd=cwd, env=environment)
        while watch and process.poll() is None:
            together.append(_sample(process, usage))
        code, seconds = process.wait(), time.perf_counter() - start
        out.seek(0)
        log.seek(0)
        if code not in expect:
            sys.exit(f"{command} ended with {code}:\n{log.read()[-3000:]}")
        return Timed(seconds, out.read(), [usage[key] for key in sorted(usage)], max(together))


def _sample(process, usage) -> float:
    start, together = time.perf_counter(), 0.0
    with suppress(psutil.Error):
        root = psutil.Process(process.pid)
        for member in (root, *root.children(recursive=True)):
            own, memory = (
                usage.setdefault((member.create_time(), member.pid), Usage()),
                member.memory_full_info(),
            )
            own.cpu = sum(member.cpu_times()[:2])
            own.resident = max(own.resident, memory.rss / 2**20)
            own.proportional = max(own.proportional, memory.pss / 2**20)
            together += memory.pss / 2**20
    with suppress(subprocess.TimeoutExpired):  # Sampling takes a tenth of one core at most.
        process.wait(max(0.03, 9 * (time.perf_counter() - start)))
    return together


def compared(work: str, pairs, form: str) -> list[str]:
    """A table's row from (ours, theirs) pairs: both medians, then the ratio's median and range."""
    ours, theirs = zip(*pairs, strict=True)
    ratios = [peer / own for own, peer in pairs]
    ratio = "{:.2f}" if median(ratios) < 1 else "{:,.1f}" if median(ratios) < 20 else "{:,.0f}"
    spread = f"{ratio} ({ratio} to {ratio})".format(median(ratios), min(ratios), max(ratios))
    return [work, form.format(median(ours)), form.format(median(theirs)), spread]


def print_markdown(headers, rows) -> None:
    for row in (headers, ["---"] * len(headers), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
