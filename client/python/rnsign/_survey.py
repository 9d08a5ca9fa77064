"""Finds out why a client cannot connect.

gRPC reports the last failure of one replica, and often without its cause, so this tries a handshake
with each.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from ._addresses import Target, endpoint_in
from ._certificates import key_fault, period_fault
from ._tls import Tls, TlsInUse
from ._trial_handshake import Trial, trial_context, try_handshake

_MOST_SURVEYED = 32


@dataclass(frozen=True)
class Survey:
    cause: str | None
    """Of a failed handshake, with its remedy."""
    every_handshake_fails: bool
    is_any_listening: bool


def survey_servers(target: Target, tls: TlsInUse | None, grpc_error: str) -> Survey:
    """`grpc_error` is what the call failed with. May take a few seconds."""
    known = target.endpoints()
    reported = known[0] if target.is_lone else endpoint_in(grpc_error)
    endpoints = known[:_MOST_SURVEYED] or ([reported] if reported else [])
    name = target.certificate_name
    # `ssl` reads keys only from files, and other files than those in use would mislead.
    context = None if tls and not tls.is_on_disk() else trial_context(tls.files if tls else Tls())
    with ThreadPoolExecutor(_MOST_SURVEYED) as pool:
        trials = list(pool.map(lambda each: try_handshake(each, context, name), endpoints))

    cause = guess = None
    all_fail: dict[int, bool] = {}  # By family: a name's IPv4 and IPv6 are the same servers.
    for endpoint, trial in zip(endpoints, trials, strict=True):
        fault = _server_fault(grpc_error, name) if endpoint == reported else None
        fault = fault or _fault(trial, tls, name)
        all_fail[endpoint.family] = all_fail.get(endpoint.family, True) and fault is not None
        if fault and not cause:
            cause = f"the TLS handshake with {endpoint} failed: {fault}"
        if trial.is_dropped:
            guess = (
                f"{endpoint} hung up after the TLS handshake; it is overloaded, or the client "
                "certificate is from an unknown CA"
            )
    return Survey(
        cause or guess,
        every_handshake_fails=endpoints == known and any(all_fail.values()),
        is_any_listening=any(trial.is_listening for trial in trials),
    )


def _says(error: str, *phrases: str) -> bool:
    """OpenSSL writes its reasons in words, and BoringSSL as constants."""
    return any(phrase in error.lower().replace("_", " ") for phrase in phrases)


def _fault(trial: Trial, tls: TlsInUse | None, server_name: str) -> str | None:
    if tls is None:
        return "the server needs TLS; connect with it" if trial.server_certificate else None
    return (
        _server_fault(trial.error, server_name)
        or _server_key_fault(trial.server_certificate)
        or _client_fault(trial, tls)
    )


def _server_fault(error: str, server_name: str) -> str | None:
    """The causes that lie with the server, in an error of gRPC's or of OpenSSL's."""
    wrong_name = ("hostname verification", "hostname mismatch", "ip address mismatch")
    if _says(error, *wrong_name, "is not in peer certificate"):
        return (
            f"the server's certificate has the wrong name: it is not for {server_name!r}; "
            "connect by a name that it has, or give that as the TLS server name"
        )
    if _says(error, "wrong version number"):
        return "the server does not use TLS; connect without it"
    if not _says(error, "certificate verify failed"):
        return None
    if _says(error, "has expired"):
        return "the server's certificate, or its CA's, has expired; renew it"
    if _says(error, "not yet valid"):
        return "the server's certificate is not yet valid; check the clocks"
    if _says(error, "issuer certificate", "self-signed", "self signed", "signature failure"):
        return (
            "the server's certificate is from an unknown CA; give the client that CA's certificate"
        )
    return None if _says(error, "last error") else f"the server's certificate is not valid: {error}"


def _server_key_fault(der: bytes | None) -> str | None:
    try:
        fault = key_fault(x509.load_der_x509_certificate(der)) if der else None
    except (ValueError, UnsupportedAlgorithm):
        return None
    return fault and f"the server's certificate {fault}"


def _client_fault(trial: Trial, tls: TlsInUse) -> str | None:
    """The causes that lie with this end."""
    if not _says(trial.error, "alert") and not trial.is_dropped:
        return None
    if tls.contents.cert is None:
        if trial.is_dropped or _says(trial.error, "certificate", "handshake failure"):
            return (
                "the server needs a client certificate, and there is none; give one, with its key"
            )
        return None
    own = f"the client certificate {tls.files.cert!r}"
    if fault := period_fault(x509.load_pem_x509_certificate(tls.contents.cert)):
        return f"{own} {fault}"
    if _says(trial.error, "expired"):
        return f"{own}, or its CA's, has expired by the server's clock; renew it"
    if _says(trial.error, "unknown ca", "decrypt error"):
        return f"{own} is from an unknown CA; use one from a CA that the server trusts"
    return f"the server refuses {own}: {trial.error}" if _says(trial.error, "certificate") else None
