"""Concurrent calls of `sign` share requests, and each still ends as it would have alone."""

import asyncio
import itertools
import queue
import signal
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import grpc
import pytest
import rnsign
import signer_pb2 as pb
from callers import numbers
from programs import run, until
from rnsign import _merger
from rnsign._protocol import Route
from rnsign._retry import Retry
from service import FIRST, MUTUAL_TLS, Authority, Code, digest_of, json_lines, serve, verify_numbers
from signer_pb2_grpc import SignerServicer, add_SignerServicer_to_server

PATIENCE = 30


class Held:
    """A request that waits for the test to answer it. A digest is its own signature."""

    def __init__(self, request, digests, context):
        self.request, self.digests = request, list(digests)
        self.answers, self.has_ended = queue.SimpleQueue(), threading.Event()
        context.add_callback(self.has_ended.set)
        context.add_callback(self.answer)

    def answer(self, **fields):
        self.answers.put(fields)

    def refuse(self, code, hint=None):
        self.answer(code=code, hint=hint)


class HoldingServer(SignerServicer):
    def __init__(self):
        self.arrivals = queue.SimpleQueue()
        self.server = grpc.server(ThreadPoolExecutor(32))
        add_SignerServicer_to_server(self, self.server)
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def next(self):
        return self.arrivals.get(timeout=PATIENCE)

    def Sign(self, request, context):
        self._hold(request, [request.digest], context)
        return pb.SignResponse(signature=request.digest, key_fingerprint="real")

    def SignBatch(self, request, context):
        fields = self._hold(request, request.digests, context)
        usual = {"signatures": request.digests, "key_fingerprint": "real"}
        return pb.SignBatchResponse(**usual | fields)

    def _hold(self, request, digests, context):
        held = Held(request, digests, context)
        self.arrivals.put(held)
        fields = held.answers.get()
        if fields.get("hint"):
            context.set_trailing_metadata([("grpc-retry-pushback-ms", fields["hint"])])
        if "code" in fields:
            context.abort(fields["code"], "refused")
        return fields


