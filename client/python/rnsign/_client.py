"""The blocking client."""

import contextlib
import math
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import grpc

from . import _protocol as protocol
from ._connection import CLOSED_CHANNEL_ERRORS, BaseClient, Connection
from ._io import complete
from ._job import Job, Result, signature_job
from ._jwt import Claims
from ._merger import Call, Request
from ._pipeline import Pipeline
from ._protocol import Algorithm, Error, Key, Method, PublicKey, Route, closed_error
from ._remote_key import RemoteKey, with_remedy
from ._retry import Retry
from ._tokens import Issuer


class Client(BaseClient):
    """A connection to one server, or to its replicas in turn. Safe to use from many threads.

    `address` is "HOST:PORT", "unix:PATH" or a list of "HOST:PORT". `timeout` is for each call, and
    `retry_for` is how long a call waits for a lost server, and `sign_many` for a full one too.
    Failures raise `Error`. Version 0 of a key means the active one. A method that is given a
    `fingerprint` returns no signature of any other key. Concurrent calls of `sign` share requests,
    unless `merge_calls` is false.

    With no `address`, RNSIGN_SERVER gives it, and with no `tls`, the RNSIGN_TLS* variables do.
    Neither is read if `use_environment` is false.
    """

    _api = grpc

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        channels = self._connection.end()
        self._merger.close()
        for channel in channels:
            channel.close()

    def sign(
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
        """Signs one message or, with `prehashed`, one digest."""
        route = Route(key, version, protocol.algorithm_number(algorithm), bool(urgent))
        digest = protocol.digester(algorithm, prehashed)(message)
        # What is not a digest may be of any size, and could get a whole batch refused.
        may_merge = not prehashed or protocol.is_whole_digest(digest, algorithm)
        reply = self._sign(route, digest, may_merge)
        protocol.check_same_key(reply, key, fingerprint)
        return bytes(reply.signature)

    def sign_many(
        self,
        key: str,
        messages: Iterable[bytes],
        algorithm: Algorithm = "RS256",
        *,
        version: int = 0,
        prehashed: bool = False,
        fingerprint: str = "",
    ) -> Iterator[bytes]:
        """Yields a signature for each message, in order, all under one key and version.

        It reads at most 16,384 messages ahead, so `messages` may be endless.
        """
        job = signature_job(_BlockingIo(self), key, algorithm, version, prehashed, fingerprint)
        return _run(complete(job), iter(messages))

    def jwt(
        self,
        key: str,
        claims: Claims,
        algorithm: Algorithm | None = None,
        *,
        headers: Mapping[str, Any] | None = None,
        x5c: bool = False,
        urgent: bool = True,
    ) -> str:
        """A JSON Web Token, signed by the version that is active now, and with its `kid`.

        By default the algorithm is the key's only one, or else RS256. `exp`, `nbf` and `iat` may
        be datetimes. `headers` go in the header, and with `x5c` so do the version's certificates.
        """
        issuer = Issuer(_BlockingIo(self), self, key, algorithm, headers, x5c, urgent)
        return complete(issuer.token(claims))

    def jwt_many(
        self,
        key: str,
        claims: Iterable[Claims],
        algorithm: Algorithm | None = None,
        *,
        headers: Mapping[str, Any] | None = None,
        x5c: bool = False,
    ) -> Iterator[str]:
        """Yields a token for each mapping of claims, in order, and follows the key's rotation.

        It reads at most 16,384 mappings ahead, so `claims` may be endless.
        """
        issuer = Issuer(_BlockingIo(self), self, key, algorithm, headers, x5c, urgent=False)
        return _run(complete(issuer.job()), iter(claims))

    def blind_sign(
        self,
        key: str,
        blinded_messages: Sequence[bytes],
        *,
        version: int = 0,
        fingerprint: str = "",
    ) -> list[bytes | Error]:
        """BlindSign of RFC 9474, for one batch. An item that fails has an `Error` in its place."""
        fields = protocol.call_fields(key, version, False)
        reply = self._ask("BlindSign", blinded_messages=blinded_messages, **fields)
        protocol.check_same_key(reply, key, fingerprint)
        return protocol.results_of(reply)

    def public_key(self, key: str, *, version: int = 0) -> PublicKey:
        return protocol.public_key_of(self._ask("GetPublicKey", key=key, key_version=version))

    def private_key(self, key: str, *, version: int = 0) -> RemoteKey:
        """An `RSAPrivateKey` for `cryptography`. It stays on one key and version."""
        public = self.public_key(key, version=version)

        def sign_digest(digest: bytes, algorithm: Algorithm) -> bytes:
            route = Route(key, public.version, protocol.algorithm_number(algorithm), urgent=True)
            try:
                reply = self._sign(route, digest, protocol.is_whole_digest(digest, algorithm))
            except Error as error:
                raise with_remedy(error, public.version) from None
            protocol.check_same_key(reply, key, public.fingerprint)
            return bytes(reply.signature)

        return RemoteKey(public, sign_digest)

    def keys(self) -> list[Key]:
        return protocol.keys_of(self._ask("ListKeys", describe_versions=True))

    def _sign(self, route: Route, digest: bytes, may_merge: bool = True) -> Any:
        if self._merges_calls and may_merge:
            return self._retry(self._sign_with_others, route, digest)
        return self._retry(self._send, "Sign", route.fields(digest=digest))

    def _ask(self, method: str, **fields: object) -> Any:
        return self._retry(self._send, method, fields)

    def _retry(self, attempt: Callable[..., Any], *arguments: object) -> Any:
        retry, was_open = None, not self._connection.is_closed
        while True:
            _close_spent(self._connection)
            try:
                return attempt(*arguments)
            except Error as failure:
                error = failure
            except CLOSED_CHANNEL_ERRORS:
                if was_open:
                    self._connection.raise_if_closed()
                raise
            retry = retry or Retry(self._connection)
            time.sleep(retry.pause_after(error))

    def _send(self, method: str, fields: dict[str, object], deadline: float = math.inf) -> Any:
        channel = self._connection.hold()
        try:
            reply = channel.methods[method](fields, deadline)
            self._connection.was_answered = True
            return reply
        except grpc.RpcError as failure:
            raise protocol.error_of(failure) from None
        finally:
            channel.release()

    def _sign_with_others(self, route: Route, digest: bytes) -> Any:
        wakes: queue.SimpleQueue[None] = queue.SimpleQueue()
        call = Call(route, digest, partial(wakes.put, None))
        try:
            self._merger.enter(call, time.monotonic())
            while not call.is_settled:
                step = self._merger.advance(call, time.monotonic())
                if not isinstance(step, Request):
                    with contextlib.suppress(queue.Empty):
                        wakes.get(timeout=step)
                elif len(step.calls) == 1:
                    break
                else:
                    self._start(step)
            if isinstance(call.outcome, Error):
                raise call.outcome
            return call.outcome or self._send("Sign", route.fields(digest=digest), call.deadline)
        finally:
            self._merger.leave(call)

    def _start(self, request: Request) -> None:
        """It ends on a thread of gRPC's, so its sender may time out or be interrupted alone."""

        def finish(sent: Any) -> None:
            channel.release()
            answer = None
            if sent.code() == grpc.StatusCode.OK:
                answer, self._connection.was_answered = sent.result(), True
            elif not sent.cancelled():
                answer = protocol.error_of(sent)
            self._merger.finish(request, answer)

        channel = self._connection.hold()
        try:
            sent = channel.methods["SignBatch"].future(request.fields(), request.deadline)
        except BaseException as failure:
            channel.release()
            if not isinstance(failure, Exception):
                raise
            # An argument is wrong, or the client is closed. Each caller raises that for itself.
            self._merger.finish(request, closed_error() if self._connection.is_closed else None)
            return
        sent.add_done_callback(finish)
        request.cancel = sent.cancel


class _BlockingIo:
    """The `Io` that never suspends."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def public_key(self, key: str, version: int) -> PublicKey:
        return self._client.public_key(key, version=version)

    async def sign(self, route: Route, digest: bytes) -> Any:
        return self._client._sign(route, digest)

    def new_pipeline(self) -> Pipeline:
        return Pipeline(self._client._connection, Method.future)

    async def oldest_reply(self, pipeline: Pipeline) -> Any:
        _close_spent(pipeline.connection)
        while True:
            try:
                return pipeline.in_flight[0].call.result()
            except grpc.RpcError as failure:
                time.sleep(pipeline.pause_after(protocol.error_of(failure)))
                pipeline.send(pipeline.in_flight[0])

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def new_event(self) -> threading.Event:
        return threading.Event()

    async def wait(self, event: threading.Event, seconds: float) -> None:
        event.wait(seconds)


def _close_spent(connection: Connection) -> None:
    for channel in connection.take_spent():
        channel.close()


def _run(job: Job[Result], items: Iterator[Any]) -> Iterator[Result]:
    source = islice(items, None)  # Only an iterator, even if `items` is an asynchronous one too.
    try:
        while results := complete(job.next_results(source)):
            yield from results
    finally:
        job.cancel()
