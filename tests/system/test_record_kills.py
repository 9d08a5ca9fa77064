"""Wherever `certs import` and `ca init` are killed, the record stays whole and lacks nothing."""

from pathlib import Path

import fleet
import pytest
from programs import put, run
from records import DB, foreign, listed, serials, sql, take_in

from pki import CA_CERT, CA_KEY


def test_an_import_that_is_killed_is_finished_by_another():
    lines = (f"R\t400101000000Z\t250101000000Z\t{n:04X}\tunknown\t/CN=d\n" for n in range(1, 2001))
    inputs = ("--ca-cert", CA_CERT, put("index.txt", "".join(lines)), put("a.pem", foreign("a")))
    for _ in fleet.killed_runs(("rnsign", "certs", "import", *DB, *inputs), count=8):
        assert sql("PRAGMA integrity_check") == [("ok",)]
        take_in(*inputs)
        assert [each["state"] for each in listed()] == ["revoked"] * 2000 + ["valid"]
        Path("ca.db").unlink()


def new_intermediate():
    fleet.make_cas()
    new = ("--subject", "CN=New", "--subject-key", CA_KEY, "--out", "out/new.crt")
    Path("out").mkdir()
    return "rnsign", "ca", "init", *DB, *fleet.ROOT_CA, *new


def check_and_clear():
    """A draft counts as written, too."""
    for file in Path("out").iterdir():
        if file.name == "new.crt" or file.stat().st_size > 0:
            assert fleet.serial_of(file) in serials()
    Path("out/new.crt").unlink(missing_ok=True)


def test_a_new_ca_is_recorded_before_it_is_written():
    command = new_intermediate()
    for _ in fleet.killed_runs(command):
        check_and_clear()
    run(*command)
    assert [file.name for file in Path("out").iterdir()] == ["new.crt"]
    assert fleet.serial_of("out/new.crt") in serials()


@fleet.preloads
@pytest.mark.parametrize("fault", ["kill", "fail"])
def test_a_fault_at_each_step_of_a_new_ca(fault):
    for done in fleet.spoiled_runs(new_intermediate(), fault):
        assert done.returncode != 0 or Path("out/new.crt").exists()
        check_and_clear()
