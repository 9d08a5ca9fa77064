"""`jwt` and `jwt_many` of both Python clients, judged by PyJWT."""

import asyncio
import base64
import contextlib
import itertools
import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from pathlib import Path
from types import MappingProxyType

import grpc
import jwt
import pytest
import rnsign
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from jwt.algorithms import RSAAlgorithm
from programs import Daemon, put, run, until
from rnsign import _versions
from service import FIRST, SECOND, THIRD, Code, configure, serve, stub
from signer_pb2_grpc import SignerServicer, add_SignerServicer_to_server

from pki import certificates, load_key, make_ca

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]
QUICK = ("--engine", "cpu-portable")  # No engines are timed at the start.


class OnLoop:
    """An `AsyncClient` that is called as a `Client` is."""

    def __init__(self, *arguments, **options):
        self.client, self.loop = rnsign.AsyncClient(*arguments, **options), asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()

    def wait(self, awaitable):
        async def result():
            return await awaitable

        return asyncio.run_coroutine_threadsafe(result(), self.loop).result(60)

    def __getattr__(self, name):
        return lambda *args, **options: self.wait(getattr(self.client, name)(*args, **options))

    def jwt_many(self, *arguments, **options):
        tokens = self.client.jwt_many(*arguments, **options)
        while token := self.wait(anext(tokens, None)):
            yield token

    def close(self):
        self.wait(self.loop.shutdown_asyncgens())
        self.wait(self.client.close())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


@pytest.fixture(params=[rnsign.Client, OnLoop], ids=["blocking", "asyncio"])
def connect(request):
    with contextlib.ExitStack() as stack:
        yield lambda *servers, **options: stack.enter_context(
            contextlib.closing(request.param([each.address for each in servers], **options))
        )


class Front(SignerServicer):
    """Passes each call to the real server that `choose` gives for its method, and counts them."""

    def __init__(self, choose, is_old):
        self.choose, self.is_old, self.calls, self.items = choose, is_old, Counter(), 0
        self.lock, self.server = threading.Lock(), grpc.server(ThreadPoolExecutor(16))
        add_SignerServicer_to_server(self, self.server)
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def GetPublicKey(self, request, context):
        return self.relay("GetPublicKey", request, context, 0)

    def ListKeys(self, request, context):
        request.describe_versions &= not self.is_old
        return self.relay("ListKeys", request, context, 0)

    def Sign(self, request, context):
        return self.relay("Sign", request, context, 1)

    def SignBatch(self, request, context):
        return self.relay("SignBatch", request, context, len(request.digests))

    def relay(self, method, request, context, items):
        with self.lock:
            self.calls[method] += 1
            self.items += items
        try:
            reply = getattr(self.choose(method), method)(request)
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())
        for name in ("key_fingerprint", "state", "certificate_pem"):
            if self.is_old and hasattr(reply, name):
                reply.ClearField(name)
        return reply


@pytest.fixture
def front():
    """`front(*daemons)` has them take calls strictly in turn."""
    made = []

    def make(*daemons, choose=None, is_old=False):
        turns = itertools.cycle([stub(daemon) for daemon in daemons])
        made.append(Front(choose or (lambda _: next(turns)), is_old))
        return made[-1]

    yield make
    for each in made:
        each.server.stop(None).wait()


def replica(name, versions, settings=""):
    """A server with a key folder of its own. `versions` maps numbers to key files."""
    for number, file in versions.items():
        put(f"{name}/k/{number}.pem", file)
    config = put(f"{name}.toml", f'key_folder = "{name}"\n[keys.k]\n{settings}')
    return Daemon("--config", config, *QUICK)


def numbered(count=10**12):
    return ({"n": number} for number in range(count))


def signers_of(tokens, client, *others):
    """Verifies each token under the JWK that its `kid` names, and its place. Gives the kids."""
    jwks = [key for each in (client, *others) for key in each.public_key("k").jwks["keys"]]
    keys = {each["kid"]: jwt.PyJWK(each).key for each in jwks}
    kids = [jwt.get_unverified_header(token)["kid"] for token in tokens]
    claims = [jwt.decode(t, keys[kid], ALGORITHMS) for t, kid in zip(tokens, kids, strict=True)]
    assert claims == list(numbered(len(tokens)))
    return kids


def kid_of(client, version=0):
    return client.public_key("k", version=version).jwk["kid"]


def one_by_one(client, count):
    return [client.jwt("k", claims) for claims in numbered(count)]


