"""The files in deploy/, under their validators and under rnsignd itself."""

import configparser
import re
import shutil
from pathlib import Path

import pytest
import yaml
from pod import CONTAINER, MANIFESTS, OBJECTS, POD, TEMPLATE
from programs import ROOT, put, run
from service import FIRST, Authority

DEPLOY = ROOT / "deploy"
DEVICES_UNIT = DEPLOY / "rnsign-nvidia-devices.service"
CONNECTIONS, OTHER_FILES = 8192, 1024
GIB_FOR_CALLS = 1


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
    run(
        "rnsignd",
        "--config",
        put("config/rnsignd.toml", OBJECTS["ConfigMap"]["data"]["rnsignd.toml"]),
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
    cache = {each["name"]: each["value"] for each in CONTAINER["env"]}["CUDA_CACHE_PATH"]
    (mount,) = (each for each in CONTAINER["volumeMounts"] if each["mountPath"] == cache)
    (volume,) = (each for each in POD["volumes"] if each["name"] == mount["name"])
    assert "emptyDir" in volume and not mount.get("readOnly")


def read_unit():
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(DEPLOY / "rnsignd.service")
    return unit


def default_grace_seconds():
    return int(re.search(r"--grace-seconds[^\n]*\[(\d+)\]", run("rnsignd", "--help").out)[1])


def test_the_unit_allows_what_the_server_needs():
    service = read_unit()["Service"]
    assert int(service["LimitNOFILE"]) >= CONNECTIONS + OTHER_FILES
    assert (service["LimitMEMLOCK"], service["MemorySwapMax"]) == ("infinity", "0")
    assert int(service["TimeoutStopSec"]) >= default_grace_seconds() + 5


def test_the_pod_allows_what_the_server_needs():
    assert POD["terminationGracePeriodSeconds"] >= default_grace_seconds() + 5
    requested, limit = (CONTAINER["resources"][each]["memory"] for each in ("requests", "limits"))
    assert requested == limit and int(limit.removesuffix("Gi")) > GIB_FOR_CALLS


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_a_pod_that_is_down_raises_an_alert():
    """With the labels that Prometheus's usual job for annotated pods gives it."""
    labels = {"job": "kubernetes-pods", **TEMPLATE["metadata"]["labels"]}
    series = "up{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}"
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "10m",
        "exp_samples": [{"labels": '{alertname="RnsignDown"}', "value": 1}],
    }
    case = {
        "interval": "1m",
        "input_series": [{"series": series, "values": "0x10"}],
        "promql_expr_test": [firing],
    }
    rules = [str(DEPLOY / "monitoring/alerts.yml")]
    run(
        "promtool", "test", "rules", put("t.yml", yaml.dump({"rule_files": rules, "tests": [case]}))
    )


def test_the_unit_gives_cuda_a_cache_and_follows_the_device_nodes():
    unit = read_unit()
    service = unit["Service"]
    assert service["Environment"] == f"CUDA_CACHE_PATH=%C/{service['CacheDirectory']}"
    assert DEVICES_UNIT.name in set(unit["Unit"]["Wants"].split()) & set(
        unit["Unit"]["After"].split()
    )


@pytest.mark.skipif(not shutil.which("hadolint"), reason="hadolint is not installed")
def test_the_dockerfile_is_valid():
    run("hadolint", "--ignore", "DL3008", "--ignore", "DL3009", DEPLOY / "Dockerfile")
