"""Tokens are issued without pause on two replicas, through rotate, activate and retire."""

import asyncio
import collections
import itertools
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import golang
import jwt
import rnsign
from folders import details, retire, rotate
from programs import Daemon, put, run, start, until
from service import FIRST, configure

SETTINGS = """reload_seconds = 1
jwks_listen = "127.0.0.1:0"
[keys.k]
publish = true
jwks_max_age_seconds = 1
"""
CLAIMS = {"sub": "billing"}


def url_of(daemon):
    return f"http://{daemon.jwks_address}/keys/k/jwks.json"


def copy_to_second_replica():
    for file in sorted(Path("keys").rglob("*.*")):
        put(Path("copy", *file.parts[1:]), file)


def from_python(address, going):
    with rnsign.Client(address) as client:
        while going():
            yield client.jwt("k", CLAIMS)


def from_python_in_bulk(address, going):
    with rnsign.Client(address) as client:
        while going():
            yield from client.jwt_many("k", itertools.repeat(CLAIMS, 20))


def from_asyncio(address, going):
    client = rnsign.AsyncClient(address)

    async def some():
        singles = await asyncio.gather(*(client.jwt("k", CLAIMS) for _ in range(5)))
        return singles + [token async for token in client.jwt_many("k", [CLAIMS] * 5)]

    with asyncio.Runner() as runner:
        while going():
            yield from runner.run(some())
        runner.run(client.close())


def from_coprocess(address, going):
    command = ("rnsign", "jwt", "--server", address, "--key", "k", "--follow-rotation", "--urgent")
    process = start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    with open(process.stdout.fileno(), closefd=False) as tokens:
        while going():
            process.stdin.write(b'{"sub": "billing"}\n')
            yield tokens.readline().strip()
    process.stdin.close()
    assert process.wait(60) == 0


def from_go(address, going):
    """A pipe keeps it only a little ahead of the verifiers."""
    reading, writing = os.pipe()
    process = golang.start_issuer(address, "k", f"/dev/fd/{writing}")
    os.close(writing)
    with open(reading) as tokens:
        for token in tokens:
            yield token.strip()
            if not going():
                process.stdin.close()
    assert process.wait(60) == 0


ISSUERS = [from_python, from_python_in_bulk, from_asyncio, from_coprocess, from_go]


def test_no_call_fails_and_no_token_is_rejected():
    config = configure(SETTINGS)
    copy_to_second_replica()
    replicas = [Daemon("--config", config), Daemon("--config", config, "--keys", "copy")]
    address = ",".join(each.address for each in replicas)
    verified = collections.defaultdict(list)  # The kids, by issuer.
    stop = threading.Event()

    def verify_all(issuer, in_python, in_go):
        for token in issuer(address, lambda: not stop.is_set()):
            key = in_python.get_signing_key_from_jwt(token)
            assert jwt.decode(token, key, ["RS256"])
            assert in_go.verdict(token) == f"ok {key.key_id}"
            verified[issuer].append(key.key_id)

    def await_tokens_of(version):
        """Enough more from each issuer that none was made before now."""
        kid = details()[version]["kid"]
        wanted = {issuer: len(verified[issuer]) + 300 for issuer in ISSUERS}

        def have_come():
            assert not [job.result() for job in jobs if job.done()]
            return all(len(verified[i]) > n and verified[i][-1] == kid for i, n in wanted.items())

        until(have_come, pause=0.1)

    # Each issuer's tokens meet the JWK Sets of both replicas.
    urls = itertools.cycle([*map(url_of, replicas), *map(url_of, replicas[::-1])])
    verifiers = [
        (jwt.PyJWKClient(next(urls), lifespan=1), golang.Verifier(next(urls), refresh_seconds=1))
        for _ in ISSUERS
    ]
    with ThreadPoolExecutor(len(ISSUERS)) as pool:
        jobs = [pool.submit(verify_all, i, *v) for i, v in zip(ISSUERS, verifiers, strict=True)]
        try:
            await_tokens_of(1)
            rotate("--config", config, "--activate-in", "8s")
            copy_to_second_replica()
            await_tokens_of(2)
            retire(1)
            copy_to_second_replica()
            for replica in replicas:
                replica.expect("version 1 is retired")
            await_tokens_of(2)
        finally:
            stop.set()
    for job in jobs:
        job.result()
    for replica, version in itertools.product(replicas, (1, 2)):
        assert replica.metric("rnsign_version_signatures_total", version=version) > 0
        assert "reload failed" not in replica.log
    print({issuer.__name__: len(kids) for issuer, kids in verified.items()})


def test_the_go_verifier_rejects_a_version_that_signs_too_soon():
    """So the test above would see an outage."""
    daemon = Daemon("--config", configure(SETTINGS, {"k": FIRST}))
    verifier = golang.Verifier(url_of(daemon), refresh_seconds=3600)
    assert "verifiers that cache" in rotate("--activate-in", "0s").err
    daemon.expect("version 2 is now active")
    token = run("rnsign", "jwt", "--server", daemon.address, "--key", "k", stdin=b"{}").out
    assert verifier.verdict(token).startswith("rejected")
