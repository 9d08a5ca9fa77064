"""A CA is held to its own limits, and to those of the CAs above it."""

from datetime import timedelta
from ipaddress import ip_network
from pathlib import Path

import pytest
from chains import (
    EXAMPLE_OID,
    SIGNS,
    Ca,
    Critical,
    alt_names,
    ask_for,
    profile,
    purposes,
    subject_of,
    uri,
    utf8_mailbox,
)
from cryptography import x509
from programs import DATA, put, run
from verifiers import Case, assert_accepted, go, java, openssl

from pki import CA_KEY, NOW, certificates, entries, extension, issue, load_key, request

A = request("a.example.com")
MIDDLE_KEY = DATA / "ca/rsa3072-intermediate.key"
EXAMPLE_ONLY = x509.NameConstraints([x509.DNSName("example.com")], None)
POLICY = x509.CertificatePolicies([x509.PolicyInformation(EXAMPLE_OID, None)])


def three_links(*extensions, at, **options):
    ca = None
    for name in ("root", "middle", "issuing"):
        own = (extensions, options) if name == at else ((), {})
        ca = Ca(name, *own[0], parent=ca, issues=name == "issuing", **own[1])
    return ca


def with_file(*parts):
    return "--key", CA_KEY, "--ca-cert", put("ca.crt", b"".join(parts))


def refusal(ca, *flags):
    done = issue("--out", "out", *flags, stdin=A, ca=ca, status=1)
    assert list(Path().glob("out*")) == []
    return done.err


def test_the_name_constraints_of_every_link_are_honoured():
    not_b = x509.NameConstraints(None, [x509.DNSName("b.example.com")])
    ca = Ca("middle", not_b, parent=Ca("root", EXAMPLE_ONLY), issues=True)
    requests = b"".join(map(request, ["a.example.com", "b.example.com", "a.example.org"]))
    done = issue("--out", "out.pem", stdin=requests, ca=ca.flags(), status=1)
    assert [entry["status"] for entry in entries("out.pem")] == ["issued", "refused", "refused"]
    assert "name constraints do not allow 'DNS:a.example.org'" in done.err


@pytest.mark.parametrize("link", ["root", "middle", "issuing"])
@pytest.mark.parametrize(
    ("extensions", "options", "cause"),
    [
        ([], {"days": (-9, -1)}, "expired at"),
        ([], {"days": (1, 9)}, "not valid until"),
        ([], {"usage": [SIGNS]}, "lacks keyCertSign"),
        ([Critical(x509.UnrecognizedExtension(EXAMPLE_OID, b"\5\0"))], {}, "32473.7"),
        ([x509.UnrecognizedExtension(x509.OID_NAME_CONSTRAINTS, b"\5\0")], {}, "malformed"),
        ([purposes("code_signing")], {}, "lists only code_signing"),
        ([purposes("any")], {}, "purpose server_auth"),
    ],
)
def test_a_chain_that_verifiers_reject_issues_nothing(link, extensions, options, cause):
    assert cause in refusal(three_links(*extensions, at=link, **options).flags())


@pytest.mark.parametrize(("link", "least"), [("root", 2), ("middle", 1), ("issuing", 0)])
def test_a_path_length_counts_the_issuing_ca(link, least):
    if least:
        assert "path length" in refusal(three_links(at=link, path_length=least - 1).flags())
    issue("--out", "out", stdin=A, ca=three_links(at=link, path_length=least).flags())
    assert_accepted(Case("out", "chain.crt"))


def test_a_chain_without_its_root_is_checked_as_far_as_it_goes():
    ca = three_links(at="middle", days=(-9, -1))
    assert "'CN=middle': it expired" in refusal(with_file(ca.pem, ca.parent.pem))
    done = issue("--out", "out", stdin=A, ca=with_file(ca.pem))
    assert "lacks the certificate of 'CN=middle'" in done.err


def test_leaves_end_with_the_earliest_end_in_the_chain():
    done = issue("--out", "out", stdin=A, ca=three_links(at="middle", days=(-1, 30)).flags())
    end = (NOW + timedelta(days=30)).replace(microsecond=0)
    assert certificates("out")[0].not_valid_after_utc == end and "clamped" in done.err


