"""rnsignd at work on modelled GPUs."""

import re

from modelled import KEYS, ModelledDaemon, made_by, needs_ptxrun
from programs import DATA, put, run
from service import batch, stub, verify_numbers

from pki import CA_CERT, CA_KEY, PEM, certificates

pytestmark = needs_ptxrun

# The tensor check takes these in two passes, of 128 and 64.
ROWS_IN_A_TENSOR_BLOCK = 192


def test_gpu_tensor_serves_lines_and_certificates():
    daemon = ModelledDaemon(CA_KEY, "--engine", "gpu-tensor")
    block = stub(daemon).SignBatch(batch(ROWS_IN_A_TENSOR_BLOCK)).signatures
    verify_numbers(CA_KEY, block, ROWS_IN_A_TENSOR_BLOCK)
    assert daemon.metric("rnsign_batch_size_count") == 1, "the rows did not share a launch"
    daemon.sign_and_verify(20)

    names = ("rsa2048.csr", "p256.csr", "ed25519.csr", "binary.req", "many-san-kinds.csr")
    requests = [DATA / "csrs" / name for name in names]
    run("rnsign", "issue", *daemon.signer, "--ca-cert", CA_CERT, "--out", "out.pem", *requests)
    issued = certificates("out.pem")
    assert len(issued) == len(requests)
    for certificate in issued:
        put("one.pem", certificate.public_bytes(PEM))
        trust = ("-partial_chain", "-CAfile", CA_CERT)
        assert run("openssl", "verify", *trust, "one.pem").out == "one.pem: OK\n"

    calls = daemon.calls_while_serving()
    assert any("TensorCheck" in call.get("kernel", "") for call in calls)
    assert not [call for call in calls if call["call"] in ("allocate", "free")]
    daemon.stop_cleanly()
    assert made_by("gpu-tensor", daemon.log) >= ROWS_IN_A_TENSOR_BLOCK + 20 + len(requests)


def test_full_waves_follow_each_other_and_allocate_nothing():
    daemon = ModelledDaemon(KEYS[1024], "--engine", "gpu-kawamura")
    daemon.sign_and_verify(200)
    daemon.sign_and_verify(1)
    calls = daemon.calls_while_serving()
    daemon.stop_cleanly()
    assert not [call for call in calls if call["call"] in ("allocate", "free")]

    latest_record, chained_streams, partial_launches = None, set(), 0
    for at, call in enumerate(calls):
        if call["call"] == "wait" and latest_record:
            assert call["record"] == latest_record
        if call["call"] == "record":
            latest_record = call["record"]
        if "Kawamura" not in call.get("kernel", ""):
            continue
        before = [c["call"] for c in calls[:at] if c.get("stream") == call["stream"]]
        after = [c["call"] for c in calls[at:] if c.get("stream") == call["stream"]]
        if call["blocks"] >= call["resident_blocks"]:
            # The four kernels: power, finish, check and withhold.
            assert before[-1:] + after[:5] == ["wait", *["launch"] * 4, "record"]
            chained_streams.add(call["stream"])
        else:
            assert before[-1:] != ["wait"]
            partial_launches += 1
    assert len(chained_streams) > 1 and partial_launches > 0


def available_on(daemon, gpu):
    return daemon.metric("rnsign_engine_available", gpu=gpu)


def test_a_gpu_that_is_full_at_the_start_gets_a_warning():
    daemon = ModelledDaemon(KEYS[1024], fail="allocate:0:1+")
    daemon.sign_and_verify(1)
    assert "warning: gpu-tensor on GPU 0 is not in use: CUDA: out of memory" in daemon.log


# One thread tests both GPUs, and CUDA's last error stays with the thread. A restart would not help.
def test_a_gpu_that_faults_at_the_start_takes_no_other_with_it():
    daemon = ModelledDaemon(KEYS[1024], "--on-gpu-loss", "exit", gpus="T4,T4", fail="launch:0:1")
    daemon.sign_and_verify(5)
    assert (available_on(daemon, 0), available_on(daemon, 1)) == (0, 2)
    daemon.stop_cleanly()
    assert set(re.findall(r"on GPU (\d) is set aside", daemon.log)) == {"0"}
    assert "illegal memory access" in daemon.log


def test_the_other_gpu_serves_after_a_fault():
    settings = {"gpus": "H100,A100", "fail": "launch:0:1", "fail_when": "now"}
    daemon = ModelledDaemon(KEYS[1024], "--engine", "gpu-kawamura", **settings)
    put("now", "")
    daemon.sign_and_verify(200)  # Enough for both.
    daemon.expect("gpu-kawamura on GPU 0 is set aside for all keys")
    daemon.sign_and_verify(5)
    assert (available_on(daemon, 0), available_on(daemon, 1)) == (0, 1)
    daemon.stop_cleanly()
    assert "on GPU 1 is set aside" not in daemon.log
    assert re.findall(r"GPU (\d) cannot be used again until this process", daemon.log) == ["0"]
    assert "gpu-kawamura on GPU 1 made 205 signatures" in daemon.log
