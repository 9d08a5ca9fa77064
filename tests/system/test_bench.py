"""The benchmarks, here on a CPU engine and for a moment each."""

import json
import os
from typing import Any

import pytest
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


def test_the_service_counts_the_requests_of_a_shared_client() -> None:
    flags = ("--bits", "1024", "--seconds", "0", "--batch", "1", "--callers", "40")
    (row,) = results("service", *flags, "--shared-client", "--engine", "cpu-portable")
    assert row["shared_client"] and round(row["calls"] * row["per_call"]) == 40


def test_certificates_can_be_timed_without_openssl() -> None:
    issued, unsigned = results("certs", "--no-openssl", "--count", "3", "--gpus", "none")
    assert (issued["issuer"], issued["certificates"]) == ("rnsign issue", 3)
    assert issued["vs_openssl"] is None and unsigned["per_second"] > 0


def test_engines_sets_three_primes_beside_two() -> None:
    flags = ("--bits", "2048", "--primes", "2", "3", "--rounds", "1", "--seconds", "0")
    rows = results("engines", "--engine", "cpu-portable", "--batch", "1", *flags)
    two, three = (row for row in rows if row["engine"] == "cpu-portable")
    assert (two["primes"], three["primes"], two["vs_two_primes"]) == (2, 3, 1)
    assert three["vs_two_primes"] == pytest.approx(three["per_second"] / two["per_second"], 0.01)
    assert {row["engine"] for row in rows if row["primes"] == 3} >= {"openssl", "gmp"}


def test_engines_refuses_what_it_cannot_time() -> None:
    done = run("rnsign-bench", "engines", "--bits", "2048", "--primes", "4", status=1)
    assert "no test key of 2048 bits with 4 primes" in done.err and "from 2, 3\n" in done.err
    absent = ("--server", "unix:absent.sock", "--threads", "1")
    assert "--threads has no effect" in run("rnsign-bench", "service", *absent, status=1).err
    done = run("rnsign-bench", "engines", "--intel-library", "./absent.so", status=1)
    assert (
        "--intel-library" in done.err and "absent.so" in done.err and "LD_LIBRARY_PATH" in done.err
    )


def test_engines_sets_a_library_like_intels_beside_openssl() -> None:
    library = f"{os.environ['RNSIGN_BUILD']}/fake-crypto-mb/libcrypto_mb.so"
    rows = results("engines", "--engine", "cpu-portable", "--intel-library", library, *ONCE)
    (intel,) = (row for row in rows if row["engine"] == "intel-crypto-mb")
    assert (intel["batch"], intel["vs_intel"]) == (8, 1)
    assert all(row["vs_intel"] > 0 for row in rows)
