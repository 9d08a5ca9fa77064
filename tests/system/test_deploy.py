"""The files in deploy/, under their validators and under rnsignd itself."""

import configparser
import shutil
from pathlib import Path

import pytest
import yaml
from programs import ROOT, put, run
from service import FIRST, Authority

DEPLOY = ROOT / "deploy"
MANIFESTS = DEPLOY / "kubernetes/rnsign.yaml"
DEVICES_UNIT = DEPLOY / "rnsign-nvidia-devices.service"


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
    put(DEVICES_UNIT.name, DEVICES_UNIT).chmod(0o644)
    units = "./rnsignd.service", f"./{DEVICES_UNIT.name}"
    said = run("systemd-analyze", "verify", "--man=no", *units).err
    assert "rnsignd" not in said and DEVICES_UNIT.name not in said
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", "./rnsignd.service")


def test_the_pod_gives_cuda_a_cache_that_it_can_write():
    pod = list(yaml.safe_load_all(MANIFESTS.read_text()))[1]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    cache = {each["name"]: each["value"] for each in container["env"]}["CUDA_CACHE_PATH"]
    (mount,) = (each for each in container["volumeMounts"] if each["mountPath"] == cache)
    (volume,) = (each for each in pod["volumes"] if each["name"] == mount["name"])
    assert "emptyDir" in volume and not mount.get("readOnly")


def test_the_unit_gives_cuda_a_cache_and_follows_the_device_nodes():
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(DEPLOY / "rnsignd.service")
    service = unit["Service"]
    assert service["Environment"] == f"CUDA_CACHE_PATH=%C/{service['CacheDirectory']}"
    assert DEVICES_UNIT.name in set(unit["Unit"]["Wants"].split()) & set(
        unit["Unit"]["After"].split()
    )


@pytest.mark.skipif(not shutil.which("hadolint"), reason="hadolint is not installed")
def test_the_dockerfile_is_valid():
    run("hadolint", "--ignore", "DL3008", "--ignore", "DL3009", DEPLOY / "Dockerfile")
