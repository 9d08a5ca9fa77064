"""The agent merges its clients' calls, and none of them can harm another."""

import contextlib
import os
import random
import re
import resource
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from agent import Agent
from agent_wire import (
    DONE,
    LIST,
    QUICK,
    REFUSAL,
    REJECTED,
    RS256,
    SIGN,
    Client,
    Key,
    pack,
    request,
    sign_request,
)
from programs import SANITIZED, run, start, takes_every_descriptor, until
from service import FIRST, MUTUAL_TLS, SECOND, Authority, json_lines, serve, tls_flags, verifier

AUDIT = 'audit_log = "audit.jsonl"\n'
SERVER = "unix:server.sock"
# A process for each request sends it. When all have, the stopped agent goes on.
PROCESSES = """import os, signal, socket, sys
path, agent, *requests = sys.argv[1:]
sent, tell = os.pipe()
for number, request in enumerate(requests):
    if os.fork() == 0:
        with socket.socket(socket.AF_UNIX) as peer, open(f"reply-{number}", "wb") as file:
            peer.connect(path)
            peer.sendall(bytes.fromhex(request))
            os.close(tell)
            file.write(peer.recv(int.from_bytes(peer.recv(4), "big"), socket.MSG_WAITALL))
        os._exit(0)
os.close(tell)
os.read(sent, 1)
os.kill(int(agent), signal.SIGCONT)
for _ in requests:
    os.wait()"""
# It holds that many connections until its input ends. It opens them itself, or a child opens each.
HOLD = """import os, socket, sys
path, count, opener = sys.argv[1:]
held = [socket.socket(socket.AF_UNIX) for _ in range(int(count))]
for each in held:
    if opener == "itself":
        each.connect(path)
    elif os.fork() == 0:
        os._exit(each.connect_ex(path))
    else:
        os.wait()
print(flush=True)
sys.stdin.read()"""
verify = verifier(FIRST)


@pytest.fixture
def daemon():
    return serve(AUDIT, *QUICK, keys={"k": FIRST, "other": SECOND}, listen=SERVER)


@pytest.fixture
def agent(daemon):
    agent = Agent("--server", daemon.address)
    yield agent
    agent.stop()
    assert not re.findall("(?:: runtime error: |ERROR: AddressSanitizer).*", agent.log)


