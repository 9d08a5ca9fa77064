"""A Java server finishes TLS handshakes with a key of the PKCS#11 token."""

import socket
import ssl
import subprocess
from pathlib import Path

from agent import MODULE
from programs import put, start
from recipes import need, serve_token


def test_java_serves_tls_with_the_token_as_its_first_provider(monkeypatch):
    """Java then hashes on the token too, and copies digests in progress."""
    serve_token(monkeypatch, "--key", "web")
    need("java")
    config = put("rnsign.cfg", f"name = rnsign\nlibrary = {MODULE}\n")
    source = Path(__file__).with_name("judges") / "TlsServer.java"
    port = int(start("java", source, config, stdout=subprocess.PIPE).stdout.readline())
    for version in (ssl.TLSVersion.TLSv1_3, ssl.TLSVersion.TLSv1_2):
        # Only the root is trusted, so Java must have found the issuer on the token.
        context = ssl.create_default_context(cafile="root.crt")
        context.minimum_version = context.maximum_version = version
        with (
            socket.create_connection(("127.0.0.1", port), timeout=60) as plain,
            context.wrap_socket(plain, server_hostname="web.example.com") as connection,
        ):
            assert connection.recv(5) == b"hello"
