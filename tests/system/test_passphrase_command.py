"""A program prints the passphrase of the keys."""

import json
import signal
import time
from pathlib import Path

import pytest
from programs import put, run, until
from service import FIRST, SECOND, configure, one, serve, stub, verifier

from pki import key_pem, load_key

SECRET = "open $esame; *"


def seal(path="keys/k.pem", key=FIRST):
    put(path, key_pem(load_key(key), SECRET.encode()))


def script(text):
    put("guard", f"#!/bin/sh\n{text}\n").chmod(0o700)


def setting(*words):
    return f"passphrase_command = {json.dumps(words)}\n"


def is_running(pid_file):
    stat = Path(f"/proc/{Path(pid_file).read_text().strip()}/stat")
    try:
        return ") Z " not in stat.read_text()
    except OSError:
        return False


def test_no_shell_reads_the_arguments():
    seal()
    verifier(FIRST)(stub(serve(setting("echo", SECRET), keys={})).Sign(one()).signature)
    flag = ("--passphrase-command", f"""printf "%s\\r\\nmore" '{SECRET}'""")
    verifier(FIRST)(run("rnsign", "sign", "--key", "keys/k.pem", *flag, "-", stdin=b"hello").stdout)


def test_it_runs_in_the_folder_of_the_configuration():
    seal()
    put("secret", SECRET)
    script("cat secret")
    config = configure(setting("./guard"), keys={}).resolve()
    Path("elsewhere").mkdir()
    run("rnsignd", "--config", config, "--check-config", cwd="elsewhere")
    run("rnsign", "rotate", "--config", config, "k", cwd="elsewhere")
    run("rnsign", "keygen", "--config", config, "new.pem", cwd="elsewhere")
    for file in ("keys/k/2.pem", "elsewhere/new.pem"):
        run("openssl", "pkey", "-in", file, "-passin", "file:secret")
        assert "ENCRYPTED" in Path(file).read_text()


def test_a_flag_replaces_the_other_source_of_the_file():
    seal()
    put("secret", SECRET)
    for text, flags in [
        (setting("false"), ("--passphrase-file", "secret")),
        ('passphrase_file = "missing"', ("--passphrase-command", "cat secret")),
    ]:
        run("rnsignd", "--config", configure(text, keys={}), "--check-config", *flags)
        run("rnsign", "keys", "--config", "rnsignd.toml", *flags)


def test_it_gets_no_input_and_the_usual_signals():
    seal()
    put("secret", SECRET)
    script("cat >input; grep ^Sig /proc/self/status >signals; ls /proc/self/fd >files; cat secret")
    ignoring = {"preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
    assert "reloaded" in serve(setting("./guard"), keys={}, **ignoring).reload()
    signals = dict(line.split() for line in Path("signals").read_text().splitlines())
    assert int(signals["SigBlk:"], 16) == int(signals["SigIgn:"], 16) & 0x7FFFFFFF == 0
    assert Path("input").read_text() == "" and Path("files").read_text().split() == list("0123")


def test_an_agent_that_it_leaves_running_is_not_waited_for():
    seal()
    put("secret", SECRET)
    script("cat secret; (timeout 60 sh -c 'until [ -e go ]; do sleep 0.1; done'; touch late) &")
    run("rnsign", "pubkey", "--key", "keys/k.pem", "--passphrase-command", "./guard")
    put("go", "")
    until(Path("late").exists)


def test_each_failure_leaves_the_old_keys_serving():
    seal()
    put("secret", SECRET)
    script("cat secret")
    daemon = serve(setting("./guard") + "passphrase_timeout_seconds = 1", keys={})
    seal("keys/k/2.pem", SECOND)
    for text, cause in [
        ("echo AccessDenied >&2; exit 3", "ended with status 3, after it said 'AccessDenied'"),
        ("cat secret; cat secret >&2; exit 1", "ended with status 1\n"),
        ('set -ex; test "$(cat secret)" = other', "ended with status 1\n"),
        ("kill -9 $$", "signal 9"),
        ("true", "printed no passphrase"),
        ("echo wrong", "passphrase"),
        ("printf 'a\\n\\377\\376'", "not UTF-8 text"),
        ("yes", "more than the limit"),
        ("yes >&2", "limit of 1 s"),
        ("cat secret; sleep 60 & echo $! >pid; wait", "limit of 1 s"),
        (None, "cannot start it: No such file"),
    ]:
        script(text) if text else Path("guard").unlink()
        log = daemon.reload()
        assert "nothing has changed" in log and cause in log
        assert stub(daemon).Sign(one()).key_version == 1
    until(lambda: not is_running("pid"))
    script("cat secret")
    daemon.reload()
    assert stub(daemon).Sign(one()).key_version == 2
    assert SECRET not in daemon.log


def test_it_runs_again_until_it_works_and_then_only_for_changed_files():
    seal()
    put("secret", SECRET)
    script("echo >>runs; cat secret")
    daemon = serve(setting("./guard") + "reload_seconds = 1", keys={})
    Path("secret").rename("away")
    seal("keys/k/2.pem", SECOND)
    daemon.expect("reload failed")
    Path("away").rename("secret")
    daemon.expect("version 2 is now active")
    runs = Path("runs").read_text()
    time.sleep(1.5)
    assert Path("runs").read_text() == runs


def test_it_does_not_outlive_a_server_that_is_stopped():
    seal()
    put("secret", SECRET)
    script("cat secret")
    daemon = serve(setting("./guard"), keys={})
    script("echo $$ >draft; mv draft pid; exec sleep 60")
    daemon.process.send_signal(signal.SIGHUP)
    until(Path("pid").exists)
    daemon.stop()
    until(lambda: not is_running("pid"), seconds=5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('passphrase_command = "cat secret"', "write a list"),
        ("passphrase_command = []", "write a list"),
        ('passphrase_command = ["cat", 1]', "write text"),
        (setting("cat") + 'passphrase_file = "secret"', "not both"),
        ("passphrase_timeout_seconds = 0", "from 1 to 600"),
    ],
)
def test_a_wrong_setting_is_refused(text, cause):
    assert cause in run("rnsignd", "--config", configure(text), "--check-config", status=1).err


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("cat a | base64", 2, "no shell"),
        ('cat --a="b c"', 2, "whole argument"),
        (" ", 2, "name a program"),
        ("false", 1, "status 1"),
    ],
)
def test_keygen_writes_nothing_without_a_passphrase(command, status, cause):
    done = run("rnsign", "keygen", "keys/k.pem", "--passphrase-command", command, status=status)
    assert cause in done.err and not Path("keys").exists()
