"""The benchmark of the PKCS#11 module, for one round of a signature a thread."""

import json
import os
import shutil
from pathlib import Path

import pytest
from programs import BUILD, ROOT, run

ONCE = ("rnsign-bench", "pkcs11", "--rounds", "1", "--seconds", "0")
MODULE = BUILD / "lib/librnsign-pkcs11.so"
SOFTHSM = ROOT / ".toolchain/pkcs11/lib/libsofthsm2.so"

needs_softhsm = pytest.mark.skipif(not SOFTHSM.exists(), reason="./dev test installs SoftHSM")


@pytest.fixture(autouse=True)
def leaves_no_files(own_folder, monkeypatch):
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", os.path.abspath("tmp"))
    monkeypatch.delenv("RNSIGN_SOFTHSM", raising=False)
    yield
    assert not os.listdir("tmp")


@needs_softhsm
def test_the_module_is_set_beside_grpc_and_softhsm():
    report = json.loads(run(*ONCE, "--softhsm", SOFTHSM, "--json").out)
    assert f"on OpenSSL {report['openssl']}" in report["peers"]["softhsm"]
    rows = {(row["through"], row["threads"]): row for row in report["results"]}
    shares = {
        "grpc": ["caller_us", "server_us"],
        "module": ["caller_us", "agent_us", "server_us"],
        "softhsm": ["caller_us"],
    }
    assert list(rows) == [(through, threads) for threads in (1, 64) for through in shares]
    for (through, threads), row in rows.items():
        assert [name for name in shares["module"] if row[name] is not None] == shares[through]
        rate = row["per_core_second"]
        assert rate == pytest.approx(1e6 / sum(row[name] for name in shares[through]))
        assert row["vs_softhsm"] == pytest.approx(
            rate / rows["softhsm", threads]["per_core_second"]
        )

    lone, busy = (row for row in rows.values() if row["target"])
    assert lone["over_grpc_ms"] == pytest.approx(lone["p50_ms"] - rows["grpc", 1]["p50_ms"])
    assert (lone["target"], lone["met"]) == ("over_grpc_ms <= 0.15", lone["over_grpc_ms"] <= 0.15)
    assert (busy["target"], busy["met"]) == ("vs_softhsm >= 1.5", busy["vs_softhsm"] >= 1.5)


def test_softhsm_is_measured_or_said_not_to_be():
    out = run(*ONCE, "--threads", "2").out
    assert ("softhsm not measured: it is not installed" in out) != ("\nsofthsm  " in out)
    assert out.count("\nmodule  ") == 2 and "vs_softhsm >=" not in out


@pytest.mark.parametrize("flag", ["--module", "--softhsm"])
def test_a_file_that_is_no_module_is_refused(flag):
    error = run(*ONCE, flag, "absent.so", status=1).err
    assert f"{flag}: " in error and "absent.so" in error and "No such file" in error
    error = run(*ONCE, flag, BUILD / "fake-crypto-mb/libcrypto_mb.so", status=1).err
    assert f"{flag}: " in error and "libcrypto_mb.so is not a PKCS#11 module" in error


@needs_softhsm
def test_neither_module_passes_for_the_other():
    assert "--softhsm: it is not SoftHSM" in run(*ONCE, "--softhsm", MODULE, status=1).err
    copy = shutil.copy(SOFTHSM, "copy.so")
    error = run(*ONCE, "--module", copy, "--softhsm", SOFTHSM, status=1).err
    assert "--module: its token does not have the benchmark's key" in error