def all_at_once(client, count):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda claims: client.jwt("k", claims), numbered(count)))


def as_a_job(client, count):
    return list(client.jwt_many("k", numbered(count)))


def test_a_token_is_what_pyjwt_would_make(connect):
    client, key = connect(replica("a", {1: FIRST})), load_key(FIRST)
    kid, later = kid_of(client), datetime(2100, 1, 2, 3, 4, 5, 678, timezone(timedelta(hours=2)))
    claims = {"sub": "a", "exp": later, "nbf": datetime(2020, 1, 1), "iat": 5, "x": [1.5, None]}
    for headers in ({}, {"typ": "at+jwt", "cty": "x"}, {"typ": None}):
        theirs = jwt.encode(claims, key, "RS256", headers=headers | {"kid": kid})
        assert client.jwt("k", claims, headers=headers) == theirs
        assert list(client.jwt_many("k", [claims], headers=headers)) == [theirs]
    assert claims["exp"] is later

    text = {"näme": "Zoë 東京 🔑", "in": {"a": '"\n'}}
    frozen = MappingProxyType(text | {"in": MappingProxyType(text["in"])})
    for algorithm in ALGORITHMS:
        for token in (client.jwt("k", frozen, algorithm), *client.jwt_many("k", [text], algorithm)):
            assert jwt.decode(token, key.public_key(), [algorithm]) == text
    assert list(client.jwt_many("k", [])) == []


def test_bad_input_is_refused_with_its_cause(connect):
    client = connect(replica("a", {1: FIRST}))
    for claims, kind, cause in [
        ('{"a": 1}', TypeError, "the claims must be a mapping, not str"),
        ({1: "a"}, TypeError, "the name of a claim must be a string, not 1"),
        ({"a": 1, "b": [float("nan")]}, ValueError, "the claim 'b' cannot be written as JSON"),
        ({"exp": float("inf")}, ValueError, "the claim 'exp' cannot"),
        ({"exp": timedelta(hours=1)}, TypeError, "the claim 'exp' .* timedelta"),
        ({"a": "\ud800"}, ValueError, "the claim 'a' .* surrogates"),
    ]:
        with pytest.raises(kind, match=cause):
            client.jwt("k", claims)
        tokens = []
        with pytest.raises(kind, match=f"item 70: {cause}"):
            tokens.extend(client.jwt_many("k", [*numbered(70), claims, {}]))
        assert len(signers_of(tokens, client)) == 70
    for call in (client.jwt, lambda key, _, **options: list(client.jwt_many(key, [], **options))):
        for name in ("alg", "kid", "b64", "x5c"):
            with pytest.raises(ValueError, match=f"the header '{name}' cannot be given"):
                call("k", {}, headers={name: "x"}, x5c=True)
        with pytest.raises(TypeError, match="the header 'a' cannot be written"):
            call("k", {}, headers={"a": b""})
        with pytest.raises(ValueError, match="'none' is not one of RS256"):
            call("k", {}, algorithm="none")
        with pytest.raises(rnsign.Error, match=r"NOT_FOUND.*missing"):
            call("missing", {})


def test_claims_may_be_one_mapping_reused_or_may_arrive_asynchronously():
    async def arriving():
        claims = {}
        for claims["n"] in range(200):
            yield claims
        raise OSError("the source has failed")

    async def main():
        async with rnsign.AsyncClient(daemon.address) as client:
            async for token in client.jwt_many("k", arriving()):
                tokens.append(token)

    daemon, tokens = replica("a", {1: FIRST}), []
    with pytest.raises(OSError, match="the source has failed"):
        asyncio.run(main())
    with rnsign.Client(daemon.address) as client:
        assert len(signers_of(tokens, client)) == 200


def test_the_algorithm_follows_a_key_that_has_only_one(connect):
    daemon = serve('keys.k.algorithms = ["PS384"]', *QUICK)
    client = connect(daemon)
    for issue, algorithm in [(one_by_one, "PS384"), (one_by_one, "RS512"), (as_a_job, "PS256")]:
        configure(f'keys.k.algorithms = ["{algorithm}"]')
        daemon.reload()
        (token,) = issue(client, 1)
        assert jwt.decode(token, load_key(FIRST).public_key(), [algorithm]) == {"n": 0}
    with pytest.raises(rnsign.Error, match="PERMISSION_DENIED"):
        client.jwt("k", {}, "RS256")
    configure('keys.k.algorithms = ["PS256", "PS384"]')
    daemon.reload()
    with pytest.raises(rnsign.Error, match=r"PERMISSION_DENIED.*PS256"):
        connect(daemon).jwt("k", {})


