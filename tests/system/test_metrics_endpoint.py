"""The metrics port, beside clients that misbehave and at the limit of open files."""

import http.client
import os
import resource
import socket
import time
from pathlib import Path

import pytest
from programs import run, takes_every_descriptor, until
from service import SLOW, configure, serve


def metrics_address(daemon):
    host, port = daemon.expect(r"metrics at http://\[?([^/\]]+)\]?:(\d+)/").groups()
    return host, int(port)


def descriptors(daemon):
    return {int(name) for name in os.listdir(f"/proc/{daemon.process.pid}/fd")}


def get(address, path="/metrics"):
    connection = http.client.HTTPConnection(*address, timeout=20)
    connection.request("GET", path)
    return connection.getresponse()


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.parametrize(
    ("listen", "host", "loopback"),
    [("localhost:0", "127.0.0.1", None), ("[::1]:0", "::1", None), (":0", "0.0.0.0", "127.0.0.1")],
)
def test_each_form_of_address_serves_the_metrics(listen, host, loopback):
    if host == "::1" and not has_ipv6():
        pytest.skip("this machine has no IPv6")
    logged, port = metrics_address(serve("", *SLOW, "--metrics-listen", listen))
    assert logged == host
    address = (loopback or host, port)
    reply = get(address, "/metrics?from=test")
    assert reply.getheader("Content-Type") == "text/plain; charset=utf-8"
    assert b"\nrnsign_queue_limit 131072\n" in reply.read()
    assert get(address, "/").status == 404


def test_the_scrapes_themselves_are_measured():
    address = metrics_address(serve("", *SLOW))
    sent = sum(len(get(address).read()) for _ in range(3))
    assert get(address, "/").status == 404
    lines = get(address).read().decode().splitlines()
    values = dict(line.split() for line in lines if line.startswith("exposer_"))
    assert float(values["exposer_scrapes_total"]) == 3
    assert float(values["exposer_transferred_bytes_total"]) == sent
    assert float(values["exposer_request_latencies_count"]) == 3
    for quantile in ("0.5", "0.9", "0.99"):
        assert float(values[f'exposer_request_latencies{{quantile="{quantile}"}}']) > 0


def test_a_port_that_is_taken_is_named_with_the_cause():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        flags = ("--config", configure(), "--listen", "127.0.0.1:0", "--metrics-listen", address)
        error = run("rnsignd", *flags, *SLOW, status=1).err
    assert address in error and "in use" in error


def test_idle_and_slow_clients_hold_up_neither_scrapes_nor_shutdown():
    daemon = serve("", *SLOW)
    address, before = metrics_address(daemon), len(descriptors(daemon))
    clients = []
    for number in range(100):
        clients.append(socket.create_connection(address, timeout=20))
        clients[-1].sendall(b"GET /metrics HTTP/1.1\r\nHost: " if number % 2 else b"")
    assert b"rnsign_serving 1" in get(address).read()
    assert clients[0].recv(1) == b""
    until(lambda: len(descriptors(daemon)) <= before + 16, seconds=20)
    daemon.process.terminate()
    assert daemon.process.wait(20) == 0  # They would time out only after 30 seconds.


def processor_seconds(daemon):
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@takes_every_descriptor
def test_at_the_limit_of_open_files_it_answers_and_does_not_spin():
    daemon = serve("", *SLOW)
    address, pid = metrics_address(daemon), daemon.process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)

    # Not even the descriptor that it keeps in reserve is below this limit.
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    with socket.create_connection(address, timeout=20) as client:
        client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        before = processor_seconds(daemon)
        time.sleep(1)
        assert processor_seconds(daemon) - before < 0.2
        resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
        assert client.makefile("rb").read().startswith(b"HTTP/1.1 200")

    in_use = descriptors(daemon)
    first_free = min(set(range(len(in_use) + 1)) - in_use)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (first_free, usual[1]))
    with socket.create_connection(address):
        for _ in range(3):
            assert b"rnsign_serving 1" in get(address).read()
