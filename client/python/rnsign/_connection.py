"""A client's way to its servers: the channel of the moment, and why it cannot connect."""

import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import grpc

from ._addresses import Target
from ._channel import Channel
from ._environment import Settings
from ._merger import Merger
from ._protocol import Error, closed_error
from ._survey import Survey, survey_servers
from ._tls import Tls, TlsInUse
from ._versions import VersionCache

# What a blocking and an asyncio channel raise when they are used after `close`.
CLOSED_CHANNEL_ERRORS = (ValueError, grpc.aio.UsageError)


class Diagnosis(NamedTuple):
    error: Error
    """The call's, with its cause if that was found."""
    is_hopeless: bool
    """Every handshake fails, or nothing listens and nothing has ever answered."""


class Connection:
    """Safe to use from many threads. `api` is `grpc` or `grpc.aio`.

    grpcio cannot change a channel's certificates, so new files get a new channel. The old one is
    closed once its calls have ended. An asyncio channel belongs to the event loop that it is opened
    in, so it is opened by its first call.
    """

    def __init__(
        self, api: Any, settings: Settings, timeout: float | None, retry_for: float
    ) -> None:
        self.timeout, self.retry_for = timeout, retry_for
        self.was_answered = self.is_closed = False
        self._api, self._origin, tls = api, settings.origin, settings.tls
        with settings.naming_the_address():
            self._target = Target.parse(settings.address, tls.server_name if tls else None)
        with settings.naming_the_files():
            self._tls = TlsInUse(tls) if tls else None

        self._lock = threading.Lock()
        self._needs_channel = api is grpc.aio
        self._channels = [] if self._needs_channel else [self._open()]  # The last is in use.
        self._next_look = time.monotonic() + 1

        self._survey_lock = threading.Lock()
        self._survey: Survey | None = None
        self._survey_expiry = 0.0

    def hold(self) -> Channel:
        """The channel for one call, which is to be followed by its `release`."""
        with self._lock:
            if self._tls and not self.is_closed and time.monotonic() >= self._next_look:
                self._next_look = time.monotonic() + 1
                self._needs_channel |= self._tls.renew()
            if self._needs_channel:
                if self.is_closed:
                    raise grpc.aio.UsageError("Channel is closed.")
                self._channels.append(self._open())
                self._needs_channel = False
            return self._channels[-1].hold()

    def leave_channel(self) -> None:
        """Has the next call open a new one."""
        with self._lock:
            self._needs_channel = True

    def take_spent(self) -> list[Channel]:
        """The old channels that no call holds, for the caller to close."""
        if len(self._channels) <= 1:
            return []
        with self._lock:
            spent = [each for each in self._channels[:-1] if not each.is_held]
            self._channels = [each for each in self._channels if each not in spent]
            return spent

    def end(self) -> list[Channel]:
        """All channels, for the caller to close."""
        with self._lock:
            self.is_closed = True
            return list(self._channels)

    def raise_if_closed(self) -> None:
        """Gives a call that was under way the same error, wherever `close` has found it."""
        if self.is_closed:
            raise closed_error() from None

    @property
    def time_to_recover(self) -> float:
        """How long a lost server may be expected back without asking why it is lost.

        It is enough to look a name up again, or for a server to restart.
        """
        return 2 if self.was_answered or not self._target.fixed else 0

    def diagnose(self, error: Error) -> Diagnosis:
        """May take a few seconds. Calls that fail together share one survey."""
        with self._survey_lock:
            if self._survey is None or time.monotonic() >= self._survey_expiry:
                self._survey = survey_servers(self._target, self._tls, error.message)
                self._survey_expiry = time.monotonic() + 1
            survey = self._survey
        if survey.cause:
            others = "" if survey.every_handshake_fails else f"{error.message}; "
            error = Error(error.code, others + survey.cause)
        if self._origin:
            error = Error(error.code, error.message + self._origin)
        is_wrong_address = not (survey.is_any_listening or self.was_answered)
        return Diagnosis(error, survey.every_handshake_fails or is_wrong_address)

    def _open(self) -> Channel:
        credentials = self._tls.contents.credentials() if self._tls else None
        return Channel(self._api, self._target, credentials, self.timeout)


class BaseClient:
    _api: Any

    def __init__(
        self,
        address: str | Sequence[str] | None = None,
        *,
        tls: Tls | None = None,
        timeout: float = 300,
        retry_for: float = 30,
        merge_calls: bool = True,
        use_environment: bool = True,
    ) -> None:
        settings = Settings(address, tls, use_environment)
        self._connection = Connection(self._api, settings, timeout, retry_for)
        self._merger, self._merges_calls = Merger(timeout), merge_calls
        self._versions = VersionCache()
