"""A DNS server on loopback, which gives every name the same IPv4 addresses."""

import socket
import socketserver
import struct
import threading

HEADER = struct.Struct("!HHHHHH")  # The query's number, flags, and the lengths of four sections.
RECORD = struct.Struct("!HHHIH4s")  # Name, type, class, time to live, and the data with its length.
ANSWER_FLAGS, TYPE_A, CLASS_IN = 0x8580, 1, 1
NAME_OF_QUESTION = 0xC000 | HEADER.size


class NameServer(socketserver.UDPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.hosts = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def target(self, port):
        return f"dns://127.0.0.1:{self.server_address[1]}/signer.test:{port}"

    def finish_request(self, request, client_address):
        query, channel = request
        end_of_name = query.index(0, HEADER.size) + 1
        hosts = self.hosts if struct.unpack_from("!H", query, end_of_name)[0] == TYPE_A else []
        reply = [
            HEADER.pack(HEADER.unpack_from(query)[0], ANSWER_FLAGS, 1, len(hosts), 0, 0),
            query[HEADER.size : end_of_name + 4],
            *(
                RECORD.pack(NAME_OF_QUESTION, TYPE_A, CLASS_IN, 0, 4, socket.inet_aton(host))
                for host in hosts
            ),
        ]
        channel.sendto(b"".join(reply), client_address)
