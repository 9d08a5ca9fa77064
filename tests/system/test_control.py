"""Nothing that the server reads or logs keeps it from serving, reloading or stopping."""

import contextlib
import os
import resource
import signal
import subprocess
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from http2 import connect
from programs import Daemon, free_address, put, run, start, takes_every_descriptor, until
from service import (
    FIRST,
    MUTUAL_TLS,
    SECOND,
    SERVER_TLS,
    SLOW,
    Authority,
    Code,
    channel,
    configure,
    json_lines,
    one,
    pb,
    refusal,
    serve,
    stub,
    verifier,
)
from signer_pb2_grpc import SignerStub

from pki import NOW


def make_fifo(path):
    Path(path).unlink(missing_ok=True)
    os.mkfifo(path)


def reader_of(fifo):
    """Waits until the server has opened the pipe, and then keeps it waiting."""

    def try_to_open():
        with contextlib.suppress(OSError):
            return os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)

    return until(try_to_open)


def test_a_reload_that_hangs_stops_neither_the_next_one_nor_the_end():
    put("passphrase", "unused")
    daemon = serve('passphrase_file = "passphrase"', *SLOW)
    make_fifo("passphrase")
    daemon.process.send_signal(signal.SIGHUP)
    writer = reader_of("passphrase")
    verifier(FIRST)(stub(daemon).Sign(one()).signature)
    daemon.expect("a reload has not ended")
    assert daemon.metric("rnsign_last_reload_successful") == 0
    put("passphrase", "unused")
    put("keys/k.pem", SECOND)
    assert "is now another key" in daemon.reload()
    daemon.stop()
    assert "exiting without waiting for a reload" in daemon.log
    os.close(writer)


@pytest.mark.parametrize(("file", "status"), [("passphrase", 0), ("rnsignd.toml", 143)])
def test_a_start_that_hangs_can_be_stopped(file, status):
    configure('passphrase_file = "passphrase"')
    make_fifo(file)
    process = start("rnsignd", "--config", "rnsignd.toml", "--listen", "127.0.0.1:0", *SLOW)
    writer = reader_of(file)
    process.terminate()
    assert process.wait(60) == status
    os.close(writer)


def test_a_pipe_in_place_of_a_certificate_is_passed_over():
    Authority().issue("server")
    daemon = serve(SERVER_TLS, *SLOW)
    make_fifo("server.crt")
    daemon.expect("keeping the old TLS certificates.*not a regular file")
    verifier(FIRST)(stub(daemon, "").Sign(one()).signature)
    daemon.stop()


def start_unheard(*flags, **options):
    address = free_address()
    process = start("rnsignd", "--config", configure(), "--listen", address, *flags, **options)
    client = SignerStub(channel(address, **{"grpc.max_reconnect_backoff_ms": 100}))
    client.Sign(one(), wait_for_ready=True, timeout=60)
    return process, client


def test_a_full_pipe_on_standard_error_holds_nothing_up():
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while os.write(writer, bytes(4096)):
            pass
    os.set_blocking(writer, True)
    process, client = start_unheard(*SLOW, stderr=writer)
    put("keys/other.pem", SECOND)
    process.send_signal(signal.SIGHUP)
    until(lambda: len(client.ListKeys(pb.ListKeysRequest()).keys) == 2)
    process.terminate()
    assert process.wait(60) == 0
    os.close(reader)
    os.close(writer)


def test_the_log_owns_up_to_lines_that_it_lost():
    for number in range(9500):
        Path(f"keys/{number}.md").parent.mkdir(exist_ok=True)
        Path(f"keys/{number}.md").touch()
    process, _ = start_unheard(*SLOW, stderr=subprocess.PIPE)
    lines = []
    while not lines or b"listening on" not in lines[-1]:
        lines.append(process.stderr.readline())
    assert any(b"lines were lost" in line for line in lines)


def test_with_its_standard_streams_closed_the_server_logs_into_no_other_file():
    process, _ = start_unheard(
        *SLOW, "--audit-log", "audit", preexec_fn=lambda: os.closerange(0, 3)
    )
    process.terminate()
    assert process.wait(60) == 0
    assert [line["outcome"] for line in json_lines("audit")] == ["OK"]


def test_a_command_whose_output_is_closed_fails():
    done = run("rnsign", "pubkey", "--key", FIRST, status=1, preexec_fn=lambda: os.close(1))
    assert "standard output" in done.err


@takes_every_descriptor
def test_the_audit_log_rotates_at_the_limit_of_open_files():
    daemon = serve('audit_log = "audit"', *SLOW)
    client = stub(daemon)
    client.Sign(one())
    used = {int(name) for name in os.listdir(f"/proc/{daemon.process.pid}/fd")}
    first_free = min(set(range(len(used) + 1)) - used)
    for number, limit in enumerate([first_free, 3]):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (limit, limit))
        os.rename("audit", f"audit.{number}")
        verifier(FIRST)(client.Sign(one()).signature)
    # With no descriptor to be had at all, the renamed file goes on.
    assert [len(json_lines(f"audit.{number}")) for number in (0, 1)] == [1, 2]


