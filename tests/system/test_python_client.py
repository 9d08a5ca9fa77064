"""The package in client/python, as pip installs it."""

import asyncio
import itertools

import jwt
import pytest
import rnsign
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, utils
from programs import free_address, put
from service import (
    FIRST,
    LARGE,
    MUTUAL_TLS,
    SECOND,
    Authority,
    Code,
    digest_of,
    serve,
    verifier,
    verify_numbers,
)

from pki import NOW, load_key, name_of

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]


def numbers(count):
    return (b"%d" % number for number in range(count))


@pytest.fixture
def daemon():
    return serve('[keys.b]\npurpose = "blind"', keys={"k/1": FIRST, "b": LARGE})


@pytest.fixture
def client(daemon):
    with rnsign.Client(daemon.address) as connected:
        yield connected


def test_one_message_of_any_length_is_signed(client):
    for algorithm in ALGORITHMS:
        verifier(FIRST)(client.sign("k", b"hello", algorithm), algorithm=algorithm)
    for message in (b"", bytes(9 << 20)):
        verifier(FIRST)(client.sign("k", message), message)
    assert client.keys() == [
        rnsign.Key("b", [1], 1, 4096, [], "blind"),
        rnsign.Key("k", [1], 1, 2048, ALGORITHMS, "sign"),
    ]
    one, short = client.blind_sign("b", [(1).to_bytes(512, "big"), b"short"])
    assert one == (1).to_bytes(512, "big") and short.code == Code.INVALID_ARGUMENT


def test_many_are_signed_in_order_under_one_version(daemon, client):
    assert list(client.sign_many("k", [])) == []
    endless = client.sign_many("k", numbers(10**12))
    signatures = [next(endless)]
    put("keys/k/2.pem", SECOND)
    daemon.reload()
    signatures += itertools.islice(endless, 4999)
    endless.close()
    verify_numbers(FIRST, signatures, 5000)


def test_a_buffer_may_be_reused(client):
    def in_one_buffer(items):
        buffer = bytearray()
        for buffer[:] in items:
            yield buffer

    verify_numbers(FIRST, list(client.sign_many("k", in_one_buffer(numbers(9)))), 9)
    digests = in_one_buffer(map(digest_of, range(9)))
    verify_numbers(FIRST, list(client.sign_many("k", digests, prehashed=True)), 9)


def test_errors_name_their_cause(client):
    with pytest.raises(rnsign.Error, match=r"NOT_FOUND.*missing"):
        client.sign_many("missing", [])
    with pytest.raises(ValueError, match="RS256"):
        client.sign("k", b"", "HS256")
    signatures = []
    with pytest.raises(rnsign.Error, match="item 1000: the digest has 1 bytes"):
        signatures.extend(
            client.sign_many("k", [*map(digest_of, range(1000)), b"x"], prehashed=True)
        )
    verify_numbers(FIRST, signatures, 1000)
    with pytest.raises(rnsign.Error) as caught, rnsign.Client(free_address()) as nobody:
        nobody.sign("k", b"")
    assert caught.value.code == Code.UNAVAILABLE


def test_asyncio_works_over_tls_and_within_a_quota():
    Authority().issue("server", "signer.example.org").issue("caller")
    daemon = serve(MUTUAL_TLS + '[callers.c]\ncommon_name = "caller"\nkeys = ["k"]\nquota = 2000')
    tls = rnsign.Tls("ca.crt", "caller.crt", "caller.key", server_name="signer.example.org")

    async def arriving(count):
        for message in numbers(count):
            yield message

    async def main():
        async with rnsign.AsyncClient(daemon.address, tls=tls) as client:
            verify_numbers(
                FIRST, await asyncio.gather(*(client.sign("k", m) for m in numbers(50))), 50
            )
            for messages in (numbers(2500), arriving(2500)):
                verify_numbers(
                    FIRST, [each async for each in client.sign_many("k", messages)], 2500
                )
            assert (await client.public_key("k")).bits == (await client.keys())[0].bits == 2048
            with pytest.raises(rnsign.Error, match="PERMISSION_DENIED"):
                await client.blind_sign("other", [b""])

    asyncio.run(main())


def test_pyjwt_and_cryptography_sign_with_a_remote_key(client):
    key, public = client.private_key("k"), load_key(FIRST).public_key()
    for algorithm in ALGORITHMS:
        assert jwt.decode(jwt.encode({"a": 1}, key, algorithm), public, [algorithm]) == {"a": 1}
    name, pss = name_of("CA"), padding.PSS(padding.MGF1(hashes.SHA256()), padding.PSS.DIGEST_LENGTH)
    for scheme in (None, pss):
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, NOW, NOW)
        certificate = builder.sign(key, hashes.SHA256(), rsa_padding=scheme)
        certificate.verify_directly_issued_by(certificate)
    verifier(FIRST)(
        key.sign(digest_of(5), padding.PKCS1v15(), utils.Prehashed(hashes.SHA256())), b"5"
    )
    for scheme, digest in [
        (pss, hashes.SHA384()),
        (padding.PKCS1v15(), hashes.SHA3_256()),
        (padding.PSS(pss.mgf, 0), hashes.SHA256()),
    ]:
        with pytest.raises(UnsupportedAlgorithm):
            key.sign(b"", scheme, digest)
    with pytest.raises(TypeError):
        key.private_numbers()
