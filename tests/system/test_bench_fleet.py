"""The fleet benchmark, with a tiny fleet. Nothing here depends on how fast it runs."""

import json
import os
import sys
from pathlib import Path

from programs import run

BENCH = Path(__file__).resolve().parents[2] / "bench"
STEPS = ("table", "import", "ocsp", "revoke", "crl", "list")
SIZES = ("small", "large")
AT_LEAST = {
    "issue_db_vs_issue": 0.85,
    "ocsp_vs_sign": 0.85,
    "ocsp_delegated_vs_sign": 0.85,
    "crl_vs_openssl": 3,
    "crl_replacing_vs_openssl": 3,
}
UNDER = {
    **{f"scale_{step}_{size}_memory": 200 for step in STEPS for size in SIZES},
    **{f"scale_{step}_growth": 1.25 for step in STEPS},
    **{f"lookup_{size}": 50 for size in SIZES},
}
NEED_A_NAMESPACE = {"openssl_ocsp", "ocsp_vs_openssl"}
WITHOUT_TARGET = {
    *("issue", "issue_db", "sign", "ocsp", "ocsp_delegated", *NEED_A_NAMESPACE),
    *(crl + end for crl in ("openssl_crl", "crl", "crl_replacing") for end in ("", "_memory")),
    *(f"scale_{step}_{size}" for step in STEPS for size in SIZES),
    *(f"start_{size}" for size in SIZES),
}


def python(code: str, folder: Path) -> str:
    environment = {**os.environ, "PYTHONPATH": str(BENCH)}
    return run(sys.executable, "-c", code, cwd=folder, env=environment).out


def test_every_figure_is_there_and_nothing_is_left(tmp_path: Path) -> None:
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    flags = ("--count", "10", "--large", "30", "--rounds", "1", "--json")
    done = run(sys.executable, BENCH / "fleet.py", *flags, env={**os.environ, "TMPDIR": scratch})
    rows = json.loads(done.out)["results"]
    assert sorted(row["name"] for row in rows) == sorted({*AT_LEAST, *UNDER, *WITHOUT_TARGET})
    for row in rows:
        name, value = row["name"], row["value"]
        assert (row["at_least"], row["under"]) == (AT_LEAST.get(name), UNDER.get(name))
        assert name in NEED_A_NAMESPACE if value is None else value > 0
        if name in AT_LEAST:
            assert row["met"] == (value >= AT_LEAST[name])
        else:
            assert row["met"] == (value < UNDER[name] if name in UNDER else None)
    assert not list(scratch.iterdir())


def test_peak_memory_is_the_programs_and_not_the_benchmarks(tmp_path: Path) -> None:
    code = """
from fleet_process import run
ballast = b"x" * 150_000_000
print(run("true").peak_mb, run("dd if=/dev/zero of=/dev/null bs=60MB count=1").peak_mb)
"""
    idle, busy = map(float, python(code, tmp_path).split())
    assert idle < 30 and 60 <= busy < 90


def test_the_table_says_met_missed_and_not_measured(tmp_path: Path) -> None:
    code = """
from fleet_report import Figure, table
print(table([
    Figure("a", "ratio", 0.9, "x", at_least=0.85),
    Figure("b", "memory", 1200, "MB", under=200),
    Figure("c", "peer", None, "/s"),
]))
"""
    assert [" ".join(line.split()) for line in python(code, tmp_path).splitlines()[1:]] == [
        "ratio 0.900 x >= 0.85 met",
        "memory 1,200 MB < 200 missed",
        "peer not measured",
    ]
