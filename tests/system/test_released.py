"""All that a release offered or stored still works, unchanged. See tests/released/."""

import re
import shutil
import sys
from pathlib import Path

import jwt
import pytest
import signer_pb2 as pb
from programs import ROOT, Daemon, build_against_the_package, put, run
from service import FIRST, SERVER_TLS, Authority, one, serve, stub, verifier

from pki import CA_CERT, PEM, certificates, issue, load_key

RELEASES = sorted(path for path in (ROOT / "tests/released").iterdir() if path.is_dir())
SIGN_WITH_STUBS = """
import sys, grpc, signer_pb2, signer_pb2_grpc
request = signer_pb2.SignRequest(key="k", algorithm="ALGORITHM_RS256", message=b"hello")
print(signer_pb2_grpc.SignerStub(grpc.insecure_channel(sys.argv[1])).Sign(request).signature.hex())
"""


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


def copy_here(folder):
    for file in folder.rglob("*"):
        if file.is_file():
            put(file.relative_to(folder), file)


def test_every_flag_is_offered(release):
    wanted = {}
    for line in (release / "interface/flags.txt").read_text().splitlines():
        *command, flag = line.split()
        wanted.setdefault(tuple(command), set()).add(flag)
    assert wanted
    for command, flags in wanted.items():
        assert flags <= set(re.findall(r"--[\w-]+", run(*command, "--help").out)), command


def test_every_metric_is_served(release):
    Authority().issue("server")
    daemon = serve(SERVER_TLS)
    stub(daemon, "").Sign(one())
    served = set(re.findall(r"^# TYPE (\S+)", daemon.metrics(), re.MULTILINE))
    assert set((release / "interface/metrics.txt").read_text().split()) <= served


def test_the_protocol_has_no_breaking_change(release):
    put("old/rnsign/v1/signer.proto", release / "interface/signer.proto")
    shutil.copytree(ROOT / "proto", "new")
    run("buf", "breaking", "new", "--against", "old")


def test_old_stubs_sign(release):
    put("signer.proto", release / "interface/signer.proto")
    outputs = ("--python_out=.", "--grpc_python_out=.")
    run(sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, "signer.proto")
    # A script's own folder comes first on its path, ahead of today's stubs.
    signature = run(sys.executable, put("sign.py", SIGN_WITH_STUBS), serve().address).out
    verifier(FIRST)(bytes.fromhex(signature))


def test_the_cpp_program_builds_and_signs(release):
    build_against_the_package(release / "clients")
    verifier(FIRST)(bytes.fromhex(run("build/sign", serve().address, "k").out))


def test_the_python_program_signs(release):
    done = run(sys.executable, release / "clients/sign.py", serve().address, "k")
    signature, count, token = done.out.splitlines()
    verifier(FIRST)(bytes.fromhex(signature))
    assert count == "10000 signatures"
    assert jwt.decode(token, load_key(FIRST).public_key(), ["RS256"]) == {"sub": "billing"}


def test_the_configuration_and_the_key_folder_serve(release):
    copy_here(release / "server")
    signer = stub(Daemon("--config", "rnsignd.toml"))
    verifier("keys/tokens/1.pem")(signer.Sign(one("tokens")).signature)
    second = signer.Sign(one("tokens", "PS256", key_version=2))
    verifier("keys/tokens/2.pem")(second.signature, algorithm="PS256")
    opened = run("openssl", "pkey", "-in", "keys/sealed.pem", "-passin", "file:passphrase.txt")
    verifier(put("opened.pem", opened.out))(signer.Sign(one("sealed")).signature)

    blind = load_key("keys/passes.key").public_key().public_numbers()
    blinded = (2).to_bytes(blind.n.bit_length() // 8, "big")
    reply = signer.BlindSign(pb.BlindSignRequest(key="passes", blinded_messages=[blinded]))
    assert pow(int.from_bytes(reply.signatures[0], "big"), blind.e, blind.n) == 2


def issued_in(output):
    files = sorted(output.iterdir()) if output.is_dir() else [output]
    return [each for file in files for each in certificates(file)]


@pytest.mark.parametrize(
    ("flag", "output", "done"),
    [("--out", "stream.pem", 5), ("--out-dir", "files", 5), ("--out", "finished.pem", 12)],
)
def test_a_job_is_finished_and_keeps_what_it_wrote(release, flag, output, done):
    copy_here(release / "job")
    before = issued_in(Path(output))
    assert len(before) == done
    issue("--profile-file", "profiles.toml", "--profile", "mesh", flag, output, "requests.pem")
    after = issued_in(Path(output))
    assert after[:done] == before
    assert len(after) == len({each.subject for each in after}) == 12
    for each in after:
        trust = ("-no_check_time", "-CAfile", CA_CERT)
        run("openssl", "verify", *trust, put("one.pem", each.public_bytes(PEM)))