def test_a_valid_path_is_found_among_twins_in_any_order():
    old_root, new_root = Ca("old root", days=(-9, -1)), Ca("new root")
    crossed = Ca("old root", parent=new_root, key=old_root.key)
    ca, expired = (Ca("ca", parent=crossed, issues=True, days=(-9, end)) for end in (900, -1))
    stranded = Ca("ca", parent=Ca("lost root", days=(-9, -1)), issues=True)
    links = [expired.pem, old_root.pem, stranded.chain(), new_root.pem, crossed.pem, ca.pem]
    for name, order in (("out", links), ("reversed", links[::-1])):
        done = issue("--chain", "--out", name, stdin=A, ca=with_file(*order))
        assert Path(name).read_bytes().endswith(b"-----\n" + ca.chain())
        assert "'CN=ca' from 'CN=old root'" not in done.err


def test_a_self_signed_twin_gives_way_to_the_real_chain():
    ca = three_links(at="root")
    done = issue(
        "--chain", "--out", "out", stdin=A, ca=with_file(Ca("issuing", issues=True).pem, ca.chain())
    )
    assert Path("out").read_bytes().endswith(b"-----\n" + ca.chain())
    assert "'CN=issuing' from 'CN=issuing'" in done.err


def test_a_cross_certificate_is_not_left_out_in_silence():
    root = Ca("new root")
    crossed = Ca("new root", parent=Ca("old root"), key=root.key)
    ca = with_file(crossed.chain(), Ca("ca", parent=root, issues=True).chain())
    assert "'CN=new root' from 'CN=old root'" in issue("--out", "out", stdin=A, ca=ca).err


@pytest.mark.parametrize("name", ["Issuing", "Issuing CA"])
def test_java_takes_a_cas_name_of_one_word_for_a_host(name):
    ca = Ca(name, parent=Ca("middle", EXAMPLE_ONLY, parent=Ca("root")), issues=True).flags()
    warned = "Java takes" in issue("--out", "out", stdin=A, ca=ca).err
    assert warned == (name == "Issuing") == (java([Case("out", "chain.crt")]) != ["ok"])


def test_a_new_key_that_the_old_one_certified_issues():
    ca = Ca("ca", parent=Ca("ca", EXAMPLE_ONLY), issues=True)
    issue("--out", "out", stdin=A + request("a.example.org"), ca=ca.flags(), status=1)
    assert [entry["status"] for entry in entries("out")] == ["issued", "refused"]
    assert_accepted(Case("out", "chain.crt"))


@pytest.mark.parametrize("form", ["PEM", "DER"])
def test_pkcs7(form):
    ca = three_links(EXAMPLE_ONLY, at="root")
    bundle = ("-certfile", ca.flags()[3], "-outform", form, "-out", "ca.p7b")
    run("openssl", "crl2pkcs7", "-nocrl", *bundle)
    flags = ("--key", CA_KEY, "--ca-cert", "ca.p7b")
    issue("--chain", "--out", "out", stdin=A + request("a.example.org"), ca=flags, status=1)
    assert len(certificates("out")) == 4 and Path("out").read_bytes().endswith(ca.chain())


def openssl_root(*key_options):
    """Writes root.crt, which permits only example.com, and ca.crt below it."""
    usage = ("-addext", "keyUsage=keyCertSign")
    limit = ("-addext", "nameConstraints=critical,permitted;DNS:example.com")
    make = ("openssl", "req", "-x509", "-days", 900, *usage)
    own = ("-noenc", "-keyout", "root.key", "-subj", "/CN=root", "-out", "root.crt")
    run(*make, *limit, *own, *key_options)
    digest = [option for option in key_options if option.startswith("-sha")]
    signer = ("-CA", "root.crt", "-CAkey", "root.key", *digest)
    run(*make, "-key", CA_KEY, "-subj", "/CN=ca", *signer, "-out", "ca.crt")
    return Path("ca.crt").read_bytes() + Path("root.crt").read_bytes()


