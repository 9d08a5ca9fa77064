"""The record has every certificate that was ever written, and `rnsign certs list` finds them."""

import contextlib
import random
import shutil
import sqlite3
import subprocess
import time
from datetime import timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from programs import DATA, SANITIZED, put, run, start, stop_all, until
from records import DB, foreign, listed, revoke, serials, sql, subjects, take_in

from pki import CA, CA_CERT, NOW, certificates, entries, issue, request

END = b"-----END CERTIFICATE-----\n"


def table(count, prefix=""):
    put("a.csr", request("factory"))
    rows = "".join(f"{prefix}{number:05},a.csr\n" for number in range(count))
    return ("--table", put(f"{prefix}t.csv", f"id,csr\n{rows}"), "--subject", "CN=Device {id}")


def in_output(path="out"):
    """The serials of the whole certificates there."""
    path = Path(path)
    text = b"".join(
        file.read_bytes() for file in ([path] if path.is_file() else path.glob("[!.]*"))
    )
    whole = b"".join(text.rpartition(END)[:2])
    return (
        {each.serial_number for each in x509.load_pem_x509_certificates(whole)} if whole else set()
    )


def test_certificates_are_found_across_jobs():
    address = x509.IPAddress(ip_address("2001:db8::1"))
    issue(*DB, "--days", 10, "--out", "1.pem", stdin=request("Web", "WWW.example.com", address))
    issue(*DB, "--not-before", f"{NOW.year + 2}-01-01", "--out", "2.pem", stdin=request("later"))
    take_in(
        "-", stdin=foreign("old", days=(-9, -2), serial=0xAB) + foreign("gone") + foreign("[x]")
    )
    revoke("--name", "gone")
    revoke("--reason", "certificate_hold", "--name", "[x]")

    (web,) = certificates("1.pem")
    assert listed("--name", "web") == [
        {
            "serial": f"{web.serial_number:X}",
            "state": "valid",
            "subject": "CN=Web",
            "names": ["DNS:WWW.example.com", "IP:2001:db8::1"],
            "issuer": ", ".join(each.rfc4514_string() for each in web.issuer.rdns),
            "not_before": f"{web.not_valid_before_utc:%FT%TZ}",
            "not_after": f"{web.not_valid_after_utc:%FT%TZ}",
            "is_ca": False,
            **dict.fromkeys(["revoked_at", "reason", "invalid_since", "renewed_as"]),
        }
    ]
    for flags, found in {
        (): ["Web", "later", "old", "gone", "[x]"],
        ("--name", "www.EXAMPLE.com"): ["Web"],
        ("--name", "CN=web"): ["Web"],
        ("--name", "IP:2001:DB8:0::1"): ["Web"],
        ("--name", "example.com"): [],
        ("--name", "%"): [],
        ("--name", "' OR true --"): [],
        ("--match", "*.example.???"): ["Web"],
        ("--match", "[x*"): ["[x]"],
        ("--match", "CN=*E*"): ["Web", "later", "gone"],
        ("--serial", "00:ab"): ["old"],
        ("--serial", web.serial_number.to_bytes(20).hex(":")): ["Web"],
        ("--state", "pending,expired"): ["later", "old"],
        ("--state", "held"): ["[x]"],
        ("--state", "revoked"): ["gone"],
        ("--ending-within", "11d"): ["Web"],
        ("--ends-by", f"{NOW + timedelta(days=11):%F}"): ["Web", "old"],
        ("--ends-from", f"{NOW + timedelta(days=12):%F}", "--state", "valid"): [],
        ("--ca-cert", CA_CERT, "--name", "old"): ["old"],
    }.items():
        assert subjects(*flags) == found, flags
    listing = ("rnsign", "certs", "list", *DB, "--name", "web")
    assert run(*listing, "--pem").out == Path("1.pem").read_text()
    header, row = run(*listing).out.splitlines()
    assert header.index("STATE") == row.index("valid")


def test_a_name_cannot_write_to_the_terminal():
    take_in("-", stdin=foreign("a\x1b[2J\nb"))
    assert run("rnsign", "certs", "list", *DB).out.endswith("CN=a\\x1b[2J\\nb\n")


@pytest.mark.skipif(SANITIZED, reason="it takes minutes under a sanitizer")
def test_names_are_found_in_every_block_of_the_index():
    count = 2**13 + 10
    lines = (f"V\t400101000000Z\t\t{n + 1:04X}\tunknown\t/CN=d{n % 2**13}\n" for n in range(count))
    take_in("--ca-cert", CA_CERT, put("index.txt", "".join(lines)))
    assert serials("--name", "d5") == [6, 2**13 + 6]


