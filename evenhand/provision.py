"""Bring a folder of kits in line with a federation file: add, renew and revoke participants."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from evenhand.kits import REQUEST, Request, certify, confirm_trustee, make_keys, update_roster, write_private
from evenhand_core.documents import Document
from evenhand_core.errors import InputError, suggest
from evenhand_core.files import require_free
from evenhand_core.service import certificates, kit
from evenhand_core.service.certificates import Authority, Identity, Role, fingerprint
from evenhand_core.service.kit import Address, HubRole, Member, Members, Peers, Settings

AUTHORITY_FOLDER = "authority"


def _fit_for_a_folder(name: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,63}", name.strip()):
        raise ValueError(f"{name!r} must be up to 64 letters, digits, spaces, dots or hyphens")
    return name.strip()


Name = Annotated[str, AfterValidator(_fit_for_a_folder)]


class Federation(Document):
    coordinator: Address | None = None
    planner: Address | None = None
    sites: tuple[Name, ...] = ()
    communities: tuple[Name, ...] = ()
    operators: tuple[Name, ...] = ("operator",)
    requests: dict[Name, str] = Field(default_factory=dict)
    valid_days: float = Field(365, gt=0, le=3650)
    trial: bool = False
    """Lets `provision` make the trustee's key, with which the operator could open one site's numbers."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.sites) != bool(self.coordinator) or bool(self.communities) != bool(self.planner):
            raise ValueError("sites go with a coordinator's address, and communities with a planner's")
        if not (self.sites or self.communities):
            raise ValueError("list some sites or communities")
        names = [AUTHORITY_FOLDER, *(name.casefold() for name, _ in self.participants)]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"these names are taken or repeated: {', '.join(sorted(repeated))}")
        if strangers := set(self.requests) - dict(self.participants).keys():
            raise ValueError(f"requests names {', '.join(sorted(strangers))}, who is not in the federation")
        return self

    @property
    def addresses(self) -> dict[HubRole, str]:
        hubs: dict[HubRole, str | None] = {"coordinator": self.coordinator, "planner": self.planner}
        return {hub: address for hub, address in hubs.items() if address}

    @property
    def lacks_own_trustee(self) -> bool:
        return bool(self.coordinator) and "trustee" not in self.requests

    @property
    def participants(self) -> list[tuple[str, Role]]:
        services: list[Role] = [*self.addresses]
        if self.coordinator:
            services.append("trustee")
        listed: dict[Role, tuple[str, ...]] = {
            "client": self.sites,
            "community": self.communities,
            "operator": self.operators,
        }
        return [(role, role) for role in services] + [
            (name, role) for role in listed for name in listed[role]
        ]


class Revoked(Document):
    format: Literal[1] = 1
    fingerprints: tuple[str, ...] = ()


@dataclass
class Changes:
    issued: dict[str, str] = field(default_factory=dict)  # Name to fingerprint.
    revoked: list[str] = field(default_factory=list)
    held_keys: list[str] = field(default_factory=list)  # Of the trustee and sites, which should be theirs.


def provision(file: Path, out: Path, renew: Collection[str] = (), revoke: Collection[str] = ()) -> Changes:
    """Safe to repeat: a kit changes only if it is new, named here, or its request or an address changed."""
    federation = Federation.read(file)
    roles = dict(federation.participants)
    for name in (*renew, *revoke):
        if name not in roles:
            raise InputError(f"{file} does not list {name!r}. {suggest(name, roles)}")
    if hubs := [name for name in revoke if name in federation.addresses]:
        raise InputError(
            f"The {hubs[0]} cannot be revoked: everyone would accept its certificate until it expires. "
            "Provision into a new folder, and give everyone a new kit."
        )
    sent = {
        name: Request.read(file.parent / path, name, roles[name])
        for name, path in federation.requests.items()
    }
    for name, request in sent.items():
        _require_no_other_key(out / name, request)
    if federation.lacks_own_trustee and not (out / "trustee" / REQUEST).exists():
        _require_trial(federation, file)
    authority = _open_authority(out)

    revoked_file = out / AUTHORITY_FOLDER / "revoked.toml"
    revoked = set(Revoked.read(revoked_file).fingerprints if revoked_file.exists() else ())
    revoked |= {kit.load_part(out / name, kit.CERTIFICATE, Identity.of).fingerprint for name in revoke}
    write_private(revoked_file, Revoked(fingerprints=tuple(sorted(revoked))))

    changes, members = Changes(), {}
    for name, role in roles.items():
        folder = out / name
        if name in sent:
            request = sent[name]
        elif (folder / REQUEST).exists():
            request = Request.read(folder / REQUEST, name, role)
            if name in renew and fingerprint(request.key) in revoked:
                if role == "trustee":
                    _require_trial(federation, file)
                request = make_keys(folder, name, role)
        else:
            request = make_keys(folder, name, role)
        if fingerprint(request.key) in revoked:
            changes.revoked.append(name)
            continue
        if name in renew or not _is_current(folder, request, federation.addresses):
            certify(folder, request, authority, federation.addresses, timedelta(days=federation.valid_days))
            changes.issued[name] = request.fingerprint
        if role in ("trustee", "client") and (folder / kit.KEY).exists():
            changes.held_keys.append(name)
        members[folder] = request
    introduce(members, trial=federation.trial or federation.lacks_own_trustee)
    return changes


