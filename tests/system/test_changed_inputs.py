"""Only what the manifest recorded is signed, and corrected requests join it by --retry-refused."""

import json
import subprocess
from pathlib import Path

import pytest
from programs import SANITIZED, put, start, until

from pki import CA, certificates, entries, issue, request

A, B, C, D = (request(f"{name}.example.com") for name in "abcd")
RETRY = "--retry-refused"
FORMS = ["--out", "--out-dir"]


def hosts():
    files = [Path("out")] if Path("out").is_file() else sorted(Path("out").glob("*.pem"))
    return [leaf.subject.rfc4514_string()[3:] for file in files for leaf in certificates(file)]


def letters():
    return "".join(host[0] for host in hosts())


@pytest.mark.skipif(SANITIZED, reason="it takes minutes under a sanitizer")
def test_an_input_that_changes_during_a_job_is_not_signed():
    # The signer is slow, so these are far more than are read ahead at the start.
    names = [f"h{number}.example.com" for number in range(4000)]
    inputs = [put("first.pem", b"".join(map(request, names))), put("last.pem", A)]
    slowly = ("--engine", "cpu-portable", "--threads", 1, "--out", "out")
    job = start("rnsign", "issue", *CA, *slowly, *inputs, stderr=subprocess.PIPE)
    until(lambda: Path("out.manifest.jsonl").exists(), pause=0.001)
    put("last.pem", B)
    assert b"'last.pem' changed while the job ran" in job.communicate()[1]
    assert job.returncode == 1 and "b.example.com" not in hosts()

    put("last.pem", A)
    issue("--out", "out", *inputs)
    assert hosts() == [*names, "a.example.com"]


def forge(signed, recorded):
    """Leaves what a release did when its inputs changed from `recorded` to `signed`."""
    issue("--out", "other", put("in.pem", recorded))
    issue("--out", "out", put("in.pem", signed))
    header = Path("other.manifest.jsonl").read_text().splitlines(keepends=True)[0]
    put("out.manifest.jsonl", header + "".join(json.dumps(x) + "\n" for x in entries("out")))
    put("in.pem", recorded)


@pytest.mark.parametrize("signed", [A + D + C, A + D, A + B + C + D, B + A + C])
def test_a_manifest_of_other_requests_is_no_success(signed):
    forge(signed, A + B + C)
    before = letters()
    assert "changed while an earlier run" in issue("--out", "out", "in.pem", status=1).err
    assert letters() == before


def test_a_request_that_was_passed_over_is_reported_until_it_is_retried():
    forge(A + C, A + B + C)
    assert "passed over 1 of the requests" in issue("--out", "out", "in.pem", status=1).err
    issue("--out", "out", RETRY, "in.pem")
    assert letters() == "acb"
    issue("--out", "out", "in.pem")


@pytest.mark.parametrize("form", FORMS)
def test_corrected_requests_join_the_output(form):
    for name, content in {"a": A, "b": B[:200], "c": C, "d": D[:200]}.items():
        put(f"in/{name}.csr", content)
    issue(form, "out", "in", status=1)
    first = Path("out.manifest.jsonl").read_text()
    put("in/b.csr", B)
    assert RETRY in issue(form, "out", "in", status=1).err
    assert "would_issue" in issue(form, "out", RETRY, "--dry-run", "in", status=1).out
    assert Path("out.manifest.jsonl").read_text() == first

    for _ in range(2):
        done = issue(form, "out", RETRY, "./in/", status=1)
        assert "3 issued, 1 refused" in done.err and "d.csr' #1" in done.err
        assert letters() == "acb" and len(entries("out")) == 5
    put("in/d.csr", D)
    done = issue(form, "out", RETRY, "in")
    assert "4 issued, 0 refused" in done.err and "warning" not in done.err
    assert letters() == "acbd" and Path("out.manifest.jsonl").read_text().startswith(first)
    assert [(x["index"], x["source"]) for x in entries("out") if x.get("retry")] == [
        (5, "./in/b.csr"),
        (6, "in/d.csr"),
    ]


def test_the_corrected_requests_may_come_alone_or_with_copies_of_others():
    issue("--out", "out", put("in.pem", A + B[:200] + b"\n" + C), status=1)
    done = issue("--out", "out", RETRY, put("fixed.pem", A + B + B))
    assert letters() == "acb" and "not among these inputs" in done.err
    issue("--out", "out", RETRY, stdin=D)
    assert letters() == "acbd"


def test_a_retry_changes_neither_an_issued_request_nor_the_profile():
    issue("--out", "out", put("in.pem", A + B[:200]), status=1)
    assert "profile" in issue("--out", "out", RETRY, "--days", 9, "in.pem", status=1).err
    done = issue("--out", "out", RETRY, put("in.pem", C + B), status=1)
    assert "certificate 1 was issued for a request that 'in.pem' no longer holds" in done.err
    assert "no longer holds" in issue("--out", "out", RETRY, Path("in.pem").resolve(), status=1).err
    assert letters() == "a"


def test_a_retry_needs_an_earlier_run():
    assert "there is no manifest" in issue("--out", "typo", RETRY, stdin=A, status=1).err
    assert not Path("typo").exists()


def test_a_retry_remembers_a_job_that_issued_nothing():
    issue("--out", "out", put("a.csr", A[:200]), put("b.csr", B[:200]), status=1)
    assert "not among these inputs" in issue("--out", "out", RETRY, put("a.csr", A)).err
    assert [entry["status"] for entry in entries("out")] == ["refused", "refused", "issued"]


def test_a_refusal_is_recorded_once_whatever_its_file_is_named():
    put("in/b\udce9.csr", B[:200])
    put("in/a.csr", A)
    for flags in ([], [RETRY], [RETRY]):
        assert "warning" not in issue("--out", "out", *flags, "in", status=1).err
    assert len(entries("out")) == 2


def test_a_retry_says_that_the_job_had_not_finished():
    issue("--out-dir", "out", put("in.pem", A + B))
    assert [entry.get("last") for entry in entries("out")] == [None, True]
    keep_lines(1)
    Path("out/0000002-b.example.com.pem").unlink()
    assert "stopped before the end" in issue("--out-dir", "out", RETRY, stdin=C).err


def keep_lines(count):
    lines = Path("out.manifest.jsonl").read_text().splitlines(keepends=True)
    put("out.manifest.jsonl", "".join(lines[: 1 + count]))


@pytest.mark.parametrize("form", FORMS)
def test_a_retry_that_was_stopped_is_finished_exactly_once(form):
    broken = D[:200] + b"\n"
    issue(form, "out", put("in.pem", A + broken * 2), status=1)
    put("in.pem", A + broken + B + broken + C)
    issue(form, "out", RETRY, "in.pem", status=1)
    whole = entries("out")
    for count in range(3, len(whole)):
        keep_lines(count)
        issue(form, "out", RETRY, "in.pem", status=1)
        assert letters() == "abc" and entries("out") == whole


@pytest.mark.parametrize("form", FORMS)
def test_a_retry_does_not_pass_over_certificates_that_were_not_recorded(form):
    issue(form, "out", put("in.pem", A + B[:200] + b"\n" + C + D), status=1)
    keep_lines(2)
    before = entries("out")
    done = issue(form, "out", RETRY, put("in.pem", A + B + C + D), status=1)
    assert "a stopped run wrote from other inputs" in done.err and letters() == "acd"
    assert entries("out") == before
