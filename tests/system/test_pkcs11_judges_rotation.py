"""An OpenSSH certificate authority goes on issuing through a rotation, by the manual's steps."""

from pathlib import Path

from agent import MODULE
from programs import put, run, until
from recipes import add_version, follow, need, serve_token
from service import LARGE

SSH = "An OpenSSH certificate authority"


def token_keys():
    """In OpenSSH's form, by label."""
    lines = run("ssh-keygen", "-D", MODULE).out.splitlines()
    return {label: key for _, key, label in map(str.split, lines)}


def issuer():
    return run("ssh-keygen", "-L", "-f", "id_ed25519-cert.pub").out.split("Signing CA: RSA ")[1]


def fingerprint(file):
    return run("ssh-keygen", "-l", "-f", file).out.split()[1]


def test_the_old_public_key_issues_until_the_new_one_takes_its_place(monkeypatch):
    daemon, _ = serve_token(monkeypatch, "--all-versions")
    need("ssh-keygen")
    run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", "id_ed25519")
    follow(SSH)
    old = put("old.pub", Path("ca.pub").read_text())

    add_version("ca", 2, LARGE)
    daemon.reload()
    pem = run("rnsign", "pubkey", "--server", daemon.address, "--key", "ca", "--key-version", 2)
    converted = run("ssh-keygen", "-i", "-m", "PKCS8", "-f", "/dev/stdin", stdin=pem.stdout).out
    until(lambda: token_keys()["ca"] == converted.split()[1], pause=0.1)
    assert {label for label in token_keys() if label.startswith("ca")} == {"ca", "ca/1"}

    run("ssh-keygen", "-s", old, "-D", MODULE, "-I", "alice", "id_ed25519.pub")
    assert issuer().startswith(fingerprint(old))
    follow(SSH)
    assert issuer().startswith(fingerprint(put("new.pub", converted)))
