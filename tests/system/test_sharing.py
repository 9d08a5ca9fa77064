"""How callers share the engines and the queue. Each connection is one caller."""

import pytest
from programs import SANITIZED, until
from service import (
    FIRST,
    LARGE,
    SLOW,
    Code,
    batch,
    digest_of,
    json_lines,
    one,
    pb,
    serve,
    stub,
    verifier,
    verify_numbers,
)

KEYS = {"k": FIRST, "large": LARGE}


# Forty calls that together take at least four times as long as 200 signatures under "k".
@pytest.mark.parametrize(
    ("keys", "requests"),
    [
        (
            {f"many/{n}": FIRST for n in range(1, 41)},
            [batch(20, "many", key_version=n) for n in range(1, 41)],
        ),
        ({"large": LARGE}, [batch(3, "large")] * 40),
        ({"other": FIRST}, [batch(32, "other", priority="PRIORITY_LATENCY")] * 40),
    ],
    ids=["many-keys", "large-key", "urgent"],
)
def test_a_caller_gets_its_half_of_the_time(keys, requests):
    daemon = serve('audit_log = "audit"', *SLOW, keys={"k": FIRST, **keys})
    modest, greedy = stub(daemon), stub(daemon)
    greedy.ListKeys(pb.ListKeysRequest())
    call = modest.SignBatch.future(batch(200))
    until(lambda: call.done() or daemon.metric("rnsign_queue_depth") > 0)
    flood = [greedy.SignBatch.future(request) for request in requests]
    verify_numbers(FIRST, call.result().signatures, 200)
    for future in flood:
        future.cancel()
    daemon.stop()
    # The log has the calls in the order in which they ended. Without a share, it would be the last.
    # A sanitizer slows the two sizes of key unequally.
    assert [line["key"] for line in json_lines("audit")].index("k") < (30 if SANITIZED else 20)


@pytest.mark.parametrize("same_caller", [True, False])
@pytest.mark.parametrize("size", [90, 101])
def test_a_large_batch_gets_in_beside_small_calls(size, same_caller):
    daemon = serve("max_queue = 100", *SLOW, keys=KEYS)
    client = stub(daemon)
    small = [client.SignBatch.future(batch(5, "large")) for _ in range(20)]
    until(lambda: small[-1].done() or daemon.metric("rnsign_queue_depth") > 50)
    sender = client if same_caller else stub(daemon)
    verify_numbers(FIRST, sender.SignBatch(batch(size)).signatures, size)


def test_a_batch_larger_than_the_queue_leaves_room_for_other_callers():
    daemon = serve("max_queue = 100", *SLOW, keys=KEYS)
    large = stub(daemon).SignBatch.future(batch(4096, "large"))
    until(lambda: daemon.metric("rnsign_queue_depth") == 4096)
    verifier(FIRST)(stub(daemon).Sign(one()).signature)
    assert large.cancel()


def test_bad_items_count_toward_the_queue():
    daemon = serve("", *SLOW, keys=KEYS)
    client = stub(daemon)
    ahead = client.SignBatch.future(batch(4096, "large"))
    until(lambda: daemon.metric("rnsign_queue_depth") > 0)
    before = daemon.memory()
    request = batch(0, "large")
    request.digests.extend([digest_of(0)] + [b""] * 4095)
    calls = [client.SignBatch.future(request) for _ in range(300)]

    def waiting():
        return daemon.metric("rnsign_queue_depth") - 4096

    until(lambda: waiting() + sum(call.done() for call in calls) == len(calls))
    assert 0 < waiting() < 32
    assert {call.code() for call in calls if call.done()} == {Code.UNAVAILABLE}
    assert SANITIZED or daemon.memory() - before < 128 << 20
    assert ahead.cancel()


def test_an_item_that_is_signed_and_then_cancelled_is_counted_once():
    daemon = serve("", *SLOW, keys=KEYS)
    client = stub(daemon)
    call = client.SignBatch.future(batch(4096, "large"))
    until(lambda: daemon.metric("rnsign_batch_size_sum") > 0)
    assert call.cancel()
    until(lambda: daemon.metric("rnsign_signatures_total", outcome="cancelled") > 0)
    client.SignBatch(batch(3))
    assert daemon.metric("rnsign_signatures_total", outcome="ok") == 3
    assert daemon.metric("rnsign_signatures_total") == 4096 + 3
