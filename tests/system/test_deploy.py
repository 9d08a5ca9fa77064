"""The files in deploy/, under their validators and under rnsignd itself."""

import shutil
from pathlib import Path

import pytest
import yaml
from programs import ROOT, put, run
from service import FIRST, Authority

DEPLOY = ROOT / "deploy"
MANIFESTS = DEPLOY / "kubernetes/rnsign.yaml"


@pytest.fixture
def mounted():
    Authority().issue("server")
    for name, file in {
        "keys/tokens.pem": FIRST,
        "tls/tls.crt": "server.crt",
        "tls/tls.key": "server.key",
        "tls/ca.crt": "ca.crt",
    }.items():
        put(name, Path(file))


def test_the_sample_configuration_is_valid(mounted):
    put("rnsignd.toml", DEPLOY / "rnsignd.toml")
    run("rnsignd", "--config", "rnsignd.toml", "--audit-log", "audit", "--check-config")


def test_the_manifests_and_their_configuration_are_valid(mounted):
    assert run("kubernetes-validate", "--strict", MANIFESTS).out.count("INFO") == 5
    config_map = next(yaml.safe_load_all(MANIFESTS.read_text()))
    run(
        "rnsignd",
        "--config",
        put("config/rnsignd.toml", config_map["data"]["rnsignd.toml"]),
        "--check-config",
    )


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_unit_is_valid_and_hardened():
    unit = (DEPLOY / "rnsignd.service").read_text()
    put(
        "rnsignd.service",
        unit.replace("/opt/rnsign/bin/rnsignd", shutil.which("rnsignd")).replace(
            "/bin/kill", "/bin/true"
        ),
    )
    assert "rnsignd" not in run("systemd-analyze", "verify", "--man=no", "./rnsignd.service").err
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", "./rnsignd.service")


@pytest.mark.skipif(not shutil.which("hadolint"), reason="hadolint is not installed")
def test_the_dockerfile_is_valid():
    run("hadolint", "--ignore", "DL3008", "--ignore", "DL3009", DEPLOY / "Dockerfile")
