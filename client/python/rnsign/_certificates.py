"""What makes a certificate unfit for a TLS handshake."""

import functools
import importlib.util
import mmap
from datetime import datetime, timezone

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, rsa


def period_fault(certificate: x509.Certificate) -> str | None:
    """It completes a sentence about the certificate, as `key_fault` does."""
    now = datetime.now(timezone.utc)
    if certificate.not_valid_after_utc < now:
        return "has expired; renew it"
    if certificate.not_valid_before_utc > now:
        return "is not yet valid; check the clocks"
    return None


def key_fault(certificate: x509.Certificate) -> str | None:
    """Only the key that signs in the handshake matters. A CA's may be of any kind."""
    key = certificate.public_key()
    if isinstance(key, rsa.RSAPublicKey):
        return None
    if isinstance(key, ec.EllipticCurvePublicKey):
        kind = "P-521" if key.curve.name == "secp521r1" else key.curve.name
    else:
        kind = type(key).__name__.removesuffix("PublicKey")
    if kind in ("secp256r1", "secp384r1") or not _grpc_has_boringssl():
        return None
    return (
        f"has a key of the kind {kind}, which the BoringSSL inside grpcio cannot use in a "
        "handshake; use a P-256, P-384 or RSA key"
    )


@functools.cache
def _grpc_has_boringssl() -> bool:
    """PyPI's grpcio has, and some distributions' have OpenSSL. It has no call that tells which."""
    core = importlib.util.find_spec("grpc._cython.cygrpc")
    try:
        with (
            open((core and core.origin) or "", "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as code,
        ):
            return code.find(b"OPENSSL_internal") >= 0  # In each of BoringSSL's error messages.
    except OSError:
        return False
