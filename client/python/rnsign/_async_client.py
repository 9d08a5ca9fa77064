"""The asyncio client."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from itertools import islice
from typing import Any

import grpc

from . import _protocol as protocol
from ._channel import Connection
from ._pipeline import Pipeline
from ._protocol import Algorithm, Error, Key, Method, PublicKey

Messages = Iterable[bytes] | AsyncIterable[bytes]


class AsyncClient(Connection):
    """As `Client`, for asyncio. Make it in the event loop that will use it."""

    _api = grpc.aio

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._channel.close()

    async def sign(
        self,
        key: str,
        message: bytes,
        algorithm: Algorithm = "RS256",
        *,
        version: int = 0,
        urgent: bool = True,
        prehashed: bool = False,
    ) -> bytes:
        fields = protocol.sign_fields(key, message, algorithm, version, urgent, prehashed)
        return bytes((await _ask(self._sign, **fields)).signature)

    async def sign_many(
        self,
        key: str,
        messages: Messages,
        algorithm: Algorithm = "RS256",
        *,
        version: int = 0,
        prehashed: bool = False,
    ) -> AsyncIterator[bytes]:
        """Use it with `async for`. `messages` may be an asynchronous iterable too."""
        version = (await self.public_key(key, version=version)).version
        pipeline = Pipeline(self._sign_batch, key, algorithm, version, prehashed, self._retry_for)
        try:
            async for batch in _batches(messages, pipeline):
                pipeline.add(batch)
                while pipeline.is_full:
                    for signature in pipeline.deliver(await _oldest_reply(pipeline)):
                        yield signature
            while pipeline.in_flight:
                for signature in pipeline.deliver(await _oldest_reply(pipeline)):
                    yield signature
        finally:
            pipeline.cancel()

    async def blind_sign(
        self, key: str, blinded_messages: Sequence[bytes], *, version: int = 0
    ) -> list[bytes | Error]:
        fields = protocol.call_fields(key, version, False)
        return protocol.results_of(
            await _ask(self._blind_sign, blinded_messages=blinded_messages, **fields)
        )

    async def public_key(self, key: str, *, version: int = 0) -> PublicKey:
        return protocol.public_key_of(
            await _ask(self._get_public_key, key=key, key_version=version)
        )

    async def keys(self) -> list[Key]:
        return protocol.keys_of(await _ask(self._list_keys))


async def _ask(method: Method, **fields: object) -> Any:
    try:
        return await method(**fields)
    except grpc.RpcError as failure:
        raise protocol.error_of(failure) from None


async def _batches(messages: Messages, pipeline: Pipeline) -> AsyncIterator[list[bytes]]:
    if not isinstance(messages, AsyncIterable):
        rest = iter(messages)
        while batch := pipeline.hash(islice(rest, pipeline.batch_size)):
            yield batch
        return
    batch = []
    async for message in messages:
        batch += pipeline.hash([message])
        if len(batch) >= pipeline.batch_size:
            yield batch
            batch = []
    yield batch


async def _oldest_reply(pipeline: Pipeline) -> Any:
    while True:
        try:
            return await pipeline.in_flight[0].call
        except grpc.RpcError as failure:
            await asyncio.sleep(pipeline.pause_after(protocol.error_of(failure)))
            pipeline.send(pipeline.in_flight[0])
