"""One version number may come to stand for two keys. No client mixes their signatures."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor

import grpc
import jwt
import pytest
import rnsign
import signer_pb2 as pb
from callers import Coprocess, numbers
from programs import put, run
from service import FIRST, LARGE, SECOND, THIRD, Code, batch, one, serve, stub, verify_numbers
from signer_pb2_grpc import SignerServicer, add_SignerServicer_to_server

from pki import CA_CERT, issue, load_key, request

ANOTHER_KEY = "key 'k' version 1 is now another key"
BLIND = '[keys.b]\npurpose = "blind"'


def replace_key(daemon, name="k", file=SECOND):
    put(f"keys/{name}.pem", file)
    daemon.reload()


class Relay(SignerServicer):
    """Has one server describe the key, and another sign."""

    def __init__(self, describer, signer, *, is_old=False):
        self.describer, self.signer, self.is_old = stub(describer), stub(signer), is_old
        self.server = grpc.server(ThreadPoolExecutor())
        add_SignerServicer_to_server(self, self.server)

    def __enter__(self):
        port = self.server.add_insecure_port("127.0.0.1:0")
        self.server.start()
        return f"127.0.0.1:{port}"

    def __exit__(self, *_):
        self.server.stop(None).wait()

    def GetPublicKey(self, request, _):
        return self.relay(self.describer.GetPublicKey(request))

    def Sign(self, request, _):
        return self.relay(self.signer.Sign(request))

    def SignBatch(self, request, _):
        return self.relay(self.signer.SignBatch(request))

    def relay(self, reply):
        if self.is_old:
            reply.ClearField("key_fingerprint")
        return reply


def test_every_reply_has_the_thumbprint():
    server = stub(serve(BLIND, keys={"k": FIRST, "b": LARGE}))
    k, b = (server.GetPublicKey(pb.GetPublicKeyRequest(key=name)) for name in "kb")
    assert [jwt.PyJWK.from_json(each.jwk).key_id for each in (k, b)] == [
        k.key_fingerprint,
        b.key_fingerprint,
    ]
    replies = [server.Sign(one()), server.SignBatch(batch(2)), *server.SignStream(iter([batch(2)]))]
    assert [reply.key_fingerprint for reply in replies] == [k.key_fingerprint] * 3
    all_bad = server.BlindSign(pb.BlindSignRequest(key="b", blinded_messages=[b"short"]))
    assert all_bad.key_fingerprint == b.key_fingerprint != k.key_fingerprint


@pytest.mark.parametrize("command", [("sign", "--lines"), ("jwt",)], ids=" ".join)
def test_a_coprocess_stops_when_the_file_is_replaced(command):
    daemon = serve()
    job = Coprocess(*command, "--server", daemon.address, "--key", "k")
    assert job.ask(b"{}").strip()
    replace_key(daemon)
    assert job.ask(b"{}") == b""
    status, errors = job.end()
    assert status == 1 and "stopped at line 2" in errors and ANOTHER_KEY in errors


def test_python_stops_when_the_file_is_replaced():
    daemon = serve(BLIND, keys={"k": FIRST, "b": LARGE})
    with rnsign.Client(daemon.address) as client:
        key, blind = client.private_key("k"), client.public_key("b")
        endless = client.sign_many("k", numbers(10**12))
        signatures = [next(endless)]
        put("keys/b.pem", THIRD)
        replace_key(daemon)
        with pytest.raises(rnsign.Error, match=ANOTHER_KEY) as caught:
            signatures.extend(itertools.islice(endless, 20_000))
        assert caught.value.code == Code.FAILED_PRECONDITION
        verify_numbers(FIRST, signatures, len(signatures))
        with pytest.raises(rnsign.Error, match=ANOTHER_KEY):
            jwt.encode({}, key, "RS256")
        with pytest.raises(rnsign.Error, match="another key"):
            client.blind_sign("b", [bytes(384)], fingerprint=blind.fingerprint)
        verify_numbers(SECOND, list(client.sign_many("k", numbers(3))), 3)


def test_nothing_is_delivered_from_a_replica_with_another_key(tmp_path):
    async def sign_with_asyncio(address):
        async with rnsign.AsyncClient(address) as client:
            with pytest.raises(rnsign.Error, match=ANOTHER_KEY):
                await anext(client.sign_many("k", numbers(3)))
            with pytest.raises(rnsign.Error, match=ANOTHER_KEY):
                await client.sign("k", b"", fingerprint=(await client.public_key("k")).fingerprint)

    with Relay(serve(keys={"k": SECOND}), serve(keys={"k": FIRST})) as address:
        asyncio.run(sign_with_asyncio(address))
        remote = ("--server", address, "--key", "k")
        assert ANOTHER_KEY in run("rnsign", "sign", *remote, put("file", "a"), status=1).err
        assert not (tmp_path / "file.sig").exists()
        ca = (*remote, "--ca-cert", CA_CERT)
        done = issue("--out", "out", put("in", request("a", "a.example")), ca=ca, status=1)
        assert ANOTHER_KEY in done.err and (tmp_path / "out").read_text() == ""


def test_a_server_that_sends_no_fingerprint_still_serves():
    daemon = serve()
    with Relay(daemon, daemon, is_old=True) as address, rnsign.Client(address) as client:
        verify_numbers(FIRST, list(client.sign_many("k", numbers(200))), 200)
        tokens = run("rnsign", "jwt", "--server", address, "--key", "k", stdin=b"{}").out.split()
        tokens.append(jwt.encode({}, client.private_key("k"), "RS256"))
    public = load_key(FIRST).public_key()
    assert [jwt.decode(token, public, ["RS256"]) for token in tokens] == [{}, {}]