def test_a_token_costs_one_signature_and_callers_share_requests(connect, front):
    daemon = replica("a", {1: FIRST})
    counter = front(daemon)
    client = connect(counter)
    tokens = all_at_once(client, 60)
    assert counter.calls["SignBatch"] > 0
    assert as_a_job(client, 60) == tokens
    assert (counter.calls["GetPublicKey"], counter.items) == (1, 120)

    put("a/k/2.pem", SECOND)
    daemon.reload()
    tokens = all_at_once(client, 60)
    assert counter.calls["GetPublicKey"] == 2 and counter.items <= 240
    assert set(signers_of(tokens, client)) == {kid_of(client, 2)}


def test_a_stuck_lookup_holds_up_no_other_caller_for_long(connect, front, monkeypatch):
    def choose(_):
        if not is_stuck.is_set():
            is_stuck.set()
            assert may_go_on.wait(60)
        return server

    monkeypatch.setattr(_versions, "_WAIT_SECONDS", 0.05)
    is_stuck, may_go_on, server = (
        threading.Event(),
        threading.Event(),
        stub(replica("a", {1: FIRST})),
    )
    client = connect(front(choose=choose))
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(client.jwt, "k", {})
        assert is_stuck.wait(60)
        token = client.jwt("k", {})
        assert not stuck.done()
        may_go_on.set()
        assert stuck.result() == token


def test_the_kid_is_the_servers_and_follows_a_reload(connect, monkeypatch):
    def named(kid):
        return json.dumps(RSAAlgorithm.to_jwk(load_key(FIRST), as_dict=True) | {"kid": kid})

    monkeypatch.setattr(_versions, "_FRESH_SECONDS", 0.5)
    daemon = replica("a", {1: named("é-1")}, "keep_kid = true")
    client = connect(daemon)
    assert signers_of(one_by_one(client, 1), client) == ["é-1"]
    put("a/k/2.pem", named("the same key"))
    daemon.reload()
    assert signers_of(one_by_one(client, 1), client) == ["the same key"]
    put("a/k/2.pem", named("renamed"))
    daemon.reload()
    time.sleep(0.5)
    assert signers_of(one_by_one(client, 1), client) == ["renamed"]


@pytest.mark.parametrize("is_old", [False, True], ids=["", "with no fingerprints"])
def test_an_endless_job_follows_a_rotation_in_order(connect, front, is_old):
    daemon = replica("a", {1: FIRST})
    client, read = connect(front(daemon, is_old=is_old)), itertools.count()
    endless = client.jwt_many("k", ({"n": number} for number in read))
    tokens = [next(endless)]
    put("a/k/2.pem", SECOND)
    daemon.reload()
    tokens += itertools.islice(endless, 199)
    endless.close()
    kids = [kid for kid, _ in itertools.groupby(signers_of(tokens, client))]
    assert kids == [kid_of(client, 1), kid_of(client, 2)]
    assert next(read) <= 200 + 16_384


@pytest.mark.parametrize(
    "folders",
    [
        pytest.param([{1: FIRST}, {1: FIRST, 2: SECOND}], id="one lacks the new version"),
        pytest.param([{1: FIRST}, {2: SECOND}], id="each lacks the other's"),
        pytest.param([{1: FIRST}, {1: SECOND}], id="one number for two keys"),
    ],
)
def test_no_call_fails_while_replicas_disagree(connect, front, folders):
    a, b = (replica(name, versions) for name, versions in zip("ab", folders, strict=True))
    judges = connect(a), connect(b)
    for servers in ([a, b], [front(a, b)], [front(a, b, b)]):
        client = connect(*servers)
        kids = set()
        for issue, count in ((one_by_one, 15), (all_at_once, 15), (as_a_job, 70)):
            kids.update(signers_of(issue(client, count), *judges))
        assert kids <= {kid_of(judge) for judge in judges}


def test_replicas_may_disagree_on_a_version_and_its_algorithm(connect, front):
    a = replica("a", {1: FIRST}, 'algorithms = ["RS256"]')
    b = replica("b", {2: SECOND}, 'algorithms = ["PS256"]')
    client = connect(front(a, b))
    for issue in (one_by_one, as_a_job):
        assert len(signers_of(issue(client, 20), connect(a), connect(b))) == 20


