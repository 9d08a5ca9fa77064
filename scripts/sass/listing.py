"""Gets rnsign's kernels out of a file, through cuobjdump."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from .instruction import INSTRUCTION_BYTES, Instruction, Kind, SassError, parse


@dataclass(frozen=True)
class Kernel:
    architecture: str  # Such as "sm_90a".
    body: str  # The class that `RunKernel` runs.
    arguments: tuple[int, ...]  # Of that template. The first is a `KeySize`.
    code: list[Instruction]
    launch_at: int  # Where its `Launch` lies among the constants.
    spills: frozenset[int]  # The indices of what ptxas marked as a spill or a refill.

    def __str__(self) -> str:
        size, *rest = self.arguments
        shape = ", ".join([f"RSA-{1024 * (size + 1)}", *map(str, rest)])
        return f"{self.architecture} {self.body}<{shape}>"

    def spilled_bytes(self) -> int:
        """What `ptxas -v` calls its spill stores."""
        moves = (self.code[index] for index in self.spills)
        return sum(4 * each.width for each in moves if each.kind is Kind.STORE)

    def is_empty(self) -> bool:
        """As a kernel is for an architecture that cannot run it."""
        return not any(each.kind in (Kind.LOAD, Kind.STORE) for each in self.code)


def find(pattern: str, text: str, what: str) -> re.Match[str]:
    if found := re.search(pattern, text):
        return found
    raise SassError(f"cuobjdump's output lacks {what}")


def read_kernel(architecture: str, function: str, elf: str) -> Kernel:
    symbol = function.split(maxsplit=1)[0]
    length = find(r"9RunKernelINS\d*_(\d+)", symbol, f"the name of a body in {symbol}")
    body = symbol[length.end() :][: int(length[1])]
    arguments = re.findall(r"L(?:N\w+?E|[a-z])(\d+)E", symbol[length.end() + len(body) :])
    lines = re.findall(r"^ +/\*([0-9a-f]+)\*/ +([^;]*[^ ;]) *;", function, re.MULTILINE)
    if not arguments or not lines or int(lines[-1][0], 16) != INSTRUCTION_BYTES * (len(lines) - 1):
        raise SassError(f"cannot read {symbol}")

    facts = elf.partition(f"\n.nv.info.{symbol}\n")[2].partition("\n.")[0]
    bank = find(r"EIATTR_PARAM_CBANK\s+Format:.*\s+Value:\s+\S+ (\S+)", facts, "the parameters")
    spills = re.findall(r"SpillRefill\s*:\s*Offset\s*:\s*(\S+)", facts)
    return Kernel(
        architecture,
        body,
        tuple(map(int, arguments)),
        [parse(text) for _, text in lines],
        launch_at=int(bank[1], 16) & 0xFFFF,
        spills=frozenset(int(offset, 16) // INSTRUCTION_BYTES for offset in spills),
    )


def kernels(file: str) -> Iterator[Kernel]:
    """Leaves out Thrust's, which see only verdicts and signatures that passed."""
    command = ["cuobjdump", "--dump-elf", "--dump-sass", file]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise SassError(done.stderr.strip())
    for cubin in re.split(r"^64.?bit (?:ELF|elf):", done.stdout, flags=re.MULTILINE)[1:]:
        elf, *functions = cubin.split("Function : ")
        for function in functions:
            if "9RunKernelI" in function.split(maxsplit=1)[0]:
                yield read_kernel(find(r"code for (\w+)", elf, "an architecture")[1], function, elf)
