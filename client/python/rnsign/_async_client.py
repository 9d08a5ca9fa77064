"""The asyncio client."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from itertools import islice
from typing import Any

import grpc

from . import _protocol as protocol
from ._connection import BaseClient, Connection
from ._pipeline import Pipeline
from ._protocol import Algorithm, Error, Key, Method, PublicKey
from ._retry import Retry

Messages = Iterable[bytes] | AsyncIterable[bytes]


class AsyncClient(BaseClient):
    """As `Client`, for asyncio. Make it in the event loop that will use it."""

    _api = grpc.aio

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        for channel in self._connection.end():
            await channel.close()

    async def sign(
        self,
        key: str,
        message: bytes,
        algorithm: Algorithm = "RS256",
        *,
        version: int = 0,
        urgent: bool = True,
        prehashed: bool = False,
        fingerprint: str = "",
    ) -> bytes:
        fields = protocol.sign_fields(key, message, algorithm, version, urgent, prehashed)
        reply = await self._ask("Sign", **fields)
        protocol.check_same_key(reply, key, fingerprint)
        return bytes(reply.signature)

    async def sign_many(
        self,
        key: str,
        messages: Messages,
        algorithm: Algorithm = "RS256",
        *,
        version: int = 0,
        prehashed: bool = False,
        fingerprint: str = "",
    ) -> AsyncIterator[bytes]:
        """Use it with `async for`. `messages` may be an asynchronous iterable too."""
        public = await self.public_key(key, version=version)
        pipeline = Pipeline(
            self._connection,
            Method.__call__,
            key,
            algorithm,
            public.version,
            fingerprint or public.fingerprint,
            prehashed,
        )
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
        self,
        key: str,
        blinded_messages: Sequence[bytes],
        *,
        version: int = 0,
        fingerprint: str = "",
    ) -> list[bytes | Error]:
        fields = protocol.call_fields(key, version, False)
        reply = await self._ask("BlindSign", blinded_messages=blinded_messages, **fields)
        protocol.check_same_key(reply, key, fingerprint)
        return protocol.results_of(reply)

    async def public_key(self, key: str, *, version: int = 0) -> PublicKey:
        return protocol.public_key_of(await self._ask("GetPublicKey", key=key, key_version=version))

    async def keys(self) -> list[Key]:
        return protocol.keys_of(await self._ask("ListKeys"))

    async def _ask(self, method: str, **fields: object) -> Any:
        retry = Retry(self._connection)
        while True:
            await _close_spent(self._connection)
            channel = self._connection.hold()
            try:
                reply = await channel.methods[method](fields)
                self._connection.was_answered = True
                return reply
            except grpc.RpcError as failure:
                error = protocol.error_of(failure)
            finally:
                channel.release()
            await asyncio.sleep(await asyncio.to_thread(retry.pause_after, error))


async def _close_spent(connection: Connection) -> None:
    for channel in connection.take_spent():
        await channel.close()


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
    await _close_spent(pipeline.connection)
    while True:
        try:
            return await pipeline.in_flight[0].call
        except grpc.RpcError as failure:
            error = protocol.error_of(failure)
            await asyncio.sleep(await asyncio.to_thread(pipeline.pause_after, error))
            pipeline.send(pipeline.in_flight[0])
