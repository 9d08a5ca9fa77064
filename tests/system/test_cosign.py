"""cosign with sigstore-kms-rnsign. openssl judges the signatures."""

import base64
import hashlib
import json
import os
import select
import socket
from pathlib import Path

import pytest
from golang import CLIENT, PROGRAMS, build, in_turn, manual
from programs import ROOT, free_address, put, run
from service import FIRST, LARGE, MUTUAL_TLS, SECOND, THIRD, Authority, serve, verifier

PLUGIN = CLIENT / "sigstore-kms-rnsign"
BLOB = "release.tar"
NO_LOG = ("--trusted-root", "trusted-root.json")
BARE = ("--new-bundle-format=false",)


@pytest.fixture(autouse=True)
def offline(own_folder, monkeypatch):
    """Sends cosign's HTTP to a socket of ours, where there must be none."""
    build(PLUGIN)
    put(BLOB, "hello")
    monkeypatch.setenv("PATH", f"{PROGRAMS}:{os.environ['PATH']}")
    monkeypatch.setenv("TUF_ROOT", str(Path("tuf").resolve()))
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        run("cosign", "signing-config", "create", "--out", "signing-config.json")
        run("cosign", "trusted-root", "create", "--out", "trusted-root.json")
        yield
        assert not select.select([proxy], [], [], 0)[0], "cosign tried to reach another host"


@pytest.fixture
def server(monkeypatch):
    def start(*arguments, **options):
        daemon = serve(*arguments, **options)
        monkeypatch.setenv("RNSIGN_SERVER", daemon.address)
        return daemon

    return start


def sign(key, bundle="bundle.json", **options):
    flags = ("--key", key, "--signing-config", "signing-config.json", *NO_LOG, "--bundle", bundle)
    return run("cosign", "sign-blob", *flags, BLOB, **options)


def verifies(key, *evidence, blob=BLOB):
    evidence = evidence or (*NO_LOG, "--bundle", "bundle.json")
    flags = ("--key", key, "--private-infrastructure", *evidence)
    done = run("cosign", "verify-blob", *flags, blob, status=None)
    assert (done.returncode == 0) == ("Verified OK" in done.err)
    return done.returncode == 0


def public_pem(key_file):
    return run("openssl", "pkey", "-in", key_file, "-pubout").out


def assert_signed_by(key_file, bundle="bundle.json"):
    signature = json.loads(Path(bundle).read_text())["messageSignature"]["signature"]
    files = ("-verify", put("judge.pub", public_pem(key_file)))
    files += ("-signature", put("judge.sig", base64.b64decode(signature)))
    assert run("openssl", "dgst", "-sha256", *files, BLOB).out == "Verified OK\n"


def test_the_manuals_commands(monkeypatch):
    _, install, commands = manual("sh")
    in_turn("bash", "-euc", install, cwd=ROOT, GOBIN=str(Path("bin").resolve()))
    monkeypatch.setenv("PATH", os.environ["PATH"].replace(str(PROGRAMS), str(Path.cwd() / "bin")))
    address = serve(keys={"tokens": FIRST}).address
    assert "Verified OK" in run("bash", "-euc", commands.replace("127.0.0.1:50051", address)).err
    assert Path("tokens.pub").read_text() == public_pem(FIRST)
    assert_signed_by(FIRST, "release.sigstore.json")
    assert verifies("tokens.pub", *NO_LOG, "--bundle", "release.sigstore.json")


@pytest.mark.parametrize("key_file", [THIRD, LARGE], ids=["3072", "4096"])
def test_larger_keys_over_mutual_tls(server, monkeypatch, key_file):
    Authority().issue("server").issue("ci")
    server(f'{MUTUAL_TLS}[callers.ci]\ncommon_name = "ci"\nkeys = ["k"]', keys={"k": key_file})
    for name, file in {"CA": "ca.crt", "CERT": "ci.crt", "KEY": "ci.key"}.items():
        monkeypatch.setenv(f"RNSIGN_TLS_{name}", file)
    sign("rnsign://k")
    assert_signed_by(key_file)
    assert verifies("rnsign://k")
    assert not verifies("rnsign://k", blob=put("other", "goodbye"))


def test_a_signature_outlives_a_rotation(server):
    daemon = server(keys={"k/1": FIRST})
    sign("rnsign://k")
    no_bundle = ("--use-signing-config=false", "--tlog-upload=false", *BARE)
    run("cosign", "sign-blob", "--key", "rnsign://k", *no_bundle, "--output-signature", "sig", BLOB)

    put("keys/k/2.pem", SECOND)
    daemon.reload()
    for key, key_file in {"rnsign://k": SECOND, "rnsign://k/1": FIRST}.items():
        sign(key, "later.json")
        assert_signed_by(key_file, "later.json")

    run("rnsign", "retire", "--keys", "keys", "k", 1)
    daemon.reload()
    for evidence in ((), (*BARE, "--signature", "sig")):
        assert verifies("rnsign://k/1", *evidence)
        assert not verifies("rnsign://k", *evidence)
    assert "retired" in sign("rnsign://k/1", "refused.json", status=1).err
    assert not Path("refused.json").exists()


def test_errors_reach_the_user(server, monkeypatch):
    server('[keys.pss]\nalgorithms = ["PS256"]', keys={"k": FIRST, "pss": FIRST})
    for key, words in {
        "missing": "NotFound",
        "k/2": "NotFound",
        "k/0": 'a number from 1, not "0"',
        "k/latest": 'a number from 1, not "latest"',
        "": "names no key",
        "pss": "limited to PS256",
    }.items():
        assert words in sign(f"rnsign://{key}", status=1).err
    assert (
        "rnsign keygen" in run("cosign", "generate-key-pair", "--kms", "rnsign://n", status=1).err
    )
    for address, words in {free_address(): "connection refused", "": "RNSIGN_SERVER"}.items():
        monkeypatch.setenv("RNSIGN_SERVER", address)
        assert words in sign("rnsign://k", status=1).err
    assert not Path("bundle.json").exists()


def ask_to_sign(key, options, status=0, protocol="v1"):
    """As a program does that uses sigstore as a library."""
    request = {"initOptions": {"keyResourceID": key}, "methodName": "signMessage"}
    request["signMessage"] = {"signOptions": options}
    return json.loads(run(PLUGIN.name, protocol, json.dumps(request), status=status).out)


def test_the_options_of_sigstores_library(server):
    server(keys={"k/1": FIRST, "k/2": SECOND})
    digest = base64.b64encode(hashlib.sha512(b"hello").digest()).decode()
    sha1, sha512, first = 3, 7, {"rpcOptions": {"keyVersion": "1"}}  # As crypto.Hash numbers them.
    reply = ask_to_sign("k", first | {"messageOptions": {"digest": digest, "hashFunc": sha512}})
    verifier(FIRST)(base64.b64decode(reply["signMessage"]["signature"]), algorithm="RS512")

    for words, key, options in [
        ("was also given the version 1", "k/2", first),
        ("SHA-1", "k", {"messageOptions": {"hashFunc": sha1}}),
        ("DeadlineExceeded", "k", {"rpcOptions": {"ctxDeadline": "2020-01-01T00:00:00Z"}}),
    ]:
        assert words in ask_to_sign(key, options, status=1)["errorMessage"]
    assert "protocol v1" in ask_to_sign("k", {}, status=1, protocol="v2")["errorMessage"]
    assert "rnsign://NAME" in run(PLUGIN.name, status=2).err
