"""Stands in for rnsign-bench, rnsign-tests and compute-sanitizer. The summary is the real one.

plan.json describes the card. Its "cases" change what happens to commands that hold their text.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

SHAPES = ["2048-wgmma", "2048-mma", "2048-mma-256", "4096-wgmma", "4096-wgmma-local"]
DEFAULTS = ["2048-wgmma", "4096-wgmma"]


def gpu_rows(unfit: list[str]) -> list[dict[str, Any]]:
    engines = ("gpu-jeljeli", "gpu-kawamura", "gpu-tensor")
    listed = [(engine, bits, None) for engine in engines for bits in (1024, 2048, 3072, 4096)]
    rows = []
    for engine, bits, shape in [*listed, *(("gpu-tensor", int(s[:4]), s) for s in SHAPES)]:
        fits = engine not in unfit and shape not in unfit
        row = {"engine": engine, "bits": bits, "shape": shape, "default": shape in DEFAULTS}
        rows.append(row | {"fits": fits, "reason": None if fits else "it needs sm_80"})
    return rows


def main(program: str, *arguments: str) -> int:
    if arguments[0] == "summary":
        real = os.environ["RNSIGN_BUILD"] + "/bin/rnsign-bench"
        os.execv(real, [real, *arguments])
    command = " ".join([Path(program).name, *arguments])
    with open("commands", "a") as commands:
        print(command, file=commands)
    plan = json.loads(Path("plan.json").read_text())
    case: dict[str, Any] = next((v for k, v in plan["cases"].items() if k in command), {})
    print(case.get("log", ""), file=sys.stderr, flush=True)
    time.sleep(case.get("hang", 0))

    rate = case.get("rate", 1_000_000)
    row = {"per_second": rate, "slowest": 0.98 * rate, "fastest": 1.02 * rate, "latency_ms": 0.5}
    row |= {"peak_host_mb": 500, "peak_device_mb": 900, "p99_ms": 9} | case.get("row", {})
    rows = {"gpu": gpu_rows(plan["unfit"]), "certs": [row, {"per_second": 1}]}
    gpu = {"name": plan["card"], "compute_capability": "9.0", "multiprocessors": 132}
    gpu |= {"memory_mb": 81000, "driver": "580.65.06", "driver_cuda": "13.0"}
    report = {"cpu": "Some CPU", "cores": 16, "gpu": gpu, "openssl": "3", "gmp": "6"}
    report["results"] = rows.get(arguments[0], [row])
    print(case.get("output", json.dumps(report, indent=2)))
    return int(case.get("status", 0))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
