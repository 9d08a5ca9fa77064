"""The PKCS#11 module does no harm to the program that loads it, whatever that or the agent does."""

import contextlib
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from agent import MODULE
from agent_wire import DONE, FAILED, REJECTED, UNAVAILABLE, Mock, pack, reply
from cryptoki import code_of
from modules import connect, local_agent
from programs import run, start, until
from service import FIRST, verifier

HOSTS = Path(__file__).with_name("hosts.py")
verify = verifier(FIRST)


def host(name, agent):
    return sys.executable, "-W", "ignore", HOSTS, name, MODULE, agent.socket


@pytest.mark.parametrize(
    ("name", "signatures"),
    [
        ("threads", 320),
        ("forks", 50),
        ("forks_among_threads", 38),
        ("reuses_descriptors", 8),
        ("closes_its_streams", 1),
        ("runs_out_of_descriptors", 1),
        ("is_interrupted", 100),
        ("goes_on_for_long", 1),
        ("unloads_it", 1),
        ("exits_among_threads", 1),
        pytest.param(
            "gives_up_root", 1, marks=pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
        ),
    ],
)
def test_a_host_signs_and_nothing_is_printed(name, signatures):
    agent = local_agent()
    done = run(*host(name, agent))
    assert done.out == done.err == ""
    signed = dict(line.split() for line in Path("signed").read_text().splitlines())
    assert len(signed) == signatures
    for message, signature in signed.items():
        verify(bytes.fromhex(signature), message.encode())
    assert "bad request" not in agent.log


@pytest.mark.parametrize(
    "way", ["among-threads", "initializes-in-handler", "locks-in-handler", "skips-handlers"]
)
def test_parent_and_child_each_get_their_own_signatures_however_a_host_forks(way):
    done = run("forking-host", way, MODULE, env=os.environ | local_agent().environment)
    for message, signature in zip((b"parent", b"child"), done.out.split(), strict=True):
        verify(bytes.fromhex(signature), message)


def test_a_host_that_loses_its_agent_gets_no_sigpipe_and_no_message():
    agent = local_agent()
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = start(*host("loses_its_agent", agent), **pipes)
    until(lambda: Path("ready").exists() or process.poll() is not None)
    agent.process.kill()
    agent.process.wait()
    assert (process.communicate(timeout=60), process.returncode) == ((b"", b""), 0)


@pytest.fixture
def mocked():
    """Makes a mock of the agent, with a session and its key."""

    def make(timeout=30):
        mock = Mock(agent, f"mock-{len(made)}.sock")
        made.append(stack.enter_context(contextlib.closing(mock)))
        session = connect(mock, timeout)
        return mock, session, session.key()

    agent, made = local_agent(), []
    with contextlib.ExitStack() as stack:
        yield make


def test_a_reply_that_is_no_signature_is_an_error_and_spoils_no_later_call(mocked, capfd):
    mock, session, key = mocked()
    for spoiled, code in [
        (reply(DONE), "DEVICE_ERROR"),
        (reply(DONE, bytes(255)), "DEVICE_ERROR"),
        (reply(DONE, bytes(257)), "DEVICE_ERROR"),
        (reply(DONE, bytes(2**20)), "DEVICE_ERROR"),
        (reply(4, bytes(256)), "DEVICE_ERROR"),
        (reply(256, bytes(256)), "DEVICE_ERROR"),
        (pack(0, DONE), "DEVICE_ERROR"),
        (pack(3, DONE) + bytes(256), "DEVICE_ERROR"),
        (pack(2**26 + 1, DONE), "DEVICE_ERROR"),
        (pack(2**32 - 1, DONE), "DEVICE_ERROR"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "DEVICE_ERROR"),
        (reply(REJECTED, bytes(256)), "FUNCTION_REJECTED"),
        (reply(UNAVAILABLE), "DEVICE_ERROR"),
        (reply(FAILED), "FUNCTION_FAILED"),
    ]:
        mock.spoil = lambda _, spoiled=spoiled: spoiled
        assert code_of(session.sign, key, b"first") == code, spoiled[:32]
        mock.spoil = bytes
        verify(session.sign(key))
    assert capfd.readouterr() == ("", "")


def test_the_reply_to_another_request_is_not_given_out(mocked):
    (mock, session, key), replies = mocked(), []
    mock.spoil = lambda whole: replies.append(whole) or replies[0]
    verify(session.sign(key, b"first"), b"first")
    assert code_of(session.sign, key, b"second") == "DEVICE_ERROR"
    mock.spoil = bytes
    verify(session.sign(key, b"third"), b"third")


def test_a_reply_that_stops_short_or_never_comes_fails_at_the_timeout(mocked):
    def fail(case):
        (mock, session, key), size, mock.hangs_up = case
        mock.spoil = lambda whole: whole[:size]
        began = time.monotonic()
        assert code_of(session.sign, key, b"first") == "DEVICE_ERROR"
        assert 1 <= time.monotonic() - began < 8
        mock.spoil, mock.hangs_up = bytes, False
        verify(session.sign(key))

    cases = [(mocked(1), size, hangs_up) for size in (0, 5, -1) for hangs_up in (False, True)]
    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(fail, cases))


def test_a_listing_of_rubbish_changes_no_object(mocked):
    mock, session, key = mocked()
    before, rng, identity = session.find(), random.Random(3), pack(bytes(32))
    listings = [b"x", pack(b"short"), identity + b"x", identity + pack(b""), identity + pack(99)]
    listings += [identity + pack(rng.randbytes(size)) for size in range(1, 400, 7)]
    for listing in listings:
        mock.spoil = lambda _, listing=listing: reply(DONE, listing)
        assert code_of(session.find) == "DEVICE_ERROR"
    mock.spoil = bytes
    assert session.find() == before
    verify(session.sign(key))
