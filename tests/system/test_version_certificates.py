"""The certificate that is stored beside a version."""

import base64
import hashlib
import json
from pathlib import Path

import jwt
import pytest
import signer_pb2 as pb
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from folders import retire, rotate
from programs import put, run
from service import FIRST, SECOND, Authority, one, serve, stub

from pki import certificates, load_key


@pytest.fixture
def chain():
    """For FIRST: its own, an intermediate's and a root's."""
    middle = Authority("middle", Authority("root"))
    middle.issue("first", key=load_key(FIRST)).issue("second", key=load_key(SECOND))
    return [certificates(f"{name}.crt")[0] for name in ("first", "middle", "root")]


def pem(links):
    return b"".join(link.public_bytes(Encoding.PEM) for link in links)


def x5c(links):
    return [base64.b64encode(link.public_bytes(Encoding.DER)).decode() for link in links]


def published(daemon, version=0):
    return stub(daemon).GetPublicKey(pb.GetPublicKeyRequest(key="k", key_version=version))


def test_it_is_returned_and_given_as_x5c(chain):
    put("keys/k/1.crt", pem(chain))
    daemon = serve(keys={"k/1": FIRST})
    reply, remote = published(daemon), ("--server", daemon.address, "--key", "k")
    assert x509.load_pem_x509_certificates(reply.certificate_pem.encode()) == chain
    [jwk] = json.loads(reply.jwks)["keys"]
    digest = hashlib.sha256(chain[0].public_bytes(Encoding.DER)).digest()
    assert jwk == json.loads(reply.jwk) and jwk["x5c"] == x5c(chain)
    assert jwk["x5t#S256"] == base64.urlsafe_b64encode(digest).decode().rstrip("=")
    assert run("rnsign", "pubkey", *remote, "--certificate").stdout == pem(chain)
    token = run("rnsign", "jwt", *remote, "--x5c", stdin=b"{}").out.strip()
    assert jwt.get_unverified_header(token)["x5c"] == x5c(chain)
    assert jwt.decode(token, chain[0].public_key(), ["RS256"]) == {}

    assert "keys/k/2.crt" in rotate("--activate-in", "0s").err
    retire(1)
    daemon.reload()
    assert published(daemon, 1).certificate_pem == reply.certificate_pem
    assert published(daemon).certificate_pem == "" and "x5c" not in json.loads(
        published(daemon).jwk
    )
    for command in (("pubkey", "--certificate"), ("jwt", "--x5c")):
        assert "no certificate for version 2" in run("rnsign", *command, *remote, status=1).err


def test_a_chain_is_read_however_it_was_saved(chain):
    daemon = serve()
    text = pem(chain).decode()
    for name, contents, links in [
        ("k.crt", chain[0].public_bytes(Encoding.DER), 1),
        ("k/1.crt", pem(chain[::-1]), 3),
        ("k/1.CRT", pem([chain[1], chain[0], chain[1]]), 2),
        ("k.crt", pkcs7.serialize_certificates(chain, Encoding.DER), 3),
        ("k.crt", pkcs7.serialize_certificates(chain, Encoding.PEM), 3),
        ("k.crt", text.replace("\n", "\r\n").encode("utf-16"), 3),
        ("k.crt", run("openssl", "x509", "-text", "-in", "first.crt").out, 1),
    ]:
        file = put(f"keys/{name}", contents)
        assert "warning" not in daemon.reload()
        assert json.loads(published(daemon).jwk)["x5c"] == x5c(chain[:links])
        file.unlink()


def test_a_certificate_that_does_not_fit_is_refused(chain):
    put("keys/k/1.crt", pem(chain))
    daemon = serve(keys={"k/1": FIRST})
    for contents, cause in [
        (Path("second.crt"), "the certificate of 'CN=second' is for another key"),
        (pem([chain[0], chain[2]]), "'CN=root' did not issue that of 'CN=first'"),
        (pem(chain)[:-200], "1.crt'"),
        (FIRST, "it holds no certificate"),
        ("", "1.crt'"),
    ]:
        put("keys/k/1.crt", contents)
        log = daemon.reload()
        assert "nothing has changed" in log and cause in log
        assert published(daemon).certificate_pem.encode() == pem(chain)
        assert cause in run("rnsignd", "--keys", "keys", "--check-config", status=1).err


@pytest.mark.parametrize(("name", "level"), [("k.crt", "warning"), ("k/1.crt", "error")])
def test_an_old_folder_with_a_stray_certificate_still_serves_and_reloads(chain, name, level):
    put(f"keys/{name}", Path("second.crt"))
    daemon = serve()
    daemon.expect(f"{level}: .*is for another key")
    put("keys/k/2.pem", SECOND)
    assert "reloaded" in daemon.reload()
    assert stub(daemon).Sign(one()).key_version == 2
    assert published(daemon, 1).certificate_pem == ""


def test_an_expired_certificate_is_warned_of():
    Authority().issue("old", key=load_key(FIRST), days=-1)
    put("keys/k.crt", Path("old.crt"))
    assert "has a certificate that has expired" in serve().log
