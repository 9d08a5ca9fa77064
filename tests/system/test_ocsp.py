"""`rnsign ocsp` signs a response for each certificate that has not expired, as RFC 5019 has it."""

from datetime import datetime, timedelta, timezone
from pathlib import Path

import fleet
import pytest
from chains import SIGNS, Ca
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding
from cryptography.x509 import ocsp
from fleet import (
    DELEGATE,
    ROOT_CA,
    SPARE_KEY,
    adopt,
    enrol,
    enrol_responder,
    ocsp_command,
    read_responses,
    revoke,
    write_responses,
)
from programs import put, run

from pki import CA_KEY, certificates, load_key

GOOD, REVOKED = ocsp.OCSPCertStatus.GOOD, ocsp.OCSPCertStatus.REVOKED
RESPONDS = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.OCSP_SIGNING])
TWIN = Ca("Devices", issues=True)  # It has the name and the key of ca.crt.


@pytest.fixture(autouse=True)
def cas(own_folder):
    fleet.make_cas()


def assert_signed_by(path, responses):
    key = certificates(path)[0].public_key()
    assert responses
    for response in responses.values():
        assert response.responder_name is None
        assert response.responder_key_hash == x509.SubjectKeyIdentifier.from_public_key(key).digest
        signed = response.signature, response.tbs_response_bytes
        key.verify(*signed, padding.PKCS1v15(), response.signature_hash_algorithm)


def assert_answers(response, leaf, ca="ca.crt"):
    """It has the CertID of a client's request."""
    question = certificates(leaf)[0], certificates(ca)[0], hashes.SHA1()
    request = ocsp.OCSPRequestBuilder().add_certificate(*question).build()
    assert response.hash_algorithm.name == "sha1"
    for part in ("issuer_name_hash", "issuer_key_hash", "serial_number"):
        assert getattr(response, part) == getattr(request, part)


def refusal(*flags, **options):
    return run(*ocsp_command(*flags, **options), status=1).err


def put_responder(*extensions, **options):
    pem = TWIN.certify("responder", *extensions, key=load_key(SPARE_KEY), **options)
    put("responder.crt", pem)


def test_each_certificate_of_the_ca_that_has_not_expired_gets_one():
    issued = enrol("a", "b")
    enrol("of-the-root", ca=ROOT_CA)
    revoke(adopt("revoked.crt", TWIN.certify("revoked", days=(-9, -1))))
    adopt("expired.crt", TWIN.certify("expired", days=(-9, -1)))
    pending = adopt("pending.crt", TWIN.certify("pending", days=(1, 9)))
    bare = adopt("bare.crt", TWIN.certify("bare", key_ids=False))
    assert "4 good, 0 revoked" in run(*ocsp_command()).err
    assert set(read_responses()) == {*issued, pending, bare}


def test_a_ca_that_has_issued_nothing_gets_an_empty_file():
    assert write_responses() == {}
    assert enrol("a") == list(write_responses())


def test_a_response_has_the_shape_of_rfc_5019():
    (a,) = enrol("a")
    revoke(a, "--reason", "key_compromise", "--invalid-since", "2024-01-01")
    responses = write_responses()
    response = responses[a]
    assert_signed_by("ca.crt", responses)
    assert_answers(response, "a.crt")
    assert len(list(response.responses)) == 1 and not response.certificates
    assert not response.extensions and not response.single_extensions
    assert response.this_update_utc == response.produced_at_utc <= datetime.now(timezone.utc)
    assert response.next_update_utc - response.this_update_utc == timedelta(days=4)


def test_a_response_says_good_revoked_or_held():
    good, gone, stolen, held, lifted = enrol("good", "gone", "stolen", "held", "lifted")
    revoke(gone)
    revoke(stolen, "--reason", "key_compromise")
    revoke(held, lifted, "--reason", "certificate_hold")
    revoke(lifted, "--lift-hold")
    responses = write_responses()
    said = {key: (it.certificate_status, it.revocation_reason) for key, it in responses.items()}
    assert said == {
        good: (GOOD, None),
        gone: (REVOKED, None),
        stolen: (REVOKED, x509.ReasonFlags.key_compromise),
        held: (REVOKED, x509.ReasonFlags.certificate_hold),
        lifted: (GOOD, None),
    }
    assert f"{responses[gone].revocation_time_utc:%FT%TZ}" == fleet.listed()[gone]["revoked_at"]


def test_a_root_answers_for_its_intermediate():
    revoke("ca.crt")
    (response,) = write_responses(ca=ROOT_CA).values()
    assert_answers(response, "ca.crt", "root.crt")
    assert response.certificate_status == REVOKED


def test_a_delegate_signs_for_the_ca_and_encloses_its_certificate():
    (a,) = enrol("a")
    enrol_responder()
    assert "warning" not in run(*ocsp_command("--valid-for", "12h", ca=DELEGATE)).err
    responses = read_responses()
    assert_signed_by("responder.crt", responses)
    assert_answers(responses[a], "a.crt")
    assert responses[a].certificates == certificates("responder.crt")
    assert responses[a].next_update_utc - responses[a].this_update_utc == timedelta(hours=12)


