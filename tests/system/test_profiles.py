"""What a profile allows, fixes and copies."""

import json
from pathlib import Path

import pytest
from chains import (
    EXAMPLE_OID,
    Ca,
    Critical,
    alt_names,
    ask_for,
    der,
    issuing_key,
    profile,
    subject_of,
    upn,
    uri,
    utf8_mailbox,
)
from cryptography import x509
from pkilint.bin import lint_pkix_cert
from programs import put, run
from verifiers import Case, assert_accepted, go, java, openssl

from pki import CA_CERT, CA_KEY, certificates, entries, extension, issue, request

ROLE = x509.UnrecognizedExtension(EXAMPLE_OID, der(0x0C, "kiosk"))


def assert_split(settings, allowed, refused):
    issue("--out", "out", *profile(settings), stdin=b"".join(allowed + refused), status=1)
    expected = ["issued"] * len(allowed) + ["refused"] * len(refused)
    assert [entry["status"] for entry in entries("out")] == expected
    return [entry["reason"] for entry in entries("out")[len(allowed) :]]


def test_allowed_names_limit_the_subject():
    def asks(*subjects):
        return [ask_for(each, alt_names("a.example.com")) for each in subjects]

    allowed = asks("Ann Lee", "db", "ann@example.com", "O=example.org/CN=a.example.com.")
    allowed += asks("ann@corp.example", "Ann <ann@example.com>")
    refused = asks("a.example.org", "a.example.org.", " a.example.org", "a.example.org:443")
    refused += asks("db*.example.org", "bücher.example", "https://example.org/", "192.0.2.7")
    refused += asks("ceo@example.org", "Ann <ceo@example.org>", "UID=ceo@example.org/CN=a")
    refused += asks("CN=a/E=ceo@example.org", "CN=a/unstructuredName=router.example.org")
    settings = 'allowed_names = ["DNS:example.com", "email:example.com", "UPN:corp.example"]'
    for reason in assert_split(settings, allowed, refused):
        assert "does not allow" in reason and "in its subject" in reason


def test_a_common_name_that_stands_for_a_servers_host_is_limited():
    asked = ask_for("vault", alt_names(uri("spiffe://example.com/a")))
    settings = 'allowed_names = ["URI:example.com"]'
    rooted = ask_for("vault.", alt_names(uri("spiffe://example.com/a")))
    assert all("'DNS:vault'" in reason for reason in assert_split(settings, [], [asked, rooted]))
    issue("--out", "client", *profile(settings + '\nbase = "client"'), stdin=asked)


def test_allowed_names_take_upns_urns_and_spiffe_paths():
    def asks(*names):
        return [ask_for("Ann Lee", alt_names(name)) for name in names]

    allowed = asks(
        upn("ann@Corp.example"), uri("urn:example:device:7"), utf8_mailbox("é@a.example")
    )
    allowed += asks(uri("spiffe://example.com/ns/prod/sa/db"))
    refused = asks(upn("ann@example.org"), upn("ceo@example.org@corp.example"), upn("corp.example"))
    refused += asks(upn("@corp.example"), upn("OTHER\\admin@corp.example"))
    refused += asks(utf8_mailbox("é@corp.example"), upn("ann@a.example"), uri("urn:example:admin"))
    refused += asks(uri("spiffe://example.com/ns/prod2"), uri("spiffe://example.com/ns/prod/../x"))
    names = ["UPN:corp.example", "email:a.example", "URI:urn:example:device"]
    names.append("URI:spiffe://example.com/ns/prod")
    reasons = assert_split(f"allowed_names = {json.dumps(names)}", allowed, refused)
    assert "'UPN:ann@example.org'" in reasons[0]


def test_a_time_stamping_certificate_stamps():
    settings = 'extended_key_usage = ["time_stamping"]\n'
    asked = request("Example TSA", key=issuing_key())
    done = issue("--out", "out", *profile(settings), stdin=asked, status=1)
    assert "extended_key_usage_critical = true" in done.err
    issue("--out", "out", *profile(settings + "extended_key_usage_critical = true"), stdin=asked)
    assert_accepted(Case("out", CA_CERT, ("time_stamping",)), by=[openssl, go, java])

    put("serial", "01")
    tsa = "[tsa]\ndefault_tsa=t\n[t]\nserial=serial\nsigner_digest=sha256\ndigests=sha256\n"
    put("tsa.cnf", tsa + "default_policy=1.3.6.1.4.1.32473.1\n")
    run("openssl", "ts", "-query", "-data", "serial", "-cert", "-out", "query")
    signer = ("-config", "tsa.cnf", "-signer", "out", "-inkey", CA_KEY)
    run("openssl", "ts", "-reply", "-queryfile", "query", *signer, "-out", "stamp")
    run("openssl", "ts", "-verify", "-queryfile", "query", "-in", "stamp", "-CAfile", CA_CERT)