@pytest.mark.parametrize(
    "key",
    [
        "-newkey ec -pkeyopt ec_paramgen_curve:brainpoolP384r1",
        "-newkey ec -pkeyopt ec_paramgen_curve:secp256k1",
        "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -sha3-256",
        "-newkey ed448",
        "-newkey ML-DSA-44",
    ],
)
def test_a_root_of_any_algorithm_constrains_and_can_be_left(key):
    ca = with_file(openssl_root(*key.split()))
    issue("--out", "out", stdin=A + request("a.example.org"), ca=ca, status=1)
    assert [entry["status"] for entry in entries("out")] == ["issued", "refused"]
    assert_accepted(Case("out", "ca.crt"), by=[openssl])

    signer = ("-CA", "root.crt", "-CAkey", "root.key", *key.split()[4:])
    run("openssl", "x509", "-req", *signer, "-out", "old.crt", stdin=A)
    issue("--renew", "--old-ca-cert", "root.crt", "--out", "renewed", "old.crt")
    assert certificates("renewed")[0].subject == subject_of("a.example.com")


def test_an_issuer_named_in_another_case_constrains():
    root = Ca("Example Root", EXAMPLE_ONLY)
    root.name = subject_of("EXAMPLE  root")
    ca = Ca("ca", parent=root, issues=True).flags()
    done = issue("--out", "out", stdin=A + request("a.example.org"), ca=ca, status=1)
    assert [entry["status"] for entry in entries("out")] == ["issued", "refused"]
    assert "another case or string type" in done.err and go([Case("out", "chain.crt")]) != ["ok"]


@pytest.mark.parametrize("key_ids", [True, False])
def test_an_issuer_that_did_not_sign_is_refused(key_ids):
    ca = Ca("ca", parent=Ca("root"), issues=True, key_ids=key_ids)
    cause = refusal(with_file(ca.pem, Ca("root", EXAMPLE_ONLY).pem))
    assert ("constraints cannot be checked" if key_ids else "does not verify") in cause


def test_constraints_beside_the_chain_are_not_dropped_in_silence():
    ca = with_file(Ca("ca", issues=True).pem, Ca("other", EXAMPLE_ONLY).pem)
    assert "constraints in them: 'CN=other' from" in issue("--out", "out", stdin=A, ca=ca).err


def test_a_mailbox_in_utf8_is_held_to_email_constraints():
    ca = Ca("ca", x509.NameConstraints([x509.RFC822Name("example.com")], None), issues=True)
    mailboxes = ["é@example.com", "é@example.org", "é@exämple.com"]
    requests = b"".join(ask_for("Ann Lee", alt_names(utf8_mailbox(each))) for each in mailboxes)
    done = issue("--out", "out", stdin=requests, ca=ca.flags(), status=1)
    assert [entry["status"] for entry in entries("out")] == ["issued", "refused", "refused"]
    assert "'SmtpUTF8Mailbox:é@example.org'" in done.err
    assert_accepted(Case("out", "chain.crt"))


def test_a_wildcard_in_the_common_name_does_not_escape():
    hosts = ["w*.example.com", "w*.example.org", "*.example.org"]
    requests = b"".join(ask_for(host, alt_names(uri("spiffe://a.b/c"))) for host in hosts)
    issue("--out", "out", stdin=requests, ca=Ca("ca", EXAMPLE_ONLY, issues=True).flags(), status=1)
    assert [entry["status"] for entry in entries("out")] == ["issued", "refused", "refused"]


@pytest.mark.parametrize(
    "options", ["-sha224", "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:max"]
)
def test_a_signature_that_go_does_not_take_gets_a_warning(options):
    put("root.crt", Ca("root", key=load_key(MIDDLE_KEY)).pem)
    signer = ("-CA", "root.crt", "-CAkey", MIDDLE_KEY, *options.split())
    usage = ("-addext", "keyUsage=keyCertSign", "-days", 900)
    made = run("openssl", "req", "-x509", "-key", CA_KEY, "-subj", "/CN=ca", *usage, *signer)
    done = issue("--out", "out", stdin=A, ca=with_file(made.stdout, Path("root.crt").read_bytes()))
    assert "Go does not take" in done.err and go([Case("out", "ca.crt")]) != ["ok"]


def test_a_name_that_go_cannot_read_gets_a_warning():
    name = x509.NameAttribute(x509.OID_COMMON_NAME, "CORP_CA", x509.name._ASN1Type.UniversalString)
    done = issue("--out", "out", stdin=A, ca=Ca(x509.Name([name]), issues=True).flags())
    assert "Go cannot read" in done.err and go([Case("out", "chain.crt")]) != ["ok"]