def test_changed_files_are_reloaded_with_no_signal():
    daemon = serve("reload_seconds = 1", *SLOW, keys={"k/1": FIRST})
    client = stub(daemon)
    put("keys/k/2.pem", "half a key")
    daemon.expect("reload failed")
    time.sleep(2.5)  # Time to say it again, if it would.
    put("keys/k/2.pem", SECOND)
    until(lambda: client.Sign(one()).key_version == 2)
    configure("reload_seconds = 1\nkeys.k.active_version = 1", keys={})
    until(lambda: client.Sign(one()).key_version == 1)
    daemon.stop()
    assert (daemon.log.count("reload failed"), daemon.log.count("reloaded")) == (1, 2)


@pytest.mark.parametrize(
    ("dates", "cause"),
    [({"days": -1}, "has expired"), ({"begins": NOW + timedelta(days=1)}, "is not yet valid")],
)
def test_a_certificate_that_is_out_of_date_never_replaces_one_that_works(dates, cause):
    ca = Authority().issue("server")
    daemon = serve(SERVER_TLS, *SLOW)
    ca.issue("server", **dates)
    daemon.expect(f"keeping the old TLS certificates.*{cause}")
    verifier(FIRST)(stub(daemon, "").Sign(one()).signature)
    ca.issue("server", days=60)
    daemon.expect("reloaded the TLS certificates")


@pytest.mark.parametrize("seconds_left", [-5, 5], ids=["at the start", "in use"])
def test_a_certificate_that_has_expired_is_warned_of_once(seconds_left):
    end = datetime.now(timezone.utc) + timedelta(seconds=seconds_left)
    Authority().issue("server", days=(end - NOW) / timedelta(days=1))
    daemon = serve(SERVER_TLS, *SLOW)
    daemon.expect("server.crt' has expired")
    daemon.reload()
    time.sleep(2.5)  # Time to say it again, if it would.
    assert daemon.log.count("has expired") == 1


def test_an_intermediate_ca_may_stand_alone_in_the_file_of_client_cas():
    root = Authority().issue("server").issue("outsider")
    Authority("team", root).issue("member")
    daemon = serve(SERVER_TLS + 'tls_client_ca = "team.crt"', *SLOW)
    verifier(FIRST)(stub(daemon, "member").Sign(one()).signature)
    assert refusal(stub(daemon, "outsider").Sign, one()).code() == Code.UNAVAILABLE


def test_the_servers_chain_is_completed_from_the_file_of_client_cas():
    Authority("team", Authority()).issue("server").issue("member")
    put("both.crt", Path("team.crt").read_bytes() + Path("ca.crt").read_bytes())
    daemon = serve(SERVER_TLS + 'tls_client_ca = "both.crt"', *SLOW)
    verifier(FIRST)(stub(daemon, "member").Sign(one()).signature)


def test_refused_handshakes_are_logged_with_their_reasons_at_a_limited_rate():
    Authority().issue("server").issue("expired", days=-1)
    Authority("other").issue("forged")
    daemon = serve(MUTUAL_TLS, *SLOW)
    connect(daemon.address).close()  # A probe of the port is no handshake.
    began = time.monotonic()
    for caller, reason in [
        (None, "does not use TLS"),
        ("", "sent no certificate"),
        ("expired", "as .CN=expired..*has expired"),
        ("forged", "as .CN=forged..*unknown CA"),
    ]:
        for _ in range(10):
            assert refusal(stub(daemon, caller).Sign, one()).code() == Code.UNAVAILABLE
        daemon.expect(rf"refused a TLS handshake from ipv4:127.0.0.1:\d+.*{reason}")
    assert daemon.log.count("handshake") <= 4 * (1 + (time.monotonic() - began) // 10)


def test_a_star_in_a_callers_name_is_warned_of():
    Authority().issue("server")
    grant = '[callers.all]\nuri = "spiffe://example.org/*"\nkeys = ["k"]'
    done = run("rnsignd", "--config", configure(MUTUAL_TLS + grant), "--check-config", *SLOW)
    assert "no wildcard" in done.err


def test_a_socket_is_taken_over_only_from_a_server_that_has_gone():
    flags = ("--config", configure(), *SLOW)
    first = Daemon(*flags, listen="unix:socket")
    assert "in use" in run("rnsignd", *flags, "--listen", "unix:socket", status=1).err
    first.process.kill()
    first.process.wait()
    second = Daemon(*flags, listen="unix:socket")
    verifier(FIRST)(stub(second).Sign(one()).signature)
    second.stop()
    assert not Path("socket").exists()