class Rig:
    """Either client, driven from outside. A call is known by its number, and gives a future."""

    def __init__(self, kind):
        self.kind, self.server, self.calls = kind, HoldingServer(), []
        self.pool, self.loop = ThreadPoolExecutor(400), asyncio.new_event_loop()
        self.pool.submit(self.loop.run_forever)

    def on_loop(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def connect(self, **options):
        async def make():
            return self.kind(self.server.address, **options)

        self.client = self.on_loop(make()).result()

    def close_client(self):
        if closing := self.client.close():
            self.on_loop(closing).result(PATIENCE)

    def end(self):
        self.close_client()
        self.server.server.stop(None).wait()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.pool.shutdown()
        self.loop.close()

    def gathered(self):
        return sum(len(lane.waiting) for lane in list(self.client._merger._lanes.values()))

    def start(self, key="k", digest=None, **options):
        arguments = key, digest or digest_of(len(self.calls))
        if self.kind is rnsign.Client:
            call = self.pool.submit(self.client.sign, *arguments, prehashed=True, **options)
        else:
            call = self.on_loop(self.client.sign(*arguments, prehashed=True, **options))
        self.calls.append(call)
        return call

    def send(self, **options):
        """Starts a call that must leave by itself, and gives its request."""
        self.start(**options)
        held = self.server.next()
        assert len(held.digests) == 1
        return held

    def gather(self, **options):
        before = self.gathered()
        self.start(**options)
        until(lambda: self.gathered() > before, PATIENCE, pause=0.001)

    def three_waiting(self, **last):
        """Calls 0 and 1 are in flight, and 2 to 4 wait. Gives the request of call 0."""
        first, _ = self.send(), self.send()
        for options in ({}, {}, last):
            self.gather(**options)
        return first

    def three_together(self, **last):
        self.three_waiting(**last).answer()
        held = self.server.next()
        assert held.digests == [digest_of(number) for number in (2, 3, 4)]
        return held

    def are_signed(self, *calls):
        return all(self.calls[each].result(PATIENCE) == digest_of(each) for each in calls)

    def error(self, call):
        return self.calls[call].exception(PATIENCE)


@pytest.fixture(params=[rnsign.Client, rnsign.AsyncClient])
def rig(request, monkeypatch):
    monkeypatch.setattr(_merger, "_LONGEST_HOLD", 3600)
    made = Rig(request.param)
    made.connect(timeout=36000)
    yield made
    made.end()


only_blocking = pytest.mark.parametrize("rig", [rnsign.Client], indirect=True)
only_asyncio = pytest.mark.parametrize("rig", [rnsign.AsyncClient], indirect=True)


def test_each_call_of_a_batch_has_its_own_result(rig):
    error = pb.ItemError(index=1, code=Code.INVALID_ARGUMENT.value[0], message="bad item")
    rig.three_together(fingerprint="another").answer(errors=[error])
    assert rig.are_signed(0, 2)
    assert str(rig.error(3)) == "INVALID_ARGUMENT: bad item"
    assert rig.error(4).code == Code.FAILED_PRECONDITION


def test_a_call_never_waits_for_calls_of_another_kind(rig):
    rig.three_waiting()
    assert rig.send(key="other").request.key == "other"
    assert rig.send(version=2).request.key_version == 2
    assert rig.send(algorithm="PS256").request.algorithm == pb.ALGORITHM_PS256
    assert rig.send(urgent=False).request.priority == pb.PRIORITY_BULK
    assert rig.send(digest=b"short").digests == [b"short"]
    assert rig.gathered() == 3


@pytest.mark.parametrize(
    "answer",
    [
        {"code": Code.RESOURCE_EXHAUSTED, "hint": "250"},
        {"code": Code.PERMISSION_DENIED},
        {"signatures": [b"one too few", b"x"]},
        {"signatures": [b"one empty", b"", b"x"]},
    ],
)
def test_the_calls_of_a_failed_batch_each_get_an_answer_of_their_own(rig, answer):
    rig.three_together().answer(**answer)
    for held in [rig.server.next() for _ in range(3)]:
        if held.digests == [digest_of(3)]:
            held.refuse(Code.RESOURCE_EXHAUSTED, "125")
        else:
            held.answer()
    assert rig.are_signed(2, 4)
    assert (rig.error(3).code, rig.error(3).retry_after) == (Code.RESOURCE_EXHAUSTED, 0.125)


def test_the_calls_of_a_batch_that_is_cut_off_are_tried_again(rig):
    rig.three_together().refuse(Code.CANCELLED)
    left = 3
    while left:
        held = rig.server.next()
        held.answer()
        left -= len(held.digests)
    assert rig.are_signed(2, 3, 4)


def test_closing_ends_calls_that_wait_and_calls_that_have_left(rig):
    rig.three_together()
    rig.gather()
    rig.gather()
    rig.close_client()
    assert [rig.error(call).code for call in range(1, 7)] == [Code.CANCELLED] * 6


def test_closing_ends_a_call_that_waits_to_try_again(rig, monkeypatch):
    paused, closed = threading.Event(), threading.Event()

    def pause_after(*_):
        paused.set()
        assert closed.wait(PATIENCE)
        return 0

    monkeypatch.setattr(Retry, "pause_after", pause_after)
    rig.send().refuse(Code.CANCELLED)
    assert paused.wait(PATIENCE)
    rig.close_client()
    closed.set()
    assert rig.error(0).code == Code.CANCELLED
    assert isinstance(rig.start().exception(PATIENCE), ValueError | grpc.aio.UsageError)


@only_asyncio
def test_a_task_that_is_cancelled_as_its_client_closes_stays_cancelled(rig):
    async def cancel_and_close():
        task = asyncio.create_task(rig.client.sign("k", b""))
        await asyncio.to_thread(rig.server.next)
        task.cancel()
        await rig.client.close()
        await asyncio.wait([task])
        return task.cancelled()

    assert rig.on_loop(cancel_and_close()).result(PATIENCE)


def test_closing_ends_a_job():
    daemon, endless = serve(), itertools.repeat(b"")

    async def close_in_the_midst():
        client = rnsign.AsyncClient(daemon.address)
        async for _ in client.sign_many("k", endless):
            await client.close()

    with pytest.raises(rnsign.Error, match="CANCELLED"):
        asyncio.run(close_in_the_midst())
    client = rnsign.Client(daemon.address)
    with pytest.raises(rnsign.Error, match="CANCELLED"):
        for _ in client.sign_many("k", endless):
            client.close()


def test_stuck_requests_keep_no_call_from_its_chance_or_its_timeout(rig, monkeypatch):
    monkeypatch.setattr(_merger, "_LONGEST_HOLD", 0.005)
    rig.close_client()
    rig.connect()
    rig.send(), rig.send(), rig.send().answer()
    assert rig.are_signed(2)
    rig.close_client()
    rig.connect(timeout=0.1)
    calls = [rig.start() for _ in range(6)]
    assert {call.exception(PATIENCE).code for call in calls} == {Code.DEADLINE_EXCEEDED}


def test_merging_can_be_turned_off(rig):
    rig.close_client()
    rig.connect(merge_calls=False, timeout=36000)
    assert all(isinstance(rig.send().request, pb.SignRequest) for _ in range(5))


@only_asyncio
def test_a_call_that_is_cancelled_while_it_waits_is_not_sent(rig):
    first = rig.three_waiting()
    rig.calls[2].cancel()
    until(lambda: rig.gathered() == 2)
    first.answer()
    held = rig.server.next()
    held.answer()
    assert held.digests == [digest_of(3), digest_of(4)] and rig.are_signed(3, 4)


@only_asyncio
@pytest.mark.parametrize("cancelled", [(2, 3), (2, 3, 4)])
def test_a_request_is_cancelled_only_with_its_last_call(rig, cancelled):
    held = rig.three_together()
    for call in cancelled:
        rig.calls[call].cancel()
    if 4 in cancelled:
        assert held.has_ended.wait(PATIENCE)
    else:
        rig.send(key="other")  # By then the loop has seen the cancellations.
        held.answer()
        assert rig.are_signed(4) and rig.server.arrivals.empty()


@only_blocking
@pytest.mark.parametrize("has_left", [False, True])
def test_an_interrupt_of_the_sender_spares_the_others(rig, has_left):
    first, _ = rig.send(), rig.send()
    rig.calls.append(Future())  # Stands for the main thread's call.

    def join_and_interrupt():
        until(rig.gathered)
        rig.gather(), rig.gather()
        (lane,) = rig.client._merger._lanes.values()
        sender = next(iter(lane.waiting))
        if has_left:
            first.answer()
            until(lambda: sender.request and sender.request.cancel)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        sender.wake()  # Python misses a signal that comes just before a wait.

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            rig.pool.submit(join_and_interrupt)
            rig.client.sign("k", digest_of(2), prehashed=True)
    finally:
        signal.signal(signal.SIGINT, previous)
    first.answer()
    held = rig.server.next()
    held.answer()
    assert len(held.digests) == 2 + has_left and rig.are_signed(3, 4)


def enter(merger, now, key="k"):
    call = _merger.Call(Route(key, 0, 1, True), b"", lambda: None)
    merger.enter(call, now)
    return call


def test_a_batch_lasts_as_long_as_its_newest_call():
    merger = _merger.Merger(timeout=10)
    old, new = enter(merger, 0), enter(merger, 1)
    request, cancels = merger.advance(old, 1), []
    request.cancel = lambda: cancels.append(request)
    assert request.deadline == 11
    for call, now in ((old, 10), (new, 11)):
        assert merger.advance(call, now - 0.5) == 0.5 and not cancels
        with pytest.raises(rnsign.Error, match="DEADLINE_EXCEEDED"):
            merger.advance(call, now)
        merger.leave(call)
    assert cancels == [request]
    merger.finish(request, None)
    assert not merger._lanes


def test_a_sender_that_is_interrupted_as_it_sends_frees_the_others():
    merger = _merger.Merger(timeout=None)
    sender, other = enter(merger, 0), enter(merger, 0)
    assert merger.advance(sender, 0).calls == [sender, other]
    merger.leave(sender)
    assert other.is_settled and other.outcome is None and not merger._lanes


def test_a_burst_leaves_a_few_small_batches_at_a_time():
    merger = _merger.Merger(timeout=10)
    calls = [enter(merger, 0) for _ in range(1000)]
    requests = [merger.advance(call, 0) for call in calls[: 8 * 32 : 32]]
    assert [len(request.calls) for request in requests] == [32] * 8
    assert merger.advance(calls[256], 0) == 0.05
    merger.finish(requests[0], None)
    assert merger.advance(calls[256], 0).calls == calls[256:288]


def test_a_burst_under_many_keys_shares_the_window():
    merger = _merger.Merger(timeout=10)
    calls = [enter(merger, 0, key) for key in "abcdefgh" for _ in range(320)]
    steps = [merger.advance(call, 0) for call in calls[::32]]
    sent = [step.route.key for step in steps if isinstance(step, _merger.Request)]
    assert "".join(sent) == "aabbccddeeffgghh"


def test_a_slow_answer_lets_one_more_batch_of_a_burst_leave():
    merger = _merger.Merger(timeout=10)
    calls = [enter(merger, 0) for _ in range(1000)]
    requests = [merger.advance(call, 0) for call in calls[: 8 * 32 : 32]]
    assert merger.advance(calls[256], 0.06).calls == calls[256:288]
    merger.finish(requests[0], None)
    assert merger.advance(calls[288], 0.07) == pytest.approx(0.04)
    merger.finish(requests[1], None)
    assert merger.advance(calls[288], 0.07).calls == calls[288:320]


def test_a_forked_child_does_not_wait_for_its_parents_calls():
    program = """
import os
from rnsign._merger import Call, Merger, Route
merger, route = Merger(10), Route("k", 0, 1, True)
merger.enter(Call(route, b"", int), 0)
merger._lock.acquire()
if os.fork() == 0:
    import signal
    signal.alarm(30)
    merger.enter(call := Call(route, b"", int), 0)
    print(len(merger.advance(call, 0).calls), flush=True)
    os._exit(0)
os.wait()
"""
    assert run(sys.executable, "-c", program).out == "1\n"


def test_a_real_server_signs_a_burst_and_refuses_only_what_is_over_a_quota(monkeypatch):
    monkeypatch.setattr(_merger, "_LONGEST_HOLD", 3600)
    Authority().issue("server").issue("free").issue("limited")
    grant = '[callers.{0}]\ncommon_name = "{0}"\nkeys = ["k"]\n'
    grants = grant.format("free") + grant.format("limited") + "quota = 20\n"
    daemon = serve(f'audit_log = "audit.jsonl"\n{MUTUAL_TLS}{grants}')

    async def burst(caller, count):
        tls = rnsign.Tls("ca.crt", f"{caller}.crt", f"{caller}.key")
        async with rnsign.AsyncClient(daemon.address, tls=tls) as client:
            calls = (client.sign("k", message) for message in numbers(count))
            return await asyncio.gather(*calls, return_exceptions=True)

    verify_numbers(FIRST, asyncio.run(burst("free", 322)), 322)
    lines = [(line["method"], line["signed"]) for line in json_lines("audit.jsonl")]
    assert sorted(lines) == [("Sign", 1)] * 2 + [("SignBatch", 32)] * 10

    refusals = [each for each in asyncio.run(burst("limited", 34)) if isinstance(each, Exception)]
    assert len(refusals) <= 34 - 20
    assert all(each.code == Code.RESOURCE_EXHAUSTED and each.retry_after for each in refusals)
