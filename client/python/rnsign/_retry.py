"""Whether a call that has failed is sent again, and when. Both clients share it."""

import time

import grpc

from ._connection import Connection
from ._protocol import Error, is_server_lost

_LONGEST_PAUSE = 0.5


class Retry:
    """For the failures of one call.

    A single call waits for a server that is lost, and a busy server's refusal is its caller's to
    see. A batch of a job waits for a busy server too, and for a quota however long that takes.
    """

    def __init__(self, connection: Connection, *, is_batch: bool = False) -> None:
        self._connection, self._is_batch = connection, is_batch
        self._patience = connection.retry_for
        if not is_batch and connection.timeout is not None:
            self._patience = min(self._patience, connection.timeout)
        self._failing_since: float | None = None
        self._pause = 0.001
        self._is_surveyed = False

    def pause_after(self, error: Error) -> float:
        """Gives the seconds before the next try, or raises the error with which the call ends.

        It may block for a few seconds, to find out why a server is lost.
        """
        has_hint = error.retry_after is not None
        is_lost = is_server_lost(error)
        if self._connection.is_closed or not (is_lost or (has_hint and self._is_batch)):
            raise error from None

        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        pause = max(self._pause, error.retry_after or 0)
        if has_hint and error.code == grpc.StatusCode.RESOURCE_EXHAUSTED:
            self._failing_since = None
            return pause

        now = time.monotonic()
        self._failing_since = self._failing_since or now
        waited = now - self._failing_since
        if waited >= self._patience:
            raise (self._connection.diagnose(error).error if is_lost else error) from None
        # A job that has begun has more to lose, so it waits even for a handshake to work again.
        if not (self._is_batch or self._is_surveyed) and waited >= self._connection.time_to_recover:
            self._is_surveyed = True
            if (diagnosis := self._connection.diagnose(error)).is_hopeless:
                raise diagnosis.error from None
        return min(pause, self._patience - waited)
