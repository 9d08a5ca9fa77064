"""Times a device fleet's life with an RSA-2048 CA: issuing, the record, OCSP and CRLs.

It works in a temporary folder under TMPDIR, which needs about 5 GB for a million certificates.
"""

import argparse
import contextlib
import json
import sys
import tempfile

import fleet_inputs
import fleet_rates
import fleet_report
import fleet_scale
from fleet_report import Figure

COUNT = 100_000
LARGE = 1_000_000
ROUNDS = 3


def measure(count: int = COUNT, large: int = LARGE, rounds: int = ROUNDS) -> list[Figure]:
    with tempfile.TemporaryDirectory(prefix="rnsign-fleet-") as folder, contextlib.chdir(folder):
        fleet_inputs.make_ca()
        print(f"fleet: rates with {count:,} certificates", file=sys.stderr)
        rates = fleet_rates.measure(count, rounds)
        print(f"fleet: growth from {count:,} to {large:,} certificates", file=sys.stderr)
        return [*rates, *fleet_scale.measure(count, large, rounds)]


def to_json(
    figures: list[Figure], count: int = COUNT, large: int = LARGE, rounds: int = ROUNDS
) -> str:
    results = fleet_report.as_json(figures)
    return json.dumps(
        {"count": count, "large": large, "rounds": rounds, "results": results}, indent=2
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench fleet", description=__doc__)
    for flag, default, meaning in (
        ("--count", COUNT, "certificates for the rates, and in the smaller fleet"),
        ("--large", LARGE, "certificates in the larger fleet"),
        ("--rounds", ROUNDS, "runs of each rate, of which the median counts"),
    ):
        text = f"{meaning} (default: {default})"
        parser.add_argument(flag, type=int, default=default, metavar="N", help=text)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    flags = parser.parse_args()
    if not 10 <= flags.count <= flags.large or flags.rounds < 1:
        parser.error("--count must be from 10 to --large, and --rounds at least 1")
    sizes = flags.count, flags.large, flags.rounds
    figures = measure(*sizes)
    print(to_json(figures, *sizes) if flags.json else fleet_report.table(figures))


if __name__ == "__main__":
    main()
