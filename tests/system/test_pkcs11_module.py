"""The PKCS#11 module as a file, its tables of calls, and the standard's codes for misuse."""

import ctypes
import re
from ctypes import POINTER, c_ulong, c_void_p
from pathlib import Path

import cryptoki
import pytest
from agent import MODULE
from cryptoki import CALLS, CK, Functions, Interface, Version, code_of, mechanism, template
from modules import connect, load, local_agent
from programs import run
from service import FIRST, verifier

SERIAL = CK["CKF_SERIAL_SESSION"]
NULLS = (None,) * 9  # No call has more parameters.
BEFORE_INITIALIZING = {"C_Initialize", "C_GetFunctionList", "C_GetInterfaceList", "C_GetInterface"}
OF_A_SLOT = {"C_GetSlotInfo", "C_GetTokenInfo", "C_GetMechanismList", "C_GetMechanismInfo"}
OF_A_SLOT |= {"C_InitToken", "C_OpenSession", "C_CloseAllSessions"}
OF_THE_MODULE = {"C_Finalize", "C_GetInfo", "C_GetSlotList", "C_WaitForSlotEvent"}
OF_A_SESSION = set(CALLS) - BEFORE_INITIALIZING - OF_A_SLOT - OF_THE_MODULE
SERVED = (
    "Session|Log|Find|GetAttr|GetObject|Copy|GenerateRandom|OperationState"
    "|_(Sign|Digest)(Init|Update|Final)?$"
)


@pytest.fixture
def session():
    return connect(local_agent())


def symbols(which):
    return {
        line.split()[-1].split("@")[0] for line in run("nm", "-D", which, MODULE).out.splitlines()
    }


def test_it_is_small_and_needs_only_the_c_library():
    assert MODULE.stat().st_size < 300_000
    headers = run("readelf", "--wide", "--dynamic", "--segments", MODULE).out
    assert re.findall(r"NEEDED.*\[(.*)\]", headers) == ["libc.so.6"]
    assert re.search(r"GNU_STACK.* RW  ", headers) and "TEXTREL" not in headers


def test_it_exports_only_the_standards_calls():
    exported = symbols("--defined-only")
    assert BEFORE_INITIALIZING <= exported <= set(CALLS)


def test_it_imports_nothing_that_ends_its_host_prints_or_starts_a_thread():
    unwanted = (
        "exit|abort|assert|raise|kill|terminate|throw|_Unwind|^_Z|printf|puts|putc|perror|syslog"
        "|write|^std(out|err)|^v?(err|warn)|pthread_create|thrd_create|clone|^v?fork|spawn|system"
        "|^sig|alarm|timer|dlopen|setenv|setlocale"
    )
    imported = symbols("--undefined-only")
    assert "connect" in imported
    assert [name for name in imported if re.search(unwanted, name)] == []


def test_each_table_has_every_call_in_its_place():
    module, count, listed = load(Path("none").absolute()), c_ulong(99), (Interface * 2)()
    assert module.C_GetInterfaceList(None, count) == "OK" and count.value == 2
    count.value = 1
    assert module.C_GetInterfaceList(listed, count) == "BUFFER_TOO_SMALL" and count.value == 2
    assert module.C_GetInterfaceList(listed, count) == "OK"
    assert {(each.name, each.flags) for each in listed} == {(b"PKCS 11", 1)}  # Safe across fork.
    tables = {tuple(each.functions[0].version): each.functions[0] for each in listed}
    older = POINTER(Functions)()
    assert module.C_GetFunctionList(older) == "OK"
    exported = [ctypes.cast(module.library[name], c_void_p).value for name in CALLS]
    module.initialize()
    for table, version, count in [
        (tables[3, 0], (3, 0), len(CALLS)),
        (tables[2, 40], (2, 40), 68),
        (older[0], (2, 40), 68),
    ]:
        calls, info = table.calls[:count], ctypes.create_string_buffer(128)
        # Each table has a C_GetInfo of its own, which gives that table's version.
        assert ctypes.CFUNCTYPE(c_ulong, c_void_p)(calls[2])(info) == 0
        assert tuple(table.version) == tuple(info.raw[:2]) == version
        assert calls[:2] + calls[3:] == exported[:2] + exported[3:count]


