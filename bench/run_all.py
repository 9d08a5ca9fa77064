"""run_all.py FOLDER runs all that this machine can, and writes JSON and charts there."""

import json
import subprocess
import sys
from pathlib import Path

import charts
import fleet
import fleet_report
import headlines
import programs

BENCHMARKS = {
    "engines": "engines --batch 8 --rounds 7 --seconds 0.02",
    "lone": "engines --batch 1 --rounds 7 --seconds 0.02",
    "primes": "engines --bits 3072 --primes 2 3 --batch 8 --rounds 7 --seconds 0.02",
    "rsa8192": "engines --bits 8192 --batch 8 --rounds 3 --seconds 0.02",
    "batches": "engines --bits 2048 --rounds 5 --seconds 0.01 --batch 1 2 4 8 16 64",
    "arithmetic": "arithmetic",
    "service": "service",
    "host-ceiling": "service --copy-only --batch 4096 --callers 4",
    "load": "load",
    "certs": "certs",
    "pkcs11": "pkcs11",
}
GPU_BATCHES = "1 4 16 64 256 1024 4096 16384 65536"


def output_of(command: str) -> str:
    print(command, flush=True)
    return subprocess.run(command.split(), check=True, stdout=subprocess.PIPE, text=True).stdout


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    benchmarks = dict(BENCHMARKS)
    engines = json.loads(output_of("rnsign engines --json"))
    gpus = " ".join(each["name"] for each in engines if each["available"] and "gpu" in each["name"])
    if gpus:
        benchmarks["gpu"] = f"engines --rounds 3 --engine {gpus} --batch {GPU_BATCHES}"
        benchmarks["kernels"] = "kernels"
    for name, arguments in benchmarks.items():
        (folder / f"{name}.json").write_text(output_of(f"rnsign-bench {arguments} --json"))
    (folder / "programs.json").write_text(json.dumps(programs.measure(), indent=2))
    figures = fleet.measure()
    (folder / "fleet.json").write_text(fleet.to_json(figures))
    charts.draw(folder)
    print(headlines.table(folder))
    print(fleet_report.table(figures))
    print(f"The results and charts are in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
