"""The asyncio client."""

import asyncio
import math
import threading
import time
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Mapping,
    Sequence,
)
from typing import Any

import grpc

from . import _protocol as protocol
from ._connection import CLOSED_CHANNEL_ERRORS, BaseClient, Connection
from ._job import Source, signature_job
from ._jwt import Claims
from ._merger import Call, Request
from ._pipeline import Pipeline
from ._protocol import Algorithm, Error, Key, Method, PublicKey, Route, closed_error
from ._retry import Retry
from ._tokens import Issuer

Messages = Iterable[bytes] | AsyncIterable[bytes]

_changing_loops = threading.Lock()


class AsyncClient(BaseClient):
    """As `Client`, for asyncio.

    It may be made anywhere, and connects in the event loop of its first call. It serves that loop
    alone until the loop is closed, and then connects anew in the loop of its next call.
    """

    _api = grpc.aio
    _loop: asyncio.AbstractEventLoop | None = None

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._leave_closed_loop()
        channels = self._connection.end()
        self._merger.close()
        for channel in channels:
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
        route = Route(key, version, protocol.algorithm_number(algorithm), bool(urgent))
        digest = protocol.digester(algorithm, prehashed)(message)
        # What is not a digest may be of any size, and could get a whole batch refused.
        may_merge = not prehashed or protocol.is_whole_digest(digest, algorithm)
        reply = await self._sign(route, digest, may_merge)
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
        job = await signature_job(self._io(), key, algorithm, version, prehashed, fingerprint)
        source = _source_of(messages)
        try:
            while signatures := await job.next_results(source):
                for signature in signatures:
                    yield signature
        finally:
            job.cancel()

    async def jwt(
        self,
        key: str,
        claims: Claims,
        algorithm: Algorithm | None = None,
        *,
        headers: Mapping[str, Any] | None = None,
        x5c: bool = False,
        urgent: bool = True,
    ) -> str:
        issuer = Issuer(self._io(), self, key, algorithm, headers, x5c, urgent)
        return await issuer.token(claims)

    async def jwt_many(
        self,
        key: str,
        claims: Iterable[Claims] | AsyncIterable[Claims],
        algorithm: Algorithm | None = None,
        *,
        headers: Mapping[str, Any] | None = None,
        x5c: bool = False,
    ) -> AsyncIterator[str]:
        """Use it with `async for`. `claims` may be an asynchronous iterable too."""
        issuer = Issuer(self._io(), self, key, algorithm, headers, x5c, urgent=False)
        job, source = await issuer.job(), _source_of(claims)
        try:
            while tokens := await job.next_results(source):
                for token in tokens:
                    yield token
        finally:
            job.cancel()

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
        return protocol.keys_of(await self._ask("ListKeys", describe_versions=True))

    def _io(self) -> "_AsyncIo":
        self._enter_loop()
        return _AsyncIo(self)

    def _enter_loop(self) -> None:
        loop = asyncio.get_running_loop()
        if loop is self._loop:
            return
        self._leave_closed_loop()
        with _changing_loops:
            self._loop = self._loop or loop
            if loop is not self._loop:
                raise RuntimeError(
                    "this AsyncClient serves another event loop, which is still open; make a "
                    "client for each loop, or share one blocking Client"
                )

    def _leave_closed_loop(self) -> None:
        """The loop's channel is of no more use, and its calls will never go on."""
        with _changing_loops:
            if self._loop and self._loop.is_closed():
                self._loop = None
                self._connection.leave_channel()
                self._merger.reset()
                self._versions.forget_lookups()

    async def _sign(self, route: Route, digest: bytes, may_merge: bool = True) -> Any:
        if self._merges_calls and may_merge:
            return await self._retry(self._sign_with_others, route, digest)
        return await self._retry(self._send, "Sign", route.fields(digest=digest))

    async def _ask(self, method: str, **fields: object) -> Any:
        return await self._retry(self._send, method, fields)

    async def _retry(self, attempt: Callable[..., Awaitable[Any]], *arguments: object) -> Any:
        self._enter_loop()
        retry, was_open = None, not self._connection.is_closed
        while True:
            await _close_spent(self._connection)
            try:
                return await attempt(*arguments)
            except Error as failure:
                error = failure
            except CLOSED_CHANNEL_ERRORS:
                if was_open:
                    self._connection.raise_if_closed()
                raise
            retry = retry or Retry(self._connection)
            await asyncio.sleep(await asyncio.to_thread(retry.pause_after, error))

    async def _send(
        self, method: str, fields: dict[str, object], deadline: float = math.inf
    ) -> Any:
        channel = self._connection.hold()
        try:
            reply = await _reply_to(channel.methods[method](fields, deadline), self._connection)
            self._connection.was_answered = True
            return reply
        except grpc.RpcError as failure:
            raise protocol.error_of(failure) from None
        finally:
            channel.release()

    async def _sign_with_others(self, route: Route, digest: bytes) -> Any:
        woken = asyncio.Event()
        call = Call(route, digest, woken.set)
        try:
            self._merger.enter(call, time.monotonic())
            while not call.is_settled:
                step = self._merger.advance(call, time.monotonic())
                if not isinstance(step, Request):
                    await _wait(woken, step)
                elif len(step.calls) == 1:
                    break
                else:
                    self._start(step)
            if isinstance(call.outcome, Error):
                raise call.outcome
            return call.outcome or await self._send(
                "Sign", route.fields(digest=digest), call.deadline
            )
        finally:
            self._merger.leave(call)

    def _start(self, request: Request) -> None:
        """It has a task of its own, so its sender may time out or be cancelled alone."""

        def finish(sent: asyncio.Task[Any]) -> None:
            answer = None if sent.cancelled() else sent.exception() or sent.result()
            if answer is None or (isinstance(answer, Exception) and not isinstance(answer, Error)):
                # An argument is wrong, or the client is closed. Each caller raises that for itself.
                answer = closed_error() if self._connection.is_closed else None
            self._merger.finish(request, answer)

        sent = asyncio.create_task(self._send("SignBatch", request.fields(), request.deadline))
        sent.add_done_callback(finish)
        request.cancel = sent.cancel


