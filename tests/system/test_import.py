"""`rnsign certs import` takes in certificates, manifests, and the index of `openssl ca`."""

import shutil
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs7
from programs import DATA, ROOT, put, run
from records import DB, foreign, listed, revoke, serials, subjects, take_in

from pki import CA, CA_CERT, CA_KEY, SUBJECT_KEY, certificates, issue, key_pem, make_ca, request

DER = serialization.Encoding.DER
OPENSSL_CA = ("openssl", "ca", "-config", "ca.cnf", "-batch", "-keyfile", CA_KEY, "-cert", CA_CERT)
CONFIGURATION = """
[ca]
default_ca = own
[own]
database = old/index.txt
serial = old/serial
crlnumber = old/crlnumber
new_certs_dir = old/newcerts
default_md = sha256
default_days = 30
default_crl_days = 7
policy = any
[any]
commonName = supplied
"""
REVOKED_BY_OPENSSL = {
    "plain": (),
    "superseded": ("-crl_reason", "superseded"),
    "stolen": ("-crl_compromise", "20250102030405Z"),
    "held": ("-crl_hold", "holdInstructionReject"),
}


def test_certificates_in_any_form_once():
    def parsed(name):
        return x509.load_pem_x509_certificate(foreign(name))

    put("in/1.pem", key_pem(SUBJECT_KEY) + foreign("a") + CA_CERT.read_bytes())
    put("in/2.der", parsed("b").public_bytes(DER))
    put("in/more/3.p7b", pkcs7.serialize_certificates([parsed("c"), *certificates(CA_CERT)], DER))
    put("in/more/4.pem", foreign("d_é").decode().replace("\n", "\r\n").encode("utf-16"))
    assert "4 imported, 0 in the record already, 1 noted as a root." in take_in("in").err
    assert "0 imported, 4 in the record already" in take_in("in").err
    assert subjects() == ["a", "b", "c", "d_é"]


def test_what_cannot_be_imported_is_named_and_the_rest_goes_on():
    put(
        "in.pem", foreign("a", serial=5) + request("b") + foreign("c", serial=5) + foreign("d")[:99]
    )
    done = take_in("missing.pem", "in.pem", "-", stdin=foreign("e"), status=1)
    for cause in (
        "cannot open 'missing.pem'",
        "it is a request, not a certificate",
        "its serial 05 is that of another certificate from a CA of the same name, for 'CN=a'",
        "it is truncated",
        "4 could not be imported",
    ):
        assert cause in done.err
    assert subjects() == ["a", "e"]


def test_certificates_are_verified_against_a_given_ca():
    twin = make_ca("twin.crt", key=DATA / "keys/clean/rsa2048.pem")
    done = take_in("--ca-cert", twin, put("a.pem", foreign("a")), status=1)
    assert "no CA of --ca-cert signed it" in done.err
    take_in("--ca-cert", CA_CERT, "a.pem")
    assert subjects() == ["a"]


def test_the_folder_that_holds_the_record():
    put("a.pem", foreign("a"))
    take_in(".")
    take_in(*Path().iterdir())
    assert subjects() == ["a"]


@pytest.mark.parametrize(
    ("output", "count"), [("finished.pem", 12), ("stream.pem", 5), ("files", 5)]
)
def test_the_first_releases_manifests(output, count):
    shutil.copytree(ROOT / "tests/released/56bd453/job", "job")
    assert f"{count} imported, 0 in the record" in take_in(f"job/{output}.manifest.jsonl").err
    assert subjects("--name", "device-3.example.com") == ["device-3.example.com"]


@pytest.mark.parametrize("form", ["--out", "--out-dir"])
def test_a_stopped_jobs_unlisted_certificates_are_imported_too(form):
    middle = ("--key", DATA / "ca/rsa3072-intermediate.key")
    middle += ("--ca-cert", DATA / "ca/rsa3072-intermediate.crt")
    hosts = [f"{name}.example.com" for name in "abc"]
    issue("--chain", form, "out", "--manifest", "m", stdin=b"".join(map(request, hosts)), ca=middle)
    lines = Path("m").read_text().splitlines(keepends=True)
    put("m", "".join(lines[:2]) + lines[2][:40])
    assert "name that with --output" in take_in("m", status=1).err
    take_in("m", "--output", "out")
    assert subjects("--match", "?.example.com") == hosts


def test_an_output_that_is_not_the_manifests():
    issue("--out-dir", "out", stdin=request("a") + request("b") + request("c"))
    first, _, last = sorted(Path("out").iterdir())
    first.unlink()
    assert "line 2: cannot open" in take_in("out.manifest.jsonl", status=1).err
    assert subjects() == ["b", "c"]
    put(last, foreign("swapped"))
    assert "is not what the job wrote" in take_in("out.manifest.jsonl", status=1).err
    assert subjects() == ["b", "c"]


