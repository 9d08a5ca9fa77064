"""Google's own client library, unchanged."""

import hashlib

import pytest
from cryptography.hazmat.primitives import serialization
from folders import retire
from google.api_core import exceptions
from google.cloud import kms
from google.cloud.kms_v1.services.key_management_service import transports
from programs import DATA, run
from service import (
    FIRST,
    LARGE,
    MUTUAL_TLS,
    SECOND,
    THIRD,
    Authority,
    channel,
    configure,
    json_lines,
    serve,
    verifier,
)

from pki import PEM, load_key

RING = "projects/p/locations/global/keyRings/r"
DIGEST = hashlib.sha256(b"hello").digest()
KEYS = {f"k/{n}": FIRST for n in range(1, 13)} | {
    "pss": THIRD,
    "large": LARGE,
    "odd": FIRST,
    "blind": SECOND,
}
POLICIES = """
audit_log = "audit"
[keys]
pss.algorithms = ["PS256", "RS256"]
large.algorithms = ["RS512"]
odd.algorithms = ["RS384"]
blind.purpose = "blind"
"""


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def connect(daemon, caller=None):
    transport = transports.KeyManagementServiceGrpcTransport(
        channel=channel(daemon.address, caller)
    )
    return kms.KeyManagementServiceClient(transport=transport)


def version(key, number=1):
    return f"{RING}/cryptoKeys/{key}/cryptoKeyVersions/{number}"


@pytest.fixture
def client():
    return connect(serve(POLICIES, keys=KEYS))


def test_digests_and_data_are_signed_with_checksums(client):
    reply = client.asymmetric_sign(
        {"name": version("k", 3), "digest": {"sha256": DIGEST}, "digest_crc32c": crc32c(DIGEST)}
    )
    verifier(FIRST)(reply.signature)
    assert (reply.name, reply.signature_crc32c) == (version("k", 3), crc32c(reply.signature))
    assert reply.verified_digest_crc32c and not reply.verified_data_crc32c
    assert reply.protection_level == kms.ProtectionLevel.SOFTWARE

    reply = client.asymmetric_sign(
        {"name": version("pss"), "data": b"hello", "data_crc32c": crc32c(b"hello")}
    )
    verifier(THIRD)(reply.signature, algorithm="PS256")
    assert reply.verified_data_crc32c and not reply.verified_digest_crc32c

    reply = client.asymmetric_sign(
        name=version("large"), digest=kms.Digest(sha512=hashlib.sha512(b"hello").digest())
    )
    verifier(LARGE)(reply.signature, algorithm="RS512")
    assert [(line["method"], line["key"], line["version"]) for line in json_lines("audit")] == [
        ("kms.AsymmetricSign", *key) for key in [("k", 3), ("pss", 1), ("large", 1)]
    ]


@pytest.mark.parametrize("form", ["PUBLIC_KEY_FORMAT_UNSPECIFIED", "PEM", "DER"])
def test_public_keys_come_in_each_format(client, form):
    reply = client.get_public_key({"name": version("pss"), "public_key_format": form})
    encoding = serialization.Encoding.DER if form == "DER" else PEM
    expected = (
        load_key(THIRD)
        .public_key()
        .public_bytes(encoding, serialization.PublicFormat.SubjectPublicKeyInfo)
    )
    assert (reply.name, reply.algorithm.name) == (version("pss"), "RSA_SIGN_PSS_3072_SHA256")
    if form != "DER":
        assert (reply.pem.encode(), reply.pem_crc32c) == (expected, crc32c(expected))
    if form in ("PEM", "DER"):
        assert (reply.public_key.data, reply.public_key.crc32c_checksum) == (
            expected,
            crc32c(expected),
        )


