"""rnsign jwt as a coprocess, while its key is rotated."""

import json
import subprocess
from pathlib import Path

import jwt
import pytest
from folders import retire, rotate
from programs import Daemon, put, run, start
from service import FIRST, SECOND, serve

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def coprocess(address, *flags):
    return start("rnsign", "jwt", "--server", address, "--key", "k", *flags, **PIPES, bufsize=0)


def ask(process, number):
    process.stdin.write(b'{"n": %d}\n' % number)
    return process.stdout.readline().decode().strip()


def key_set(daemon):
    """The active version is first."""
    text = run("rnsign", "pubkey", "--server", daemon.address, "--key", "k", "--jwks").out
    return jwt.PyJWKSet.from_json(text)


def kid_of(token, keys, number):
    kid = jwt.get_unverified_header(token)["kid"]
    assert jwt.decode(token, keys[kid])["n"] == number
    return kid


def test_the_very_next_line_has_the_new_version():
    daemon = serve()
    follower, holder = coprocess(daemon.address, "--follow-rotation"), coprocess(daemon.address)
    [first] = key_set(daemon).keys
    for number in range(3):
        keys = key_set(daemon)
        assert kid_of(ask(follower, number), keys, number) == keys.keys[0].key_id
        assert kid_of(ask(holder, number), keys, number) == first.key_id
        rotate("--activate-in", "0s")
        daemon.reload()
    for version in (1, 2, 3):
        retire(version)
    daemon.reload()
    keys = key_set(daemon)
    assert kid_of(ask(follower, 3), keys, 3) == keys.keys[0].key_id
    assert follower.communicate() == (b"", b"") and follower.returncode == 0
    assert ask(holder, 3) == ""
    error = holder.communicate()[1].decode()
    assert holder.returncode == 1 and "is retired" in error and "--follow-rotation" in error


@pytest.mark.parametrize("behind", [1, 2])
def test_lines_keep_their_places_while_replicas_disagree(behind):
    put("old/k/1.pem", FIRST)
    ahead = serve(keys={"k/1": FIRST, "k/2": SECOND})
    replicas = [ahead, *(Daemon("--keys", "old") for _ in range(behind))]
    address, keys = ",".join(each.address for each in replicas), key_set(ahead)
    follower = coprocess(address, "--follow-rotation")
    for number in range(60):
        kid_of(ask(follower, number), keys, number)
    assert ahead.metric("rnsign_signatures_total") > 0

    lines = [{7: "", 9: "[]"}.get(n % 100, json.dumps({"n": n})) for n in range(2000)]
    flags = ("--server", address, "--key", "k", "--follow-rotation")
    done = run("rnsign", "jwt", *flags, stdin="\n".join(lines).encode(), status=1)
    assert "line 10: " in done.err and "20 of 1980" in done.err
    for number, (line, token) in enumerate(zip(lines, done.out.splitlines(), strict=True)):
        assert kid_of(token, keys, number) if line.startswith("{") else token == ""


def test_half_a_line_waits_through_a_change():
    daemon = serve()
    follower = coprocess(daemon.address, "--follow-rotation")
    ask(follower, 0)
    rotate("--activate-in", "0s")
    daemon.reload()
    keys = key_set(daemon)
    follower.stdin.write(b'{"n": 1}\n{"n"')
    assert kid_of(follower.stdout.readline().strip(), keys, 1) == keys.keys[0].key_id
    follower.stdin.write(b": 2}\n")
    assert kid_of(follower.stdout.readline().strip(), keys, 2) == keys.keys[0].key_id


def test_a_key_that_is_gone_ends_it():
    daemon = serve(keys={"k": FIRST, "other": SECOND})
    follower = coprocess(daemon.address, "--follow-rotation")
    ask(follower, 0)
    Path("keys/k.pem").unlink()
    daemon.reload()
    assert ask(follower, 1) == ""
    assert b"there is no key 'k'" in follower.communicate()[1] and follower.returncode == 1


@pytest.mark.parametrize("flags", [("--kid", "a"), ("--key-version", 1)])
def test_it_cannot_also_hold_to_a_version(flags):
    words = ("jwt", "--server", "unix:nowhere", "--key", "k", "--follow-rotation", *flags)
    assert "excludes" in run("rnsign", *words, status=2).err
