"""The parent of a local run's services: `python -m evenhand.local.launcher MODULE...`.

It imports the modules once, reads one line of services (the hub first) and forks them, all before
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

Fields = list[str]
"""A service's role, kit, state and perhaps data."""
_OWN_PROCESSES = 8
"""So many sites or communities always have one each."""


def main() -> NoReturn:
    gc.disable()
    for module in ("evenhand.services", *sys.argv[1:]):
        importlib.import_module(module)
    gc.freeze()  # The collector would otherwise copy the shared pages into every child.
    gc.enable()
    hub, *members = json.loads(sys.stdin.readline() or sys.exit())
    read_port, write_port = os.pipe()
    children = [_fork([hub], write_port, None)]
    os.close(write_port)
    if port := os.read(read_port, 16).decode():
        children += [_fork(it, None, f"127.0.0.1:{port}") for it in _by_process(members)]
        print(port, flush=True)
    children.remove(os.wait()[0])  # No service ends by itself, so one that does ends the run.
    for child in children:
        os.kill(child, signal.SIGKILL)
    for child in children:
        os.waitpid(child, 0)
    os._exit(0)


def _by_process(members: list[Fields]) -> list[list[Fields]]:
    """Deal out the services. Many share processes, since each one costs 20 MB and a cold cache."""
    most = max(_OWN_PROCESSES, 2 * (os.cpu_count() or 1))
    holders = [it for it in members if it[0] != "trustee"]
    shared = [holders[start::most] for start in range(min(most, len(holders)))]
    return [[it] for it in members if it[0] == "trustee"] + shared


def _fork(services: list[Fields], port_pipe: int | None, address: str | None) -> int:
    if pid := os.fork():
        return pid
    for fields in services:
        threading.Thread(target=_serve, args=[fields, port_pipe, address], daemon=True).start()
    os.read(0, 1)
    os._exit(0)


def _serve(fields: Fields, port_pipe: int | None, address: str | None) -> NoReturn:
    from evenhand.services import Service
    from evenhand_core.service.hub import Listening
    from evenhand_core.service.logs import log, shareable

    def announce(port: int) -> None:
        os.write(port_pipe or 1, str(port).encode())

    try:
        role, *paths = fields
        kit, state, *data = map(Path, paths)
        service = Service(cast("Role", role), kit, state, data[0] if data else None, local=True)
        service.run(Listening("127.0.0.1:0", announce=announce), address)
    except Exception as error:
        log("crashed", role=fields[0], cause=shareable(error))
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
