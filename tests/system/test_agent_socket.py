"""The agent's socket: who may open it, what may be in its way, and when it goes."""

import contextlib
import os
import signal
import socket
import stat
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from agent import Agent
from agent_wire import QUICK, Client, sign_request
from programs import put, run, start, until
from service import FIRST, serve, verifier

KEY = ("--key", FIRST, *QUICK)
NOBODY, GROUP = 65534, 54321
OPEN_AS = """import os, socket, sys
os.setgroups([int(group) for group in sys.argv[2:]])
os.setgid(65534)
os.setuid(65534)
print(os.strerror(socket.socket(socket.AF_UNIX).connect_ex(sys.argv[1])))"""

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


def assert_signs(path):
    client = Client(path)
    [key] = client.keys().values()
    verifier(FIRST)(client.sign(key))


def failure(path, *flags):
    return run("rnsign", "agent", "--socket", path, *KEY, *flags, status=1).err


def may_open(agent, *groups):
    """Whether the user "nobody" may, when it is in those groups."""
    answer = run(sys.executable, "-ISc", OPEN_AS, agent.socket, *groups).out
    return {"Success\n": True, "Permission denied\n": False}[answer]


@pytest.fixture
def public():
    """A folder that all users can reach, as they cannot the test's own."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.mark.parametrize("umask", [0, 0o277])
def test_its_mode_does_not_depend_on_the_umask(umask):
    for name, flags, mode in (("own", (), 0o600), ("shared", ("--group", os.getgid()), 0o660)):
        agent = Agent(*KEY, *flags, socket=name, umask=umask)
        assert agent.socket.lstat().st_mode == stat.S_IFSOCK | mode
        assert_signs(agent.socket)


@needs_root
def test_only_its_owner_and_the_named_group_may_open_it(public):
    own = Agent(*KEY, socket=public / "own")
    assert not may_open(own) and not may_open(own, own.socket.stat().st_gid)
    shared = Agent(*KEY, "--group", GROUP, socket=public / "shared")
    assert may_open(shared, GROUP) and not may_open(shared) and not may_open(shared, os.getgid())
    assert may_open(Agent(*KEY, "--group", "root", socket=public / "named"), 0)


@needs_root
def test_a_folders_default_access_list_lets_nobody_else_in(public):
    owner, user, group, mask, others = 1, 2, 4, 16, 32
    entries = (struct.pack("<HHI", tag, 7, NOBODY) for tag in (owner, user, group, mask, others))
    try:
        os.setxattr(public, "system.posix_acl_default", struct.pack("<I", 2) + b"".join(entries))
    except OSError:
        pytest.skip("this file system has no access lists")
    agent = Agent(*KEY, "--group", GROUP, socket=public / "shared")
    assert may_open(agent, GROUP) and not may_open(agent)


def test_a_path_or_group_that_cannot_be_used_leaves_nothing_behind():
    assert "no group 'no-such-group'" in failure("agent.sock", "--group", "no-such-group")
    assert "no group '-1'" in failure("agent.sock", "--group=-1")
    assert "folder does not exist" in failure("missing/agent.sock")
    assert "106 bytes" in failure("x" * 107)
    assert list(Path().iterdir()) == []


def test_the_longest_path():
    start("rnsign", "agent", "--socket", "x" * 106, *KEY, stderr=subprocess.DEVNULL)
    until(Path("x" * 106).exists)
    assert_signs("x" * 106)


def test_what_is_in_its_way_is_left_alone():
    put("file", "precious")
    put("draft~", "precious")
    Path("folder").mkdir()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind("stale")
    for name, target in (("link", "file"), ("dangling", "none"), ("to-stale", "stale")):
        Path(name).symlink_to(target)
    before = {path: path.lstat().st_ino for path in Path().iterdir()}
    for name in ("file", "draft", "folder", "link", "dangling", "to-stale"):
        assert "is not a socket" in failure(name)
    assert {path: path.lstat().st_ino for path in Path().iterdir()} == before
    assert Path("file").read_text() == Path("draft~").read_text() == "precious"


def test_it_takes_over_from_a_dead_agent_and_not_from_a_live_one():
    first = Agent(*KEY)
    assert "is an agent running" in failure(first.socket)
    first.process.send_signal(signal.SIGSTOP)
    assert "is an agent running" in failure(first.socket)
    first.process.send_signal(signal.SIGCONT)
    assert_signs(first.socket)
    first.process.kill()
    first.process.wait()
    assert first.socket.is_socket()
    assert_signs(Agent(*KEY).socket)


def test_it_does_not_remove_its_successors_socket():
    first = Agent(*KEY)
    first.socket.unlink()
    second = Agent(*KEY)
    first.stop()
    assert_signs(second.socket)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
def test_it_stops_though_calls_wait_for_a_server_that_does_not_answer(how):
    daemon = serve("", *QUICK)
    agent = Agent("--server", daemon.address)
    waiting, idle = Client(agent.socket), Client(agent.socket)
    key = idle.keys()["k"]
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.process.pid, os.WUNTRACED)
    waiting.send(sign_request(key))
    agent.process.send_signal(how)
    assert agent.process.wait(10) == 0
    assert waiting.receive() is idle.receive() is None  # A module then asks the next agent.
    assert list(Path().glob("agent.sock*")) == []


@pytest.mark.parametrize("redirection", ["<&- >&- 2>&-", ""], ids=["closed", "unread"])
def test_it_serves_with_nowhere_to_log(redirection):
    command = "rnsign", "agent", "--socket", "agent.sock", *KEY
    shell = "sh", "-c", f'exec "$@" {redirection}', "-"
    process = start(*shell, *command, stderr=subprocess.PIPE)
    until(Path("agent.sock").exists)
    process.stderr.close()
    bystander = Client("agent.sock")
    with contextlib.closing(Client("agent.sock")) as rude:
        assert rude.send(b"rubbish").receive() is None  # That is worth a warning.
    [key] = bystander.keys().values()
    verifier(FIRST)(bystander.sign(key))
    process.terminate()
    assert process.wait(60) == 0
