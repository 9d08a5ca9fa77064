"""A handle means one version of one key, and a session outlasts the agent and the server."""

import contextlib
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from agent import Agent
from agent_wire import QUICK
from cryptography import x509
from cryptoki import code_of
from folders import retire
from modules import connect
from programs import Daemon, put, until
from service import FIRST, SECOND, THIRD, Authority, configure, verifier

from pki import load_key

old, new = verifier(FIRST), verifier(SECOND)


class Site:
    """A server with version 1 of the key "k", and an agent in front of it."""

    def __init__(self):
        self.authority = Authority()
        self.add(1, FIRST)
        configure(keys={})
        self.start("server")
        self.start("agent")

    def add(self, version, key):
        self.authority.issue("issued", key=load_key(key))
        put(f"keys/k/{version}.crt", Path("issued.crt"))
        put(f"keys/k/{version}.pem", key)

    def rotate(self):
        self.add(2, SECOND)
        self.server.reload()

    def start(self, part):
        if part == "agent":
            self.agent = Agent("--server", self.server.address)
        else:  # On a path, as another program could take a port while the server is away.
            self.server = Daemon("--config", "rnsignd.toml", *QUICK, listen="unix:server.sock")

    def end(self, part, how=signal.SIGKILL):
        process = getattr(self, part).process
        process.send_signal(how)
        process.wait(60)

    def restart(self, part):
        self.end(part)
        self.start(part)


def next_key(session, key):
    until(lambda: session.key() != key, seconds=20)
    return session.key()


def certified_key(session, handle):
    return x509.load_der_x509_certificate(session.get(handle, "VALUE")).public_key()


def test_a_handle_keeps_its_version_through_everything():
    def assert_kept():
        old(session.sign(first))
        new(session.sign(second))
        assert session.get(first, "MODULUS") == modulus and session.key() == second

    site = Site()
    session = connect(site.agent)
    first = session.key()
    modulus = session.get(first, "MODULUS")
    site.rotate()
    second = next_key(session, first)
    assert_kept()
    for part in ("agent", "server"):
        site.restart(part)
        assert_kept()
    assert session.module.C_Finalize(None) == "OK"
    session = session.module.initialize().open()
    assert_kept()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_that_starts_after_a_rotation_signs_with_its_parents_version():
    site = Site()
    session = connect(site.agent)
    first = session.key()
    session.start(first)
    session.add(b"hel")
    site.rotate()
    if (child := os.fork()) == 0:
        try:
            session.module.initialize()
            session.add(b"lo")
            put("inherited", session.finish())
            put("new", session.sign(next_key(session, first)))
            put("old", session.sign(first))
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    for name, verify in (("inherited", old), ("new", new), ("old", old)):
        verify(Path(name).read_bytes())
    session.add(b"d")
    old(session.finish(), b"held")


def test_an_id_pairs_a_certificate_with_its_own_version():
    site = Site()
    session = connect(site.agent)
    [certificate] = session.find(CLASS="CKO_CERTIFICATE", LABEL="k")
    identity, first = session.get(certificate, "ID"), session.key()
    site.rotate()
    second = next_key(session, first)
    assert session.find(CLASS="CKO_PRIVATE_KEY", ID=identity) == [first]
    assert session.find(CLASS="CKO_CERTIFICATE", ID=identity) == [certificate]
    assert len(session.find(ID=identity)) == len(session.find(LABEL="k")) == 3
    assert certified_key(session, certificate) == load_key(FIRST).public_key()
    old(session.sign(first))
    [current] = session.find(CLASS="CKO_CERTIFICATE", ID=session.get(second, "ID"))
    assert certified_key(session, current) == load_key(SECOND).public_key()
    # A process that never saw the old version gets no key for its ID, and not the new one.
    assert connect(site.agent).find(ID=identity) == []


def test_a_renewed_certificate_replaces_the_old_one_under_the_same_id():
    site = Site()
    session = connect(site.agent)
    key = session.key()
    wanted = {"CLASS": "CKO_CERTIFICATE", "ID": session.get(key, "ID")}
    [before] = session.find(**wanted)
    value = session.get(before, "VALUE")
    site.add(1, FIRST)
    site.server.reload()
    until(lambda: session.find(**wanted) != [before], seconds=20)
    [after] = session.find(**wanted)
    assert session.get(after, "VALUE") != value == session.get(before, "VALUE")
    assert session.key() == key


