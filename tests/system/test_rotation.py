"""rnsign rotate, retire and keys, on key folders and under a running server."""

import fcntl
import json
import os
import shutil
import struct
import time
from pathlib import Path

import pytest
import signer_pb2 as pb
from cryptography.hazmat.primitives import serialization
from folders import details, put_dates, retire, rotate, seconds, snapshot, states
from programs import DATA, ROOT, Daemon, put, run
from service import (
    FIRST,
    SECOND,
    THIRD,
    Code,
    configure,
    one,
    refusal,
    serve,
    stub,
    verifier,
)

from pki import certificates, key_pem, load_key

PAST, FUTURE = "2020-01-01T00:00:00Z", "2150-01-01T00:00:00Z"


def public_key_in(path):
    return serialization.load_pem_public_key(Path(path).read_bytes())


@pytest.mark.parametrize("first", ["keys/k.pem", "keys/k/1.pem"])
def test_a_key_is_rotated_and_retired_under_a_server(first):
    put(first, FIRST)
    daemon = serve(keys={})
    signer, remote = stub(daemon), ("--server", daemon.address)
    rotate("--activate-in", "2s")
    daemon.reload()
    start = seconds(details(*remote)[2]["active_from"])
    assert len(json.loads(signer.GetPublicKey(pb.GetPublicKeyRequest(key="k")).jwks)["keys"]) == 2

    while True:
        before, reply, after = time.time(), signer.Sign(one()), time.time()
        if reply.key_version == 2:
            break
        assert before < start
        time.sleep(0.02)
    assert after >= start
    verifier("keys/k/2.pem")(reply.signature)
    daemon.expect("version 2 is now active")
    assert states(*remote) == {1: "superseded", 2: "active"}
    verifier(FIRST)(signer.Sign(one(key_version=1)).signature)

    retire(1)
    assert "version 1 is retired" in daemon.reload()
    assert public_key_in(first) == load_key(FIRST).public_key()
    error = refusal(signer.Sign, one(key_version=1))
    assert error.code() == Code.FAILED_PRECONDITION and "retired" in error.details()
    old = signer.GetPublicKey(pb.GetPublicKeyRequest(key="k", key_version=1))
    assert old.state == pb.VERSION_STATE_RETIRED and old.pem == Path(first).read_text()
    assert json.loads(old.jwk) in json.loads(old.jwks)["keys"]
    assert details(*remote) == details()

    put("message", "hello")
    put("message.sig", run("openssl", "dgst", "-sha256", "-sign", FIRST, "message").stdout)
    run("rnsign", "verify", *remote, "--key", "k", "--key-version", 1, "message")


@pytest.mark.parametrize(
    ("flags", "delay"),
    [
        ((), 86400),
        *(
            (("--activate-in", f"90{u}"), 90 * s)
            for u, s in [("s", 1), ("m", 60), ("h", 3600), ("d", 86400)]
        ),
    ],
)
def test_the_delay_is_never_cut_short(flags, delay):
    put("keys/k.pem", FIRST)
    before = time.time()
    rotate(*flags)
    assert before + delay <= seconds(details()[2]["active_from"]) <= time.time() + delay + 1
    assert states() == {1: "active", 2: "pending"}


def test_the_table_shows_states_and_times():
    put("keys/k/1.pem", DATA / "keys/spki.pem")
    put("keys/k/2.pem", SECOND)
    put("keys/k/3.pem", THIRD)
    put_dates("keys/k/1.dates", created=PAST, retired="2021-06-01T02:00:00+02:00")
    put_dates("keys/k/2.dates", created=PAST, active_from=PAST)
    put_dates("keys/k/3.dates", created=PAST, active_from=FUTURE)
    rows = run("rnsign", "keys", "--keys", "keys").out.split("\n\n")[1].splitlines()[1:]
    assert [row.split() for row in rows] == [
        ["k", "1", "retired", "2048", PAST, "-", "2021-06-01T00:00:00Z"],
        ["k", "2", "active", "2048", PAST, PAST, "-"],
        ["k", "3", "pending", "3072", PAST, FUTURE, "-"],
    ]


@pytest.mark.parametrize(
    ("text", "delay", "warns"),
    [
        ("", "599s", True),
        ("", "10m", False),
        ("reload_seconds = 10", "10m", True),
        ("[keys.k]\njwks_max_age_seconds = 3600", "119m", True),
        ("[keys.k]\njwks_max_age_seconds = 1", "29s", True),
        ("[keys.k]\njwks_max_age_seconds = 1", "30s", False),
    ],
)
def test_an_activation_sooner_than_caches_allow_is_warned_of(text, delay, warns):
    done = run("rnsign", "rotate", "--config", configure(text), "k", "--activate-in", delay)
    assert ("verifiers that cache" in done.err) == warns == bool(done.err)


