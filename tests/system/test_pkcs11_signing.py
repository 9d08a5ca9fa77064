"""The PKCS#11 module's eight mechanisms, and what it refuses to sign."""

import ctypes
import hashlib
import os
import random
from ctypes import c_ulong

import pytest
from agent import Agent
from agent_wire import QUICK
from cryptoki import CK, MechanismInfo, code_of, encode, mechanism, pss
from modules import connect, local_agent
from programs import DATA
from service import FIRST, LARGE, THIRD, serve, verifier

HASHES = ("SHA256", "SHA384", "SHA512")
MECHANISMS = [
    f"{start}RSA_PKCS{end}"
    for start in ("", "SHA256_", "SHA384_", "SHA512_")
    for end in ("", "_PSS")
]
# What comes before a digest in a DigestInfo (RFC 8017, section 9.2).
PREFIXES = {
    "SHA1": "3021300906052b0e03021a05000414",
    "SHA224": "302d300d06096086480165030402040500041c",
    "SHA256": "3031300d060960864801650304020105000420",
    "SHA384": "3041300d060960864801650304020205000430",
    "SHA512": "3051300d060960864801650304020305000440",
}
verify = verifier(FIRST)


def digest_info(name, message=b"hello"):
    return bytes.fromhex(PREFIXES[name]) + hashlib.new(name, message).digest()


def ways(name, message):
    """Each algorithm, mechanism and input that sign the message with that hash."""
    rs, ps = f"RS{name[3:]}", f"PS{name[3:]}"
    yield rs, mechanism(f"{name}_RSA_PKCS"), message
    yield ps, mechanism(f"{name}_RSA_PKCS_PSS", pss(name)), message
    yield rs, mechanism("RSA_PKCS"), digest_info(name, message)
    yield ps, mechanism("RSA_PKCS_PSS", pss(name)), hashlib.new(name, message).digest()


def sign_in_parts(session, key, data, how, rng):
    session.start(key, how)
    cuts = sorted(rng.choices(range(len(data) + 1), k=4))
    for first, last in zip([0, *cuts], [*cuts, len(data)], strict=True):
        session.add(data[first:last])
    return session.finish()


def allowed(session, key):
    value = session.get(key, "ALLOWED_MECHANISMS")
    numbers = memoryview(value).cast("L").tolist()
    assert len(set(numbers)) == len(numbers)
    return set(numbers)


def numbers_of(names):
    return {CK[f"CKM_{name}"] for name in names}


@pytest.fixture
def agent():
    return local_agent()


@pytest.fixture
def session(agent):
    return connect(agent)


def test_the_token_and_the_key_list_the_eight_mechanisms(session):
    listed, info = (c_ulong * 11)(), MechanismInfo()
    assert session.module.C_GetMechanismList(0, listed, c_ulong(11)) == "OK"
    assert set(listed) == numbers_of([*MECHANISMS, *HASHES])
    assert allowed(session, session.key()) == numbers_of(MECHANISMS)
    for number in numbers_of(MECHANISMS):
        assert session.module.C_GetMechanismInfo(0, number, info) == "OK"
        assert info.flags == CK["CKF_SIGN"] and info.least_bits <= 1024 and info.most_bits == 8192
    assert session.module.C_GetMechanismInfo(0, CK["CKM_RSA_X_509"], info) == "MECHANISM_INVALID"


def test_every_mechanism_with_every_size_of_key_through_a_server():
    keys = {"2048": FIRST, "3072": THIRD, "4096": LARGE}
    keys |= {name: DATA / f"keys/{name}.pem" for name in ("modulus-2047", "exponent-3")}
    session, rng = (
        connect(Agent("--server", serve("", *QUICK, keys=keys).address)),
        random.Random(1),
    )
    for label, file in keys.items():
        key, check, message = session.key(label), verifier(file), rng.randbytes(200)
        for name in HASHES:
            for algorithm, how, data in ways(name, message):
                check(session.sign(key, data, how), message, algorithm)
                check(sign_in_parts(session, key, data, how, rng), message, algorithm)


@pytest.mark.parametrize("name", HASHES)
def test_messages_that_end_near_the_edge_of_a_block(session, name):
    key, rng = session.key(), random.Random(2)
    for size in (0, 1, 55, 56, 63, 64, 65, 111, 112, 119, 120, 127, 128, 129, 1025, 2**20 + 1):
        message = rng.randbytes(size)
        for algorithm, how, data in list(ways(name, message))[:2]:
            verify(session.sign(key, data, how), message, algorithm)
            verify(sign_in_parts(session, key, data, how, rng), message, algorithm)