def test_a_signer_that_is_never_described_ends_the_call_in_time(connect, front):
    describer, signer = stub(replica("a", {1: FIRST})), stub(replica("b", {2: SECOND}))
    server = front(choose=lambda method: describer if method == "GetPublicKey" else signer)
    client = connect(server, retry_for=0.3)
    for issue in (one_by_one, as_a_job):
        began = time.monotonic()
        with pytest.raises(rnsign.Error, match="give all replicas the same key files") as caught:
            issue(client, 1)
        assert caught.value.code == Code.FAILED_PRECONDITION
        assert 0.3 <= time.monotonic() - began < 20


def test_no_call_fails_through_rotate_activate_and_retire(connect):
    daemon = replica("a", {1: FIRST}, "active_version = 1")  # However slow the machine is.
    client, tokens = connect(daemon, retry_for=0), []

    def issue():
        tokens.append(client.jwt("k", {"n": len(tokens)}))
        return jwt.get_unverified_header(tokens[-1])["kid"]

    def states():
        return [each.state for each in client.keys()[0].version_details]

    began, old = int(time.time()), issue()
    run("rnsign", "rotate", "--keys", "a", "k", "--activate-in", "2s")
    daemon.reload()
    assert issue() == old and states() == ["active", "pending"]
    put("a.toml", 'key_folder = "a"')
    daemon.reload()
    until(lambda: issue() != old, pause=0.05)
    assert states() == ["superseded", "active"]
    run("rnsign", "retire", "--keys", "a", "k", 1)
    daemon.reload()
    new = issue()
    assert [kid for kid, _ in itertools.groupby(signers_of(tokens, client))] == [old, new]

    first, second = client.keys()[0].version_details
    assert (first.version, first.kid, first.state, first.bits) == (1, old, "retired", 2048)
    assert (second.version, second.kid, second.retired) == (2, new, None)
    assert began <= second.created < second.active_from <= first.retired <= time.time()
    assert [client.public_key("k", version=n).state for n in (1, 0)] == ["retired", "active"]


def test_a_remote_key_says_what_to_do_when_its_version_is_retired_or_gone():
    daemon = replica("a", {1: FIRST, 2: SECOND, 3: THIRD})
    with rnsign.Client(daemon.address) as client:
        gone, retired = (client.private_key("k", version=number) for number in (1, 2))
        Path("a/k/1.pem").unlink()
        run("rnsign", "retire", "--keys", "a", "k", 2)
        daemon.reload()
        for key, code in ((gone, "NOT_FOUND"), (retired, "FAILED_PRECONDITION")):
            remedy = f"holds to version {key.version}: call `private_key` again.*`jwt`"
            with pytest.raises(rnsign.Error, match=f"{code}.*{remedy}"):
                jwt.encode({}, key, "RS256")


def test_x5c_is_the_certificate_of_the_version_that_signs(connect):
    daemon = replica("a", {1: FIRST})
    client = connect(daemon)
    for number, key in ((1, FIRST), (2, SECOND)):
        put(f"a/k/{number}.pem", key)
        daemon.reload()
        with pytest.raises(
            rnsign.Error, match=f"version {number} has no certificate.*{number}.crt"
        ):
            client.jwt("k", {}, x5c=True)
        assert client.public_key("k").certificate_pem == ""

        (stored,) = certificates(make_ca(f"a/k/{number}.crt", key=key))
        daemon.reload()
        der = stored.public_bytes(serialization.Encoding.DER)
        for token in (client.jwt("k", {}, x5c=True), *client.jwt_many("k", [{}], x5c=True)):
            assert jwt.get_unverified_header(token)["x5c"] == [base64.b64encode(der).decode()]
            assert jwt.decode(token, stored.public_key(), ["RS256"]) == {}
        assert "x5c" not in jwt.get_unverified_header(client.jwt("k", {}))
        pem = client.public_key("k").certificate_pem
        assert x509.load_pem_x509_certificates(pem.encode()) == [stored]


def test_an_older_server_describes_no_states(connect, front):
    client = connect(front(replica("a", {1: FIRST}), is_old=True))
    (key,), public = client.keys(), client.public_key("k")
    assert (key.versions, key.version_details, public.state) == ([1], [], None)
    assert public == rnsign.PublicKey(public.pem, 1, 2048, public.jwk, public.jwks, kid_of(client))
