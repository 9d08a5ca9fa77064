"""What `rnsign issue` puts in certificates, held against outside judges."""

import csv
import json
import re
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from pkilint.bin import lint_pkix_cert
from programs import DATA, Daemon, put, run

from pki import (
    CA,
    CA_CERT,
    CA_KEY,
    NOW,
    SUBJECT_KEY,
    certificates,
    entries,
    extension,
    issue,
    key_pem,
    load_key,
    make_ca,
    request,
)

with (DATA / "expected-requests.tsv").open() as table:
    EXPECTED = list(csv.DictReader(table, delimiter="\t"))
ACCEPTED = [DATA / row["file"] for row in EXPECTED if row["outcome"] == "accept"]
MIDDLE = DATA / "ca/rsa3072-intermediate"
MIDDLE_CA = ("--key", f"{MIDDLE}.key", "--ca-cert", f"{MIDDLE}.crt")
SERVER, CLIENT = x509.ExtendedKeyUsageOID.SERVER_AUTH, x509.ExtendedKeyUsageOID.CLIENT_AUTH


def statuses(output="out.pem"):
    return [entry["status"] for entry in entries(output)]


@pytest.mark.parametrize("row", EXPECTED, ids=lambda row: row["file"])
def test_each_sample_request_gets_its_outcome(row):
    accept = row["outcome"] == "accept"
    done = issue("--out", "out.pem", DATA / row["file"], status=0 if accept else 1)
    if not accept:
        assert row["reference"] in entries("out.pem")[0]["reason"].lower()
        assert Path(row["file"]).name in done.err and "MII" not in done.err
        return
    issue("--out", "clean.pem", DATA / row["reference"])
    for got, want in zip(certificates("out.pem"), certificates("clean.pem"), strict=True):
        assert got.subject.public_bytes() == want.subject.public_bytes()
        assert got.public_key() == want.public_key()
        assert list(got.extensions) == list(want.extensions)
        assert not extension(got, x509.BasicConstraints).value.ca
    assert ("warning" in done.err) == ("warn" in row["note"])


@pytest.mark.parametrize("algorithm", ["RS256", "PS384"])
@pytest.mark.parametrize("ca", [CA, MIDDLE_CA], ids=["root", "intermediate"])
def test_openssl_and_pkilint_accept_the_certificates(ca, algorithm, capsys):
    keys = [ec.generate_private_key(curve) for curve in (ec.SECP384R1(), ec.SECP521R1())]
    keys.append(ed25519.Ed25519PrivateKey.generate())
    more = put("more.pem", b"".join(request("a.example.com", key=key) for key in keys))
    issue("--alg", algorithm, "--out-dir", "out", *ACCEPTED, more, ca=ca)
    files = sorted(Path("out").iterdir())
    assert len(files) == len(ACCEPTED) + 2 + len(keys)
    trust = ("-CAfile", CA_CERT if ca == CA else DATA / "ca/root.crt", "-untrusted", ca[3])
    run("openssl", "verify", "-x509_strict", *trust, *files)
    (issuer,) = certificates(ca[3])
    for file in files:
        (leaf,) = certificates(file)
        assert leaf.issuer.public_bytes() == issuer.subject.public_bytes()
        key_id = extension(leaf, x509.AuthorityKeyIdentifier).value.key_identifier
        assert key_id == extension(issuer, x509.SubjectKeyIdentifier).value.digest
        names = extension(leaf, x509.SubjectAlternativeName)
        assert names.critical == (len(leaf.subject) == 0)
        # pkilint wrongly rejects wildcard and SPIFFE names.
        if not re.search(r"\*|spiffe", str(names)):
            assert lint_pkix_cert.main(["lint", "-s", "ERROR", str(file)]) == 0, capsys.readouterr()


def test_a_tls_handshake_succeeds_both_ways():
    issue("--chain", "--out", "leaf.pem", stdin=request("db.example.com"), ca=MIDDLE_CA)
    put("leaf.key", key_pem(SUBJECT_KEY))

    def shake(protocol, connection, **options):
        context = ssl.SSLContext(protocol)
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.load_verify_locations(DATA / "ca/root.crt")
        context.load_cert_chain("leaf.pem", "leaf.key")
        with context.wrap_socket(connection, **options) as secured:
            secured.sendall(b"!")
            return secured.recv(1), secured.getpeercert()["subjectAltName"]

    near, far = socket.socketpair()
    server = ThreadPoolExecutor().submit(shake, ssl.PROTOCOL_TLS_SERVER, far, server_side=True)
    client = shake(ssl.PROTOCOL_TLS_CLIENT, near, server_hostname="db.example.com")
    assert client == server.result() == (b"!", (("DNS", "db.example.com"),))


