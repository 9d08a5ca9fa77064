"""`rnsign revoke` changes all that it is given or nothing, and what it reports is on the disk."""

import itertools
import json
import re
import shutil
import signal
import subprocess
from datetime import timedelta
from pathlib import Path

import fleet
import pytest
from chains import Ca
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from fleet import DB, DEVICE_CA, REASONS, adopt, enrol, listed, revoke, serial_of
from programs import SANITIZED, put, run, start

from pki import NOW, PEM, SUBJECT_KEY, name_of, request

HOLD = ("--reason", "certificate_hold")
needs_strace = pytest.mark.skipif(
    not shutil.which("strace") or SANITIZED, reason="needs strace, and a build without sanitizers"
)


@pytest.fixture(autouse=True)
def cas(own_folder):
    fleet.make_cas()


def revoked():
    return set(listed("--state", "revoked,held"))


def with_serial(serial, ca):
    period = NOW - timedelta(days=1), NOW + timedelta(days=1)
    fields = ca.name, name_of("device"), SUBJECT_KEY.public_key(), serial, *period
    return x509.CertificateBuilder(*fields).sign(ca.key, hashes.SHA256()).public_bytes(PEM)


def test_a_serial_is_read_as_each_tool_spells_it():
    spellings = {
        0x4A9F01: "4A9F01",
        0x4A9F02: "4a9f02",
        0x4A9F03: "4A:9F:03",
        0x4A9F040506070809: "4a 9f 04 05 06 07 08 09",
        0x4A9F05: "0x4a9f05",
        0x4A9F06: "serial=4A9F06",
        0x8A9F07: "00:8a:9f:07",
        0x8A9F08: "8A9F08",
        0x0A9F09: "A9F09",
        0x10: "10",
    }
    ca = Ca("Old CA")
    adopt("old.pem", b"".join(with_serial(serial, ca) for serial in (*spellings, 10)))
    assert "10 revoked" in revoke(*spellings.values()).err
    assert revoked() == set(spellings)


def test_a_serial_that_is_also_a_files_name_must_be_told_apart():
    a, b = enrol("a", "b")
    put(f"{a:X}", Path("b.crt"))
    assert "put 0x or ./ before it" in revoke(a, status=1).err
    revoke(f"./{a:X}")
    assert revoked() == {b}
    revoke(f"0x{a:X}")
    assert revoked() == {a, b}


def test_certificates_are_read_as_pem_and_der_and_counted_once():
    a, b, _ = enrol("a", "b", "c")
    run("openssl", "x509", "-in", "b.crt", "-outform", "DER", "-out", "b.der")
    done = revoke("a.crt", "b.der", a, "--name", "b", "--json")
    assert revoked() == {a, b} and "2 revoked." in done.err
    printed = [json.loads(line) for line in done.out.splitlines()]
    assert printed == [listed()[a], listed()[b]]


@pytest.mark.parametrize("output", ["--out", "--out-dir"])
def test_certificates_with_their_chain_do_not_revoke_the_ca(output):
    enrol("spared")
    requests = request("a") + request("b")
    run("rnsign", "issue", *DEVICE_CA, *DB, "--chain", output, "chained", stdin=requests)
    revoke("chained")
    assert {entry["subject"] for entry in listed("--state", "revoked").values()} == {"CN=a", "CN=b"}


def test_an_intermediate_can_be_revoked_and_a_root_cannot():
    enrol("a")
    assert "only a root" in revoke("root.crt", status=1).err
    revoke("--reason", "ca_compromise", "ca.crt")
    assert revoked() == {serial_of("ca.crt")}
    done = run("rnsign", "issue", *DEVICE_CA, *DB, "--out", "out", stdin=request("b"), status=1)
    assert "'CN=Devices' was revoked" in done.err


@pytest.mark.parametrize("source", ["serials.txt", "-"])
@pytest.mark.parametrize(
    "layout",
    [
        "{:X}\n{:x}",
        '\ufeffSerial\r\n"{:X}"\r\n\r\n"{:X}"\r\n',
        "\ufeff{:X}\r\n# Lost\r\n {:X} \r\n",
    ],
)
def test_a_list_of_serials_is_read_as_people_save_it(layout, source):
    a, b, _ = enrol("a", "b", "c")
    text = layout.format(a, b).encode()
    put("serials.txt", text)
    revoke(source, stdin=text if source == "-" else b"")
    assert revoked() == {a, b}


