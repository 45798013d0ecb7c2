"""The parent of a local run's services: `python -m evenhand.local.launcher MODULE...`.

It imports the modules once, reads one line of services (the hub first) and forks each, all before
gRPC starts a thread. It prints the hub's port. Every process ends when standard input closes, which
the system does however the command that started it dies.
"""

import gc
import importlib
import json
import os
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, cast

if TYPE_CHECKING:
    from evenhand_core.service.certificates import Role


def main() -> NoReturn:
    gc.disable()
    for module in ("evenhand.services", *sys.argv[1:]):
        importlib.import_module(module)
    gc.freeze()  # The collector would otherwise copy the shared pages into every child.
    gc.enable()
    hub, *members = json.loads(sys.stdin.readline() or sys.exit())
    read_port, write_port = os.pipe()
    children = [_fork(hub, write_port, None)]
    os.close(write_port)
    if port := os.read(read_port, 16).decode():
        children += [_fork(member, None, f"127.0.0.1:{port}") for member in members]
        print(port, flush=True)
    children.remove(os.wait()[0])  # No service ends by itself, so one that does ends the run.
    for child in children:
        os.kill(child, signal.SIGKILL)
    for child in children:
        os.waitpid(child, 0)
    os._exit(0)


def _fork(fields: list[str], port_pipe: int | None, address: str | None) -> int:
    from evenhand.services import Service
    from evenhand_core.service.hub import Listening
    from evenhand_core.service.logs import log, shareable

    def announce(port: int) -> None:
        os.write(port_pipe or 1, str(port).encode())

    if pid := os.fork():
        return pid
    threading.Thread(target=_end_with_input, daemon=True).start()
    try:
        role, *paths = fields
        kit, state, *data = map(Path, paths)
        service = Service(cast("Role", role), kit, state, data[0] if data else None, local=True)
        service.run(Listening("127.0.0.1:0", announce=announce), address)
    except Exception as error:
        log("crashed", role=fields[0], cause=shareable(error))
    finally:
        os._exit(1)


def _end_with_input() -> NoReturn:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    main()
