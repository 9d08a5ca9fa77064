"""Input past the limits in docs/limits.md is refused by a process that has little memory."""

import os
import resource
from pathlib import Path

import pytest
from programs import SANITIZED, put, run
from service import FIRST

from pki import CA, certificates, request

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer needs more memory than the cap")
IN_PROCESS = ("--threads", 1, "--gpus", "none")


def refused(*command, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    return run(*command, status=1, preexec_fn=cap, **options).err


@pytest.fixture
def huge():
    put("huge", "{")
    os.truncate("huge", 300 << 20)
    return "huge"


def test_huge_files(huge):
    put("keys/k.pem", FIRST)
    for command in [
        ("rnsign", "pubkey", "--key", huge),
        ("rnsign", "pubkey", "--key", "/dev/zero"),
        ("rnsign", "pubkey", "--key", FIRST, "--passphrase-file", huge),
        ("rnsign", "issue", *CA, "--profile", "p", "--profile-file", huge, "--dry-run", "-"),
        ("rnsignd", "--check-config", "--config", huge),
        ("rnsignd", "--check-config", "--keys", "keys", "--tls-cert", huge, "--tls-key", huge),
    ]:
        assert "1 MiB" in refused(*command)
    assert "1 MiB" in refused("sh", "-c", f"exec rnsign jwt --key {FIRST} --threads 1 <huge")
    with open(huge, "ab") as file:
        file.write(b"\n" + request("a.example.com"))
    assert refused("rnsign", "issue", *CA, *IN_PROCESS, "--out", "out.pem", huge).count("huge") == 1
    assert len(certificates("out.pem")) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a." * 100_000 + "b = 1", "16 KiB"),
        ("a = " + "[\n" * 100_000, "depth"),
        ("a = " + "{b = " * 3000, "depth"),
    ],
    ids=["dots", "lists", "tables"],
)
def test_deep_toml(text, cause):
    assert cause in refused("rnsignd", "--check-config", "--config", put("c.toml", text))


def test_deep_or_crowded_key_files():
    assert "64 levels" in refused("rnsign", "pubkey", "--key", put("k", '{"kty": ' + "[" * 500_000))
    assert "256" in refused("rnsign", "pubkey", "--key", put("k", FIRST.read_bytes() * 257))


def test_large_requests_and_deep_folders():
    put("large.csr", request("a", *(f"host-{number}.example.com" for number in range(4000))))
    assert "64 KiB" in refused("rnsign", "issue", *CA, *IN_PROCESS, "--out", "a.pem", "large.csr")
    put(Path(*["d"] * 40, "r.csr"), request("a.example.com"))
    assert "32" in refused("rnsign", "issue", *CA, *IN_PROCESS, "--out", "b.pem", "d")