def test_one_bad_target_revokes_nothing():
    (a,) = enrol("a")
    for target, complaint in [
        ("0123ABCD", "0123ABCD is not in the record"),
        ("sensor-7", "for a name, use --name"),
        ("01 02", "not a serial number"),
        ("--name=nobody", "no certificate has the name 'nobody'"),
        (put("foreign.crt", with_serial(a, Ca("Other CA"))), "is not in the record"),
        (put("rounded.txt", f"{a:X}\n4.2E+47\n"), "line 2 is not one serial number"),
        (put("columns.txt", f"{a:X},a\n"), "one a line, and nothing else"),
        (put("empty.txt", ""), "names no certificate"),
        ("ca.db", "is one of the record's own files"),
    ]:
        done = revoke(a, target, status=1)
        assert complaint in done.err and "Nothing was changed" in done.err and not done.out
    assert not revoked()


def test_a_name_takes_every_certificate_that_has_all_of_it():
    twins = enrol("a.example.com") + enrol("a.example.com")
    enrol("aa.example.com", "a.example.com.au")
    requests = request("other", "a.example.com")
    run("rnsign", "issue", *DEVICE_CA, *DB, "--out", "alias.crt", stdin=requests)
    revoke("--name", "*.example.com", status=1)
    revoke("--name", "A.Example.com")
    assert revoked() == {*twins, serial_of("alias.crt")}


def test_every_reason_of_rfc_5280_is_recorded():
    serials = dict(zip(REASONS, fleet.enrol_many(len(REASONS)), strict=True))
    for reason, serial in serials.items():
        revoke(serial, "--reason", reason)
    record = listed()
    assert {record[serial]["reason"]: serial for serial in serials.values()} == serials


def test_a_reason_may_be_spelled_as_in_the_rfc_but_not_made_up():
    (a,) = enrol("a")
    assert "key_compromise" in revoke(a, "--reason", "stolen", status=2).err
    revoke(a, "--reason", "cessationOfOperation")
    assert listed()[a]["reason"] == "cessation_of_operation"


def test_a_reason_only_grows_graver_and_the_first_time_stays():
    (a,) = enrol("a")
    times = set()
    for given, kept in [
        ("certificate_hold", "certificate_hold"),
        ("unspecified", "unspecified"),
        ("certificate_hold", "unspecified"),
        ("superseded", "superseded"),
        ("affiliation_changed", "superseded"),
        ("key_compromise", "key_compromise"),
        ("superseded", "key_compromise"),
    ]:
        done = revoke(a, "--reason", given)
        entry = listed()[a]
        assert entry["reason"] == kept and ("keep the reason" in done.err) == (given != kept)
        times.add(entry["revoked_at"])
    assert len(times) == 1
    assert "0 revoked, 1 revoked already" in revoke(a).err


def test_the_earliest_date_of_invalidity_stays():
    (a,) = enrol("a")
    assert "in the future" in revoke(a, "--invalid-since", "2999-01-01", status=1).err
    for given, kept in [
        ("2024-05-06T07:08:09Z", "2024-05-06T07:08:09Z"),
        ("2024-06-01", "2024-05-06T07:08:09Z"),
        ("2024-02-29", "2024-02-29T00:00:00Z"),
    ]:
        revoke(a, "--reason", "key_compromise", "--invalid-since", given)
        assert listed()[a]["invalid_since"] == kept


def test_a_dry_run_lists_the_certificates_and_changes_nothing():
    a, b = enrol("a", "b")
    before = listed()
    done = revoke("--dry-run", a)
    assert f"{a:X}" in done.out and f"{b:X}" not in done.out and "1 would be revoked" in done.err
    revoke("--dry-run", a, 0x1234, status=1)
    assert listed() == before


def test_a_lifted_hold_leaves_no_trace():
    a, _ = enrol("a", "b")
    before = listed()
    assert "1 put on hold" in revoke(a, *HOLD, "--invalid-since", "2024-01-01").err
    revoke(a, "--lift-hold", "--dry-run")
    assert listed()[a]["state"] == "held"
    assert "1 taken off hold, 1 not on hold" in revoke("--lift-hold", "--name", "a", "b.crt").err
    assert listed() == before


