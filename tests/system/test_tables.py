"""`rnsign issue --table` reads CSV as spreadsheets save it, and a cell is only a value."""

import base64
import csv
import io
import json
import random
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from programs import DATA, put
from records import DB, listed
from verifiers import Case, assert_accepted

from pki import (
    CA_CERT,
    CA_KEY,
    PEM,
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

DER = serialization.Encoding.DER
SPKI = serialization.PublicFormat.SubjectPublicKeyInfo
FACTORY = request("ATECC608").decode()
NAMING = ("--subject", "CN={id},O=Example", "--san", "DNS:{id}.example.com")
FILES = ("--out-dir", "out", "--file-name", "{id}.crt")


def public(key=SUBJECT_KEY, form=SPKI):
    return key.public_key().public_bytes(PEM, form).decode()


def sheet(*rows, delimiter=",", end="\r\n", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=end, quoting=quoting).writerows(rows)
    return text.getvalue()


def devices(*ids):
    return sheet(["id", "csr"], *([each, FACTORY] for each in ids))


def from_table(contents, *flags, **options):
    return issue("--table", put("t.csv", contents), *(flags or NAMING + FILES), **options)


def attributes(file):
    return [(each.rfc4514_attribute_name, each.value) for each in certificates(file)[0].subject]


def names(file):
    return list(extension(certificates(file)[0], x509.SubjectAlternativeName).value)


def written():
    return sorted(file.name for file in Path("out").iterdir())


ROWS = [["007", FACTORY, 'a "b", c;\nd'], ["1e3", request("ATECC608").decode(), ""]]
HEADER = ["id", "csr", "note"]
SAVED_AS = {
    "commas": sheet(HEADER, *ROWS),
    "semicolons": sheet(HEADER, *ROWS, delimiter=";"),
    "tabs": sheet(HEADER, *ROWS, delimiter="\t", end="\n"),
    "old Mac lines": sheet(HEADER, *ROWS, end="\r", quoting=csv.QUOTE_ALL).replace("\n", "\r"),
    "a byte order mark": "\ufeff" + sheet(HEADER, *ROWS, quoting=csv.QUOTE_ALL),
    "UTF-16": sheet(HEADER, *ROWS, delimiter="\t").encode("utf-16"),
    "a title": sheet(["Fleet; spring", "", ""], [], ["CSR"], HEADER, *ROWS),
    "a line that names the delimiter": "sep=;\n" + sheet(HEADER, *ROWS, delimiter=";"),
    "empty rows": sheet([], HEADER, [], ROWS[0], ["", " ", ""], ROWS[1], [], ["", "", ""]),
    "other case and spaces": sheet([" ID\u00a0", "Csr ", "", ""], [" 007 ", FACTORY], ROWS[1]),
    "no last line end": sheet(HEADER, *ROWS).rstrip(),
    "a formula for the zeros": sheet(HEADER, ['="007"', FACTORY], ROWS[1]),
    "a quote in a plain cell": sheet(HEADER, *ROWS).rstrip() + '5" disk\n',
    "another encoding elsewhere": sheet(HEADER, ROWS[0], [*ROWS[1][:2], "café"]).encode("cp1252"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_gives_the_same_however_it_is_saved(form):
    assert "warning" not in from_table(SAVED_AS[form]).err
    assert written() == ["007.crt", "1e3.crt"]
    assert attributes("out/007.crt") == [("CN", "007"), ("O", "Example")]
    assert names("out/007.crt") == [x509.DNSName("007.example.com")]


def test_requests_and_keys_in_cells_and_in_files():
    rsa, ed = load_key(DATA / "keys/clean/rsa2048.pem"), ed25519.Ed25519PrivateKey.generate()
    keys = [SUBJECT_KEY, SUBJECT_KEY, ed, rsa, *[SUBJECT_KEY] * 4]
    spki = SUBJECT_KEY.public_key().public_bytes(DER, SPKI)
    put("data/files/a.csr", FACTORY)
    put("data/b.der", SUBJECT_KEY.public_key().public_bytes(DER, SPKI))
    table = sheet(
        ["id", "csr", "Public Key"],
        [0, "files/a.csr"],
        [1, FACTORY.replace("\n", "\\n")],
        [2, "", base64.b64encode(ed.public_key().public_bytes(DER, SPKI)).decode()],
        [3, "", public(rsa, serialization.PublicFormat.PKCS1)],
        [4, "", "b.der"],
        [5, "", spki.hex()],
        [6, "", spki[-65:].hex(":")],
        [7, "", spki[-64:].hex().upper()],
    )
    done = issue("--table", put("data/t.csv", table), *NAMING, *FILES)
    assert "these rows have the same request or key: rows 2 and 3" in done.err
    for number, key in enumerate(keys):
        assert certificates(f"out/{number}.crt")[0].public_key() == key.public_key()
    assert_accepted(*(Case(file, CA_CERT) for file in Path("out").iterdir()))


def test_a_table_from_standard_input_into_one_file():
    issue("--table", "-", *NAMING, "--out", "all.pem", stdin=devices("a", "b").encode())
    assert [each.subject.rdns[0].rfc4514_string() for each in certificates("all.pem")] == [
        "CN=a",
        "CN=b",
    ]


OFF_CURVE = base64.b64encode(SUBJECT_KEY.public_key().public_bytes(DER, SPKI)[:-8] + bytes(8))
SCALAR = SUBJECT_KEY.private_numbers().private_value.to_bytes(32)
BAD_ROWS = [
    (["", FACTORY], "column 'id': the cell is empty"),
    (["a b", FACTORY], "column 'id': the alternative name 'DNS:a b.example.com' is malformed"),
    (["a\nb", FACTORY], "column 'id': the cell has a line break"),
    (["*", FACTORY], "column 'id': '*' has a *"),
    (["x" * 65, FACTORY], "a length or a character that the attribute CN cannot have"),
    (["1.23457E+11", FACTORY], "column 'id': '1.23457E+11' is a number that a spreadsheet has"),
    (["#N/A", FACTORY], "column 'id': '#N/A' is the error of a spreadsheet's formula"),
    ([key_pem(SUBJECT_KEY).decode(), FACTORY], "column 'id': the cell has a private key"),
    (["n", "", SCALAR.hex(":")], "column 'public_key': it is not PEM"),
    (["o", "", base64.b64encode(SCALAR).decode()], "column 'public_key': it is not PEM"),
    (["c"], "column 'csr': the cell is empty"),
    (["d", "missing.csr"], "column 'csr': cannot open 'missing.csr'"),
    (["e", FACTORY[:200]], "column 'csr': it is truncated"),
    (["f", FACTORY + FACTORY], "column 'csr': it has 2 objects"),
    (["g", public()], "column 'csr': it is a public key, not a request"),
    (["h", "", key_pem(SUBJECT_KEY).decode()], "column 'public_key': it has a private key"),
    (["i", "", OFF_CURVE.decode()], "column 'public_key': its public key is not a point"),
    (["j", "", public(ec.generate_private_key(ec.SECP256K1()))], "column 'public_key': its key"),
    (["k", FACTORY, public()], "column 'csr' is filled too"),
    (["l", FACTORY, "", "stray"], "column 4 has no name"),
    (["m", (DATA / "csrs/edited-after-signing.csr").read_text()], "signature does not verify"),
]


def test_a_bad_row_is_named_and_the_others_go_on():
    rows = [["Title"], ["id", "csr", "public_key"], ["first", FACTORY], []]
    done = from_table(sheet(*rows, *(row for row, _ in BAD_ROWS), ["last", FACTORY]), status=1)
    errors = [line for line in done.err.splitlines() if " row " in line and "error" in line]
    for number, ((_, cause), error) in enumerate(zip(BAD_ROWS, errors, strict=True), 5):
        assert f"'t.csv' row {number}: " in error
        assert cause in error
    assert written() == ["first.crt", "last.crt"]
    assert [entry["row"] for entry in entries("out")] == [3, *range(5, 6 + len(BAD_ROWS))]
    in_pem = key_pem(SUBJECT_KEY).decode().splitlines()[1]
    for secret in (in_pem, SCALAR.hex(":"), base64.b64encode(SCALAR).decode()):
        assert secret not in done.err + Path("out.manifest.jsonl").read_text()


def test_a_used_cell_in_another_encoding_is_refused():
    done = from_table(devices("café").encode("cp1252"), status=1)
    assert "row 2: column 'id': 'caf\\xe9' is not printable text in UTF-8" in done.err


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (devices("a", "b", "A"), "would share a file: rows 2 and 4 ('A.crt')"),
        (devices("a") + 'b,"x\nc,y\n', "row 3: a quote lacks its closing one"),
        (devices("a") + 'b,"x\nc,"y"\n', "row 3: a quoted cell has a quote that is not doubled"),
        (devices("a") + 'b,"' + "x" * 1_200_000, "row 3: it is longer than the limit of 1 MiB"),
        (sheet(["a", FACTORY]) + devices("b"), "row 1 has a request or a key, and is above"),
        (sheet(["name", "csr"], ["a", FACTORY]), "the columns in row 1 are 'name', 'csr'"),
        (sheet(["id", "ID", "csr"], ["a", "b", FACTORY]), "row 1 names two columns 'id'"),
        ("id,request\na,b\n", "names a column 'csr' or 'public_key'"),
        (devices(), "it has no rows"),
        ("", "the file is empty"),
        (b"PK\3\4\0\0", "it is a workbook"),
    ],
    ids=lambda value: "" if len(value) > 60 else None,
)
def test_a_table_that_stops_the_job_before_anything_is_signed(table, cause):
    assert cause in from_table(table, status=1).err
    assert [file.name for file in Path().iterdir()] == ["t.csv"]


def test_a_cell_is_one_value():
    choose = random.Random(18)
    pieces = [",OU=x", "+CN=y", "/O=z", "{id}", "\\", '"', "'", "=", "é", "#", ";", "$(id)", "%s"]
    cells = [f"a{''.join(choose.choices(pieces, k=3))}z" for _ in range(50)]
    from_table(devices(*cells), "--subject", "O=Example\\, Inc., CN={id}", "--out", "out")
    for cell, leaf in zip(cells, certificates("out"), strict=True):
        assert [each.value for each in leaf.subject] == ["Example, Inc.", cell]


@pytest.mark.parametrize(
    ("flag", "template", "cell"),
    [
        ("--san", "DNS:{id}.example.com", "a.test,DNS:b"),
        ("--san", "URI:spiffe://example.com/device/{id}", "../admin"),
        ("--san", "URI:spiffe://example.com/device/{id}", ".."),
        ("--san", "URI:https://{id}.example.com", "other.test/"),
        ("--san", "UPN:{id}@example.com", "admin@other.test"),
        ("--subject", "CN={id}.example.com", "*"),
        ("--subject", "CN={id}@example.com", "admin@other.test"),
        ("--file-name", "{id}.crt", "../escaped"),
        ("--file-name", "{id}.crt", "a\\b"),
        ("--file-name", "{id}", ".."),
        ("--file-name", "{id}.crt", "x" * 252),
    ],
)
def test_a_cell_cannot_add_a_name_or_a_folder(flag, template, cell):
    done = from_table(devices(cell), flag, template, "--out-dir", "out", status=1)
    assert "row 2: column 'id': " in done.err
    assert not list(Path().rglob("*.crt")) and not written()


def test_every_kind_of_name_and_optional_cells():
    table = sheet(
        ["id", "ip", "unit", "csr"], ["a", "::0001", "Lab", FACTORY], ["b", "", "", FACTORY]
    )
    flags = (
        *("--subject", "/c=FR/OU={unit?}/serialnumber={id}"),
        *("--san", "dns:{id}.example.com, IP:{ip?}", "--san", "email:{id}@example.com"),
        *("--san", "URI:urn:dev:{ID},UPN:{id}@example.com,hardware:1.2.3:SN{id}"),
    )
    from_table(table, *flags, *FILES, *DB)
    for name in ("snb", "hardware:1.2.3:SNb"):
        assert [each["names"][-1] for each in listed("--name", name)] == ["hardware:1.2.3:SNb"]
    assert attributes("out/a.crt") == [("C", "FR"), ("OU", "Lab"), ("2.5.4.5", "a")]
    assert attributes("out/b.crt") == [("C", "FR"), ("2.5.4.5", "b")]
    assert [str(name.value) for name in names("out/a.crt")[:4]] == [
        "a.example.com",
        "::1",
        "a@example.com",
        "urn:dev:a",
    ]
    assert names("out/b.crt")[3].value.endswith(b"b@example.com")
    module = x509.OtherName(x509.ObjectIdentifier("1.3.6.1.5.5.7.8.4"), b"0\t\6\2*\3\4\3SNb")
    assert names("out/b.crt")[4] == module


def test_what_the_request_asked_for_gives_way():
    table = sheet(["id", "csr"], ["a", request("own.example.com", "own.example.com").decode()])
    done = from_table(table, "--subject", "CN=Device {id}", "--profile", "client", "--out", "1")
    assert "the templates take the place of the name 'DNS:own.example.com'" in done.err
    assert entries("1")[0]["names"] == []
    from_table(table, "--san", "DNS:{id}.test", "--out", "2")
    assert (entries("2")[0]["subject"], entries("2")[0]["names"]) == (
        "CN=own.example.com",
        ["DNS:a.test"],
    )
    from_table(table, "--out", "3")
    assert entries("3")[0]["names"] == ["DNS:own.example.com"]


def test_the_profile_and_the_chain_apply_to_the_result():
    table = sheet(["id", "host", "csr"], *([n, f"{n}.{d}", FACTORY] for n, d in ["ax", "by", "cz"]))
    put("p.toml", '[profiles.p]\nallowed_names = ["DNS:x", "DNS:y"]\nfixed_subject = ["C=FR"]')
    ca = make_ca("ca.crt", x509.NameConstraints(None, [x509.DNSName("y")]))
    flags = ("--profile-file", "p.toml", "--profile", "p", "--subject", "CN=No {id}")
    limited = ("--key", CA_KEY, "--ca-cert", ca)
    done = from_table(table, *flags, "--san", "DNS:{host}", *FILES, ca=limited, status=1)
    assert "row 3: column 'host': the CA's name constraints do not allow 'DNS:b.y'" in done.err
    assert "row 4: column 'host': the profile does not allow the name 'DNS:c.z'" in done.err
    assert attributes("out/a.crt") == [("C", "FR"), ("CN", "No a")]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--subject", "CN={id"), "a { lacks its }"),
        (("--subject", "O=Example, Inc.,CN={id}"), "'Inc.' is not an attribute"),
        (("--subject", "CN={id}/O=Example"), "is several attributes"),
        (("--subject", "{id}=x"), "is not an attribute"),
        (("--subject", "C=France"), "the attribute C cannot have"),
        (("--subject", ""), "it is empty"),
        (("--san", "{id}.example.com"), "must start with DNS:"),
        (("--file-name", "{site}/{id}.crt"), "cannot name a folder"),
    ],
)
def test_a_bad_template_is_wrong_usage(flags, cause):
    assert cause in from_table(devices("a"), *flags, "--out-dir", "out", status=2).err


