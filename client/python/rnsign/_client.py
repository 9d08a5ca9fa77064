"""The blocking client."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import grpc

from . import _protocol as protocol
from ._connection import BaseClient, Connection
from ._pipeline import Pipeline
from ._protocol import Algorithm, Error, Key, Method, PublicKey
from ._remote_key import RemoteKey
from ._retry import Retry


class Client(BaseClient):
    """A connection to one server, or to its replicas in turn. Safe to use from many threads.

    `address` is "HOST:PORT", "unix:PATH" or a list of "HOST:PORT". `timeout` is for each call, and
    `retry_for` is how long a call waits for a lost server, and `sign_many` for a full one too.
    Failures raise `Error`. Version 0 of a key means the active one. A method that is given a
    `fingerprint` returns no signature of any other key.
    """

    _api = grpc

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for channel in self._connection.end():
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
        fields = protocol.sign_fields(key, message, algorithm, version, urgent, prehashed)
        reply = self._ask("Sign", **fields)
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
        public = self.public_key(key, version=version)
        pipeline = Pipeline(
            self._connection,
            Method.future,
            key,
            algorithm,
            public.version,
            fingerprint or public.fingerprint,
            prehashed,
        )
        return _run(pipeline, iter(messages))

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
        """An `RSAPrivateKey` for `cryptography` and PyJWT. It stays on one key and version."""
        public = self.public_key(key, version=version)
        return RemoteKey(
            public,
            lambda digest, algorithm: self.sign(
                key,
                digest,
                algorithm,
                version=public.version,
                prehashed=True,
                fingerprint=public.fingerprint,
            ),
        )

    def keys(self) -> list[Key]:
        return protocol.keys_of(self._ask("ListKeys"))

    def _ask(self, method: str, **fields: object) -> Any:
        retry = Retry(self._connection)
        while True:
            _close_spent(self._connection)
            channel = self._connection.hold()
            try:
                reply = channel.methods[method](fields)
                self._connection.was_answered = True
                return reply
            except grpc.RpcError as failure:
                error = protocol.error_of(failure)
            finally:
                channel.release()
            time.sleep(retry.pause_after(error))


def _close_spent(connection: Connection) -> None:
    for channel in connection.take_spent():
        channel.close()


def _run(pipeline: Pipeline, messages: Iterator[bytes]) -> Iterator[bytes]:
    try:
        while batch := pipeline.hash(islice(messages, pipeline.batch_size)):
            pipeline.add(batch)
            while pipeline.is_full:
                yield from pipeline.deliver(_oldest_reply(pipeline))
        while pipeline.in_flight:
            yield from pipeline.deliver(_oldest_reply(pipeline))
    finally:
        pipeline.cancel()


def _oldest_reply(pipeline: Pipeline) -> Any:
    _close_spent(pipeline.connection)
    while True:
        try:
            return pipeline.in_flight[0].call.result()
        except grpc.RpcError as failure:
            time.sleep(pipeline.pause_after(protocol.error_of(failure)))
            pipeline.send(pipeline.in_flight[0])
