"""`rnsign crl` lists a CA's revocations under a number that only rises, and never half writes."""

import shutil
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import fleet
import pytest
from chains import Ca
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import padding
from fleet import REASONS, ROOT_CA, adopt, crl_command, enrol, read_crl, revoke, write_crl
from programs import put, run, start, until

from pki import CA_KEY, certificates, extension


@pytest.fixture(autouse=True)
def cas(own_folder):
    fleet.make_cas()


def number_of(crl):
    return extension(crl, x509.CRLNumber).value.crl_number


def serials_in(crl):
    return sorted(entry.serial_number for entry in crl)


def refusal(*flags, status=1, **options):
    return run(*crl_command(*flags, **options), status=status).err


def drafts():
    return list(Path().glob(".*draft"))


def test_a_ca_that_has_issued_nothing_has_an_empty_crl():
    crl, ca = write_crl(), certificates("ca.crt")[0]
    assert (len(crl), number_of(crl), crl.issuer) == (0, 1, ca.subject)
    key_id = extension(crl, x509.AuthorityKeyIdentifier).value.key_identifier
    assert key_id == extension(ca, x509.SubjectKeyIdentifier).value.digest
    assert [each.critical for each in crl.extensions] == [False, False]


@pytest.mark.parametrize(
    ("flags", "beginning"), [((), b"-----BEGIN X509 CRL"), (("--der",), b"\x30")]
)
def test_it_lists_what_this_ca_has_revoked_or_holds(flags, beginning):
    gone, held, lifted, _ = enrol("gone", "held", "lifted", "good")
    (of_the_root,) = enrol("other", ca=ROOT_CA)
    revoke(gone, of_the_root)
    revoke(held, lifted, "--reason", "certificate_hold")
    assert serials_in(write_crl(*flags)) == sorted([gone, held, lifted])
    revoke(lifted, "--lift-hold")
    assert serials_in(write_crl(*flags)) == sorted([gone, held])
    assert Path("crl.pem").read_bytes().startswith(beginning)
    assert serials_in(write_crl(*flags, ca=ROOT_CA, out="root.crl")) == [of_the_root]


def test_an_entry_has_its_time_and_any_reason_but_unspecified():
    reasons = dict(zip(fleet.enrol_many(len(REASONS)), REASONS, strict=True))
    for serial, reason in reasons.items():
        revoke(serial, "--reason", reason)
    crl, record = write_crl(), fleet.listed()
    for serial, reason in reasons.items():
        entry = crl.get_revoked_certificate_by_serial_number(serial)
        assert f"{entry.revocation_date_utc:%FT%TZ}" == record[serial]["revoked_at"]
        stated = [each.value.reason.name for each in entry.extensions]
        assert stated == ([] if reason == "unspecified" else [reason])


def test_an_entry_has_its_date_of_invalidity():
    revoke(*enrol("a"), "--invalid-since", "2024-02-29T12:00:00Z")
    date = extension(write_crl()[0], x509.InvalidityDate).value.invalidity_date_utc
    assert date == datetime(2024, 2, 29, 12, tzinfo=timezone.utc)


@pytest.mark.parametrize(
    ("flags", "hours"),
    [((), 7 * 24), (("--valid-for", "36h"), 36), (("--valid-for", "3650d"), 3650 * 24)],
)
def test_the_next_update_is_as_far_off_as_was_asked(flags, hours):
    crl = write_crl(*flags)
    assert crl.last_update_utc <= datetime.now(timezone.utc)
    assert crl.next_update_utc - crl.last_update_utc == timedelta(hours=hours)


def test_each_ca_counts_its_own_crls_across_files_and_formats():
    crls = [write_crl(), write_crl("--der"), write_crl(out="other.pem"), write_crl()]
    assert [number_of(crl) for crl in crls] == [1, 2, 3, 4]
    assert number_of(write_crl(ca=ROOT_CA, out="root.crl")) == 1


def test_a_chosen_number_must_be_higher_and_the_count_goes_on_from_it():
    assert number_of(write_crl("--number", 1000)) == 1000
    for used in (1000, 999, 0):
        assert "must be above 1000" in refusal(f"--number={used}", out="other.pem")
    for text in ("ten", "-1", "99 99"):
        assert "not a number" in refusal(f"--number={text}", status=2)
    assert number_of(write_crl()) == 1001


def test_a_number_may_take_up_to_twenty_bytes():
    assert number_of(write_crl("--number", hex(2**128 - 1))) == 2**128 - 1
    assert number_of(write_crl()) == 2**128
    assert "limit of 20 bytes" in refusal("--number", 2**159)
    assert number_of(write_crl("--number", 2**159 - 1)) == 2**159 - 1
    assert "limit of 20 bytes" in refusal()


def test_a_record_from_a_backup_does_not_silently_undo_a_revocation():
    (a,) = enrol("a")
    write_crl()
    shutil.copy("ca.db", "backup.db")
    revoke(a)
    newest = write_crl()
    shutil.copy("backup.db", "ca.db")
    for _ in range(2):  # Trying again must not let the record catch up.
        assert "pass --number 3" in refusal()
    assert "must be above 2" in refusal("--number", 2)
    assert read_crl() == newest
    revoke(a)
    assert serials_in(write_crl("--number", 3)) == [a]
    assert number_of(write_crl()) == 4


def test_runs_at_once_take_turns_and_a_reader_sees_only_whole_crls():
    serials = fleet.enrol_many(300)
    revoke(*serials)
    seen = [number_of(write_crl())]
    processes = [start(*crl_command()) for _ in range(8)]

    def read_until_all_have_ended():
        have_ended = all(process.poll() is not None for process in processes)
        crl = read_crl()
        assert len(crl) == len(serials)
        seen.append(number_of(crl))
        return have_ended

    until(read_until_all_have_ended, pause=0.001)
    assert [process.returncode for process in processes] == [0] * 8
    assert seen == sorted(seen) and seen[-1] == 9 and not drafts()


