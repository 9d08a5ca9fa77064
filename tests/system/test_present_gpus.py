"""`./dev` builds for the GPUs that nvidia-smi reports."""

import os
import re
import shutil
from pathlib import Path

import pytest
from programs import ROOT, put, run

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")

USUAL = "75-real;80;90a-real"


def architectures_after(nvidia_smi, before=USUAL):
    """Gives the list that the build folder is left with, and what the script said."""
    put("CMakeLists.txt", "cmake_minimum_required(VERSION 3.25)\nproject(empty NONE)\n")
    settings = (
        f"-DCMAKE_CUDA_COMPILER={shutil.which('nvcc')}",
        f"-DCMAKE_CUDA_ARCHITECTURES={before}",
    )
    run("cmake", "-G", "Ninja", "-B", "build", *settings)
    put("bin/nvidia-smi", f"#!/bin/sh\n{nvidia_smi}\n").chmod(0o700)
    environment = {**os.environ, "PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}
    done = run(ROOT / "scripts/add-present-gpus.sh", "build", env=environment)
    cache = Path("build/CMakeCache.txt").read_text()
    return re.search(r"^CMAKE_CUDA_ARCHITECTURES:\w+=(.*)", cache, re.MULTILINE)[1], done.err


@pytest.mark.parametrize(
    ("nvidia_smi", "before", "after"),
    [
        ("echo 12.0", USUAL, f"{USUAL};120-real"),
        ("echo 10.0; echo 10.0; echo 8.9", USUAL, f"{USUAL};100-real;89-real"),
        ("echo 9.0", "80", "80;90a-real"),
    ],
)
def test_a_present_gpu_is_added(nvidia_smi, before, after):
    assert architectures_after(nvidia_smi, before)[0] == after


@pytest.mark.parametrize(
    "nvidia_smi", ["echo 9.0; echo 8.0", "echo 'No devices were found'; exit 6", "echo '[N/A]'"]
)
def test_otherwise_nothing_is_rebuilt(nvidia_smi):
    assert architectures_after(nvidia_smi) == (USUAL, "")


def test_a_gpu_that_nvcc_does_not_know_gets_a_warning():
    architectures, said = architectures_after("echo 6.1")
    assert architectures == USUAL and "compute capability 6.1" in said
