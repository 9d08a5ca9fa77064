"""The messages of rnsign.v1, and what both clients make of them."""

import hashlib
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, Literal, NamedTuple

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Algorithm = Literal["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]
VersionState = Literal["pending", "active", "superseded", "retired"]

SERVICE = "rnsign.v1.Signer"
# What a server says of a version that it lacks, and of one that is retired.
VERSION_CANNOT_SIGN = (grpc.StatusCode.NOT_FOUND, grpc.StatusCode.FAILED_PRECONDITION)
_HASHES = {"256": hashlib.sha256, "384": hashlib.sha384, "512": hashlib.sha512}
_CODES = {code.value[0]: code for code in grpc.StatusCode}

# A pool of its own, so that a program may also load stubs that it generated itself.
_pool: Any = descriptor_pool.DescriptorPool()
_compiled = resources.files("rnsign").joinpath("signer.binpb").read_bytes()
_pool.Add(descriptor_pb2.FileDescriptorSet.FromString(_compiled).file[0])
_ALGORITHMS: dict[str, int] = {
    value.name.removeprefix("ALGORITHM_"): value.number
    for value in _pool.FindEnumTypeByName("rnsign.v1.Algorithm").values
    if value.number != 0
}
_STATES: dict[int, VersionState] = {
    value.number: value.name.removeprefix("VERSION_STATE_").lower()
    for value in _pool.FindEnumTypeByName("rnsign.v1.VersionState").values
    if value.number != 0
}


class Error(Exception):
    """A call or an item has failed. `retry_after` is the server's hint in seconds, or None."""

    def __init__(
        self, code: grpc.StatusCode, message: str, retry_after: float | None = None
    ) -> None:
        super().__init__(code, message, retry_after)
        self.code, self.message, self.retry_after = code, message, retry_after

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


@dataclass(frozen=True)
class PublicKey:
    """One version of a key. `jwks` is a JWK Set of all its versions.

    `fingerprint` is the RFC 7638 thumbprint, whatever the JWK's `kid` is. A blind key has a
    `token_key`, the DER of RFC 9578, section 6.5, whose SHA-256 hash is the `token_key_id`.
    `certificate_pem` is the version's certificate and then its issuers, or is empty. `state` is
    None from an older server.
    """

    pem: str
    version: int
    bits: int
    jwk: dict[str, Any]
    jwks: dict[str, list[dict[str, Any]]]
    fingerprint: str = ""
    token_key: bytes = b""
    certificate_pem: str = field(default="", compare=False)
    state: VersionState | None = field(default=None, compare=False)


@dataclass(frozen=True)
class VersionDetails:
    """Where one version stands in a rotation. A time is in seconds since 1970, or is None."""

    version: int
    state: VersionState | None
    bits: int
    kid: str
    created: int | None
    active_from: int | None
    retired: int | None


@dataclass(frozen=True)
class Key:
    """`bits` and `algorithms` are those of the active version.

    `version_details` has an entry for each of `versions`, but none from an older server.
    """

    name: str
    versions: list[int]
    active_version: int
    bits: int
    algorithms: list[str]
    purpose: Literal["sign", "blind"]
    version_details: list[VersionDetails] = field(default_factory=list, compare=False)


class Route(NamedTuple):
    """All of a request to sign but its digests. Calls that agree on it can share a request."""

    key: str
    version: int
    algorithm: int
    urgent: bool

    def fields(self, **items: object) -> dict[str, object]:
        items["algorithm"] = self.algorithm
        return call_fields(self.key, self.version, self.urgent) | items


class Signed(NamedTuple):
    """One item of a batch's reply, in the shape of a SignResponse."""

    signature: bytes
    key_version: int
    key_fingerprint: str


class Method:
    """One unary method, on a blocking or an asyncio channel.

    A `deadline`, by `time.monotonic`, takes the place of the timeout.
    """

    def __init__(self, channel: Any, name: str, timeout: float | None) -> None:
        method = _pool.FindServiceByName(SERVICE).methods_by_name[name]
        self.request: Any = message_factory.GetMessageClass(method.input_type)
        reply = message_factory.GetMessageClass(method.output_type)
        self._call = channel.unary_unary(
            f"/{SERVICE}/{name}", self.request.SerializeToString, reply.FromString
        )
        self._timeout = timeout

    def __call__(self, fields: dict[str, object], deadline: float = math.inf) -> Any:
        return self._call(self.request(**fields), timeout=self._time_to(deadline))

    def future(self, fields: dict[str, object], deadline: float = math.inf) -> Any:
        return self._call.future(self.request(**fields), timeout=self._time_to(deadline))

    def _time_to(self, deadline: float) -> float | None:
        return self._timeout if deadline == math.inf else deadline - time.monotonic()


def error_of(failure: Any) -> Error:
    """Converts a `grpc.RpcError`."""
    hints = [
        value
        for name, value in failure.trailing_metadata() or ()
        if name == "grpc-retry-pushback-ms"
    ]
    return Error(failure.code(), failure.details(), int(hints[0]) / 1000 if hints else None)


def closed_error() -> Error:
    return Error(grpc.StatusCode.CANCELLED, "Channel closed!")


def is_server_lost(error: Error) -> bool:
    """A server that stops, or a proxy that loses it, may reset a call and give no status."""
    was_cut_off = error.code == grpc.StatusCode.CANCELLED or "RST_STREAM" in error.message
    return error.retry_after is None and (error.code == grpc.StatusCode.UNAVAILABLE or was_cut_off)


def call_fields(key: str, version: int, urgent: bool) -> dict[str, object]:
    return {
        "key": key,
        "key_version": version,
        "priority": "PRIORITY_LATENCY" if urgent else "PRIORITY_BULK",
    }


def algorithm_number(algorithm: str) -> int:
    if algorithm not in _ALGORITHMS:
        raise ValueError(f"{algorithm!r} is not one of {', '.join(_ALGORITHMS)}")
    return _ALGORITHMS[algorithm]


def digester(algorithm: str, prehashed: bool) -> Callable[[bytes], bytes]:
    """Gives a function from a caller's message, or digest, to the digest that is sent."""
    if prehashed:
        return lambda digest: bytes(memoryview(digest))
    new_hash = _HASHES[algorithm[2:]]
    return lambda message: new_hash(message).digest()


def is_whole_digest(digest: bytes, algorithm: str) -> bool:
    return 8 * len(digest) == int(algorithm[2:])


def check_same_key(reply: Any, key: str, fingerprint: str) -> None:
    """A version stands for two keys when its file is replaced, or when replicas differ.

    A reply with no fingerprint, from an older server, passes.
    """
    if fingerprint and reply.key_fingerprint not in ("", fingerprint):
        raise Error(
            grpc.StatusCode.FAILED_PRECONDITION,
            f"key {key!r} version {reply.key_version} is now another key: its fingerprint is "
            f"{reply.key_fingerprint!r}, not {fingerprint!r}; give all replicas the same key "
            "files, and rotate by adding a version",
        )


def item_error(error: Any, first_index: int = 0) -> Error:
    return Error(_CODES[error.code], f"item {first_index + error.index}: {error.message}")


def results_of(reply: Any) -> list[bytes | Error]:
    results = list(reply.signatures)
    for error in reply.errors:
        results[error.index] = item_error(error)
    return results


def signed_items(reply: Any, count: int) -> list[Signed | Error] | None:
    """What `Sign` would have given for each item, or None if the reply does not match."""
    errors = {error.index: error for error in reply.errors}
    version, fingerprint = reply.key_version, reply.key_fingerprint
    items: list[Signed | Error] = []
    for index, signature in enumerate(reply.signatures):
        if (error := errors.get(index)) is not None:
            items.append(Error(_CODES.get(error.code, grpc.StatusCode.UNKNOWN), error.message))
        elif signature:
            items.append(Signed(signature, version, fingerprint))
    return items if len(items) == len(reply.signatures) == count else None


def public_key_of(reply: Any) -> PublicKey:
    jwk, jwks = json.loads(reply.jwk), json.loads(reply.jwks)
    # A server that sends no fingerprint always has it as the `kid`.
    fingerprint = reply.key_fingerprint or jwk["kid"]
    return PublicKey(
        reply.pem,
        reply.key_version,
        reply.bits,
        jwk,
        jwks,
        fingerprint,
        reply.token_key,
        reply.certificate_pem,
        _STATES.get(reply.state),
    )


def _details_of(entry: Any) -> VersionDetails:
    times = (entry.created or None, entry.active_from or None, entry.retired or None)
    return VersionDetails(entry.version, _STATES.get(entry.state), entry.bits, entry.kid, *times)


def keys_of(reply: Any) -> list[Key]:
    names = {number: name for name, number in _ALGORITHMS.items()}
    blind = _pool.FindEnumTypeByName("rnsign.v1.Purpose").values_by_name["PURPOSE_BLIND"].number
    return [
        Key(
            key.name,
            list(key.versions),
            key.active_version,
            key.bits,
            [names[number] for number in key.algorithms if number in names],
            "blind" if key.purpose == blind else "sign",
            [_details_of(entry) for entry in key.version_details],
        )
        for key in reply.keys
    ]
