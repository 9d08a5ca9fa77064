"""Metrics, health, logs and the audit log, with a real Prometheus."""

import contextlib
import hashlib
import json
import os
import re
import resource
import shutil
import subprocess
import urllib.parse
from pathlib import Path

import pytest
import yaml
from programs import ROOT, fetch, free_address, put, run, start, until
from service import (
    FIRST,
    MUTUAL_TLS,
    SERVER_TLS,
    Authority,
    Code,
    batch,
    digest_of,
    health,
    json_lines,
    one,
    pb,
    refusal,
    serve,
    serve_three_callers,
    stub,
    verify_numbers,
)

MONITORING = ROOT / "deploy/monitoring"
needs_promtool = pytest.mark.skipif(
    not shutil.which("promtool"), reason="promtool is not installed"
)


def test_metrics_count_what_happened():
    daemon = serve("", "--engine", "cpu-portable")
    client = stub(daemon)
    request = batch(10)
    request.digests[3] = b"short"
    client.SignBatch(request)
    client.Sign(one(priority="PRIORITY_LATENCY"))
    refusal(client.SignBatch, batch(4, "missing"))
    assert (
        daemon.metric("rnsign_signatures_total", key="k", engine="cpu-portable", outcome="ok") == 10
    )
    assert daemon.metric("rnsign_signatures_total", key="k", outcome="invalid_argument") == 1
    assert daemon.metric("rnsign_signatures_total", key="", outcome="not_found") == 4
    assert daemon.metric("rnsign_batch_size_sum") == 10
    for name in ("rnsign_queue_wait_seconds_count", "rnsign_call_duration_seconds_count"):
        assert daemon.metric(name, priority="latency") == daemon.metric(name, priority="bulk") == 1


@needs_promtool
def test_the_metrics_follow_the_conventions():
    daemon = serve()
    stub(daemon).Sign(one())
    run("promtool", "check", "metrics", stdin=daemon.metrics().encode())


def test_callers_cannot_add_series():
    daemon = serve()
    refusal(stub(daemon).Sign, one("first"))
    before = len(daemon.metrics().splitlines())
    for number in range(50):
        refusal(stub(daemon).Sign, one(f'key "{number}"\n', key_version=number))
    assert len(daemon.metrics().splitlines()) == before


def test_faults_are_withheld_counted_and_reflected_in_health():
    daemon = serve(program="rnsignd-rigged")
    client = stub(daemon)
    for engine in set(re.findall(r'engine="(cpu[^"]*)"', daemon.metrics())) - {"cpu-portable"}:
        put(f"faults/{engine}", "")
    verify_numbers(FIRST, client.SignBatch(batch(50)).signatures, 50)
    assert daemon.metric("rnsign_failed_checks_total") > 0
    assert health(daemon.address) == "SERVING"

    put("faults/all", "")
    assert refusal(client.Sign, one()).code() == Code.INTERNAL
    until(lambda: health(daemon.address) == "NOT_SERVING")
    assert daemon.metric("rnsign_serving") == 0
    # It is set aside for this key at once, and for all keys when it has failed its own test.
    until(lambda: daemon.metric("rnsign_engine_available", engine="cpu-portable") == 0)
    os.remove("faults/all")
    until(lambda: health(daemon.address) == "SERVING")
    verify_numbers(FIRST, client.SignBatch(batch(5)).signatures, 5)


def test_json_logs_hold_only_json():
    Authority().issue("server")
    put('keys/a "b"\\.txt', "notes")
    daemon = serve(SERVER_TLS, "--log-format", "json")
    refusal(stub(daemon).Sign, one())
    daemon.stop()
    lines = [json.loads(line) for line in daemon.log.splitlines()]
    assert all(line.keys() == {"time", "level", "message"} for line in lines)
    assert {"info", "warning"} <= {line["level"] for line in lines}


def test_the_audit_log_has_a_line_for_each_request():
    Authority().issue("server").issue("billing", "billing.example.org")
    grant = '[callers.billing]\ndns = "billing.example.org"\nkeys = ["k"]'
    client = stub(
        serve(f'audit_log = "audit"\n{MUTUAL_TLS}{grant}', keys={"k/4": FIRST}), "billing"
    )
    client.Sign(one(algorithm="PS384"))
    client.SignBatch(batch(3))
    list(client.SignStream(iter([batch(2)])))
    refusal(client.Sign, one('"\n' + "x" * 9000))
    lines = json_lines("audit")
    fields = ("caller", "method", "key", "version", "algorithm", "count", "signed", "outcome")
    assert [tuple(line[field] for field in fields) for line in lines] == [
        ("billing", "Sign", "k", 4, "PS384", 1, 1, "OK"),
        ("billing", "SignBatch", "k", 4, "RS256", 3, 3, "OK"),
        ("billing", "SignStream", "k", 4, "RS256", 2, 2, "OK"),
        ("billing", "Sign", '"\n' + "x" * 254, None, "RS256", 1, 0, "PERMISSION_DENIED"),
    ]
    digests = [
        hashlib.sha384(b"hello").digest(),
        *(b"".join(map(digest_of, range(n))) for n in (3, 2)),
    ]
    assert [line["digests_sha256"] for line in lines] == [
        *(hashlib.sha256(each).hexdigest() for each in digests),
        None,
    ]


