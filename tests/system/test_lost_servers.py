"""No call fails because its server is replaced, hangs up, or holds the caller to a quota."""

import asyncio
import base64
import contextlib
import itertools
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import rnsign
from callers import Coprocess, numbers
from name_server import NameServer
from programs import Daemon, free_address, put, run, start, until
from service import (
    FIRST,
    MUTUAL_TLS,
    SECOND,
    Authority,
    Code,
    configure,
    serve,
    tls_flags,
    verifier,
    verify_numbers,
)

# Less than the 30 seconds for which gRPC would keep a name's addresses.
PATIENCE = 20


def replica(listen):
    return Daemon("--config", "rnsignd.toml", "--threads", 1, listen=listen)


@contextlib.contextmanager
def every_kind_of_call(address):
    """Gives functions that each make a call and check its result, through long-lived clients."""
    verify, blinded = verifier(FIRST), (1).to_bytes(256, "big")
    remote = ("--server", address, "--key", "k", "--retry-for", PATIENCE)
    job = Coprocess("sign", "--lines", *remote)
    loop = asyncio.new_event_loop()

    async def connect():
        return rnsign.AsyncClient(address, retry_for=PATIENCE)

    def queries():
        assert client.public_key("k").bits == client.keys()[0].bits == 2048
        assert client.blind_sign("b", [blinded]) == [blinded]

    other = loop.run_until_complete(connect())
    with rnsign.Client(address, retry_for=PATIENCE) as client:
        yield [
            lambda: verify(job.sign(b"hello")),
            lambda: verify(client.sign("k", b"hello")),
            lambda: verify(loop.run_until_complete(other.sign("k", b"hello"))),
            lambda: verify_numbers(FIRST, list(client.sign_many("k", numbers(3))), 3),
            queries,
        ]
    loop.run_until_complete(other.close())
    loop.close()
    assert job.end() == (0, "")


def test_every_replica_behind_a_name_is_replaced():
    configure('[keys.b]\npurpose = "blind"', keys={"k": FIRST, "b": SECOND})
    port, stop = free_address().split(":")[1], threading.Event()
    hosts = (f"127.0.0.{number}" for number in itertools.count(2))

    def new_pair():
        return {host: replica(f"{host}:{port}") for host in itertools.islice(hosts, 2)}

    def repeat(index):
        while not stop.wait(0.02):
            calls[index]()
            counts[index] += 1

    def wait_for_each_caller():
        goals = [count + 2 for count in counts]
        until(lambda: all(map(int.__ge__, counts, goals)) or any(each.done() for each in callers))

    with NameServer() as dns, every_kind_of_call(dns.target(port)) as calls:
        running, counts = new_pair(), [0] * len(calls)
        dns.hosts = list(running)
        with ThreadPoolExecutor(len(calls)) as pool:
            callers = [pool.submit(repeat, index) for index in range(len(calls))]
            try:
                wait_for_each_caller()
                for how in ("terminate", "kill"):
                    old, running = running, new_pair()
                    for daemon in old.values():
                        getattr(daemon.process, how)()
                    for daemon in old.values():
                        daemon.process.wait()
                    dns.hosts = list(running)  # Late, as a cache would make it.
                    wait_for_each_caller()
            finally:
                stop.set()
        assert [each.exception() for each in callers] == [None] * len(calls)


def test_a_first_call_outlasts_a_server_that_hangs_up():
    configure()
    with socket.create_server(("127.0.0.1", 0)) as overloaded, ThreadPoolExecutor() as pool:
        address = f"127.0.0.1:{overloaded.getsockname()[1]}"
        client = rnsign.Client(address)
        calls = [
            pool.submit(lambda: client.keys()[0].name),
            pool.submit(lambda: run("rnsign", "keys", "--server", address).out.split()[5]),
        ]
        overloaded.settimeout(0.1)
        hung_up = 0
        while hung_up < 10 and not any(call.done() for call in calls):
            with contextlib.suppress(TimeoutError):
                overloaded.accept()[0].close()
                hung_up += 1
        overloaded.close()
        replica(address)
        assert [call.result() for call in calls] == ["k", "k"]
        client.close()


def test_a_wrong_address_is_not_waited_for():
    address = free_address()
    flags = ("--server", address, "--key", "k", "--lines", "--retry-for", 3600)
    assert "Connection refused" in run("rnsign", "sign", *flags, status=1).err
    client = rnsign.Client(address, timeout=3600, retry_for=3600)
    with client, pytest.raises(rnsign.Error, match="Connection refused"):
        client.keys()


def test_a_low_quota_slows_a_job_and_does_not_end_it():
    """The first batch leaves a debt of over a second, which is longer than `retry_for`."""
    grant = '[callers.{0}]\ncommon_name = "{0}"\nkeys = ["k"]\nquota = 25\n'
    Authority().issue("server").issue("cli").issue("python")
    daemon = serve(MUTUAL_TLS + grant.format("cli") + grant.format("python"))
    flags = ("--server", daemon.address, *tls_flags("cli"), "--key", "k", "--retry-for", 0.1)
    tls = rnsign.Tls("ca.crt", "python.crt", "python.key")
    with ThreadPoolExecutor() as pool, rnsign.Client(daemon.address, tls=tls, retry_for=0.1) as c:
        job = pool.submit(run, "rnsign", "sign", "--lines", *flags, stdin=b"\n".join(numbers(70)))
        verify_numbers(FIRST, list(c.sign_many("k", numbers(70))), 70)
        # A single call has a caller who is waiting, so it is refused.
        with pytest.raises(rnsign.Error) as caught:
            for message in numbers(10_000):
                c.sign("k", message)
        assert caught.value.code == Code.RESOURCE_EXHAUSTED and caught.value.retry_after > 0
    verify_numbers(FIRST, list(map(base64.b64decode, job.result().out.split())), 70)


def test_a_command_writes_what_it_has_before_it_waits_for_its_quota():
    Authority().issue("server").issue("cli")
    daemon = serve(MUTUAL_TLS + '[callers.cli]\ncommon_name = "cli"\nkeys = ["k"]\nquota = 1')
    flags = ("--server", daemon.address, *tls_flags("cli"), "--key", "k", "--lines")
    with open(put("lines", b"\n".join(numbers(1000))), "rb") as lines, open("out", "wb") as out:
        job = start("rnsign", "sign", *flags, stdin=lines, stdout=out)
    written = until(Path("out").read_bytes)
    job.terminate()
    assert written.count(b"\n") == 64
