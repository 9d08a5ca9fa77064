"""Every flood beside a polite caller, with the memory that it costs. Run it as `./dev soak`."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from floods import FLOODS, polite_caller, unread_replies
from programs import until
from service import FIRST, LARGE, batch, serve, serve_three_callers, stub

PROMISED_BYTES = 1 << 30


def report(daemon, what, rounds):
    peak = daemon.memory("VmHWM")
    print(f"\n{what}: {peak >> 20} MiB at the peak")
    print(f"{len(rounds)} polite rounds of three calls, the slowest in {max(rounds):.2f} s")
    assert peak < PROMISED_BYTES


@pytest.mark.parametrize("caller", [None, "rude", "stranger"])
@pytest.mark.parametrize("flood", FLOODS)
def test_one_flood(flood, caller):
    daemon = (serve_three_callers if caller else serve)('audit_log = "audit"')
    with polite_caller(daemon, caller and "polite") as rounds:
        connections = FLOODS[flood](daemon.address, caller)
        time.sleep(1)
    report(daemon, f"{flood}, from {caller or 'a client without TLS'}", rounds)
    for connection in connections:
        connection.close()
    until(lambda: daemon.metric("rnsign_connection_bytes") < 1 << 20)
    daemon.stop()


@contextlib.contextmanager
def kept_busy(client, requests):
    """Sends each request again as soon as it has been answered."""
    stop = threading.Event()

    def repeat(request):
        while not stop.is_set():
            call = client.SignBatch.future(request)
            if call.exception():
                time.sleep(0.05)

    with ThreadPoolExecutor(len(requests)) as pool:
        pool.map(repeat, requests)
        try:
            yield
        finally:
            stop.set()


@pytest.mark.parametrize("caller", [None, "rude"])
def test_all_floods_at_once_beside_a_full_queue(caller):
    start = serve_three_callers if caller else serve
    daemon = start('audit_log = "audit"', keys={"k": FIRST, "large": LARGE})
    # The floods of bare connections are left out, as they need all of this process's descriptors.
    bare = ("idle connections", "handshakes", "half handshakes")
    floods = [each for name, each in FLOODS.items() if name not in bare]
    with (
        polite_caller(daemon, caller and "polite") as rounds,
        kept_busy(stub(daemon, caller), [batch(4096, "large")] * 40),
        ThreadPoolExecutor(4) as pool,
    ):
        until(lambda: daemon.metric("rnsign_queue_depth") > 100_000)
        held = [unread_replies(daemon.address, caller)]
        held += pool.map(lambda flood: flood(daemon.address, caller), floods * 2)
    report(daemon, f"all at once, from {caller or 'a client without TLS'}", rounds)


def test_a_caller_with_one_key_beside_a_caller_with_forty():
    daemon = serve_three_callers(keys={"k": FIRST} | {f"many/{n}": FIRST for n in range(1, 41)})

    def signed():
        return [daemon.metric("rnsign_signatures_total", key=key, outcome="ok") for key in keys]

    keys = ("k", "many")
    with (
        kept_busy(stub(daemon, "polite"), [batch(256)] * 8),
        kept_busy(stub(daemon, "rude"), [batch(256, "many", key_version=n) for n in range(1, 41)]),
    ):
        time.sleep(3)
        before = signed()
        time.sleep(20)
        one, forty = (late - early for early, late in zip(before, signed(), strict=True))
    print(f"\none key beside forty: {one / (one + forty):.0%} of the signatures")
    assert one > 0.4 * (one + forty)
