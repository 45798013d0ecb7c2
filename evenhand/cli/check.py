"""The command that a data holder runs before joining."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

import typer

from evenhand.cli.command import with_keys
from evenhand.cli.output import Address, KitFolder, say
from evenhand.cli.serve import Data
from evenhand_core.errors import EvenhandError, InputError


def check(
    kit: KitFolder,
    data: Data,
    job: Annotated[Path, typer.Option(metavar="FILE", help="The job that you are asked to join.")],
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A community's state, to check its ledger.")
    ] = None,
    address: Address = None,
) -> None:
    """Test a site's or community's connection, certificate and columns, and say what will leave.

    \b
    Example:
      evenhand check --kit north-kit --data patients.csv --job job.toml
    """
    from evenhand.cli.kinds import read_job
    from evenhand.remote import Remote
    from evenhand_client.community.check import check_community
    from evenhand_client.site.check import check_site
    from evenhand_client.site.review import trial_warning
    from evenhand_client.site.service import confirmed_trustee
    from evenhand_core.planning.job import PlanJob
    from evenhand_core.service.certificates import expiry_warning, fingerprint
    from evenhand_core.service.kit import Kit
    from evenhand_core.service.link import Link
    from evenhand_core.service.versions import require_protocol
    from evenhand_core.training.job import TrainJob

    opened, message = Kit.open(kit, "client", "community", address=address), read_job(job)
    who, [hub] = opened.identity, opened.hubs
    if message.HasField("plan") != (who.role == "community"):
        raise InputError(f"{job} is a {message.WhichOneof('kind')} job, which a {who.role} takes no part in.")
    say(f"Certificate: {who.name}, a {who.role}, valid until {who.expires:%Y-%m-%d}.")
    if expiring := expiry_warning(who.name, who.expires):
        say(f"Warning: {expiring}")
    if who.role == "client" and (trial := trial_warning(opened)):
        say(trial)

    def connection() -> list[str]:
        with Link(opened, hub, patience=0) as link:
            greeting = Remote(link, answer_seconds=10).hello()
        require_protocol(greeting.support.protocol, f"the {hub}", who.name)
        route = f", dialled through {link.proxy}," if link.proxy else ""
        return [f"Connection: the {hub} at {link.address}{route} knows you as {greeting.name}."]

    checks: list[Callable[[], Iterable[str]]] = [connection]
    if who.role == "community":
        checks.append(
            lambda: check_community(opened, data, PlanJob.from_message(message.plan).residents, state)
        )
    else:
        checks.append(lambda: [f"Trustee: you confirmed the key {fingerprint(confirmed_trustee(opened))}."])
        checks.append(lambda: check_site(opened, data, TrainJob.from_message(message.train), job))
    exit_code = 0
    for run in checks:
        try:
            for line in run():
                say(with_keys(line))
        except EvenhandError as error:
            say(f"PROBLEM: {with_keys(error.for_owner())}")
            exit_code = exit_code or error.exit_code
    if exit_code:
        raise typer.Exit(exit_code)
    say("Ready to join.")
