"""The benchmarks that device-report.sh relies on, here on a CPU engine."""

import json
from typing import Any

from programs import run

ONCE = ("--bits", "1024", "--rounds", "1", "--seconds", "0")


def results(*arguments: str) -> Any:
    return json.loads(run("rnsign-bench", *arguments, "--json").out)["results"]


def test_kernels_signs_two_waves_at_a_time() -> None:
    (row,) = results("kernels", "--engine", "cpu-portable", *ONCE)
    (single,) = results("kernels", "--engine", "cpu-portable", "--waves", "1", *ONCE)
    assert row["engine"] == "cpu-portable" and row["batch"] == 2 * single["batch"]
    assert row["fastest"] >= row["per_second"] >= row["slowest"] > 0
    assert row["peak_host_mb"] > 0 and row["peak_device_mb"] is None


def test_kernels_refuses_an_unknown_shape() -> None:
    done = run("rnsign-bench", "kernels", "--tensor-shapes", "2048-mma,round", status=1)
    assert "no tensor shape 'round'" in done.err


def test_the_service_says_who_signed() -> None:
    flags = ("--bits", "1024", "--seconds", "0", "--batch", "2", "--engine", "cpu-portable")
    (row,) = results("service", *flags)
    assert (row["gpu_engine"], row["gpu_share"], row["failed_checks"]) == (None, 0, 0)


def test_certificates_can_be_timed_without_openssl() -> None:
    issued, unsigned = results("certs", "--no-openssl", "--count", "3", "--gpus", "none")
    assert (issued["issuer"], issued["certificates"]) == ("rnsign issue", 3)
    assert issued["vs_openssl"] is None and unsigned["per_second"] > 0