def test_a_key_that_is_marked_for_pss_comes_without_the_mark():
    file = DATA / "keys/rsa-pss-oid.pem"
    daemon = serve(keys={"k": file})
    client, plain = connect(daemon), load_key(file).public_key().public_numbers().public_key()
    for form, encoding in (("PEM", PEM), ("DER", serialization.Encoding.DER)):
        reply = client.get_public_key({"name": version("k"), "public_key_format": form})
        assert reply.algorithm.name == "RSA_SIGN_PSS_2048_SHA256"
        assert reply.public_key.data == plain.public_bytes(
            encoding, serialization.PublicFormat.SubjectPublicKeyInfo
        )
    native = run("rnsign", "pubkey", "--server", daemon.address, "--key", "k").stdout
    assert "rsassaPss" in run("openssl", "asn1parse", stdin=native).out


def test_the_newest_enabled_version_is_the_active_one():
    keys = {"k/1": THIRD, "k/2": FIRST, "k/10": SECOND}
    daemon = serve("keys.k.active_version = 2", keys=keys)
    client = connect(daemon)

    def listed(state):  # As sigstore asks.
        request = {"parent": f"{RING}/cryptoKeys/k", "filter": state, "order_by": "name desc"}
        return [each.name for each in client.list_crypto_key_versions(request)]

    assert listed("state=ENABLED") == [version("k", 2), version("k", 1)]
    staged = version("k", 10)
    assert listed("state=DISABLED") == [staged]
    assert client.get_crypto_key_version(name=staged).state.name == "DISABLED"
    # Whoever names it can still publish it, and try it.
    assert "PUBLIC KEY" in client.get_public_key(name=staged).pem
    verifier(SECOND)(client.asymmetric_sign({"name": staged, "data": b"hello"}).signature)
    configure("keys.k.active_version = 10", {})
    daemon.reload()
    assert listed("state=ENABLED")[0] == staged
    retire(1)
    daemon.reload()
    assert listed("state=DESTROYED") == [version("k", 1)]
    assert "PUBLIC KEY" in client.get_public_key(name=version("k", 1)).pem
    with pytest.raises(exceptions.FailedPrecondition):
        client.asymmetric_sign({"name": version("k", 1), "data": b"hello"})


def test_a_star_in_a_filter_stands_for_any_text(client):
    everything = ["blind", "k", "large", "odd", "pss"]
    for text, expected in {
        "name:*": everything,
        'name : "*"': everything,
        "NOT name:*": [],
        "purpose:*": everything[1:],
        "name:* AND -version_template.algorithm:*": ["blind", "odd"],
        "name:cryptoKeys/L*e": ["large"],
        "name:*odd*": ["odd"],
        'name="*/k"': ["k"],
        f"name={RING}/cryptoKeys/*d": ["blind", "odd"],
        "name!=*s": everything[:-1],
        "name=odd*": [],
    }.items():
        found = client.list_crypto_keys({"parent": RING, "filter": text})
        assert [key.name.rpartition("/")[2] for key in found] == expected, text
    versions = {"parent": f"{RING}/cryptoKeys/k", "filter": "name:*"}
    assert client.list_crypto_key_versions(versions).total_size == 12


def test_keys_and_versions_are_described(client):
    key = client.get_crypto_key(name=f"{RING}/cryptoKeys/large")
    assert (key.purpose.name, key.version_template.algorithm.name) == (
        "ASYMMETRIC_SIGN",
        "RSA_SIGN_PKCS1_4096_SHA512",
    )
    found = client.get_crypto_key_version(name=version("k", 12))
    assert (found.name, found.state.name, found.algorithm.name) == (
        version("k", 12),
        "ENABLED",
        "RSA_SIGN_PKCS1_2048_SHA256",
    )
    assert found.create_time.year > 2020 and key.create_time.year > 2020


