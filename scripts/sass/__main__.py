"""Prints a line for each tensor power kernel and each fault. Exits with 1 if there is a fault."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator

from . import listing, loops, taint
from .instruction import INSTRUCTION_BYTES, SassError
from .listing import Kernel

TENSOR_POWER = "TensorKernel"
WGMMA = 1  # `TensorUnit::kWgmma`, as its second argument.
MOST_LEAKS_SHOWN = 5
MOST_SPILLED_BYTES = 384  # Spills are never wiped. docs/security.md states this limit.


def needs_wgmma(kernel: Kernel) -> bool:
    return kernel.body == "TensorCheck" or kernel.arguments[1:2] == (WGMMA,)


def examine(kernel: Kernel) -> Iterator[str]:
    """Reports a tensor power kernel's loops, and gives the faults of any kernel."""
    parts: dict[str, loops.Body] = {}
    if kernel.body == TENSOR_POWER:
        try:
            parts["squaring"], parts["multiplication"] = loops.squaring_and_multiplication(kernel)
            print(f"{kernel!s:50}", "; ".join(f"{name} {body}" for name, body in parts.items()))
        except SassError as error:
            yield str(error)
    if kernel.spilled_bytes() > MOST_SPILLED_BYTES:
        yield f"it spills {kernel.spilled_bytes()} bytes, and may spill {MOST_SPILLED_BYTES}"
    leaks = list(taint.leaks(kernel).items())
    for index, what in leaks[:MOST_LEAKS_SHOWN]:
        where = "".join(f" in the {name}" for name, body in parts.items() if index in body.indices)
        offset = index * INSTRUCTION_BYTES
        yield f"a secret reaches {what}{where}, at {offset:#x}: {kernel.code[index].text}"
    if len(leaks) > MOST_LEAKS_SHOWN:
        yield f"and {len(leaks) - MOST_LEAKS_SHOWN} more"


def faults(file: str) -> Iterator[str]:
    read: dict[str, list[Kernel]] = defaultdict(list)
    for kernel in listing.kernels(file):
        siblings = read[kernel.architecture]
        if not kernel.is_empty():
            siblings.append(kernel)
            yield from (f"{kernel}: {fault}" for fault in examine(kernel))
        elif kernel.architecture == "sm_90a" and needs_wgmma(kernel):
            yield f"{kernel}: it is empty"
    if not read:
        yield "it holds no machine code of rnsign's kernels"
    for architecture, kernels in read.items():
        powers = sum(kernel.body == TENSOR_POWER for kernel in kernels)
        print(f"{architecture}: read {len(kernels)} kernels; tensor power kernels: {powers}")
        if worst := max(
            filter(Kernel.spilled_bytes, kernels), key=Kernel.spilled_bytes, default=None
        ):
            print(f"{worst} spills most: {worst.spilled_bytes()} bytes")
        if not powers and int(architecture[3:].rstrip("af")) >= 80:
            yield f"{architecture} has no {TENSOR_POWER}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="check-sass.sh", description=__doc__)
    parser.add_argument("file", help="a program, an object or a cubin")
    file = parser.parse_args().file
    try:
        found = list(faults(file))
    except SassError as error:
        found = [str(error)]
    sys.stdout.flush()
    for fault in found:
        print(f"{file}: {fault}", file=sys.stderr)
    if not found:
        print("No secret reaches an address, a guard of a memory access, a branch or a division.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
