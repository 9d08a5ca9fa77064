"""Runs the programs on ptxrun's modelled GPUs, and has openssl judge what they sign."""

import base64
import json
import os
import re
from pathlib import Path

import pytest
from programs import BUILD, DATA, Daemon, put, run

PTXRUN = BUILD / "ptxrun"
ENGINES = ["gpu-jeljeli", "gpu-kawamura", "gpu-tensor"]
KEYS = {
    1024: DATA / "keys/rsa1024.pem",
    2048: DATA / "keys/pkcs1.pem",
    3072: DATA / "ca/rsa3072-intermediate.key",
    4096: DATA / "keys/rsa4096.pem",
}

needs_ptxrun = pytest.mark.skipif(
    not PTXRUN.exists(), reason="ptxrun needs nvcc, cuobjdump and RNSIGN_PTXRUN"
)


def environment(gpus="H100", **settings):
    """`trace="file"` gives PTXRUN_TRACE=file, and so on. The caller's own settings are dropped."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PTXRUN_")}
    settings["gpus"] = gpus
    return inherited | {f"PTXRUN_{name.upper()}": str(value) for name, value in settings.items()}


def read_trace(path="trace"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def reports(log):
    """What ptxrun found wrong."""
    return re.findall(r"^ptxrun: (?:error|warning): (.*)", log, re.MULTILINE)


def messages(count):
    return [b"message %d" % number for number in range(count)]


def sign_lines(lines, *flags, program=PTXRUN / "bin/rnsign", **options):
    return run(program, "sign", "--lines", *flags, stdin=b"\n".join(lines) + b"\n", **options)


def sign_in_process(engine, bits, lines, **options):
    flags = ("--verbose", "--allow-weak-keys", "--engine", engine, "--threads", 1)
    return sign_lines(lines, "--key", put("key.pem", KEYS[bits]), *flags, **options)


def verify_with_openssl(key, lines, output):
    """`output` has a base64 signature for each line."""
    for line, signature in zip(lines, output.splitlines(), strict=True):
        put("signature", base64.b64decode(signature))
        check = ("-sha256", "-prverify", key, "-signature", "signature")
        assert run("openssl", "dgst", *check, stdin=line).out == "Verified OK\n"


def made_by(engine, log):
    """How many signatures the log credits to a GPU engine."""
    return sum(map(int, re.findall(rf"{engine} on GPU \d+ made (\d+) signature", log)))


class ModelledDaemon(Daemon):
    """An rnsignd with one key, "k". Its start takes a while, as it tests and times its engines."""

    patience = 3600

    def __init__(self, key, *flags, **settings):
        put("keys/k.pem", key)
        self.key = key
        flags = ("--keys", "keys", "--allow-weak-keys", "--metrics-listen", "127.0.0.1:0", *flags)
        env = environment(trace="trace", **settings)
        super().__init__(*flags, program=PTXRUN / "bin/rnsignd", env=env)
        self._calls_at_start = len(read_trace())
        self.signer = ("--server", self.address, "--key", "k")

    def sign_and_verify(self, count, *flags):
        """Through the rnsign that is shipped."""
        lines = messages(count)
        done = sign_lines(lines, *self.signer, *flags, program="rnsign")
        verify_with_openssl(self.key, lines, done.out)

    def calls_while_serving(self):
        """The trace since it began to listen."""
        return read_trace()[self._calls_at_start :]

    def stop_cleanly(self):
        """Also fails after a report from ptxrun, or a signature that failed its check."""
        assert self.metric("rnsign_failed_checks_total") == 0, self.log
        self.stop()
        assert reports(self.log) == []
