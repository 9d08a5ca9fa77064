"""What common clients cannot read is refused with its cause, and a surprise gets a warning."""

from ipaddress import ip_address
from pathlib import Path

import pytest
from chains import (
    EXAMPLE_OID,
    alt_names,
    ask_for,
    der,
    email,
    purposes,
    raw_request,
    upn,
    uri,
    utf8_mailbox,
)
from cryptography import x509
from programs import put, run
from verifiers import Case, assert_accepted, go, java, openssl

from pki import CA_CERT, CA_KEY, SUBJECT_KEY, certificates, entries, extension, issue, key_pem

CN, COUNTRY = der(6, b"\x55\4\3"), der(6, b"\x55\4\6")


def named(*names):
    return ask_for("Ann Lee", alt_names(*names))


def subject(*attributes):
    return der(0x30, der(0x31, *(der(0x30, each) for each in attributes)))


def with_extension(oid, value):
    extensions = der(0x31, der(0x30, der(0x30, der(6, oid), der(4, value))))
    asks = der(0x30, der(6, bytes.fromhex("2a864886f70d01090e")), extensions)
    return raw_request(subject(CN + der(0x0C, "a")), asks)


def with_name(tag, value):
    return with_extension(b"\x55\x1d\x11", der(0x30, der(tag, value)))


def results(requests, status):
    issue("--out-dir", "out", stdin=b"".join(requests), status=status)
    return entries("out")


def test_each_refusal_names_its_field_and_its_cause():
    causes = {
        named(uri("https://example.com/%zz")): "two hexadecimal digits",
        named(uri("https://example.com/a|b")): "'|'",
        named(uri("https://example.com:port/")): "port",
        named(uri("https://example.com./")): "ends with a dot",
        named(uri("https://a..example.com/")): "empty label",
        named(uri("https://ex%61mple.com/")): "character other than",
        named(uri("https://*.example.com/")): "wildcard",
        named(uri("https://[::1/")): "bracket",
        named(uri("https://[v1.a]/")): "IPv6",
        named(uri("https:///path")): "host name is empty",
        named(uri("https://example.com:99999/")): "from 1 to 65535",
        named(uri("https://example.com:/")): "from 1 to 65535",
        named(x509.OtherName(EXAMPLE_OID, b"\1\2\0\0")): "not what its tag says",
        named(uri("/path")): "no scheme",
        named(uri("urn:")): "only a scheme",
        named(email("a..b@example.com")): "stray dot",
        named(email("a,b@example.com")): "',' before its @",
        named(email("a@*.example.com")): "wildcard",
        named(email("example.com")): "name@host",
        named(utf8_mailbox("ann@example.com")): "ordinary email name",
        named(upn("ann@example.com", tag=0x16)): "not a UTF8String",
        named("ann@example.com"): "character other than",
        named("a.*.example.com"): "whole of its first label",
        named(x509.IPAddress(ip_address("::ffff:10.0.0.1"))): "IPv4 address written as IPv6",
        with_name(0x82, "bücher.example"): "Punycode",
        with_name(0x87, b"\1\2\3"): "this has 3",
        with_name(0xA3, b""): "not supported",
        with_extension(
            b"\x55\x1d\x11", b"\x30\5\x82"
        ): "in its alternative names, a value is longer",
        with_extension(b"\x55\x1d\x0f", b"\5\0"): "in its key usage, a value has the wrong type",
        ask_for("", alt_names(upn("ann@example.com"))): "empty subject",
        ask_for(certificates(CA_CERT)[0].subject): "the CA's own",
        raw_request(
            subject(CN + der(0x1C, "a".encode("utf-32-be")))
        ): "CN: it has a UniversalString",
        raw_request(subject(CN + der(0x1E, b"\xfd\xd0"))): "noncharacter",
        raw_request(subject(der(6, b"\x55\4\x2d") + der(3, b"\0\1"))): "BIT STRING",
        raw_request(subject(der(6, b"\x69\x88\x80\x80\x80\0") + der(0x0C, "a"))): "31 bits",
        raw_request(subject(COUNTRY + der(0x13, ""))): "its subject: C: it is empty",
        raw_request(subject(*[CN + der(0x0C, "a")] * 2)): "same attribute twice",
        raw_request(b"\x30\x81\0"): "in its subject, a length is not in its shortest form",
    }
    for entry, cause in zip(results(causes, status=1), causes.values(), strict=True):
        assert cause in entry.get("reason", ""), entry


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("ec -in ec.key -conv_form compressed", "compressed"),
        ("ec -in ec.key -conv_form hybrid", "point"),
        ("ec -in ec.key -param_enc explicit", "named curves"),
        ("genpkey -algorithm RSA -pkeyopt rsa_keygen_pubexp:4294967297", "31 bits"),
    ],
)
def test_a_key_that_go_cannot_use_is_refused(command, cause):
    put("ec.key", key_pem(SUBJECT_KEY))
    run("openssl", *command.split(), "-out", "key")
    asked = run("openssl", "req", "-new", "-key", "key", "-subj", "/CN=a.example.com").stdout
    assert cause in results([asked], status=1)[0]["reason"]


