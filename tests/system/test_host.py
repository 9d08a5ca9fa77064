"""What the programs take from the machine that they run on: locked memory, and OpenSSL's files."""

import os
import re
import shutil
from pathlib import Path

import pytest
from programs import DATA, SANITIZED, put, run
from service import FIRST, SERVER_TLS, Authority, configure, serve

UNLOCKED = "keys cannot be locked in memory"
needs_locks = pytest.mark.skipif(SANITIZED, reason="a sanitizer ignores mlock")
needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")


def limited(program, kibibytes):
    """A script that runs the program with that much lockable memory, even for root."""
    if run("prlimit", f"--memlock={kibibytes << 10}:", "true", status=None).returncode != 0:
        pytest.skip(f"this user may not lock {kibibytes} KiB")
    drop = "setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock" if os.geteuid() == 0 else ""
    script = f'#!/bin/sh\nexec prlimit --memlock={kibibytes << 10}: {drop} {program} "$@"'
    put(program, script).chmod(0o700)
    return Path(program).resolve()


@needs_locks
@pytest.mark.parametrize("kibibytes", [0, 64])
def test_a_command_warns_once_that_its_key_is_not_locked(kibibytes):
    rnsign = limited("rnsign", kibibytes)
    signed = run(rnsign, "sign", "--key", FIRST, "--lines", stdin=b"a\n" * 100)
    assert signed.err.count(UNLOCKED) == 1 and len(signed.out.splitlines()) == 100
    assert f"is {kibibytes} KiB" in signed.err and "ulimit -l" in signed.err
    assert run(rnsign, "pubkey", "--key", DATA / "keys/spki.pem").err == ""


@needs_locks
def test_the_usual_limit_brings_no_warning_on_a_machine_of_many_cores():
    flags = "--key", FIRST, "--lines", "--threads", 200
    assert run(limited("rnsign", 8192), "sign", *flags, stdin=b"a\n" * 2000).err == ""


@needs_locks
def test_a_server_warns_once_when_its_keys_outgrow_the_limit():
    daemon = serve("threads = 1", program=limited("rnsignd", 1536))
    assert UNLOCKED not in daemon.log
    configure("threads = 1", {f"k{n}": FIRST.read_bytes() for n in range(400)})
    assert "LimitMEMLOCK" in daemon.reload()
    daemon.reload()
    assert daemon.log.count(UNLOCKED) == 1


def files_touched(*command, status=0, **variables):
    # LeakSanitizer cannot work in a traced process.
    variables["LSAN_OPTIONS"] = "detect_leaks=0"
    kept = {name: value for name, value in os.environ.items() if "SSL_" not in name}
    trace = "strace", "-f", "-e", "trace=%file", "-o", "trace"
    run(*trace, *command, status=status, env=kept | variables)
    return set(re.findall(r'"(/[^"]*)"', Path("trace").read_text()))


@needs_strace
def test_no_program_looks_where_openssl_was_built():
    built_in = run("openssl", "version", "-d").out.split('"')[1]
    if ".toolchain" not in built_in:
        pytest.skip("the system's own OpenSSL keeps its configuration")
    Authority().issue("server")
    daemon, passphrase = serve(SERVER_TLS), put("passphrase", "example-passphrase")
    old_key = DATA / "keys/bundle-legacy-rc2.pfx"
    touched = (
        files_touched("rnsign", "pubkey", "--key", old_key, "--passphrase-file", passphrase)
        | files_touched("rnsign", "keys", "--server", daemon.address, "--tls-ca", "ca.crt")
        | files_touched("rnsign", "keys", "--server", daemon.address, "--tls", status=1)
        | files_touched("rnsignd", "--config", "rnsignd.toml", "--check-config")
        | files_touched("rnsign-bench", "time-openssl", 2048, 1, 0)
    )
    assert str(old_key) in touched
    assert not [path for path in touched if path.startswith(built_in)]


CONFIGURATION = """
openssl_conf = start
[start]
providers = providers
[providers]
default = active
extra = active
[active]
activate = 1
"""


@needs_strace
def test_the_environment_still_names_openssl_configuration_and_modules():
    configuration, modules = (
        str(put("openssl.cnf", CONFIGURATION).resolve()),
        Path.cwd() / "modules",
    )
    variables = {"OPENSSL_CONF": configuration, "OPENSSL_MODULES": str(modules)}
    touched = files_touched("rnsign", "pubkey", "--key", FIRST, status=None, **variables)
    assert {configuration, str(modules / "extra.so")} <= touched


@needs_strace
def test_modules_are_looked_for_beside_the_library():
    library = re.search(r"(libcrypto\S+) => (\S+)", run("ldd", shutil.which("rnsign")).out)
    if ".toolchain" not in library[2]:
        pytest.skip("the system's own OpenSSL keeps its folder of modules")
    moved = put(f"lib/{library[1]}", Path(library[2])).resolve()
    touched = files_touched(
        *("env", f"LD_PRELOAD={moved}", "rnsign", "pubkey", "--key", FIRST),
        status=None,
        OPENSSL_CONF=str(put("openssl.cnf", CONFIGURATION)),
        ASAN_OPTIONS="verify_asan_link_order=0",
    )
    assert [path for path in touched if "extra.so" in path] == [
        str(moved.parent / "ossl-modules/extra.so")
    ]


def test_the_environment_still_names_the_trusted_authorities():
    Authority().issue("server")
    command = "rnsign", "keys", "--server", serve(SERVER_TLS).address, "--tls"
    assert (
        "RS256"
        in run(*command, env=os.environ | {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": "ca.crt"}).out
    )