def test_an_interface_is_chosen_by_name_version_and_flags():
    module, found = load(Path("none").absolute()), POINTER(Interface)()
    for version in ((2, 40), (3, 0)):
        assert module.C_GetInterface(b"PKCS 11", Version(*version), found, 1) == "OK"
        assert tuple(found[0].functions[0].version) == version
    assert module.C_GetInterface(b"Vendor X", None, found, 0) == "ARGUMENTS_BAD"
    assert module.C_GetInterface(None, Version(3, 2), found, 0) == "ARGUMENTS_BAD"
    assert module.C_GetInterface(None, None, found, 2) == "ARGUMENTS_BAD"
    for name in BEFORE_INITIALIZING - {"C_Initialize"}:
        assert getattr(module, name)(*NULLS) == "ARGUMENTS_BAD"


def test_no_other_call_works_before_initializing_or_after_finalizing():
    module = load(local_agent().socket)
    for _ in range(2):
        codes = {getattr(module, name)(*NULLS) for name in set(CALLS) - BEFORE_INITIALIZING}
        assert codes == {"CRYPTOKI_NOT_INITIALIZED"}
        module.initialize().open()
        assert module.C_Initialize(None) == "CRYPTOKI_ALREADY_INITIALIZED"
        assert module.C_Finalize(b"reserved") == "ARGUMENTS_BAD"
        assert module.C_Finalize(None) == "OK"


@pytest.mark.parametrize(
    ("mutex_calls", "flag", "reserved", "code"),
    [
        (0, None, None, "OK"),
        (0, "CKF_OS_LOCKING_OK", None, "OK"),
        (0, "CKF_LIBRARY_CANT_CREATE_OS_THREADS", None, "OK"),
        (4, "CKF_OS_LOCKING_OK", None, "OK"),
        (4, None, None, "CANT_LOCK"),
        (3, "CKF_OS_LOCKING_OK", None, "ARGUMENTS_BAD"),
        (0, None, 1, "ARGUMENTS_BAD"),
    ],
)
def test_the_arguments_of_initializing(mutex_calls, flag, reserved, code):
    module = load(Path("none").absolute())
    arguments = cryptoki.InitializeArguments((1,) * mutex_calls, CK.get(flag, 0), reserved)
    assert module.C_Initialize(arguments) == code
    assert module.C_Finalize(None) == ("OK" if code == "OK" else "CRYPTOKI_NOT_INITIALIZED")


def test_a_slot_or_session_that_is_not_there(session):
    module, closed = session.module, session.module.open()
    assert closed.C_CloseSession() == "OK"
    assert module.open().handle != closed.handle
    assert {getattr(module, name)(1, *NULLS) for name in OF_A_SLOT} == {"SLOT_ID_INVALID"}
    for handle in (0, closed.handle, 2**32 + session.handle, cryptoki.UNAVAILABLE):
        codes = {getattr(module, name)(handle, *NULLS) for name in OF_A_SESSION}
        assert codes == {"SESSION_HANDLE_INVALID"}
    assert module.C_CloseAllSessions(0) == "OK"
    assert session.C_CloseSession() == "SESSION_HANDLE_INVALID"


def test_null_pointers(session):
    module, key, count = session.module, session.key(), c_ulong()
    no_value = cryptoki.Attribute(CK["CKA_LABEL"], None, 1)
    codes = [
        module.C_GetInfo(None),
        module.C_GetSlotList(1, None, None),
        module.C_GetSlotInfo(0, None),
        module.C_GetTokenInfo(0, None),
        module.C_GetMechanismList(0, None, None),
        module.C_GetMechanismInfo(0, CK["CKM_RSA_PKCS"], None),
        module.C_OpenSession(0, SERIAL, None, None, None),
        session.C_GetSessionInfo(None),
        session.C_GetObjectSize(key, None),
        session.C_GetAttributeValue(key, None, 1),
        session.C_GenerateRandom(None, 1),
        session.C_FindObjectsInit(None, 1),
        session.C_FindObjectsInit(no_value, 1),
    ]
    assert session.C_FindObjectsInit(None, 0) == "OK"
    codes += [session.C_FindObjects(None, 1, count), session.C_FindObjects(c_ulong(), 1, None)]
    assert codes == ["ARGUMENTS_BAD"] * len(codes)


