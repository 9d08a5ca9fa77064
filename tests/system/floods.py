"""The worst that one caller can do. Each flood gives its connections, which hold on until closed."""

import contextlib
import resource
import struct
import threading

from http2 import (
    HEALTH,
    SIGN_BATCH,
    SIGN_STREAM,
    Connection,
    connect,
    framed,
    header,
)
from service import FIRST, batch, one, pb, stub, verifier, verify_numbers

OPEN_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))


def large_request():
    return framed(
        pb.SignBatchRequest(
            key="k", algorithm="ALGORITHM_RS256", messages=[bytes(4_000_000)]
        ).SerializeToString()
    )


def on_connections(count, act, *where, **options):
    connections = []
    for _ in range(count):
        with contextlib.suppress(OSError):  # The server may close any of them.
            connections.append(Connection(*where, **options))
            act(connections[-1])
    return [each.socket for each in connections]


def half_sent(path, calls, data, connections):
    def flood(address, caller=None):
        def act(connection):
            connection.interleave(connection.open(path, calls), data(), end=False, patience=0.1)

        return on_connections(connections, act, address, caller)

    return flood


def never_finished(path, metadata=b"", calls=1000, total=50_000):
    def flood(address, caller=None):
        def act(connection):
            connection.open(path, calls, metadata)
            connection.receive(0.01)

        return on_connections(total // calls, act, address, caller)

    return flood


def abandoned(address, caller=None):
    """Holds on to some calls, and meanwhile opens others and cancels them at once."""

    def act(connection):
        for _ in range(4):
            for stream in connection.open(SIGN_STREAM, 500, header("a", "b") * 200):
                connection.reset(stream)

    return never_finished(HEALTH, calls=2000, total=12_000)(address, caller) + on_connections(
        25, act, address, caller
    )


def unread_replies(address, caller=None, connections=150):
    """Each bad digest costs 2 bytes to send and some 60 to answer, and no signing."""
    request = pb.SignBatchRequest(key="k", algorithm="ALGORITHM_RS256", digests=[b""] * 4096)

    def act(connection):
        data = framed(request.SerializeToString()) * 7
        connection.interleave(connection.open(SIGN_STREAM), data, end=False, patience=0.1)

    return on_connections(connections, act, address, caller, window=0)


def idle_connections(address, caller=None):
    return on_connections(min(10_000, OPEN_FILES // 2), lambda _: None, address, caller)


def half_handshakes(address, caller=None):
    """Each begins the longest first message of TLS that OpenSSL takes."""
    hello = b"\1" + (131_000).to_bytes(3) + bytes(130_000)
    parts = [hello[at : at + 16384] for at in range(0, len(hello), 16384)]
    records = b"".join(struct.pack(">BHH", 22, 0x301, len(part)) + part for part in parts)
    sockets = []
    for _ in range(min(10_000, OPEN_FILES // 2)):
        with contextlib.suppress(OSError):
            sockets.append(connect(address))
            sockets[-1].sendall(records)
    return sockets


FLOODS = {
    "large calls": half_sent(SIGN_BATCH, 320, lambda: large_request()[:-1], connections=5),
    "large batches on streams": half_sent(SIGN_STREAM, 160, lambda: large_request()[:-1], 2),
    "large health checks": half_sent(HEALTH, 160, lambda: large_request()[:-1], 2),
    "an endless request": half_sent(SIGN_BATCH, 1, lambda: b"\0\x7f\0\0\0" + bytes(600 << 20), 1),
    "unfinished calls": never_finished(SIGN_BATCH),
    "unfinished streams": never_finished(SIGN_STREAM),
    "unfinished health checks": never_finished(HEALTH),
    "metadata": never_finished(SIGN_BATCH, header("a", "b") * 200),
    "abandoned calls": abandoned,
    "unread replies": unread_replies,
    "idle connections": idle_connections,
    "half handshakes": half_handshakes,
}


@contextlib.contextmanager
def polite_caller(daemon, caller=None):
    """Signs without a pause and without retries. Gives the list of its rounds, and loses no call."""
    client = stub(daemon, caller, **{"grpc.enable_retries": 0})
    stop, rounds, errors = threading.Event(), [], []

    def call():
        verifier(FIRST)(client.Sign(one(priority="PRIORITY_LATENCY"), timeout=60).signature)
        verify_numbers(FIRST, client.SignBatch(batch(20), timeout=60).signatures, 20)
        [reply] = client.SignStream(iter([batch(3)]), timeout=60)
        verify_numbers(FIRST, reply.signatures, 3)
        rounds.append(True)

    def keep_calling():
        try:
            while not stop.wait(0.01):
                call()
        except Exception as error:
            errors.append(error)

    call()
    thread = threading.Thread(target=keep_calling)
    thread.start()
    try:
        yield rounds
    finally:
        stop.set()
        thread.join()
    assert not errors
    call()
