"""Lets code that waits be written once, for both clients.

Such code is a coroutine that awaits nothing but an `Io`. The asyncio client awaits it. The blocking
client's `Io` blocks and never suspends, so `complete` runs the same coroutine with no event loop.
"""

from collections.abc import Coroutine
from typing import Any, Protocol, TypeVar, cast

from ._pipeline import Pipeline
from ._protocol import PublicKey, Route

T = TypeVar("T")


class Io(Protocol):
    """A client's ways to wait. Its calls are tried again, and fail with `Error`."""

    async def public_key(self, key: str, version: int) -> PublicKey: ...

    async def sign(self, route: Route, digest: bytes) -> Any:
        """Gives a SignResponse, or its like from a merged request."""

    def new_pipeline(self) -> Pipeline: ...

    async def oldest_reply(self, pipeline: Pipeline) -> Any: ...

    async def sleep(self, seconds: float) -> None: ...

    def new_event(self) -> Any: ...

    async def wait(self, event: Any, seconds: float) -> None:
        """Until the event is `set`, or for that long."""


def complete(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("the blocking client has awaited something that suspends")
