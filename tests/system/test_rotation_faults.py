"""rotate and retire are killed, or find the disk full, at every call that changes a file."""

import functools
import itertools
import os
import shutil
import signal
from pathlib import Path

import pytest
from folders import details, retire, rotate, snapshot, states
from programs import BUILD, put, run
from service import FIRST, SECOND

LAYOUTS = ["keys/k.pem", "keys/k/1.pem"]


def spoilt_runs(fault, set_up, command):
    """Yields each run that met its fault, on a fresh folder each time."""
    for step in itertools.count(1):
        shutil.rmtree("keys", ignore_errors=True)
        set_up()
        before = snapshot()
        spoil = {"LD_PRELOAD": str(BUILD / "libfolder_faults.so"), "FAULT": fault}
        done = command(status=None, env=os.environ | spoil | {"FAULT_AT": str(step)})
        if "a fault is injected" not in done.err:
            assert done.returncode == 0 and step > 14
            return
        assert done.returncode in ((-signal.SIGKILL,) if fault == "kill" else (0, 1))
        run("rnsignd", "--keys", "keys", "--check-config", "--gpus", "none")
        yield done, before


def private_files():
    return {path for path, (_, data) in snapshot().items() if data and b"PRIVATE KEY" in data}


@pytest.mark.parametrize("first", LAYOUTS)
@pytest.mark.parametrize("fault", ["kill", "fail"])
def test_rotate(fault, first):
    seen, quickly = set(), functools.partial(rotate, "--primes", 3)
    for done, before in spoilt_runs(fault, lambda: put(first, FIRST), quickly):
        assert Path(first).read_bytes() == FIRST.read_bytes()
        now = states()
        assert now in ({1: "active"}, {1: "active", 2: "pending"})
        seen.add(len(now))
        if done.returncode == 0:
            assert 2 in now
        elif fault == "fail":
            assert "No space left" in done.err
            assert snapshot() == before or "version 2 is there" in done.err

        quickly()
        assert set(states().values()) == {"active", "pending"}
        assert private_files() == {first, *(f"keys/k/{n}.pem" for n in range(2, len(now) + 2))}
    assert seen == {1, 2}


@pytest.mark.parametrize("first", LAYOUTS)
@pytest.mark.parametrize("fault", ["kill", "fail"])
def test_retire(fault, first):
    def set_up():
        put(first, FIRST)
        put("keys/k/2.pem", SECOND)

    set_up()
    kid, seen = details()[1]["kid"], set()
    for done, _ in spoilt_runs(fault, set_up, lambda **options: retire(1, **options)):
        assert Path("keys/k/2.pem").read_bytes() == SECOND.read_bytes()
        old, new = details().values()
        assert (old["kid"], new["state"]) == (kid, "active")
        is_whole = Path(first).read_bytes() == FIRST.read_bytes()
        seen.add((old["state"], is_whole))
        assert done.returncode != 0 or not is_whole

        retire(1)
        assert states() == {1: "retired", 2: "active"}
        assert private_files() == {"keys/k/2.pem"}
    assert seen == {("superseded", True), ("retired", True), ("retired", False)}
