"""The pacing of `sign_many`, without any waiting, so that both clients share it."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import grpc

from ._protocol import Error, algorithm_number, call_fields, digests_of, item_error

_LEAST_BATCH, _MOST_BATCH = 64, 2048
_MOST_IN_FLIGHT = 8
_QUICK_REPLY_SECONDS = 0.2


@dataclass
class Batch:
    digests: list[bytes]
    call: Any = None
    sent: float = 0.0
    first_failure: float | None = None
    pause: float = 0.002


class Pipeline:
    """Batches start small and grow while replies are quick. Fewer are sent after a refusal."""

    def __init__(
        self,
        start: Callable[..., Any],
        key: str,
        algorithm: str,
        version: int,
        prehashed: bool,
        retry_for: float,
    ) -> None:
        self._fields = call_fields(key, version, False) | {"algorithm": algorithm_number(algorithm)}
        self._start, self._retry_for = start, retry_for
        self._algorithm, self._prehashed = algorithm, prehashed
        self._window, self._delivered = 2, 0
        self.batch_size = _LEAST_BATCH
        self.in_flight: deque[Batch] = deque()

    @property
    def is_full(self) -> bool:
        return len(self.in_flight) >= self._window

    def hash(self, messages: Iterable[bytes]) -> list[bytes]:
        """Each message is hashed as it comes: it may be large, or a buffer that is reused."""
        return digests_of(messages, self._algorithm, self._prehashed)

    def add(self, digests: list[bytes]) -> None:
        if digests:
            batch = Batch(digests)
            self.send(batch)
            self.in_flight.append(batch)

    def send(self, batch: Batch) -> None:
        batch.sent = time.monotonic()
        batch.call = self._start(digests=batch.digests, **self._fields)

    def pause_after(self, error: Error) -> float:
        """How long to wait before the oldest batch is sent again. Raises if it should not be."""
        batch, now = self.in_flight[0], time.monotonic()
        batch.first_failure = batch.first_failure or now
        left = batch.first_failure + self._retry_for - now
        was_cut_off = error.code == grpc.StatusCode.CANCELLED or "RST_STREAM" in error.message
        is_passing = error.code == grpc.StatusCode.UNAVAILABLE or error.retry_after is not None
        if left <= 0 or not (is_passing or was_cut_off):
            raise error from None
        self._window = max(self._window // 2, 1)
        batch.pause = min(2 * batch.pause, 0.5)
        return min(max(batch.pause, error.retry_after or 0), left)

    def deliver(self, reply: Any) -> Iterator[bytes]:
        """Gives the oldest batch's signatures, up to the first item that failed."""
        batch = self.in_flight.popleft()
        if len(reply.signatures) != len(batch.digests):
            raise Error(grpc.StatusCode.INTERNAL, "the server's reply does not match the request")
        if batch.first_failure is None:
            self._window = min(self._window + 1, _MOST_IN_FLIGHT)
            if time.monotonic() - batch.sent < _QUICK_REPLY_SECONDS:
                self.batch_size = min(2 * len(batch.digests), _MOST_BATCH)
        if reply.errors:
            yield from reply.signatures[: reply.errors[0].index]
            raise item_error(reply.errors[0], self._delivered)
        self._delivered += len(batch.digests)
        yield from reply.signatures[:]

    def cancel(self) -> None:
        for batch in self.in_flight:
            batch.call.cancel()
