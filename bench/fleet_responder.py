"""Times `openssl ocsp` as a responder.

It listens on every interface and cannot be told otherwise. So it and its client run in a network
namespace of their own, which has only a loopback interface.
"""

import contextlib
import fcntl
import http.client
import multiprocessing
import os
import re
import socket
import struct
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import fleet_checks as check
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import ocsp
from fleet_process import STDERR, STDOUT, Usage, run

SIOCSIFFLAGS = 0x8914
IFF_UP = 1
PATIENCE_SECONDS = 60


def isolate() -> bool:
    try:
        os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    except OSError:
        return False
    return True


def port_of(responder: subprocess.Popen[bytes]) -> int:
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not (found := re.search(r"ACCEPT \S+:(\d+)\s", STDOUT.read_text())):
        if responder.poll() is not None or time.monotonic() > give_up:
            raise RuntimeError(f"`openssl ocsp` did not start: {STDERR.read_text()}")
        time.sleep(0.01)
    return int(found[1])


def requests_for(serials: list[str]) -> list[bytes]:
    ca = check.certificate("ca.crt")
    own = ocsp.OCSPRequestBuilder().add_certificate(ca, ca, SHA1()).build()
    hashes = own.issuer_name_hash, own.issuer_key_hash
    return [
        ocsp.OCSPRequestBuilder()
        .add_certificate_by_hash(*hashes, int(serial, 16), SHA1())
        .build()
        .public_bytes(Encoding.DER)
        for serial in serials
    ]


def measure_in_isolation(index: Path, serials: list[str]) -> Usage | None:
    if not isolate():
        return None
    requests, responses = requests_for(serials), []

    def ask(responder: subprocess.Popen[bytes]) -> None:
        client = http.client.HTTPConnection("127.0.0.1", port_of(responder), PATIENCE_SECONDS)
        headers = {"Content-Type": "application/ocsp-request", "Connection": "keep-alive"}
        with contextlib.closing(client):
            for request in requests:
                client.request("POST", "/", request, headers)
                responses.append(client.getresponse().read())
        responder.wait(PATIENCE_SECONDS)

    # These flags give responses like rnsign's.
    usage = run(
        f"openssl ocsp -index {index} -CA ca.crt -rsigner ca.crt -rkey ca.key -ndays 4"
        f" -resp_no_certs -resp_key_id -port 0 -nrequest {len(requests)}",
        meanwhile=ask,
    )
    for serial, response in zip(serials, responses, strict=True):
        check.expect("openssl's serial", check.good_response(response, "ca.crt"), int(serial, 16))
    return usage


def measure(index: Path, serials: list[str]) -> Usage | None:
    """Asks for each serial, over one connection. Gives None if namespaces are not allowed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(measure_in_isolation, index, serials).result()
