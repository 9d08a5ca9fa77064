"""device-report.sh and its summary, on a made-up card. None of the figures here was measured."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
from programs import BUILD, ROOT, put, run, start, until

SCRIPT = ROOT / "scripts/device-report.sh"
H100 = "NVIDIA H100 80GB HBM3"
QUICK = ("--bits", "2048", "--skip", "load-*")


def unpack(cases: dict[str, Any], card: str = H100, unfit: tuple[str, ...] = ()) -> Path:
    """Lays the script out as the archive does, with stand-ins for the programs."""
    put("plan.json", json.dumps({"card": card, "unfit": unfit, "cases": cases}))
    fake = (
        f'#!/bin/sh\nexec "{sys.executable}" -S "{Path(__file__).parent}/fake_bench.py" "$0" "$@"\n'
    )
    for program in ("bin/rnsign-bench", "bin/rnsign-tests", "tools/compute-sanitizer"):
        put(program, fake).chmod(0o700)
    return Path(shutil.copy(SCRIPT, ".")).resolve()


def report(script: Path, *flags: str, status: int) -> str:
    environment = os.environ | {"PATH": f"{Path.cwd()}/tools:{os.environ['PATH']}"}
    page: str = run(script, "out", *flags, status=status, env=environment).out
    assert Path("out/summary.txt").read_text() == page
    return page


def line(page: str, start: str) -> str:
    """The rest of the one line that starts so, with single spaces."""
    lines = (" ".join(each.split()) for each in page.splitlines())
    (found,) = (each for each in lines if each.startswith(start + " "))
    return found[len(start) + 1 :]


def section(page: str, heading: str) -> str:
    return " ".join(page.partition(f"\n\n{heading}")[2].partition("\n\n")[0].split())


def commands() -> list[str]:
    return Path("commands").read_text().splitlines()


def test_the_page_has_figures_targets_and_the_faster_setting() -> None:
    cases = {
        "shapes 2048-mma-256": {"rate": 3_900_000},
        "shapes 2048-mma": {"rate": 3_800_000},
        "shapes 4096-wgmma-local": {"rate": 1_020_000},
        "kernels --json --bits 2048 --rounds 5 --waves 2 --engine gpu-tensor": {"rate": 3_500_000},
        "--bits 3072 --primes 3": {"rate": 2_000_000},
        "--bits 4096 --primes 4": {"rate": 1_500_000},
        "service --bits 4096": {"rate": 270_000, "row": {"peak_device_mb": 3072}},
    }
    page = report(unpack(cases), status=0)
    assert re.search(r"\nPASSED\. Steps: \d+ passed, 0 failed, 0 not finished, 0 skipped\.\n", page)
    assert f"{H100}, compute capability 9.0, 132 multiprocessors" in page
    assert "another card" not in page
    assert line(page, "RSA-2048 gpu-tensor's kernels, a second") == "3,500,000 3,450,000 101% met"
    assert line(page, "RSA-4096 Through gRPC, a second") == "270,000 540,000 50% MISSED"
    assert line(page, "RSA-2048 gpu-jeljeli, one signature, ms") == "0.50 max 0.70 71% met"
    assert line(page, "RSA-3072 gpu-tensor, 3 primes, a second") == "2,000,000"
    assert line(page, "RSA-4096 gpu-tensor, 4 primes, a second") == "1,500,000"
    assert line(page, "RSA-2048 Certificates, a second") == "1,000,000 200,000 500% met"
    assert line(page, "Device memory, of all processes, MB") == "3,072 max 2,048 150% MISSED"
    assert line(page, "2048-wgmma") == "3,500,000 default"
    assert line(page, "2048-mma-256") == "3,900,000 +11.4%"
    assert line(page, "4096-wgmma-local") == "1,020,000 +2.0%, no clear difference"
    assert line(page, "--tensor-shapes") == "2048-mma-256"
    assert line(page, "tensor_shapes") == '= ["2048-mma-256"]'
    assert "compute-sanitizer" in section(page, "Passed")
    order = [each.split()[1] for each in commands()]
    assert order[:7] == ["gpu", *["kernels"] * 3, *["service"] * 3]


def test_it_goes_on_after_failures_with_a_shape_that_works() -> None:
    private = f"/home/alice/rnsign/x.cc:7: failed: on {socket.gethostname()}"
    broken = {"status": 1, "log": "rnsign-bench: error: CUDA: misaligned address\nthe end"}
    cases = {
        "shapes 2048-mma-256": {"output": "{ cut off"},
        "shapes 2048-mma": {},
        "--engine gpu-tensor": broken,
        "rnsign-tests gpu-kawamura": {"status": 42, "log": private},
        "rnsign-tests [device]": {"status": 4},
        "compute-sanitizer": {"status": 9, "log": "========= Invalid __shared__ read\n=== 1 error"},
        "certs": {},
    }
    page = report(unpack(cases), *QUICK, status=1)
    assert "\nFAILED. Steps: " in page
    failed = section(page, "Failed")
    cause = "exit status 1: rnsign-bench: error: CUDA: misaligned address"
    assert f"kernels-gpu-tensor-2048, shape-2048-wgmma {cause}" in failed
    assert "shape-2048-mma-256 it printed no results" in failed
    assert "tests-gpu-kawamura exit status 42: x.cc:7: failed: on HOST" in failed
    assert "compute-sanitizer exit status 9: ========= Invalid __shared__ read" in failed
    assert "alice" not in page and str(Path.cwd()) not in page
    assert line(page, "RSA-2048 gpu-tensor's kernels, a second") == "FAILED 3,450,000"
    assert line(page, "RSA-2048 Through gRPC, a second").startswith("1,000,000")
    assert line(page, "--tensor-shapes") == "2048-mma"
    assert "tests-others none of its tests applies" in section(page, "Skipped")


def test_a_step_that_hangs_is_stopped_and_the_next_one_runs() -> None:
    script = unpack({"rnsign-tests gpu-tensor": {"hang": 200, "log": "warning: no cause"}})
    page = report(script, *QUICK, "--time-limits", "10", status=1)
    stopped = "tests-gpu-tensor stopped at its limit of 6 s, which --time-limits can raise"
    assert section(page, "Failed").endswith(stopped)
    assert any("--tensor-shapes 2048-wgmma" in each for each in commands())


def test_a_signature_that_auto_made_again_is_a_failure() -> None:
    script = unpack({"service --json --gpus 0": {"row": {"failed_checks": 3}}})
    page = report(script, "--bits", "2048", "--skip", "[stc]*", status=1)
    assert "load-auto 3 signatures failed their check" in section(page, "Failed")


def test_a_card_without_tensor_cores_passes_on_another_engine() -> None:
    cases = {"service --bits": {"row": {"gpu_engine": "gpu-kawamura", "gpu_share": 1}}}
    page = report(unpack(cases, card="Tesla T4", unfit=("gpu-tensor",)), *QUICK, status=0)
    assert "This is another card" in page and "MISSED" not in page and "Shapes" not in page
    assert line(page, "RSA-2048 Through gRPC, a second").endswith("32% (100% by gpu-kawamura)")
    assert "gpu-tensor at RSA-4096 it needs sm_80" in section(page, "This GPU cannot run")
    assert not any("gpu-tensor" in each for each in commands())


def test_only_shapes_that_fit_are_timed() -> None:
    page = report(unpack({}, unfit=("2048-mma",)), *QUICK, status=0)
    assert re.findall(r"shape-[\w-]+", page) == ["shape-2048-wgmma", "shape-2048-mma-256"]
    assert "No shape that was timed is clearly faster" in page


def test_an_interrupted_run_still_gives_its_page() -> None:
    script = unpack({"rnsign-tests": {"hang": 200}})
    process = start(script, "out", *QUICK, stdout=subprocess.PIPE, text=True)
    until(lambda: Path("commands").exists() and "rnsign-tests" in Path("commands").read_text())
    process.send_signal(signal.SIGTERM)
    page = process.communicate(timeout=100)[0]
    assert process.returncode == 1 and "\nINCOMPLETE. Steps: 3 passed, 0 failed, " in page
    assert "tests-gpu-tensor" in section(page, "Not finished")
    assert line(page, "RSA-2048 Through gRPC, a second").startswith("1,000,000")


def test_a_run_in_which_the_gpu_signed_nothing_does_not_pass() -> None:
    page = report(unpack({}), "--skip", "[!g]*", status=1)
    assert "INCOMPLETE. Steps: 1 passed" in page and "No step that passed signed on" in page
    assert "grpc-4096 no GPU engine signed at this size" in section(page, "Skipped")
    assert re.search("load-ps256,.* by --skip", section(page, "Skipped"))


def test_one_round_is_too_few_to_advise_a_shape() -> None:
    one_round = {"rate": 2_000_000, "row": {"slowest": 2_000_000, "fastest": 2_000_000}}
    page = report(unpack({"shapes 2048-mma-256": one_round}), *QUICK, status=0)
    assert line(page, "2048-mma-256") == "2,000,000 +100.0%, no clear difference"


def test_the_page_says_if_no_shape_works() -> None:
    page = report(unpack({"--engine gpu-tensor": {"status": 1}}), *QUICK, status=1)
    assert "No shape works here" in page


def test_without_a_gpu_the_real_programs_say_so_and_fail() -> None:
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    page = run(SCRIPT, "out", "--programs", BUILD / "bin", status=1, env=hidden).out
    assert re.search(r"^FAILED: there is no GPU that rnsign can use: \w", page, re.MULTILINE)
    assert "Target" not in page


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "name a folder"),
        (("out", "other"), "name one folder"),
        (("out", "--bits", "2047"), "--bits takes"),
        (("out", "--rounds"), "needs a value"),
        (("out", "--fast", "1"), "no option --fast"),
        (("out", "--programs", "nowhere"), "no rnsign-bench in nowhere"),
    ],
)
def test_wrong_usage_names_its_cause(arguments: tuple[str, ...], cause: str) -> None:
    assert cause in run(SCRIPT, *arguments, status=2).err


def test_the_summary_refuses_a_folder_that_the_script_did_not_write() -> None:
    assert "missing or empty" in run("rnsign-bench", "summary", ".", status=1).err
    put("steps.tsv", "gpu\tperhaps\n")
    assert "no known outcome" in run("rnsign-bench", "summary", ".", status=1).err
    put("steps.tsv", "gpu\texited\t0\n")
    put("gpu.json", '{"results": [7]}')
    assert "not as this rnsign-bench" in run("rnsign-bench", "summary", ".", status=1).err
