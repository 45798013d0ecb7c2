"""How commands talk: results on standard output, progress on standard error."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
KitFolder = Annotated[Path, typer.Option("--kit", metavar="DIR", help="This participant's kit.")]
Address = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Dial this, not the address in the kit.")
]


def printable(text: str) -> str:
    """Users' text without the control characters that would steer a terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    print(f"Warning: {printable(text)}", file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[str(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say(("  " + "  ".join(map(str.ljust, row, widths))).rstrip())


@contextmanager
def progress() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal, and a plain line for each change in a log."""
    if not sys.stderr.isatty():
        last = [""]

        def line(text: str, fraction: float) -> None:
            if text != last[0]:
                print(f"[{fraction:4.0%}] {printable(text)}", file=sys.stderr, flush=True)
            last[0] = text

        yield line
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda text, fraction: bar.update(task, description=printable(text), completed=fraction)
