"""Key files that could hang a load or take its memory, and the causes that their errors name."""

import base64
import hashlib
import os
import socket
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import padding, serialization
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from programs import DATA, SANITIZED, put, run, start
from pyasn1.codec.der import encoder
from pyasn1.type import univ
from service import FIRST, one, serve, stub, verifier

from pki import load_key

PASSPHRASE, SALT, IV = b"example-passphrase", b"8 bytes.", bytes(16)
PKCS5, PKCS12 = "1.2.840.113549.1.5.", "1.2.840.113549.1.12."
AES_256_CBC, UNKNOWN = "2.16.840.1.101.3.4.1.42", "1.3.6.1.4.1.32473.1"
GCM = "2.16.840.1.101.3.4.1.46"
DATA_CONTENT, ENCRYPTED_CONTENT = "1.2.840.113549.1.7.1", "1.2.840.113549.1.7.6"
LIMIT = 20_000_000
PLAIN = load_key(FIRST).private_bytes(
    serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
)


class Der(bytes):
    """Already encoded."""


def tagged(tag, contents):
    return Der(bytes([tag]) + encoder.encode(univ.OctetString(contents))[1:])


def sequence(*items):
    """Text is an object identifier, and bytes are an octet string."""
    types = {int: univ.Integer, str: univ.ObjectIdentifier, bytes: univ.OctetString}
    parts = (
        each if type(each) is Der else encoder.encode(types[type(each)](each)) for each in items
    )
    return tagged(0x30, b"".join(parts))


def pbes2(derivation, cipher=AES_256_CBC):
    return sequence(PKCS5 + "13", sequence(derivation, sequence(cipher, IV)))


def pbkdf2(iterations, *prf):
    return sequence(PKCS5 + "12", sequence(SALT, iterations, *prf))


def scrypt(n, r=8, p=1, salt=SALT):
    return sequence("1.3.6.1.4.1.11591.4.11", sequence(salt, n, r, p))


def sealed(scheme, key=bytes(32)):
    """PKCS#8. Only with the right `key` is it more than a scheme and some noise."""
    padder, cipher = padding.PKCS7(128).padder(), Cipher(algorithms.AES(key), modes.CBC(IV))
    return sequence(scheme, cipher.encryptor().update(padder.update(PLAIN) + padder.finalize()))


def under_scrypt(n):
    key = hashlib.scrypt(PASSPHRASE, salt=SALT, n=n, r=8, p=1, maxmem=2**31 - 1, dklen=32)
    return sealed(pbes2(scrypt(n)), key)


def bundle(*safes):
    return sequence(3, sequence(DATA_CONTENT, tagged(0xA0, tagged(4, sequence(*safes)))))


def safe_with(*keys):
    bags = sequence(*(sequence(PKCS12 + "10.1.2", tagged(0xA0, key)) for key in keys))
    return sequence(DATA_CONTENT, tagged(0xA0, tagged(4, bags)))


def safe_under(scheme):
    content = sequence(DATA_CONTENT, scheme, tagged(0x80, bytes(32)))
    return sequence(ENCRYPTED_CONTENT, tagged(0xA0, sequence(0, content)))


def pem(der, headers=""):
    body = base64.encodebytes(der).decode()
    return f"-----BEGIN PRIVATE KEY-----\n{headers}{body}-----END PRIVATE KEY-----\n"


