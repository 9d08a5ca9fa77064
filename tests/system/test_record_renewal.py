"""With a record, `rnsign issue --renew` picks what ends soon, and nothing that is revoked."""

import os
import shutil
import signal
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from programs import DATA, Daemon, put, run, start, until
from records import DB, foreign, listed, revoke, sql, subjects, take_in

from pki import CA, CA_CERT, CA_KEY, NOW, certificates, entries, extension, issue, make_ca, request

DUE = (*DB, "--renew", "--ending-within", "30d")
PROFILE = """[profiles.p]
base = "client"
days = 20
crl_urls = ["http://pki.example.com/ca.crl"]
ocsp_urls = ["http://ocsp.example.com"]
policies = ["1.3.6.1.4.1.32473.1"]
"""


def ending_soon(*names):
    """Certificates with keys of their own, which lasted 90 days."""
    keys = [ec.generate_private_key(ec.SECP256R1()) for _ in names]
    pems = [foreign(name, (-80, 10), key=key) for name, key in zip(names, keys, strict=True)]
    take_in(put("old.pem", b"".join(pems)))


def common_names(file):
    return [each.subject.rfc4514_string()[3:] for each in certificates(file)]


def as_if_killed(output, is_written=False):
    """Leaves a job as it is between recording its certificates and listing them. Gives them."""
    whole, manifest = Path(output).read_bytes(), Path(f"{output}.manifest.jsonl")
    put(output, whole if is_written else "")
    put(manifest, manifest.read_text().splitlines(keepends=True)[0])
    sql("UPDATE jobs SET is_finished = false WHERE id = (SELECT max(id) FROM jobs)")
    return whole


def test_what_is_due_is_renewed_once():
    ending_soon("due", "revoked", "held")
    take_in("-", stdin=foreign("later", (-1, 31)) + foreign("expired", (-9, -1)))
    revoke("--name", "revoked")
    revoke("--name", "held", "--reason", "certificate_hold")
    assert "1 would be issued, 0 refused, 2 skipped" in issue(*DUE, "--dry-run").err
    assert "1 issued, 0 refused, 2 skipped" in issue(*DUE, "--out", "1.pem").err
    (new,), old = certificates("1.pem"), certificates("old.pem")[0]
    assert (new.subject, new.public_key()) == (old.subject, old.public_key())
    assert new.not_valid_after_utc - new.not_valid_before_utc == timedelta(days=90)
    assert int(entries("1.pem")[0]["renews"], 16) == old.serial_number
    assert int(listed("--name", "due")[0]["renewed_as"], 16) == new.serial_number

    assert "No certificate is due" in issue(*DUE, "--out", "2.pem").err
    assert not list(Path().glob("2.pem*"))
    issue(*DUE, "--out", "1.pem")
    revoke("--name", "held", "--lift-hold")
    assert "Choose another output" in issue(*DUE, "--out", "1.pem", status=1).err
    issue(*DUE, "--out", "2.pem", "--hours", 2)
    assert common_names("2.pem") == ["held"]


def test_addresses_stay_under_the_same_ca_only():
    profile = ("--profile-file", put("p.toml", PROFILE), "--profile", "p")
    issue(*DB, *profile, "--out", "old.pem", stdin=request("a.example.com"))
    for _ in range(2):
        assert "warning" not in issue(*DUE, "--out", "same.pem").err
    (old,), (same,) = certificates("old.pem"), certificates("same.pem")
    assert set(same.extensions) == set(old.extensions)

    plain = issue(*DUE, "--profile", "client", "--dry-run")
    assert "leaves out the extension 2.5.29.32 (certificatePolicies) and" in plain.err
    key = DATA / "keys/clean/rsa2048.pem"
    new_ca = ("--key", key, "--ca-cert", make_ca("new.crt", key=key))
    moved = issue(*DUE, "--old-ca-cert", CA_CERT, "--out", "moved.pem", ca=new_ca)
    assert "(crlDistributionPoints)" in moved.err
    with pytest.raises(x509.ExtensionNotFound):
        extension(certificates("moved.pem")[0], x509.CRLDistributionPoints)


