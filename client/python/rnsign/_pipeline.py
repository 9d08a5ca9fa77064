"""The pacing of `sign_many`, without any waiting, so that both clients share it."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import grpc

from ._connection import CLOSED_CHANNEL_ERRORS, Connection
from ._protocol import (
    Error,
    Method,
    algorithm_number,
    call_fields,
    check_same_key,
    digests_of,
    item_error,
)
from ._retry import Retry

_LEAST_BATCH, _MOST_BATCH = 64, 2048
_MOST_IN_FLIGHT = 8
_QUICK_REPLY_SECONDS = 0.2


@dataclass
class Batch:
    digests: list[bytes]
    retry: Retry
    call: Any = None
    sent: float = 0.0
    was_repeated: bool = False


class Pipeline:
    """Batches start small and grow while replies are quick. Fewer are sent after a refusal."""

    def __init__(
        self,
        connection: Connection,
        start: Callable[[Method, dict[str, object]], Any],
        key: str,
        algorithm: str,
        version: int,
        fingerprint: str,
        prehashed: bool,
    ) -> None:
        self._fields = call_fields(key, version, False) | {"algorithm": algorithm_number(algorithm)}
        self.connection, self._start = connection, start
        self._key, self._fingerprint = key, fingerprint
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
            batch = Batch(digests, Retry(self.connection, is_batch=True))
            self.send(batch)
            self.in_flight.append(batch)

    def send(self, batch: Batch) -> None:
        batch.sent = time.monotonic()
        channel = self.connection.hold()
        try:
            batch.call = self._start(
                channel.methods["SignBatch"], self._fields | {"digests": batch.digests}
            )
        except CLOSED_CHANNEL_ERRORS:
            self.connection.raise_if_closed()
            raise
        batch.call.add_done_callback(lambda _: channel.release())

    def pause_after(self, error: Error) -> float:
        """`Retry.pause_after`, for the oldest batch."""
        batch = self.in_flight[0]
        batch.was_repeated = True
        self._window = max(self._window // 2, 1)
        return batch.retry.pause_after(error)

    def deliver(self, reply: Any) -> Iterator[bytes]:
        """Gives the oldest batch's signatures, up to the first item that failed."""
        batch = self.in_flight.popleft()
        if len(reply.signatures) != len(batch.digests):
            raise Error(grpc.StatusCode.INTERNAL, "the server's reply does not match the request")
        check_same_key(reply, self._key, self._fingerprint)
        if not batch.was_repeated:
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
