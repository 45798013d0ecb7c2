"""Commands that run one long-lived service."""

import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.cli.output import Address, KitFolder, say
from evenhand_core.errors import EvenhandError, InputError

if TYPE_CHECKING:
    from evenhand_core.service.certificates import Role

State = Annotated[Path, typer.Option(metavar="DIR", help="Where it keeps what must survive a restart.")]
Data = Annotated[Path, typer.Option(metavar="FILE", help="Its own records, which never leave.")]
Listen = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="[default: every interface, on the port in the kit]")
]
Metrics = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics, over plain HTTP.")
]


def serve(
    role: "Role",
    kit: Path,
    state: Path,
    *,
    data: Path | None = None,
    address: str | None = None,
    listen: str | None = None,
    metrics: str | None = None,
) -> None:
    os.umask(0o077)  # The state folder may have been made by hand, open to all.
    for stop in (signal.SIGTERM, signal.SIGINT):  # Every write is atomic, so there is nothing to wind down.
        signal.signal(stop, lambda *_: os._exit(0))
    from evenhand.services import Service
    from evenhand_core.service.hub import Listening
    from evenhand_core.service.logs import log, shareable

    try:
        Service(role, kit, state, data).run(Listening(listen, metrics), address)
    except Exception as failure:
        error = EvenhandError(str(failure)) if isinstance(failure, OSError) else shareable(failure)
        log("stopped", role=role, cause=error)
        os._exit(error.exit_code)  # Python would wait for gRPC's threads, which may never end.


def coordinator(kit: KitFolder, state: State, listen: Listen = None, metrics: Metrics = None) -> None:
    """Run the coordinator, which leads training and learns only sums.

    \b
    Example:
      evenhand coordinator --kit kits/coordinator --state state
    """
    serve("coordinator", kit, state, listen=listen, metrics=metrics)


def trustee(kit: KitFolder, state: State, address: Address = None) -> None:
    """Run the trustee, the second party of every secure sum.

    \b
    Example:
      evenhand trustee --kit trustee-kit --state state
    """
    serve("trustee", kit, state, address=address)


def client(kit: KitFolder, state: State, data: Data, address: Address = None) -> None:
    """Run a site, which trains on its own file and sends only secret shares.

    \b
    Example:
      evenhand client --kit north-kit --state state --data patients.csv
    """
    serve("client", kit, state, data=data, address=address)


def planner(kit: KitFolder, state: State, listen: Listen = None, metrics: Metrics = None) -> None:
    """Run the planner, which divides a budget and learns only each community's generator.

    \b
    Example:
      evenhand planner --kit kits/planner --state state
    """
    serve("planner", kit, state, listen=listen, metrics=metrics)


def community(kit: KitFolder, state: State, data: Data, address: Address = None) -> None:
    """Run a community, which releases only a private generator of its residents.

    Its privacy ledger is in --state. Keep that folder: a new one would forget what was spent.

    \b
    Example:
      evenhand community --kit riverside-kit --state state --data residents.csv
    """
    serve("community", kit, state, data=data, address=address)


def health(
    kit: Annotated[Path | None, typer.Option(metavar="DIR", help="Check this kit's hub.")] = None,
    via: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Reach it by this route.")] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Check the service that uses this folder.")
    ] = None,
) -> None:
    """Run the standard gRPC health check on a coordinator or planner, or see that any service is alive.

    \b
    Examples:
      evenhand health --kit kits/coordinator --via 127.0.0.1:7443
      evenhand health --state state
    """
    if not (kit or state):
        raise InputError("Give --kit to check a hub, or --state to check a service on this machine.")
    if state:
        from evenhand_core.service.heartbeat import require_heartbeat

        require_heartbeat(state)
        say(f"The service in {state} is alive.")
    if kit:
        _check_hubs(kit, via)


def _check_hubs(kit: Path, via: str | None) -> None:
    from evenhand_core.service.kit import Kit
    from evenhand_core.service.link import Link

    opened = Kit.open(kit)
    for hub in opened.hubs:
        with Link(opened, hub, via=via) as link:
            if not link.is_serving():
                raise link.diagnose()
        say(f"The {hub} is serving.")
