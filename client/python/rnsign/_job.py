"""Reads items ahead, has them signed in batches, and gives their results in order."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from itertools import islice
from typing import Any, Generic, TypeVar

from ._connection import CLOSED_CHANNEL_ERRORS
from ._io import Io
from ._protocol import Route, algorithm_number, check_same_key, digester, item_error

Result = TypeVar("Result")
Source = Iterator[Any] | AsyncIterator[Any]


class Job(ABC, Generic[Result]):
    """An item that fails ends the job, after the results of all the items before it.

    `prepare` copies what is needed of each item as it comes: it may be large, or be reused.
    """

    def __init__(self, io: Io, prepare: Callable[[Any], bytes]) -> None:
        self._io, self._prepare = io, prepare
        self._pipeline = io.new_pipeline()
        self._is_read, self._delivered = False, 0
        self._failure: Exception | None = None

    async def next_results(self, source: Source) -> list[Result]:
        """Those of one batch. There are none when the job is done."""
        try:
            while not (self._is_read or self._pipeline.is_full):
                if batch := await self._read(source, self._pipeline.batch_size):
                    await self._send(batch)
            results = await self._receive() if self._pipeline.in_flight else []
        except CLOSED_CHANNEL_ERRORS:
            self._pipeline.connection.raise_if_closed()
            raise
        if self._failure is not None and not results:
            raise self._failure
        return results

    def cancel(self) -> None:
        self._is_read = True
        self._pipeline.cancel()
        self._pipeline.in_flight.clear()

    @abstractmethod
    async def _send(self, batch: list[bytes]) -> None:
        """Adds prepared items to the pipeline."""

    @abstractmethod
    async def _receive(self) -> list[Result]:
        """Makes results of the oldest batch's `_signatures_in`."""

    def _signatures_in(self, reply: Any) -> list[bytes]:
        signatures = self._pipeline.finish_oldest(reply)
        if reply.errors:
            self._failure = item_error(reply.errors[0], self._delivered)
            self.cancel()
        self._delivered += len(signatures)
        return signatures

    async def _read(self, source: Source, count: int) -> list[bytes]:
        batch: list[bytes] = []
        try:
            if isinstance(source, AsyncIterator):
                async for item in source:
                    batch.append(self._prepare(item))
                    if len(batch) == count:
                        break
            else:
                batch.extend(map(self._prepare, islice(source, count)))
        except Exception as failure:
            self._failure = failure
        self._is_read = len(batch) < count
        return batch


class SignatureJob(Job[bytes]):
    """`sign_many`. It holds to the route's version, and to the key with that fingerprint."""

    def __init__(
        self, io: Io, digest_of: Callable[[bytes], bytes], route: Route, fingerprint: str
    ) -> None:
        super().__init__(io, digest_of)
        self._route, self._fingerprint = route, fingerprint

    async def _send(self, batch: list[bytes]) -> None:
        self._pipeline.add(self._route, batch)

    async def _receive(self) -> list[bytes]:
        reply = await self._io.oldest_reply(self._pipeline)
        check_same_key(reply, self._route.key, self._fingerprint)
        return self._signatures_in(reply)


async def signature_job(
    io: Io, key: str, algorithm: str, version: int, prehashed: bool, fingerprint: str
) -> SignatureJob:
    public = await io.public_key(key, version)
    route = Route(key, public.version, algorithm_number(algorithm), urgent=False)
    digest_of = digester(algorithm, prehashed)
    return SignatureJob(io, digest_of, route, fingerprint or public.fingerprint)
