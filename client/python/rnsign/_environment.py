"""The RNSIGN_* variables, which give a client the settings that its program does not."""

import contextlib
import os
import ssl
from collections.abc import Iterator, Sequence
from pathlib import Path

from ._protocol import Error
from ._tls import Tls

_SERVER, _TLS, _SERVER_NAME = "RNSIGN_SERVER", "RNSIGN_TLS", "RNSIGN_TLS_SERVER_NAME"
_CA, _CERT, _KEY = _FILES = "RNSIGN_TLS_CA", "RNSIGN_TLS_CERT", "RNSIGN_TLS_KEY"


class Settings:
    """Where a client connects, and how. It remembers which variables said so, for its errors."""

    def __init__(
        self, address: str | Sequence[str] | None, tls: Tls | None, use_environment: bool
    ) -> None:
        self._used: dict[str, str] = {}
        if address is None:
            if not use_environment:
                raise ValueError(f"there is no address, and use_environment rules out {_SERVER}")
            if (address := self._take(_SERVER)) is None:
                raise ValueError(f"there is no address; pass one, or set {_SERVER}")
        self.address = address
        self.tls = self._take_tls() if tls is None and use_environment else tls

    @property
    def origin(self) -> str:
        """The end of an error about the connection. Empty if no variable has had an effect."""
        return f" (set by {', '.join(self._used)})" if self._used else ""

    @contextlib.contextmanager
    def naming_the_address(self) -> Iterator[None]:
        """An error within names the variable, if the address is from it."""
        try:
            yield
        except (Error, ValueError) as fault:
            if _SERVER not in self._used:
                raise
            if isinstance(fault, Error):
                raise Error(fault.code, f"{_SERVER}: {fault.message}") from None
            raise ValueError(f"{_SERVER}: {fault}") from None

    @contextlib.contextmanager
    def naming_the_files(self) -> Iterator[None]:
        """An error within names the variables of the files that it speaks of."""
        try:
            yield
        except (OSError, ValueError) as fault:
            paths = {name: Path(self._used[name]) for name in _FILES if name in self._used}
            names = ", ".join(
                name for name, path in paths.items() if repr(str(path.absolute())) in str(fault)
            )
            if not names:
                raise
            if isinstance(fault, OSError):
                raise OSError(fault.errno, f"{names}: {fault.strerror}", fault.filename) from None
            raise ValueError(f"{names}: {fault}") from None

    def _take(self, name: str) -> str | None:
        if value := os.environ.get(name):
            self._used[name] = value
        return value or None

    def _take_tls(self) -> Tls | None:
        switch = os.environ.get(_TLS) or "0"
        if switch.lower() not in ("0", "false", "1", "true"):
            raise ValueError(f"{_TLS} is {switch!r}; set it to 1, true, 0 or false")
        is_on = switch.lower() in ("1", "true") and self._take(_TLS)
        ca, cert, key, server_name = map(self._take, (*_FILES, _SERVER_NAME))
        if bool(cert) != bool(key):
            present, absent = (_CERT, _KEY) if cert else (_KEY, _CERT)
            raise ValueError(f"{present} is set and {absent} is not; set both or neither")
        if not (is_on or ca or cert or server_name):
            return None
        return Tls(ca or _system_cas(), cert, key, server_name)


def _system_cas() -> str | None:
    """Left to itself, grpcio trusts a list of its own. Its variable for another one still wins."""
    if os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"):
        return None
    return ssl.get_default_verify_paths().cafile
