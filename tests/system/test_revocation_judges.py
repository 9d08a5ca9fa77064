"""OpenSSL, Go, pkilint, nginx and cfssl act on rnsign's CRLs and OCSP responses."""

import base64
import grp
import os
import pwd
import socket
import ssl
from pathlib import Path

import fleet
import golang
import pytest
from fleet import DELEGATE, DEVICE_CA, REASONS, ROOT_CA, crl_command, enrol, ocsp_command, revoke
from pkilint.bin import lint_crl, lint_ocsp_response
from programs import free_address, put, run, start, until

from pki import SUBJECT_KEY, key_pem

HOLD = ("--reason", "certificate_hold")
either_signer = pytest.mark.parametrize("signer", [DEVICE_CA, DELEGATE], ids=["ca", "delegate"])


@pytest.fixture(autouse=True)
def cas(own_folder):
    fleet.make_cas()


@pytest.fixture
def verdicts():
    """Revokes a certificate for each reason, and gives what the Go judge should print."""
    lines = {f"{fleet.enrol_responder():X} good"}
    for serial, reason in zip(fleet.enrol_many(len(REASONS)), REASONS, strict=True):
        since = ("--invalid-since", "2024-02-29") if "compromise" in reason else ()
        revoke(serial, "--reason", reason, *since)
        lines.add(f"{serial:X} revoked {REASONS[reason]}")
    return lines


def publish_crls(*flags):
    """Writes the CRLs of both CAs to crls.pem."""
    run(*crl_command(*flags))
    run(*crl_command(*flags, ca=ROOT_CA, out="root-crl.pem"))
    put("crls.pem", Path("crl.pem").read_bytes() + Path("root-crl.pem").read_bytes())


def openssl_verify(leaf, check):
    trust = ("-trusted", "root.crt", "-untrusted", "ca.crt", "-CRLfile", "crls.pem")
    done = run("openssl", "verify", "-x509_strict", check, *trust, leaf, status=None)
    return "ok" if done.returncode == 0 else done.err


def ask_go(*arguments, **options):
    return run(golang.build(golang.TESTS / "revocation"), *arguments, **options)


def connect(address):
    host, port = address.split(":")
    return socket.create_connection((host, port), timeout=30)


def await_listener(process, address):
    def is_listening():
        assert process.poll() is None
        try:
            connect(address).close()
        except ConnectionRefusedError:
            return False
        return True

    until(is_listening)


@pytest.mark.parametrize("algorithm", ["RS256", "PS384"])
def test_openssl_refuses_what_is_revoked_or_held(algorithm):
    enrol("good", "gone", "held")
    revoke("gone.crt", "--reason", "key_compromise", "--invalid-since", "2024-02-29")
    revoke("held.crt", *HOLD)
    publish_crls("--alg", algorithm)
    for check in ("-crl_check", "-crl_check_all"):
        assert openssl_verify("good.crt", check) == "ok"
        assert "0 depth lookup: certificate revoked" in openssl_verify("gone.crt", check)
        assert "0 depth lookup: certificate revoked" in openssl_verify("held.crt", check)


def test_openssl_refuses_a_revoked_intermediate_when_it_checks_the_whole_chain():
    enrol("good")
    revoke("ca.crt", "--reason", "ca_compromise")
    publish_crls()
    assert openssl_verify("good.crt", "-crl_check") == "ok"
    assert "1 depth lookup: certificate revoked" in openssl_verify("good.crt", "-crl_check_all")


def test_go_reads_every_reason_in_a_crl(verdicts):
    revoked = {line for line in verdicts if "revoked" in line}
    for flags in [(), ("--der",), ("--alg", "PS256"), ("--number", 2**159 - 1)]:
        run(*crl_command(*flags))
        assert set(ask_go("crl", "ca.crt", "crl.pem").out.splitlines()) == revoked
    assert "verification error" in ask_go("crl", "root.crt", "crl.pem", status=1).err


@either_signer
def test_go_reads_every_reason_in_responses(verdicts, signer):
    run(*ocsp_command(ca=signer))
    assert set(ask_go("ocsp", "ca.crt", "responses").out.splitlines()) == verdicts
    assert "bad OCSP signature" in ask_go("ocsp", "root.crt", "responses", status=1).err


def test_pkilint_finds_no_fault_in_a_full_or_an_empty_crl(verdicts, capsys):
    publish_crls()
    for kind, path in [("CRL", "crl.pem"), ("ARL", "root-crl.pem")]:
        findings = lint_crl.main(["lint", "-t", kind, "-p", "PKIX", "-s", "WARNING", path])
        assert findings == 0, capsys.readouterr().out