def test_a_new_version_is_like_the_last():
    put("keys/k.pem", DATA / "keys/three-primes.pem")
    bits = details()[1]["bits"]

    def shape(version):
        return run(
            "openssl", "pkey", "-in", f"keys/k/{version}.pem", "-text", "-noout", "-check"
        ).out

    rotate("--activate-in", "0")
    assert f"({bits} bit, 3 primes)" in shape(2)
    rotate("--activate-in", "0", "--bits", 2304)
    assert "(2304 bit, 2 primes)" in shape(3)
    assert states() == {1: "superseded", 2: "superseded", 3: "active"}


def test_an_encrypted_key_gets_an_encrypted_successor():
    put("keys/k.pem", key_pem(load_key(FIRST), b"sesame"))
    put("right", "sesame\n")
    put("wrong", "barley\n")
    before = snapshot()
    assert "passphrase" in rotate(status=1).err
    assert "passphrase" in rotate("--passphrase-file", "wrong", status=1).err
    assert snapshot() == before
    rotate("--passphrase-file", "right", "--activate-in", "0s")
    assert serialization.load_pem_private_key(Path("keys/k/2.pem").read_bytes(), b"sesame")
    retire(1, "--passphrase-command", "cat right")
    assert public_key_in("keys/k.pem") == load_key(FIRST).public_key()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
@pytest.mark.parametrize(("old", "new"), [(0o400, 0o600), (0o640, 0o640), (0o644, 0o600)])
def test_what_root_writes_belongs_to_the_server(old, new):
    put("keys/k.pem", FIRST).chmod(old)
    for path in ("keys", "keys/k.pem"):
        os.chown(path, 1234, 5678)
    done = rotate("--activate-in", "0s")
    retire(1)
    for path in Path("keys").rglob("*"):
        assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)
    modes = {path.name: path.stat().st_mode & 0o777 for path in Path("keys").rglob("*.*")}
    assert modes == dict.fromkeys(["k.pem", "k.dates", "2.dates"], old | 0o200) | {"2.pem": new}
    assert ("only its owner can read" in done.err) == (old == 0o644)


def test_an_access_control_list_is_carried_over():
    owner, user, group, mask, others = (1, 6, 0), (2, 4, 1234), (4, 0, 0), (16, 4, 0), (32, 0, 0)
    entries = b"".join(struct.pack("<HHI", *each) for each in (owner, user, group, mask, others))
    name = "system.posix_acl_access"
    try:
        os.setxattr(put("keys/k.pem", FIRST), name, struct.pack("<I", 2) + entries)
    except OSError:
        pytest.skip("this file system has no access control lists")
    rotate()
    for file in ("keys/k/2.pem", "keys/k/2.dates"):
        assert os.getxattr(file, name) == os.getxattr("keys/k.pem", name)


def test_a_passphrase_that_opens_no_version_must_open_the_other_keys():
    put("keys/k.pem", FIRST)
    put("keys/other.pem", key_pem(load_key(SECOND), b"sesame"))
    before = snapshot()
    assert (
        "does not load with that passphrase"
        in rotate("--passphrase-command", "echo sesam", status=1).err
    )
    assert snapshot() == before
    assert "new version is encrypted" in rotate("--passphrase-command", "echo sesame").err


def test_notes_beside_a_key_stay_notes():
    put("keys/k.pem", FIRST)
    put("keys/k.txt", DATA / "keys/spki.pem")
    put("keys/k/2.txt", "owner: billing")
    rotate("--activate-in", "0s")
    retire(1)
    assert states() == {1: "retired", 2: "active"}


@pytest.mark.parametrize(("link", "target"), [("k/3.pem", "1.pem"), ("alias.pem", ".between")])
def test_a_key_that_is_linked_to_is_not_retired(link, target):
    put("keys/k/1.pem", FIRST)
    put("keys/k/2.pem", SECOND)
    Path("keys/.between").symlink_to("k/1.pem")
    Path("keys", link).symlink_to(target)
    before = snapshot()
    assert f"'keys/{link}' is a link to" in retire(1, status=1).err
    assert snapshot() == before


def test_a_certificate_in_the_key_file_is_kept():
    put("keys/k/1.pem", DATA / "keys/cert-then-key.pem")
    put("keys/k/2.pem", SECOND)
    before = certificates("keys/k/1.pem")
    retire(1)
    assert certificates("keys/k/1.pem") == before and states()[1] == "retired"
    assert "PRIVATE" not in Path("keys/k/1.pem").read_text()
    Path("keys/k/1.pem").unlink()
    assert (
        "would mark the new key as retired" in run("rnsign", "keygen", "keys/k/1.pem", status=1).err
    )


