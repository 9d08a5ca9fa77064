"""Passphrase files that OpenSSL and rnsign read differently, with OpenSSL as the judge."""

import pytest
from programs import put, run
from service import FIRST, one, serve, stub, verifier

CRLF = b"open sesame\r\n"
FILES = {
    "CRLF": (CRLF, "carriage return"),
    "CR alone": (b"open sesame\r", "carriage return"),
    "CR within": (b"open\rsesame\n", "carriage return"),
    "mark": (b"\xef\xbb\xbfopen sesame\n", "byte order mark"),
    "mark and CRLF": (b"\xef\xbb\xbf" + CRLF, "byte order mark and a carriage return"),
    "UTF-16": (CRLF.decode().encode("utf-16"), "UTF-16"),
    "zero byte": (b"open\0sesame\n", "zero byte"),
    "long line": (b"sesame" * 200, "longer line"),
}
PKCS8 = "pkcs8 -topk8 -in"


def encrypted(passphrase, command=PKCS8):
    run("openssl", *command.split(), FIRST, "-passout", passphrase, "-out", "key")
    return "key"


def public_key_of(key, passphrase_file, status=0):
    flags = "--key", key, "--passphrase-file", passphrase_file
    return run("rnsign", "pubkey", *flags, status=status)


@pytest.fixture(scope="module")
def expected():
    return run("openssl", "pkey", "-in", FIRST, "-pubout").out


@pytest.mark.parametrize("case", FILES)
def test_a_file_opens_the_key_that_openssl_encrypted_with_it(case, expected):
    put("secret", FILES[case][0])
    done = public_key_of(encrypted("file:secret"), "secret")
    assert (done.out, done.err) == (expected, "")


@pytest.mark.parametrize(
    "command",
    [
        PKCS8,
        "pkcs8 -topk8 -v1 PBE-SHA1-3DES -outform DER -in",
        "rsa -traditional -aes128 -in",
        "pkcs12 -export -nocerts -inkey",
    ],
)
def test_a_file_with_crlf_opens_keys_with_and_without_the_cr(command, expected):
    put("secret", CRLF)
    for passphrase in ("file:secret", "pass:open sesame"):
        assert public_key_of(encrypted(passphrase, command), "secret").out == expected


def test_openssl_on_windows_keeps_the_mark_and_drops_the_cr(expected):
    key = encrypted("pass:\ufeffopen sesame")
    assert public_key_of(key, put("secret", FILES["mark and CRLF"][0])).out == expected


@pytest.mark.parametrize("case", FILES)
def test_a_file_that_opens_nothing_is_described_and_not_shown(case):
    contents, cause = FILES[case]
    error = public_key_of(encrypted("pass:other"), put("secret", contents), status=1).err
    assert "passphrase is wrong" in error and cause in error and "sesame" not in error


def test_a_plain_file_and_other_faults_bring_no_word_of_line_ends():
    error = public_key_of(encrypted("pass:other"), put("secret", "wrong\n"), status=1).err
    assert error.endswith("the passphrase is wrong, or the file is damaged\n")
    run("openssl", "genpkey", "-algorithm", "ed25519", "-out", "ed.pem")
    put("secret", CRLF)
    run("openssl", "pkcs8", "-topk8", "-in", "ed.pem", "-passout", "file:secret", "-out", "key")
    error = public_key_of("key", "secret", status=1).err
    assert "an RSA key is needed" in error and "passphrase" not in error


def test_the_server_opens_both_kinds_of_key_with_one_file():
    put("secret", CRLF)
    for name, passphrase in {"with": "file:secret", "without": "pass:open sesame"}.items():
        with open(encrypted(passphrase)) as key:
            put(f"keys/{name}.pem", key.read())
    client = stub(serve('passphrase_file = "secret"', keys={}))
    for name in ("with", "without"):
        verifier(FIRST)(client.Sign(one(name)).signature)


def test_keygen_says_when_openssl_cannot_use_the_same_file():
    warning = run("rnsign", "keygen", "--passphrase-file", put("secret", CRLF), "new.pem").err
    assert "OpenSSL cannot open" in warning and "carriage return" in warning
    openssl = "openssl", "pkey", "-in", "new.pem", "-passin", "file:secret", "-pubout"
    run(*openssl, status=1)
    put("secret", "open sesame\n")  # As the warning advises.
    assert run(*openssl).out == public_key_of("new.pem", "secret").out
    assert run("rnsign", "keygen", "--passphrase-file", "secret", "quiet.pem").err == ""


def test_keygen_does_not_advise_converting_an_older_encoding():
    secret = put("secret", "pässwört\r\n".encode("cp1252"))
    warning = run("rnsign", "keygen", "--passphrase-file", secret, "new.pem").err
    assert "keep those very bytes" in warning and "save it as" not in warning