def test_given_certificates_are_held_to_the_record():
    ending_soon("good", "bad")
    revoke("--name", "bad", "--reason", "superseded")
    done = issue(*DB, "--renew", "--out", "out", "old.pem", put("u", foreign("unknown")), status=1)
    assert "it was revoked at" in done.err
    assert "the record lacks it" in done.err
    assert common_names("out") == ["good", "unknown"]
    assert "--old-ca-cert or --db" in issue("--renew", "--out", "x", "old.pem", status=2).err


def test_a_compromised_key_gets_no_certificate():
    issue(*DB, "--days", 10, "--out", "first.pem", stdin=request("a"))
    issue(*DUE, "--out", "second.pem")
    revoke("--reason", "key_compromise", "first.pem")
    skipped = issue(*DUE, "--out", "third.pem").err
    assert "revoked as compromised; it is skipped, and should be revoked too" in skipped
    assert "revoked as compromised" in issue(*DB, "--out", "b", stdin=request("b"), status=1).err
    assert subjects() == ["a", "a"]


def test_a_revocation_while_the_job_runs_counts():
    ending_soon("a", "b")
    put("keys/ca.pem", CA_KEY)
    daemon = Daemon("--keys", "keys")
    os.mkfifo("ca.crt")
    remote = ("--server", daemon.address, "--key", "ca", "--ca-cert", "ca.crt")
    flags = (*DUE, "--old-ca-cert", CA_CERT, "--out", "out")
    job = start("rnsign", "issue", *remote, *flags, stderr=subprocess.PIPE, text=True)
    # The job has the server's key by the time it opens the pipe. Its signatures then have to wait.
    with Path("ca.crt").open("wb") as pipe:
        daemon.process.send_signal(signal.SIGSTOP)
        pipe.write(CA_CERT.read_bytes())
    until(Path("out.manifest.jsonl").exists)
    revoke("--name", "a")
    daemon.process.send_signal(signal.SIGCONT)
    assert "1 issued, 0 refused, 1 skipped" in job.communicate(timeout=60)[1]
    assert common_names("out") == ["b"]
    assert subjects() == ["a", "b", "b"]


def test_a_stopped_renewal_is_finished_with_what_it_had_picked():
    ending_soon("a", "b")
    issue(*DUE, "--out", "out")
    whole = as_if_killed("out")
    for other in ((*DUE, "--chain"), ("--renew", "--old-ca-cert", CA_CERT, "old.pem")):
        assert "Repeat that job as it was" in issue(*other, "--out", "out", status=1).err
    ending_soon("c")
    assert "out.manifest.jsonl' has not finished" in issue(*DUE, "--out", "other").err
    issue(*DUE, "--out", "out")
    assert Path("out").read_bytes() == whole
    assert subjects() == ["a", "b", "a", "b", "c", "c"]
    assert "has not finished" not in issue(*DUE, "--out", "last").err


def test_what_cannot_be_renewed_is_reported():
    ca = ("--key", CA_KEY, "--ca-cert", make_ca("short.crt", days=(-1, 10)))
    issue(*DB, "--out", "old.pem", stdin=request("a"), ca=ca)
    for validity in ((), ("--days", 90), ("--not-after", f"{NOW + timedelta(days=5):%F}")):
        assert "would end no later" in issue(*DUE, *validity, "--out", "1", ca=ca, status=1).err
    assert "knows nothing of the CA" in issue(*DUE, "--out", "2", status=1).err

    end = certificates("old.pem")[0].not_valid_after_utc
    take_in("--ca-cert", CA_CERT, put("index", f"V\t{end:%y%m%d%H%M%S}Z\t\t0A\tunknown\t/CN=b\n"))
    assert "'ca.db' serial 0A: the record has only" in issue(*DUE, "--out", "3", status=1).err
    missing = run("rnsign", "issue", *CA, "--db", "typo.db", *DUE[2:], "--out", "4", status=1)
    assert "does not exist" in missing.err


def test_what_has_expired_is_renewed_on_request():
    take_in("-", stdin=foreign("missed", (-9, -2)) + foreign("long ago", (-99, -40)))
    ending_soon("other")
    narrowly = (*DUE, "--match", "*i*")
    assert "1 certificates have lately expired" in issue(*narrowly, "--out", "out").err
    issue(*narrowly, "--ended-within", "7d", "--out", "out")
    assert common_names("out") == ["missed"]