def test_responses_end_with_the_delegates_certificate():
    (a,) = enrol("a")
    put_responder(SIGNS, RESPONDS, x509.OCSPNoCheck(), days=(-1, 1))
    assert "so the responses do too" in run(*ocsp_command(ca=DELEGATE)).err
    end = certificates("responder.crt")[0].not_valid_after_utc
    assert read_responses()[a].next_update_utc == end


def test_a_delegate_that_clients_would_check_in_turn_gets_a_warning():
    put_responder(SIGNS, RESPONDS)
    assert "ocsp_no_check" in run(*ocsp_command(ca=DELEGATE)).err


@pytest.mark.parametrize(
    ("set_up", "complaint"),
    [
        (lambda: enrol_responder(flags=()), "lacks the purpose ocsp_signing"),
        (lambda: enrol_responder(ca=ROOT_CA), "did not issue it"),
        (lambda: put_responder(RESPONDS, days=(-9, -1)), "it expired at"),
        (lambda: put_responder(RESPONDS, days=(1, 9)), "not valid until"),
        (lambda: put_responder(RESPONDS, x509.KeyUsage(False, False, True, *[False] * 6)), "usage"),
        (lambda: put("responder.crt", TWIN.certify("a", RESPONDS)), "does not match"),
        (lambda: revoke(enrol_responder()), "'CN=responder' was revoked"),
    ],
)
def test_a_delegate_that_clients_would_not_trust_is_refused(set_up, complaint):
    enrol("a")
    write_responses()
    before = Path("responses").read_bytes()
    set_up()
    assert complaint in refusal(ca=DELEGATE)
    assert Path("responses").read_bytes() == before


def test_a_key_that_is_not_the_cas_needs_a_responders_certificate():
    assert "give --responder-cert" in refusal(ca=("--key", SPARE_KEY, "--ca-cert", "ca.crt"))


def test_each_key_of_a_rekeyed_ca_answers_for_its_own_certificates():
    rekeyed = fleet.make_intermediate("CN=Devices", SPARE_KEY, "new-ca.crt")
    old = [*enrol("old"), adopt("bare.crt", TWIN.certify("bare", key_ids=False))]
    (new,) = enrol("new", ca=rekeyed)
    assert "2 certificates are from another key" in run(*ocsp_command(ca=rekeyed, out="new")).err
    assert list(read_responses("new")) == [new]
    assert_answers(read_responses("new")[new], "new.crt", "new-ca.crt")
    assert set(write_responses()) == set(old)
    assert "of this CA and its key" in refusal(out="new")


def test_it_replaces_nothing_but_responses_of_this_ca():
    enrol("a")
    write_responses(ca=ROOT_CA, out="of-the-root")
    for path in ("of-the-root", "ca.crt", put("ca.key", CA_KEY)):
        before = Path(path).read_bytes()
        assert "will not be replaced" in refusal(out=path)
        assert Path(path).read_bytes() == before


def test_the_ca_and_a_delegate_may_replace_each_others_responses():
    enrol_responder()
    assert_signed_by("ca.crt", write_responses())
    assert_signed_by("responder.crt", write_responses(ca=DELEGATE))
    assert_signed_by("ca.crt", write_responses())


def test_the_wrong_record_gives_no_empty_file():
    assert "knows nothing of the CA" in refusal(ca=Ca("Other CA", issues=True).flags())
    Path("ca.db").unlink()
    assert "ca.db" in refusal()
    assert not Path("responses").exists() and not Path("ca.db").exists()


def test_pss_gets_a_warning():
    (a,) = enrol("a")
    assert "cannot verify PSS" in run(*ocsp_command("--alg", "PS256")).err
    assert read_responses()[a].signature_algorithm_oid == x509.SignatureAlgorithmOID.RSASSA_PSS


def test_a_server_signs_them_and_each_signature_meets_its_response():
    serials = [*fleet.enrol_many(150), enrol_responder()]
    revoke(*serials[1::7])
    responses = write_responses(ca=(*fleet.through_a_server(SPARE_KEY), *DELEGATE[2:]))
    assert_signed_by("responder.crt", responses)
    assert set(responses) == set(serials)
    revoked = [serial for serial in serials if responses[serial].certificate_status == REVOKED]
    assert revoked == serials[1::7]


def assert_stays_whole(runs, count):
    """After each of the runs, the file has all of its responses, and all are from one run."""
    serials = set(fleet.enrol_many(count))
    write_responses("--valid-for", "1h")
    for _ in runs:
        responses = read_responses()
        assert set(responses) == serials
        assert len({response.next_update_utc for response in responses.values()}) == 1
    assert_signed_by("ca.crt", write_responses())
    assert not list(Path().glob(".*draft"))


def test_kills_at_random_moments_leave_a_whole_file():
    assert_stays_whole(fleet.killed_runs(ocsp_command(), 10), 500)  # More than one write's worth.


@fleet.preloads
@pytest.mark.parametrize("fault", ["kill", "fail"])
def test_a_fault_at_each_step_leaves_a_whole_file(fault):
    assert_stays_whole(fleet.spoiled_runs(ocsp_command(), fault), 5)
