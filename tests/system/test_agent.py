"""The flags of `rnsign agent`, and the keys that it offers under each."""

import os
import signal
from pathlib import Path

import pytest
from agent import Agent
from agent_wire import QUICK, REJECTED, Client, Key
from folders import retire
from programs import DATA, put, run, until
from service import (
    FIRST,
    MUTUAL_TLS,
    SECOND,
    THIRD,
    Authority,
    configure,
    json_lines,
    serve,
    tls_flags,
    verifier,
)

KEYS = {"a": FIRST, "b": SECOND, "c": THIRD}
VERSIONS = {"k/1": FIRST, "k/2": SECOND, "k/3": THIRD}
GRANT = f"""{MUTUAL_TLS}
[callers.host]
common_name = "host"
keys = ["a", "b"]
public_keys = ["c"]
"""


def assert_offers(agent, files):
    """Those labels and no others, each of which signs with the key in its file."""
    client = Client(agent.socket)
    keys = client.keys()
    assert sorted(keys) == sorted(files)
    for label, file in files.items():
        verifier(file)(client.sign(keys[label]))
    return keys


def failure(*flags, status=1, **options):
    error = run("rnsign", "agent", "--socket", "agent.sock", *flags, status=status, **options).err
    assert list(Path().glob("agent.sock*")) == []
    return error


def test_it_offers_what_its_certificate_is_granted():
    Authority().issue("server").issue("host").issue("stranger")
    server = "--server", serve(f'audit_log = "audit.jsonl"\n{GRANT}', *QUICK, keys=KEYS).address
    assert "grant" in failure(*server, *tls_flags("stranger"))
    assert "only to be read" in failure(*server, *tls_flags("host"), "--key", "c")
    assert "TLS" in failure(*server)
    agent = Agent(*server, *tls_flags("host"))
    assert "with 2 keys" in agent.log
    assert_offers(agent, {"a": FIRST, "b": SECOND})
    assert Client(agent.socket).outcome(Key(b"c", 1, b"")) == REJECTED
    signed = [(line["caller"], line["key"]) for line in json_lines("audit.jsonl") if line["signed"]]
    assert signed == [("host", "a"), ("host", "b")]
    agent.stop()


def test_keys_that_are_not_named_are_refused_to_any_client():
    daemon = serve('audit_log = "audit.jsonl"', *QUICK, keys=KEYS)
    left_out = Client(Agent("--server", daemon.address, socket="all.sock").socket).keys()["b"]
    agent = Agent("--server", daemon.address, "--key", "a", "--key", "c")
    assert_offers(agent, {"a": FIRST, "c": THIRD})
    names = (b"", b"*", b"A", b"a\0", b"a/../b", b"a,b")
    for key in (left_out, *(Key(name, 1, b"") for name in names)):
        assert Client(agent.socket).outcome(key) == REJECTED
    agent.expect("refused .* key 'b' .*--key")
    assert [line["key"] for line in json_lines("audit.jsonl")] == ["a", "c"]


def test_one_version_or_all_that_sign():
    configure(keys=VERSIONS)
    retire(1)
    server = "--server", serve("", *QUICK, keys={}).address
    everything = Agent(*server, "--all-versions", socket="all.sock")
    keys = assert_offers(everything, {"k": THIRD, "k/2": SECOND, "k/3": THIRD})
    assert_offers(Agent(*server, socket="active.sock"), {"k": THIRD})
    pinned = Agent(*server, "--key", "k", "--key-version", 2)
    assert_offers(pinned, {"k": SECOND})
    assert Client(pinned.socket).outcome(keys["k"]) == REJECTED
    pinned.stop()
    assert "version 1 is retired" in failure(*server, "--key", "k", "--key-version", 1)
    assert "version 4" in failure(*server, "--key", "k", "--key-version", 4)


def test_a_server_that_has_nothing_to_offer():
    server = "--server", serve('[keys.k]\npurpose = "blind"', *QUICK).address
    assert "no key to sign with" in failure(*server)
    assert "only blind signatures" in failure(*server, "--key", "k")
    assert "'typo'" in failure(*server, "--key", "typo")
    assert "unix:none" in failure("--server", "unix:none")


