"""What an operator sees of a GPU, and may choose. A CPU engine stands in for it."""

import re

import pytest
from programs import put, run, until
from service import FIRST, batch, configure, health, one, retry_hint, serve, stub, verify_numbers

# Small batches go to the GPU, and urgent calls to the CPU.
SPLIT = 'small_batch_engine = "gpu-jeljeli"\n'
LOST = "GPU 0 cannot be used again until this process is restarted"


def serve_with_gpu(text=""):
    put("gpu", "")
    return serve(SPLIT + text, program="rnsignd-rigged")


def lose_gpu(daemon):
    put("faults/sticky", "")
    stub(daemon).SignBatch.future(batch(3)).exception()
    daemon.expect(LOST)


def test_every_metric_labels_an_engine_alike():
    daemon = serve_with_gpu()
    stub(daemon).SignBatch(batch(3))
    stub(daemon).Sign(one(priority="PRIORITY_LATENCY"))
    on_gpu = {"engine": "gpu-jeljeli", "gpu": "0"}
    assert daemon.metric("rnsign_engine_available", **on_gpu) == 1
    for name in ("rnsign_signatures_total", "rnsign_batch_size_sum"):
        assert daemon.metric(name, **on_gpu) == 3
        assert daemon.metric(name, gpu="") == 1


def test_by_default_the_server_outlives_its_gpu():
    daemon = serve_with_gpu()
    assert daemon.metric("rnsign_engine_needs_restart") == 0
    lose_gpu(daemon)
    # The named engine is gone, and the same look that finds that would have failed liveness.
    until(lambda: health(daemon.address) == "NOT_SERVING")
    assert health(daemon.address, "liveness") == "SERVING"
    assert daemon.metric("rnsign_engine_needs_restart", engine="gpu-jeljeli", gpu="0") == 1
    verify_numbers(FIRST, stub(daemon).SignBatch(batch(40)).signatures, 40)
    daemon.stop()
    assert daemon.log.count(LOST) == 1


def test_liveness_can_fail_with_the_gpu():
    daemon = serve_with_gpu('on_gpu_loss = "fail-liveness"')
    assert health(daemon.address, "liveness") == "SERVING"
    lose_gpu(daemon)
    until(lambda: health(daemon.address, "liveness") == "NOT_SERVING")
    verify_numbers(FIRST, stub(daemon).SignBatch(batch(40)).signatures, 40)
    daemon.stop()


def test_the_server_can_exit_with_the_gpu():
    daemon = serve_with_gpu('on_gpu_loss = "exit"')
    lose_gpu(daemon)
    assert daemon.process.wait(60) == 1
    assert "stopped because a GPU needs a new process" in daemon.log


def test_a_job_goes_on_at_another_replica_when_a_gpu_is_lost():
    daemon, other = serve_with_gpu(), serve()
    put("faults/sticky", "")
    error = stub(daemon).SignBatch.future(batch(3)).exception()
    assert error.code().name == "INTERNAL" and retry_hint(error) == 100
    for _ in range(4):
        both = ("--server", f"{daemon.address},{other.address}", "--key", "k")
        assert len(run("rnsign", "sign", *both, "--lines", stdin=b"a\nb\n").out.split()) == 2


def check(text, *flags, status):
    return run("rnsignd", "--config", configure(text), "--check-config", *flags, status=status).err


def test_the_action_on_gpu_loss_is_a_flag_and_a_setting():
    check("", "--on-gpu-loss", "fail-liveness", status=0)
    assert "fail-liveness" in check("", "--on-gpu-loss", "panic", status=2)
    assert re.search("line 3.*fail-liveness", check('on_gpu_loss = "panic"', status=1))


def test_a_configuration_for_a_gpu_can_be_checked_without_one():
    for_a_gpu = 'engine = "gpu-tensor"\ngpus = "15"\ntensor_shapes = ["2048-mma"]'
    assert "GPU 15 cannot be used" in check(for_a_gpu, status=1)
    check(for_a_gpu, "--skip-engines", status=0)
    assert "'round'" in check('tensor_shapes = ["round"]', "--skip-engines", status=1)
    assert "--check-config" in run("rnsignd", "--keys", "keys", "--skip-engines", status=2).err


@pytest.mark.parametrize(
    "command",
    [
        ("rnsignd", "--keys", "keys"),
        ("rnsign", "sign", "--key", FIRST, "--lines"),
        ("rnsign-bench", "load"),
    ],
)
def test_each_program_refuses_wrong_tensor_shapes(command):
    unknown = run(*command, "--tensor-shapes", "2048-mma,round", status=2)
    assert re.search("no tensor shape 'round'; choose from .*2048-wgmma", unknown.err)
    twice = run(*command, "--tensor-shapes", "2048-mma,2048-wgmma", status=2)
    assert "both for RSA-2048" in twice.err


def test_tensor_shapes_are_a_setting_too():
    assert re.search("line 3.*'round'", check('tensor_shapes = ["2048-mma", "round"]', status=1))
    # The flag replaces the file's list, or there would be two for one size.
    flags = ("--tensor-shapes", "2048-wgmma", "--gpus", "none")
    error = check('tensor_shapes = ["2048-mma"]', *flags, status=1)
    assert "a tensor shape is named: gpu-tensor needs a GPU" in error
