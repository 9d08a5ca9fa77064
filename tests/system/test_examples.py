"""The programs in examples/, against a real server."""

import base64
import json
import sys

import jwt
import pytest
from golang import in_turn
from programs import ROOT, build_against_the_package, run
from service import FIRST, serve, verifier

from pki import load_key

EXAMPLES = ROOT / "examples"


@pytest.fixture
def target():
    return serve().address, "k"


def test_cpp_builds_against_the_installed_package(target):
    build_against_the_package(EXAMPLES / "cpp")
    verifier(FIRST)(bytes.fromhex(run("build/sign", *target).out))


def test_python(target):
    signature, count, token = run(
        sys.executable, EXAMPLES / "python/sign.py", *target
    ).out.splitlines()
    verifier(FIRST)(bytes.fromhex(signature))
    assert count == "10000 signatures"
    assert jwt.decode(token, load_key(FIRST).public_key(), ["RS256"]) == {"sub": "billing"}


def test_cloud_kms(target):
    verifier(FIRST)(bytes.fromhex(run(sys.executable, EXAMPLES / "cloud-kms/sign.py", *target).out))


def test_go(target):
    signature, token = in_turn("go", "run", ".", *target, cwd=EXAMPLES / "go").out.splitlines()
    verifier(FIRST)(bytes.fromhex(signature))
    assert jwt.decode(token, load_key(FIRST).public_key(), ["RS256"]) == {"sub": "billing"}


def test_grpcurl(target):
    reply = json.loads(run(EXAMPLES / "grpcurl/sign.sh", *target).out)
    verifier(FIRST)(base64.b64decode(reply["signature"]))


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("rnsign j", "jwt"),
        ("rnsign sign --tls-ce", "--tls-cert"),
        ("rnsign jwt --alg PS3", "PS384"),
        ("rnsignd --engine cpu-po", "cpu-portable"),
        ("rnsign-bench cer", "certs"),
    ],
)
def test_bash_completes(line, offered):
    program = line.split()[0]
    script = run(program, "completions" if program == "rnsign" else "--completions", "bash").out
    script += f"COMP_WORDS=({line}); COMP_CWORD={line.count(' ')}"
    script += f"; _complete_{program}; echo ${{COMPREPLY[*]}}"
    assert run("bash", "-c", script).out.split() == [offered]
