"""Other people's programs sign through the PKCS#11 module, by the recipes in the manual."""

import base64
import hashlib
import os
import re
import shutil
import struct
import zipfile
from pathlib import Path

import pip
import pytest
from agent import MODULE, Agent
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import padding
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12
from programs import ROOT, put, run
from recipes import (
    INSTALLED_MODULE,
    KEYS,
    MESSAGE,
    QUICK,
    edited,
    follow,
    need,
    need_engine,
    need_provider,
    require,
    serve_token,
)
from service import verifier

from pki import SUBJECT_KEY, certificates, load_key, request

ENGINE, PROVIDER = "OpenSSL with the engine", "OpenSSL with the provider"
SSH = "An OpenSSH certificate authority"
# What precedes a digest in a DigestInfo (RFC 8017, section 9.2).
PREFIXES = {
    1: "3021300906052b0e03021a05000414",
    256: "3031300d060960864801650304020105000420",
    384: "3041300d060960864801650304020205000430",
    512: "3051300d060960864801650304020305000440",
}


@pytest.fixture(autouse=True)
def agent(own_folder, monkeypatch):
    _, agent = serve_token(monkeypatch)
    yield agent
    print(agent.log)  # Shown if the test fails.


def assert_signed(file, algorithm, key="release"):
    verifier(KEYS[key])(Path(file).read_bytes(), MESSAGE, algorithm)


def pkcs11_tool(*arguments, **options):
    need("pkcs11-tool")
    return run("pkcs11-tool", "--module", MODULE, *arguments, **options)


def ids():
    """Of the token's objects, by kind and label."""
    pattern = r"^(\w[\w ]*) Object;.*\n +label: +(.*)\n(?: .*\n)*? +ID: +(\w+)"
    found = re.findall(pattern, pkcs11_tool("--list-objects").out, re.MULTILINE)
    return {(kind, label): id for kind, label, id in found}


def sign_with_tool(key_id, mechanism, data, *flags, **options):
    files = ("--input-file", put("input", data), "--output-file", "output")
    return pkcs11_tool("--sign", "--id", key_id, "-m", mechanism, *files, *flags, **options)


def digest(bits):
    return hashlib.new(f"sha{bits}", MESSAGE).digest()


def digest_info(bits):
    return bytes.fromhex(PREFIXES[bits]) + digest(bits)


def test_pkcs11_tool_lists_and_signs():
    need("pkcs11-tool")
    said = follow("pkcs11-tool").out
    assert re.search(r"token label *: rnsign\n", said) and "login required" not in said
    assert_signed("release.sig", "RS256")
    assert_signed("release.pss", "PS256")

    found = ids()
    for name in KEYS:
        assert found["Private Key", name] == found["Public Key", name] == found["Certificate", name]
    assert len(set(found.values())) == len(KEYS)
    stored = pkcs11_tool("--read-object", "--type", "cert", "--label", "release").stdout
    assert [x509.load_der_x509_certificate(stored)] == certificates("release.crt")


def test_pkcs11_tool_signs_with_every_mechanism():
    key_id, used = ids()["Private Key", "web"], set()
    for bits in (256, 384, 512):
        pss = ("--hash-algorithm", f"SHA{bits}", "--mgf", f"MGF1-SHA{bits}")
        for algorithm, mechanism, data, *flags in [
            ("RS", "RSA-PKCS", digest_info(bits)),
            ("RS", f"SHA{bits}-RSA-PKCS", MESSAGE),
            ("PS", "RSA-PKCS-PSS", digest(bits), *pss),
            ("PS", f"SHA{bits}-RSA-PKCS-PSS", MESSAGE),
        ]:
            sign_with_tool(key_id, mechanism, data, *flags)
            assert_signed("output", f"{algorithm}{bits}", "web")
            used.add(mechanism)
    listed = pkcs11_tool("--list-mechanisms").out
    assert set(re.findall(r"^  (\S+), .*\bsign\b", listed, re.MULTILINE)) == used


def test_pkcs11_tool_is_refused_the_rest():
    key_id = ids()["Private Key", "release"]
    for code, mechanism, data, *flags in [
        ("MECHANISM_INVALID", "SHA1-RSA-PKCS", b"hello"),
        ("MECHANISM_INVALID", "RSA-X-509", bytes(256)),
        ("DATA_INVALID", "RSA-PKCS", digest_info(1)),
        ("DATA_INVALID", "RSA-PKCS", digest(256)),
        ("MECHANISM_PARAM_INVALID", "SHA256-RSA-PKCS-PSS", b"hello", "--salt-len", 20),
    ]:
        assert f"CKR_{code}" in sign_with_tool(key_id, mechanism, data, *flags, status=1).err
    assert not Path("output").exists()
    delete = ("--delete-object", "--type", "privkey", "--label", "release")
    assert "CKR_TOKEN_WRITE_PROTECTED" in pkcs11_tool(*delete, status=1).err


