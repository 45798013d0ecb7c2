"""Making kits: what each participant generates for itself, and what the authority adds."""

from dataclasses import dataclass
from datetime import timedelta
from importlib import resources
from pathlib import Path
from typing import Self, cast

import tomli_w
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, x25519

from evenhand_core.documents import Document
from evenhand_core.errors import InputError, RefusedError
from evenhand_core.files import write_file
from evenhand_core.service import certificates, kit
from evenhand_core.service.certificates import Authority, Role, fingerprint
from evenhand_core.service.kit import HubRole, Roster, Settings, host_and_port, load_part, read_part

REQUEST = "request.pem"


def write_private(path: Path, content: bytes | Document) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_file(
        path, content if isinstance(content, bytes) else tomli_w.dumps(content.plain()).encode(), 0o600
    )


@dataclass(frozen=True)
class Request:
    """The public half of a participant. The trustee's also has the key that sites seal their seeds to."""

    name: str
    role: Role
    key: ec.EllipticCurvePublicKey
    seal_key: x25519.X25519PublicKey | None

    @classmethod
    def read(cls, path: Path, name: str, role: Role) -> Self:
        pem = read_part(path.parent, path.name)
        try:
            request = x509.load_pem_x509_csr(pem)
            seal_key = None
            if role == "trustee":
                seal_key = serialization.load_pem_public_key(pem[pem.index(b"-----BEGIN PUBLIC KEY") :])
        except ValueError:
            raise InputError(f"{path} is not a {role}'s request. Make one with `evenhand request`.") from None
        key = request.public_key()
        if not (request.is_signature_valid and isinstance(key, ec.EllipticCurvePublicKey)):
            raise InputError(f"The signature on {path} is not valid.")
        if request.subject != certificates.subject(name, role):
            raise InputError(f"{path} was not made for the {role} {name!r}.")
        return cls(name, role, key, cast(x25519.X25519PublicKey | None, seal_key))

    @property
    def fingerprint(self) -> str:
        """What others confirm: the key that seeds are sealed to, or else the key that signs."""
        return fingerprint(self.seal_key or self.key)


def make_keys(folder: Path, name: str, role: Role) -> Request:
    """The participant's half of a kit: private keys, a signing request, and a policy if it has none yet."""
    key = certificates.new_key()
    draft = x509.CertificateSigningRequestBuilder(certificates.subject(name, role))
    request = draft.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    write_private(folder / kit.KEY, certificates.private_pem(key))
    if role == "trustee":
        seal_key = x25519.X25519PrivateKey.generate()
        request += certificates.public_pem(seal_key.public_key())
        write_private(folder / kit.SEAL_KEY, certificates.private_pem(seal_key))
        write_private(folder / kit.ROSTER, Roster())
    policy = resources.files("evenhand") / f"data/{role}-policy.toml"
    if policy.is_file() and not (folder / kit.POLICY).exists():
        write_private(folder / kit.POLICY, policy.read_bytes())
    write_private(folder / REQUEST, request)
    return Request.read(folder / REQUEST, name, role)


def certify(
    folder: Path, request: Request, authority: Authority, addresses: dict[HubRole, str], lifetime: timedelta
) -> None:
    """The authority's half of a kit. It holds no secret."""
    host = host_and_port(addresses[request.role])[0] if request.role in addresses else None
    write_private(
        folder / kit.CERTIFICATE, authority.issue(request.name, request.role, request.key, lifetime, host)
    )
    write_private(folder / kit.AUTHORITY, authority.certificate)
    write_private(folder / kit.SETTINGS, Settings(addresses=addresses))


def confirm_trustee(folder: Path, typed: str) -> None:
    """Record that a site's owner heard this fingerprint from the trustee itself."""
    held = fingerprint(load_part(folder, kit.TRUSTEE_KEY, serialization.load_pem_public_key))
    if _as_fingerprint(typed) != held:
        raise RefusedError(
            f"The trustee's key in this kit has the fingerprint {held}, not the one you gave. "
            "Do not join: tell the trustee and the operator."
        )
    write_private(folder / kit.TRUSTEE_FINGERPRINT, held.encode())


def update_roster(folder: Path, changes: dict[str, str | None]) -> Roster:
    """Approve sites by fingerprint in the trustee's kit. `None` withdraws one."""
    sites = Roster.read(folder / kit.ROSTER).sites | changes
    roster = Roster(
        sites={name: _as_fingerprint(typed) for name, typed in sites.items() if typed is not None}
    )
    write_private(folder / kit.ROSTER, roster)
    return roster


def _as_fingerprint(typed: str) -> str:
    digits = "".join(typed.lower().replace(":", "").split())
    if len(digits) != 64 or set(digits) - set("0123456789abcdef"):
        raise InputError(
            "A fingerprint has 64 hexadecimal digits. `evenhand fingerprint --kit DIR` prints one."
        )
    return digits