def test_repeated_refusals_are_summarised_however_the_caller_reconnects():
    daemon = serve('audit_log = "audit"')
    for _ in range(50):
        client = stub(daemon)
        for call in [client.SignBatch.future(batch(2, "missing")) for _ in range(40)]:
            assert call.code() == Code.NOT_FOUND
        client.Sign(one())
    daemon.stop()
    lines = json_lines("audit")
    refusals = [line for line in lines if line["outcome"] == "NOT_FOUND"]
    assert len(lines) - len(refusals) == 50 and len(refusals) < 50
    assert sum(line.get("repeats", 1) for line in refusals) == 2000
    assert sum(line["count"] for line in refusals) == 4000


def test_a_refused_request_for_a_public_key_has_its_line():
    daemon = serve_three_callers('audit_log = "audit"')
    for caller, key in [("polite", "missing"), ("stranger", "k")]:
        refusal(stub(daemon, caller).GetPublicKey, pb.GetPublicKeyRequest(key=key))
    stub(daemon, "polite").GetPublicKey(pb.GetPublicKeyRequest(key="k"))
    fields = ("caller", "method", "key", "outcome")
    assert [tuple(line[field] for field in fields) for line in json_lines("audit")] == [
        ("polite", "GetPublicKey", "missing", "NOT_FOUND"),
        ("stranger", "GetPublicKey", "", "PERMISSION_DENIED"),
    ]


def test_no_signature_leaves_while_the_audit_log_is_a_full_pipe():
    os.mkfifo("audit")
    with open(os.open("audit", os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as pipe:
        daemon = serve('audit_log = "audit"', "--threads", 1)
        while pipe.write(bytes(4096)):
            pass
        calls = [stub(daemon).Sign.future(one()) for _ in range(5)]
        assert {call.code() for call in calls} == {Code.UNAVAILABLE}
        assert daemon.metric("rnsign_batch_size_sum") > 0
        assert daemon.metric("rnsign_signatures_total", outcome="ok") == 0


def test_a_pipe_with_room_only_for_the_gaps_line_is_not_taken_to_work_again():
    os.mkfifo("audit")
    with open(os.open("audit", os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as pipe:
        daemon = serve('audit_log = "audit"', "--threads", 1)
        while pipe.write(bytes(4000)):
            pass
        assert stub(daemon).Sign.future(one()).code() == Code.UNAVAILABLE
        until(lambda: daemon.metric("rnsign_serving") == 0)
        assert "log works again" not in daemon.log
        pipe.read(1 << 20)
        daemon.expect("log works again")


def test_the_audit_log_survives_rotation():
    put("audit", '{"cut sho')
    client = stub(serve('audit_log = "audit"'))
    client.SignBatch(batch(1))
    os.rename("audit", "audit.1")
    client.SignBatch(batch(2))
    assert json.loads(Path("audit.1").read_text().splitlines()[1])["count"] == 1
    assert [line["count"] for line in json_lines("audit")] == [2]
    os.truncate("audit", 0)
    client.SignBatch(batch(3))
    assert [line["count"] for line in json_lines("audit")] == [3]


def test_nothing_is_signed_while_the_audit_log_cannot_be_written():
    put("audit", '{"earlier": 0}\n' * 10_000)
    daemon = serve('audit_log = "audit"')
    client, size = stub(daemon), os.path.getsize("audit")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size + 20, resource.RLIM_INFINITY))
    for _ in range(3):
        error = refusal(client.Sign, one())
        assert error.code() == Code.UNAVAILABLE and "audit log" in error.details()
    until(lambda: health(daemon.address) == "NOT_SERVING")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    until(lambda: health(daemon.address) == "SERVING")
    client.Sign(one())
    gap, signed = json_lines("audit")[10_000:]
    assert gap["gap"] == 3 and signed["outcome"] == "OK"


@needs_promtool
def test_the_alert_rules_pass_their_own_tests():
    run("promtool", "check", "rules", "--lint-fatal", MONITORING / "alerts.yml")
    run("promtool", "test", "rules", ROOT / "tests/system/alerts_test.yml")
    tested = (ROOT / "tests/system/alerts_test.yml").read_text()
    assert all(
        name in tested
        for name in re.findall(r"alert: (\w+)", (MONITORING / "alerts.yml").read_text())
    )


def test_prometheus_answers_every_query_of_the_dashboard():
    Authority().issue("server")
    daemon, address = serve(SERVER_TLS), free_address()
    target = daemon.expect(r"metrics at http://([^/]+)")[1]
    job = {"job_name": "rnsign", "static_configs": [{"targets": [target]}]}
    timing = {"scrape_interval": "200ms", "evaluation_interval": "200ms"}
    put(
        "prometheus.yml",
        yaml.dump(
            {
                "global": timing,
                "rule_files": [str(MONITORING / "alerts.yml")],
                "scrape_configs": [job],
            }
        ),
    )
    start("prometheus", f"--web.listen-address={address}", stderr=subprocess.DEVNULL)
    client = stub(daemon, "")

    def answer(query):
        client.SignBatch(batch(3))
        refusal(client.SignBatch, batch(3, "missing"))
        with contextlib.suppress(OSError):
            reply = fetch(f"http://{address}/api/v1/query?query={urllib.parse.quote(query)}")
            return json.loads(reply)["data"]["result"]

    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    for panel in dashboard["panels"]:
        for each in panel["targets"]:
            query = each["expr"].replace("$__rate_interval", "1m").replace("$instance", ".*")
            until(lambda query=query: answer(query), pause=0.1)
    for name in set(re.findall(r"\brnsign_\w+", (MONITORING / "alerts.yml").read_text())):
        assert answer(name), name
    put("keys/k.pem", "broken")
    daemon.reload()
    until(lambda: answer('ALERTS{alertname="RnsignReloadFailed"}'), pause=0.1)
