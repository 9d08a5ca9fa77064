"""A CA is held to its own limits, and to those of the CAs above it."""

from datetime import timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from programs import DATA, put

from pki import CA_KEY, NOW, PEM, entries, issue, load_key, make_ca, name_of, request

MIDDLE_KEY = DATA / "ca/rsa3072-intermediate.key"
SIGNATURES_ONLY = x509.KeyUsage(True, *[False] * 8)


def test_the_name_constraints_of_every_link_are_honoured():
    root = make_ca("root.crt", x509.NameConstraints([x509.DNSName("example.com")], None))
    period = NOW - timedelta(days=1), NOW + timedelta(days=3000)
    middle = (
        x509.CertificateBuilder(
            name_of("root"), name_of("middle"), load_key(MIDDLE_KEY).public_key(), 2, *period
        )
        .add_extension(x509.BasicConstraints(True, None), critical=True)
        .add_extension(x509.NameConstraints(None, [x509.DNSName("b.example.com")]), critical=True)
        .sign(load_key(CA_KEY), hashes.SHA256())
    )
    put("chain.crt", middle.public_bytes(PEM) + root.read_bytes())
    requests = b"".join(map(request, ["a.example.com", "b.example.com", "a.example.org"]))
    ca = ("--key", MIDDLE_KEY, "--ca-cert", "chain.crt")
    done = issue("--out", "out.pem", stdin=requests, ca=ca, status=1)
    assert [entry["status"] for entry in entries("out.pem")] == ["issued", "refused", "refused"]
    assert "name constraints do not allow 'DNS:a.example.org'" in done.err


@pytest.mark.parametrize(
    ("extensions", "days", "cause"),
    [([SIGNATURES_ONLY], (-1, 9), "lacks keyCertSign"), ([], (1, 9), "not valid until")],
)
def test_a_ca_that_verifiers_reject_issues_nothing(extensions, days, cause):
    ca = ("--key", CA_KEY, "--ca-cert", make_ca("ca.crt", *extensions, days=days))
    assert cause in issue("--out", "out", stdin=request("a.example.com"), ca=ca, status=1).err
    assert not Path("out").exists()
