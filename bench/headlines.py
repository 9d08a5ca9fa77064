"""Sets the best CPU engine's ratios, from the JSON of rnsign-bench, beside their targets."""

import json
from pathlib import Path
from typing import NamedTuple


class Headline(NamedTuple):
    work: str
    report: str
    ratio: str
    target: float
    bits: int
    primes: int = 2
    engine: str = "cpu-"


SIZES = (2048, 3072, 4096)
HEADLINES = [
    *(
        Headline(f"RSA-{bits} batch, against Intel's library", "engines", "vs_intel", target, bits)
        for bits, target in zip(SIZES, (1.05, 1.0, 1.0), strict=True)
    ),
    *(
        Headline(
            f"RSA-{bits} batch with AVX2, against OpenSSL without IFMA",
            "engines",
            "vs_openssl_no_ifma",
            2.2,
            bits,
            engine="cpu-avx2",
        )
        for bits in SIZES
    ),
    *(
        Headline(f"One RSA-{bits} signature, against OpenSSL", "lone", "vs_openssl", 1.0, bits)
        for bits in SIZES
    ),
    Headline("RSA-8192 batch, against OpenSSL", "rsa8192", "vs_openssl", 1.5, 8192),
    Headline("RSA-3072 batch, three primes against two", "primes", "vs_two_primes", 1.7, 3072, 3),
]


def measured(folder: Path, headline: Headline) -> float | None:
    rows = [
        row
        for row in json.loads((folder / f"{headline.report}.json").read_text())["results"]
        if (row["bits"], row["primes"]) == (headline.bits, headline.primes)
        and row["engine"].startswith(headline.engine)
    ]
    if not rows:
        return None
    ratio: float | None = max(rows, key=lambda row: row["per_second"])[headline.ratio]
    return ratio


def table(folder: Path) -> str:
    figures = [(each.work, measured(folder, each), each.target) for each in HEADLINES]
    certificates = json.loads((folder / "certs.json").read_text())["results"]
    issued = next(row for row in certificates if row["issuer"] == "rnsign issue")
    figures.append(("rnsign issue, against openssl ca", issued["vs_openssl"], 3.0))
    signers = json.loads((folder / "pkcs11.json").read_text())["results"]
    busy = next(row for row in signers if (row["through"], row["threads"]) == ("module", 64))
    figures.append(("PKCS#11 from 64 threads, against SoftHSM", busy["vs_softhsm"], 1.5))
    lines = [f"{'On one core':<56}{'Ratio':>14}{'Target':>8}"]
    for work, ratio, target in figures:
        shown = "not measured" if ratio is None else f"{ratio:.2f}"
        lines.append(f"{work:<56}{shown:>14}{target:>8.2f}")
    return "\n".join(lines)