def test_lists_page_filter_and_sort(client):
    def names(items):
        return [item.name.rpartition("/")[2] for item in items]

    pages = list(client.list_crypto_keys({"parent": RING, "page_size": 2}).pages)
    assert [names(page.crypto_keys) for page in pages] == [
        ["blind", "k"],
        ["large", "odd"],
        ["pss"],
    ]
    assert {page.total_size for page in pages} == {5}
    wanted = "purpose=ASYMMETRIC_SIGN AND NOT name:cryptoKeys/k"
    assert names(client.list_crypto_keys({"parent": RING, "filter": wanted})) == [
        "large",
        "odd",
        "pss",
    ]
    newest_first = {"parent": f"{RING}/cryptoKeys/k", "order_by": "name desc", "page_size": 5}
    versions = client.list_crypto_key_versions(newest_first | {"filter": "state=ENABLED"})
    assert names(versions) == [str(n) for n in range(12, 0, -1)]
    assert names(client.list_crypto_key_versions(newest_first | {"filter": "state=DISABLED"})) == []


def test_each_mistake_gets_its_error(client):
    good = {"name": version("k"), "digest": {"sha256": DIGEST}}
    for change, error in [
        ({"digest": None}, exceptions.InvalidArgument),
        ({"data": b"both"}, exceptions.InvalidArgument),
        ({"digest": {"sha512": DIGEST * 2}}, exceptions.InvalidArgument),
        ({"digest": {"sha256": DIGEST[1:]}}, exceptions.InvalidArgument),
        ({"digest_crc32c": 0}, exceptions.InvalidArgument),
        ({"digest": None, "data": b"hello", "data_crc32c": 1}, exceptions.InvalidArgument),
        ({"name": f"{RING}/cryptoKeys/k"}, exceptions.InvalidArgument),
        ({"name": version("k", 0)}, exceptions.InvalidArgument),
        ({"name": version("k", 13)}, exceptions.NotFound),
        ({"name": version("missing")}, exceptions.NotFound),
        ({"name": version("blind")}, exceptions.FailedPrecondition),
        ({"name": version("odd")}, exceptions.FailedPrecondition),
    ]:
        with pytest.raises(error):
            client.asymmetric_sign(good | change)
    for change in [
        {"filter": "colour=red"},
        {"order_by": "size"},
        {"page_token": "made up"},
        {"page_size": -1},
        {"parent": "r"},
    ]:
        with pytest.raises(exceptions.InvalidArgument):
            client.list_crypto_keys({"parent": RING} | change)


def test_grants_and_quotas_apply():
    Authority().issue("server").issue("caller")
    grant = '[callers.c]\ncommon_name = "caller"\nkeys = ["k"]\nquota = 1'
    client = connect(serve(MUTUAL_TLS + grant, keys={"k": FIRST, "other": SECOND}), "caller")
    assert [key.name for key in client.list_crypto_keys(parent=RING)] == [f"{RING}/cryptoKeys/k"]
    messages = set()
    for key in ("other", "missing"):
        for call, request in [
            (client.asymmetric_sign, {"name": version(key), "digest": {"sha512": b"wrong"}}),
            (client.get_public_key, {"name": version(key)}),
            (client.get_crypto_key_version, {"name": version(key)}),
            (client.get_crypto_key, {"name": f"{RING}/cryptoKeys/{key}"}),
            (client.list_crypto_key_versions, {"parent": f"{RING}/cryptoKeys/{key}"}),
        ]:
            with pytest.raises(exceptions.PermissionDenied) as caught:
                call(request)
            messages.add(caught.value.message)
    assert len(messages) == 1
    with pytest.raises(exceptions.ResourceExhausted):
        for _ in range(100):
            client.asymmetric_sign({"name": version("k"), "data": b"hello"})


def test_a_grant_of_public_keys_does_not_sign():
    Authority().issue("server").issue("caller")
    grant = '[callers.c]\ncommon_name = "caller"\npublic_keys = ["k"]'
    client = connect(serve(MUTUAL_TLS + grant), "caller")
    assert "PUBLIC KEY" in client.get_public_key(name=version("k")).pem
    with pytest.raises(exceptions.PermissionDenied):
        client.asymmetric_sign({"name": version("k"), "data": b"hello"})
