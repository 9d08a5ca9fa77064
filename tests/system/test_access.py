"""TLS, the configuration file, grants and quotas."""

import base64
import queue
import re
import time
from pathlib import Path

import pytest
from programs import Daemon, put, run, until
from service import (
    FIRST,
    MUTUAL_TLS,
    SECOND,
    SERVER_TLS,
    Authority,
    Code,
    batch,
    configure,
    json_lines,
    one,
    pb,
    refusal,
    retry_hint,
    serve,
    stub,
    tls_flags,
    verifier,
    verify_numbers,
)

GRANTS = """
[keys.tokens]
algorithms = ["PS256", "RS256"]

[callers.billing]
uri = "spiffe://example.org/billing"
keys = ["tokens"]

[callers.web]
dns = ["Web.example.org"]
keys = ["web-*"]

[callers.operator]
common_name = "Operator 1"
keys = ["*"]
"""
KEYS = {"tokens": FIRST, "web-eu": SECOND, "root": SECOND}


@pytest.fixture
def ca():
    authority = Authority().issue("server", "localhost")
    authority.issue("billing", "spiffe://example.org/billing").issue("web", "web.EXAMPLE.org")
    return authority.issue("operator", common_name="Operator 1").issue(
        "stranger", "stranger.example.org"
    )


def test_tls_protects_the_connection(ca):
    daemon = serve(SERVER_TLS)
    verifier(FIRST)(stub(daemon, "").Sign(one()).signature)
    assert refusal(stub(daemon).Sign, one()).code() == Code.UNAVAILABLE
    sign = ("rnsign", "sign", "--server", daemon.address, "--key", "k", "-")
    verifier(FIRST)(run(*sign, "--tls-ca", "ca.crt", stdin=b"hello").stdout)
    run(*sign, "--tls-ca", "ca.crt", "--tls-server-name", "localhost")
    Authority("other")
    for flags in [
        (),
        ("--tls",),
        ("--tls-ca", "other.crt"),
        ("--tls-ca", "ca.crt", "--tls-server-name", "elsewhere"),
    ]:
        assert not run(*sign, *flags, status=1).stdout


def test_a_client_needs_a_valid_certificate_of_the_right_ca(ca):
    daemon = serve(MUTUAL_TLS + GRANTS, keys=KEYS)
    Authority("other").issue("forged", "spiffe://example.org/billing")
    ca.issue("expired", "spiffe://example.org/billing", days=-1)
    for caller in (None, "", "forged", "expired"):
        assert refusal(stub(daemon, caller).Sign, one("tokens")).code() == Code.UNAVAILABLE
    signed = run(
        "rnsign",
        "sign",
        "--server",
        daemon.address,
        *tls_flags("billing"),
        "--key",
        "tokens",
        "-",
        stdin=b"hello",
    )
    verifier(FIRST)(signed.stdout)


def test_callers_get_their_own_keys_and_learn_nothing_of_others(ca):
    daemon = serve(MUTUAL_TLS + GRANTS, keys=KEYS)
    granted = {"billing": ["tokens"], "web": ["web-eu"], "operator": sorted(KEYS), "stranger": []}
    for caller, names in granted.items():
        client = stub(daemon, caller)
        assert [key.name for key in client.ListKeys(pb.ListKeysRequest()).keys] == names
        for name in names:
            verifier(KEYS[name])(client.Sign(one(name)).signature)
        answers = set()
        for name in set() if caller == "operator" else {*KEYS, "missing"} - set(names):
            errors = [
                refusal(client.Sign, one(name)),
                refusal(client.Sign, one(name, "RS512", key_version=9)),
                refusal(client.SignBatch, batch(3, name)),
                refusal(client.BlindSign, pb.BlindSignRequest(key=name, blinded_messages=[b"x"])),
                refusal(client.GetPublicKey, pb.GetPublicKeyRequest(key=name)),
            ]
            if caller == "stranger":
                errors.append(refusal(list, client.SignStream(iter([]))))
            else:
                [reply] = client.SignStream(iter([batch(1, name)]))
                answers.add((reply.failure.code, reply.failure.message))
            answers |= {(error.code().value[0], error.details()) for error in errors}
        assert [code for code, _ in answers] == (
            [] if caller == "operator" else [Code.PERMISSION_DENIED.value[0]]
        )


