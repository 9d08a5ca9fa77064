"""Puts one small fault into a copy of the H100's PTX, to show that the other tests can fail."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from modelled import PTXRUN, environment, messages, needs_ptxrun, sign_in_process

pytestmark = needs_ptxrun

WRONG_ANSWER = "known-answer test"


class Mutation(NamedTuple):
    engine: str
    kernels: str  # Changed are the kernels whose names match this.
    pattern: str
    replacement: str
    expected: str  # What the failure must say.


def in_tensor_kernels(*arguments):
    return Mutation("gpu-tensor", "Tensor", *arguments)


# The patterns name instructions, and never registers or constants, which the compiler chooses.
MUTATIONS = {
    "drop carries out": Mutation(
        "gpu-jeljeli", "Finish", r"(mad\.lo|madc\.hi)\.cc", r"\1", f"{WRONG_ANSWER}|carry flag"
    ),
    "drop carries in": Mutation("gpu-kawamura", "Kawamura", r"madc\.hi", "mad.hi", WRONG_ANSWER),
    "make wgmma's A signed": in_tensor_kernels(r"k32\.s32\.u8", "k32.s32.s8", WRONG_ANSWER),
    "move wgmma's B by a core matrix": in_tensor_kernels(
        r"(wgmma\.mma_async[^;]*\},\s*)(%rd\d+)([^;]*;)",
        r"{ .reg .b64 moved; xor.b64 moved, \2, 8; \1moved\3 }",
        f"{WRONG_ANSWER}|shared memory",
    ),
    "remove the barriers": in_tensor_kernels(r"bar\.sync\s+0;", "", "race on shared"),
    "remove the proxy fences": in_tensor_kernels(r"fence\.proxy\S+;", "", "no fence.proxy.async"),
    "remove wgmma.fence": in_tensor_kernels(r"wgmma\.fence\S+;", "", "no wgmma.fence"),
    "remove wait_group": in_tensor_kernels(r"wgmma\.wait_group\S+\s+\d+;", "", "before wait_group"),
    "misalign stores": in_tensor_kernels(r"(st\.shared\S+\s+\[%r\d+)\]", r"\1+2]", "misaligned"),
    "remove stores": Mutation(
        "gpu-tensor", "Finish", r"(@!?%p\d+\s+)?st\.global[^;]*;", "", "never-written"
    ),
    "load far away": Mutation(
        "gpu-jeljeli", "Finish", r"(ld\.global[^;]*\[%rd\d+)\]", r"\1+268435456]", "out of bounds"
    ),
    "invert Thrust's test": Mutation(
        "gpu-kawamura", "for_each", r"setp\.eq\.([sub]16)", r"setp.ne.\1", "wrong signature"
    ),
    "use an unknown instruction": Mutation(
        "gpu-jeljeli", "Jeljeli", r"\bret;", "vabsdiff4;", "unsupported instruction vabsdiff4"
    ),
}


def mutate(mutation, folder):
    """Gives the number of changes."""
    changes = 0
    for file in Path(folder).glob("*.ptx"):
        parts = file.read_text().split(".entry ")
        for i, part in enumerate(parts[1:], 1):
            if mutation.kernels in part[: part.index("(")]:
                parts[i], count = re.subn(mutation.pattern, mutation.replacement, part)
                changes += count
        file.write_text(".entry ".join(parts))
    return changes


@pytest.mark.parametrize("name", MUTATIONS)
def test_the_fault_is_caught(name):
    mutation, original = MUTATIONS[name], PTXRUN / "code/sm_90a"
    if not original.exists():
        pytest.skip("this build has no code for sm_90a")
    assert mutate(mutation, shutil.copytree(original, "code/sm_90a")) > 0, "nothing matches"
    done = sign_in_process(
        mutation.engine, 1024, messages(1), status=None, env=environment(code="code")
    )
    assert done.returncode != 0 and done.out.strip() == ""
    assert re.search(mutation.expected, done.err), done.err
