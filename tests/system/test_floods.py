"""One caller's flood takes nothing from another, and the memory stays as the manual says."""

import os
import resource
import select
import signal
from pathlib import Path

import pytest
from floods import FLOODS, handshakes, large_request, polite_caller
from http2 import SIGN_BATCH, SIGN_STREAM, Connection, connect
from programs import SANITIZED, Daemon, start, until
from service import (
    FIRST,
    LARGE,
    MUTUAL_TLS,
    SLOW,
    Authority,
    Code,
    batch,
    configure,
    health,
    json_lines,
    one,
    serve,
    serve_three_callers,
    stub,
    verifier,
)

from pki import load_key

ONE_ENGINE = ("--engine", "cpu-portable")


# `./dev soak` runs every flood as every kind of caller.
@pytest.mark.parametrize(
    ("flood", "caller"),
    [
        ("large calls", "rude"),
        ("large calls", None),
        ("large health checks", "stranger"),
        ("unfinished calls", "rude"),
        ("unfinished streams", None),
        ("unfinished health checks", "stranger"),
        ("a burst of health checks", "stranger"),
        ("bad digests", "rude"),
        ("abandoned calls", None),
        ("half handshakes", "stranger"),
    ],
)
def test_a_polite_caller_loses_no_call(flood, caller):
    if SANITIZED and flood not in ("large calls", "unfinished streams"):
        pytest.skip("too slow under the sanitizers")
    daemon = (serve_three_callers if caller else serve)('audit_log = "audit"', *ONE_ENGINE)
    with polite_caller(daemon, caller and "polite"):
        connections = FLOODS[flood](daemon.address, caller)
        assert health(daemon.address, caller=caller and "polite") == "SERVING"
    assert SANITIZED or daemon.memory("VmHWM") < 768 << 20  # With an empty queue and no replies.
    for connection in connections:
        connection.close()
    until(lambda: daemon.metric("rnsign_connection_bytes") < 1 << 20)


def test_hundreds_of_interleaved_large_calls_are_all_answered():
    daemon = serve("", *ONE_ENGINE)
    connection = Connection(daemon.address, window=1 << 20)
    streams = connection.open(SIGN_BATCH, 160)
    connection.interleave(streams, large_request(), end=True)
    until(lambda: daemon.metric("rnsign_calls_total", outcome="ok") == 160)
    assert SANITIZED or daemon.memory("VmHWM") < 300 << 20


def test_calls_beyond_a_connections_limit_wait_and_are_not_refused():
    client = stub(serve("", *ONE_ENGINE), **{"grpc.enable_retries": 0})
    calls = [client.SignBatch.future(batch(1, "k")) for _ in range(5000)]
    assert {call.code() for call in calls} == {Code.OK}


@pytest.mark.parametrize("path", [SIGN_BATCH, SIGN_STREAM, "/rnsign.v1.Signer/GetPublicKey"])
def test_a_caller_with_no_grant_is_refused_before_it_sends_its_request(path):
    connection = Connection(serve_three_callers("", *SLOW).address, "stranger")
    [stream] = connection.open(path)
    while stream not in connection.trailers:
        assert connection.receive(60)
    assert b"no key is granted" in connection.trailers[stream]


def test_idle_connections_make_way_at_the_limit_of_open_files():
    daemon = serve_three_callers('health_listen = "127.0.0.1:0"', *SLOW)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (128, 128))
    probes = daemon.expect(r"health at (\S+)")[1]
    with polite_caller(daemon, "polite"):
        held = [connect(daemon.address, source=f"127.0.0.{2 + n}") for n in range(200)]
        held += [connect(probes) for _ in range(200)]
        held += [Connection(daemon.address, "rude") for _ in range(100)]
        verifier(FIRST)(stub(daemon, "polite").Sign(one()).signature)
        assert health(probes) == "SERVING" and "failed" not in daemon.reload()
    assert 0 < daemon.log.count("at the limit of 32 connections") < 10


def test_the_clients_of_a_unix_socket_are_told_apart():
    daemon = Daemon("--config", configure('audit_log = "audit"'), *SLOW, listen="unix:socket")
    stub(daemon).Sign(one())
    other = start("rnsign", "sign", "--server", daemon.address, "--key", "k", "-")
    assert other.wait(60) == 0
    assert [line["caller"] for line in json_lines("audit")] == [
        f"unix:uid={os.getuid()},pid={process}" for process in (os.getpid(), other.pid)
    ]


def test_a_handshake_does_not_wait_behind_those_of_another_host():
    Authority().issue("server", key=load_key(LARGE)).issue("polite")  # Its signatures are slow.
    daemon = serve(MUTUAL_TLS, *SLOW)
    crowd = handshakes(daemon.address, source="127.0.0.2", count=1000)
    Connection(daemon.address, "polite")
    answered = select.poll()
    for each in crowd:
        answered.register(each, select.POLLIN)
    assert len(answered.poll(0)) < len(crowd)


def test_a_crowd_can_connect_while_the_server_is_not_accepting():
    crowd = min(1000, int(Path("/proc/sys/net/core/somaxconn").read_text()))
    daemon = serve("", *SLOW)
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        assert len([connect(daemon.address) for _ in range(crowd)]) == crowd
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    verifier(FIRST)(stub(daemon).Sign(one()).signature)