@pytest.mark.parametrize(
    ("permitted", "rejected"),
    [
        (x509.DNSName("example.com"), ["db", "1db", "12345678901"]),
        (x509.IPAddress(ip_network("10.0.0.0/8")), []),
    ],
)
def test_a_common_name_that_only_java_holds_to_constraints_gets_a_warning(permitted, rejected):
    ca = three_links(Critical(x509.NameConstraints([permitted], None)), at="issuing").flags()
    names = ["db", "1db", "a_b", "Ann Lee", "12345", "0089", "12345678901"]
    asked = b"".join(ask_for(name, alt_names(uri("spiffe://a.b/db"))) for name in names)
    issue("--out-dir", "out", stdin=asked, ca=ca)
    cases = [Case(f"out/{entry['file']}", "chain.crt") for entry in entries("out")]
    assert_accepted(*cases)
    for name, entry, verdict in zip(names, entries("out"), java(cases), strict=True):
        warned = "Java will reject" in str(entry.get("warnings"))
        assert warned == (verdict != "ok") == (name in rejected), name


@pytest.mark.parametrize("purpose", ["server_auth", "client_auth"])
def test_the_default_profile_is_narrowed_and_a_chosen_one_is_not(purpose):
    ca = three_links(purposes(purpose, "code_signing"), at="root").flags()
    assert "may not issue" in refusal(ca, "--profile", "server-client")
    assert f"the profile is '{purpose[:6]}'" in issue("--out", "out", stdin=A, ca=ca).err
    assert extension(certificates("out")[0], x509.ExtendedKeyUsage).value == purposes(purpose)
    assert_accepted(Case("out", "chain.crt", (purpose,)))


@pytest.mark.parametrize("with_root", [True, False])
def test_a_required_policy_must_be_in_the_profile(with_root):
    ca = Ca("ca", POLICY, Critical(x509.PolicyConstraints(0, None)), parent=Ca("r"), issues=True)
    flags = with_file(ca.chain() if with_root else ca.pem)
    assert "policy constraints" in refusal(flags)
    assert "policy constraints" in refusal(flags, *profile('policies = ["1.3.6.1.4.1.32473.8"]'))
    issue("--out", "out", *profile('policies = ["1.3.6.1.4.1.32473.7"]'), stdin=A, ca=flags)
    assert_accepted(Case("out", ca.flags()[3]), by=[openssl, go, java])


def test_a_certificate_that_marks_the_key_for_pss_rules_out_pkcs1():
    marked = DATA / "keys/rsa-pss-oid.pem"
    usage = ("-addext", "keyUsage=keyCertSign", "-days", 900)
    run("openssl", "req", "-x509", "-key", marked, "-subj", "/CN=ca", *usage, "-out", "ca.crt")
    traditional = run("openssl", "rsa", "-in", marked, "-traditional").out
    ca = ("--key", put("plain.key", traditional.replace("RSA-PSS", "RSA")), "--ca-cert", "ca.crt")
    assert "'ca.crt': the key is restricted to PSS" in refusal(ca)
    issue("--alg", "PS256", "--out", "out", stdin=A, ca=ca)
    assert_accepted(Case("out", "ca.crt"), by=[openssl])


@pytest.mark.parametrize(
    ("extensions", "options", "cause"),
    [
        ([], {"usage": []}, "no key usage"),
        ([], {"key_ids": False}, "Key Identifier"),
        ([Critical(x509.NameConstraints(None, [x509.DirectoryName(subject_of("x"))]))], {}, "Go"),
        ([x509.NameConstraints(None, [x509.DNSName("example.org.")])], {}, "Go cannot apply"),
    ],
)
def test_what_only_strict_clients_reject_gets_one_warning(extensions, options, cause):
    ca = three_links(*extensions, at="middle", **options).flags()
    done = issue("--out", "out", stdin=A * 3, ca=ca)
    assert done.err.count("warning") == 1 and cause in done.err
    run("openssl", "verify", "-CAfile", "chain.crt", "out")
    assert openssl([Case("out", "chain.crt")]) + go([Case("out", "chain.crt")]) != ["ok", "ok"]