def test_a_grant_may_read_public_keys_and_not_sign(ca):
    grants = '[callers.billing]\nuri = "spiffe://example.org/billing"\npublic_keys = ["web-*"]\n'
    grants += '[callers.web]\ndns = "web.example.org"\nkeys = ["web-*"]\npublic_keys = ["tokens"]\n'
    daemon = serve(MUTUAL_TLS + grants, keys=KEYS)
    reader, web = stub(daemon, "billing"), stub(daemon, "web")
    assert "PUBLIC KEY" in reader.GetPublicKey(pb.GetPublicKeyRequest(key="web-eu")).pem
    assert [key.name for key in reader.ListKeys(pb.ListKeysRequest()).keys] == ["web-eu"]
    assert [key.name for key in web.ListKeys(pb.ListKeysRequest()).keys] == ["tokens", "web-eu"]
    for call, request in [
        (reader.Sign, one("web-eu")),
        (reader.SignBatch, batch(2, "web-eu")),
        (reader.BlindSign, pb.BlindSignRequest(key="web-eu", blinded_messages=[b"1"])),
        (web.Sign, one("tokens")),
    ]:
        error = refusal(call, request)
        assert error.code() == Code.PERMISSION_DENIED and "only the public half" in error.details()
    [reply] = reader.SignStream(iter([batch(2, "web-eu")]))
    assert (reply.failure.code, reply.signatures) == (Code.PERMISSION_DENIED.value[0], [])
    unseen = refusal(reader.GetPublicKey, pb.GetPublicKeyRequest(key="tokens"))
    assert unseen.code() == Code.PERMISSION_DENIED


def test_metrics_count_by_grant_and_by_version(ca):
    daemon = serve(MUTUAL_TLS + GRANTS, keys=KEYS | {"tokens/2": SECOND})
    stub(daemon, "billing").SignBatch(batch(5, "tokens", key_version=1))
    stub(daemon, "billing").SignBatch(batch(3, "tokens"))
    stub(daemon, "operator").Sign(one("tokens"))
    stub(daemon, "operator").ListKeys(pb.ListKeysRequest())
    refusal(stub(daemon, "billing").Sign, one("tokens", key_version=77))
    refusal(stub(daemon, "stranger").Sign, one("tokens"))
    assert sorted(
        re.findall(r"(?m)^rnsign_(?:version_signatures|grant_calls)_total(.*)", daemon.metrics())
    ) == [
        '{grant="",outcome="permission_denied"} 1',
        '{grant="billing",key="tokens",version="1"} 5',
        '{grant="billing",key="tokens",version="2"} 3',
        '{grant="billing",outcome="not_found"} 1',
        '{grant="billing",outcome="ok"} 2',
        '{grant="operator",key="tokens",version="2"} 1',
        '{grant="operator",outcome="ok"} 2',
    ]


def test_a_name_counts_only_as_the_kind_that_was_granted(ca):
    daemon = serve(MUTUAL_TLS + GRANTS, keys=KEYS)
    ca.issue("poser", common_name="spiffe://example.org/billing").issue(
        "longer", "spiffe://example.org/billing2"
    )
    for caller in ("poser", "longer"):
        assert refusal(stub(daemon, caller).Sign, one("tokens")).code() == Code.PERMISSION_DENIED


def test_a_key_is_limited_to_its_algorithms(ca):
    client = stub(serve(MUTUAL_TLS + GRANTS, keys=KEYS), "billing")
    verifier(FIRST)(client.Sign(one("tokens", "PS256")).signature, algorithm="PS256")
    error = refusal(client.Sign, one("tokens", "RS512"))
    assert error.code() == Code.PERMISSION_DENIED and "PS256 and RS256" in error.details()


def test_a_grant_that_is_withdrawn_ends_on_open_streams_too(ca):
    daemon = serve(MUTUAL_TLS + GRANTS, keys=KEYS)
    requests = queue.Queue()
    replies = stub(daemon, "billing").SignStream(iter(requests.get, None))
    requests.put(batch(1, "tokens"))
    assert next(replies).signatures
    configure(MUTUAL_TLS + GRANTS.replace('["tokens"]', "[]"), KEYS)
    daemon.reload()
    requests.put(batch(1, "tokens"))
    assert next(replies).failure.code == Code.PERMISSION_DENIED.value[0]
    requests.put(None)
    configure(MUTUAL_TLS, KEYS)
    assert "needs a restart" in daemon.reload()
    assert refusal(stub(daemon, "stranger").Sign, one("root")).code() == Code.PERMISSION_DENIED


def test_certificates_are_renewed_without_a_restart(ca):
    daemon = serve(MUTUAL_TLS)
    old = stub(daemon, "billing")
    old.Sign(one())
    put("server.crt", Path("web.crt"))
    daemon.expect("keeping the old TLS certificates.*is not the key")
    stub(daemon, "billing").Sign(one())

    put("old-ca.crt", Path("ca.crt"))
    Authority().issue("server", "localhost", days=60).issue("new")
    until(
        lambda: (
            run(
                "rnsign", "keys", "--server", daemon.address, *tls_flags("new"), status=None
            ).returncode
            == 0
        )
    )
    assert daemon.metric("rnsign_tls_expiry_timestamp_seconds") > time.time() + 59 * 86400
    assert refusal(stub(daemon, "billing").Sign, one()).code() == Code.UNAVAILABLE
    old.Sign(one())


