"""Starts `rnsign agent`, and points the PKCS#11 module at it."""

import itertools
from pathlib import Path

from programs import BUILD, Daemon, start

MODULE = BUILD / "lib/librnsign-pkcs11.so"

_numbers = itertools.count()


class Agent(Daemon):
    """An agent with these flags. Its socket is in the test's folder, unless one is named."""

    def __init__(self, *flags, socket="agent.sock", **options):
        self.socket = Path(socket).absolute()
        self.environment = {"RNSIGN_AGENT": str(self.socket)}
        self._log = Path(f"agent-{next(_numbers)}.log").resolve()
        with self._log.open("wb") as log:
            command = ("rnsign", "agent", "--socket", self.socket, *flags)
            self.process = start(*command, stderr=log, **options)
        self.expect("listening on")
