"""check-sass.sh must catch leaks. Another test runs it on the kernels as they are."""

import importlib
import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from programs import BUILD, ROOT, put, run

sys.path.insert(0, str(ROOT / "scripts"))
instruction, listing, taint, main = (
    importlib.import_module(f"sass.{name}")
    for name in ("instruction", "listing", "taint", "__main__")
)

CHECK = ROOT / "scripts/check-sass.sh"
MULTIPLY = "machine.Multiply(digit);"
ONE_KERNEL = """
#include "cuda/entry.h"
#include "cuda/tensor_kernel.h"
namespace rnsign::cuda {
template __global__ void RunKernel<
    TensorKernel<KeySize::k1024, TensorUnit::kWgmma, Residence::kWindowTableToo, 384, 2>>(Launch);
}
"""
LOCAL_TABLES = """
#include "cuda/entry.h"
#include "cuda/kawamura_kernel.h"
#include "cuda/tensor_kernel.h"
namespace rnsign::cuda {
template __global__ void RunKernel<KawamuraKernel<KeySize::k2048>>(Launch);
template __global__ void RunKernel<
    TensorKernel<KeySize::k2048, TensorUnit::kMma, Residence::kChannelsToo, 384, 2>>(Launch);
}
"""


def compile_with(statement: str, kernels: str = ONE_KERNEL, architecture: str = "90a") -> str:
    """Some of the project's kernels, with `statement` in place of the window's multiplication."""
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    command = next((each for each in commands if each["file"].endswith("/kernels.cu")), None)
    if not command:
        pytest.skip("the GPU engines were not built")
    schedule = (ROOT / "core/exponentiation.h").read_text()
    assert schedule.count(MULTIPLY) == 1
    put("core/exponentiation.h", schedule.replace(MULTIPLY, statement))
    put("kernel.cu", kernels)
    nvcc, *flags = shlex.split(command["command"])
    flags = [flag for flag in flags[: flags.index("-c")] if "generate-code" not in flag]
    target = (
        f"-gencode=arch=compute_{architecture},code=sm_{architecture}",
        "-cubin",
        "-o",
        "kernel.cubin",
    )
    run(nvcc, f"-I{Path.cwd()}", *flags, *target, "kernel.cu")
    return "kernel.cubin"


def test_leaks_planted_in_the_multiplication_are_caught() -> None:
    lookup_and_branch = "if (digit != 0) machine.Multiply(digits[digit]);"
    done = run(CHECK, compile_with(lookup_and_branch), status=1)
    assert re.search(r"sm_90a TensorKernel<RSA-1024.* squaring .*; multiplication ", done.out)
    faults = re.findall(r"a secret reaches (.*), at \w+: (?:@\S+ )?(BRA|LD)", done.err)
    assert sorted(faults) == [
        ("a branch in the multiplication", "BRA"),
        ("an address in the multiplication", "LD"),
    ], done.err
    assert len(done.err.splitlines()) == 2


def test_a_kernel_whose_multiplication_cannot_be_found_fails() -> None:
    assert "so one of them is not" in run(CHECK, compile_with("(void)digit;"), status=1).err


# Everyday builds leave Blackwell out, whose compiler is the keenest to copy a table out of a loop.
def test_no_window_table_is_spilled_on_blackwell() -> None:
    spills = re.findall(
        r"spills most: (\d+)", run(CHECK, compile_with(MULTIPLY, LOCAL_TABLES, "120")).out
    )
    assert all(int(most) < 216 for most in spills)  # The size of the smaller table.


def test_a_file_without_kernels_fails() -> None:
    done = run(CHECK, put("notes.txt", "not a program"), status=None)
    if done.returncode == 77:
        pytest.skip(done.out)
    assert done.returncode == 1 and "notes.txt" in done.err


def leaks(*code: str, body: str = "TensorKernel") -> list[str]:
    """R2 points to a key's image. A line that ends in "!" is a spill or a refill."""
    code = ("LDC.64 R2, c[0x0][0x210]", "LDG.E.64 R2, desc[UR4][R2.64]", *code, "EXIT")
    parsed = [instruction.parse(line.rstrip("!")) for line in code]
    spills = frozenset(i for i, line in enumerate(code) if line.endswith("!"))
    kernel = listing.Kernel("sm_90a", body, (0,), parsed, 0x210, spills)
    return [code[index] for index in taint.leaks(kernel)]


@pytest.mark.parametrize(
    "leak",
    [
        "@P0 BRA 0x0",
        "BRA.U !P0, 0x0",
        "@P0 EXIT",
        "@!P0 LDS R9, [R0]",
        "@P0 BAR.SYNC 0x0",
        "LDG.E R9, [R6.64]",
        "LDG.E.SYS R9, [R6]",
        "LDC R9, c[0x3][R7]",
        "STL [R7+0x10], RZ",
        "SHFL.IDX PT, R9, R0, R7, 0x1f",
        "I2F.U32.RP R9, R7",
        "IGMMA.64x8x32.U8.U8 R24, R40, gdesc[UR8], RZ, !UPT",
        "@P0 IGMMA.64x8x32.U8.U8 R24, R40, gdesc[UR12], RZ, !UPT",
    ],
)
def test_each_kind_of_leak_is_caught(leak: str) -> None:
    assert leaks(
        "LDG.E R4, [R2.64]",
        "STL [R1+0x8], R4!",
        leak,  # R7, UR10 and P0 become secret only on the second way round.
        "LDL R5, [R1+0x8]!",
        "IADD3 R7, P0, R5, 0x1, RZ",
        "R2UR UR10, R7",
        "@P1 BRA 0x40",
    ) == [leak]


