"""Validity, profiles for subordinate CAs, and `rnsign ca init`."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_network
from pathlib import Path

import pytest
from cryptography import x509
from pkilint.bin import lint_pkix_cert
from programs import DATA, Daemon, put, run
from records import DB, listed, revoke, subjects
from verifiers import Case, assert_accepted

from pki import CA_CERT, CA_KEY, NOW, certificates, extension, issue, request

SUB_KEY = DATA / "keys/clean/rsa2048.pem"
THIRD_KEY = DATA / "keys/clean/exponent-3.pem"
UNDER_ROOT = ("--key", CA_KEY, "--ca-cert", "root.crt")
UNDER_SUB = ("--key", SUB_KEY, "--ca-cert", "sub.crt")
HOST = request("a.example.com")
NEVER = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
YEAR = NOW.year + 1


def init(*flags, **options):
    return run("rnsign", "ca", "init", *flags, **options)


def make_root(*flags):
    init("--key", CA_KEY, "--subject", "O=Example,CN=Example Root", "--out", "root.crt", *flags)
    return certificates("root.crt")[0]


def make_sub(*flags, key=SUB_KEY, **options):
    subject = ("--subject", "O=Example,CN=Example Devices", "--subject-key", key)
    return init(*UNDER_ROOT, *subject, "--out", "sub.crt", *flags, **options)


def profile(text):
    return ("--profile-file", put("p.toml", f"[profiles.p]\n{text}"), "--profile", "p")


def validity(*flags, **options):
    done = issue(*flags, "--out", "out", stdin=HOST, **options)
    (leaf,) = certificates("out")
    return leaf.not_valid_before_utc, leaf.not_valid_after_utc, done.err


@pytest.mark.parametrize("how", ["flag", "profile", "flag over profile"])
def test_validity_in_hours(how):
    flags = {
        "flag": ("--hours", 6),
        "profile": profile("hours = 6" if how == "profile" else 'not_after = "never"'),
    }
    first, last, _ = validity(*flags.get(how, flags["flag"] + flags["profile"]))
    assert last - first == timedelta(hours=6, seconds=-1)


@pytest.mark.parametrize(
    "written",
    [
        ("--not-before", f"{YEAR}-03-01", "--not-after", f"{YEAR}-03-31"),
        ("--not-before", f"{YEAR}-03-01T02:00:00+02:00", "--not-after", f"{YEAR}0331235959Z"),
        ("--not-before", f"{YEAR}-03-01", "--days", 31),
        f"not_before = {YEAR}-03-01\nnot_after = {YEAR}-03-31T23:59:59Z",
        f'not_before = "{YEAR}-03-01 00:00:00Z"\nnot_after = "{YEAR}-03-31"',
    ],
)
def test_validity_between_fixed_dates(written):
    first, last, _ = validity(*(profile(written) if isinstance(written, str) else written))
    assert first == datetime(YEAR, 3, 1, tzinfo=UTC)
    assert last == datetime(YEAR, 3, 31, 23, 59, 59, tzinfo=UTC)


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (("--not-after", "01/02/2031"), 2, "is not a date such as 2030-01-31"),
        (("--not-after", "2031-02-30"), 2, "is not a date"),
        (("--not-after", "2031-02-03T10:00:00"), 2, "a time with its zone"),
        (("--not-before", "never"), 2, "is not a date"),
        (("--days", 1, "--hours", 1), 2, "excludes"),
        (("--not-after", "2020-01-01"), 1, "which is past"),
        (("--not-before", f"{YEAR}-02-02", "--not-after", f"{YEAR}-02-01"), 1, "and start only at"),
        (("--not-before", "2200-01-01"), 1, "before the validity would start"),
    ],
)
def test_a_validity_that_cannot_be(flags, status, cause):
    assert cause in issue(*flags, "--out", "out", stdin=HOST, status=status).err


def test_an_end_beyond_the_cas_stands_with_a_warning():
    _, last, warnings = validity("--not-after", "never", "--profile", "client")
    assert last == NEVER
    assert "before the certificates do" in warnings


def test_a_chain_without_end(capsys):
    make_root("--not-after", "never")
    make_sub(*profile('base = "ca"\nnot_after = "never"'))
    _, last, warnings = validity(
        "--not-after", "99991231235959Z", "--profile", "client", ca=UNDER_SUB
    )
    assert last == NEVER
    assert "warning" not in warnings
    assert b"\x18\x0f99991231235959Z" in certificates("out")[0].tbs_certificate_bytes
    assert_accepted(Case(Path("out"), Path("sub.crt"), ("client_auth",)))
    first_of_chain = run("openssl", "x509", "-in", "sub.crt").out
    for file in ("root.crt", put("one.crt", first_of_chain), "out"):
        assert lint_pkix_cert.main(["lint", "-s", "WARNING", str(file)]) == 0, capsys.readouterr()


def test_a_root_and_an_intermediate_with_name_constraints():
    root = make_root(*DB)
    make_sub(
        *DB,
        "--permit",
        "DNS:example.com",
        "--permit",
        "IP:10.0.0.0/8",
        "--exclude",
        "DNS:x.example.com",
    )
    sub, above = certificates("sub.crt")
    assert above == root
    root.verify_directly_issued_by(root)
    assert extension(root, x509.BasicConstraints).value == x509.BasicConstraints(True, None)
    assert extension(sub, x509.BasicConstraints).value == x509.BasicConstraints(True, 0)
    usage = extension(sub, x509.KeyUsage).value
    assert usage.key_cert_sign and usage.crl_sign and usage.digital_signature
    constraints = extension(sub, x509.NameConstraints)
    assert constraints.critical
    assert constraints.value == x509.NameConstraints(
        [x509.DNSName("example.com"), x509.IPAddress(ip_network("10.0.0.0/8"))],
        [x509.DNSName("x.example.com")],
    )
    assert [each["is_ca"] for each in listed()] == [True]

    done = issue("--out", "out", stdin=HOST + request("x.example.com"), ca=UNDER_SUB, status=1)
    assert "1 issued, 1 refused" in done.err
    assert_accepted(Case(Path("out"), Path("sub.crt"), ("server_auth",)))


def test_nothing_is_issued_under_a_revoked_ca():
    make_root(*DB)
    make_sub(*DB)
    revoke("--reason", "ca_compromise", "sub.crt")
    assert subjects("--state", "revoked") == ["O=Example, CN=Example Devices"]
    assert "was revoked at" in issue(*DB, "--out", "out", stdin=HOST, ca=UNDER_SUB, status=1).err
    rogue = ("--renew", "--old-ca-cert", "sub.crt", "--out", "moved", "rogue")
    issue("--out", "rogue", stdin=HOST, ca=UNDER_SUB)
    assert "a key of its old chain" in issue(*DB, *rogue, ca=UNDER_ROOT, status=1).err
    again = ("--key", SUB_KEY, "--subject", "CN=Again", "--out", "again.crt")
    assert "revoked as compromised" in init(*DB, *again, status=1).err
    init(*again)
    twin = ("--key", SUB_KEY, "--ca-cert", "again.crt")
    assert "revoked as compromised" in issue(*DB, "--out", "o", stdin=HOST, ca=twin, status=1).err
    Path("sub.crt").unlink()
    assert "revoked as compromised" in make_sub(*DB, status=1).err


def test_the_keys_may_be_elsewhere():
    put("keys/root.pem", CA_KEY)
    remote = ("--server", Daemon("--keys", "keys").address, "--key", "root")
    init(*remote, "--subject", "CN=Root", "--alg", "PS384", "--out", "root.crt")
    subject = ("--subject", "CN=Sub", "--subject-key", put("sub.csr", request("ignored")))
    init(*remote, "--ca-cert", "root.crt", *subject, "--out", "sub.crt")
    run("openssl", "verify", "-x509_strict", "-check_ss_sig", "-CAfile", "root.crt", "sub.crt")
    assert certificates("sub.crt")[0].subject.rfc4514_string() == "CN=Sub"


def test_what_ca_init_refuses():
    make_root("--path-length", 1)
    before = Path("root.crt").read_bytes()
    again = init("--key", CA_KEY, "--subject", "CN=Other", "--out", "root.crt", status=1)
    assert "will not be overwritten" in again.err
    assert Path("root.crt").read_bytes() == before
    assert "no room for a CA with a path length of 1" in make_sub("--path-length", 1, status=1).err
    assert "the name or the key of" in make_sub(key=CA_KEY, status=1).err
    assert "is not like DNS:" in make_sub("--permit", "example.com", status=2).err
    assert 'lacks base = "ca"' in make_sub(*profile("days = 1"), status=1).err
    make_sub()
    third = ("--subject", "CN=Third", "--subject-key", THIRD_KEY, "--out", "third.crt")
    assert "no room for another CA" in init(*UNDER_SUB, *third, status=1).err
    assert sorted(file.name for file in Path().iterdir()) == ["p.toml", "root.crt", "sub.crt"]


def test_a_profile_makes_a_ca_and_a_request_cannot():
    asks = DATA / "csrs/asks-for-ca.csr"
    issue("--out", "leaf.pem", asks)
    assert not extension(certificates("leaf.pem")[0], x509.BasicConstraints).value.ca

    make_root()
    settings = 'base = "ca"\npath_length = 2\npermitted_names = ["email:example.com"]'
    issue(*profile(settings), "--out", "ca.pem", asks, ca=UNDER_ROOT)
    (ca,) = certificates("ca.pem")
    assert extension(ca, x509.BasicConstraints).value == x509.BasicConstraints(True, 2)
    permitted = extension(ca, x509.NameConstraints).value.permitted_subtrees
    assert permitted == [x509.RFC822Name("example.com")]
    run("openssl", "verify", "-x509_strict", "-CAfile", "root.crt", "ca.pem")

    renewal = ("--renew", "--old-ca-cert", CA_CERT, "--profile", "ca", "--out", "new", "leaf.pem")
    assert "cannot go with --renew" in issue(*renewal, ca=UNDER_ROOT, status=1).err


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("path_length = 1", 'it needs base = "ca"'),
        ('base = "ca"\npermitted_names = []', "would permit every name"),
        ('base = "ca"\nkey_usage = ["digital_signature"]', 'it cannot go with base = "ca"'),
        ("days = 1\nhours = 1", "set only one of days, hours and not_after"),
        ("not_after = 2031-01-01T10:00:00", "a time with its zone"),
    ],
)
def test_a_profile_that_cannot_be(settings, cause):
    assert cause in issue(*profile(settings), "--dry-run", stdin=HOST, status=1).err


@pytest.mark.parametrize("command", ["crl", "ocsp", "issue --renew --ending-within 9d"])
def test_the_roots_key_does_not_act_for_its_intermediate(command):
    make_root(*DB)
    make_sub(*DB)
    wrong = ("--key", CA_KEY, "--ca-cert", "sub.crt", *DB, "--out", "out")
    done = run("rnsign", *command.split(), *wrong, status=1)
    assert "--ca-cert is the chain of 'O=Example, CN=Example Devices'" in done.err
