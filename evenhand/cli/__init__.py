"""The `evenhand` command. Commands import their work when they run, so that --help is instant."""

import io
import os
import signal
import sys

from evenhand.threads import ONE_THREAD
from evenhand_core.errors import EvenhandError


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.update(ONE_THREAD)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # A container's first process would ignore it.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Users' names may not fit the locale.
    from evenhand.cli.app import app

    try:
        app()
    except EvenhandError as error:
        from evenhand.cli.output import printable

        print(f"Error: {printable(error.for_owner())}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        print(
            f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}",
            file=sys.stderr,
        )
        sys.exit(1)
