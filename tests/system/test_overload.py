"""A full queue, readers that stall, requests that are too large, and stopping."""

import queue
import threading

import pytest
from floods import unread_replies
from programs import SANITIZED, until
from service import (
    FIRST,
    LARGE,
    SLOW,
    Code,
    batch,
    channel,
    health,
    one,
    pb,
    refusal,
    retry_hint,
    serve,
    stub,
    verifier,
    verify_numbers,
)

KEYS = {"k": FIRST, "large": LARGE}


def flood(daemon, calls, size=500):
    client = stub(daemon)
    futures = [client.SignBatch.future(batch(size, "large")) for _ in range(calls)]
    until(lambda: daemon.metric("rnsign_queue_depth") > (calls - 1) * size)
    return client, futures


def test_the_excess_is_refused_with_a_hint_while_urgent_calls_pass():
    daemon = serve("max_queue = 4000", *SLOW, keys=KEYS)
    client, futures = flood(daemon, 2, 2000)
    error = refusal(client.SignBatch, batch(2000, "large"))
    assert error.code() == Code.UNAVAILABLE and retry_hint(error) > 0
    [reply] = client.SignStream(iter([batch(2000, "large")]))
    assert reply.failure.code == Code.UNAVAILABLE.value[0] and reply.failure.retry_after_ms > 0
    for _ in range(10):
        verifier(FIRST)(client.Sign(one(priority="PRIORITY_LATENCY")).signature)
    assert not any(future.done() for future in futures)
    assert all(future.cancel() for future in futures)
    until(lambda: daemon.metric("rnsign_queue_depth") + daemon.metric("rnsign_open_calls") == 0)


@pytest.mark.parametrize("address", ["127.0.0.1:0", "unix:socket"])
def test_a_connection_that_rests_after_refusals_is_read_again_and_can_be_stopped(address):
    daemon = serve("max_queue = 4000\ngrace_seconds = 0", *SLOW, keys=KEYS, listen=address)
    client, _futures = flood(daemon, 2, 2000)
    for _ in range(5):
        assert refusal(client.SignBatch, batch(2000, "large")).code() == Code.UNAVAILABLE
        assert len(client.ListKeys(pb.ListKeysRequest(), timeout=60).keys) == 2
    refused = [client.SignBatch.future(batch(2000, "large")) for _ in range(20)]
    refused[0].exception()
    daemon.stop()
    assert {call.exception(60).code() for call in refused} == {Code.UNAVAILABLE}


def test_a_flood_does_not_starve_another_caller():
    daemon = serve("max_queue = 8000", *SLOW, keys=KEYS)
    _, futures = flood(daemon, 8, 1000)
    modest = stub(daemon)
    for _ in range(3):
        verify_numbers(LARGE, modest.SignBatch(batch(5, "large")).signatures, 5)
    assert sum(not future.done() for future in futures) >= 6


def test_stalled_readers_are_dropped_and_memory_stays_bounded():
    daemon = serve()
    connections = unread_replies(daemon.address)  # 300 MB in all.
    until(lambda: daemon.metric("rnsign_calls_total", method="SignStream") > 900, pause=0.2)
    assert daemon.metric("rnsign_dropped_readers_total") > 0
    assert 0 < daemon.metric("rnsign_unsent_bytes") <= 128 << 20
    verify_numbers(FIRST, stub(daemon).SignBatch(batch(2000)).signatures, 2000)
    assert SANITIZED or daemon.memory("VmHWM") < 400 << 20
    for connection in connections:
        connection.close()
    until(lambda: daemon.metric("rnsign_open_calls") + daemon.metric("rnsign_unsent_bytes") == 0)


@pytest.mark.parametrize(
    ("request_bytes", "code", "cause"),
    [
        (b"\x1a\x00" * 2_000_000, Code.INVALID_ARGUMENT, "2000000 items"),
        (b"\x7a\x00" * 2_000_000, Code.INVALID_ARGUMENT, "256 fields"),
        (b"\x7b" * 2_000_000, Code.INVALID_ARGUMENT, "256 fields"),
        (b"\x1a\xff\xff\xff\xff\x07", Code.INVALID_ARGUMENT, "not a valid"),
        (b"\x0a\x01\xff", Code.INVALID_ARGUMENT, "not a valid"),
        (b"\0" * (5 << 20), Code.RESOURCE_EXHAUSTED, "4194304"),
    ],
    ids=["items", "fields", "depth", "length", "utf-8", "size"],
)
def test_a_request_past_a_limit_costs_little(request_bytes, code, cause):
    daemon = serve("", *SLOW)
    before = daemon.memory("VmHWM")
    error = refusal(
        channel(daemon.address).unary_unary("/rnsign.v1.Signer/SignBatch"), request_bytes
    )
    assert error.code() == code and cause in error.details()
    assert SANITIZED or daemon.memory("VmHWM") - before < 32 << 20


def test_sigterm_finishes_accepted_calls_and_refuses_new_ones():
    daemon = serve('health_listen = "127.0.0.1:0"\ngrace_seconds = 600', *SLOW, keys=KEYS)
    probes = daemon.expect(r"health at (\S+)")[1]
    assert health(probes) == health(daemon.address, "rnsign.v1.Signer") == "SERVING"
    requests = queue.Queue()
    requests.put(batch(150, "large", id=7))
    replies = stub(daemon).SignStream(iter(requests.get, None))
    client = stub(daemon)
    unary = client.SignBatch.future(batch(150, "large"))
    until(lambda: daemon.metric("rnsign_queue_depth") > 150)

    daemon.process.terminate()
    until(lambda: health(probes) == "NOT_SERVING")
    assert health(daemon.address) == "NOT_SERVING" and health(probes, "liveness") == "SERVING"
    assert refusal(client.Sign, one()).code() == Code.UNAVAILABLE
    verify_numbers(LARGE, unary.result().signatures, 150)
    verify_numbers(LARGE, next(replies).signatures, 150)
    assert refusal(next, replies).code() == Code.UNAVAILABLE
    requests.put(None)
    assert daemon.process.wait(60) == 0


def test_the_grace_period_ends():
    daemon = serve("grace_seconds = 0", *SLOW, keys=KEYS)
    _, futures = flood(daemon, 8, 2000)
    daemon.stop()
    assert "cancelling 8 calls" in daemon.log
    assert {future.exception().code() for future in futures} == {Code.UNAVAILABLE}


@pytest.mark.parametrize("attempt", range(4))
def test_calls_around_sigterm_get_only_the_code_that_clients_retry(attempt):
    daemon, codes = serve("", *SLOW), []

    def keep_calling(client):
        while daemon.process.poll() is None:
            for future in [client.ListKeys.future(pb.ListKeysRequest()) for _ in range(20)]:
                codes.append(future.code())

    clients = [stub(daemon, **{"grpc.enable_retries": 0}) for _ in range(4)]
    threads = [threading.Thread(target=keep_calling, args=[client]) for client in clients]
    for thread in threads:
        thread.start()
    until(lambda: len(codes) > 200)
    daemon.stop()
    for thread in threads:
        thread.join()
    assert set(codes) == {Code.OK, Code.UNAVAILABLE}
