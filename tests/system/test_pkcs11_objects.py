"""The keys and certificates that the PKCS#11 module shows, and their attributes."""

import ctypes
from ctypes import c_ulong
from pathlib import Path

import pytest
from agent import Agent
from agent_wire import QUICK
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptoki import CK, UNAVAILABLE, Attribute, code_of, encode, template
from modules import connect, local_agent
from programs import DATA, put, until
from service import (
    FIRST,
    LARGE,
    MUTUAL_TLS,
    SECOND,
    THIRD,
    Authority,
    configure,
    serve,
    tls_flags,
    verifier,
)

from pki import certificates, load_key

CLASSES = ("PRIVATE_KEY", "PUBLIC_KEY", "CERTIFICATE")


def public_key_info(key):
    return key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)


def big_endian(number):
    return number.to_bytes((number.bit_length() + 7) // 8, "big")


def assert_attributes(session, handle, **values):
    assert {name: session.get(handle, name) for name in values} == {
        name: encode(value) for name, value in values.items()
    }
    assert handle in session.find(**values)


@pytest.fixture
def session():
    """The keys "a" and "b" have certificates from one chain, "c" has a lone one, and "d" none."""
    middle = Authority("middle", Authority("root"))
    keys = {"a": FIRST, "b": SECOND, "c": THIRD, "d": LARGE}
    for name in "abc":
        middle.issue(name, key=load_key(keys[name]))
        chain = (name,) if name == "c" else (name, "middle", "root")
        put(f"keys/{name}.crt", "".join(Path(f"{link}.crt").read_text() for link in chain))
    return connect(local_agent(keys=keys))


@pytest.mark.parametrize("file", ["pkcs1", "modulus-2047", "exponent-3", "rsa4096"])
def test_the_attributes_of_a_key_pair(file):
    file = DATA / f"keys/{file}.pem"
    session, key = connect(local_agent(keys={"k": file})), load_key(file).public_key()
    private, [public] = session.key(), session.find(CLASS="CKO_PUBLIC_KEY")
    assert sorted(session.find()) == sorted([private, public])
    shared = {
        "LABEL": "k",
        "ID": session.get(private, "ID"),
        "KEY_TYPE": "CKK_RSA",
        "MODULUS": big_endian(key.public_numbers().n),
        "MODULUS_BITS": key.key_size,
        "PUBLIC_EXPONENT": big_endian(key.public_numbers().e),
        "PUBLIC_KEY_INFO": public_key_info(key),
        "TOKEN": True,
    } | dict.fromkeys(("PRIVATE", "MODIFIABLE", "COPYABLE", "DESTROYABLE", "DERIVE"), False)
    never = ("EXTRACTABLE", "ALWAYS_AUTHENTICATE", "DECRYPT", "UNWRAP", "SIGN_RECOVER")
    assert_attributes(session, private, **shared, **dict.fromkeys(never, False))
    assert_attributes(session, private, SIGN=True, SENSITIVE=True)
    assert_attributes(session, public, **shared, VERIFY=True, ENCRYPT=False, WRAP=False)
    secrets = ("PRIVATE_EXPONENT", "PRIME_1", "PRIME_2", "EXPONENT_1", "EXPONENT_2", "COEFFICIENT")
    assert {code_of(session.get, private, name) for name in secrets} == {"ATTRIBUTE_SENSITIVE"}
    assert {code_of(session.get, public, name) for name in secrets} == {"ATTRIBUTE_TYPE_INVALID"}
    assert code_of(session.start, public) == "KEY_FUNCTION_NOT_PERMITTED"


def test_certificates_share_their_keys_id_and_each_issuer_is_found_once_by_its_subject(session):
    assert session.labels("CERTIFICATE") == ["a", "b", "c"]
    ids = {name: session.get(session.key(name), "ID") for name in "abcd"}
    assert [len(session.find(ID=ids[name])) for name in "abcd"] == [3, 3, 3, 2]
    for name in ("a", "b", "c", "middle", "root"):
        [certificate] = certificates(f"{name}.crt")
        [handle] = session.find(SUBJECT=certificate.subject.public_bytes())
        number = certificate.serial_number
        serial = number.to_bytes(number.bit_length() // 8 + 1, "big")
        assert_attributes(
            session,
            handle,
            CLASS="CKO_CERTIFICATE",
            LABEL=name if name in ids else f"CN={name}",
            VALUE=certificate.public_bytes(Encoding.DER),
            CERTIFICATE_TYPE="CKC_X_509",
            CERTIFICATE_CATEGORY=1 if name in ids else 2,  # The token's user's, or an authority's.
            SUBJECT=certificate.subject.public_bytes(),
            ISSUER=certificate.issuer.public_bytes(),
            SERIAL_NUMBER=bytes([2, len(serial)]) + serial,
            PUBLIC_KEY_INFO=public_key_info(certificate.public_key()),
            TRUSTED=False,
        )
        keys = session.find(CLASS="CKO_PRIVATE_KEY", ID=session.get(handle, "ID"))
        assert keys == ([session.key(name)] if name in ids else [])
        assert code_of(session.start, handle) == "KEY_HANDLE_INVALID"


def test_every_object_has_a_unique_id(session):
    """PKCS#11 3.0 requires it."""
    handles = session.find()
    assert len({session.get(handle, "UNIQUE_ID") for handle in handles}) == len(handles) == 11


def test_one_key_under_two_names_has_two_ids():
    long = "n" * 240
    session = connect(local_agent(keys={"k": FIRST, long: FIRST}))
    assert session.get(session.key(), "ID") != session.get(session.key(long), "ID")
    verifier(FIRST)(session.sign(session.key(long)))


def test_an_attribute_that_fails_does_not_stop_the_others(session):
    key, room = session.key("a"), bytes([9]) * 300
    for name, size, code in [
        ("PRIME_1", 300, "ATTRIBUTE_SENSITIVE"),
        ("VALUE", 300, "ATTRIBUTE_TYPE_INVALID"),
        ("MODULUS", 255, "BUFFER_TOO_SMALL"),
    ]:
        wanted = template(LABEL=room, **{name: room}, CLASS=room)
        wanted[1].size = size
        assert session.C_GetAttributeValue(key, wanted, 3) == code
        assert [each.size for each in wanted] == [1, UNAVAILABLE, ctypes.sizeof(c_ulong)]
        label, failed, kind = (buffer.raw for buffer in wanted.buffers)
        assert (label, failed) == (b"a" + room[1:], room)
        assert kind.startswith(encode("CKO_PRIVATE_KEY"))
    query = Attribute(CK["CKA_MODULUS"], None, 7)  # Without a buffer, the size means nothing.
    assert session.C_GetAttributeValue(key, query, 1) == "OK" and query.size == 256


def test_a_search_matches_whole_values(session):
    key = session.key("a")
    some = session.get(key, "ID")[:-1]
    for values in ({"LABEL": ""}, {"LABEL": "A"}, {"LABEL": b"a\0"}, {"ID": some}, {"ID": b""}):
        assert session.find(**values) == []
    assert session.find(CLASS="CKO_SECRET_KEY") == session.find(CLASS=b"\3") == []
    assert session.find(LABEL="b", ID=session.get(key, "ID")) == []
    assert session.find(PRIME_1=big_endian(load_key(FIRST).private_numbers().p)) == []
    assert len(session.find(SIGN=True)) == 4


def test_a_session_has_one_search_at_a_time_beside_its_signature(session):
    key, found, count = session.key("a"), (c_ulong * 2)(), c_ulong(9)
    assert session.C_FindObjects(found, 1, count) == "OPERATION_NOT_INITIALIZED"
    assert session.C_FindObjectsFinal() == "OPERATION_NOT_INITIALIZED"
    assert session.C_FindObjectsInit(None, 0) == "OK"
    assert session.C_FindObjectsInit(None, 0) == "OPERATION_ACTIVE"
    assert session.module.open().key("a") == key
    verifier(FIRST)(session.sign(key))
    assert session.C_FindObjects(found, 0, count) == "OK" and count.value == 0
    assert session.C_FindObjects(found, 1, count) == "OK" and count.value == 1
    assert found[0] != 0 and found[1] == 0
    assert session.C_SessionCancel(CK["CKF_FIND_OBJECTS"]) == "OK"
    assert session.C_FindObjects(found, 1, count) == "OPERATION_NOT_INITIALIZED"


def test_a_blind_key_is_absent():
    session = connect(local_agent('[keys.b]\npurpose = "blind"', keys={"b": SECOND, "k": FIRST}))
    assert [session.labels(kind) for kind in CLASSES] == [["k"], ["k"], []]


def grant(keys, public_keys):
    rights = f"keys = {keys}\npublic_keys = {public_keys}"
    return f'{MUTUAL_TLS}[callers.host]\ncommon_name = "host"\n{rights}'


@pytest.fixture
def authority():
    return Authority().issue("server").issue("host")


def test_a_key_that_may_only_be_read_has_no_private_object(authority):
    authority.issue("read", key=load_key(SECOND))
    put("keys/read.crt", Path("read.crt"))
    keys = {"k": FIRST, "read": SECOND, "hidden": THIRD}
    daemon = serve(grant(["k"], ["read"]), *QUICK, keys=keys)
    session = connect(Agent("--server", daemon.address, *tls_flags("host")))
    assert [session.labels(kind) for kind in CLASSES] == [["k"], ["k", "read"], ["read"]]


def test_a_key_is_found_by_its_id_once_its_grant_is_back(authority):
    daemon = serve(grant(["k"], ["k"]), *QUICK)
    session = connect(Agent("--server", daemon.address, *tls_flags("host")))
    key = session.key()
    by_id = {"CLASS": "CKO_PRIVATE_KEY", "ID": session.get(key, "ID")}
    configure(grant(["other"], ["k"]))
    daemon.reload()
    until(lambda: session.labels("PRIVATE_KEY") == [])
    assert code_of(session.sign, key) == "FUNCTION_REJECTED"
    configure(grant(["k"], ["k"]))
    daemon.reload()
    verifier(FIRST)(session.sign(key))
    assert until(lambda: session.find(**by_id), seconds=10) == [key]
