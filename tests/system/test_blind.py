"""Blind signatures (RFC 9474)."""

import base64
import hashlib
import random

import pytest
import rnsign
from programs import DATA, VECTORS, put, run
from service import (
    FIRST,
    LARGE,
    SECOND,
    Code,
    batch,
    configure,
    json_lines,
    one,
    pb,
    refusal,
    serve,
    stub,
    verifier,
)

from pki import load_key

BLIND = '[keys.b]\npurpose = "blind"'
KEYS = {"b": FIRST, "k": SECOND}
# What comes before the modulus in the keys of RFC 9578, appendix A.2.
TOKEN_KEY_START = bytes.fromhex(
    "30820152303d06092a864886f70d01010a3030a00d300b0609608648016503040202a11a301806092a864886f70d01"
    "0108300b0609608648016503040202a2030201300382010f003082010a0282010100"
)
NUMBERS = load_key(FIRST).private_numbers()
N, E = NUMBERS.public_numbers.n, NUMBERS.public_numbers.e


def blind_sign(client, values, key="b"):
    items = [value.to_bytes(256, "big") if isinstance(value, int) else value for value in values]
    return client.BlindSign(pb.BlindSignRequest(key=key, blinded_messages=items))


def encode_pss(message, salt):
    """EMSA-PSS with SHA-384, for 2048 bits."""
    seed = hashlib.sha384(bytes(8) + hashlib.sha384(message).digest() + salt).digest()
    mask = b"".join(hashlib.sha384(seed + n.to_bytes(4, "big")).digest() for n in range(5))[:207]
    block = (int.from_bytes(b"\1" + salt, "big") ^ int.from_bytes(mask, "big")) % 2 ** (8 * 207 - 1)
    return int.from_bytes(block.to_bytes(207, "big") + seed + b"\xbc", "big")


def test_a_message_is_blinded_signed_unblinded_and_verified():
    rng = random.Random(1)
    factors = [rng.randrange(2, N) for _ in range(100)]
    blinded = [
        encode_pss(b"%d" % i, rng.randbytes(48)) * pow(r, E, N) % N for i, r in enumerate(factors)
    ]
    reply = blind_sign(stub(serve('audit_log = "audit"\n' + BLIND, keys=KEYS)), blinded)
    for i, (signature, r) in enumerate(zip(reply.signatures, factors, strict=True)):
        final = int.from_bytes(signature, "big") * pow(r, -1, N) % N
        verifier(FIRST)(final.to_bytes(256, "big"), b"%d" % i, "PS384")
    assert [(line["algorithm"], line["signed"]) for line in json_lines("audit")] == [("blind", 100)]


def test_edge_inputs_are_signed_and_bad_ones_fail_alone():
    good = [0, 1, N - 1, NUMBERS.p, 3 * NUMBERS.q]
    reply = blind_sign(
        stub(serve(BLIND, keys=KEYS)), [N, *good, b"", bytes(255), bytes(257), 2**2048 - 1]
    )
    assert [int.from_bytes(each, "big") for each in reply.signatures[1:6]] == [
        pow(m, NUMBERS.d, N) for m in good
    ]
    assert [len(each) for each in reply.signatures] == [0, *[256] * 5, 0, 0, 0, 0]
    assert [(error.index, error.code) for error in reply.errors] == [
        (i, 3) for i in (0, 6, 7, 8, 9)
    ]


def test_a_key_has_one_purpose():
    daemon = serve(BLIND, keys=KEYS)
    client = stub(daemon)
    for error in (
        refusal(blind_sign, client, [5], "k"),
        refusal(client.Sign, one("b")),
        refusal(client.SignBatch, batch(1, "b")),
    ):
        assert error.code() == Code.PERMISSION_DENIED
    assert "blind" in run("rnsign", "keys", "--server", daemon.address).out
    configure(BLIND + '\n[keys.k]\npurpose = "blind"', KEYS)
    assert "same modulus" in daemon.reload()
    twice = configure(BLIND, KEYS | {"copy/7": FIRST})
    assert "same modulus" in run("rnsignd", "--config", twice, "--check-config", status=1).err


def token_key(*flags, status=0):
    return run("rnsign", "pubkey", "--token-key", *flags, status=status)


@pytest.mark.parametrize("file", [FIRST, DATA / "keys/rsa-pss-oid.pem"])
def test_the_token_key_has_the_bytes_of_rfc_9578(file):
    numbers = load_key(file).public_key().public_numbers()
    expected = TOKEN_KEY_START + numbers.n.to_bytes(256, "big") + bytes.fromhex("0203010001")
    daemon = serve(BLIND, keys={"b": file, "k": SECOND})
    for flags in (["--key", file], ["--server", daemon.address, "--key", "b"]):
        done = token_key(*flags)
        assert (done.out, done.err) == (base64.urlsafe_b64encode(expected).decode() + "\n", "")
    with rnsign.Client(daemon.address) as client:
        assert [client.public_key(name).token_key for name in "bk"] == [expected, b""]
    assert "purpose blind" in token_key("--server", daemon.address, "--key", "k", status=1).err


def test_a_token_key_of_another_size_is_warned_of_and_one_for_another_hash_refused():
    done = token_key("--key", LARGE)
    der = put("token-key", base64.urlsafe_b64decode(done.out))
    text = run("openssl", "pkey", "-pubin", "-inform", "DER", "-in", der, "-text", "-noout").out
    assert "4096 bit" in text and text.count("SHA2-384") == 2 and "Salt Length: 48" in text
    assert "need 2048" in done.err
    options = "-pkeyopt", "rsa_pss_keygen_md:sha256", "-pkeyopt", "rsa_pss_keygen_mgf1_md:sha256"
    run("openssl", "genpkey", "-algorithm", "RSA-PSS", *options, "-out", "key")
    assert "needs PS384" in token_key("--key", "key", status=1).err


@pytest.mark.skipif(not VECTORS.exists(), reason="the published vectors are not in ../shared")
def test_the_published_vectors_are_reproduced():
    cases = [case for case in json_lines(VECTORS / "cases.jsonl") if case["scheme"] == "blind"]
    keys = {case["key"]: VECTORS / f"keys/{case['key']}.pem" for case in cases}
    client = stub(serve("".join(f'keys.{key}.purpose = "blind"\n' for key in keys), keys=keys))
    assert len(cases) == 9
    for case in cases:
        assert (
            blind_sign(client, [bytes.fromhex(case["message"])], case["key"]).signatures[0].hex()
            == case["signature"]
        )
