"""Versions, reloads, and what is left of a key afterwards."""

import itertools
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest
from programs import SANITIZED, put, run, until
from service import (
    FIRST,
    SECOND,
    THIRD,
    Code,
    batch,
    configure,
    one,
    pb,
    refusal,
    serve,
    stub,
    verifier,
    verify_numbers,
)

from pki import key_pem, load_key


def test_a_rotation_under_load_fails_no_call():
    files = {1: FIRST, 2: SECOND, 3: THIRD}
    daemon = serve(keys={"k/1": FIRST})
    stop, seen = threading.Event(), []

    def call():
        client = stub(daemon)
        for count in itertools.cycle([1, 40, 7]):
            if stop.is_set():
                return
            reply = client.SignBatch(batch(count))
            verify_numbers(files[reply.key_version], reply.signatures, count)
            seen.append(reply.key_version)

    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(call) for _ in range(3)]
        try:
            for version in (2, 3):
                until(lambda version=version: seen.count(version - 1) > 5)
                put(f"keys/k/{version}.pem", files[version])
                os.remove(f"keys/k/{version - 1}.pem")
                assert f"version {version} is now active" in daemon.reload()
            until(lambda: seen.count(3) > 5)
        finally:
            stop.set()
    assert [caller.exception() for caller in callers] == [None] * 3
    assert refusal(stub(daemon).Sign, one(key_version=1)).code() == Code.NOT_FOUND


def test_a_version_is_published_before_it_signs():
    keys = {"k/1": FIRST, "k/2": SECOND}
    daemon = serve("[keys.k]\nactive_version = 1", keys=keys)
    client = stub(daemon)
    assert client.Sign(one()).key_version == 1
    assert client.GetPublicKey(pb.GetPublicKeyRequest(key="k", key_version=2)).key_version == 2
    configure("[keys.k]\nactive_version = 2", keys)
    daemon.reload()
    verifier(SECOND)(client.Sign(one()).signature)
    assert daemon.metric("rnsign_key_active_version", key="k") == 2


def test_a_replaced_key_no_longer_signs_after_a_reload():
    daemon = serve()
    put("keys/k.pem", SECOND)
    daemon.reload()
    verifier(SECOND)(stub(daemon).Sign(one()).signature)


def test_a_broken_file_at_reload_changes_nothing_and_is_reported():
    daemon = serve()
    put("keys/new.pem", SECOND)
    put("keys/k.pem", FIRST.read_bytes()[:500])
    assert "k.pem" in daemon.reload()
    assert daemon.metric("rnsign_last_reload_successful") == 0
    verifier(FIRST)(stub(daemon).Sign(one()).signature)
    assert refusal(stub(daemon).Sign, one("new")).code() == Code.NOT_FOUND
    configure("threads = 1")
    assert "need a restart" in daemon.reload()
    assert daemon.metric("rnsign_last_reload_successful") == 1
    verifier(SECOND)(stub(daemon).Sign(one("new")).signature)


def test_encrypted_keys_load_and_exposed_ones_are_named():
    put("secret", "open sesame\r\n")
    put("keys/open.pem", SECOND).chmod(0o644)
    daemon = serve(
        'passphrase_file = "secret"', keys={"k": key_pem(load_key(FIRST), b"open sesame")}
    )
    verifier(FIRST)(stub(daemon).Sign(one()).signature)
    [warning] = [line for line in daemon.log.splitlines() if "others can read" in line]
    assert "open.pem" in warning and "open sesame" not in daemon.log


def test_a_thousand_keys_serve():
    client = stub(serve(keys={f"k{n}": FIRST.read_bytes() for n in range(1000)}))
    assert len(client.ListKeys(pb.ListKeysRequest()).keys) == 1000
    verifier(FIRST)(client.Sign(one("k999")).signature)


def traces_of(key_file):
    """As 64-bit words: any 8 bytes of a secret in either order or as PEM, and its 52-bit digits."""
    key = load_key(key_file)
    numbers, forms, digits = key.private_numbers(), key_pem(key).splitlines()[12:-2], []
    for secret in (numbers.p, numbers.q, numbers.dmp1, numbers.dmq1, numbers.iqmp, numbers.d):
        forms += [
            secret.to_bytes(secret.bit_length() // 8 + 1, order) for order in ("big", "little")
        ]
        digits += [secret >> shift & (2**52 - 1) for shift in range(0, 1000 - 52, 52)]
    windows = [form[at : at + 8] for form in forms for at in range(len(form) - 7)]
    return numpy.array(digits + [int.from_bytes(each, "little") for each in windows], numpy.uint64)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's memory is too large to dump")
@pytest.mark.parametrize(
    "engine", ["auto", "cpu-avx2", "cpu-mulx", "cpu-rns-kawamura", "cpu-portable"]
)
def test_nothing_of_a_key_stays_in_memory(engine):
    if engine != "auto" and not re.search(rf"{engine} +yes", run("rnsign", "engines").out):
        pytest.skip(f"{engine} cannot run here")

    def found(key_file):
        memory = numpy.fromfile("memory", numpy.uint64)
        return len(numpy.intersect1d(memory[memory != 0], traces_of(key_file)))

    def dump():
        put("dump", "")
        until(lambda: not os.path.exists("dump"))

    put("secret", "open sesame")
    keys = {"gone": key_pem(load_key(THIRD)), "k": key_pem(load_key(SECOND), b"open sesame")}
    daemon = serve(
        f'engine = "{engine}"\npassphrase_file = "secret"', keys=keys, program="rnsignd-rigged"
    )
    client = stub(daemon)
    for key in keys:
        client.SignBatch(batch(50, key))
        client.Sign(one(key, priority="PRIORITY_LATENCY"))
    os.remove("keys/gone.pem")
    daemon.reload()
    dump()
    assert found(THIRD) == 0 and found(SECOND) > 0
    put("dump-at-exit", "")
    daemon.stop()
    assert not os.path.exists("dump-at-exit") and found(SECOND) == 0
    assert b"open sesame" not in Path("memory").read_bytes()
