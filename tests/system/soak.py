"""Ten minutes of mixed load and faults on one server. Run it as `./dev soak [SECONDS]`."""

import collections
import os
import queue
import random
import re
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
from programs import put, until
from service import FIRST, LARGE, SECOND, THIRD, Code, batch, channel, health, pb, serve, verifier
from signer_pb2_grpc import SignerStub

from pki import load_key

SECONDS = float(os.environ.get("RNSIGN_SOAK_SECONDS", "600"))
FIXED = {"medium": THIRD, "large": LARGE}
BLIND = load_key(FIRST).public_key().public_numbers()
ROTATING = [SECOND, THIRD]  # By the parity of the version.
VERIFIERS = {file: verifier(file) for file in (SECOND, THIRD, LARGE)}
# A full queue or a broken audit log, no engine left, and what the callers bring on themselves.
EXPECTED = {Code.UNAVAILABLE, Code.INTERNAL, Code.DEADLINE_EXCEEDED, Code.CANCELLED}


def check(request, reply):
    verify = VERIFIERS[FIXED.get(request.key) or ROTATING[reply.key_version % 2]]
    assert len(reply.signatures) == len(request.digests)
    for number, signature in enumerate(reply.signatures):
        verify(signature, b"%d" % number)
    return len(reply.signatures)


def any_batch(rng, **fields):
    size, priority = rng.choice([1, 1, 3, 32, 100, 700]), rng.choice([1, 1, 2])
    return batch(size, rng.choice([*FIXED, "k", "k", "k"]), priority=priority, **fields)


def unary(client, rng):
    request = any_batch(rng)
    return check(request, client.SignBatch(request))


def hurried(client, rng):
    request = any_batch(rng)
    return check(request, client.SignBatch(request, timeout=rng.uniform(0.001, 0.1)))


def cancelled(client, rng):
    call = client.SignBatch.future(any_batch(rng))
    time.sleep(rng.uniform(0, 0.01))
    call.cancel()
    return 0


def streamed(client, rng):
    requests, pending = [any_batch(rng, id=number) for number in range(10)], queue.Queue()
    for request in (*requests, None):
        pending.put(request)
    replies, answered, signed = client.SignStream(iter(pending.get, None)), set(), 0
    for reply in replies:
        answered.add(reply.id)
        assert reply.failure.code in {0, *(code.value[0] for code in EXPECTED)}
        signed += 0 if reply.failure.code else check(requests[reply.id], reply)
        if rng.random() < 0.05:
            replies.cancel()
            return signed
    assert len(answered) == len(requests)
    return signed


def blind(client, rng):
    values = [rng.randrange(BLIND.n) for _ in range(20)]
    reply = client.BlindSign(
        pb.BlindSignRequest(
            key="blind", blinded_messages=[value.to_bytes(256, "big") for value in values]
        )
    )
    assert [
        pow(int.from_bytes(each, "big"), BLIND.e, BLIND.n) for each in reply.signatures
    ] == values
    return len(values)


def call_until(end, address, seed):
    rng, tally = random.Random(seed), collections.Counter()
    while time.monotonic() < end:
        with channel(address) as connection:
            for action in rng.choices(
                [unary, hurried, cancelled, streamed, blind], [6, 3, 3, 1, 1], k=30
            ):
                tally["calls"] += 1
                try:
                    tally["verified"] += action(SignerStub(connection), rng)
                except grpc.RpcError as error:
                    assert error.code() in EXPECTED, error
                    tally[error.code().name] += 1
                    time.sleep(0.02)
    return tally


def disturb_until(end, daemon):
    """Gives the server's memory at each step."""
    rng, version, memory = random.Random(0), 1, []
    engines = sorted(set(re.findall(r'engine="(cpu[^"]*)"', daemon.metrics())))
    while time.monotonic() < end:
        trouble = rng.choice(["rotation", "rotation", "broken key", "engine", "engine", "audit"])
        if trouble == "rotation":
            version += 1
            put(f"keys/k/{version}.pem", ROTATING[version % 2])
            os.remove(f"keys/k/{version - 1}.pem")
            assert "failed," not in daemon.reload()
        elif trouble == "broken key":
            put("keys/broken.pem", "not a key")
            assert "reload failed" in daemon.reload()
            os.remove("keys/broken.pem")
        elif trouble == "engine":
            fault = put(f"faults/{rng.choice([*engines, 'all'])}", "")
            time.sleep(0.2)
            fault.unlink()
        else:
            os.rename("logs", "old-logs")
            time.sleep(0.2)
            os.mkdir("logs")
            shutil.rmtree("old-logs")
        time.sleep(2)
        memory.append(daemon.memory())
    return memory


def test_soak():
    os.mkdir("logs")
    settings = """
        max_queue = 4000
        max_age_seconds = 20
        audit_log = "logs/audit"
        keys.blind.purpose = "blind"
    """
    daemon = serve(
        settings, keys=FIXED | {"k/1": ROTATING[1], "blind": FIRST}, program="rnsignd-rigged"
    )
    end = time.monotonic() + SECONDS
    pool = ThreadPoolExecutor(8)
    callers = [pool.submit(call_until, end, daemon.address, seed) for seed in range(8)]
    memory = disturb_until(end, daemon)
    # A call that is never answered holds its caller up.
    tally = sum((caller.result(timeout=120) for caller in callers), collections.Counter())

    gauges = ("rnsign_queue_depth", "rnsign_open_calls", "rnsign_unsent_bytes")
    until(lambda: not any(map(daemon.metric, gauges)) and health(daemon.address) == "SERVING")
    quarter = len(memory) // 4
    early, late = (
        statistics.median(part) / 2**20
        for part in (memory[quarter : 2 * quarter], memory[-quarter:])
    )
    failed_checks = daemon.metric("rnsign_failed_checks_total")
    print(
        f"\n{dict(tally)}, {failed_checks:.0f} failed checks, {early:.0f} MiB and then {late:.0f}"
    )
    assert tally["verified"] > 0 and failed_checks > 0
    assert late < 1.15 * early
    daemon.stop()