@pytest.mark.parametrize("change", ["retired", "removed", "replaced"])
def test_a_version_that_is_gone_fails_and_no_other_signs_for_it(change):
    site = Site()
    session = connect(site.agent)
    first = session.key()
    session.start(first)
    if change == "replaced":  # By a key of the same size, so that only its fingerprint tells.
        site.add(1, SECOND)
    else:
        site.add(2, SECOND)
        if change == "retired":
            retire(1)
        else:
            Path("keys/k/1.pem").unlink()
    site.server.reload()
    assert code_of(session.finish, b"hello") == "FUNCTION_REJECTED"
    site.agent.expect("refused .* key 'k' version 1: ")
    second = next_key(session, first)
    assert session.get(second, "ID") != session.get(first, "ID")
    site.restart("agent")
    assert code_of(session.sign, first) == "FUNCTION_REJECTED"
    new(session.sign(second))


def test_an_agent_with_another_key_of_the_same_name_does_not_sign_for_a_handle():
    agent = Agent("--key", put("k.pem", FIRST), *QUICK)
    session = connect(agent)
    [key] = session.find(CLASS="CKO_PRIVATE_KEY")
    for file in (SECOND, THIRD):
        agent.stop()
        agent = Agent("--key", put("k.pem", file), *QUICK)
        assert code_of(session.sign, key) == "FUNCTION_REJECTED"
    put("k.pem", FIRST)
    agent.reload()
    old(session.sign(key))


@pytest.mark.parametrize("part", ["agent", "server"])
def test_a_signature_in_parts_spans_a_restart(part):
    site = Site()
    session = connect(site.agent)
    session.start(session.key())
    session.add(b"he")
    site.end(part)
    session.add(b"l")
    site.start(part)
    session.add(b"lo")
    old(session.finish())


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
@pytest.mark.parametrize("part", ["agent", "server"])
def test_calls_under_way_during_a_restart_all_succeed(part, how):
    def work(number):
        while not done.is_set():
            own, message = session.module.open(), b"%d %d" % (number, counts[number])
            old(own.sign(own.key() if number % 2 else key, message), message)
            assert own.C_CloseSession() == "OK"
            counts[number] += 1

    def await_progress():
        goals = [count + 3 for count in counts]
        until(lambda: any(w.done() for w in workers) or all(map(int.__ge__, counts, goals)))

    site, counts, done = Site(), [0] * 8, threading.Event()
    session = connect(site.agent)
    key = session.key()
    with ThreadPoolExecutor(len(counts)) as pool, contextlib.ExitStack() as stack:
        stack.callback(done.set)
        workers = [pool.submit(work, number) for number in range(len(counts))]
        await_progress()
        site.end(part, how)
        time.sleep(0.3)  # So that searches, and not only signatures, find it away.
        site.start(part)
        await_progress()
    assert [worker.exception() for worker in workers] == [None] * len(counts)


@pytest.mark.parametrize("is_stopped", [False, True], ids=["killed", "stopped"])
@pytest.mark.parametrize("part", ["agent", "server"])
def test_calls_fail_in_time_while_it_stays_away_and_work_when_it_is_back(part, is_stopped):
    def fail(call):
        began = time.monotonic()
        # The agent may have a listing to give for a moment longer.
        assert until(lambda: {code_of(call)} - {"OK"}, seconds=8) == {"DEVICE_ERROR"}
        assert time.monotonic() - began < 8

    site = Site()
    session = connect(site.agent, timeout=1)
    searcher, key, process = session.module.open(), session.key(), getattr(site, part).process
    if is_stopped:
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
    else:
        site.end(part)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fail, [lambda: session.sign(key, b"lost"), searcher.find]))
    if is_stopped:
        process.send_signal(signal.SIGCONT)
    else:
        site.start(part)
    until(lambda: code_of(searcher.find) == "OK", seconds=20)
    old(session.sign(key))  # It is not the late answer to the call that failed.
    assert searcher.key() == key


def test_a_search_after_a_slow_one_sees_a_rotation():
    site = Site()
    session = connect(site.agent)
    site.server.process.send_signal(signal.SIGSTOP)
    threading.Timer(0.6, site.server.process.send_signal, [signal.SIGCONT]).start()
    first = session.key()
    site.rotate()
    until(lambda: session.key() != first, seconds=3)
    new(session.sign(session.key()))


def test_the_log_tells_why_a_search_waits():
    site = Site()
    session = connect(site.agent, timeout=1)
    site.end("server")
    assert until(lambda: {code_of(session.find)} - {"OK"}) == {"DEVICE_ERROR"}
    site.agent.expect("waiting for server '.*Connection refused|waiting for server '.*No such file")
