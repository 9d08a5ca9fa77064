"""Several servers, reached directly and through nginx."""

import base64
import queue
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import rnsign
from programs import Daemon, free_address, put, run, start, until
from service import (
    FIRST,
    MUTUAL_TLS,
    SLOW,
    Authority,
    Code,
    batch,
    configure,
    health,
    json_lines,
    one,
    refusal,
    serve,
    stub,
    tls_flags,
    verify_numbers,
)

NGINX = """
daemon off; master_process off; user root; pid nginx.pid; events {}
http {
  access_log off;
  client_body_temp_path t; proxy_temp_path t;
  fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  upstream rnsign { %s }
  server {
    listen %s; http2 on; client_max_body_size 0;
    location / { grpc_pass grpc://rnsign; }
  }
}
"""


def replica(listen="127.0.0.1:0"):
    return Daemon("--config", "rnsignd.toml", "--threads", 1, listen=listen)


def signed_by(daemon):
    return daemon.metric("rnsign_signatures_total", outcome="ok")


def behind_nginx(addresses, folder):
    front = free_address()
    put(
        "nginx.conf",
        NGINX % ("".join(f"server {each} fail_timeout=1s;" for each in addresses), front),
    )
    start("nginx", "-p", folder, "-c", "nginx.conf", "-e", "nginx.log")
    until(lambda: run("rnsign", "keys", "--server", front, status=None).returncode == 0)
    return [front]


def sign_with_cli(addresses, messages):
    with open("signatures", "wb") as output:
        job = start(
            "rnsign",
            "sign",
            "--server",
            ",".join(addresses),
            "--key",
            "k",
            "--lines",
            stdin=subprocess.PIPE,
            stdout=output,
        )
    with job.stdin:
        job.stdin.writelines(message + b"\n" for message in messages)
    assert job.wait(200) == 0
    with open("signatures") as output:
        return [base64.b64decode(line) for line in output]


def sign_with_python(addresses, messages):
    with rnsign.Client(addresses) as client:
        return list(client.sign_many("k", messages))


@pytest.mark.parametrize(
    ("sign", "proxy"), [(sign_with_cli, False), (sign_with_cli, True), (sign_with_python, False)]
)
def test_a_bulk_job_outlives_a_kill_and_a_restart(sign, proxy, tmp_path):
    configure()
    killed, restarted, steady = replica(), replica(), replica()
    addresses = [killed.address, restarted.address, steady.address]
    stop, sent = threading.Event(), []

    def messages():
        while not stop.is_set():
            sent.append(None)
            yield b"%d" % (len(sent) - 1)

    with ThreadPoolExecutor() as pool:
        job = pool.submit(
            sign, behind_nginx(addresses, tmp_path) if proxy else addresses, messages()
        )
        try:
            until(lambda: all(map(signed_by, (killed, restarted, steady))))
            until(lambda: killed.metric("rnsign_queue_depth"), pause=0)
            killed.process.kill()
            restarted.stop()
            restarted = replica(restarted.address)
            until(lambda: signed_by(restarted) or job.done())
        finally:
            stop.set()
    verify_numbers(FIRST, job.result(), len(sent))
    assert signed_by(restarted) > 0


def test_a_replica_that_is_not_serving_gets_no_calls():
    configure()
    put("logs/audit", "")
    sick, well = Daemon("--config", "rnsignd.toml", "--audit-log", "logs/audit"), replica()
    run("rm", "-r", "logs")
    refusal(stub(sick).Sign, one())
    until(lambda: health(sick.address) == "NOT_SERVING")
    verify_numbers(
        FIRST, sign_with_cli([sick.address, well.address], (b"%d" % n for n in range(900))), 900
    )
    assert sick.metric("rnsign_calls_total") == 1


def test_names_and_lists_work_over_tls():
    Authority().issue("server", "localhost").issue("caller")
    port = serve(MUTUAL_TLS).address.split(":")[1]
    for addresses in (
        f"localhost:{port}",
        f"dns:///localhost:{port}",
        f"{free_address()}, localhost:{port}",
    ):
        assert "RS256" in run("rnsign", "keys", "--server", addresses, *tls_flags("caller")).out
        with rnsign.Client(
            addresses, tls=rnsign.Tls("ca.crt", "caller.crt", "caller.key")
        ) as client:
            assert client.keys()[0].name == "k"
    assert "HOST:PORT" in run("rnsign", "keys", "--server", f"localhost:{port},oops", status=1).err


def test_connections_and_streams_age_out():
    daemon = serve('max_age_seconds = 1\naudit_log = "audit"')
    client, requests = stub(daemon), queue.Queue()
    requests.put(batch(1))
    replies = client.SignStream(iter(requests.get, None))
    assert next(replies).signatures
    assert refusal(next, replies).code() == Code.UNAVAILABLE
    requests.put(None)
    until(lambda: client.Sign(one()) and len({line["peer"] for line in json_lines("audit")}) > 1)


def test_a_port_that_is_too_high_is_not_taken_for_another():
    host, port = serve("", *SLOW).address.split(":")
    address = f"{host}:{int(port) + 65536}"
    assert "above 65535" in run("rnsign", "keys", "--server", address, status=1).err
    with pytest.raises(ValueError, match="above 65535"):
        rnsign.Client(address)