def test_an_earlier_certificate_does_not_bring_a_device_back():
    take_in(put("old.pem", foreign("a", (-9, -2))))
    renewal = (*DB, "--renew", "old.pem", "--out")
    issue(*renewal, "1")
    (new,) = certificates("1")
    assert new.not_valid_after_utc - new.not_valid_before_utc == timedelta(days=7)
    assert "it has been renewed before" in issue(*renewal, "2", "--dry-run").err
    revoke("--name", "a", "--reason", "certificate_hold")
    assert "its latest renewal was put on hold" in issue(*renewal, "2", status=1).err


def test_an_identity_without_end_stays_so():
    issue(*DB, "--not-after", "never", "--out", "old.pem", stdin=request("a"))
    issue(*DB, "--renew", "--out", "new.pem", "old.pem")
    assert certificates("new.pem")[0].not_valid_after_utc.year == 9999


def test_a_revoked_twin_does_not_take_its_twins_renewal():
    issue(*DB, "--out", "old.pem", stdin=request("a") * 2)
    revoke(entries("old.pem")[0]["serial"])
    renewal = (*DB, "--renew", "--out", "out", "old.pem")
    issue(*renewal, status=1)
    whole = as_if_killed("out")
    issue(*renewal, status=1)
    assert [entry["status"] for entry in entries("out")] == ["refused", "issued"]
    assert Path("out").read_bytes() == whole


def test_revocations_that_change_while_a_job_is_stopped():
    ending_soon("held", "stolen")
    revoke("--name", "held", "--reason", "certificate_hold")
    issue(*DUE, "--out", "out")
    whole = as_if_killed("out", is_written=True)
    revoke("--name", "held", "--lift-hold")
    stolen = listed("--name", "stolen")[0]["serial"]
    revoke(stolen, "--reason", "key_compromise")
    assert "which you may want to revoke" in issue(*DUE, "--out", "out").err
    assert Path("out").read_bytes() == whole
    assert entries("out")[1]["renews"] == stolen
    issue(*DUE, "--out", "next")
    assert common_names("next") == ["held"]


def test_a_job_that_recorded_nothing_gives_way_to_another():
    issue(*DB, "--out", "out", stdin=b"no request", status=1)
    issue(*DB, "--out", "out", stdin=request("a"))
    assert subjects() == ["a"]


def test_renewals_are_still_known_after_a_restore():
    issue(*DB, "--days", 10, "--out", "1", stdin=request("a"))
    issue(*DUE, "--out", "2")
    issue(*DUE, "--out", "3")
    before = sorted(listed(), key=str)
    Path("ca.db").unlink()
    for number in "312":
        take_in(f"{number}.manifest.jsonl")
    assert sorted(listed(), key=str) == before


def test_a_device_that_is_shut_out_while_expired_stays_out():
    take_in("-", stdin=foreign("a", (-9, -2)))
    revoke("--name", "a", "--reason", "privilege_withdrawn")
    assert "No certificate is due" in issue(*DUE, "--ended-within", "7d", "--out", "out").err


def test_a_profile_that_keeps_usage_keeps_the_lifetime_too():
    ending_soon("a")
    for output, more, days in [("1", "", 90), ("2", "days = 5", 5)]:
        profile = put("p.toml", f"[profiles.p]\nkeep_usage = true\n{more}")
        issue(
            *DB, "--renew", "--profile-file", profile, "--profile", "p", "--out", output, "old.pem"
        )
        (new,) = certificates(output)
        assert round((new.not_valid_after_utc - new.not_valid_before_utc) / timedelta(1)) == days


def test_a_stopped_job_is_finished_after_a_restore():
    ending_soon("a", "b")
    shutil.copyfile("ca.db", "backup.db")
    issue(*DUE, "--out", "out")
    whole = as_if_killed("out", is_written=True)
    shutil.copyfile("backup.db", "ca.db")
    assert "Finish it before any other" in take_in("out.manifest.jsonl").err
    issue(*DUE, "--out", "out")
    assert Path("out").read_bytes() == whole
    assert [bool(each["renewed_as"]) for each in listed()] == [True, True, False, False]


def test_the_record_gives_a_lost_jobs_certificates():
    ending_soon("a")
    issue(*DUE, "--out", "out")
    whole = as_if_killed("out")
    Path("out.manifest.jsonl").unlink()
    assert (
        run("rnsign", "certs", "list", *DB, "--job", "./out.manifest.jsonl", "--pem").stdout
        == whole
    )
