"""Clients name the cause of a failed handshake, and take up renewed certificates."""

import asyncio
import contextlib
import ipaddress
import itertools
import re
import socketserver
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
import rnsign
from callers import Coprocess, numbers
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from programs import Daemon, free_address, put, run, until
from service import (
    FIRST,
    MUTUAL_TLS,
    SECOND,
    Authority,
    Code,
    configure,
    serve,
    tls_flags,
    verifier,
    verify_numbers,
)

from pki import NOW, PEM, key_pem, make_ca, name_of

# A client that waited for a handshake which cannot work would outlast the test's time limit.
FOREVER = 3600
UNFIT_KEYS = {
    "Ed25519": ed25519.Ed25519PrivateKey.generate(),
    "P-521": ec.generate_private_key(ec.SECP521R1()),
}


@pytest.fixture
def ca():
    """Each certificate is fit for a server or a client, apart from the fault in its name."""
    ours = Authority().issue("server")
    certify(ours, "good")
    certify(ours, "expired", days=(-3, -2))
    certify(ours, "early", days=(2, 3))
    certify(ours, "misnamed", address="127.0.0.9")
    certify(Authority("other"), "foreign")
    return ours


def certify(authority, file, key=None, days=(-1, 1), address="127.0.0.1"):
    key = key or ec.generate_private_key(ec.SECP256R1())
    period = (NOW + timedelta(days=day) for day in days)
    builder = x509.CertificateBuilder(authority.name, name_of(file), key.public_key(), 1, *period)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
    certificate = builder.add_extension(names, False).sign(authority.key, hashes.SHA256())
    put(f"{file}.key", key_pem(key))
    put(f"{file}.crt", certificate.public_bytes(PEM))


class Handshaker(socketserver.ThreadingTCPServer):
    """Shakes hands as OpenSSL does, under any certificate at all, and then hangs up."""

    daemon_threads = True

    def __init__(self, name, version=ssl.TLSVersion.TLSv1_3):
        super().__init__(("127.0.0.1", 0), None)
        self.address, self.handshakes = f"127.0.0.1:{self.server_address[1]}", 0
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(f"{name}.crt", f"{name}.key")
        self.context.load_verify_locations("ca.crt")
        self.context.verify_mode, self.context.maximum_version = ssl.CERT_REQUIRED, version
        self.context.set_alpn_protocols(["h2"])
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, _):
        self.handshakes += 1
        with contextlib.suppress(OSError):
            self.context.wrap_socket(request, server_side=True).close()


def tls_of(caller):
    """`caller` names a certificate, or is "" for TLS without one, or None for no TLS."""
    files = (f"{caller}.crt", f"{caller}.key") if caller else ()
    return None if caller is None else rnsign.Tls("ca.crt", *files)


def python_error(address, caller, patience=FOREVER):
    client = rnsign.Client(address, tls=tls_of(caller), timeout=FOREVER, retry_for=patience)
    with client, pytest.raises(rnsign.Error) as caught:
        client.sign("k", b"")
    assert caught.value.code == Code.UNAVAILABLE
    return caught.value.message


def cli_error(address, caller, patience=FOREVER):
    tls = tls_flags(caller) if caller else () if caller is None else ("--tls-ca", "ca.crt")
    flags = ("--server", address, *tls, "--key", "k", "--retry-for", patience)
    return run("rnsign", "jwt", *flags, status=1).err.splitlines()[-1]


def check_both_say(cause, *arguments):
    with ThreadPoolExecutor() as pool:
        for error in pool.map(lambda client: client(*arguments), (python_error, cli_error)):
            assert re.search(cause, error), error


CLIENT_FAULTS = [
    ("", "needs a client certificate"),
    ("expired", "client certificate '.*expired.crt' has expired"),
    ("early", "client certificate '.*early.crt' is not yet valid"),
    (None, "needs TLS"),
]


@pytest.mark.parametrize(
    ("server", "caller", "cause"),
    [
        ("foreign", "good", "server's certificate is from an unknown CA"),
        ("misnamed", "good", "wrong name: it is not for '127.0.0.1'"),
        ("expired", "good", "server's certificate, or its CA's, has expired"),
        ("early", "good", "server's certificate is not yet valid"),
        ("good", "foreign", "client certificate '.*foreign.crt' is from an unknown CA"),
        *(("good", *fault) for fault in CLIENT_FAULTS),
    ],
)
def test_a_failed_handshake_names_its_cause_at_once(ca, server, caller, cause):
    with Handshaker(server) as handshaker:
        check_both_say(cause, handshaker.address, caller)


def test_the_causes_are_named_under_tls_1_2(ca):
    with Handshaker("good", ssl.TLSVersion.TLSv1_2) as handshaker:
        check_both_say("is from an unknown CA; use", handshaker.address, "foreign")
        check_both_say("needs a client certificate", handshaker.address, "")


def test_the_refusals_of_rnsignd_are_named(ca):
    address = serve(MUTUAL_TLS).address
    for caller, cause in CLIENT_FAULTS:
        check_both_say(cause, address, caller)
    check_both_say("client certificate .*is from an unknown CA", address, "foreign", 0.1)
    check_both_say("does not use TLS", serve().address, "good")


