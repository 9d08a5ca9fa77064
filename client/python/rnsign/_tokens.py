"""Issues tokens under whichever version of a key is active.

The `kid` is part of what is signed, so it is chosen before the server says which version signs.
The client therefore guesses, asks for the active version, and keeps the signature only if the reply
bears the guess out. A wrong guess is a *miss*: its signature never leaves this file.
"""

import itertools
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from grpc import StatusCode

from ._connection import CLOSED_CHANNEL_ERRORS, BaseClient
from ._io import Io
from ._job import Job
from ._jwt import Claims, encode_claims, encode_header, own_headers, token_of
from ._protocol import VERSION_CANNOT_SIGN, Error, Route, algorithm_number, digester
from ._versions import ACTIVE, Version

_DEFAULT_ALGORITHM = "RS256"
_ALGORITHM_REFUSED = (StatusCode.PERMISSION_DENIED, StatusCode.INVALID_ARGUMENT)
# So many misses are usual while replicas disagree, and are followed by no pause.
_PROMPT_MISSES = 4
_PAUSE_PER_MISS, _LONGEST_PAUSE = 0.005, 0.25


class Draft(NamedTuple):
    """Tokens that lack their signatures, and the version that their header names."""

    version: Version
    header: bytes
    payloads: list[bytes]
    route: Route
    digests: list[bytes]


