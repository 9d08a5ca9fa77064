"""The worst that one caller can do. Each flood gives its connections, which hold until closed."""

import contextlib
import resource
import ssl
import struct
import threading
import time

from http2 import (
    END_HEADERS,
    HEADERS,
    HEALTH,
    SIGN_BATCH,
    SIGN_STREAM,
    Connection,
    connect,
    frame,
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


def misnumbered(address, caller=None):
    """Each connection begins with a call whose number is the highest even one."""

    def act(connection):
        connection.socket.sendall(frame(HEADERS, END_HEADERS, 0x7FFF_FFFE))
        connection.open(HEALTH, 2000)

    return on_connections(50, act, address, caller)


def burst(path):
    """Many connections are opened first, and then all make their calls at the same moment."""

    def flood(address, caller=None):
        connections = []
        sockets = on_connections(200, connections.append, address, caller)
        for connection in connections:
            with contextlib.suppress(OSError):
                connection.open(path, 2000)
        for connection in connections:
            with contextlib.suppress(OSError):
                connection.receive(0.01)
        return sockets

    return flood


def tiny_frames(address, caller=None):
    """Each byte of a request travels in a frame, and a TLS record, of its own."""

    def act(connection):
        [stream] = connection.open(SIGN_BATCH)
        for byte in large_request()[:30_000]:
            if stream in connection.credit:
                connection.send(stream, bytes([byte]))

    return on_connections(10, act, address, caller)


def bad_digests(address, caller=None):
    """Each call costs one signature, and a reply with 4,095 errors."""
    request = batch(1)
    request.digests.extend([b""] * 4095)

    def act(connection):
        streams = connection.open(SIGN_BATCH, 500)
        connection.interleave(streams, framed(request.SerializeToString()), end=True)
        while connection.credit and connection.receive(0.5):
            pass

    return on_connections(4, act, address, caller, window=1 << 20)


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


def handshakes(address, caller=None, source=None, count=3000):
    """Each costs the server a signature, and its sender only a copy of the same first message."""
    hello = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, False, "host").do_handshake()
    first = hello.read()
    sockets = [connect(address, source=source) for _ in range(min(count, OPEN_FILES // 2))]
    for each in sockets:
        with contextlib.suppress(OSError):
            each.sendall(first)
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
    "misnumbered calls": misnumbered,
    "a burst of calls": burst(SIGN_BATCH),
    "a burst of health checks": burst(HEALTH),
    "tiny frames": tiny_frames,
    "bad digests": bad_digests,
    "abandoned calls": abandoned,
    "unread replies": unread_replies,
    "idle connections": idle_connections,
    "handshakes": handshakes,
    "half handshakes": half_handshakes,
}


@contextlib.contextmanager
def polite_caller(daemon, caller=None):
    """Signs without a pause and without retries. Loses no call, and gives each round's seconds."""
    client = stub(daemon, caller, **{"grpc.enable_retries": 0})
    stop, rounds, errors = threading.Event(), [], []

    def call():
        began = time.monotonic()
        verifier(FIRST)(client.Sign(one(priority="PRIORITY_LATENCY"), timeout=60).signature)
        verify_numbers(FIRST, client.SignBatch(batch(20), timeout=60).signatures, 20)
        [reply] = client.SignStream(iter([batch(3)]), timeout=60)
        verify_numbers(FIRST, reply.signatures, 3)
        rounds.append(time.monotonic() - began)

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
    assert not errors, errors
    call()
