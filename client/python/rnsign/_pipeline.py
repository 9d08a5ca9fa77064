"""The pacing of a job's batches, without any waiting, so that both clients share it."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import grpc

from ._connection import Connection
from ._protocol import Error, Method, Route
from ._retry import Retry

_LEAST_BATCH, _MOST_BATCH = 64, 2048
_MOST_IN_FLIGHT = 8
_QUICK_REPLY_SECONDS = 0.2


@dataclass
class Batch:
    route: Route
    digests: list[bytes]
    retry: Retry
    call: Any = None
    sent: float = 0.0
    was_repeated: bool = False


class Pipeline:
    """Batches start small and grow while replies are quick. Fewer are sent after a refusal."""

    def __init__(
        self, connection: Connection, start: Callable[[Method, dict[str, object]], Any]
    ) -> None:
        self.connection, self._start = connection, start
        self._window = 2
        self.batch_size = _LEAST_BATCH
        self.in_flight: deque[Batch] = deque()

    @property
    def is_full(self) -> bool:
        return len(self.in_flight) >= self._window

    def add(self, route: Route, digests: list[bytes]) -> None:
        self.in_flight.append(self._send_new(route, digests))

    def replace_oldest(self, route: Route, digests: list[bytes]) -> None:
        """Sends another batch in the place of one that has been answered."""
        self.in_flight[0] = self._send_new(route, digests)

    def send(self, batch: Batch) -> None:
        batch.sent = time.monotonic()
        channel = self.connection.hold()
        fields = batch.route.fields(digests=batch.digests)
        batch.call = self._start(channel.methods["SignBatch"], fields)
        batch.call.add_done_callback(lambda _: channel.release())

    def pause_after(self, error: Error) -> float:
        """`Retry.pause_after`, for the oldest batch."""
        batch = self.in_flight[0]
        batch.was_repeated = True
        self._window = max(self._window // 2, 1)
        return batch.retry.pause_after(error)

    def finish_oldest(self, reply: Any) -> list[bytes]:
        """Gives its signatures, up to the first item that failed."""
        batch = self.in_flight.popleft()
        signatures: list[bytes] = reply.signatures[:]
        sound = signatures[: reply.errors[0].index] if reply.errors else signatures
        if len(signatures) != len(batch.digests) or not all(sound):
            raise Error(grpc.StatusCode.INTERNAL, "the server's reply does not match the request")
        if not batch.was_repeated:
            self._window = min(self._window + 1, _MOST_IN_FLIGHT)
            if time.monotonic() - batch.sent < _QUICK_REPLY_SECONDS:
                self.batch_size = min(2 * len(batch.digests), _MOST_BATCH)
        return sound

    def cancel(self) -> None:
        for batch in self.in_flight:
            batch.call.cancel()

    def _send_new(self, route: Route, digests: list[bytes]) -> Batch:
        batch = Batch(route, digests, Retry(self.connection, is_batch=True))
        self.send(batch)
        return batch