def test_the_environment_names_a_server_unless_keys_are_given():
    daemon = serve("", *QUICK, keys=KEYS)
    environment = os.environ | {"RNSIGN_SERVER": daemon.address}
    assert_offers(Agent(env=environment, socket="all.sock"), KEYS)
    assert_offers(Agent("--key", "b", env=environment, socket="one.sock"), {"b": SECOND})
    put("own/k.pem", FIRST)
    assert_offers(Agent("--keys", "own", env=environment), {"k": FIRST})


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("", "--server, --keys or --key"),
        ("--key a.pem --key b.pem", "--keys"),
        ("--keys keys --key a.pem", "excludes"),
        ("--keys keys --server unix:none", "excludes"),
        ("--config rnsignd.toml --server unix:none", "excludes"),
        ("--keys keys --key-version 1", "--server"),
        ("--server unix:none --key-version 1", "exactly one --key"),
        ("--server unix:none --key a --key b --key-version 1", "exactly one --key"),
        ("--server unix:none --key a --key-version 1 --all-versions", "excludes"),
    ],
)
def test_flags_that_do_not_go_together(flags, error):
    assert error in failure(*flags.split(), status=2)


def test_keys_that_cannot_be_read():
    Path("empty").mkdir()
    assert "none.pem" in failure("--key", "none.pem", *QUICK)
    assert "'none'" in failure("--keys", "none", *QUICK)
    assert "'empty'" in failure("--keys", "empty", *QUICK)
    assert "--allow-weak-keys" in failure("--key", DATA / "keys/rsa1024.pem", *QUICK)


def test_an_encrypted_key_file_is_offered_under_its_name_and_opened_again_at_a_reload():
    key = "--key", put("release.pem", DATA / "keys/encrypted-pkcs8.pem"), *QUICK
    assert "passphrase" in failure(*key)
    assert "passphrase" in failure(*key, "--passphrase-file", put("secret", "wrong"))
    agent = Agent(*key, "--passphrase-file", put("secret", "example-passphrase"))
    assert "reloaded" in agent.reload()
    assert_offers(agent, {"release": FIRST})
    agent.stop()
    assert "example-passphrase" not in agent.log


def test_a_configuration_gives_its_passphrase_and_settings_and_a_warning():
    put("secret", "example-passphrase")
    text = 'passphrase_file = "secret"\n[keys.k]\nactive_version = 1\n[keys.b]\npurpose = "blind"'
    keys = {"k/1": DATA / "keys/encrypted-pkcs8.pem", "k/2": SECOND, "b": THIRD}
    agent = Agent("--config", configure(text, keys), *QUICK)
    assert_offers(agent, {"k": FIRST})
    assert Client(agent.socket).outcome(Key(b"b", 1, b"")) == REJECTED
    assert "no grant, quota or audit log applies" in agent.log


def test_a_reload_changes_all_keys_or_none():
    configure(keys={"a": FIRST, "b": SECOND})
    agent = Agent("--keys", "keys", *QUICK)
    gone = assert_offers(agent, {"a": FIRST, "b": SECOND})["b"]
    Path("keys/b.pem").unlink()
    put("keys/c.pem", "no key")
    assert "reload failed" in agent.reload()
    assert_offers(agent, {"a": FIRST, "b": SECOND})
    put("keys/c.pem", THIRD)
    assert "reloaded" in agent.reload()
    client = Client(agent.socket)
    assert client.outcome(gone) == REJECTED
    until(lambda: client.keys().get("c"))
    assert_offers(agent, {"a": FIRST, "c": THIRD})
    agent.stop()


def test_sighup_does_not_end_an_agent_of_a_server():
    agent = Agent("--server", serve("", *QUICK).address)
    agent.process.send_signal(signal.SIGHUP)
    agent.expect("nothing to reload")
    assert_offers(agent, {"k": FIRST})