@pytest.mark.parametrize(
    "route",
    [
        ["STL [R1], RZ", "STL [R8], R4", "LDL R7, [R1]"],
        ["STS [R8], R4", "LDS R7, [R8]"],
        ["ISETP.NE.AND P0, PT, R4, RZ, PT", "@P0 MOV R7, 0x4"],
        ["ISETP.NE.AND P0, PT, R4, RZ, PT", "VOTE.ANY P1, P0", "SEL R7, RZ, 0x4, P1"],
        ["ISETP.NE.U64.AND P0, PT, R3, RZ, PT", "P2R R7, PR, RZ, 0x1"],
        ["MOV R7, R4", "@P1 MOV R7, RZ"],
        ["MOV R7, R4", "@P1 MOV R7, RZ", "ISETP.NE.AND P1, PT, R0, RZ, PT", "@!P1 MOV R7, RZ"],
        ["MOV R7, R4", "CS2R.32 R6, SR_CLOCKLO"],
        ["MOV R7, R4", "PRMT R7, R0, 0x7610, R7"],
        ["MOV R7, R4", "PRMT R7, R0, 0x7610, R7", "SHF.R.U32.HI R7, RZ, 0x10, R7"],
        ["IMAD.WIDE.U32 R6, R0, 0x4, R3"],
    ],
)
def test_a_secret_is_followed_by_every_route(route: list[str]) -> None:
    assert leaks("LDG.E R4, [R2.64]", *route, "LDS R9, [R7]") == ["LDS R9, [R7]"]


def test_public_values_stay_public() -> None:
    assert not leaks(
        "STL.64 [R1], R2!",
        "LDG.E.64 R2, [R2.64]",
        "@P1 MOV R2, RZ",
        "@!P1 MOV R2, 0x4",
        "LDS R9, [R2]",
        "LDL.64 R2, [R1]!",
        "LDG.E R9, [R2.64]",
    )


@pytest.mark.parametrize("body", taint.CHECK_BODIES)
def test_a_check_may_follow_the_public_exponent_and_store_verdicts(body: str) -> None:
    def check(*ending: str, pointer: int = 0x230) -> list[str]:
        return leaks(
            "LDG.E R4, [R2.64]",
            "ISETP.NE.AND P1, PT, R4, RZ, PT",
            "@P1 BRA 0x20",
            f"LDC.64 R6, c[0x0][{pointer:#x}]",
            "LDG.E R5, [R6.64]",
            "ISETP.NE.AND P0, PT, R5, RZ, PT",
            "LDC.64 R8, c[0x0][0x238]",
            *ending,
            body=body,
        )

    verdict, other = "STG.E.U8 [R8.64], R0", "STG.E.U8 [R6.64], R0"
    assert check(f"@P0 {verdict}", "@!P0 EXIT", verdict) == []
    assert check("@P0 BRA 0xb0", verdict, "STS [R0], RZ") == []
    assert check(f"@P0 {other}") == [f"@P0 {other}"]
    assert check("@P0 EXIT", other, verdict) == ["@P0 EXIT"]
    assert check("@P0 EXIT", verdict, "@P1 BRA 0xa0") == ["@P0 EXIT"]
    assert check("@P0 BRA 0x20", verdict) == ["@P0 BRA 0x20"]
    assert check("@P0 BRA 0x20", pointer=0x228) == ["@P0 BRA 0x20"]


def test_spilled_bytes_are_those_stored_by_spills() -> None:
    code = ["STL.64 [R1], R2", "STL [R1+0x8], R4", "LDL R4, [R1+0x8]", "STL.128 [R8], R4"]
    parsed = [instruction.parse(line) for line in code]
    kernel = listing.Kernel("sm_90a", "TensorKernel", (0,), parsed, 0x210, frozenset({0, 1, 2}))
    assert kernel.spilled_bytes() == 12


def test_a_kernel_may_spill_no_more_than_the_manual_says() -> None:
    def faults(words: int) -> list[str]:
        code = [*(f"STL [R1+{4 * i:#x}], RZ" for i in range(words)), "EXIT"]
        parsed = [instruction.parse(line) for line in code]
        spills = frozenset(range(words))
        return list(main.examine(listing.Kernel("sm_80", "Other", (0,), parsed, 0x160, spills)))

    assert "up to 384 bytes" in (ROOT / "docs/security.md").read_text()
    assert faults(96) == []
    assert faults(97) == ["it spills 388 bytes, and may spill 384"]


def test_an_unknown_instruction_is_an_error() -> None:
    with pytest.raises(instruction.SassError, match=r"unknown instruction.*BRX"):
        leaks("BRX R4 -0x10")
    assert not leaks("HGMMA.64x8x16.F16 RZ, gdesc[URZ], RZ, !UPT, gsb0")
    with pytest.raises(instruction.SassError, match=r"unknown instruction.*HGMMA"):
        leaks("HGMMA.64x8x16.F16 R24, gdesc[UR4], RZ, !UPT, gsb0")
