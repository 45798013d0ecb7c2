"""Additive secret shares modulo 2^64, and the signed envelopes that bind each one to its step.

A site sends the coordinator `vector - stream(seed)`. The seed is sealed to the trustee, whose share is
the stream. Neither half says anything alone.
"""

import secrets
from collections.abc import Iterable
from typing import cast

import numpy as np
from blake3 import blake3
from cryptography.exceptions import InvalidSignature, InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, hpke, serialization
from cryptography.hazmat.primitives.asymmetric import ec, x25519
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from evenhand_core.errors import EvenhandError, RefusedError
from evenhand_core.service.certificates import SigningKey, fingerprint, public_pem
from evenhand_proto.v1.sums_pb2 import Binding, Envelope, Step

Words = NDArray[np.int64]
FRACTION_BITS = 20
MAX_VALUE = 2.0**32  # With 20 bits of fraction, 2,047 such values still add up without wrapping.
MAX_VALUES = 4_000_000
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_SIGNATURE = ec.ECDSA(hashes.SHA256())
_CONTEXT = b"evenhand.v1 share\0"
_BLOCK = 1 << 15  # Values handled at once, so that the work stays in the processor's cache.
_ZEROS = memoryview(bytes(8 * _BLOCK))


def digest(content: bytes | bytearray | memoryview) -> bytes:
    """BLAKE3, because with SHA-256 most of a large sum's time went on hashing."""
    return blake3(memoryview(content).cast("B")).digest()


def cohort_digest(sites: Iterable[str]) -> bytes:
    return digest(b"".join(digest(site.encode()) for site in sorted(sites)))


def binding_of(step: Step) -> Binding:
    """The part of a binding that is the same for every site."""
    return Binding(
        step=step.id,
        length=step.length,
        question_digest=digest(step.question),
        cohort_digest=cohort_digest(step.cohort),
    )


def as_words(content: bytes | bytearray) -> Words:
    return np.frombuffer(content, "<i8")


class Stream:
    """AES-256-CTR's key stream for one seed, as 64-bit words. A seed is used once, so the nonce is fixed."""

    def __init__(self, seed: bytes) -> None:
        self._cipher = Cipher(algorithms.AES(seed), modes.CTR(bytes(16))).encryptor()

    def fill(self, words: Words) -> Words:
        for start in range(0, len(words), _BLOCK):
            part = words[start : start + _BLOCK].data.cast("B")
            self._cipher.update_into(_ZEROS[: len(part)], part)
        return words


def share(
    vector: NDArray[np.floating], binding: Binding, key: SigningKey, trustee: x25519.X25519PublicKey
) -> tuple[Envelope, Words]:
    """The coordinator's share of `vector`, with a check word at its end, and its envelope."""
    if len(vector) != binding.length:
        raise RefusedError("The answer does not have the length that the question states.")
    seed = secrets.token_bytes(32)
    stream, words, mask = Stream(seed), np.empty(len(vector) + 1, np.int64), np.empty(_BLOCK, np.int64)
    for start in range(0, len(vector), _BLOCK):
        values = vector[start : start + _BLOCK]
        if not -MAX_VALUE <= values.min() <= values.max() <= MAX_VALUE:
            raise EvenhandError("The answer holds NaN, infinity or a value beyond 2^32, so it was not sent.")
        scaled, part = values * 2**FRACTION_BITS, words[start : start + len(values)]
        part[:] = np.rint(scaled, out=scaled)
        part -= stream.fill(mask[: len(values)])
    words[-1:] = _check_word(binding) - stream.fill(mask[:1])
    bound = binding.SerializeToString()
    envelope = Envelope(
        binding=bound,
        sealed_seed=_SUITE.encrypt(seed, trustee, _CONTEXT + bound),
        share_digest=digest(words.data),
        public_key=public_pem(key.public_key()),
    )
    envelope.signature = key.sign(_signed(envelope), _SIGNATURE)
    return envelope, words


def verify(envelope: Envelope, site: str, key_fingerprint: str) -> None:
    """Refuse an envelope unless the key with that fingerprint signed it."""
    try:
        key = serialization.load_pem_public_key(envelope.public_key)
        if fingerprint(key) != key_fingerprint:
            raise InvalidSignature
        cast(ec.EllipticCurvePublicKey, key).verify(envelope.signature, _signed(envelope), _SIGNATURE)
    except (InvalidSignature, UnsupportedAlgorithm, ValueError):
        raise RefusedError(f"A share does not carry the signature of {site}'s approved key.") from None


def unseal(envelope: Envelope, key: x25519.X25519PrivateKey) -> Stream:
    try:
        return Stream(_SUITE.decrypt(envelope.sealed_seed, key, _CONTEXT + envelope.binding))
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
    return _CONTEXT + digest(envelope.binding) + digest(envelope.sealed_seed) + envelope.share_digest