@pytest.mark.skipif(SANITIZED, reason="it takes minutes under a sanitizer")
@pytest.mark.parametrize("output", [("--out", "out"), ("--out-dir", "out", "--file-name", "{id}")])
def test_killed_at_random_moments(output):
    count, choose, kept, kills = 6000, random.Random(18).uniform, set(), 0
    command = ("rnsign", "issue", *CA, *DB, "--threads", 1, *table(count), *output)
    for patience in range(1, 200):
        job = start(*command, stderr=subprocess.DEVNULL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            assert job.wait(choose(0, 0.1 * patience)) == 0
            break
        stop_all()
        kills += 1
        assert kept <= (kept := in_output())
        assert not kept or kept <= set(serials())
    assert kills >= 2
    assert kept <= in_output() == set(serials())
    assert subjects() == [f"Device {number:05}" for number in range(count)]


def test_what_was_recorded_and_not_written_is_written_later():
    put("in.pem", request("twice") * 2 + request("once"))
    issue(*DB, "--out", "out", "in.pem")
    whole, manifest = Path("out").read_bytes(), Path("out.manifest.jsonl").read_text()
    revoke("--name", "once", "--reason", "key_compromise")
    for lines, size in [(1, 0), (1, 50), (2, whole.index(END) + len(END)), (1, len(whole))]:
        put("out", whole[:size])
        put("out.manifest.jsonl", "".join(manifest.splitlines(keepends=True)[:lines]))
        issue(*DB, "--out", "out", "in.pem")
        assert Path("out").read_bytes() == whole
        assert len(listed()) == 3


def test_nothing_is_written_if_the_record_cannot_take_it():
    take_in(CA_CERT)
    sql("CREATE TRIGGER full BEFORE INSERT ON contents BEGIN SELECT raise(ABORT, 'no room'); END")
    job = (*DB, *table(600), "--out", "out")
    assert "the record 'ca.db': no room" in issue(*job, status=1).err
    assert not in_output() and not listed()
    sql("DROP TRIGGER full")
    issue(*job)
    assert len(in_output()) == len(listed()) == 600


def test_a_job_keeps_to_its_record():
    put("in.pem", request("a") + request("b"))
    issue(*DB, "--out", "with", "in.pem")
    issue("--out", "without", "in.pem")
    assert "another choice of --db" in issue("--out", "with", "in.pem", status=1).err
    assert "another choice of --db" in issue(*DB, "--out", "without", "in.pem", status=1).err
    assert "it is empty" in issue("--db", "", "--out", "new", "in.pem", status=2).err

    Path("ca.db").unlink()
    assert "lacks certificates that this job" in issue(*DB, "--out", "with", "in.pem", status=1).err
    manifest = Path("with.manifest.jsonl")
    put(manifest, manifest.read_text().splitlines(keepends=True)[0])
    issue(*DB, "--out", "with", "in.pem")
    assert len(in_output("with")) == 2
    assert in_output("with") <= set(serials())


def test_the_same_job_again_is_another_job():
    put("in/a.csr", request("a"))
    for _ in range(2):
        issue("--db", "in/ca.db", "--out", "out", "in")
        assert len(entries("out")) == 1
        Path("out").unlink()
        Path("out.manifest.jsonl").unlink()
    assert sql("SELECT count(DISTINCT serial) FROM certificates", "in/ca.db") == [(2,)]


def test_several_processes_start_and_share_one_record():
    commands = [("rnsign", "issue", *CA, *DB, *table(300, n), "--out", n) for n in "abcd"]
    jobs = [start(*command, stderr=subprocess.PIPE) for command in commands]
    for job in jobs:
        assert job.wait(120) == 0, job.stderr.read()
    assert sorted(serials()) == sorted(serial for n in "abcd" for serial in in_output(n))
    assert sql("PRAGMA integrity_check") == [("ok",)]


def test_a_writer_waits_its_turn_and_a_reader_does_not():
    take_in("-", stdin=foreign("a"))
    with contextlib.closing(sqlite3.connect("ca.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting = start("rnsign", "revoke", *DB, "--name", "a", stdout=subprocess.DEVNULL)
        time.sleep(0.3)
        assert subjects("--state", "valid") == ["a"]
        assert waiting.poll() is None
    until(lambda: waiting.poll() is not None)
    assert subjects("--state", "revoked") == ["a"]


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("text", "file is not a database"),
        ("other", "another program's database"),
        ("later", "its format version is 2, and this release reads 1"),
    ],
)
def test_what_is_no_record_is_left_alone(kind, cause):
    if kind == "text":
        put("ca.db", CA_CERT)
    elif kind == "other":
        sql("CREATE TABLE notes (text)")
    else:
        take_in(CA_CERT)
        sql("PRAGMA user_version = 2")
    before = Path("ca.db").read_bytes()
    assert cause in issue(*DB, "--out", "out", stdin=request("a"), status=1).err
    assert cause in run("rnsign", "certs", "list", *DB, status=1).err
    assert Path("ca.db").read_bytes() == before
    assert not Path("out").exists()


@pytest.mark.parametrize("name", [":memory:", "file:x?mode=memory"])
def test_a_records_name_is_only_a_name(name):
    issue("--db", name, "--out", "out", stdin=request("a"))
    assert "CN=a" in run("rnsign", "certs", "list", "--db", name).out


def test_a_record_of_format_1_opens_whole():
    shutil.copyfile(DATA / "record/format-1.db", "ca.db")
    assert [(each["subject"], each["reason"], bool(each["renewed_as"])) for each in listed()] == [
        ("CN=kept", None, True),
        ("CN=lost", "key_compromise", False),
        ("CN=kept", None, False),
        ("CN=indexed", "certificate_hold", False),
    ]
    assert len(serials("--name", "kept")) == 2
    done = run("rnsign", "crl", *CA, *DB, "--keep-expired", "--out", "crl.pem")
    assert "CRL number 2 has 2 entries" in done.err