def test_what_it_cannot_do(session):
    key, rsa, label, new = session.key(), mechanism("RSA_PKCS"), template(LABEL="x"), c_ulong()
    codes = {
        "C_InitPIN": session.C_InitPIN(b"1234", 4),
        "C_SetPIN": session.C_SetPIN(b"1234", 4, b"5678", 4),
        "C_CreateObject": session.C_CreateObject(label, 1, new),
        "C_DestroyObject": session.C_DestroyObject(key),
        "C_SetAttributeValue": session.C_SetAttributeValue(key, label, 1),
        "C_GenerateKey": session.C_GenerateKey(rsa, label, 1, new),
        "C_GenerateKeyPair": session.C_GenerateKeyPair(rsa, label, 1, label, 1, new, new),
        "C_UnwrapKey": session.C_UnwrapKey(rsa, key, bytes(256), 256, label, 1, new),
        "C_DeriveKey": session.C_DeriveKey(rsa, key, label, 1, new),
        "C_InitToken": session.module.C_InitToken(0, b"1234", 4, b" " * 32),
    }
    assert codes == dict.fromkeys(codes, "TOKEN_WRITE_PROTECTED") and new.value == 0
    others = dict.fromkeys(OF_A_SESSION - set(codes), "FUNCTION_NOT_SUPPORTED") | {
        "C_SeedRandom": "RANDOM_SEED_NOT_SUPPORTED",
        "C_GetFunctionStatus": "FUNCTION_NOT_PARALLEL",
        "C_CancelFunction": "FUNCTION_NOT_PARALLEL",
    }
    for name, code in others.items():
        if not re.search(SERVED, name):
            assert getattr(session, name)(*NULLS) == code, name
    assert session.C_CopyObject(key, label, 1, new) == "ACTION_PROHIBITED"
    assert session.module.C_WaitForSlotEvent(0, new, None) == "FUNCTION_NOT_SUPPORTED"
    verifier(FIRST)(session.sign(key))


def test_an_object_that_is_not_there(session):
    session.key()
    for handle in (0, 999, 2**32 + 1):
        assert code_of(session.get, handle, "CLASS") == "OBJECT_HANDLE_INVALID"
        assert session.C_GetObjectSize(handle, c_ulong()) == "OBJECT_HANDLE_INVALID"
        assert code_of(session.start, handle) == "KEY_HANDLE_INVALID"
        assert session.C_CopyObject(handle, None, 0, c_ulong()) == "OBJECT_HANDLE_INVALID"


def test_it_describes_itself_in_text_that_is_padded_with_spaces(session):
    module = session.module
    info, slot, token = cryptoki.Info(), cryptoki.SlotInfo(), cryptoki.TokenInfo()
    assert module.C_GetInfo(info) == module.C_GetSlotInfo(0, slot) == "OK"
    assert module.C_GetTokenInfo(0, token) == "OK"
    assert (tuple(info.version), info.flags) == ((3, 0), 0)
    assert info.maker == slot.maker == token.maker == token.label == b"rnsign".ljust(32)
    assert (token.model, token.serial) == (b"agent".ljust(16), b"1".ljust(16))  # URIs have these.
    assert (len(info.description), len(slot.description), len(token.time)) == (32, 64, 16)
    assert slot.flags & CK["CKF_TOKEN_PRESENT"] and token.sessions == 1
    assert token.flags & CK["CKF_WRITE_PROTECTED"] and token.flags & CK["CKF_TOKEN_INITIALIZED"]
    assert not token.flags & CK["CKF_LOGIN_REQUIRED"]