@pytest.mark.parametrize(
    "name",
    ["pkcs8.der", "rsa-pss-oid.pem", "jwk-full.json", "escaped-newlines.txt", "bundle.p12"],
)
def test_a_key_in_any_format_retires_to_the_same_jwk(name):
    file = put(f"keys/k/1{Path(name).suffix}", DATA / "keys" / name)
    put("keys/k/2.pem", SECOND)
    put("secret", "example-passphrase\n")
    daemon = serve('passphrase_file = "secret"\n[keys.k]\nkeep_kid = true', keys={})
    ask = pb.GetPublicKeyRequest(key="k", key_version=1)
    before = stub(daemon).GetPublicKey(ask)
    retire(1, "--config", "rnsignd.toml")
    assert "reloaded" in daemon.reload()
    after = stub(daemon).GetPublicKey(ask)
    assert (after.pem, after.jwks, after.state) == (
        before.pem,
        before.jwks,
        pb.VERSION_STATE_RETIRED,
    )
    assert "public key" in run("rnsign", "sign", "--key", file, "-", status=1).err


def test_a_kept_kid_outlives_its_private_key():
    jwk = json.loads((DATA / "keys/jwk-full.json").read_text()) | {"kid": 'old "one"'}
    put("keys/k.json", json.dumps(jwk))
    configure("[keys.k]\nkeep_kid = true", keys={})
    rotate("--activate-in", "0s")
    retire(1)
    assert details("--config", "rnsignd.toml")[1]["kid"] == 'old "one"'
    assert not json.loads(Path("keys/k.json").read_text()).keys() & {"d", "p", "q"}


def test_retiring_a_pending_version_calls_the_rotation_off():
    put("keys/k.pem", FIRST)
    rotate()
    assert "version 2 is still pending" in rotate("--activate-in", "2d").err
    retire(3)
    retire(2)
    before = snapshot()
    retire(2)
    assert snapshot() == before
    rotate()
    assert states() == {1: "active", 2: "retired", 3: "retired", 4: "pending"}


def test_the_configured_version_wins_and_is_not_retired():
    config = ("--config", configure("[keys.k]\nactive_version = 1"))
    assert "active_version = 1" in rotate(*config, "--activate-in", "0s").err
    daemon = Daemon(*config)
    assert stub(daemon).Sign(one()).key_version == 1
    assert "version 2 does not become active" in daemon.log
    assert "active_version names it" in retire(1, *config, status=1).err
    retire(1)
    assert "version 1 is retired; remove the setting" in daemon.reload()


def test_other_copies_of_a_retired_key_are_pointed_out():
    put("vault/k.pem", FIRST)
    put("keys/k/2.pem", SECOND)
    Path("keys/k/1.pem").symlink_to("../../vault/k.pem")
    assert "vault/k.pem" in retire(1).err
    assert Path("vault/k.pem").read_bytes() == FIRST.read_bytes()


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (("rotate", "nobody"), 1, "there is no key 'nobody'"),
        (("rotate", "../keys/k"), 1, "there is no key"),
        (("rotate", ""), 1, "there is no key"),
        (("rotate", "k", "--bits", 1024), 1, "too weak"),
        (("rotate", "k", "--bits", 2049), 1, "multiple of 8"),
        (("rotate", "k", "--primes", 4), 1, "from 2 to 3 primes"),
        *(
            (("rotate", "k", f"--activate-in={text}"), 2, "s, m, h or d")
            for text in ("24", "-1h", "1.5h", "1w", "h", "1h30m", " 1h", "1H")
        ),
        (("rotate", "k", "--activate-in", "3651d"), 2, "limit"),
        (("rotate", "k", "--activate-in", "9" * 30 + "s"), 2, "limit"),
        (("rotate", "k", "--config", "typo.toml"), 1, "unknown setting 'active_versoin'"),
        (("retire", "k", 1), 1, "is the active version"),
        (("retire", "k", 2), 1, "has no version 2"),
        (("retire", "k", 0), 2, "VERSION"),
        (("retire", "k", "latest"), 2, "VERSION"),
        (("retire", "k"), 2, "VERSION"),
    ],
)
def test_bad_input_changes_nothing(words, status, cause):
    put("keys/k.pem", FIRST)
    put("typo.toml", "[keys.k]\nactive_versoin = 1\n")
    before = snapshot()
    assert cause in run("rnsign", *words, "--keys", "keys", status=status).err
    assert snapshot() == before


