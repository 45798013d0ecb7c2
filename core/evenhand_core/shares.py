"""Additive secret shares modulo 2^64, and the signed envelopes that take their seeds to the trustee.

A site draws one seed for a run, and seals it to the trustee. Each step's mask is a key stream that follows
from that seed and the step's binding. The site sends the coordinator `vector - mask`, and the trustee sends
it the sum of all sites' masks. Masks cancel only if every site answered the same question in the same cohort.
"""

import json
import secrets
import struct
from collections.abc import Iterable
from typing import cast

import numpy as np
from blake3 import blake3
from cryptography.exceptions import InvalidSignature, InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, hpke, serialization
from cryptography.hazmat.primitives.asymmetric import ec, x25519
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from evenhand_core.errors import EvenhandError, RefusedError
from evenhand_core.service.certificates import SigningKey, fingerprint, public_pem
from evenhand_proto.v1.sums_pb2 import Binding, Envelope, SeedTerms, Step

Words = NDArray[np.int64]
FRACTION_BITS = 20
MAX_VALUE = 2.0**32  # With 20 bits of fraction, 2,047 such values still add up without wrapping.
MAX_VALUES = 4_000_000
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_SIGNATURE = ec.ECDSA(hashes.SHA256())
_CONTEXT = b"evenhand.v1 seed\0"
_BLOCK = 1 << 15  # Values handled at once, so that the work stays in the processor's cache.
_ZEROS = memoryview(bytes(8 * _BLOCK))


def digest(content: bytes | bytearray | memoryview) -> bytes:
    """BLAKE3, because with SHA-256 most of a large sum's time went on hashing."""
    return blake3(memoryview(content).cast("B")).digest()


def cohort_digest(sites: Iterable[str]) -> bytes:
    return digest(json.dumps(sorted(sites)).encode())


def binding_of(step: Step) -> Binding:
    return Binding(
        step=step.id,
        length=step.length,
        question_digest=digest(step.question),
        cohort_digest=cohort_digest(step.cohort),
    )


def as_words(content: bytes | bytearray) -> Words:
    return np.frombuffer(content, "<i8")


def new_seed() -> bytes:
    return secrets.token_bytes(32)


class Mask:
    """AES-256-CTR's key stream as 64-bit words. Each binding has a key of its own, so the nonce is fixed."""

    def __init__(self, seed: bytes, binding: Binding) -> None:
        numbers = struct.pack("<II", binding.step.number, binding.length)
        parts = (binding.step.run.encode(), numbers, binding.question_digest, binding.cohort_digest)
        key = blake3(b"".join(map(digest, parts)), key=seed).digest()
        self._cipher = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()

    def fill(self, words: Words) -> Words:
        for start in range(0, len(words), _BLOCK):
            part = words[start : start + _BLOCK].data.cast("B")
            self._cipher.update_into(_ZEROS[: len(part)], part)
        return words


def share(vector: NDArray[np.floating], binding: Binding, seed: bytes) -> Words:
    """Return the coordinator's share of `vector`, with a check word at its end.

    Two different vectors under one seed and binding would give away their difference: never send both.
    """
    if len(vector) != binding.length:
        raise RefusedError("The answer does not have the length that the question states.")
    stream, words = Mask(seed, binding), np.empty(len(vector) + 1, np.int64)
    mask = np.empty(_BLOCK, np.int64)
    for start in range(0, len(vector), _BLOCK):
        values = vector[start : start + _BLOCK]
        if not -MAX_VALUE <= values.min() <= values.max() <= MAX_VALUE:
            raise EvenhandError("The answer holds NaN, infinity or a value beyond 2^32, so it was not sent.")
        scaled, part = values * 2**FRACTION_BITS, words[start : start + len(values)]
        part[:] = np.rint(scaled, out=scaled)
        part -= stream.fill(mask[: len(values)])
    words[-1:] = _check_word(binding) - stream.fill(mask[:1])
    return words


def seal(seed: bytes, terms: SeedTerms, key: SigningKey, trustee: x25519.X25519PublicKey) -> Envelope:
    """Encrypt a seed so that only the trustee can read it, and only under these terms, and sign it."""
    bound = terms.SerializeToString()
    envelope = Envelope(
        terms=bound,
        sealed_seed=_SUITE.encrypt(seed, trustee, _CONTEXT + bound),
        public_key=public_pem(key.public_key()),
    )
    envelope.signature = key.sign(_signed(envelope), _SIGNATURE)
    return envelope


def terms_of(envelope: Envelope) -> SeedTerms:
    try:
        return SeedTerms.FromString(envelope.terms)
    except DecodeError:
        raise RefusedError("An envelope is malformed.") from None


def verify(envelope: Envelope, site: str, key_fingerprint: str) -> None:
    """Refuse an envelope unless the key with that fingerprint signed it."""
    try:
        key = serialization.load_pem_public_key(envelope.public_key)
        if fingerprint(key) != key_fingerprint:
            raise InvalidSignature
        cast(ec.EllipticCurvePublicKey, key).verify(envelope.signature, _signed(envelope), _SIGNATURE)
    except (InvalidSignature, UnsupportedAlgorithm, ValueError):
        raise RefusedError(f"An envelope does not carry the signature of {site}'s approved key.") from None


def unseal(envelope: Envelope, key: x25519.X25519PrivateKey) -> bytes:
    try:
        return _SUITE.decrypt(envelope.sealed_seed, key, _CONTEXT + envelope.terms)
    except (InvalidTag, ValueError):
        raise RefusedError("A seed was sealed to another trustee's key.") from None


def decode(total: Words, binding: Binding, sites: int) -> NDArray[np.float64]:
    """The sum that a revealed total stands for. Shares that do not belong together spoil the check word."""
    if total[-1] != (_check_word(binding) * sites)[0]:
        raise EvenhandError("The coordinator's and trustee's shares do not belong to the same sum.")
    return np.asarray(total[:-1] / 2**FRACTION_BITS)


def _check_word(binding: Binding) -> Words:
    return as_words(binding.question_digest[:8])


def _signed(envelope: Envelope) -> bytes:
    return _CONTEXT + digest(envelope.terms) + digest(envelope.sealed_seed)