def test_only_a_hold_can_be_lifted():
    held, gone = enrol("held", "gone")
    revoke(held, gone, *HOLD)
    revoke(gone)
    assert "only a hold can be lifted" in revoke("--lift-hold", held, gone, status=1).err
    assert "no certificate on hold" in revoke("--lift-hold", "--name", "gone", status=1).err
    revoke("--lift-hold", *HOLD, held, status=2)
    assert revoked() == {held, gone}


def test_a_serial_of_two_cas_needs_the_ca_or_the_certificate():
    for name in ("East", "West"):
        ca = Ca(name)
        put(f"{name}.crt", ca.pem)
        adopt(f"{name}-7.crt", with_serial(7, ca))
    assert "choose with --ca-cert" in revoke(7, status=1).err
    assert "for that CA" in revoke("West-7.crt", "--ca-cert", "East.crt", status=1).err
    revoke(7, "--ca-cert", "East.crt", "--reason", "superseded")
    assert listed("--ca-cert", "West.crt")[7]["state"] == "valid"
    revoke("West-7.crt", "--reason", "key_compromise")
    assert listed("--ca-cert", "East.crt")[7]["reason"] == "superseded"
    assert listed("--ca-cert", "West.crt")[7]["reason"] == "key_compromise"


def test_a_missing_record_is_not_created():
    assert "typo.db" in run("rnsign", "revoke", "--db", "typo.db", "01", status=1).err
    assert not list(Path().glob("typo*"))


def test_a_compromise_warns_of_other_certificates_for_the_key():
    a, twin = enrol("a", "twin")
    (other,) = enrol("other", key=ec.generate_private_key(ec.SECP256R1()))
    assert "same key" not in revoke(a, "--reason", "superseded").err
    warning = revoke(a, "--reason", "key_compromise").err
    assert f"unless you add --same-key: {twin:X}" in warning and f"{other:X}" not in warning
    assert "same key" not in revoke(a, twin, "--reason", "key_compromise").err


def test_revoking_a_renewed_certificate_warns_of_its_renewal():
    (a,) = enrol("a")
    run("rnsign", "issue", *DEVICE_CA, *DB, "--renew", "--out", "new.crt", "a.crt")
    assert f"unless you add --same-key: {serial_of('new.crt'):X}" in revoke(a).err


def test_several_processes_may_revoke_at_once():
    serials = fleet.enrol_many(8)
    quiet = {"stdout": subprocess.DEVNULL}
    processes = [start("rnsign", "revoke", *DB, f"{serial:X}", **quiet) for serial in serials]
    assert [process.wait(60) for process in processes] == [0] * 8
    assert revoked() == set(serials)


@needs_strace
def test_the_log_is_on_the_disk_before_anything_is_printed():
    enrol("a")
    strace = ("strace", "-f", "-y", "-e", "trace=write,pwrite64,fsync,fdatasync", "-o", "trace")
    run(*strace, "rnsign", "revoke", *DB, "a.crt")
    before, _ = re.split(r"\bwrite\([12]<", Path("trace").read_text(), maxsplit=1)
    calls = re.findall(r"(\w+)\(\d+<[^>]*/ca\.db-wal>", before)
    assert "pwrite64" in calls and calls[-1] in ("fsync", "fdatasync")
    # The log is a new file, which a power cut would lose if its folder were not synced too.
    assert re.search(rf"sync\(\d+<{re.escape(str(Path.cwd()))}>", before)


def test_a_killed_run_revokes_all_or_none_and_all_if_it_said_so():
    serials = fleet.enrol_many(500)
    put("serials.txt", "".join(f"{serial:X}\n" for serial in serials))
    for printed in fleet.killed_runs(("rnsign", "revoke", *DB, *HOLD, "serials.txt"), 10):
        if held := revoked():
            assert held == set(serials)
            revoke("--lift-hold", "serials.txt")
        assert held or not printed


@needs_strace
def test_a_kill_between_two_writes_to_the_record_revokes_all_or_none():
    serials = fleet.enrol_many(50)
    command = ("rnsign", "revoke", *DB, *HOLD, *(f"{serial:X}" for serial in serials))
    left_by_kills = set()
    for write in itertools.count(9, 4):  # The first few only size the log's index.
        kill = ("-e", "trace=pwrite64", "-e", f"inject=pwrite64:signal=KILL:when={write}")
        done = run("strace", "-f", *kill, *command, status=None)
        if done.returncode != -signal.SIGKILL:
            break
        left_by_kills.add(len(revoked()))
        revoke("--lift-hold", *serials)
    assert done.returncode == 0 and left_by_kills == {0, len(serials)}
