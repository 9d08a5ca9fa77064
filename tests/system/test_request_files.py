"""Whatever a file of requests looks like, each request is issued or reported."""

import base64
import csv
import io
import json
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from programs import put, run

from pki import PEM, SUBJECT_KEY, entries, issue, key_pem, request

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


def one_line(pem):
    return body(pem).replace(b"\n", b"").decode()


@pytest.mark.parametrize(
    "cell",
    [
        pytest.param(one_line(B), id="base64"),
        pytest.param(body(B).decode(), id="lines of base64"),
        pytest.param(base64.b64encode(B).decode(), id="PEM in base64"),
        pytest.param(base64.b64decode(body(B)).hex(), id="hex"),
        pytest.param(base64.b64decode(body(B)).hex(":"), id="hex with colons"),
        pytest.param(base64.b64encode(f"b\n{B.decode()}".encode("utf-16")).decode(), id="UTF-16"),
        pytest.param(one_line(B)[:8] + "\\/\\u002B" + one_line(B)[10:], id="escaped"),
        pytest.param(quote(B), id="for a URL"),
        pytest.param(quote("csr=" + one_line(B)), id="in a query"),
        pytest.param(B.decode().lower()[:36] + "\n" + body(B).decode(), id="lower case"),
    ],
)
@pytest.mark.parametrize("form", [",", ";", "\t", "JSON"])
def test_each_request_in_a_table_is_issued_or_refused(cell, form):
    rows = [["id", "csr"], *enumerate([cell, A.decode(), cell, cell, C.decode(), cell])]
    table = io.StringIO()
    if form == "JSON":
        table.write(json.dumps(rows).replace("\\\\", "\\"))
    else:
        csv.writer(table, delimiter=form).writerows(rows)
    expected = ["refused", "issued", "refused", "refused", "issued", "refused"]
    assert statuses(table.getvalue(), status=1) == expected


def test_a_table_says_that_its_other_cells_are_ignored():
    done = issue("--out", "out", put("in.csv", f'id,csr\n1,"{A.decode()}"\n2,b.csr\n'))
    assert "rows with no such cell, are ignored" in done.err
    done = issue("--out", "bare", put("in.csv", f"id,csr\n1,{one_line(A)}\n"), status=1)
    assert "save each as PEM" in done.err


def test_a_request_far_from_any_block_is_refused():
    prose = b"Nothing to see here.\n" * 30_000
    stray = b"id," + one_line(B).encode() + b"\n"
    found = statuses(prose.join([b"", A, stray, C, b""]), status=1)
    assert found == ["issued", "refused", "issued"]
    assert [(x["position"], x["line"]) for x in entries("out")][::2] == [
        (1, 30_001),
        (3, 90_002 + A.count(b"\n")),
    ]
    assert "not PEM" in issue("--out", "prose", stdin=prose, status=1).err
    assert len(entries("prose")) == 1


def test_an_archive_is_not_half_read():
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr("a.csr", A)
        archive.writestr("b.csr", B, zipfile.ZIP_DEFLATED)
    assert "archive" in issue("--out", "zip", "in.zip", status=1).err
    attached = A + b"\n" + base64.encodebytes(Path("in.zip").read_bytes())
    assert statuses(attached, status=1)[:2] == ["issued", "refused"]


def test_long_text_after_a_request_is_only_text():
    assert statuses(A + b"Nothing to see here.\n" * 30_000) == ["issued"]


def test_a_second_request_in_one_block_is_refused():
    both = base64.encodebytes(base64.b64decode(body(A)) + base64.b64decode(body(B)))
    assert statuses(A.replace(body(A), both), status=1) == ["issued", "refused"]


def test_a_key_beside_its_request_is_skipped_with_a_warning():
    with_curve = run("openssl", "ecparam", "-genkey", "-name", "P-256").stdout
    found = statuses(with_curve + A + B + key_pem(SUBJECT_KEY))
    assert found == ["skipped", "skipped", "issued", "issued", "skipped"]
    assert ["private key" in str(x.get("warnings")) for x in entries("out")].count(True) == 2
    assert "private key" in issue("--out", "alone", stdin=with_curve, status=1).err


def test_a_hidden_request_is_named():
    for name in ("a.csr", ".b.csr", "._a.csr", ".a.csr.swp"):
        put(f"in/{name}", A)
    done = issue("--out", "out", "in")
    assert done.err.count("warning") == 1 and "'in/.b.csr' is hidden" in done.err


def test_a_hidden_folder_of_requests_is_named():
    for name in ("a.csr", ".new/site/b.csr", ".git/HEAD", "..data/a.csr"):
        put(f"in/{name}", A)
    for _ in range(2):  # The second run finds the job's own output there.
        done = issue("--out-dir", "in/.certs", "in")
        assert done.err.count("warning") == 1 and "'in/.new' is hidden" in done.err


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