def test_the_cause_is_named_for_lists_names_and_sockets(ca):
    ca.issue("server", "localhost")
    first, second = serve(MUTUAL_TLS).address, serve(MUTUAL_TLS).address
    path = serve(MUTUAL_TLS, listen="unix:socket").address
    for address in (f"{first},{second}", first.replace("127.0.0.1", "localhost")):
        check_both_say("needs a client certificate", address, "")
    check_both_say("wrong name: it is not for 'socket'", path, "good")


def test_one_bad_replica_does_not_end_a_job(ca):
    """Not even while it is the only one that is up."""
    configure(MUTUAL_TLS)
    late = free_address()
    with Handshaker("expired") as bad, ThreadPoolExecutor() as pool:
        both = f"{bad.address},{late}"
        job = Coprocess("sign", "--lines", "--server", both, *tls_flags("good"), "--key", "k")
        with rnsign.Client(both, tls=tls_of("good")) as client:
            many = pool.submit(lambda: list(client.sign_many("k", numbers(200))))
            until(lambda: bad.handshakes >= 8 or many.done())
            Daemon("--config", "rnsignd.toml", listen=late)
            verify_numbers(FIRST, many.result(), 200)
        verifier(FIRST)(job.sign(b"hello"))


@pytest.mark.parametrize("kind", UNFIT_KEYS)
def test_python_says_which_keys_grpcio_cannot_use(ca, kind):
    certify(ca, "unfit", UNFIT_KEYS[kind])
    cause = f"certificate .*of the kind {kind}, .* use a P-256, P-384 or RSA key"
    with pytest.raises(ValueError, match=cause):
        rnsign.Client(free_address(), tls=tls_of("unfit"))
    address = serve(MUTUAL_TLS.replace("server.", "unfit.")).address
    assert re.search(f"server's {cause}", python_error(address, "good"))
    assert "RS256" in run("rnsign", "keys", "--server", address, *tls_flags("unfit")).out


def become(name):
    for suffix in ("key", "crt"):
        put(f"own.{suffix}", Path(f"{name}.{suffix}"))


def serve_two_callers(ca):
    """The keys that a client may use show which certificate it has."""
    certify(ca, "renewed")
    become("good")
    grant = '[callers.{0}]\ncommon_name = "{0}"\nkeys = ["k", "{0}"]\n'
    keys = {"k": FIRST, "good": SECOND, "renewed": SECOND}
    return serve(MUTUAL_TLS + grant.format("good") + grant.format("renewed"), keys=keys)


def is_renewed(keys):
    return "renewed" in {key.name for key in keys}


def test_python_takes_up_a_renewed_certificate_in_the_middle_of_a_job(ca):
    daemon = serve_two_callers(ca)
    with rnsign.Client(daemon.address, tls=tls_of("own")) as client:
        endless = client.sign_many("k", numbers(10**12))
        signatures = [next(endless)]
        assert not is_renewed(client.keys())
        become("renewed")
        until(lambda: is_renewed(client.keys()), 20)
        signatures += itertools.islice(endless, 999)
        verify_numbers(FIRST, signatures, 1000)


def test_asyncio_takes_up_a_renewed_certificate_after_its_own_has_expired(ca):
    daemon = serve_two_callers(ca)
    become("expired")

    async def main():
        async with rnsign.AsyncClient(daemon.address, tls=tls_of("own")) as client:
            with pytest.raises(rnsign.Error, match="has expired"):
                await client.keys()
            become("renewed")
            await asyncio.sleep(1)  # The files are looked at once a second.
            assert is_renewed(await client.keys())

    asyncio.run(main())


def test_python_keeps_working_files_in_place_of_unsound_ones(ca, caplog):
    daemon = serve_two_callers(ca)
    certify(ca, "unfit", UNFIT_KEYS["Ed25519"])
    make_ca("old-ca.crt", days=(-3, -2))
    chain = Path("renewed.crt").read_text() + Path("ca.crt").read_text()
    renewals = {
        "is cut short": ("ca.crt", put("short.crt", chain[:-99]), "renewed.key"),
        "is not the key of": ("ca.crt", "renewed.crt", "good.key"),
        "holds no unencrypted private key": ("ca.crt", "good.crt", put("empty.key", "")),
        "has expired; renew": ("ca.crt", "expired.crt", "expired.key"),
        "is not yet valid; check": ("ca.crt", "early.crt", "early.key"),
        "Ed25519": ("ca.crt", "unfit.crt", "unfit.key"),
        "every CA in": ("old-ca.crt", "renewed.crt", "renewed.key"),
    }
    with contextlib.ExitStack() as stack:
        clients = []
        for number, new in enumerate(renewals.values()):
            working = map(Path, ("ca.crt", "good.crt", "good.key"))
            paths = [put(f"{number}/{file}", file) for file in working]
            client = rnsign.Client(daemon.address, tls=rnsign.Tls(*paths))
            clients.append(stack.enter_context(client))
            for path, file in zip(paths, new, strict=True):
                put(path, Path(file))

        def have_all_complained():
            assert not any(is_renewed(client.keys()) for client in clients)
            return len(caplog.records) >= len(clients)

        until(have_all_complained, 20, pause=0.1)
    assert [sum(cause in line for line in caplog.messages) for cause in renewals] == [1] * 7