def test_pkcs11_tools_own_test(agent):
    said = pkcs11_tool("--test").out
    assert "seems to be OK" in said and "SHA256: OK" in said and "No errors" in said
    # It signs only when told that a token may be software, and then begins with SHA-1.
    refused = pkcs11_tool("--test", "--login", "--pin", "none", "--allow-sw", status=1)
    assert "CKR_DATA_INVALID" in refused.err
    agent.expect("refused .* SHA-1")


def verify_cms():
    files = ("-in", "release.p7s", "-content", "release.tar", "-CAfile", "root.crt")
    run("openssl", "cms", "-verify", "-binary", "-inform", "DER", "-purpose", "any", *files)
    printed = run("openssl", "cms", "-cmsout", "-print", "-inform", "DER", "-in", "release.p7s")
    return re.findall(r"signatureAlgorithm: *\n *algorithm: (\w+)", printed.out)


def verify_request():
    made = x509.load_pem_x509_csr(Path("release.csr").read_bytes())
    key, scheme = load_key(KEYS["release"]).public_key(), made.signature_algorithm_parameters
    key.verify(made.signature, made.tbs_certrequest_bytes, scheme, made.signature_hash_algorithm)
    assert made.public_key() == key
    return type(scheme)


@pytest.fixture(params=[ENGINE, PROVIDER], ids=["engine", "provider"])
def openssl(request, agent):
    """The heading of a recipe."""
    need_engine() if request.param == ENGINE else need_provider()
    return request.param


def test_openssl_signs_files_requests_and_cms(openssl):
    follow(openssl)
    assert_signed("release.sig", "RS256")
    assert_signed("release.pss", "PS256")
    assert (verify_request(), verify_cms()) == (padding.PKCS1v15, ["rsaEncryption"])

    pss = "{0} rsa_padding_mode:pss {0} rsa_pss_saltlen:digest"
    changes = {
        "-sha256": "-sha512",
        "-new": f"-new {pss.format('-sigopt')}",
        "-binary": f"-binary {pss.format('-keyopt')}",
    }
    follow(openssl, changes)
    assert_signed("release.sig", "RS512")
    assert_signed("release.pss", "PS512")
    assert (verify_request(), verify_cms()) == (padding.PSS, ["rsassaPss"])


def test_openssl_is_refused_sha1_and_the_longest_salt(openssl, agent):
    follow(openssl, {"saltlen:digest": "saltlen:max"}, status=1)
    assert not Path("release.pss").read_bytes()
    agent.expect("salt")
    follow(openssl, {"-sha256": "-sha1"}, status=1)
    assert not Path("release.sig").read_bytes()


def test_the_engine_needs_the_salts_length():
    need_engine()
    follow(ENGINE, {" -sigopt rsa_pss_saltlen:digest": ""}, status=1)


def test_the_provider_knows_the_salts_length():
    need_provider()
    follow(PROVIDER, {" -sigopt rsa_pss_saltlen:digest": ""})
    assert_signed("release.pss", "PS256")


def assert_issued(scheme):
    (issued,), (issuer,) = certificates("host.crt"), certificates("ca.crt")
    issued.verify_directly_issued_by(issuer)
    assert issued.public_key() == SUBJECT_KEY.public_key()
    assert isinstance(issued.signature_algorithm_parameters, scheme)


def test_gnutls_finds_the_token_by_its_module_file(monkeypatch):
    need("p11tool", "certtool")
    # p11-kit reads no user's files for root, who therefore poses as another user.
    as_user = ("unshare", "--map-user=1000") if os.getuid() == 0 else ()
    require(run(*as_user, "true", status=None).returncode == 0, "a way to make user namespaces")
    shipped = (ROOT / "deploy/rnsign.module").read_text()
    put(".config/pkcs11/modules/rnsign.module", edited(shipped, {INSTALLED_MODULE: MODULE}))
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    put("host.csr", request("host"))
    done = follow("GnuTLS and p11-kit", under=as_user)
    assert all(f"object={name};type=private" in done.out for name in KEYS)
    assert "Verifying against public key in the token... ok" in done.err
    assert_issued(padding.PKCS1v15)