CHEAP = sealed(pbes2(pbkdf2(1)), hashlib.pbkdf2_hmac("sha1", PASSPHRASE, SALT, 1, 32))
AT_THE_LIMIT = sealed(pbes2(pbkdf2(LIMIT)))
TOO_MANY = f"costs more than the limit of {LIMIT} rounds"
HUGE = 2**800_000 - 1
REFUSED = {
    "PBKDF2": (sealed(pbes2(pbkdf2(2**31 - 1))), f"2147483647 iterations) {TOO_MANY}"),
    "count that wraps": (sealed(pbes2(pbkdf2(2**64 + 1))), TOO_MANY),
    "negative count": (sealed(pbes2(pbkdf2(-1))), "parameters of its encryption are damaged"),
    "PBES1": (sealed(sequence(PKCS5 + "3", sequence(SALT, 2**31 - 1))), TOO_MANY),
    "PKCS#12 scheme": (sealed(sequence(PKCS12 + "1.3", sequence(SALT, 2**31 - 1))), TOO_MANY),
    "scrypt's N": (sealed(pbes2(scrypt(2**21))), "limit of 1025 MiB"),
    "scrypt's product": (sealed(pbes2(scrypt(2**32, 2**32, 2**32))), "limit of 1025 MiB"),
    "scrypt's p": (sealed(pbes2(scrypt(2**14, p=10_000))), TOO_MANY),
    "scrypt's salt": (sealed(pbes2(scrypt(2, p=20_000, salt=bytes(900_000)))), TOO_MANY),
    "scrypt's odd N": (sealed(pbes2(scrypt(1000))), "N = 1000, r = 8, p = 1) are damaged"),
    "many objects": (pem(CHEAP) + pem(AT_THE_LIMIT), "and those before it"),
    "many bags": (bundle(safe_with(CHEAP), safe_with(AT_THE_LIMIT)), "and those before it"),
    "safe": (bundle(safe_under(pbes2(pbkdf2(2**31 - 1)))), TOO_MANY),
    "safe for a recipient": (bundle(sequence("1.2.840.113549.1.7.3")), "not by a passphrase"),
    "scheme": (sealed(sequence(UNKNOWN, sequence(SALT, 1))), f"scheme '{UNKNOWN}'"),
    "PBES1 with MD2": (sealed(sequence(PKCS5 + "1", sequence(SALT, 1))), "'pbeWithMD2AndDES-CBC'"),
    "GCM": (
        sealed(sequence(PKCS5 + "13", sequence(pbkdf2(1), sequence(GCM, sequence(IV[:12], 16))))),
        "not ones that rnsign can use",
    ),
    "derivation": (sealed(pbes2(sequence(UNKNOWN))), f"key derivation '{UNKNOWN}'"),
    "hash": (sealed(pbes2(pbkdf2(1, sequence(UNKNOWN)))), f"hash '{UNKNOWN}'"),
    "cipher": (sealed(pbes2(pbkdf2(1), UNKNOWN)), f"cipher '{UNKNOWN}'"),
    "safe's cipher": (bundle(safe_under(pbes2(pbkdf2(1), UNKNOWN))), f"cipher '{UNKNOWN}'"),
    "PEM's cipher": (
        pem(PLAIN, "Proc-Type: 4,ENCRYPTED\nDEK-Info: ROT13,00\n\n"),
        "cipher 'ROT13'",
    ),
    "vast DSA key": (
        sequence(
            0,
            sequence("1.2.840.10040.4.1", sequence(HUGE, 7, 3)),
            encoder.encode(univ.Integer(HUGE)),
        ),
        "type DSA",
    ),
}


def public_key_of(contents, passphrase=PASSPHRASE, status=0):
    flags = "--key", put("key", contents), "--passphrase-file", put("passphrase", passphrase)
    return run("timeout", 60, "rnsign", "pubkey", *flags, status=status)


@pytest.fixture(scope="module")
def expected():
    return run("rnsign", "pubkey", "--key", FIRST).out


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_its_cause(case):
    contents, cause = REFUSED[case]
    error = public_key_of(contents, status=1).err
    assert cause in error and "passphrase is wrong" not in error


@pytest.mark.parametrize("n", [2**15, 2**17])
def test_a_key_under_scrypt_opens(n, expected):
    assert public_key_of(under_scrypt(n)).out == expected


def test_a_wrong_passphrase_under_scrypt_is_called_that():
    assert "passphrase is wrong" in public_key_of(under_scrypt(2**15), b"other", status=1).err