def test_an_empty_message_may_be_null_or_have_no_parts(session):
    key, signature = session.key(), ctypes.create_string_buffer(256)
    session.start(key)
    assert session.C_Sign(None, 0, signature, c_ulong(256)) == "OK"
    verify(signature.raw, b"")
    session.start(key)
    verify(session.finish(), b"")


def test_a_signature_that_starts_with_zero_keeps_its_length(session):
    key = session.key()
    messages = (b"%d" % number for number in range(5000))
    message = next(each for each in messages if session.sign(key, each)[0] == 0)
    verify(session.sign(key, message), message)


def test_a_weak_key_is_not_offered_a_salt_that_it_has_no_room_for():
    weak = DATA / "keys/rsa1024.pem"
    session = connect(Agent("--key", weak, "--allow-weak-keys", *QUICK))
    [key] = session.find(CLASS="CKO_PRIVATE_KEY")
    assert allowed(session, key) == numbers_of(set(MECHANISMS) - {"SHA512_RSA_PKCS_PSS"})
    how = mechanism("SHA384_RSA_PKCS_PSS", pss("SHA384"))
    verifier(weak)(session.sign(key, how=how), algorithm="PS384")
    assert (
        code_of(session.start, key, mechanism("RSA_PKCS_PSS", pss("SHA512"))) == "MECHANISM_INVALID"
    )


@pytest.mark.parametrize("in_parts", [False, True])
def test_asking_for_the_size_leaves_the_operation_as_it_was(session, in_parts):
    session.start(session.key())
    if in_parts:
        session.add(b"hello")
    call, data = (session.C_SignFinal, ()) if in_parts else (session.C_Sign, (b"hello", 5))
    room = ctypes.create_string_buffer(257)
    for buffer, size, code in [
        (None, 999, "OK"),
        (room, 0, "BUFFER_TOO_SMALL"),
        (room, 255, "BUFFER_TOO_SMALL"),
        (None, 0, "OK"),
    ]:
        size = c_ulong(size)
        assert (call(*data, buffer, size), size.value, room.raw) == (code, 256, bytes(257))
    assert call(*data, room, size) == "OK" and room.raw[256] == 0
    verify(room.raw[:256])
    assert call(*data, room, size) == "OPERATION_NOT_INITIALIZED"


def test_an_error_or_a_cancellation_ends_the_operation(session):
    key, room = session.key(), ctypes.create_string_buffer(256)
    for call, arguments, code in [
        (session.C_Sign, (None, 5, room, c_ulong(256)), "ARGUMENTS_BAD"),
        (session.C_Sign, (b"hello", 5, room, None), "ARGUMENTS_BAD"),
        (session.C_SignUpdate, (None, 5), "ARGUMENTS_BAD"),
        (session.C_SignFinal, (room, None), "ARGUMENTS_BAD"),
        (session.C_SignInit, (None, 0), "OK"),
        (session.C_SessionCancel, (CK["CKF_SIGN"],), "OK"),
    ]:
        session.start(key)
        assert call(*arguments) == code
        assert code_of(session.add, b"") == code_of(session.finish) == "OPERATION_NOT_INITIALIZED"
    session.start(key)
    session.add(b"hel")
    assert code_of(session.finish, b"lo") == "OPERATION_ACTIVE"  # C_Sign cannot follow parts.
    assert code_of(session.finish) == "OPERATION_NOT_INITIALIZED"
    verify(session.sign(key))


def test_an_operation_is_not_disturbed_by_a_second_start_or_another_session(session):
    key, other = session.key(), session.module.open()
    session.start(key)
    session.add(b"hel")
    assert code_of(session.start, key, mechanism("SHA512_RSA_PKCS")) == "OPERATION_ACTIVE"
    assert session.C_SessionCancel(CK["CKF_FIND_OBJECTS"]) == "OK"
    verify(other.sign(key, b"other"), b"other")
    assert other.C_CloseSession() == "OK"
    session.add(b"lo")
    verify(session.finish())


def assert_logged(agent, reason):
    agent.patience = 10
    assert f"process {os.getpid()} of user {os.getuid()}" in agent.expect(f".*'k'.*{reason}")[0]