def test_a_client_ca_is_replaced_while_the_certificate_stays(ca):
    put("clients.crt", Path("ca.crt"))
    daemon = serve(SERVER_TLS + 'tls_client_ca = "clients.crt"')
    stub(daemon, "billing").Sign(one())
    Authority("other").issue("new")
    put("clients.crt", Path("other.crt"))
    daemon.expect("reloaded the TLS certificates")
    verifier(FIRST)(stub(daemon, "new").Sign(one()).signature)
    assert refusal(stub(daemon, "billing").Sign, one()).code() == Code.UNAVAILABLE


def test_a_quota_holds_one_caller_back_and_no_other(ca):
    daemon = serve(
        'audit_log = "audit"\n'
        + MUTUAL_TLS
        + GRANTS.replace('["tokens"]', '["tokens"]\nquota = 100'),
        keys=KEYS,
    )
    client = stub(daemon, "billing")
    assert refusal(client.SignBatch, batch(4000, "tokens", key_version=2)).code() == Code.NOT_FOUND
    client.SignBatch(
        batch(4000, "tokens")
    )  # The refused call cost nothing. This one leaves a debt.
    daemon.reload()
    error = refusal(stub(daemon, "billing").Sign, one("tokens"))
    assert error.code() == Code.RESOURCE_EXHAUSTED and 0 < retry_hint(error) <= 39_011
    [reply] = client.SignStream(iter([batch(1, "tokens")]))
    assert reply.failure.retry_after_ms > 0
    stub(daemon, "operator").SignBatch(batch(500, "tokens"))


def test_the_cli_keeps_to_its_quota(ca):
    daemon = serve(
        'audit_log = "audit"\n'
        + MUTUAL_TLS
        + GRANTS.replace('["tokens"]', '["tokens"]\nquota = 500'),
        keys=KEYS,
    )
    began, lines = time.monotonic(), b"".join(b"%d\n" % n for n in range(2000))
    done = run(
        "rnsign",
        "sign",
        "--server",
        daemon.address,
        *tls_flags("billing"),
        "--key",
        "tokens",
        "--lines",
        stdin=lines,
    )
    verify_numbers(FIRST, [base64.b64decode(line) for line in done.out.split()], 2000)
    largest = max(line["count"] for line in json_lines("audit"))
    assert 500 * (time.monotonic() - began) + max(500, largest) >= 2000


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lisen = 1", "line 3: unknown setting .lisen."),
        ("\nthreads = 0", "line 4: .threads."),
        ("[keys.k]\nactive_version = 4294967297", "line 4.*from 1 to 4294967295"),
        ('engine = "abacus"', "line 3.*cpu-portable"),
        ('listen = "nowhere"', "line 3.*HOST:PORT"),
        ("threads = ", "line 3"),
        ('[keys.k]\nalgorithm = "RS256"', "line 4: unknown setting .algorithm."),
        ('[keys.k]\nalgorithms = ["RS1"]', "line 4.*.RS1."),
        ("[keys.k]\nalgorithms = []", "line 4.*at least one"),
        ("[keys.k]\nactive_version = 2", "no version 2"),
        ("[keys.other]", ".other. is configured, but has no file"),
        ('[callers.a]\nkeys = ["k"]', "line 3.*needs a uri"),
        ('[callers.a]\ndns = "a"\nkeys = ["*k"]', "line 5.*only at the end"),
        (
            '[callers.a]\ndns = "a"\nkeys = []\n[callers.b]\ndns = "A"\nkeys = []',
            "line 7.*caller .a. already",
        ),
        ('[callers.a]\ndns = "a"\nkeys = ["k"]', "tls-client-ca"),
        ('tls_cert = "missing.crt"\ntls_key = "missing.key"', "missing.crt"),
        ('audit_log = "missing/audit"', "audit log"),
    ],
)
def test_a_wrong_configuration_is_refused_with_its_cause(text, cause):
    assert re.search(
        cause, run("rnsignd", "--config", configure(text), "--check-config", status=1).err
    )


def test_flags_override_the_file_and_its_paths_start_at_its_folder(ca):
    put("etc/keys/k.pem", FIRST)
    text = """
        key_folder = "keys"
        listen = "unix:unused"
        metrics_listen = "127.0.0.1:0"
        max_queue = 5
    """
    put("etc/rnsignd.toml", text.replace("\n", "\r\n").encode("utf-16"))
    assert Daemon("--config", "etc/rnsignd.toml").metric("rnsign_queue_limit") == 5
    assert (
        Daemon("--config", "etc/rnsignd.toml", "--max-queue", 7).metric("rnsign_queue_limit") == 7
    )


def test_listening_beyond_loopback_needs_grants_or_a_flag(ca):
    def check(text, *flags, status):
        return run(
            "rnsignd",
            "--config",
            configure(text, KEYS),
            "--listen",
            "0.0.0.0:1",
            "--check-config",
            *flags,
            status=status,
        )

    for text in ("", SERVER_TLS, MUTUAL_TLS):
        assert "--insecure" in check(text, status=1).err
        check(text, "--insecure", status=0)
    assert "valid" in check(MUTUAL_TLS + GRANTS, status=0).out