def test_fixed_attributes_replace_the_requests_own(capsys):
    prefix = x509.DirectoryName(subject_of("C=DE/O=Müller\\, Söhne"))
    ca = Ca("ca", x509.NameConstraints([prefix], None), issues=True).flags()
    fixed = profile('fixed_subject = ["C=DE", "O = Müller, Söhne", "OU="]')
    requests = ask_for("C=US/L=Ulm/O=Other/OU=admins+CN=a.example.com")
    requests += ask_for("C=DE/CN=b.example.com") + ask_for("", alt_names("c.example.com"))
    issue("--out-dir", "out", *fixed, stdin=requests, ca=ca)
    files = sorted(Path("out").iterdir())
    assert [certificates(file)[0].subject for file in files] == [
        subject_of("C=DE/O=Müller\\, Söhne" + rest)
        for rest in ("/L=Ulm/CN=a.example.com", "/CN=b.example.com", "")
    ]
    assert [len(entry.get("warnings", [])) for entry in entries("out")] == [3, 0, 0]
    assert "OU, so 'admins' is left out" in entries("out")[0]["warnings"][2]
    assert_accepted(*(Case(file, "chain.crt") for file in files))
    for file in files:
        assert lint_pkix_cert.main(["lint", "-s", "ERROR", str(file)]) == 0, capsys.readouterr()


def test_listed_extensions_are_copied():
    staple = x509.TLSFeature([x509.TLSFeatureType.status_request])
    other = x509.UnrecognizedExtension(x509.ObjectIdentifier("1.3.6.1.4.1.32473.8"), b"\5\0")
    broken = x509.UnrecognizedExtension(staple.oid, b"\5\0")
    settings = f'copy_extensions = ["{EXAMPLE_OID.dotted_string}", "{staple.oid.dotted_string}"]'
    refused = [ask_for("a", Critical(ROLE)), ask_for("a", broken)]
    reasons = assert_split(settings, [ask_for("a", ROLE, staple, other)], refused)
    assert "marked critical" in reasons[0] and "not of that extension's form" in reasons[1]
    (leaf,) = certificates("out")
    assert [each.value for each in leaf.extensions][-2:] == [ROLE, staple]
    assert not extension(leaf, x509.TLSFeature).critical
    assert entries("out")[0]["warnings"] == [
        "its certificate leaves out the extension 1.3.6.1.4.1.32473.8"
    ]
    assert_accepted(Case("out", CA_CERT))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('copy_extensions = ["2.5.29.19"]', "line 2: 'copy_extensions': 2.5.29.19 (basicC"),
        ('copy_extensions = ["2.5.29.30"]', "how chains are validated"),
        ('fixed_subject = "O=Example, OU=Devices"', "several attributes"),
        ('fixed_subject = ["Example"]', "not an attribute"),
        ('fixed_subject = ["C=USA"]', "length or a character"),
        ('allowed_names = ["URI:spiffe://example.com/*"]', "is not like"),
        ("extended_key_usage = []\nextended_key_usage_critical = true", "is empty"),
        ('extended_key_usage = ["2.25.329800735698586629295641978511506172918"]', "31 bits"),
        ('key_usage = ["key_encipherment"]', "client_auth with the key usage key_encipherment"),
        ('extended_key_usage = ["code_signing", "server_auth"]', "for servers too"),
        ('extended_key_usage = ["time_stamping", "client_auth"]', "its only purpose"),
        ('crl_urls = ["http://pki.example.com/100%.crl"]', "hexadecimal"),
    ],
)
def test_a_profile_that_cannot_work_issues_nothing(settings, cause):
    assert cause in issue("--out", "out", *profile(settings), stdin=request("a"), status=1).err
    assert list(Path().glob("out*")) == []


@pytest.mark.parametrize(
    "setting",
    ['fixed_subject = "O=x"', 'copy_extensions = "1.2.3"', "extended_key_usage_critical = true"],
)
def test_each_setting_is_part_of_the_job(setting):
    issue("--out", "out", *profile(setting), stdin=request("a"))
    assert "another profile" in issue("--out", "out", stdin=request("a"), status=1).err


def test_a_tls_profile_that_cannot_sign_gets_a_warning():
    settings = profile('key_usage = ["key_agreement"]')
    assert "lacks digital_signature" in issue("--out", "out", *settings, stdin=request("a")).err