@either_signer
def test_pkilint_finds_no_fault_in_responses(verdicts, signer, capsys):
    run(*ocsp_command(ca=signer))
    lines = Path("responses").read_text().splitlines()
    assert len(lines) == len(verdicts)
    for line in lines:
        put("response.der", base64.b64decode(line))
        findings = lint_ocsp_response.main(["lint", "-s", "WARNING", "response.der"])
        assert findings == 0, capsys.readouterr().out


# Under root, nginx would look for a group named nobody, which Debian lacks.
GROUP = grp.getgrgid(pwd.getpwnam("nobody").pw_gid).gr_name
USER = f"user nobody {GROUP};" if os.getuid() == 0 else ""
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log nginx.log info;
events {}
http {
  access_log off;
  client_body_temp_path temporary; proxy_temp_path temporary; fastcgi_temp_path temporary;
  scgi_temp_path temporary; uwsgi_temp_path temporary;
  server {
    listen ADDRESS ssl;
    ssl_certificate web.pem;
    ssl_certificate_key leaf.key;
    ssl_verify_client on;
    ssl_client_certificate ca-and-root.pem;
    ssl_crl crls.pem;
    return 200;
  }
}
"""


def admitted_by_nginx(*names):
    """Starts nginx with new CRLs, and gives those of the clients that it serves."""
    publish_crls()
    address = free_address()
    put("nginx.conf", USER + NGINX.replace("ADDRESS", address))
    nginx = start("nginx", "-p", Path.cwd(), "-c", "nginx.conf", "-e", "nginx.log")
    await_listener(nginx, address)

    def is_admitted(name):
        context = ssl.create_default_context(cafile="root.crt")
        context.load_cert_chain(f"{name}.crt", "leaf.key")
        with context.wrap_socket(connect(address), server_hostname="web.example.com") as tls:
            tls.sendall(b"GET / HTTP/1.0\r\n\r\n")
            status = tls.recv(4096).split()[1]
        assert status in (b"200", b"400")
        return status == b"200"

    return [name for name in names if is_admitted(name)]


def test_nginx_refuses_a_revoked_client_and_admits_one_whose_hold_is_lifted():
    clients = ("good", "gone", "held")
    enrol("web.example.com", *clients)
    put("leaf.key", key_pem(SUBJECT_KEY))
    put("web.pem", Path("web.example.com.crt").read_bytes() + Path("ca.crt").read_bytes())
    put("ca-and-root.pem", Path("ca.crt").read_bytes() + Path("root.crt").read_bytes())
    revoke("gone.crt")
    revoke("held.crt", *HOLD)
    assert admitted_by_nginx(*clients) == ["good"]
    revoke("held.crt", "--lift-hold")
    assert admitted_by_nginx(*clients) == ["good", "held"]
    revoke("ca.crt")
    assert admitted_by_nginx(*clients) == []
    assert Path("nginx.log").read_text().count("certificate revoked") == 6


def start_cfssl():
    """Serves the file `responses`, and gives a function that asks it through `openssl ocsp`."""
    program, address = golang.build(golang.TESTS / "cfssl"), free_address()
    host, port = address.split(":")
    flags = ("-address", host, "-port", port, "-responses", "responses")
    await_listener(start(program, "ocspserve", *flags), address)

    def ask(*question, **options):
        where = ("-url", f"http://{address}", "-no_proxy", host, "-no_nonce")
        trust = ("-CAfile", "root.crt", "-issuer", "ca.crt")
        return run("openssl", "ocsp", *where, *trust, *question, **options)

    return ask


@either_signer
def test_cfssl_serves_the_responses_to_openssl(signer):
    fleet.enrol_responder()
    enrol("good", "gone", "held")
    revoke("gone.crt", "--reason", "key_compromise")
    revoke("held.crt", *HOLD)
    run(*ocsp_command(ca=signer))
    ask = start_cfssl()
    for name, status, detail in [
        ("good", "good", "Next Update"),
        ("gone", "revoked", "Reason: keyCompromise"),
        ("held", "revoked", "Reason: certificateHold"),
    ]:
        done = ask("-cert", f"{name}.crt")
        assert done.err == "Response verify OK\n"
        assert done.out.startswith(f"{name}.crt: {status}\n") and detail in done.out
    assert "unauthorized" in ask("-serial", "0x1234", status=1).out


def test_cfssl_serves_new_responses_only_after_a_restart():
    enrol("a")
    run(*ocsp_command())
    ask = start_cfssl()
    revoke("a.crt")
    run(*ocsp_command())
    assert "a.crt: good" in ask("-cert", "a.crt").out
    assert "a.crt: revoked" in start_cfssl()("-cert", "a.crt").out