def test_gnutls_signs_with_pss():
    need("p11tool", "certtool")
    put("host.csr", request("host"))
    flags = '--provider "$MODULE" --sign-params RSA-PSS'
    changes = {f"{tool} --": f"{tool} {flags} --" for tool in ("p11tool", "certtool")}
    assert "Signing using RSA-PSS-SHA256... ok" in follow("GnuTLS and p11-kit", changes).err
    assert_issued(padding.PSS)


def verify_ssh_certificate(name, algorithm):
    """It ends with a signature of all that comes before, which starts with its algorithm's name."""
    whole = base64.b64decode(Path("id_ed25519-cert.pub").read_text().split()[1])
    head = struct.pack(">I", len(name)) + name.encode() + struct.pack(">I", 256)
    signed, tail = whole[: -256 - len(head) - 4], whole[-256 - len(head) :]
    assert tail.startswith(head)
    verifier(KEYS["ca"])(tail[len(head) :], signed, algorithm)


def test_openssh_takes_no_issuer_for_a_key_of_the_token():
    need("ssh-keygen")
    listed = run("ssh-keygen", "-D", MODULE).out.splitlines()
    assert sorted(line.split(maxsplit=2)[2] for line in listed) == sorted(KEYS)


def test_the_pkcs11_tool_recipe_does_not_sign_with_another_key_for_a_wrong_label():
    need("pkcs11-tool")
    assert "no such key" in follow("pkcs11-tool", {'"release"': '"relase"'}, status=1).err
    assert not Path("release.sig").exists()


def test_the_openssh_recipe_names_a_wrong_label_as_the_cause():
    need("ssh-keygen")
    assert "no such key" in follow(SSH, {'"ca"': '"ac"'}, status=1).err


def test_openssh_issues_certificates():
    need("ssh-keygen")
    run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", "id_ed25519")
    follow(SSH, {" -I ": " -t ssh-rsa -I "}, status=255)
    assert not Path("id_ed25519-cert.pub").exists()
    follow(SSH, {" -I ": " -t rsa-sha2-256 -I "})
    verify_ssh_certificate("rsa-sha2-256", "RS256")
    follow(SSH)
    verify_ssh_certificate("rsa-sha2-512", "RS512")

    # One who trusts only the CA accepts the key as alice's, and as nobody else's.
    run("ssh-keygen", "-Y", "sign", "-f", "id_ed25519-cert.pub", "-n", "file", "release.tar")
    trusted = put("trusted", f"* cert-authority {Path('ca.pub').read_text()}")
    verify = ("ssh-keygen", "-Y", "verify", "-f", trusted, "-n", "file", "-s", "release.tar.sig")
    assert "Good" in run(*verify, "-I", "alice", stdin=MESSAGE).out
    run(*verify, "-I", "bob", stdin=MESSAGE, status=255)


@pytest.mark.parametrize("algorithm", ["SHA384withRSA", "RSASSA-PSS"])
def test_jarsigner(algorithm):
    need("jarsigner")
    with zipfile.ZipFile("app.jar", "w") as jar:
        jar.write("release.tar")
    follow("jarsigner", {"app.jar": "-sigalg RSASSA-PSS app.jar"} if "PSS" in algorithm else {})
    # With -strict, the store must hold one of the certificates in the JAR.
    issuer = pkcs12.PKCS12Certificate(certificates("issuers.crt")[0], b"issuer")
    trusted = put("trusted.p12", pkcs12.serialize_java_truststore([issuer], NoEncryption()))
    said = run("jarsigner", "-verify", "-strict", "-verbose", "-keystore", trusted, "app.jar").out
    assert "jar verified." in said and 'Signed by "CN=release"' in said
    assert f"Signature algorithm: {algorithm}" in said


def test_jarsigner_needs_a_certificate(monkeypatch):
    need("jarsigner")
    with zipfile.ZipFile("app.jar", "w") as jar:
        jar.write("release.tar")
    bare = Agent("--key", put("release.pem", KEYS["release"]), *QUICK, socket="bare.sock")
    monkeypatch.setenv("RNSIGN_AGENT", str(bare.socket))
    assert "Certificate chain not found for: release" in follow("jarsigner", status=1).out


def test_osslsigncode():
    need("osslsigncode")
    need_engine()
    # pip carries small Windows programs.
    shutil.copy(Path(pip.__file__).parent / "_vendor/distlib/t64.exe", "app.exe")
    assert follow("osslsigncode", {"sha256": "sha1"}, status=None).returncode != 0
    assert not Path("app-signed.exe").exists()
    follow("osslsigncode")
    said = run("osslsigncode", "verify", "-CAfile", "root.crt", "-in", "app-signed.exe").out
    assert "Signature verification: ok" in said and "CN=release" in said
