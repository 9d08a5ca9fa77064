"""A client that waits for a reply keeps pinging, and so notices a machine that dies meanwhile."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import rnsign
from http2 import ACK, PING, PREFACE, SETTINGS, frame
from programs import start

# Left to itself, gRPC sends this many pings without data, and then waits a minute.
ANSWERED = 2


def die_in_silence(listener):
    """Answers no call, and only the first pings. Gives how many came before the client hung up."""
    listener.settimeout(60)
    with listener, listener.accept()[0] as connection, connection.makefile("rb") as received:
        listener.close()
        connection.settimeout(45)
        assert received.read(len(PREFACE)) == PREFACE
        connection.sendall(frame(SETTINGS, 0, 0))
        pings = 0
        while head := received.read(9):
            kind, flags, payload = head[3], head[4], received.read(int.from_bytes(head[:3]))
            pings += kind == PING
            if kind == SETTINGS and not flags:
                connection.sendall(frame(SETTINGS, ACK, 0))
            elif kind == PING and pings <= ANSWERED:
                connection.sendall(frame(PING, ACK, 0, payload))
        return pings


def test_both_clients_give_up_on_a_server_that_falls_silent_during_a_long_wait():
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    for_cli, for_python = (f"127.0.0.1:{each.getsockname()[1]}" for each in listeners)
    with ThreadPoolExecutor() as pool:
        pings = pool.map(die_in_silence, listeners)
        flags = ("--server", for_cli, "--key", "k", "--retry-for", 0)
        cli = start("rnsign", "sign", *flags, "-", stderr=subprocess.PIPE)
        client = rnsign.Client(for_python, timeout=300, retry_for=0)
        with client, pytest.raises(rnsign.Error):
            client.keys()
        assert list(pings) == [ANSWERED + 1] * 2
    assert cli.wait(60) == 1 and for_cli in cli.stderr.read().decode()