def test_unusual_names_that_are_sound_are_issued_without_a_word():
    names = [uri(each) for each in ("https://ann:pw@[2001:db8::1]:8443/a%20b?c=d#e", "urn:a:b")]
    names += [uri("spiffe://my_domain/x"), uri("mailto:ann@example.com"), uri("http://10.0.0.1")]
    names += [email("o'ne+il@example.com"), utf8_mailbox("é@example.com"), upn("ann@example.com")]
    names += [uri("unix:///run/a.sock"), x509.OtherName(EXAMPLE_OID, b"\2\1\7")]
    requests = [named(name, "a.example.com") for name in names]
    requests.append(ask_for("A.example.com", alt_names("*.EXAMPLE.com"), purposes("server_auth")))
    requests.append(ask_for("db", alt_names("db.example.com"), x509.BasicConstraints(False, None)))
    assert not any("warnings" in entry for entry in results(requests, status=0))
    cases = (Case(file, CA_CERT, ("server_auth",)) for file in Path("out").iterdir())
    assert_accepted(*cases, by=[openssl, go, java])


def test_each_surprise_gets_its_warning():
    policy = x509.CertificatePolicies([x509.PolicyInformation(EXAMPLE_OID, None)])
    agreement = x509.KeyUsage(True, False, False, False, True, False, False, False, False)
    warnings = {
        named("2001:db8::1"): "is written as an IP address",
        named(email("ann@example.com")): "names no host",
        named("10.0.0.256"): "looks like an address",
        ask_for("10.0.0.1", alt_names("a.example.com")): "'10.0.0.1' is not among",
        ask_for("b.a.example.com", alt_names("*.example.com")): "'b.a.example.com' is not among",
        ask_for(
            "a", purposes("server_auth", "code_signing")
        ): "leaves out the purpose code_signing",
        ask_for("a", agreement): "leaves out the key usage key_agreement",
        ask_for("a", policy): "leaves out the extension 2.5.29.32 (certificatePolicies)",
        ask_for("a", x509.TLSFeature([x509.TLSFeatureType.status_request])): "tlsfeature",
        ask_for("O=" + "x" * 65 + "/CN=a"): "O is longer than 64",
        raw_request(der(0x30, subject(COUNTRY + der(0x0C, "US"))[2:])): "not a PrintableString",
    }
    for entry, warning in zip(results(warnings, status=0), warnings.values(), strict=True):
        assert warning in entry["warnings"][0], entry


def test_each_name_is_written_once():
    address = x509.IPAddress(ip_address("10.0.0.1"))
    mailboxes = [email("ann@example.com"), email("Ann@example.com")]
    again = ["A.example.com", "10.0.0.1", email("ann@EXAMPLE.com")]
    results([named("a.example.com", address, *mailboxes, *again)], status=0)
    (leaf,) = certificates(next(Path("out").iterdir()))
    written = extension(leaf, x509.SubjectAlternativeName).value
    assert written == alt_names("a.example.com", address, *mailboxes)


def test_a_mailbox_only_in_the_subject_gets_a_warning():
    subject = "CN=a.example.com/E=ann@example.com"
    named_too = ask_for(subject, alt_names("a.example.com", email("ann@example.com")))
    alone, both = results([ask_for(subject), named_too], status=0)
    assert "RFC 5280 requires it" in alone["warnings"][0] and "warnings" not in both


def test_a_spiffe_id_that_its_verifiers_reject_gets_a_warning():
    good = "spiffe://example.com/ns/prod_1/a-b.c"
    causes = {
        named(uri(good), uri("urn:example:a")): "another URI",
        named(uri("spiffe://example.com/ns//a")): "the part ''",
        named(uri("spiffe://example.com/ns/")): "the part ''",
        named(uri("spiffe://example.com/ns/../a")): "the part '..'",
        named(uri("spiffe://example.com/a%20b")): "the part 'a%20b'",
        named(uri("spiffe://example.com:443/a")): "the part 'example.com:443'",
    }
    *bad, last = results([*causes, named(uri(good), "a.example.com")], status=0)
    for entry, cause in zip(bad, causes.values(), strict=True):
        assert cause in entry["warnings"][0]
    assert "warnings" not in last


def test_repeated_requests_are_counted():
    done = issue("--out", "out", stdin=named("a") * 3 + named("b"))
    assert "4 issued, 0 refused; 2 for a request that was given before" in done.err


def test_no_request_has_more_warnings_than_the_manifest_can_hold():
    asked = put("in.pem", named(*["::"] * 16_000))
    issue("--out", "out", asked)
    assert "1 of these by an earlier run" in issue("--out", "out", asked).err


def test_a_common_warning_does_not_hide_a_rare_one():
    common = b"".join(ask_for(f"h{n}.example.com", alt_names("example.com")) for n in range(30))
    ca = ("--key", CA_KEY, "--ca-cert", CA_CERT)
    done = issue("--out", "out", stdin=common + named("10.0.0.1"), ca=ca)
    assert done.err.count("is not among") == 20 and "as an IP address" in done.err
    assert "31 warnings" in done.err
