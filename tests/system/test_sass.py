"""Constant time in the GPU's machine code, which Valgrind never sees."""

import os
import shutil

import pytest
import sass
from programs import run


@pytest.mark.skipif(not shutil.which("cuobjdump"), reason="cuobjdump is not installed")
def test_no_kernel_branches_or_addresses_by_a_secret():
    program = os.environ.get("RNSIGN_SASS_OF", shutil.which("rnsignd"))
    kernels = list(sass.kernels(run("cuobjdump", "--dump-sass", program, status=None).out))
    if not kernels:
        pytest.skip("the GPU engines were not built")
    for kernel in kernels:
        leaks = kernel.leaks()
        if kernel.is_check:  # Its last act is to store the verdict, or not to.
            assert len(leaks) == 1 and ("EXIT" in leaks[0] or "STG.E.U8" in leaks[0]), kernel.name
        else:
            assert leaks == [], kernel.name


@pytest.mark.parametrize(
    "leak",
    [
        "@P0 BRA 0x0",
        "@!P0 LDS R9, [R0]",
        "LDG.E R9, [R6.64]",
        "STL [R7+0x10], RZ",
        "I2F.U32.RP R9, R7",
    ],
)
def test_a_leaky_control_is_caught(leak):
    code = [
        "LDC.64 R2, c[0x0][0x210]",
        "LDG.E.64 R2, [R2.64]",
        "LDG.E R4, [R2.64]",
        "STL [R1+0x8], R4",
        leak,  # R7 and P0 become secret only on the second way round.
        "LDL R5, [R1+0x8]",
        "IADD3 R7, P0, R5, 0x1, RZ",
        "@P1 BRA 0x40",
        "EXIT",
    ]
    assert sass.Kernel("sm_90a", "control", code).leaks() == [leak]