def test_a_dry_run_shows_names_and_files():
    done = from_table(devices("007"), *NAMING, *FILES, "--db", "ca.db", "--dry-run")
    line = json.loads(done.out)
    assert (line["subject"], line["file"]) == ("CN=007, O=Example", "007.crt")
    assert [file.name for file in Path().iterdir()] == ["t.csv"]


def test_corrected_rows_are_added_once():
    retry = (*NAMING, *FILES, "--retry-refused")
    from_table(devices("a", "b b", "c"), status=1)
    first = Path("out/a.crt").read_bytes()
    assert "add corrected requests with --retry-refused" in from_table(devices("a"), status=1).err
    assert "no longer holds" in from_table(devices("a", "b"), *retry, status=1).err
    for _ in range(2):
        from_table(devices("c", "b", "a"), *retry)
    assert written() == ["a.crt", "b.crt", "c.crt"]
    assert Path("out/a.crt").read_bytes() == first

    again = put("more.csv", sheet(["id", "csr"], ["A", request("other").decode()]))
    assert "row 2 would share a file" in issue("--table", again, *retry, status=1).err
    other = ("--subject", "CN={id}", *FILES)
    assert "other templates" in from_table(devices("a"), *other, status=1).err


def test_rows_that_give_the_same_names_get_a_warning():
    done = from_table(devices("a", "b", "a"), *NAMING, "--out", "out")
    assert "these rows give the same names: rows 2 and 4" in done.err


def test_a_job_is_the_same_however_its_tables_path_is_written():
    from_table(devices("a") + "b,missing.csr\n", status=1)
    done = issue("--table", Path("t.csv").resolve(), *NAMING, *FILES, status=1)
    assert "2 of these by an earlier run" in done.err
