"""Commands that make and confirm identities."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evenhand.cli.output import KitFolder, print_table, say
from evenhand_core.errors import InputError


class RoleName(StrEnum):
    trustee = "trustee"
    client = "client"
    community = "community"
    operator = "operator"
    coordinator = "coordinator"
    planner = "planner"


def provision(
    federation: Annotated[Path, typer.Argument(help="The federation file.")],
    out: Annotated[Path, typer.Option(metavar="KITS", help="The folder of kits, new or made earlier.")],
    renew: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Issue a new certificate.")] = None,
    revoke: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Shut out this one's key.")] = None,
) -> None:
    """Make one kit for each participant, or add, renew or revoke some.

    \b
    Examples:
      evenhand provision federation.toml --out kits
      evenhand provision federation.toml --out kits --revoke north
    """
    from evenhand.provision import provision

    changes = provision(federation, out, renew or (), revoke or ())
    if changes.issued:
        print_table(["Kit", "Fingerprint"], [[out / name, key] for name, key in changes.issued.items()])
    for name in changes.revoked:
        say(f"{name} is revoked. To let it back with a new key, use --renew or give its new request.")
    say(f"Give each participant its own folder, and keep {out / 'authority'} to yourself.")
    say("After a change, copy members.toml to the coordinator's and planner's kits; they need no restart.")
    say("If the sites changed, also give each site its new peers.toml.")
    if changes.held_keys:
        say(
            f"You hold the keys of {', '.join(changes.held_keys)}, with which you could open one site's "
            "numbers. That is for trials only; each can make its own with `evenhand request`."
        )


def request(
    kit: KitFolder,
    role: Annotated[RoleName, typer.Option(help="A site's role is client.")],
    name: Annotated[
        str | None, typer.Option(help="The name in the federation file. [default: the role]")
    ] = None,
) -> None:
    """Make your own key, and a signing request to send to the operator.

    \b
    Examples:
      evenhand request --role trustee --kit trustee-kit
      evenhand request --role client --name north --kit north-kit
    """
    from evenhand.kits import REQUEST, make_keys
    from evenhand_core.files import require_free

    if not name and role in (RoleName.client, RoleName.community):
        raise InputError(f"A {role} needs --name.")
    require_free(kit)
    made = make_keys(kit, name or role.value, role.value)
    say(f"Send {kit / REQUEST} to the operator, and copy the files that come back into {kit}.")
    say(f"Fingerprint: {made.fingerprint}")


def fingerprint(kit: KitFolder) -> None:
    """Print your fingerprint, for the trustee or the sites to confirm.

    \b
    Example:
      evenhand fingerprint --kit north-kit
    """
    from evenhand_core.service import certificates
    from evenhand_core.service.kit import KEY, SEAL_KEY, load_part

    key = load_part(kit, SEAL_KEY if (kit / SEAL_KEY).exists() else KEY, certificates.load_key)
    say(certificates.fingerprint(key.public_key()))


def trust(
    fingerprint: Annotated[str, typer.Argument(help="As the trustee told it to you.")], kit: KitFolder
) -> None:
    """As a site, confirm the trustee's key. Get the fingerprint from the trustee, not the operator.

    \b
    Example:
      evenhand trust 3fa1...9c --kit north-kit
    """
    from evenhand.kits import confirm_trustee

    confirm_trustee(kit, fingerprint)
    say("The trustee's key is confirmed.")


def approve(
    site: Annotated[str, typer.Argument(help="The site's name.")],
    kit: KitFolder,
    fingerprint: Annotated[str | None, typer.Argument(help="As the site told it to you.")] = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take the site off the roster.")] = False,
) -> None:
    """As the trustee, put a site on your roster. Get the fingerprint from the site, not the operator.

    \b
    Examples:
      evenhand approve north 77b0...e4 --kit trustee-kit
      evenhand approve north --withdraw --kit trustee-kit
    """
    from evenhand.kits import update_roster

    if withdraw == bool(fingerprint):
        raise InputError("Give either the site's fingerprint or --withdraw.")
    print_table(["Site", "Fingerprint"], list(update_roster(kit, {site: fingerprint}).sites.items()))
