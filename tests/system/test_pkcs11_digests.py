"""The PKCS#11 module's calls that hash."""

import ctypes
import hashlib
import random
from ctypes import c_ulong

import pytest
from cryptoki import CK, MechanismInfo, mechanism
from modules import connect, local_agent
from service import FIRST, verifier


@pytest.fixture
def session():
    return connect(local_agent())


@pytest.mark.parametrize("name", ["SHA256", "SHA384", "SHA512"])
def test_a_digest_of_a_whole_message_or_of_its_parts(session, name):
    info, rng = MechanismInfo(), random.Random(6)
    assert session.module.C_GetMechanismInfo(0, CK[f"CKM_{name}"], info) == "OK"
    assert info.flags == CK["CKF_DIGEST"]
    for length in range(260):
        message, cut = rng.randbytes(length), rng.randint(0, length)
        whole, parts, size = (ctypes.c_char * 65)(), (ctypes.c_char * 65)(), c_ulong(65)
        codes = {
            session.C_DigestInit(mechanism(name)),
            session.C_Digest(message, length, whole, size),
            session.C_DigestInit(mechanism(name)),
            session.C_DigestUpdate(message, cut),
            session.C_DigestUpdate(message[cut:], length - cut),
            session.C_DigestFinal(parts, size),
        }
        expected = hashlib.new(name, message).digest()
        assert codes == {"OK"} and size.value == len(expected)
        assert whole.raw == parts.raw == expected.ljust(65, b"\0")


def test_a_digest_outlasts_size_queries_and_a_signature_in_its_session(session):
    digest, size = (ctypes.c_char * 32)(), c_ulong(31)
    assert session.C_DigestInit(mechanism("SHA256")) == session.C_DigestUpdate(b"abc", 3) == "OK"
    assert session.C_DigestInit(mechanism("SHA512")) == "OPERATION_ACTIVE"
    assert session.C_DigestFinal(digest, size) == "BUFFER_TOO_SMALL" and size.value == 32
    assert session.C_DigestFinal(None, size) == session.C_SessionCancel(CK["CKF_SIGN"]) == "OK"
    verifier(FIRST)(session.sign(session.key()))
    assert session.C_DigestFinal(digest, size) == "OK"
    assert digest.raw == hashlib.sha256(b"abc").digest()


def test_an_error_or_a_cancellation_ends_a_digest(session):
    assert session.C_DigestInit(mechanism("SHA_1")) == "MECHANISM_INVALID"
    assert session.C_DigestInit(mechanism("SHA256", b"x")) == "MECHANISM_PARAM_INVALID"
    for call, arguments, code in [
        (session.C_Digest, (None, 1, None, c_ulong()), "ARGUMENTS_BAD"),
        (session.C_DigestUpdate, (None, 1), "ARGUMENTS_BAD"),
        (session.C_DigestFinal, (None, None), "ARGUMENTS_BAD"),
        (session.C_DigestInit, (None,), "OK"),
        (session.C_SessionCancel, (CK["CKF_DIGEST"],), "OK"),
    ]:
        assert session.C_DigestInit(mechanism("SHA256")) == "OK"
        assert call(*arguments) == code
        assert session.C_DigestUpdate(b"", 0) == "OPERATION_NOT_INITIALIZED"


@pytest.mark.parametrize("name", ["SHA256", "SHA384", "SHA512"])
def test_a_digest_in_progress_can_be_copied_to_another_session(session, name):
    other, size = session.module.open(), c_ulong()
    assert session.C_GetOperationState(None, size) == "OPERATION_NOT_INITIALIZED"
    assert session.C_DigestInit(mechanism(name)) == session.C_DigestUpdate(b"a" * 200, 200) == "OK"
    assert session.C_GetOperationState(None, size) == "OK"
    state = (ctypes.c_char * size.value)()
    assert session.C_GetOperationState(state, size) == "OK"
    stranger = connect(local_agent("", socket="other.sock"))
    assert stranger.C_DigestInit(mechanism(name)) == "OK"
    assert stranger.C_GetOperationState(None, size) == "OK"
    assert stranger.C_SetOperationState(state, len(state), 0, 0) == "SAVED_STATE_INVALID"
    for spoiled in (state.raw[:-1], bytes(len(state)), state.raw[1:] + b"x"):
        assert other.C_SetOperationState(spoiled, len(spoiled), 0, 0) == "SAVED_STATE_INVALID"
    assert other.C_SetOperationState(state, len(state), 1, 0) == "KEY_NOT_NEEDED"
    assert other.C_SetOperationState(state, len(state), 0, 0) == "OK"
    for each, rest in ((session, b"b"), (other, b"c")):
        digest, size.value = (ctypes.c_char * 64)(), 64
        assert each.C_DigestUpdate(rest, 1) == each.C_DigestFinal(digest, size) == "OK"
        assert digest.raw[: size.value] == hashlib.new(name, b"a" * 200 + rest).digest()
    session.start(session.key())
    assert session.C_GetOperationState(None, size) == "STATE_UNSAVEABLE"
