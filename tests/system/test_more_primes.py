"""Keys with more than two primes, from keygen to a signature that OpenSSL accepts."""

import json
import re
from pathlib import Path

import pytest
from programs import Daemon, put, run


def openssl_signature(key: str) -> bytes:
    return run("openssl", "dgst", "-sha256", "-sign", key, "message").stdout


@pytest.mark.parametrize(("bits", "primes"), [(2048, 3), (3072, 3), (4096, 4), (2056, 3)])
def test_keygen_makes_a_key_that_every_fast_engine_signs_with(bits, primes):
    assert run("rnsign", "keygen", "--bits", bits, "--primes", primes, "k.pem").err == ""
    text = run("openssl", "pkey", "-in", "k.pem", "-check", "-text", "-noout").out
    assert f"({bits} bit, {primes} primes)" in text

    put("message", "hello")
    engines = json.loads(run("rnsign", "engines", "--json").out)
    fast = re.compile("cpu-(ifma|avx2|mulx)")
    names = [each["name"] for each in engines if each["available"] and fast.match(each["name"])]
    for engine in ["auto", *names]:
        assert run("rnsign", "sign", "--key", "k.pem", "--engine", engine, "message").err == ""
        assert Path("message.sig").read_bytes() == openssl_signature("k.pem")
        Path("message.sig").unlink()


def test_the_server_logs_how_many_primes_a_key_has():
    Path("keys").mkdir()
    run("rnsign", "keygen", "--primes", "3", "keys/k.pem")
    Daemon("--keys", "keys").expect("loaded key 'k' version 1, 2048 bits, 3 primes")


def test_keygen_names_the_sizes_that_it_makes():
    done = run("rnsign", "keygen", "--bits", "1023", "--allow-weak-keys", "k.pem", status=1)
    assert "a multiple of 8 from 1024 to 8192" in done.err


def test_keygen_makes_two_primes_unless_asked():
    run("rnsign", "keygen", "k.pem")
    assert "2 primes" in run("openssl", "pkey", "-in", "k.pem", "-text", "-noout").out


@pytest.mark.parametrize(("bits", "primes"), [(2048, 4), (4088, 4), (4096, 5), (8184, 5)])
def test_keygen_allows_no_more_primes_than_openssl(bits, primes):
    done = run("rnsign", "keygen", "--bits", bits, "--primes", primes, "k.pem", status=1)
    assert f"from 2 to {primes - 1} primes, not {primes}" in done.err
    assert not Path("k.pem").exists()
    options = ("-pkeyopt", f"rsa_keygen_bits:{bits}", "-pkeyopt", f"rsa_keygen_primes:{primes}")
    run("openssl", "genpkey", "-algorithm", "RSA", *options, status=1)


@pytest.mark.parametrize("primes", ["0", "1", "6", "-3", "three"])
def test_keygen_refuses_what_is_no_number_of_primes(primes):
    assert "--primes" in run("rnsign", "keygen", "--primes", primes, "k.pem", status=2).err