def provision_throwaway(folders: Mapping[Path, tuple[str, Role]], hub: HubRole) -> None:
    """Kits for one local run, from an authority whose key is never saved."""
    authority = Authority.create()
    members = {folder: make_keys(folder, name, role) for folder, (name, role) in folders.items()}
    for folder, request in members.items():
        certify(folder, request, authority, {hub: "127.0.0.1:0"}, timedelta(days=3650))
    introduce(members, trial=True)


def introduce(members: Mapping[Path, Request], *, trial: bool) -> None:
    """Tell hubs who may call, and sites each other's names and the trustee's key.

    Where the operator made the trustee's key there is no second party to ask, so kits that the
    operator also made confirm that key, and the roster approves every site.
    """
    listed = Members(
        members=tuple(
            Member(name=it.name, role=it.role, fingerprint=fingerprint(it.key)) for it in members.values()
        )
    )
    sites = {folder: request for folder, request in members.items() if request.role == "client"}
    site_names = tuple(sorted(site.name for site in sites.values()))
    for folder, request in members.items():
        write_private(folder / kit.PEERS, Peers(sites=site_names if folder in sites else (), trial=trial))
        if request.role in ("coordinator", "planner"):
            write_private(folder / kit.MEMBERS, listed)
        if request.seal_key:
            _introduce_trustee(
                folder, certificates.public_pem(request.seal_key), request.fingerprint, list(sites)
            )
            if (folder / kit.SEAL_KEY).exists():
                update_roster(folder, {site.name: site.fingerprint for site in sites.values()})


def _introduce_trustee(trustee: Path, key: bytes, key_fingerprint: str, sites: Sequence[Path]) -> None:
    for site in sites:
        write_private(site / kit.TRUSTEE_KEY, key)
        if (trustee / kit.SEAL_KEY).exists() and (site / kit.KEY).exists():
            confirm_trustee(site, key_fingerprint)


def _require_trial(federation: Federation, file: Path) -> None:
    if not federation.trial:
        raise InputError(
            "The trustee must make its own key, since an operator who holds it can open any site's numbers. "
            "Have it run `evenhand request --role trustee --kit DIR`, and name its request.pem under "
            f"[requests] in {file}. To try Evenhand on data that needs no secrecy, put trial = true at the "
            "top of that file instead."
        )


def _require_no_other_key(folder: Path, request: Request) -> None:
    """The folder goes back to the participant, where a key made here would replace its own."""
    if (folder / kit.KEY).exists():
        held = kit.load_part(folder, kit.KEY, certificates.load_key).public_key()
        if held != request.key:
            raise InputError(
                f"{request.name} now has a key of its own, but {folder} holds the one made here. "
                "Remove that folder, then repeat the command."
            )


def _open_authority(out: Path) -> Authority:
    folder = out / AUTHORITY_FOLDER
    if not (folder / kit.AUTHORITY).exists():
        if not folder.exists():
            require_free(out)
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        authority = Authority.create()
        write_private(folder / kit.KEY, certificates.private_pem(authority.key))
        write_private(folder / kit.AUTHORITY, authority.certificate)
    key = kit.load_part(folder, kit.KEY, certificates.load_key)
    if not kit.load_part(folder, kit.AUTHORITY, certificates.has_key_identifier):
        write_private(folder / kit.AUTHORITY, Authority.create(key).certificate)
    return Authority(key, kit.read_part(folder, kit.AUTHORITY))


def _is_current(folder: Path, request: Request, addresses: dict[HubRole, str]) -> bool:
    return (
        (folder / kit.SETTINGS).exists()
        and Settings.read(folder / kit.SETTINGS).addresses == addresses
        and kit.load_part(folder, kit.CERTIFICATE, Identity.of).fingerprint == fingerprint(request.key)
        and kit.load_part(folder, kit.CERTIFICATE, certificates.has_key_identifier)
    )