def test_what_would_keep_the_server_from_reloading_is_reported():
    config = ("--config", configure(keys={"k": FIRST, "other/1": SECOND}))
    put("keys/other/1.crt", DATA / "ca/root.crt")
    assert "may refuse to reload" in rotate(*config).err
    put("keys/other/2.pem", "not a key")
    before = snapshot()
    assert "other/2.pem" in rotate(*config, status=1).err
    assert "other/2.pem" in retire(2, *config, status=1).err
    assert snapshot() == before


def test_a_version_that_is_active_out_of_turn_is_warned_of():
    daemon = serve(keys={"k/1": FIRST, "k/2": SECOND})
    Path("keys/k/2.pem").unlink()
    assert "has gone back from version 2 to 1" in daemon.reload()
    rotate()
    Path("keys/k/1.pem").unlink()
    log = daemon.reload()
    assert "version 2 signs before its time" in log and "pending" not in log
    assert 'last_signed_timestamp_seconds{key="k",version="1"}' not in daemon.metrics()


def test_two_commands_do_not_change_a_folder_at_once():
    put("keys/k.pem", FIRST)
    folder = os.open("keys", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    assert "in use" in rotate(status=1).err
    os.close(folder)
    rotate()


@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        ("", "not valid JSON"),
        ("[]", "not a JSON object"),
        ('{"activ_from": "2150-01-01T00:00:00Z"}', "'activ_from' is not"),
        ('{"active_from": "2150-01-01T00:00:00"}', "with its zone"),
        ('{"active_from": 5680281600}', "with its zone"),
        ('{"active_from": "infinite-future"}', "the year"),
        ('{"retired": "2020-01-01T00:00:00Z"}', "every version of key 'k' is retired"),
    ],
)
def test_dates_that_cannot_be_used_stop_the_load(dates, cause):
    put("keys/k.pem", FIRST)
    put("keys/k.dates", dates)
    assert cause in run("rnsignd", "--keys", "keys", "--check-config", status=1).err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_dates_may_be_edited_on_windows(encoding):
    put("keys/k/1.pem", FIRST)
    put("keys/k/2.pem", SECOND)
    put("keys/k/2.dates", f'{{\r\n"active_from": "{FUTURE}"\r\n}}\r\n'.encode(encoding))
    assert states() == {1: "active", 2: "pending"}


def test_a_public_key_is_an_old_version_and_never_the_newest():
    put("keys/k/1.pem", DATA / "keys/spki.pem")
    put("keys/k/2.pem", SECOND)
    assert states() == {1: "retired", 2: "active"}
    put("keys/k/3.pem", DATA / "keys/spki.pem")
    assert "3.pem': it holds a public key" in run("rnsign", "keys", "--keys", "keys", status=1).err


def test_a_folder_of_the_first_release_rotates():
    shutil.copytree(ROOT / "tests/released/56bd453/server", ".", dirs_exist_ok=True)
    before = snapshot()
    for name in ("sealed", "passes"):
        run("rnsign", "rotate", "--config", "rnsignd.toml", name, "--activate-in", "0s")
    assert before.items() <= snapshot().items()
    signer = stub(Daemon("--config", "rnsignd.toml"))
    assert [signer.Sign(one(name)).key_version for name in ("tokens", "sealed")] == [1, 2]


def test_keygen_makes_a_missing_folder_only_for_a_key():
    run("rnsign", "keygen", "--bits", 100, "keys/k/1.pem", status=1)
    assert not Path("keys").exists()
    run("rnsign", "keygen", "keys/k/1.pem")
    assert [Path(each).stat().st_mode & 0o777 for each in ("keys", "keys/k")] == [0o700, 0o700]
    error = run("rnsign", "keygen", "keys/k/1.pem/2.pem", status=1).err
    assert "cannot create the folder 'keys/k/1.pem'" in error


def test_metrics_show_when_a_version_has_fallen_out_of_use():
    daemon = serve(keys={"k/1": FIRST, "k/2": SECOND})
    last = "rnsign_version_last_signed_timestamp_seconds"
    assert f'{last}{{key="k",version="1"}} 0' in daemon.metrics()
    began = time.time()
    stub(daemon).Sign(one())
    assert daemon.metric(last, version=1) == 0
    assert int(began) <= daemon.metric(last, version=2) <= time.time()
    rotate()
    retire(1)
    assert "version 3, 2048 bits, pending until" in daemon.reload()
    for version, state in enumerate(["retired", "active", "pending"], 1):
        assert daemon.metric("rnsign_version_state", version=version) == 1
        assert daemon.metric("rnsign_version_state", version=version, state=state) == 1
    start = daemon.metric("rnsign_version_active_from_timestamp_seconds", version=3)
    assert start == seconds(details()[3]["active_from"])
