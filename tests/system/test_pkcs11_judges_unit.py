"""deploy/rnsign-agent.service, under systemd's validators and as a command line."""

import configparser
import grp
import os
import shlex
import shutil
import stat
from pathlib import Path

import pytest
from agent import MODULE
from programs import ROOT, put, run, start, until
from recipes import JUDGES, block, edited, need
from service import FIRST, serve_three_callers, verifier

UNIT = ROOT / "deploy/rnsign-agent.service"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_unit_is_valid_and_hardened():
    put(UNIT.name, edited(UNIT.read_text(), {"/opt/rnsign/bin/rnsign": shutil.which("rnsign")}))
    Path(UNIT.name).chmod(0o644)
    assert UNIT.name not in run("systemd-analyze", "verify", "--man=no", f"./{UNIT.name}").err
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", f"./{UNIT.name}")


def start_unit(server):
    """Gives the agent, and the command that waits for it, started as systemd would."""
    here = {
        "signer.example.com:50051": server.address,
        "/etc/rnsign-agent/agent": "polite",
        "/etc/rnsign-agent/": "",
    }
    settings = edited(block("The agent under systemd", "ini"), here)
    environment = os.environ | dict(line.split("=") for line in settings.splitlines())

    group = grp.getgrgid(os.getgid()).gr_name
    here = {"/opt/rnsign/bin/": "", "/run/rnsign/": "", "rnsign-users": group, "$$": "$"}
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string(edited(UNIT.read_text(), here))
    agent = start(*shlex.split(unit["Service"]["ExecStart"]), env=environment)
    environment["MAINPID"] = str(agent.pid)
    return agent, start(*shlex.split(unit["Service"]["ExecStartPost"]), env=environment)


def test_its_commands_serve_a_token_with_the_manuals_settings(monkeypatch):
    monkeypatch.setenv("PATH", f"{JUDGES}:{os.environ['PATH']}")
    need("pkcs11-tool")
    agent, waiter = start_unit(serve_three_callers())
    until(lambda: waiter.poll() == 0 or agent.poll() is not None)

    assert stat.S_IMODE(Path("agent.sock").stat().st_mode) == 0o660
    monkeypatch.setenv("RNSIGN_AGENT", str(Path("agent.sock").absolute()))
    sign = ("--module", MODULE, "--sign", "--mechanism", "SHA256-RSA-PKCS")
    verifier(FIRST)(run("pkcs11-tool", *sign, stdin=b"hello").stdout)


def test_its_start_fails_at_once_while_the_server_is_away():
    server = serve_three_callers()
    server.process.kill()
    server.process.wait()
    agent, waiter = start_unit(server)
    assert (agent.wait(timeout=60), waiter.wait(timeout=60)) == (1, 1)
