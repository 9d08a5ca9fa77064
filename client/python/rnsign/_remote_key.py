"""A key on a server, in the shape of a private key of `cryptography`."""

import hashlib
from collections.abc import Callable
from typing import Any, NoReturn, cast

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.padding import PSS, AsymmetricPadding, PKCS1v15
from cryptography.hazmat.primitives.asymmetric.utils import Prehashed

from ._protocol import VERSION_CANNOT_SIGN, Algorithm, Error, PublicKey


def with_remedy(error: Error, version: int) -> Error:
    """Says what to do, if a remote key's call has failed because of a rotation."""
    if error.code not in VERSION_CANNOT_SIGN:
        return error
    return Error(
        error.code,
        f"{error.message}; this key object holds to version {version}: call `private_key` again "
        "for the active version, or make tokens with `jwt`, which follows a rotation",
    )


def _algorithm_of(padding: AsymmetricPadding, digest: hashes.HashAlgorithm) -> Algorithm:
    if digest.name not in ("sha256", "sha384", "sha512"):
        raise UnsupportedAlgorithm(
            f"rnsign signs with SHA-256, SHA-384 or SHA-512, not {digest.name}"
        )
    if isinstance(padding, PKCS1v15):
        return cast(Algorithm, f"RS{digest.name[3:]}")
    # `cryptography` has no public way to read these.
    if (
        isinstance(padding, PSS)
        and padding._mgf._algorithm.name == digest.name
        and padding._salt_length in (PSS.DIGEST_LENGTH, digest.digest_size)
    ):
        return cast(Algorithm, f"PS{digest.name[3:]}")
    raise UnsupportedAlgorithm(
        "rnsign pads with PKCS1v15, or PSS with the same hash and PSS.DIGEST_LENGTH"
    )


class RemoteKey(rsa.RSAPrivateKey):
    """It signs and does nothing else. Get one from `Client.private_key`."""

    def __init__(self, public: PublicKey, sign_digest: Callable[[bytes, Algorithm], bytes]) -> None:
        self.version = public.version
        self.kid = public.jwk["kid"]
        self._public = cast(
            rsa.RSAPublicKey, serialization.load_pem_public_key(public.pem.encode())
        )
        self._sign_digest = sign_digest

    @property
    def key_size(self) -> int:
        return self._public.key_size

    def public_key(self) -> rsa.RSAPublicKey:
        return self._public

    def sign(self, data: bytes, padding: AsymmetricPadding, algorithm: Any) -> bytes:
        if isinstance(algorithm, Prehashed):
            return self._sign_digest(bytes(data), _algorithm_of(padding, algorithm._algorithm))
        name = _algorithm_of(padding, algorithm)
        return self._sign_digest(hashlib.new(algorithm.name, data).digest(), name)

    def decrypt(self, ciphertext: bytes, padding: AsymmetricPadding) -> NoReturn:
        raise UnsupportedAlgorithm("a remote key does not decrypt")

    def private_numbers(self) -> NoReturn:
        raise TypeError("a remote key never leaves its server")

    def private_bytes(self, encoding: Any, format: Any, encryption_algorithm: Any) -> NoReturn:
        self.private_numbers()

    def __copy__(self) -> "RemoteKey":
        return self

    def __deepcopy__(self, memo: dict[Any, Any]) -> "RemoteKey":
        return self
