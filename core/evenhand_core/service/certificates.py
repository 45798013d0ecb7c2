"""Keys and X.509 certificates. A certificate fixes its holder's name and role."""

import hashlib
import ipaddress
import shlex
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, Self, cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import (
    CertificatePublicKeyTypes,
    PrivateKeyTypes,
    PublicKeyTypes,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Role = Literal["coordinator", "trustee", "client", "planner", "community", "operator"]
SigningKey = ec.EllipticCurvePrivateKey
CLOCK_SKEW = timedelta(hours=1)
EXPIRY_NOTICE = timedelta(days=30)


def new_key() -> SigningKey:
    """P-256, because gRPC's TLS does not accept Ed25519 certificates."""
    return ec.generate_private_key(ec.SECP256R1())


def load_key(pem: bytes) -> SigningKey:
    return cast(SigningKey, serialization.load_pem_private_key(pem, None))


def private_pem(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def public_pem(key: PublicKeyTypes) -> bytes:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def fingerprint(key: PublicKeyTypes) -> str:
    """SHA-256 of a public key, for people to compare by a channel of their own."""
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(der).hexdigest()


def subject(name: str, role: Role) -> x509.Name:
    """The name is a user ID, because a common name may not pass 64 bytes."""
    return x509.Name(
        [x509.NameAttribute(NameOID.USER_ID, name), x509.NameAttribute(NameOID.COMMON_NAME, role)]
    )


def hub_name(role: str, host: str) -> str:
    """Make the name that only the hub with this role at this host has in its certificate.

    gRPC lets a Python caller check nothing of a server's certificate but one name, so this one stands for
    both. It is never looked up, and no real host can have it, since RFC 2606 reserves `.invalid`.
    """
    return f"{role}.{hashlib.sha256(host.lower().encode()).hexdigest()[:32]}.evenhand.invalid"


def server_names(pem: bytes) -> list[str]:
    """List the names in a hub's certificate, its host first."""
    extensions = x509.load_pem_x509_certificate(pem).extensions
    return [str(it.value) for it in extensions.get_extension_for_class(x509.SubjectAlternativeName).value]


def has_key_identifier(pem: bytes) -> bool:
    """Whether a certificate has the extensions that RFC 5280 requires, which the first release's lack."""
    extensions = x509.load_pem_x509_certificate(pem).extensions
    return any(isinstance(it.value, x509.SubjectKeyIdentifier) for it in extensions)


def expiry_warning(name: str, expires: datetime) -> str | None:
    """Say what to do about a certificate that has expired or soon will."""
    left = expires - datetime.now(UTC)
    if left > EXPIRY_NOTICE:
        return None
    return (
        f"The certificate of {name} {'expires' if left > timedelta(0) else 'expired'} on {expires:%Y-%m-%d}. "
        f"The operator renews it with: evenhand provision --renew {shlex.quote(name)}"
    )


@dataclass(frozen=True)
class Identity:
    name: str
    role: str
    fingerprint: str
    expires: datetime

    @classmethod
    def of(cls, pem: bytes) -> Self:
        certificate = x509.load_pem_x509_certificate(pem)
        fields = {attribute.oid: str(attribute.value) for attribute in certificate.subject}
        return cls(
            fields.get(NameOID.USER_ID, ""),
            fields.get(NameOID.COMMON_NAME, ""),
            fingerprint(certificate.public_key()),
            certificate.not_valid_after_utc,
        )

    @property
    def expired(self) -> bool:
        return self.expires < datetime.now(UTC)


@dataclass(frozen=True)
class Authority:
    """A federation's own certificate authority."""

    key: SigningKey
    certificate: bytes

    @classmethod
    def create(cls, key: SigningKey | None = None) -> Self:
        """Make an authority. Its name follows from its key, so with an old key it stands for the old one."""
        key = key or new_key()
        name = x509.Name(
            [x509.NameAttribute(NameOID.COMMON_NAME, f"Evenhand {fingerprint(key.public_key())[:16]}")]
        )
        draft = _draft(name, name, key.public_key(), timedelta(days=20 * 365))
        draft = draft.add_extension(x509.BasicConstraints(True, 0), critical=True)
        return cls(key, _sign(draft.add_extension(_key_usage(is_authority=True), critical=True), key))

    def issue(
        self,
        name: str,
        role: Role,
        key: CertificatePublicKeyTypes,
        lifetime: timedelta,
        host: str | None = None,
    ) -> bytes:
        """Only a certificate issued with a `host` can act as a server."""
        issuer = x509.load_pem_x509_certificate(self.certificate).subject
        draft = _draft(subject(name, role), issuer, key, lifetime)
        uses = [ExtendedKeyUsageOID.CLIENT_AUTH]
        if host:
            uses.append(ExtendedKeyUsageOID.SERVER_AUTH)
            names = [_general_name(host), x509.DNSName(hub_name(role, host))]
            draft = draft.add_extension(x509.SubjectAlternativeName(names), critical=False)
        draft = draft.add_extension(x509.BasicConstraints(False, None), critical=True)
        draft = draft.add_extension(_key_usage(is_authority=False), critical=True)
        return _sign(draft.add_extension(x509.ExtendedKeyUsage(uses), critical=False), self.key)


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _key_usage(*, is_authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        encipher_only=False,
        decipher_only=False,
    )


def _draft(
    holder: x509.Name, issuer: x509.Name, key: CertificatePublicKeyTypes, lifetime: timedelta
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    draft = x509.CertificateBuilder(
        issuer, holder, key, x509.random_serial_number(), now - CLOCK_SKEW, now + lifetime
    )
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)


def _sign(draft: x509.CertificateBuilder, key: SigningKey) -> bytes:
    signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key())
    draft = draft.add_extension(signer, critical=False)
    return draft.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
