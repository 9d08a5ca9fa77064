"""Calls a PKCS#11 module through ctypes. Numbers and the order of calls are p11-kit's header's.

It imports nothing large, so that the programs in hosts.py start quickly.
"""

import ctypes
import functools
import os
import re
from ctypes import POINTER, c_char, c_char_p, c_ubyte, c_ulong, c_void_p
from pathlib import Path

_CACHE = Path(os.environ["RNSIGN_BUILD"], "CMakeCache.txt").read_text()
_HEADER = Path(re.search("RNSIGN_P11_KIT_HEADERS:PATH=(.*)", _CACHE)[1], "p11-kit/pkcs11.h")
_HEADER = _HEADER.read_text()

CK = {
    name: int(number, 0) << int(shift or 0)
    for name, number, shift in re.findall(
        r"#define (CK[A-Z]_\w+)\s+\((\w+?)UL(?: << (\d+))?\)", _HEADER
    )
}
CK["CKA_ALLOWED_MECHANISMS"] = CK["CKF_ARRAY_ATTRIBUTE"] | 0x600
UNAVAILABLE = c_ulong(-1).value
CALLS = re.findall(r"^\s+CK_C_\w+ (C_\w+);", _HEADER, re.MULTILINE)[:92]  # Those of version 3.0.
_CODES = {number: name[4:] for name, number in CK.items() if name.startswith("CKR_")}


def _structure(**fields):
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


Version = c_ubyte * 2
Functions = _structure(version=Version, calls=c_void_p * len(CALLS))
Interface = _structure(name=c_char_p, functions=POINTER(Functions), flags=c_ulong)
InitializeArguments = _structure(mutex_calls=c_void_p * 4, flags=c_ulong, reserved=c_void_p)
Info = _structure(
    version=Version, maker=c_char * 32, flags=c_ulong, description=c_char * 32, release=Version
)
SlotInfo = _structure(description=c_char * 64, maker=c_char * 32, flags=c_ulong, rest=Version * 2)
TokenInfo = _structure(
    label=c_char * 32,
    maker=c_char * 32,
    model=c_char * 16,
    serial=c_char * 16,
    flags=c_ulong,
    most_sessions=c_ulong,
    sessions=c_ulong,
    other_counts=c_ulong * 8,
    versions=Version * 2,
    time=c_char * 16,
)
SessionInfo = _structure(slot=c_ulong, state=c_ulong, flags=c_ulong, error=c_ulong)
MechanismInfo = _structure(least_bits=c_ulong, most_bits=c_ulong, flags=c_ulong)
Mechanism = _structure(type=c_ulong, parameter=c_char_p, size=c_ulong)
Attribute = _structure(type=c_ulong, value=c_void_p, size=c_ulong)


class Failure(Exception):
    """Its text is the code."""


def check(code):
    if code != "OK":
        raise Failure(code)


def code_of(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except Failure as failure:
        return str(failure)
    return "OK"


def encode(value):
    """As an attribute holds it. Text is a constant's name, or else a label."""
    if isinstance(value, str):
        value = CK.get(value, value.encode())
    if isinstance(value, int):
        return bytes([value]) if isinstance(value, bool) else bytes(c_ulong(value))
    return value


def template(**values):
    attributes = (Attribute * len(values))()
    attributes.buffers = [
        (c_char * len(v)).from_buffer_copy(v) for v in map(encode, values.values())
    ]
    for i, (name, buffer) in enumerate(zip(values, attributes.buffers, strict=True)):
        attributes[i] = CK[f"CKA_{name}"], ctypes.addressof(buffer), len(buffer)
    return attributes


def mechanism(name, parameter=None):
    return Mechanism(CK[f"CKM_{name}"], parameter, len(parameter or b""))


def pss(digest="SHA256", mask=None, salt=None):
    """A mechanism's parameter. By default the mask and the salt go with the hash."""
    salt = int(digest[3:]) // 8 if salt is None else salt
    return encode(f"CKM_{digest}") + encode(f"CKG_MGF1_{mask or digest}") + encode(salt)


def _argument(value):
    if isinstance(value, int):
        return c_ulong(value)
    return value if value is None or isinstance(value, bytes) else ctypes.byref(value)


class Module:
    """Each `C_` attribute makes that call through the table, and gives its code without `CKR_`.

    Numbers go by value, and all else by reference.
    """

    def __init__(self, path, socket):
        os.environ["RNSIGN_AGENT"] = str(socket)
        self.library = ctypes.CDLL(str(path))
        interface = POINTER(Interface)()
        assert self.library.C_GetInterface(None, None, ctypes.byref(interface), c_ulong(0)) == 0
        for name, address in zip(CALLS, interface[0].functions[0].calls, strict=True):
            setattr(self, name, functools.partial(self._call, ctypes.CFUNCTYPE(c_ulong)(address)))

    @staticmethod
    def _call(function, *arguments):
        return _CODES[function(*map(_argument, arguments))]

    def initialize(self, timeout=30):
        os.environ["RNSIGN_AGENT_TIMEOUT_SECONDS"] = str(timeout)
        code = self.C_Initialize(None)
        del os.environ["RNSIGN_AGENT_TIMEOUT_SECONDS"]
        check(code)
        return self

    def open(self, flags=CK["CKF_SERIAL_SESSION"]):
        handle = c_ulong()
        check(self.C_OpenSession(0, flags, None, None, handle))
        return Session(self, handle.value)


class Session:
    """Its `C_` attributes take the arguments that follow the session's handle."""

    def __init__(self, module, handle):
        self.module, self.handle = module, handle

    def __getattr__(self, name):
        return functools.partial(getattr(self.module, name), self.handle)

    def find(self, **values):
        check(self.C_FindObjectsInit(template(**values), len(values)))
        found, some, count = [], (c_ulong * 3)(), c_ulong(1)
        while count.value:
            check(self.C_FindObjects(some, len(some), count))
            found += some[: count.value]
        check(self.C_FindObjectsFinal())
        return found

    def key(self, label="k"):
        [handle] = self.find(CLASS="CKO_PRIVATE_KEY", LABEL=label)
        return handle

    def get(self, handle, name):
        attribute = Attribute(CK[f"CKA_{name}"])
        check(self.C_GetAttributeValue(handle, attribute, 1))
        value = ctypes.create_string_buffer(attribute.size)
        attribute.value = ctypes.addressof(value)
        check(self.C_GetAttributeValue(handle, attribute, 1))
        assert attribute.size == len(value)
        return value.raw

    def labels(self, kind):
        return sorted(self.get(each, "LABEL").decode() for each in self.find(CLASS=f"CKO_{kind}"))

    def start(self, key, how=None):
        check(self.C_SignInit(how or mechanism("SHA256_RSA_PKCS"), key))

    def add(self, part):
        check(self.C_SignUpdate(part, len(part)))

    def finish(self, whole=None):
        signature, size = ctypes.create_string_buffer(1024), c_ulong(1024)
        if whole is None:
            check(self.C_SignFinal(signature, size))
        else:
            check(self.C_Sign(whole, len(whole), signature, size))
        return signature.raw[: size.value]

    def sign(self, key, data=b"hello", how=None):
        self.start(key, how)
        return self.finish(data)
