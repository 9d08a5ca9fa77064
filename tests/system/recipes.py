"""The programs that judge the PKCS#11 module, a token for them, and the manual's recipes."""

import os
import re
import shutil
from datetime import timedelta
from pathlib import Path

import pytest
from agent import MODULE, Agent
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from programs import ROOT, put, run
from service import FIRST, SECOND, THIRD, serve

from pki import NOW, PEM, load_key, name_of

JUDGES = ROOT / ".toolchain/pkcs11/judges"
INSTALLED_MODULE = "/opt/rnsign/lib/librnsign-pkcs11.so"
KEYS = {"ca": SECOND, "release": FIRST, "web": THIRD}
MESSAGE = b"hello" * 5000  # More than the programs read at once.
QUICK = ("--engine", "cpu-portable")  # Timing every engine would take longer than a test.

_ISSUER_KEYS = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("root", "issuers")}
_USAGES = {
    "release": x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CODE_SIGNING]),
    "web": x509.SubjectAlternativeName([x509.DNSName("web.example.com")]),
}


def require(is_there, what):
    if not is_there:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{what} is not installed; see scripts/pkcs11-judges.sh")


def need(*programs):
    for program in programs:
        require(shutil.which(program), program)


def need_engine():
    need("openssl")
    require(run("openssl", "engine", "pkcs11", status=None).returncode == 0, "libp11's engine")


def need_provider():
    need("openssl")
    listed = run("openssl", "list", "-providers", "-provider", "pkcs11", status=None)
    require(listed.returncode == 0, "pkcs11-provider")


def certificate(name, key, issuer="issuers"):
    """In PEM. It is a CA's, unless the name is that of a key with another use."""
    period = NOW - timedelta(days=1), NOW + timedelta(days=365)
    serial = x509.random_serial_number()
    builder = x509.CertificateBuilder(
        name_of(issuer), name_of(name), key.public_key(), serial, *period
    )
    usage = _USAGES.get(name, x509.BasicConstraints(True, None))
    builder = builder.add_extension(usage, critical=name not in _USAGES)
    return builder.sign(_ISSUER_KEYS[issuer], hashes.SHA256()).public_bytes(PEM)


def add_version(name, version, key_file):
    """Puts a key and its chain in the key folder, and gives the key's own certificate."""
    own = certificate(name, load_key(key_file))
    put(f"keys/{name}/{version}.crt", own + Path("issuers.crt").read_bytes())
    put(f"keys/{name}/{version}.pem", key_file)
    return own


def serve_token(monkeypatch, *flags, **options):
    """Starts a server of `KEYS`, and its agent. Each NAME.crt leads by issuers.crt to root.crt."""
    for name, key in _ISSUER_KEYS.items():
        put(f"{name}.crt", certificate(name, key, "root"))
    for name, key_file in KEYS.items():
        put(f"{name}.crt", add_version(name, 1, key_file))
    put("release.tar", MESSAGE)
    daemon = serve("", *QUICK, keys={})
    agent = Agent("--server", daemon.address, *flags, **options)
    monkeypatch.setenv("RNSIGN_AGENT", str(agent.socket))
    monkeypatch.setenv("PATH", f"{JUDGES}:{os.environ['PATH']}")
    return daemon, agent


def block(heading, kind="sh", index=0):
    """A code block under that heading of the page, with this build's module in it."""
    page = (ROOT / "docs/pkcs11-recipes.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    blocks = re.findall(rf"^```{kind}\n(.*?)^```$", section, re.MULTILINE | re.DOTALL)
    return blocks[index].replace(INSTALLED_MODULE, str(MODULE))


def edited(text, changes):
    for old, new in changes.items():
        assert old in text, f"the recipe no longer has {old}"
        text = text.replace(old, str(new))
    return text


def follow(heading, changes=None, *, under=(), **options):
    """Runs a recipe, after those replacements in its text. `under` is a command to run it with."""
    script = block("Before you start") + edited(block(heading), changes or {})
    # In a session of its own, a program that wants a PIN finds no terminal to wait on.
    shell = (*under, "bash", "-euo", "pipefail", "-c", script)
    return run(*shell, start_new_session=True, **options)