class Issuer:
    """For one call of `jwt` or `jwt_many`, whose arguments it checks."""

    def __init__(
        self,
        io: Io,
        client: BaseClient,
        key: str,
        algorithm: str | None,
        headers: Mapping[str, Any] | None,
        x5c: bool,
        urgent: bool,
    ) -> None:
        if algorithm is not None:
            algorithm_number(algorithm)
        self._io, self._connection, self._versions = io, client._connection, client._versions
        self._key, self._algorithm, self._urgent = key, algorithm, bool(urgent)
        self._headers, self._x5c = own_headers(headers, x5c), x5c

    async def token(self, claims: Claims) -> str:
        def sign(draft: Draft) -> Awaitable[Any]:
            return self._io.sign(draft.route, draft.digests[0])

        payload, was_open = encode_claims(claims), not self._connection.is_closed
        try:
            draft = await self.guess([payload])
            draft, reply = await self.settle(draft, sign(draft), sign)
        except CLOSED_CHANNEL_ERRORS:
            if was_open:
                self._connection.raise_if_closed()
            raise
        return token_of(draft.header, payload, reply.signature)

    async def job(self) -> "TokenJob":
        await self.guess([])  # So that a key that will not do is an error before any item is read.
        return TokenJob(self._io, self)

    async def guess(self, payloads: list[bytes]) -> Draft:
        version = await self._versions.get(self._io, self._key, ACTIVE, self._has_enough)
        return self._draft(version, payloads)

    async def settle(
        self, draft: Draft, answer: Awaitable[Any], sign: Callable[[Draft], Awaitable[Any]]
    ) -> tuple[Draft, Any]:
        """Gives a draft of those payloads, and a reply from the very version that it names.

        `answer` is to the first draft, and `sign` sends each later one.

        Replicas take calls in turn. While they disagree, a client that always believed the last
        reply could for ever bring each one the other's header. So after its first miss it tosses a
        coin, to change its guess or to keep it, and no order of replicas can defeat that for long.
        """
        misses, first_miss = 0, 0.0
        while True:
            may_change = misses == 0 or secrets.randbits(1)
            try:
                reply = await answer
            except Error as error:
                if draft.route.version != ACTIVE and error.code in VERSION_CANNOT_SIGN:
                    draft = await self.guess(draft.payloads) if may_change else draft
                elif self._may_be_for_another_version(draft, error):
                    draft = await self._draft_by_number(draft)
                else:
                    raise
            else:
                if draft.version.has_signed(reply):
                    return draft, reply
                if may_change and (signer := await self._signer_of(reply)):
                    draft = self._draft(signer, draft.payloads)
            misses, first_miss = misses + 1, first_miss or time.monotonic()
            if misses > _PROMPT_MISSES:
                await self._pause(misses, first_miss)
            answer = sign(draft)

    def _has_enough(self, version: Version) -> bool:
        """A certificate may have been added since the version was looked up."""
        return bool(version.x5c) or not self._x5c

    def _draft(self, version: Version, payloads: list[bytes], number: int = ACTIVE) -> Draft:
        if not self._has_enough(version):
            raise Error(
                StatusCode.FAILED_PRECONDITION,
                f"key {self._key!r} version {version.number} has no certificate for x5c; store "
                f"one in the server's key folder, as {self._key}/{version.number}.crt",
            )
        algorithm = self._algorithm or version.only_algorithm or _DEFAULT_ALGORITHM
        chain = {"x5c": version.x5c} if self._x5c else {}
        header = encode_header(self._headers | {"alg": algorithm, "kid": version.kid} | chain)
        route = Route(self._key, number, algorithm_number(algorithm), self._urgent)
        digest_of = digester(algorithm, prehashed=False)
        digests = [digest_of(header + payload) for payload in payloads]
        return Draft(version, header, payloads, route, digests)

    async def _signer_of(self, reply: Any) -> Version | None:
        """The next guess, for every caller. None if the replica that is asked does not know it."""

        def will_do(known: Version) -> bool:
            return known.has_signed(reply) and self._has_enough(known)

        try:
            version = await self._versions.get(self._io, self._key, reply.key_version, will_do)
        except Error as error:
            if error.code == StatusCode.NOT_FOUND:
                return None
            raise
        if not version.has_signed(reply):
            return None
        self._versions.set_active(self._key, version)
        return version

    def _may_be_for_another_version(self, draft: Draft, refusal: Error) -> bool:
        """An algorithm that was taken from the guess may be one that the active version forbids."""
        was_guessed = self._algorithm is None and draft.route.version == ACTIVE
        return was_guessed and refusal.code in _ALGORITHM_REFUSED

    async def _draft_by_number(self, refused: Draft) -> Draft:
        """Asks which version is active, and names it in the request, so that a refusal is final."""
        version = await self._versions.get(
            self._io, self._key, ACTIVE, lambda known: known.expiry > refused.version.expiry
        )
        return self._draft(version, refused.payloads, version.number)

    async def _pause(self, misses: int, first_miss: float) -> None:
        left = first_miss + self._connection.retry_for - time.monotonic()
        if left <= 0:
            raise Error(
                StatusCode.FAILED_PRECONDITION,
                f"in {misses} tries, key {self._key!r} never signed with the version that the "
                "servers described; give all replicas the same key files",
            )
        await self._io.sleep(min(misses * _PAUSE_PER_MISS, _LONGEST_PAUSE, left))


class TokenJob(Job[str]):
    """`jwt_many`. Each batch is a draft of its own, and is settled when its turn comes."""

    def __init__(self, io: Io, issuer: Issuer) -> None:
        indices = itertools.count()
        super().__init__(io, lambda claims: _payload_of(claims, next(indices)))
        self._issuer = issuer
        self._drafts: deque[Draft] = deque()

    async def _send(self, batch: list[bytes]) -> None:
        draft = await self._issuer.guess(batch)
        self._pipeline.add(draft.route, draft.digests)
        self._drafts.append(draft)

    async def _receive(self) -> list[str]:
        answer = self._io.oldest_reply(self._pipeline)
        draft, reply = await self._issuer.settle(self._drafts.popleft(), answer, self._sign_again)
        signed = zip(draft.payloads, self._signatures_in(reply), strict=False)
        return [token_of(draft.header, payload, signature) for payload, signature in signed]

    def _sign_again(self, draft: Draft) -> Awaitable[Any]:
        self._pipeline.replace_oldest(draft.route, draft.digests)
        return self._io.oldest_reply(self._pipeline)


def _payload_of(claims: Claims, index: int) -> bytes:
    try:
        return encode_claims(claims)
    except (TypeError, ValueError) as fault:
        fault.args = (f"item {index}: {fault}",)
        raise
