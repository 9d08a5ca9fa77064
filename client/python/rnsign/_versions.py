"""What a client remembers of key versions, so that a token needs no call but its signature."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._protocol import PublicKey

if TYPE_CHECKING:
    from ._io import Io

ACTIVE = 0

# A reload can change a version's `kid`, algorithm or certificate, and no signature shows that.
_FRESH_SECONDS = 10.0
# A caller waits this often and this long for the look-ups of others, which may fail or be stuck on
# a dead replica. It then makes its own.
_MOST_WAITS, _WAIT_SECONDS = 2, 1.0


@dataclass(frozen=True)
class Version:
    """What a token's header says of the version that signs it."""

    number: int
    fingerprint: str
    kid: str
    only_algorithm: str | None
    x5c: list[str] | None
    expiry: float

    @staticmethod
    def of(public: PublicKey) -> "Version":
        jwk, expiry = public.jwk, time.monotonic() + _FRESH_SECONDS
        return Version(
            public.version, public.fingerprint, jwk["kid"], jwk.get("alg"), jwk.get("x5c"), expiry
        )

    def has_signed(self, reply: Any) -> bool:
        """One key may be two versions with a `kid` each, and one number may stand for two keys.

        An older server sends no fingerprint.
        """
        return reply.key_version == self.number and reply.key_fingerprint in ("", self.fingerprint)


class VersionCache:
    """Safe to use from many threads. Callers that need the same version share one look-up."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int], Version] = {}
        self._lookups: dict[tuple[str, int], Any] = {}  # An event for each that is under way.

    async def get(
        self, io: "Io", key: str, number: int, will_do: Callable[[Version], bool]
    ) -> Version:
        """The remembered version if it is fresh and `will_do`, or else whatever a server says."""
        name = key, number
        for waits in range(_MOST_WAITS + 1):
            known = self._known.get(name)
            if known and time.monotonic() < known.expiry and will_do(known):
                return known
            own = io.new_event()
            lookup = self._lookups.setdefault(name, own)
            if lookup is own or waits == _MOST_WAITS:
                break
            await io.wait(lookup, _WAIT_SECONDS)
            self._end(name, lookup)
        try:
            version = Version.of(await io.public_key(key, number))
            self._known[name] = self._known[key, version.number] = version
            return version
        finally:
            self._end(name, own)

    def set_active(self, key: str, version: Version) -> None:
        self._known[key, ACTIVE] = version

    def forget_lookups(self) -> None:
        self._lookups.clear()

    def _end(self, name: tuple[str, int], lookup: Any) -> None:
        if self._lookups.get(name) is lookup:
            self._lookups.pop(name, None)
        lookup.set()
