"""A client's TLS files, and their renewal."""

import logging
import os
import ssl
import time
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import grpc
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from ._certificates import key_fault, period_fault

File = str | PathLike[str]

_log = logging.getLogger("rnsign")


@dataclass(frozen=True)
class Tls:
    """PEM files, read again when they change. Without `ca`, gRPC's default CAs are trusted."""

    ca: File | None = None
    cert: File | None = None
    key: File | None = None
    server_name: str | None = None
    """The name in the servers' certificates. By default it is the host of the first address."""

    def credentials(self) -> grpc.ChannelCredentials:
        return Contents.of(self).credentials()


class Contents(NamedTuple):
    """The bytes of the three files at one moment."""

    ca: bytes | None
    cert: bytes | None
    key: bytes | None

    @staticmethod
    def of(tls: Tls) -> "Contents":
        if (tls.cert is None) != (tls.key is None):
            raise ValueError("TLS needs a certificate and its key together")
        return Contents(_read(tls.ca), _read(tls.cert), _read(tls.key))

    def __repr__(self) -> str:
        return "Contents(...)"  # Crash reporters print local variables.

    def credentials(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(self.ca, self.key, self.cert)


class TlsInUse:
    """The last sound contents of the files. Raises `ValueError` if the first are not sound."""

    def __init__(self, tls: Tls) -> None:
        self.files = replace(
            tls, ca=_absolute(tls.ca), cert=_absolute(tls.cert), key=_absolute(tls.key)
        )
        self.contents = Contents.of(self.files)
        _check_form(self.files, self.contents)
        self._last_complaint = ""
        paths = (self.files.ca, self.files.cert, self.files.key)
        self._is_renewable = all(os.path.isfile(path) for path in paths if path)  # And no pipe.

    def renew(self) -> bool:
        """Gives whether `contents` has changed. If new files are unsound, it logs why."""
        if not self._is_renewable:
            return False
        try:
            contents = Contents.of(self.files)
            is_new = contents != self.contents
            if is_new:
                _check_form(self.files, contents)
                _check_periods(self.files, contents)
        except (OSError, ValueError) as fault:
            if str(fault) != self._last_complaint:
                _log.warning("keeping the old TLS certificates: %s", fault)
            self._last_complaint = str(fault)
            return False
        if is_new:
            _log.info("reloaded the TLS certificates")
        self.contents, self._last_complaint = contents, ""
        return is_new

    def is_on_disk(self) -> bool:
        try:
            return self._is_renewable and Contents.of(self.files) == self.contents
        except OSError:
            return False


def _absolute(file: File | None) -> str | None:
    """It follows no link, since a renewal may be a change of links."""
    return None if file is None else str(Path(file).absolute())


def _read(file: File | None) -> bytes | None:
    return None if file is None else Path(file).read_bytes()


def _check_form(files: Tls, contents: Contents) -> None:
    for file, pem in ((files.ca, contents.ca), (files.cert, contents.cert)):
        if pem is not None and not 0 < pem.count(b"-----BEGIN") == pem.count(b"-----END"):
            raise ValueError(f"{file!r} is cut short, or is not PEM")
    if contents.cert is None or contents.key is None:
        return
    try:
        certificate = x509.load_pem_x509_certificate(contents.cert)
    except ValueError:
        raise ValueError(f"{files.cert!r} holds no certificate") from None
    try:
        key = serialization.load_pem_private_key(
            contents.key, None, unsafe_skip_rsa_key_validation=True
        )
        matches = key.public_key() == certificate.public_key()
    except (TypeError, ValueError, UnsupportedAlgorithm):
        raise ValueError(f"{files.key!r} holds no unencrypted private key in PEM") from None
    if not matches:
        raise ValueError(f"{files.key!r} is not the key of the first certificate in {files.cert!r}")
    if fault := key_fault(certificate):
        raise ValueError(f"the client certificate {files.cert!r} {fault}")


def _check_periods(files: Tls, contents: Contents) -> None:
    if contents.cert and (fault := period_fault(x509.load_pem_x509_certificate(contents.cert))):
        raise ValueError(f"the client certificate {files.cert!r} {fault}")
    if contents.ca is None:
        return
    # `cryptography` refuses some old CAs that are still in use, and OpenSSL does not.
    store = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        store.load_verify_locations(cadata=contents.ca.decode("ascii", "ignore"))
    except ssl.SSLError:
        raise ValueError(f"{files.ca!r} holds no certificate, or a damaged one") from None
    periods = [
        [ssl.cert_time_to_seconds(str(each[end])) for end in ("notBefore", "notAfter")]
        for each in store.get_ca_certs()
    ]
    if periods and not any(first <= time.time() <= last for first, last in periods):
        raise ValueError(f"every CA in {files.ca!r} has expired or is not yet valid")
