"""A client's way to its servers: the channel of the moment, and why it cannot connect."""

import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import grpc

from ._addresses import Target
from ._channel import Channel
from ._merger import Merger
from ._protocol import Error, closed_error
from ._survey import Survey, survey_servers
from ._tls import Tls, TlsInUse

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
    closed once its calls have ended.
    """

    def __init__(
        self,
        api: Any,
        address: str | Sequence[str],
        tls: Tls | None,
        timeout: float | None,
        retry_for: float,
    ) -> None:
        self.timeout, self.retry_for = timeout, retry_for
        self.was_answered = self.is_closed = False
        self._api = api
        self._target = Target.parse(address, tls.server_name if tls else None)
        self._tls = TlsInUse(tls) if tls else None

        self._lock = threading.Lock()
        self._channels = [self._open()]  # The last is in use.
        self._next_look = time.monotonic() + 1

        self._survey_lock = threading.Lock()
        self._survey: Survey | None = None
        self._survey_expiry = 0.0

    def hold(self) -> Channel:
        """The channel for one call, which is to be followed by its `release`."""
        with self._lock:
            if self._tls and not self.is_closed and time.monotonic() >= self._next_look:
                self._next_look = time.monotonic() + 1
                if self._tls.renew():
                    self._channels.append(self._open())
            return self._channels[-1].hold()

    def take_spent(self) -> list[Channel]:
        """The old channels that no call holds, for the caller to close."""
        if len(self._channels) == 1:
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
        is_wrong_address = not (survey.is_any_listening or self.was_answered)
        return Diagnosis(error, survey.every_handshake_fails or is_wrong_address)

    def _open(self) -> Channel:
        credentials = self._tls.contents.credentials() if self._tls else None
        return Channel(self._api, self._target, credentials, self.timeout)


class BaseClient:
    _api: Any

    def __init__(
        self,
        address: str | Sequence[str],
        *,
        tls: Tls | None = None,
        timeout: float = 300,
        retry_for: float = 30,
        merge_calls: bool = True,
    ) -> None:
        self._connection = Connection(self._api, address, tls, timeout, retry_for)
        self._merger, self._merges_calls = Merger(timeout), merge_calls
