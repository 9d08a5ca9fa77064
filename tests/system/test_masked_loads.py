"""Valgrind cannot run AVX-512, whose masks could skip the loads of a window table."""

import re

import pytest
from programs import BUILD, run


def test_no_mask_decides_what_the_ifma_engines_load_or_store():
    objects = list(BUILD.glob("cpu/**/ifma_lanes.cc.o"))
    if not objects:
        pytest.skip("this build has no IFMA engines")
    objdump = re.search(r"CMAKE_OBJDUMP:FILEPATH=(.+)", (BUILD / "CMakeCache.txt").read_text())[1]
    code = run(objdump, "--disassemble", "--no-show-raw-insn", *objects).out
    assert "vpmadd52luq" in code
    masked = {line.split()[1] for line in code.splitlines() if "{%k" in line and "(" in line}
    # The compiler builds the vector of indices from single words, under constant masks.
    assert masked <= {"vpbroadcastq"}
    assert not re.search("gather|scatter", code)
