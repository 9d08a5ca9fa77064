"""What tests of the clients share."""

import base64
import subprocess

from programs import start


def numbers(count):
    return (b"%d" % number for number in range(count))


class Coprocess:
    """An `rnsign` command that is given a line at a time."""

    def __init__(self, *arguments):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = start("rnsign", *arguments, **pipes)

    def ask(self, line):
        """The answer, which is empty if the command has ended."""
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()
        return self.process.stdout.readline()

    def sign(self, message):
        answer = self.ask(message)
        assert answer, self.end()
        return base64.b64decode(answer)

    def end(self):
        """Its exit status and its errors."""
        errors = self.process.communicate(timeout=60)[1]
        return self.process.returncode, errors.decode()
