"""The Go module and its manual. Most of its tests are in Go, in go/client."""

import http.server
import json
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import golang
import jwt
import rnsign
from cryptography import x509
from golang import CLIENT, TESTS, build, in_turn, manual
from name_server import NameServer
from programs import ROOT, Daemon, free_address, put, run, start, until
from service import FIRST, MUTUAL_TLS, SECOND, Authority, serve, verifier

from pki import PEM, load_key

PUBLIC = load_key(FIRST).public_key()


def passes(folder, **variables):
    done = run(build(folder, test=True), "-test.v", status=None, env=os.environ | variables)
    print(done.out, done.err)  # Shown if the test fails.
    assert done.returncode == 0 and "--- PASS" in done.out


def test_the_client():
    passes(TESTS / "client")


def test_googles_library_for_cloud_kms():
    keys = {"k/1": FIRST, "k/2": SECOND, "pss": FIRST}
    daemon = serve('[keys.pss]\nalgorithms = ["PS256"]', keys=keys)
    passes(TESTS / "kms", KMS_ADDRESS=daemon.address)


def test_every_module_has_the_same_version_of_a_dependency():
    """Otherwise the tests compile gRPC once for each."""
    modules = [CLIENT, CLIENT / "sigstore-kms-rnsign", ROOT / "examples/go", TESTS]
    text = "".join(
        (module / "go.mod").read_text() for module in [*modules, TESTS.parent / "go_own_stubs"]
    )
    required = set(re.findall(r"^\t(\S+) (v\S+)", text, re.MULTILINE))
    assert sorted(required) == sorted(dict(required).items()) != []


def test_the_manual_installs_it_from_a_git_repository():
    shutil.copytree(CLIENT, "rnsign.git/client/go")
    # The same files give the same commit, so Go's module cache does not grow with each run.
    date = "2026-01-01T00:00:00Z"
    git = {
        "GIT_CONFIG_GLOBAL": str(Path("gitconfig").resolve()),
        "GIT_AUTHOR_DATE": date,
        "GIT_COMMITTER_DATE": date,
    }
    put(
        "gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n"
        '[protocol]\nallow = never\n[protocol "file"]\nallow = always\n'
        f'[url "file://{Path.cwd()}/rnsign"]\ninsteadOf = https://git.example.com/team/rnsign\n',
    )
    for command in ("init --initial-branch main", "add .", "commit --message Test"):
        run("git", *command.split(), cwd="rnsign.git", env=os.environ | git)

    put("billing/main.go", manual("go")[0])
    commands = manual("sh")[0].replace("127.0.0.1:50051", serve(keys={"tokens": FIRST}).address)
    token = in_turn("bash", "-euc", commands, cwd="billing", **git).out.strip()
    assert jwt.decode(token, PUBLIC, ["RS256"]) == {"sub": "billing"}
    module = Path("billing/go.mod").read_text()
    assert "rnsign.git/client/go v0.0.0-20260101000000-" in module
    assert not re.search("github.com|cloud.google.com", module)


def test_the_manuals_functions():
    Authority().issue("server").issue("billing").issue("stored", key=load_key(FIRST))
    put("keys/tokens/1.crt", Path("stored.crt"))
    grant = '[callers.billing]\ncommon_name = "billing"\nkeys = ["*"]'
    replicas = ",".join(serve(MUTUAL_TLS + grant, keys={"tokens/1": FIRST}).address for _ in "12")
    functions = "\n".join(manual("go")[1:])
    assert "10.0.0.1:50051,10.0.0.2:50051" in functions
    functions = functions.replace("10.0.0.1:50051,10.0.0.2:50051", replicas)
    source = put("manual.go", (TESTS / "testdata/manual.go").read_text() + functions).resolve()
    in_turn("go", "build", "-o", Path.cwd(), source, cwd=TESTS)

    signature, issued, stored, *tokens = run("./manual").out.splitlines()
    verifier(FIRST)(bytes.fromhex(signature), algorithm="PS256")
    issued, stored = (x509.load_der_x509_certificate(bytes.fromhex(h)) for h in (issued, stored))
    issued.verify_directly_issued_by(issued)
    assert issued.public_key() == PUBLIC
    assert stored.public_bytes(PEM) == Path("stored.crt").read_bytes()
    for token, algorithm in zip(tokens, ["RS256", "PS256"], strict=True):
        assert jwt.decode(token, PUBLIC, [algorithm]) == {"sub": "billing"}
        assert len(jwt.get_unverified_header(token)["kid"]) == 43


def wait_for_more(issuer, tokens):
    goal = tokens.stat().st_size + 100_000
    until(lambda: issuer.poll() is not None or tokens.stat().st_size > goal, seconds=25)
    assert issuer.poll() is None


def test_all_replicas_behind_a_name_are_replaced():
    put("keys/k.pem", FIRST)
    port, tokens = free_address().rpartition(":")[2], Path("tokens")
    with NameServer() as names:
        old = Daemon("--keys", "keys", listen=f"127.0.0.1:{port}")
        names.hosts = ["127.0.0.1"]
        issuer = golang.start_issuer(names.target(port), "k", tokens)
        wait_for_more(issuer, tokens)
        Daemon("--keys", "keys", listen=f"127.0.0.2:{port}")
        names.hosts = ["127.0.0.2"]
        old.stop()
        wait_for_more(issuer, tokens)  # Sooner than gRPC's own resolver would look again.
        issuer.stdin.close()
        assert issuer.wait(60) == 0
    assert jwt.decode(tokens.read_text().split()[-1], PUBLIC, ["RS256"])["sub"] == "go"


def test_a_name_that_is_not_found_is_said_to_be():
    with NameServer() as names:
        environment = os.environ | {"RNSIGN_SERVER": names.target(1)}
        command = (build(TESTS / "tokens"), "issue", "k", 1)
        issuer = start(*command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=environment)
        assert issuer.wait(20) == 1  # Sooner than its 30 seconds for a lost server.
    assert re.search("lookup signer.test.*no such host", issuer.stderr.read().decode())


def test_the_verifier_learns_of_a_key_only_when_it_refreshes():
    with rnsign.Client(serve(keys={"k/1": FIRST, "k/2": SECOND}).address) as client:
        old, new = (client.public_key("k", version=version).jwk for version in (1, 2))
    published = [old]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": published}).encode())

    def token(file, jwk):
        return jwt.encode({}, load_key(file), "RS256", {"kid": jwk["kid"]})

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        slow, quick = golang.Verifier(url, 3600), golang.Verifier(url, 0.1)
        published.append(new)
        until(lambda: quick.verdict(token(SECOND, new)) == f"ok {new['kid']}")
        assert slow.verdict(token(SECOND, new)).startswith("rejected")
        assert slow.verdict(token(SECOND, old)).startswith("rejected")
        assert slow.verdict(token(FIRST, old)) == f"ok {old['kid']}"
        server.shutdown()
