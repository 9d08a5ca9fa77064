"""Builds and starts Go programs."""

import fcntl
import functools
import os
import re
import subprocess
from pathlib import Path

from programs import BUILD, ROOT, run, start, until

CLIENT, TESTS = ROOT / "client/go", ROOT / "tests/system/go"
PROGRAMS = BUILD / "go"
# Go's build cache is shared only among builds with the same flags.
FLAGS = {"CGO_ENABLED": "0", "GOFLAGS": "-trimpath -buildvcs=false"}


def in_turn(*command, cwd, **variables):
    """Runs a command that compiles Go. Two suites at once would both compile all of gRPC."""
    PROGRAMS.mkdir(exist_ok=True)
    with (PROGRAMS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return run(*command, cwd=cwd, env=os.environ | FLAGS | variables)


@functools.cache
def build(folder, *, test=False):
    """Gives the program, or the tests, of the package in that folder."""
    verb = ("test", "-c", "-vet=off") if test else ("build",)
    in_turn("go", *verb, "-o", PROGRAMS / folder.name, cwd=folder)
    return PROGRAMS / folder.name


def manual(kind):
    """The code blocks of that kind in docs/go.md."""
    page = (ROOT / "docs/go.md").read_text()
    return re.findall(rf"^```{kind}\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)


def start_issuer(address, key, output, workers=4):
    """Writes tokens to the file `output`, one a line, until its `stdin` is closed.

    It then exits with 0. A call that fails ends it at once with 1, and is shown on standard error.
    """
    command = (build(TESTS / "tokens"), "issue", key, workers)
    with Path(output).open("wb") as tokens:
        environment = os.environ | {"RNSIGN_SERVER": address}
        return start(*command, stdin=subprocess.PIPE, stdout=tokens, env=environment)


class Verifier:
    """golang-jwt with keyfunc, which fetches a JWK Set now and then every `refresh_seconds`.

    An unknown `kid` makes it fetch nothing. It is for one thread at a time.
    """

    def __init__(self, url, refresh_seconds):
        command = (build(TESTS / "tokens"), "verify", url, f"{refresh_seconds}s")
        self._log = Path(f"go-verifier-{id(self)}.log")
        with self._log.open("wb") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = start(*command, **pipes, text=True)
        assert "fetched the JWK Set" in until(self._log.read_text), self._log.read_text()

    def verdict(self, token):
        """Gives "ok KID", or "rejected: WHY"."""
        print(token.strip(), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, self._log.read_text()
        return line.strip()