def entries_of(file):
    crl = x509.load_pem_x509_crl(Path(file).read_bytes())
    known = (x509.CRLReason, x509.InvalidityDate)
    return crl.extensions.get_extension_for_class(x509.CRLNumber).value.crl_number, {
        each.serial_number: (
            each.revocation_date_utc,
            {one.value for one in each.extensions if isinstance(one.value, known)},
        )
        for each in crl
    }


@pytest.mark.parametrize("order", [1, -1], ids=["index first", "certificates first"])
def test_a_move_from_openssl_ca(order):
    put("ca.cnf", CONFIGURATION)
    put("old/index.txt", "")
    put("old/serial", "7E\n")
    put("old/crlnumber", "F0E1D2C3B4A5968778695A4B3C2D1E0F\n")
    Path("old/newcerts").mkdir()
    names = [*REVOKED_BY_OPENSSL, "René/1"]
    run(*OPENSSL_CA, "-infiles", *(put(f"{n}.csr", request(name)) for n, name in enumerate(names)))
    for file, flags in zip(
        sorted(Path("old/newcerts").iterdir()), REVOKED_BY_OPENSSL.values(), strict=False
    ):
        run(*OPENSSL_CA, "-revoke", file, *flags)
    run(*OPENSSL_CA, "-gencrl", "-out", "crl.pem")
    number, theirs = entries_of("crl.pem")

    assert "give that as --ca-cert" in take_in("old/index.txt", status=1).err
    for part in ["old/index.txt", "old/newcerts"][::order]:
        take_in("--ca-cert", CA_CERT, part)
        assert serials() == list(range(0x7E, 0x83))
        assert serials("--name", "René/1") == [0x82]
    assert [each["state"] for each in listed()] == ["revoked"] * 3 + ["held", "valid"]
    assert run("rnsign", "certs", "list", *DB, "--pem").out.count("BEGIN") == 5
    run("rnsign", "crl", *CA, *DB, "--out", "crl.pem")
    assert entries_of("crl.pem") == (number + 1, theirs)


def test_an_index_with_bad_lines_that_never_takes_a_revocation_back():
    lines = [
        "V\t20510101000000Z\t\t01\tunknown\t/CN=a",
        "",
        "R\t400101000000Z\t\t02\tunknown\t/CN=b",
        "V\t400101000000Z\t\tXYZ\tunknown\t/CN=c",
        "V 400101000000Z 04 unknown /CN=d",
        "R\t400101000000Z\t250101000000Z,because\t05\tunknown\t/CN=e",
        "V\t400101000000Z\t\t07\tunknown\t/CN=g\rR\t400101000000Z\t250101000000Z\t08\tunknown\t/CN=h",
        "E\t200101000000Z\t\t06\tunknown\t/CN=f",
    ]
    index = ("--ca-cert", CA_CERT, put("index.txt", "\ufeff" + "\r\n".join(lines)))
    done = take_in(*index, status=1)
    assert [n for n in range(1, 9) if f"'index.txt' line {n}: " in done.err] == [3, 4, 5, 6, 7]
    assert "give the first `rnsign crl` a higher --number" in done.err
    revoke("01")
    take_in(*index, status=1)
    assert [(each["serial"], each["state"]) for each in listed()] == [
        ("01", "revoked"),
        ("06", "expired"),
    ]
    assert (
        "only their lines of an index" in run("rnsign", "certs", "list", *DB, "--pem", status=1).err
    )


@pytest.mark.parametrize("form", [(), ("--der",)])
def test_a_crl_brings_back_what_a_backup_lacks(form):
    take_in("-", stdin=foreign("a") + foreign("b"))
    shutil.copyfile("ca.db", "backup.db")
    take_in(put("c.pem", foreign("c")))
    revoke("--name", "a", "--reason", "key_compromise", "--invalid-since", "2025-01-01")
    revoke("--name", "c", "--reason", "certificate_hold")
    crl, ocsp = (("rnsign", name, *CA, *DB, "--out", name) for name in ("crl", "ocsp"))
    run(*crl, *form)
    run(*ocsp)
    before = listed()

    shutil.copyfile("backup.db", "ca.db")
    assert "has a revocation of" in run(*ocsp, status=1).err
    assert "as --ca-cert" in take_in("crl", status=1).err
    assert "which the record lacks" in take_in("--ca-cert", CA_CERT, "crl", status=1).err
    assert "answers for the certificate" in run(*ocsp, status=1).err
    assert "is not from this record" in run(*crl, *form, status=1).err
    take_in("--ca-cert", CA_CERT, "crl", "c.pem")
    assert listed() == before
    assert "CRL number 2 has 2 entries" in run(*crl, *form).err
    assert "1 good, 2 revoked" in run(*ocsp).err


def test_an_index_within_a_folder_must_be_named():
    put("old/index.txt", "V\t400101000000Z\t\t01\tunknown\t/CN=a\n")
    assert "imported only if you name it" in take_in("old", status=1).err