def test_lists_give_their_size_and_never_overrun(session):
    for call, first, size in (("C_GetSlotList", 1, 1), ("C_GetMechanismList", 0, 11)):
        call, count, items = getattr(session.module, call), c_ulong(99), (c_ulong * 12)(*[99] * 12)
        assert call(first, None, count) == "OK" and count.value == size
        count.value = size - 1
        assert call(first, items, count) == "BUFFER_TOO_SMALL" and count.value == size
        assert items[size - 1] == 99
        count.value = 12
        assert call(first, items, count) == "OK" and count.value == size
        assert 99 not in items[:size] and items[size] == 99


def test_sessions_share_one_login_which_ends_with_the_last_of_them(session):
    def state(of):
        info = cryptoki.SessionInfo()
        assert of.C_GetSessionInfo(info) == "OK" and (info.slot, info.flags) == (0, SERIAL)
        return info.state

    module, other, user = session.module, session.module.open(), CK["CKU_USER"]
    assert code_of(module.open, 0) == "SESSION_PARALLEL_NOT_SUPPORTED"
    assert session.C_Logout() == "USER_NOT_LOGGED_IN"
    assert session.C_Login(99, b"", 0) == "USER_TYPE_INVALID"
    assert session.C_Login(user, b"any", 3) == "OK"
    assert other.C_LoginUser(user, None, 0, b"name", 4) == "USER_ALREADY_LOGGED_IN"
    assert session.C_CloseSession() == "OK" and state(other) == CK["CKS_RO_USER_FUNCTIONS"]
    assert other.C_Logout() == "OK" and state(other) == CK["CKS_RO_PUBLIC_SESSION"]
    assert other.C_Login(user, None, 0) == other.C_CloseSession() == "OK"
    assert state(module.open()) == CK["CKS_RO_PUBLIC_SESSION"]


def test_a_login_for_one_signature_is_refused_and_leaves_the_signature_alone(session):
    """The standard says so of a key whose CKA_ALWAYS_AUTHENTICATE is false."""
    session.start(session.key())
    code = session.C_Login(CK["CKU_CONTEXT_SPECIFIC"], b"any", 3)
    verifier(FIRST)(session.finish(b"hello"))
    assert code == "OPERATION_NOT_INITIALIZED"


def test_random_bytes_fill_what_is_asked_for_and_no_more(session):
    first, second = ctypes.create_string_buffer(100_016), ctypes.create_string_buffer(32)
    assert session.C_GenerateRandom(first, 100_000) == session.C_GenerateRandom(second, 32) == "OK"
    assert first.raw.index(bytes(16)) in range(99_990, 100_001) and second.raw not in first.raw


def absence(module):
    """Why the slot is empty."""
    slot, count = cryptoki.SlotInfo(), c_ulong(9)
    assert module.C_GetSlotList(1, None, count) == "OK" and count.value == 0
    assert module.C_GetSlotList(0, None, count) == "OK" and count.value == 1
    assert module.C_GetTokenInfo(0, cryptoki.TokenInfo()) == "TOKEN_NOT_PRESENT"
    assert code_of(module.open) == "TOKEN_NOT_PRESENT"
    assert module.C_GetSlotInfo(0, slot) == "OK" and slot.flags == CK["CKF_REMOVABLE_DEVICE"]
    return slot.description.decode()


def test_the_slot_is_empty_until_an_agent_comes():
    module = load(Path("agent.sock").absolute()).initialize()
    assert "start the agent" in absence(module)
    killed = local_agent().process
    killed.kill()
    killed.wait()
    assert "no agent listens" in absence(module)
    local_agent()
    session = module.open()
    verifier(FIRST)(session.sign(session.key()))


def test_a_bad_setting_is_named_in_the_slots_description():
    assert "106 bytes" in absence(load(Path("x" * 108).absolute()).initialize())
    module = load(local_agent().socket)
    for timeout in ("0", "3601", "-1", "1.5", "10s", " 1", "4294967297"):
        assert "RNSIGN_AGENT_TIMEOUT_SECONDS" in absence(module.initialize(timeout))
        assert module.C_Finalize(None) == "OK"
    assert module.initialize(3600).open().labels("PRIVATE_KEY") == ["k"]
