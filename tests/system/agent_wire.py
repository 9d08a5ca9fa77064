"""Speaks the agent's protocol (client/pkcs11/protocol.h) without the module."""

import contextlib
import hashlib
import io
import socket
import threading
from collections import namedtuple
from pathlib import Path

from programs import HAS_ADX

# With an engine named, a program does not time them all at its start.
QUICK = ("--engine", "cpu-mulx") if HAS_ADX else ()

LIST, SIGN, REFUSAL = range(3)
DONE, REJECTED, UNAVAILABLE, FAILED = range(4)
RS256 = 1

Key = namedtuple("Key", "name version fingerprint")


def pack(*fields):
    """Each is a number, or a string of bytes."""
    return b"".join(
        field.to_bytes(4, "big") if isinstance(field, int) else pack(len(field)) + field
        for field in fields
    )


def read_number(stream):
    return int.from_bytes(stream.read(4), "big")


def read_string(stream):
    """It is empty at the end of the stream."""
    return stream.read(read_number(stream))


def request(kind, *fields, version=1):
    return pack(pack(version, kind, *fields))


def sign_request(key, message=b"hello"):
    return request(SIGN, *key, RS256, hashlib.sha256(message).digest())


def reply(outcome, answer=b""):
    return pack(pack(outcome) + answer)


class Client:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.settimeout(60)
        self._stream = self.socket.makefile("rb")

    def close(self):
        self._stream.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)
        return self

    def receive(self):
        """The outcome and the answer, or None if the agent has hung up."""
        with contextlib.suppress(ConnectionResetError):
            if body := read_string(self._stream):
                return int.from_bytes(body[:4], "big"), body[4:]
        return None

    def answer(self):
        outcome, answer = self.receive()
        assert outcome == DONE
        return answer

    def signature(self):
        """It follows a copy of its request."""
        answer = io.BytesIO(self.answer())
        for read in (read_string, read_number, read_string, read_number, read_string):
            read(answer)
        return read_string(answer)

    def sign(self, key, message=b"hello"):
        return self.send(sign_request(key, message)).signature()

    def outcome(self, key):
        return self.send(sign_request(key)).receive()[0]

    def keys(self):
        """The private keys, by label."""
        listing, keys = io.BytesIO(self.send(request(LIST, b"")).answer()), {}
        read_string(listing)
        while record := read_string(listing):
            fields = io.BytesIO(record)
            kind, label, _ = read_number(fields), read_string(fields), read_string(fields)
            if kind == 0:
                key = Key(read_string(fields), read_number(fields), read_string(fields))
                keys[label.decode()] = key
        return keys


class Mock:
    """Passes requests on to a real agent, and sends back what `spoil` makes of each reply."""

    def __init__(self, agent, name):
        self.socket, self._agent = Path(name).absolute(), agent
        self.spoil, self.hangs_up = bytes, False
        self._listener = socket.create_server(str(self.socket), family=socket.AF_UNIX)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                peer = self._listener.accept()[0]
                threading.Thread(target=self._serve, args=(peer,), daemon=True).start()

    def _serve(self, peer):
        with (
            contextlib.suppress(OSError),
            contextlib.closing(Client(self._agent.socket)) as real,
            peer,
            peer.makefile("rb") as stream,
        ):
            while body := read_string(stream):
                peer.sendall(self.spoil(reply(*real.send(pack(body)).receive())))
                if self.hangs_up:
                    break
