"""A renewal gains nothing unless a profile is named, and then the job says what."""

import pytest
from chains import EXAMPLE_OID, SIGNS, Ca, Critical, alt_names, profile, purposes
from cryptography import x509
from programs import put, run
from verifiers import Case, assert_accepted

from pki import CA_CERT, certificates, entries, extension, issue

OLD = Ca("Old CA")
KIOSK = OLD.certify("kiosk.example.com", SIGNS, purposes("client_auth"))
GRANTS = (x509.ExtendedKeyUsage, x509.SubjectAlternativeName)


def renew(inputs, *flags, old=OLD, **options):
    old_ca = ("--renew", "--old-ca-cert", put("old.crt", old.chain()))
    return issue(*old_ca, "--out", "out", *flags, stdin=inputs, **options)


def grants(certificate):
    return {each.value for each in certificate.extensions if isinstance(each.value, GRANTS)}


@pytest.mark.parametrize(
    "extensions",
    [
        [],
        [purposes("client_auth")],
        [purposes("server_auth")],
        [purposes("code_signing", "email_protection"), alt_names("b.example.com")],
        [purposes("server_auth"), alt_names("192.0.2.7")],
    ],
)
def test_purposes_and_names_stay_as_they_were(extensions):
    done = renew(OLD.certify("a.example.com", *extensions))
    assert grants(certificates("out")[0]) == set(extensions) and "gains" not in done.err


def test_key_usage_and_criticality_stay_too():
    commits = x509.KeyUsage(False, True, *[False] * 7)
    renew(OLD.certify("TSA", commits, Critical(purposes("time_stamping"))))
    assert extension(certificates("out")[0], x509.KeyUsage).value == commits
    assert_accepted(Case("out", CA_CERT, ("time_stamping",)))


@pytest.mark.parametrize("listed", [[], [purposes("server_auth", "client_auth")]])
def test_a_netscape_type_limits_the_purposes(listed):
    client = x509.UnrecognizedExtension(
        x509.ObjectIdentifier("2.16.840.1.113730.1.1"), b"\3\2\7\x80"
    )
    renew(OLD.certify("a", client, *listed))
    assert grants(certificates("out")[0]) == {purposes("client_auth")}


def test_a_name_that_the_old_chain_did_not_allow_is_a_gain():
    root = Ca("Old root", x509.NameConstraints([x509.DNSName("example.com")], None))
    old = Ca("Old CA", parent=root)
    inputs = old.certify("a", alt_names("a.example.org")) + old.certify("b.example.org")
    inputs += old.certify("c.example.com")
    assert renew(inputs, "--dry-run", old=old, status=1).err.count("it would gain the name") == 2
    done = renew(inputs, "--profile", "client", old=old)
    assert "gains the name 'DNS:a.example.org', which its old CA could not issue" in done.err


def test_the_old_chains_limit_on_purposes_is_kept():
    old = Ca("Old CA", parent=Ca("Old root", purposes("client_auth")))
    wide = old.certify("a") + old.certify("b", purposes("server_auth", "client_auth"))
    renew(wide + old.certify("c", purposes("server_auth")), old=old, status=1)
    assert [grants(leaf) for leaf in certificates("out")] == [{purposes("client_auth")}] * 2
    assert "ruled out server_auth" in entries("out")[1]["warnings"][0]


def test_an_old_chain_without_its_root_gets_a_warning():
    old = Ca("Old CA", parent=Ca("Old root", purposes("client_auth")))
    leaf = old.certify("a", purposes("client_auth"))
    for chain, is_whole in [
        (old.chain(), True),
        (old.pem, False),
        (old.pem + Ca("Old root").pem, False),  # It has the root's name, and another key.
    ]:
        done = issue("--renew", "--old-ca-cert", put("old.crt", chain), "--dry-run", stdin=leaf)
        assert ("lacks the certificate of 'CN=Old root'" in done.err) != is_whole


def test_what_the_new_ca_may_not_issue_is_lost_with_a_word():
    both = OLD.certify("a", purposes("server_auth", "client_auth"), alt_names("a"))
    renew(both + KIOSK, ca=Ca("New CA", purposes("server_auth"), issues=True).flags(), status=1)
    assert grants(certificates("out")[0]) == {purposes("server_auth"), alt_names("a")}
    assert "loses a purpose" in entries("out")[0]["warnings"][0]
    assert "may not issue for the purpose client_auth" in entries("out")[1]["reason"]


def test_a_named_profile_adds_and_the_job_says_what():
    done = renew(KIOSK, "--profile", "server")
    assert grants(certificates("out")[0]) == {
        purposes("server_auth"),
        alt_names("kiosk.example.com"),
    }
    assert "gains the purpose server_auth and the name 'DNS:kiosk.example.com'" in done.err
    assert "leaves out the purpose client_auth" in done.err


def test_a_profile_can_keep_the_usage_and_add_the_new_cas_addresses():
    settings = profile('keep_usage = true\ncrl_urls = ["http://pki.example.com/new.crl"]')
    assert "only for --renew" in issue("--out", "out", *settings, stdin=KIOSK, status=1).err
    renew(KIOSK, *settings)
    assert grants(certificates("out")[0]) == {purposes("client_auth")}
    assert "new.crl" in str(certificates("out")[0].extensions)


def test_a_certificate_with_no_key_usage_still_serves_its_purposes():
    policy = x509.CertificatePolicies([x509.PolicyInformation(EXAMPLE_OID, None)])
    done = renew(OLD.certify("Ann Lee", purposes("email_protection"), policy))
    run("openssl", "verify", "-x509_strict", "-purpose", "smimeencrypt", "-CAfile", CA_CERT, "out")
    assert "leaves out the extension 2.5.29.32" in done.err


def test_a_critical_extension_is_dropped_only_under_a_named_profile():
    old = OLD.certify("a", Critical(x509.UnrecognizedExtension(EXAMPLE_OID, b"\5\0")))
    assert "name a profile" in renew(old, status=1).err
    assert "leaves out the critical extension" in renew(old, "--profile", "client").err


def test_a_job_is_finished_with_the_same_choice_of_profile():
    renew(KIOSK)
    assert "choice of --profile" in renew(KIOSK, "--profile", "server-client", status=1).err


def test_only_servers_are_too_long_lived_for_apple():
    assert "825" not in renew(KIOSK, "--days", 900, "--dry-run").err
    server = OLD.certify("a", purposes("server_auth"), alt_names("a"))
    assert renew(KIOSK + server * 2, "--days", 900).err.count("825") == 1


def test_inputs_with_nothing_to_renew_are_no_success():
    assert "nothing to issue" in renew(OLD.pem, status=1).err