def test_costly_certificates_beside_a_key_do_no_harm(expected):
    costly = safe_under(pbes2(pbkdf2(2**31 - 1)))
    assert public_key_of(bundle(costly, safe_with(CHEAP))).out == expected


@pytest.mark.parametrize(
    "command",
    [
        *(f"pkcs8 -topk8 -v1 PBE-MD5-{cipher}" for cipher in ("DES", "RC2-64")),
        *(f"pkcs8 -topk8 -v1 PBE-SHA1-{cipher}" for cipher in ("DES", "2DES", "3DES")),
        *(f"pkcs8 -topk8 -v1 PBE-SHA1-RC2-{bits}" for bits in (40, 64, 128)),
        *(f"pkcs8 -topk8 -v1 PBE-SHA1-RC4-{bits}" for bits in (40, 128)),
        "pkcs12 -export -nocerts -keypbe PBE-MD5-DES",
        "pkcs8 -topk8 -v2 rc2-40-cbc",
        "pkcs8 -topk8 -v2 des3 -scrypt",
        "pkcs8 -topk8 -v2 camellia128 -v2prf hmacWithSHA512",
        "rsa -traditional -des",
    ],
)
def test_old_ciphers_open(command, expected):
    providers = "-provider", "default", "-provider", "legacy"
    made = run("openssl", *command.split(), *providers, "-in", FIRST, "-passout", "pass:old")
    assert public_key_of(made.stdout, b"old").out == expected
    assert "passphrase is wrong" in public_key_of(made.stdout, b"new", status=1).err
    assert "--passphrase-file" in run("rnsign", "pubkey", "--key", "key", status=1).err


def test_a_bundle_with_an_empty_passphrase_needs_no_flag(expected):
    flags = "-nocerts", "-keypbe", "PBE-SHA1-3DES", "-passout", "pass:", "-out", "key"
    run("openssl", "pkcs12", "-export", "-inkey", FIRST, *flags)
    assert run("rnsign", "pubkey", "--key", "key").out == expected


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's memory is not the program's")
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core loads one key at a time")
def test_the_keys_of_a_folder_share_the_limit_on_memory():
    each = 128 * 2**19 * 9  # Two of these pass the limit.
    for name in "ab":
        put(f"keys/{name}.der", sealed(pbes2(scrypt(2**19, r=9))))
    with open("errors", "wb") as errors:
        command = start("rnsign", "keys", "--keys", "keys", stderr=errors)
    peak = os.wait4(command.pid, 0)[2].ru_maxrss << 10
    assert each < peak < 2 * each and "it is encrypted" in Path("errors").read_text()


def test_pipes_that_the_user_names_are_read(expected):
    command = 'rnsign pubkey --key <(cat "$0") --passphrase-file /dev/stdin'
    assert run("bash", "-c", command, DATA / "keys/bundle.p12", stdin=PASSPHRASE).out == expected


def make_socket(path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)


def test_no_file_in_the_key_folder_holds_up_a_reload():
    daemon = serve()
    os.mkfifo("keys/notes.txt")
    os.mkfifo("pipe")
    for make, cause in (
        (os.mkfifo, "is a named pipe"),
        (lambda path: os.symlink("../pipe", path), "is a named pipe"),
        (make_socket, "is a socket"),
        (lambda path: os.symlink(os.devnull, path), "is a device"),
        (lambda path: put(path, REFUSED["PBKDF2"][0]), TOO_MANY),
    ):
        make("keys/new.pem")
        (failure,) = (line for line in daemon.reload().splitlines() if "reload failed" in line)
        assert "new.pem" in failure and cause in failure
        Path("keys/new.pem").unlink()
    log = daemon.reload()
    assert "reloaded" in log and "notes.txt' is a named pipe" in log
    verifier(FIRST)(stub(daemon).Sign(one()).signature)
    daemon.stop()
