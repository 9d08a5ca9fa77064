"""The real programs sign through the compiled PTX. `./dev test-ptx` widens the lists below."""

import os
import re

import pytest
from modelled import (
    ENGINES,
    KEYS,
    ModelledDaemon,
    environment,
    made_by,
    messages,
    needs_ptxrun,
    reports,
    sign_in_process,
    sign_lines,
    verify_with_openssl,
)
from programs import run


def chosen(name, *usual):
    return os.environ.get(f"RNSIGN_PTX_{name}", ",".join(usual)).split(",")


pytestmark = [
    needs_ptxrun,
    pytest.mark.parametrize("card", chosen("CARDS", "H100", "A100")),
    pytest.mark.parametrize("engine", chosen("ENGINES", *ENGINES)),
]


def is_too_small(card, engine, bits):
    return engine == "gpu-tensor" and (card == "T4" or (card, bits) == ("L4", 4096))


@pytest.mark.parametrize("bits", [int(bits) for bits in chosen("BITS", "2048")])
def test_rnsign_signs(card, engine, bits):
    lines = messages(3)
    done = sign_in_process(engine, bits, lines, status=None, env=environment(card))
    assert reports(done.err) == []
    if is_too_small(card, engine, bits):
        assert done.returncode == 1 and re.search(r"it needs (sm_|\d+ bytes of shared)", done.err)
        return
    assert done.returncode == 0 and "error" not in done.err, done.err
    assert made_by(engine, done.err) == len(lines)
    verify_with_openssl(KEYS[bits], lines, done.out)


def test_rnsign_signs_with_three_primes(card, engine):
    if card != "H100":
        pytest.skip("no kernel that is particular to more primes differs between cards")
    key, lines = "key.pem", messages(3)
    run("openssl", "genrsa", "-primes", 3, "-out", key, 3072)
    flags = ("--key", key, "--verbose", "--engine", engine, "--threads", 1)
    done = sign_lines(lines, *flags, env=environment(card))
    assert reports(done.err) == [] and "error" not in done.err, done.err
    assert made_by(engine, done.err) == len(lines)
    verify_with_openssl(key, lines, done.out)


# A server times whole waves before it listens, so it gets the smallest key.
def test_rnsignd_signs(card, engine):
    if is_too_small(card, engine, 1024):
        pytest.skip(f"{engine} does not run on a {card}")
    daemon = ModelledDaemon(KEYS[1024], "--engine", engine, gpus=card)
    daemon.sign_and_verify(5)
    daemon.stop_cleanly()
    assert made_by(engine, daemon.log) == 5