def assert_only_rises(runs):
    """After each of the runs, the file is as it was or has a whole CRL with a higher number."""
    serials = sorted(fleet.enrol_many(20))
    revoke(*serials)
    last = write_crl()
    for _ in runs:
        crl = read_crl()
        assert serials_in(crl) == serials and (crl == last or number_of(crl) > number_of(last))
        last = crl
    assert number_of(write_crl()) > number_of(last) and not drafts()


def test_the_number_rises_across_kills_at_random_moments():
    assert_only_rises(fleet.killed_runs(crl_command()))


@fleet.preloads
@pytest.mark.parametrize("fault", ["kill", "fail"])
def test_the_number_rises_across_a_fault_at_each_step(fault):
    assert_only_rises(fleet.spoiled_runs(crl_command(), fault))


def test_it_replaces_nothing_but_a_crl_of_this_ca():
    write_crl()
    write_crl(ca=ROOT_CA, out="root.crl")
    both = put("both.pem", Path("crl.pem").read_bytes() + Path("root.crl").read_bytes())
    for path, complaint in [
        ("root.crl", "is the CRL of 'CN=Root'"),
        (both, "more than one CRL"),
        (put("ca.key", CA_KEY), "is not a CRL"),
        ("ca.crt", "is not a CRL"),
        ("ca.db", "is one of the record's own files"),
    ]:
        before = Path(path).read_bytes()
        assert complaint in refusal(out=path)
        assert Path(path).read_bytes() == before
    for path in (".", "-"):
        assert "must be a regular file" in refusal(out=path)
    assert number_of(write_crl(out=put("empty", ""))) == 2 and not drafts()


@pytest.mark.parametrize("command", [crl_command, fleet.ocsp_command])
@pytest.mark.parametrize("path", ["ca.db-wal", "ca.db-shm"])
def test_the_records_own_files_are_no_output(command, path):
    assert path in run(*command(out=path), status=1).err


def test_a_change_of_format_gets_a_warning():
    write_crl("--der")
    assert "the file was DER, and is now PEM" in run(*crl_command()).err


def test_the_files_mode_and_a_link_to_it_stay():
    Path("www").mkdir()
    write_crl(out="www/ca.crl")
    Path("www/ca.crl").chmod(0o640)
    Path("crl.pem").symlink_to("www/ca.crl")
    write_crl()
    assert Path("crl.pem").is_symlink() and number_of(read_crl("www/ca.crl")) == 2
    assert Path("www/ca.crl").stat().st_mode & 0o777 == 0o640


def test_a_new_file_can_be_read_by_a_web_server():
    run(*crl_command(), umask=0o022)
    assert Path("crl.pem").stat().st_mode & 0o777 == 0o644


def test_an_expired_certificate_is_dropped_only_after_one_more_crl():
    ca = Ca("Devices", issues=True)
    expired = adopt("expired.crt", ca.certify("expired", days=(-9, -1)))
    (current,) = enrol("current")
    write_crl()
    revoke(expired, current)
    time.sleep(1.05)  # The record has whole seconds.
    refusal(out="ca.crt")
    assert serials_in(write_crl()) == sorted([expired, current])
    assert serials_in(write_crl()) == [current]
    assert serials_in(write_crl("--keep-expired")) == sorted([expired, current])


def test_a_ca_must_be_allowed_to_sign_crls():
    only_certificates = x509.KeyUsage(*[False] * 5, True, False, False, False)
    strict = Ca("Devices", issues=True, usage=[only_certificates]).flags()
    assert "lacks cRLSign" in refusal(ca=strict)
    assert not Path("crl.pem").exists()
    old = Ca("Devices", issues=True, usage=[]).flags()
    assert "no key usage" in run(*crl_command(ca=old)).err


def test_the_wrong_key_or_record_gives_no_empty_crl():
    assert "does not match" in refusal(ca=("--key", fleet.SPARE_KEY, "--ca-cert", "ca.crt"))
    assert "knows nothing of the CA" in refusal(ca=Ca("Other CA", issues=True).flags())
    Path("ca.db").unlink()
    assert "ca.db" in refusal()
    assert not Path("crl.pem").exists() and not Path("ca.db").exists() and not drafts()


@pytest.mark.parametrize("algorithm", ["RS384", "RS512", "PS256", "PS512"])
def test_other_algorithms_sign_too(algorithm):
    run(*crl_command("--alg", algorithm))
    crl = x509.load_pem_x509_crl(Path("crl.pem").read_bytes())
    scheme, digest = crl.signature_algorithm_parameters, crl.signature_hash_algorithm
    assert isinstance(scheme, padding.PSS) == algorithm.startswith("PS")
    assert digest.name == f"sha{algorithm[2:]}"
    key = certificates("ca.crt")[0].public_key()
    key.verify(crl.signature, crl.tbs_certlist_bytes, scheme, digest)


def test_a_server_signs_it():
    (a,) = enrol("a")
    revoke(a)
    ca = (*fleet.through_a_server(CA_KEY), "--ca-cert", "ca.crt")
    assert serials_in(write_crl(ca=ca)) == [a]


def test_a_new_key_does_not_replace_the_old_keys_crl():
    write_crl()
    new = fleet.make_intermediate("CN=Devices", fleet.SPARE_KEY, "new.crt")
    assert "another key of this CA" in refusal(ca=new)
    assert number_of(write_crl(ca=new, out="new.crl")) == 2