@contextlib.contextmanager
def paused(program):
    program.process.send_signal(signal.SIGSTOP)
    os.waitpid(program.process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        program.process.send_signal(signal.SIGCONT)


def descriptors(agent):
    return len(os.listdir(f"/proc/{agent.process.pid}/fd"))


def test_the_calls_of_many_processes_share_batches(agent):
    key = Client(agent.socket).keys()["k"]
    requests = [sign_request(key, b"%d" % number).hex() for number in range(32)]
    with paused(agent):
        run(sys.executable, "-ISc", PROCESSES, agent.socket, agent.process.pid, *requests)
    for number in range(32):
        verify(Path(f"reply-{number}").read_bytes()[-256:], b"%d" % number)
    counts = [line["signed"] for line in json_lines("audit.jsonl")]
    assert sum(counts) == 32 and len(counts) <= 16


def test_calls_that_fail_or_are_given_up_do_not_spoil_those_beside_them(agent):
    keys, rng = Client(agent.socket).keys(), random.Random(4)
    wrong = keys["k"]._replace(fingerprint=keys["other"].fingerprint)
    choices = [keys["k"], keys["other"], wrong, keys["k"]._replace(version=2**32 - 1)]
    calls = [(Client(agent.socket), rng.choice(choices), b"%d" % n) for n in range(300)]
    with paused(agent):
        for client, key, message in calls:
            client.send(sign_request(key, message))
    for client, _, _ in calls[::3]:
        client.close()
    del calls[::3]
    verifiers = {keys["k"]: verify, keys["other"]: verifier(SECOND)}
    for client, key, message in calls:
        if key in verifiers:
            verifiers[key](client.signature(), message)
        else:
            assert client.receive() == (REJECTED, b"")


def quota_agent(*flags):
    Authority().issue("server").issue("host")
    grant = '[callers.host]\ncommon_name = "host"\nkeys = ["k"]\nquota = 20'
    daemon = serve(f"{AUDIT}{MUTUAL_TLS}{grant}", *QUICK)
    return Agent("--server", daemon.address, *tls_flags("host"), *flags)


def test_a_quota_slows_calls_down():
    client, began = Client(quota_agent().socket), time.monotonic()
    key = client.keys()["k"]
    for _ in range(30):
        verify(client.sign(key))
    assert time.monotonic() - began > 0.4  # The first 20 were saved up.


def test_calls_wait_for_a_quota_in_the_order_in_which_they_came():
    agent = quota_agent()
    key = Client(agent.socket).keys()["k"]
    clients = [Client(agent.socket) for _ in range(70)]
    for client in clients[:40]:
        client.send(sign_request(key))
    verify(clients.pop(0).signature())
    for client in clients[39:]:
        client.send(sign_request(key))
    verify(clients.pop().signature())
    # Only those in the batch before the last can still be on their way.
    assert len(select.select([each.socket for each in clients[:10]], [], [], 0)[0]) == 10
    for client in clients:
        verify(client.signature())
    agent.expect("calls for key 'k' must wait: .*quota")


def test_a_quota_refuses_calls_that_may_not_wait():
    agent = quota_agent("--retry-for", 0)
    client = Client(agent.socket)
    key = client.keys()["k"]
    until(lambda: client.outcome(key) == REJECTED, pause=0)
    agent.expect("refused .* key 'k' .*quota")
    until(lambda: client.outcome(key) == DONE)


def test_rubbish_ends_only_its_own_connection(agent):
    polite, rng, digest = Client(agent.socket), random.Random(5), bytes(32)
    key = polite.keys()["k"]
    rubbish = [
        b"GET / HTTP/1.1\r\n\r\n",
        pack(0),
        pack(1025),
        pack(2**32 - 1),
        request(LIST, b"", version=2),
        request(3),
        request(LIST),
        request(LIST, b"", 0),
        request(LIST, 99),
        request(SIGN, *key, 0, digest),
        request(SIGN, *key, 256 + RS256, digest),
        request(SIGN, *key, RS256, digest[1:]),
        request(SIGN, *key, RS256, digest * 2),
        request(SIGN, *key._replace(version=0), RS256, digest),
        request(REFUSAL, 99, 0, b"k"),
        *(pack(rng.randbytes(rng.randrange(1025))) for _ in range(50)),
    ]
    for each in rubbish:
        assert Client(agent.socket).send(each).receive() is None, each
        verify(polite.sign(key))
    assert f"process {os.getpid()} " in agent.expect("closed a connection .* bad request")[0]


def test_a_client_can_neither_forge_lines_of_the_log_nor_fill_it(agent):
    client, began, before = Client(agent.socket), time.monotonic(), len(agent.log)
    key = client.keys()["k"]
    for name in (b"\nforged \x1b[2J", b"\xff\xfe", b"", b"x" * 900) * 25:
        assert client.send(request(REFUSAL, 0, 6, name)).answer() == b""
        assert client.outcome(Key(name, 1, b"")) == REJECTED
        assert client.outcome(key._replace(fingerprint=name or b"?")) == REJECTED
    verify(client.sign(key))
    log = agent.log[before:]
    assert "\nforged" not in log and "\x1b" not in log
    assert log.count("\n") <= 6 * (time.monotonic() - began + 1), log[:2000]


def test_clients_that_stall_or_never_read_hold_up_no_other(agent):
    polite = Client(agent.socket)
    key, before, memory = polite.keys()["k"], descriptors(agent), agent.memory()
    whole = sign_request(key)
    stalled = [(Client(agent.socket).send(whole[:size]), size) for size in range(len(whole))]
    for at_once in (2, 2**20):  # Slowly enough for the replies to fill the socket, and in a flood.
        deaf = Client(agent.socket)
        with pytest.raises(ConnectionError):
            for _ in range(10_000):
                deaf.send(request(LIST, b"") * at_once)
                verify(polite.sign(key))
    assert SANITIZED or agent.memory() - memory < 32 << 20
    for client, size in stalled:
        verify(client.send(whole[size:]).signature())
        client.close()
    until(lambda: descriptors(agent) <= before)


def test_a_few_requests_that_are_sent_at_once_are_answered_in_order(agent):
    client, messages = Client(agent.socket), [b"%d" % number for number in range(8)]
    key = client.keys()["k"]
    client.send(b"".join(sign_request(key, message) for message in messages))
    for message in messages:
        verify(client.signature(), message)


def test_calls_that_are_given_up_while_the_server_is_stopped_leave_nothing_behind(daemon, agent):
    polite = Client(agent.socket)
    key, before = polite.keys()["k"], descriptors(agent)
    with paused(daemon):
        polite.send(sign_request(key))
        for each in (sign_request(key), request(LIST, b""), sign_request(key) * 40) * 50:
            Client(agent.socket).send(each).close()
        assert Client(agent.socket).send(b"last").receive() is None
        until(lambda: descriptors(agent) <= before, seconds=10)
    verify(polite.signature())


def crowded_agent(daemon, limit):
    def lower():
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))

    return Agent("--server", daemon.address, preexec_fn=lower)


def hold_connections(agent, count, opener):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    holder = start(sys.executable, "-ISc", HOLD, agent.socket, count, opener, **pipes)
    assert holder.stdout.readline() == b"\n"
    return holder


@pytest.mark.parametrize("limit", [128, pytest.param(48, marks=takes_every_descriptor)])
def test_a_process_that_opens_too_many_connections_loses_its_own(daemon, limit):
    agent = crowded_agent(daemon, limit)
    earlier = Client(agent.socket)
    key = earlier.keys()["k"]
    with paused(daemon):
        earlier.send(sign_request(key))
        greedy, began = hold_connections(agent, 900, "itself"), time.monotonic()
        later = Client(agent.socket).send(sign_request(key))
        agent.expect(f"closed a connection of process {greedy.pid} .*, as there are")
    verify(later.signature())
    assert time.monotonic() - began < 5
    verify(earlier.signature())
    daemon.stop()  # To connect again, the agent needs a descriptor to spare.
    serve("", *QUICK, listen=SERVER)
    verify(Client(agent.socket).sign(key))
    agent.stop()


def test_idle_connections_of_many_processes_go_before_those_with_calls(daemon):
    agent = crowded_agent(daemon, 128)
    busy = [Client(agent.socket) for _ in range(4)]
    [key] = {client.keys()["k"] for client in busy}
    with paused(daemon):
        for client in busy:
            client.send(sign_request(key))
        hold_connections(agent, 55, "children")  # It has room for 64.
        time.sleep(0.3)  # A new connection is not yet taken for an idle one.
        hold_connections(agent, 40, "children")
        assert Client(agent.socket).send(b"last").receive() is None
    assert "as there are" in agent.log
    for client in busy:
        verify(client.signature())