def test_every_name_is_copied_and_recorded():
    source = DATA / "csrs/many-san-kinds.csr"
    issue("--out", "out.pem", source)
    asked = x509.load_pem_x509_csr(source.read_bytes())
    (leaf,), (entry,) = certificates("out.pem"), entries("out.pem")
    names = extension(leaf, x509.SubjectAlternativeName).value
    assert names == extension(asked, x509.SubjectAlternativeName).value
    assert (leaf.subject, leaf.public_key()) == (asked.subject, asked.public_key())
    assert len(entry["names"]) == len(names)
    assert int(entry["serial"], 16) == leaf.serial_number > 2**100
    assert entry["not_after"] == leaf.not_valid_after_utc.strftime("%Y-%m-%dT%H:%M:%SZ")


def test_a_bad_request_is_reported_and_the_others_go_on():
    good = [request(f"{host}.example.com") for host in "abc"]
    put("in.pem", good[0] + good[1][:200] + b"\n" + good[2])
    done = issue("--out", "out.pem", "in.pem", "missing.pem", status=1)
    assert statuses() == ["issued", "refused", "issued", "refused"]
    assert re.search(r"in.pem.* #2 \(line \d+\).*truncated", done.err)
    assert [leaf.subject.rfc4514_string()[3] for leaf in certificates("out.pem")] == ["a", "c"]


@pytest.mark.parametrize("encoding", ["ascii", "utf-16"])
def test_a_large_file_keeps_its_order_across_reads(encoding):
    hosts = [f"h{number}.example.com" for number in range(1500)]
    text = b"".join(map(request, hosts)).decode().replace("\n", "\r\n")
    issue("--out", "out.pem", put("in.pem", text.encode(encoding)))
    assert [leaf.subject.rfc4514_string()[3:] for leaf in certificates("out.pem")] == hosts


def test_names_cannot_leave_the_folder_or_collide():
    issue("--out-dir", "a/out", stdin=request("../../x") * 2 + request("/etc/x"))
    assert len(list(Path("a/out").iterdir())) == 3
    assert sorted(path.name for path in Path("a").iterdir()) == ["out", "out.manifest.jsonl"]


@pytest.mark.parametrize(
    ("profile", "purposes"),
    [("server", [SERVER]), ("client", [CLIENT]), ("server-client", [SERVER, CLIENT])],
)
def test_built_in_profiles(profile, purposes):
    issue("--profile", profile, "--out", "out.pem", stdin=request("a.example.com"))
    (leaf,) = certificates("out.pem")
    assert list(extension(leaf, x509.ExtendedKeyUsage).value) == purposes
    assert not extension(leaf, x509.KeyUsage).value.key_encipherment  # The key is elliptic.
    assert (
        timedelta(0) < NOW - leaf.not_valid_before_utc + timedelta(minutes=30) < timedelta(hours=1)
    )


