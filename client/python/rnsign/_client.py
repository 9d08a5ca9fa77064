"""The blocking client."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import grpc

from . import _protocol as protocol
from ._channel import Connection
from ._pipeline import Pipeline
from ._protocol import Algorithm, Error, Key, Method, PublicKey
from ._remote_key import RemoteKey


class Client(Connection):
    """A connection to one server, or to its replicas in turn. Safe to use from many threads.

    `address` is "HOST:PORT", "unix:PATH" or a list of "HOST:PORT". `timeout` is for each call, and
    `retry_for` is how long `sign_many` waits for a lost or busy server. Failures raise `Error`.
    Version 0 of a key means the active one.
    """

    _api = grpc

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def sign(
        self,
        key: str,
        message: bytes,
        algorithm: Algorithm = "RS256",
        *,
        version: int = 0,
        urgent: bool = True,
        prehashed: bool = False,
    ) -> bytes:
        """Signs one message or, with `prehashed`, one digest."""
        fields = protocol.sign_fields(key, message, algorithm, version, urgent, prehashed)
        return bytes(_ask(self._sign, **fields).signature)

    def sign_many(
        self,
        key: str,
        messages: Iterable[bytes],
        algorithm: Algorithm = "RS256",
        *,
        version: int = 0,
        prehashed: bool = False,
    ) -> Iterator[bytes]:
        """Yields a signature for each message, in order, all under one version of the key.

        It reads at most 16,384 messages ahead, so `messages` may be endless.
        """
        version = self.public_key(key, version=version).version
        pipeline = Pipeline(
            self._sign_batch.future, key, algorithm, version, prehashed, self._retry_for
        )
        return _run(pipeline, iter(messages))

    def blind_sign(
        self, key: str, blinded_messages: Sequence[bytes], *, version: int = 0
    ) -> list[bytes | Error]:
        """BlindSign of RFC 9474, for one batch. An item that fails has an `Error` in its place."""
        fields = protocol.call_fields(key, version, False)
        return protocol.results_of(
            _ask(self._blind_sign, blinded_messages=blinded_messages, **fields)
        )

    def public_key(self, key: str, *, version: int = 0) -> PublicKey:
        return protocol.public_key_of(_ask(self._get_public_key, key=key, key_version=version))

    def private_key(self, key: str, *, version: int = 0) -> RemoteKey:
        """An `RSAPrivateKey` for `cryptography` and PyJWT. It stays on one version of the key."""
        public = self.public_key(key, version=version)
        return RemoteKey(
            public,
            lambda digest, algorithm: self.sign(
                key, digest, algorithm, version=public.version, prehashed=True
            ),
        )

    def keys(self) -> list[Key]:
        return protocol.keys_of(_ask(self._list_keys))


def _ask(method: Method, **fields: object) -> Any:
    try:
        return method(**fields)
    except grpc.RpcError as failure:
        raise protocol.error_of(failure) from None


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
    while True:
        try:
            return pipeline.in_flight[0].call.result()
        except grpc.RpcError as failure:
            time.sleep(pipeline.pause_after(protocol.error_of(failure)))
            pipeline.send(pipeline.in_flight[0])
