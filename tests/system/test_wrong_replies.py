"""A reply that does not match its request is an error, and never a signature."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import signer_pb2 as pb
from programs import run
from service import FIRST, serve, stub
from signer_pb2_grpc import SignerServicer, add_SignerServicer_to_server


class Proxy(SignerServicer):
    def __init__(self, spoil):
        self.server, self.spoil = stub(serve(keys={"k": FIRST})), spoil

    def GetPublicKey(self, request, _):
        return self.server.GetPublicKey(request)

    def SignBatch(self, request, _):
        reply = self.server.SignBatch(request)
        signatures = self.spoil(list(reply.signatures))
        return pb.SignBatchResponse(key_version=reply.key_version, signatures=signatures)


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda signatures: signatures[:-1], id="one too few"),
        pytest.param(lambda signatures: [*signatures[:-1], b""], id="one empty"),
    ],
)
def test_the_command_line_stops(spoil):
    proxy = grpc.server(ThreadPoolExecutor())
    add_SignerServicer_to_server(Proxy(spoil), proxy)
    address = f"127.0.0.1:{proxy.add_insecure_port('127.0.0.1:0')}"
    proxy.start()
    try:
        flags = ("--server", address, "--key", "k", "--lines")
        done = run("rnsign", "sign", *flags, stdin=b"a\nb\nc\n", status=1)
    finally:
        proxy.stop(None).wait()
    assert "reply does not match the request" in done.err
