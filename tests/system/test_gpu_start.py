"""When `rnsign` starts the GPU, under a driver that never finishes starting."""

import os
import subprocess
from pathlib import Path

import pytest
from programs import BUILD, DATA, put, run, start, until
from service import FIRST

from pki import CA, request

SIGN = ("rnsign", "sign", "--lines", "--threads", 1)
STARTED = Path("cuda-started")


@pytest.fixture
def stalled():
    if "built without CUDA" in run("rnsign", "engines").out:
        pytest.skip("built without CUDA")
    return {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "stalled-driver")}


def test_a_short_job_never_starts_the_gpu(stalled):
    weak_key = ("--key", DATA / "keys/rsa1024.pem", "--allow-weak-keys")
    done = run(*SIGN, *weak_key, stdin=b"hello\n" * 300, env=stalled)
    assert len(done.out.split()) == 300
    assert not STARTED.exists()


def test_a_long_file_starts_the_gpu(stalled):
    with put("lines", "hello\n" * 1_000_000).open() as lines:
        start(*SIGN, "--key", FIRST, stdin=lines, stdout=subprocess.DEVNULL, env=stalled)
    assert until(STARTED.exists)


def test_many_requests_start_the_gpu(stalled):
    requests = put("requests.pem", request("a.example.com") * 50_000)
    start("rnsign", "issue", *CA, "--threads", 1, "--out", "out.pem", requests, env=stalled)
    assert until(STARTED.exists)


def test_a_job_ends_without_waiting_for_a_gpu_that_is_still_starting(stalled):
    line, count = b"x" * 999 + b"\n", 0
    with open("signatures", "wb") as out:
        signer = start(*SIGN, "--key", FIRST, stdin=subprocess.PIPE, stdout=out, env=stalled)

    def feed():
        nonlocal count
        signer.stdin.write(line * 1000)
        count += 1000
        return STARTED.exists()

    until(feed, pause=0)
    signer.stdin.close()
    assert signer.wait(120) == 0
    run(
        "rnsign",
        "verify",
        "--key",
        FIRST,
        "--lines",
        "--signatures",
        "signatures",
        stdin=line * count,
    )