@pytest.mark.parametrize(
    ("name", "parameter", "reason"),
    [
        ("SHA1_RSA_PKCS", None, "SHA-1"),
        ("SHA224_RSA_PKCS", None, "SHA-224"),
        ("RSA_X_509", None, "raw RSA"),
        ("ECDSA", None, "mechanism 0x1041"),
        ("RSA_PKCS_PSS", pss("SHA_1", "SHA1", 20), "SHA-1"),
        ("SHA256_RSA_PKCS_PSS", pss("SHA384"), "PSS parameters name SHA-384"),
        ("SHA256_RSA_PKCS_PSS", pss(mask="SHA1"), "mask"),
        ("RSA_PKCS_PSS", pss(salt=222), "salt of 222 bytes"),
        ("RSA_PKCS_PSS", pss(salt=0), "salt of 0 bytes"),
        ("RSA_PKCS_PSS", pss(salt=2**32 + 32), "salt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mechanism_that_is_refused(agent, session, name, parameter, reason):
    key = session.key()
    code = "MECHANISM_PARAM_INVALID" if parameter else "MECHANISM_INVALID"
    assert code_of(session.start, key, mechanism(name, parameter)) == code
    verify(session.sign(key))
    assert_logged(agent, reason)


def test_parameters_of_the_wrong_size(session):
    key, null = session.key(), mechanism("RSA_PKCS_PSS", pss())
    null.parameter = None
    wrong = [mechanism("RSA_PKCS_PSS", each) for each in (None, pss()[:-1], pss() + encode(0))]
    for how in (*wrong, null, mechanism("SHA256_RSA_PKCS", pss())):
        assert code_of(session.start, key, how) == "MECHANISM_PARAM_INVALID"


@pytest.mark.parametrize(
    ("parameter", "data", "code", "reason"),
    [
        (None, digest_info("SHA1"), "DATA_INVALID", "SHA-1"),
        (None, digest_info("SHA224"), "DATA_INVALID", "not a DigestInfo"),
        (None, digest_info("SHA256")[19:], "DATA_INVALID", "32 bytes"),
        (None, digest_info("SHA512") + b"\0", "DATA_INVALID", "84 bytes"),
        (None, digest_info("SHA384")[:51], "DATA_INVALID", "51 bytes"),
        (None, bytes(245), "DATA_INVALID", "245 bytes"),
        (None, bytes(246), "DATA_LEN_RANGE", "246 bytes"),
        (pss(), bytes(48), "DATA_LEN_RANGE", "48 bytes"),
        (pss(), b"", "DATA_LEN_RANGE", "0 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_data_that_is_refused(agent, session, parameter, data, code, reason):
    key, how = session.key(), mechanism("RSA_PKCS_PSS" if parameter else "RSA_PKCS", parameter)
    assert code_of(session.sign, key, data, how) == code
    verify(session.sign(key))
    assert_logged(agent, reason)


def test_decryption_is_refused(agent, session):
    assert session.C_DecryptInit(mechanism("RSA_PKCS"), session.key()) == "FUNCTION_NOT_SUPPORTED"
    assert_logged(agent, "decrypt")


def test_a_keys_policy_holds_for_every_mechanism():
    agent = Agent("--server", serve('[keys.k]\nalgorithms = ["RS256", "PS384"]', *QUICK).address)
    session = connect(agent)
    key = session.key()
    mechanisms = ("RSA_PKCS", "SHA256_RSA_PKCS", "RSA_PKCS_PSS", "SHA384_RSA_PKCS_PSS")
    assert allowed(session, key) == numbers_of(mechanisms)
    for name in HASHES:
        for algorithm, how, data in ways(name, b"hello"):
            if algorithm in ("RS256", "PS384"):
                verify(session.sign(key, data, how), algorithm=algorithm)
            elif how.type == CK["CKM_RSA_PKCS"]:  # Its hash is not known until the data comes.
                assert code_of(session.sign, key, data, how) == "FUNCTION_REJECTED"
            else:
                assert code_of(session.start, key, how) == "MECHANISM_INVALID"
    assert_logged(agent, "limited to RS256 and PS384")
    assert_logged(agent, "(SHA256_RSA_PKCS_PSS|PS256|SHA-256).*not among the key's algorithms")