class _AsyncIo:
    """The `Io` of asyncio."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client

    async def public_key(self, key: str, version: int) -> PublicKey:
        return await self._client.public_key(key, version=version)

    async def sign(self, route: Route, digest: bytes) -> Any:
        return await self._client._sign(route, digest)

    def new_pipeline(self) -> Pipeline:
        return Pipeline(self._client._connection, Method.__call__)

    async def oldest_reply(self, pipeline: Pipeline) -> Any:
        await _close_spent(pipeline.connection)
        while True:
            try:
                return await _reply_to(pipeline.in_flight[0].call, pipeline.connection)
            except grpc.RpcError as failure:
                error = protocol.error_of(failure)
                await asyncio.sleep(await asyncio.to_thread(pipeline.pause_after, error))
                pipeline.send(pipeline.in_flight[0])

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def new_event(self) -> asyncio.Event:
        return asyncio.Event()

    async def wait(self, event: asyncio.Event, seconds: float) -> None:
        await _wait(event, seconds)


async def _reply_to(call: Any, connection: Connection) -> Any:
    """A bare `await call` raises CancelledError for a closed channel, as for a cancelled task."""
    try:
        code = await call.code()
    except asyncio.CancelledError:
        call.cancel()
        raise
    if code == grpc.StatusCode.CANCELLED:
        connection.raise_if_closed()
    return await call


async def _wait(event: asyncio.Event, seconds: float) -> None:
    event.clear()
    timer = asyncio.get_running_loop().call_later(seconds, event.set)
    try:
        await event.wait()
    finally:
        timer.cancel()


async def _close_spent(connection: Connection) -> None:
    for channel in connection.take_spent():
        await channel.close()


def _source_of(items: Iterable[Any] | AsyncIterable[Any]) -> Source:
    return aiter(items) if isinstance(items, AsyncIterable) else iter(items)
