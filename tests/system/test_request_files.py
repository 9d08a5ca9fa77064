"""Whatever a file of requests looks like, each request is issued or reported."""

import base64

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from programs import put

from pki import PEM, SUBJECT_KEY, entries, issue, request

A, B, C = (request(f"{name}.example.com") for name in "abc")


def statuses(contents, status=0):
    issue("--out", "out", put("in.pem", contents), status=status)
    return [entry["status"] for entry in entries("out")]


def body(pem):
    return b"".join(pem.splitlines(keepends=True)[1:-1])


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"CERTIFICATE REQUEST", b"CSR"), (b"CERTIFICATE REQUEST", b"THING"), (b" ", b"\xc2\xa0")],
)
def test_a_file_of_many_parts_loses_no_request(old, new):
    requests = b"".join(request(f"h{number}.example.com") for number in range(1500))
    assert len(requests) > 2 * 256 * 1024
    assert statuses(requests.replace(old, new)) == ["issued"] * 1500


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("comment", ["# BACK-END servers", "# サーバーのための要求です。もう一つ"])
def test_a_comment_is_only_text(comment, encoding):
    text = f"{comment}\n{A.decode()}{comment}\n{B.decode()}{comment}\n"
    assert statuses(text.encode(encoding)) == ["issued"] * 2


@pytest.mark.parametrize(
    "damaged",
    [
        pytest.param(B.replace(b"CERTIFICATE REQUEST", b"CSR")[:150] + b"\n", id="cut short"),
        pytest.param(B.replace(b"CERTIFICATE REQUEST", b"THING")[:150] + b"\n", id="odd label"),
        pytest.param(b"-----BEGIN CE\n", id="cut in the label"),
        pytest.param(body(B), id="bare base64"),
        pytest.param(base64.b64decode(body(B)) + b"\n", id="DER"),
        pytest.param(b"# " + B.replace(b"\n", b"\n# ") + b"\n", id="commented out"),
        pytest.param(B.replace(b"\n-----END", b"=\n" + body(C) + b"-----END"), id="two in one"),
    ],
)
def test_what_is_left_of_a_request_is_refused(damaged):
    assert statuses(A + damaged + C, status=1) == ["issued", "refused", "issued"]


def test_what_follows_der_is_refused():
    assert statuses(base64.b64decode(body(A)) + B, status=1) == ["issued", "refused"]


def test_a_common_name_has_at_most_64_characters():
    def with_name(length):
        name = x509.NameAttribute(x509.OID_COMMON_NAME, "x" * length, _validate=False)
        builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([name]))
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("a.b")]), False)
        return builder.sign(SUBJECT_KEY, hashes.SHA256()).public_bytes(PEM)

    with pytest.warns(UserWarning, match="length"):
        requests = with_name(64) + with_name(65)
    assert statuses(requests, status=1) == ["issued", "refused"]
    assert "64" in entries("out")[1]["reason"]