PROFILE = """
[profiles.mesh]
base = "client"
days = 30
min_rsa_bits = 3072
allowed_names = ["DNS:example.com", "IP:10.0.0.0/8"]
crl_urls = ["http://pki.example.com/ca.crl"]
issuer_urls = ["http://pki.example.com/ca.crt"]
policies = ["1.3.6.1.4.1.32473.1"]
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_profile_file_decides(encoding):
    put("profiles.toml", (PROFILE + "# 中文 é").replace("\n", "\r\n").encode(encoding))
    requests = [
        request("a.example.com", "a.example.com", x509.IPAddress(ip_address("10.1.2.3"))),
        request("a.example.com", "badexample.com"),
        request("a.example.org", "a.example.com"),
        request("a.example.com", x509.RFC822Name("a@example.com")),
        request("a.example.com", key=load_key(CA_KEY)),
    ]
    profile = ("--profile-file", "profiles.toml", "--profile", "mesh")
    issue(*profile, "--out", "out.pem", stdin=b"".join(requests), status=1)
    assert statuses() == ["issued"] + ["refused"] * 4
    (leaf,) = certificates("out.pem")
    assert (leaf.not_valid_after_utc - leaf.not_valid_before_utc).days in (29, 30)
    for text in ("ca.crl", "ca.crt", "32473.1", "clientAuth"):
        assert text in str(leaf.extensions)


def test_text_in_no_known_encoding_is_not_misread():
    put("profiles.toml", PROFILE.encode("utf-32-le"))
    done = issue("--profile-file", "profiles.toml", "--profile", "mesh", "--out", "o", status=1)
    assert "profiles.toml' has zero bytes: save it as UTF-8" in done.err


def test_a_misspelt_setting_names_its_line():
    put("profiles.toml", PROFILE.replace("days", "dayz"))
    done = issue("--profile-file", "profiles.toml", "--profile", "mesh", "--out", "o", status=1)
    assert re.search("line 4: unknown setting .dayz", done.err)


def test_validity_passes_2050_and_is_clamped_to_the_ca():
    done = issue("--days", 30000, "--out", "out.pem", stdin=request("a.example.com"))
    (leaf,) = certificates("out.pem")
    assert leaf.not_valid_after_utc == certificates(CA_CERT)[0].not_valid_after_utc
    assert b"\x18\x0f2060" in leaf.tbs_certificate_bytes and "clamped" in done.err


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ({"days": (-9, -1)}, "expired"),
        ({"is_ca": False}, "not a CA"),
        ({"key": f"{MIDDLE}.key"}, "match"),
    ],
)
def test_an_unfit_ca_is_refused_before_anything_is_written(flaw, cause):
    ca = ("--key", CA_KEY, "--ca-cert", make_ca("ca.crt", **flaw))
    assert cause in issue("--out", "out.pem", stdin=request("a"), ca=ca, status=1).err
    assert list(Path().glob("out*")) == []


def test_name_constraints_are_honoured():
    permitted = [x509.DNSName("example.com"), x509.IPAddress(ip_network("10.0.0.0/8"))]
    make_ca("ca.crt", x509.NameConstraints(permitted, [x509.DNSName("vault.example.com")]))
    outside = ["example.org", "a.vault.example.com", "*.example.com", "10.0.0.1"]
    addresses = [x509.IPAddress(ip_address(text)) for text in ("10.0.0.1", "11.0.0.1")]
    requests = request("a.example.com") + b"".join(request("a", name) for name in addresses)
    requests += b"".join(map(request, outside))
    issue("--out-dir", "out", stdin=requests, ca=("--key", CA_KEY, "--ca-cert", "ca.crt"), status=1)
    assert statuses("out") == ["issued"] * 2 + ["refused"] * (1 + len(outside))
    run("openssl", "verify", "-CAfile", "ca.crt", *Path("out").iterdir())


def test_a_dry_run_writes_nothing():
    done = issue("--dry-run", "--out", "out.pem", stdin=request("a") + request(""), status=1)
    assert [json.loads(line)["status"] for line in done.out.splitlines()] == [
        "would_issue",
        "refused",
    ]
    assert list(Path().iterdir()) == []


def test_a_fleet_moves_to_a_new_ca_through_a_server():
    issue("--out", "old.pem", *ACCEPTED)
    issue("--out", "foreign.pem", stdin=request("a.example.com"), ca=MIDDLE_CA)
    put("keys/ca.pem", Path(MIDDLE_CA[1]))
    ca = ("--server", Daemon("--keys", "keys").address, "--key", "ca", *MIDDLE_CA[2:])
    renew = ("--renew", "--old-ca-cert", CA_CERT)
    done = issue(*renew, "--out", "new.pem", "old.pem", "foreign.pem", ca=ca, status=1)
    assert "not issued by the old CA" in done.err
    for old, new in zip(certificates("old.pem"), certificates("new.pem"), strict=True):
        new.verify_directly_issued_by(certificates(MIDDLE_CA[3])[0])
        assert (new.subject, new.public_key()) == (old.subject, old.public_key())
        assert extension(new, x509.SubjectAlternativeName) == extension(
            old, x509.SubjectAlternativeName
        )
