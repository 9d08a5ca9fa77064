"""A job that the first release began ends as that release would have ended it."""

import csv
import shutil
from pathlib import Path

import pytest
from programs import DATA, put

from pki import certificates, entries, issue

with (DATA / "first-rules/jobs.tsv").open() as table:
    JOBS = {
        row["output"]: row["arguments"].split() for row in csv.DictReader(table, delimiter="\t")
    }


@pytest.fixture(autouse=True)
def in_a_copy(own_folder, monkeypatch):
    for folder in ("first-rules", "issuing"):
        shutil.copytree(DATA / folder, folder)
    monkeypatch.chdir("first-rules")


def stop(output, recorded, written):
    """Leaves that many lines in the manifest, and that many records in the output."""
    manifest = Path(f"{output}.manifest.jsonl")
    size = sum(entry.get("output_bytes", 0) for entry in entries(output)[:written])
    put(output, Path(output).read_bytes()[:size])
    put(manifest, "".join(manifest.read_text().splitlines(keepends=True)[: 1 + recorded]))


def contents(output):
    return [
        (x.subject, x.tbs_certificate_bytes.partition(x.subject.public_bytes())[2])
        for x in certificates(output)
    ]


def outcomes(output):
    return [(x["index"], x["position"], x["status"], x.get("names")) for x in entries(output)]


@pytest.mark.parametrize("written", [1, 99])
@pytest.mark.parametrize("output", JOBS)
def test_it_is_finished_under_the_rules_that_it_began_with(output, written):
    expected = contents(output), outcomes(output)
    status = int(any(entry["status"] == "refused" for entry in entries(output)))
    stop(output, 1, written)
    kept = Path(output).read_bytes()
    done = issue("--out", output, *JOBS[output], ca=(), status=status)
    assert Path(output).read_bytes().startswith(kept)
    assert (contents(output), outcomes(output)) == expected
    if output != "expired-twin.out":
        assert "a new job would refuse" in done.err or "the renewal gains" in done.err


def test_what_joins_it_later_has_the_current_rules():
    before = contents("names.out")
    arguments = ("--out", "names.out", "--retry-refused", *JOBS["names.out"])
    put("more.pem", Path("../issuing/custom-extension.csr").read_bytes())
    done = issue(*arguments, "more.pem", "limited.pem", ca=())
    assert contents("names.out")[: len(before)] == before
    assert len(contents("names.out")) == len(before) + 4 and "1 skipped" in done.err


def test_one_that_wrote_nothing_starts_again_with_the_current_rules():
    stop("expired-root.out", 0, 0)
    done = issue("--out", "expired-root.out", *JOBS["expired-root.out"], ca=(), status=1)
    assert "expired" in done.err and not Path("expired-root.out").read_bytes()
