"""Where the Python clients take their settings from, and which event loop the asyncio one uses."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
import rnsign
import signer_pb2 as pb
from programs import free_address, put, run
from service import FIRST, MUTUAL_TLS, SERVER_TLS, Authority, serve, verifier
from signer_pb2_grpc import SignerServicer, add_SignerServicer_to_server

QUICK = ("--engine", "cpu-portable")  # No engines are timed at the start.
FILES = {"TLS_CA": "ca.crt", "TLS_CERT": "caller.crt", "TLS_KEY": "caller.key"}


@pytest.fixture
def export(monkeypatch):
    def set_variables(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"RNSIGN_{name}", value)

    return set_variables


def sign(*address, **options):
    with rnsign.Client(*address, **options) as client:
        verifier(FIRST)(client.sign("k", b"hello"))


def test_the_address_is_from_the_environment_unless_it_is_given(export):
    address, socket = serve("", *QUICK).address, f"unix:{Path.cwd()}/s"
    serve("", *QUICK, listen=socket)
    for value in (address, f"{free_address()}, {address}", socket):
        export(SERVER=value)
        sign()
    with pytest.raises(ValueError, match="use_environment rules out RNSIGN_SERVER"):
        sign(use_environment=False)
    export(SERVER=free_address())
    sign(address)
    with pytest.raises(rnsign.Error, match=r"UNAVAILABLE.*\(set by RNSIGN_SERVER\)"):
        sign()
    for off in ("0", "false", ""):
        export(TLS=off, TLS_CA="", TLS_CERT="", TLS_KEY="", TLS_SERVER_NAME="")
        sign(address)
    export(TLS="1")
    with pytest.raises(rnsign.Error, match=r"does not use TLS.*\(set by RNSIGN_TLS\)"):
        sign(address)
    export(TLS="nonsense")
    sign(address, use_environment=False)


def test_tls_is_from_the_environment_unless_it_is_given(export):
    Authority().issue("server", "signer.example.org").issue("caller")
    grant = '[callers.c]\ncommon_name = "caller"\nkeys = ["k"]'
    address = serve(MUTUAL_TLS + grant, *QUICK).address
    export(**FILES, TLS="0", TLS_SERVER_NAME="signer.example.org")
    sign(address)
    export(TLS_SERVER_NAME="other.example.org")
    with pytest.raises(rnsign.Error, match=r"wrong name.*RNSIGN_TLS_SERVER_NAME"):
        sign(address)
    export(SERVER=address, TLS_CA="missing")
    sign(tls=rnsign.Tls(*FILES.values()))


def test_tls_alone_trusts_the_cas_of_the_system(export, monkeypatch):
    Authority().issue("server")
    export(SERVER=serve(SERVER_TLS, *QUICK).address, TLS="true")
    monkeypatch.delenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", raising=False)
    with pytest.raises(rnsign.Error, match="unknown CA"):
        sign()
    monkeypatch.setenv("SSL_CERT_FILE", "ca.crt")
    sign()


@pytest.mark.parametrize("kind", [rnsign.Client, rnsign.AsyncClient])
@pytest.mark.parametrize(
    ("values", "error", "cause"),
    [
        ({"SERVER": ""}, ValueError, "there is no address; pass one, or set RNSIGN_SERVER"),
        ({"SERVER": "127.0.0.1:70000"}, ValueError, "RNSIGN_SERVER: the port"),
        ({"SERVER": "127.0.0.1:1,"}, ValueError, "RNSIGN_SERVER: the address '' is not HOST:PORT"),
        ({"TLS": "yes"}, ValueError, "RNSIGN_TLS is 'yes'"),
        (
            {"TLS_CERT": "caller.crt"},
            ValueError,
            "RNSIGN_TLS_CERT is set and RNSIGN_TLS_KEY is not",
        ),
        ({"TLS_KEY": "caller.key"}, ValueError, "RNSIGN_TLS_KEY is set and RNSIGN_TLS_CERT is not"),
        (FILES | {"TLS_CA": "missing"}, FileNotFoundError, "] RNSIGN_TLS_CA: No such.*missing"),
        (FILES | {"TLS_CERT": "empty"}, ValueError, "^RNSIGN_TLS_CERT: .*is not PEM"),
        (FILES | {"TLS_CERT": "ca.crt"}, ValueError, "RNSIGN_TLS_KEY: .*is not the key of"),
    ],
)
def test_an_error_comes_at_once_and_names_its_variable(export, kind, values, error, cause):
    Authority().issue("caller")
    put("empty", "")
    export(**{"SERVER": free_address()} | values)
    with pytest.raises(error, match=cause):
        kind()


def test_a_global_asyncio_client_serves_one_loop_after_another(export):
    program = """
import asyncio, itertools, os, rnsign
client = rnsign.AsyncClient()

async def main():
    await anext(client.jwt_many("k", itertools.repeat({})))  # The loop ends with calls in flight.
    return set(await asyncio.gather(*(client.jwt("k", {}) for _ in range(9))))

tokens, sockets = set(), []
for _ in range(12):
    tokens |= asyncio.run(main())
    sockets.append(len(os.listdir("/proc/self/fd")))
asyncio.run(client.close())
print(len(tokens), sockets[-1] - sockets[1] < 5)
"""
    export(SERVER=serve().address)
    done = run(sys.executable, "-W", "error", "-c", program)
    assert (done.out, done.err) == ("1 True\n", "")


def test_an_asyncio_client_refuses_a_second_loop_while_its_own_is_open():
    client, loop = rnsign.AsyncClient(serve("", *QUICK).address), asyncio.new_event_loop()
    token = loop.run_until_complete(client.jwt("k", {}))
    for call in (client.keys(), client.jwt("k", {})):
        with pytest.raises(RuntimeError, match="serves another event loop, which is still open"):
            asyncio.run(call)
    assert loop.run_until_complete(client.jwt("k", {})) == token
    loop.close()
    assert asyncio.run(client.jwt("k", {})) == token
    asyncio.run(client.close())


def test_an_asyncio_client_may_be_closed_unused():
    client = rnsign.AsyncClient(free_address())
    asyncio.run(client.close())
    for call in (client.sign("k", b""), client.jwt("k", {})):
        with pytest.raises(grpc.aio.UsageError, match="closed"):
            asyncio.run(call)


def test_a_list_of_keys_may_be_longer_than_grpc_allows_by_default():
    class Lister(SignerServicer):
        def ListKeys(self, request, _):
            details = [pb.VersionDetails(kid="k" * 1000)] * 5000 * request.describe_versions
            return pb.ListKeysResponse(keys=[pb.Key(version_details=details)])

    server = grpc.server(ThreadPoolExecutor())
    add_SignerServicer_to_server(Lister(), server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        with rnsign.Client(address) as client:
            assert len(client.keys()[0].version_details) == 5000
    finally:
        server.stop(None).wait()
