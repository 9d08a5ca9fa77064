"""However a job of `rnsign issue` is stopped, each request ends with exactly one certificate."""

import json
import random
import resource
import signal
import subprocess
from functools import cache
from pathlib import Path

import pytest
from programs import SANITIZED, Daemon, put, start, stop_all, until

from pki import CA, CA_CERT, CA_KEY, certificates, entries, issue, make_ca, request

HOSTS = [f"h{number}.example.com" for number in range(4000)]


@cache
def fleet(count=None):
    return b"".join(map(request, HOSTS[:count]))


def written():
    files = [Path("out")] if Path("out").is_file() else sorted(Path("out").glob("*.pem"))
    return b"".join(file.read_bytes() for file in files)


def whole_certificates():
    return b"".join(written().rpartition(b"-----END CERTIFICATE-----\n")[:2])


def check_finished(kept, count=None):
    assert written().startswith(kept)
    leaves, (ca,) = certificates(put("all.pem", written())), certificates(CA_CERT)
    assert [leaf.subject.rfc4514_string()[3:] for leaf in leaves] == HOSTS[:count]
    assert [int(entry["serial"], 16) for entry in entries("out")] == [
        x.serial_number for x in leaves
    ]
    for leaf in leaves:
        leaf.verify_directly_issued_by(ca)


def start_job(*arguments, beyond=0):
    """Returns once the output has grown."""
    job = start("rnsign", "issue", *arguments, "in.pem", stderr=subprocess.DEVNULL)
    until(lambda: len(written()) > beyond or job.poll() is not None, pause=0.001)
    return job


@pytest.mark.skipif(SANITIZED, reason="it takes minutes under a sanitizer")
@pytest.mark.parametrize("form", ["--out", "--out-dir"])
def test_killed_again_and_again(form):
    put("in.pem", fleet())
    kept, kills = b"", 0
    while start_job(*CA, "--threads", 1, form, "out", beyond=len(written())).poll() is None:
        stop_all()
        assert written().startswith(kept)
        kept, kills = whole_certificates(), kills + 1
    assert kills >= 3
    check_finished(kept)


def test_cut_off_at_any_byte():
    put("in.pem", fleet(6))
    issue("--out", "out", "in.pem")
    output, manifest = written(), Path("out.manifest.jsonl").read_bytes()
    header, choose = manifest.index(b"\n") + 1, random.Random(5).randrange
    for _ in range(40):
        # A line is written only after its certificate.
        lines = manifest[: choose(len(manifest))]
        recorded = max(lines.count(b"\n") - 1, 0)
        least = sum(entry["output_bytes"] for entry in entries("out")[:recorded])
        put("out", output[: choose(least, len(output))] if len(lines) >= header else b"")
        put("out.manifest.jsonl", lines)
        kept = whole_certificates()
        issue("--out", "out", "in.pem")
        check_finished(kept, 6)
        output, manifest = written(), Path("out.manifest.jsonl").read_bytes()


@pytest.mark.parametrize(
    ("recorded", "finished"),
    [("0-1", "012"), ("0-1-", "012"), ("-0-", "012"), ("012-", "012"), ("0-2", "02")],
)
def test_a_release_saw_other_unreadable_entries(recorded, finished):
    """Digits are the requests that it issued, and a dash is text or a request that it refused."""
    put("in.pem", fleet(3))
    issue("--out", "out", "in.pem")
    header = Path("out.manifest.jsonl").read_text().splitlines()[0]
    issued, records = entries("out"), written().split(b"-----BEGIN")[1:]
    refused = {"source": "in.pem", "sha256": None, "status": "refused", "reason": "unreadable"}
    lines = [refused if mark == "-" else issued[int(mark)] for mark in recorded]
    lines = [json.dumps(line | {"index": index}) for index, line in enumerate(lines, 1)]
    put("out.manifest.jsonl", "\n".join([header, *lines, ""]))
    put("out", b"".join(b"-----BEGIN" + records[int(mark)] for mark in recorded.replace("-", "")))
    kept = written()
    issue("--out", "out", "in.pem", status=1)
    assert written().startswith(kept)
    subjects = [leaf.subject.rfc4514_string()[3:] for leaf in certificates("out")]
    assert subjects == [HOSTS[int(mark)] for mark in finished]


def test_a_full_disk():
    put("in.pem", fleet(600))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    done = issue("--out", "out", "in.pem", status=1, preexec_fn=limit_files)
    assert "Run the same command again" in done.err
    kept = whole_certificates()
    issue("--out", "out", "in.pem")
    check_finished(kept, 600)


def test_a_lost_server():
    put("in.pem", fleet())
    put("keys/ca.pem", CA_KEY)
    server = Daemon("--keys", "keys", "--engine", "cpu-portable", "--threads", 1)
    ca = ("--server", server.address, "--key", "ca", "--ca-cert", CA_CERT)
    job = start_job(*ca, "--retry-for", 0.2, "--out", "out")
    server.process.kill()
    assert job.wait() == 1
    kept = whole_certificates()
    Daemon("--keys", "keys", listen=server.address)
    issue("--out", "out", "in.pem", ca=ca)
    check_finished(kept)


def test_a_second_job_on_the_same_output_is_refused():
    put("in.pem", fleet())
    job = start_job(*CA, "--engine", "cpu-portable", "--out", "out")
    job.send_signal(signal.SIGSTOP)
    assert "another" in issue("--out", "out", "in.pem", status=1).err


def test_another_job_leaves_the_output_alone():
    put("in.pem", fleet(3))
    issue("--out", "out", "in.pem")
    before = written()
    other_ca = ("--key", CA_KEY, "--ca-cert", make_ca("other.crt"))
    assert "inputs" in issue("--out", "out", stdin=fleet(4), status=1).err
    assert "CA" in issue("--out", "out", "in.pem", ca=other_ca, status=1).err
    assert "profile" in issue("--days", 9, "--out", "out", "in.pem", status=1).err
    assert "not this job's" in issue("--out", "out", "--manifest", "m", "in.pem", status=1).err
    assert "earlier run" in issue("--out", "out", "in.pem").err
    assert written() == before
    put("out", before.replace(b"MII", b"MIJ"))
    assert "missing or changed" in issue("--out", "out", "in.pem", status=1).err
