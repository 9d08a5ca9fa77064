"""A TLS handshake that is made only to see how it ends.

Under TLS 1.3 a server refuses a client's certificate after the client has finished, and gRPC then
reports no more than a closed socket.
"""

import socket
import ssl
from dataclasses import dataclass

from ._addresses import Endpoint
from ._tls import Tls

_STEP_SECONDS = 1.0


@dataclass
class Trial:
    is_listening: bool = False
    server_certificate: bytes | None = None
    """In DER, if this end got through its half of the handshake."""
    is_dropped: bool = False
    """The server then hung up, with no alert and no data."""
    error: str = ""
    """In OpenSSL's words."""


def trial_context(files: Tls) -> ssl.SSLContext | None:
    """It verifies the server only under `files.ca`: gRPC's default CAs need not be OpenSSL's."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["h2"])
    try:
        if files.cert:
            context.load_cert_chain(files.cert, files.key, password="")
        if files.ca:
            context.load_verify_locations(files.ca)
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    except OSError:
        return None
    return context


def try_handshake(endpoint: Endpoint, context: ssl.SSLContext | None, server_name: str) -> Trial:
    """Sends nothing but the handshake. With no context, it only connects."""
    trial = Trial()
    is_ip = endpoint.family in (socket.AF_INET, socket.AF_INET6)
    try:
        with socket.socket(endpoint.family) as plain:
            plain.settimeout(_STEP_SECONDS)
            plain.connect((endpoint.host, endpoint.port) if is_ip else endpoint.host)
            trial.is_listening = True
            if context is None:
                return trial
            with context.wrap_socket(plain, server_hostname=server_name) as secure:
                trial.server_certificate = secure.getpeercert(binary_form=True)
                # A server of HTTP/2 that accepts the client speaks first, with its settings.
                trial.is_dropped = not secure.recv(1)
    except (ssl.SSLEOFError, ConnectionResetError, BrokenPipeError):
        trial.is_listening, trial.is_dropped = True, trial.server_certificate is not None
    except ssl.SSLError as error:
        trial.error = str(error).partition(" (_ssl.c")[0]
    except (OSError, ValueError):
        pass  # Nothing listens or answers, or `ssl` will not take the name.
    return trial
