"""Decides which calls of `sign` share a request. It never waits or sends, so both clients use it.

A call leaves at once unless others like it are in flight. Otherwise it gathers with those that
come after it, and the oldest of them sends for all. `client/merger.h` is the same for C++.
"""

import math
import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable
from itertools import islice
from typing import Any

import grpc

from ._protocol import Error, Route, Signed, closed_error, is_server_lost, signed_items

# The server keeps queue room for urgent requests of up to 32 items.
_MOST_URGENT_ITEMS, _MOST_BULK_ITEMS = 32, 256
# Calls gather while this many requests are in flight: one being signed, and one on its way.
_WINDOW = 2
# A full batch has nothing to gather. It waits only so that a burst of thousands of tasks, which
# single requests were too slow to deliver at once, does not overflow the server's queue. All
# routes share that queue, and so they share this window.
_WINDOW_WHEN_FULL = 8
# Requests that are unanswered for this long may be stuck, and no longer hold any call back.
_LONGEST_HOLD = 0.05
_LONGEST_WAIT = 3600.0  # Locks and event loops do not take an infinite one.


class Call:
    """One try of `sign`. `wake` must not block, and tells its caller to `advance` again."""

    __slots__ = ("deadline", "digest", "is_settled", "outcome", "request", "route", "wake")

    def __init__(self, route: Route, digest: bytes, wake: Callable[[], object]) -> None:
        self.route, self.digest, self.wake = route, digest, wake
        self.deadline = math.inf
        self.request: Request | None = None
        self.is_settled = False
        self.outcome: Signed | Error | None = None
        """Once the call is settled, None means that it is to be sent again by itself."""


class Request:
    """Calls that travel together. The first of them sends it."""

    __slots__ = ("calls", "cancel", "is_finished", "open_calls", "route")

    def __init__(self, calls: list[Call]) -> None:
        self.route, self.calls, self.open_calls = calls[0].route, calls, len(calls)
        self.is_finished = False
        self.cancel: Callable[[], object] | None = None
        """Set by the sender once `Merger.finish` is sure to be called without it."""

    @property
    def deadline(self) -> float:
        return max(call.deadline for call in self.calls)

    def fields(self) -> dict[str, object]:
        return self.route.fields(digests=[call.digest for call in self.calls])


class _Lane:
    """The calls of one route."""

    __slots__ = ("holds_until", "in_flight", "most_items", "waiting")

    def __init__(self, route: Route) -> None:
        self.most_items = _MOST_URGENT_ITEMS if route.urgent else _MOST_BULK_ITEMS
        self.waiting: OrderedDict[Call, None] = OrderedDict()
        self.in_flight: OrderedDict[Request, None] = OrderedDict()
        self.holds_until = 0.0

    def wake_oldest(self) -> None:
        if self.waiting:
            next(iter(self.waiting)).wake()


class Merger:
    """Safe to use from many threads. Times are those of `time.monotonic`.

    A caller `enter`s, `advance`s until its call is settled, and always `leave`s.
    """

    def __init__(self, timeout: float | None) -> None:
        self._timeout = math.inf if timeout is None else timeout
        self._hold = min(_LONGEST_HOLD, self._timeout / 10)
        self.reset()
        _mergers.add(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._lanes: dict[Route, _Lane] = {}  # Only those with calls.

    def enter(self, call: Call, now: float) -> None:
        call.deadline = now + self._timeout
        with self._lock:
            lane = self._lanes.get(call.route)
            if lane is None:
                lane = self._lanes[call.route] = _Lane(call.route)
            lane.waiting[call] = None
            if len(lane.waiting) == lane.most_items:
                lane.wake_oldest()

    def advance(self, call: Call, now: float) -> Request | float:
        """Gives a request for this caller to send, or the most seconds to wait for `call.wake`."""
        with self._lock:
            if call.is_settled:
                return 0.0
            if now >= call.deadline:
                raise Error(grpc.StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded")
            wait = min(call.deadline - now, _LONGEST_WAIT)
            if call.request is not None:
                return wait
            lane = self._lanes[call.route]
            if next(iter(lane.waiting)) is not call:
                return wait
            is_full = len(lane.waiting) >= lane.most_items
            window = max(_WINDOW, _WINDOW_WHEN_FULL // len(self._lanes)) if is_full else _WINDOW
            if now >= lane.holds_until and not is_full:
                lane.in_flight.clear()
            elif len(lane.in_flight) >= window:
                if now < lane.holds_until:
                    return min(wait, lane.holds_until - now)
                lane.in_flight.popitem(last=False)  # Only one, as the server may just be slow.

            request = Request(list(islice(lane.waiting, lane.most_items)))
            for each in request.calls:
                each.request = request
                del lane.waiting[each]
            lane.in_flight[request] = None
            lane.holds_until = now + self._hold
            lane.wake_oldest()
            return request

    def finish(self, request: Request, answer: Any) -> None:
        """`answer` is the reply of SignBatch, an `Error`, or None if there will be neither."""
        outcomes = _outcomes(answer, len(request.calls))
        with self._lock:
            if request.is_finished:
                return
            for call, outcome in zip(request.calls, outcomes, strict=True):
                _settle(call, outcome)
            self._forget(request)

    def leave(self, call: Call) -> None:
        """However the call has ended. The others that it was with go on."""
        with self._lock:
            request = call.request
            if request is None:
                if (lane := self._lanes.get(call.route)) is not None:
                    lane.waiting.pop(call, None)
                    self._move_on(call.route, lane)
                return
            request.open_calls -= 1
            if request.is_finished:
                return
            if request.cancel is None and call is request.calls[0]:
                # It has travelled alone, or was interrupted before it could send for the others.
                for other in request.calls[1:]:
                    _settle(other, None)
                self._forget(request)
                return
            cancel = request.cancel if request.open_calls == 0 else None
        if cancel is not None:
            cancel()

    def close(self) -> None:
        """Ends the calls that have not left, as closing a channel ends those that have."""
        with self._lock:
            for lane in self._lanes.values():
                for call in lane.waiting:
                    _settle(call, closed_error())
            self._lanes.clear()

    def _forget(self, request: Request) -> None:
        request.is_finished = True
        if (lane := self._lanes.get(request.route)) is not None:
            lane.in_flight.pop(request, None)
            for call in request.calls:  # An interrupt may have stopped `advance` half way.
                lane.waiting.pop(call, None)
            self._move_on(request.route, lane)
        request.calls = []  # They refer to it, and are not to wait for the cycle collector.

    def _move_on(self, route: Route, lane: _Lane) -> None:
        if lane.waiting or lane.in_flight:
            lane.wake_oldest()
        else:
            del self._lanes[route]


def _settle(call: Call, outcome: Signed | Error | None) -> None:
    call.outcome, call.is_settled = outcome, True
    call.wake()


def _outcomes(answer: Any, count: int) -> list[Signed | Error | None]:
    """A lost server and a deadline that has passed would have failed each call alone too.

    Any other failure may be due to the batch, as when a quota has room for only some of its items.
    """
    if isinstance(answer, Error):
        if is_server_lost(answer) or answer.code == grpc.StatusCode.DEADLINE_EXCEEDED:
            return [Error(answer.code, answer.message) for _ in range(count)]
    elif answer is not None and (items := signed_items(answer, count)):
        return list(items)
    return [None] * count


def _reset_after_fork() -> None:
    """The child has none of the threads whose calls were waiting, or that held a lock."""
    for merger in _mergers:
        merger.reset()


_mergers: weakref.WeakSet[Merger] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
