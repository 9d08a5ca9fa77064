"""HTTP/2 by hand, for clients that gRPC's own would not be."""

import select
import socket
import ssl
import struct

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RESET, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
END_STREAM = ACK = 1
END_HEADERS, INITIAL_WINDOW, CANCEL = 4, 4, 8
SIGN_BATCH, SIGN_STREAM = "/rnsign.v1.Signer/SignBatch", "/rnsign.v1.Signer/SignStream"
HEALTH = "/grpc.health.v1.Health/Check"


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


def header(name, value, indexed=False):
    """Name and value are shorter than 127 bytes."""
    return bytes([0x40 * indexed, len(name), *name.encode(), len(value), *value.encode()])


def framed(message):
    return struct.pack(">BI", 0, len(message)) + message


def connect(address, caller=None, source=None):
    """`caller` names a certificate, and `source` is the loopback address to call from."""
    host, port = address.rsplit(":", 1)
    plain = socket.create_connection((host, int(port)), 60, source and (source, 0))
    if caller is None:
        return plain
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations("ca.crt")
    context.load_cert_chain(f"{caller}.crt", f"{caller}.key")
    context.set_alpn_protocols(["h2"])
    return context.wrap_socket(plain, server_hostname=host)


class Connection:
    """It keeps to the server's windows. Once the server has hung up, its methods raise OSError."""

    def __init__(self, address, caller=None, source=None, window=65535):
        self.socket = connect(address, caller, source)
        self.initial_window = self.window = 65535
        self.credit = {}  # Of each open stream, on top of the initial window.
        self.trailers = {}
        self._input, self._next, self._is_greeted = b"", 1, False
        self.socket.sendall(PREFACE + frame(SETTINGS, 0, 0, struct.pack(">HI", 4, window)))
        while not self._is_greeted:
            self.receive(60)

    def open(self, path, count=1, metadata=b""):
        fields = {
            ":method": "POST",
            ":scheme": "http",
            ":path": path,
            ":authority": "localhost",
            "content-type": "application/grpc",
            "te": "trailers",
        }
        streams = range(self._next, self._next + 2 * count, 2)
        self._next += 2 * count
        self.credit.update(dict.fromkeys(streams, 0))
        # As clients do, it spells the fields out once, and then gives their places in the table.
        first = b"".join(header(*field, indexed=True) for field in fields.items())
        later = bytes(range(0x80 + 61 + len(fields), 0x80 + 61, -1))
        self.socket.sendall(
            b"".join(
                frame(
                    HEADERS, END_HEADERS, each, (later if each > streams[0] else first) + metadata
                )
                for each in streams
            )
        )
        return streams

    def reset(self, stream):
        self.socket.sendall(frame(RESET, 0, stream, struct.pack(">I", CANCEL)))

    def send(self, stream, data, end=False):
        """Sends one frame of what the windows allow, and gives its length."""
        count = min(len(data), 16384, self.window, self.initial_window + self.credit[stream])
        if count > 0:
            self.window -= count
            self.credit[stream] -= count
            flags = END_STREAM * (end and count == len(data))
            self.socket.sendall(frame(DATA, flags, stream, bytes(data[:count])))
        return count

    def interleave(self, streams, data, end, patience=60):
        """Sends the same on each stream, a frame of each in turn, as Go's client does."""
        left = dict.fromkeys(streams, memoryview(data))
        while left := {each: rest for each, rest in left.items() if rest and each in self.credit}:
            sent = 0
            for stream, rest in left.items():
                count = self.send(stream, rest, end) if stream in self.credit else 0
                left[stream], sent = rest[count:], sent + count
                if self.window == 0:
                    self.receive(patience)
            if not self.receive(0 if sent else patience) and not sent:
                return

    def receive(self, patience):
        """False if nothing came."""
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        if not poller.poll(1000 * patience):
            return False
        if not (more := self.socket.recv(1 << 20)):
            raise ConnectionError("the server hung up")
        data, at = self._input + more, 0
        while len(data) >= (end := at + 9 + int.from_bytes(data[at : at + 3])):
            self._take(*struct.unpack_from(">BBI", data, at + 3), data[at + 9 : end])
            at = end
        self._input = data[at:]
        return True

    def _take(self, kind, flags, stream, payload):
        if kind == SETTINGS and not flags:
            settings = dict(struct.iter_unpack(">HI", payload))
            self.initial_window = settings.get(INITIAL_WINDOW, self.initial_window)
            self._is_greeted = True
            self.socket.sendall(frame(SETTINGS, ACK, 0))
        elif kind == PING and not flags:
            self.socket.sendall(frame(PING, ACK, 0, payload))
        elif kind == WINDOW_UPDATE and stream == 0:
            self.window += int.from_bytes(payload)
        elif kind == WINDOW_UPDATE and stream in self.credit:
            self.credit[stream] += int.from_bytes(payload)
        elif kind == RESET or (kind == HEADERS and flags & END_STREAM):
            self.credit.pop(stream, None)
            self.trailers.setdefault(stream, payload)
