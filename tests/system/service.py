"""Starts servers, and calls them through stubs that protoc generated."""

import hashlib
import ipaddress
import json
from datetime import timedelta
from pathlib import Path

import grpc
import pytest
import signer_pb2 as pb
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding
from grpc_health.v1 import health_pb2, health_pb2_grpc
from programs import DATA, Daemon, put
from signer_pb2_grpc import SignerStub

from pki import NOW, PEM, key_pem, load_key, name_of

Code = grpc.StatusCode
FIRST, SECOND = DATA / "keys/pkcs1.pem", DATA / "ca/rsa2048-ca.key"
THIRD, LARGE = DATA / "ca/rsa3072-intermediate.key", DATA / "keys/rsa4096.pem"
LAST_WEEK = NOW - timedelta(days=9)
SERVER_TLS = 'tls_cert = "server.crt"\ntls_key = "server.key"\n'
MUTUAL_TLS = SERVER_TLS + 'tls_client_ca = "ca.crt"\n'
# Some 50 signatures a second of the large key, so that a queue fills whatever the machine.
SLOW = ("--engine", "cpu-portable", "--threads", 1)


def configure(text="", keys=None):
    """`keys` maps names in the key folder to files."""
    for name, file in ({"k": FIRST} if keys is None else keys).items():
        put(f"keys/{name}.pem", file)
    return put("rnsignd.toml", f'key_folder = "keys"\nmetrics_listen = "127.0.0.1:0"\n{text}')


def serve(text="", *flags, keys=None, **options):
    return Daemon("--config", configure(text, keys), *flags, **options)


class Authority:
    """Writes NAME.crt, and issues certificates for TLS."""

    def __init__(self, name="ca", issuer=None):
        self.key, self.name = ec.generate_private_key(ec.SECP256R1()), name_of(name)
        (issuer or self)._write(name, self.name, self.key, x509.BasicConstraints(True, None))

    def issue(self, file, *names, common_name=None, days=30, begins=LAST_WEEK, key=None):
        """Writes FILE.crt and FILE.key."""
        key = key or ec.generate_private_key(ec.SECP256R1())
        names = [x509.UniformResourceIdentifier(n) if ":" in n else x509.DNSName(n) for n in names]
        if file == "server":
            names.append(x509.IPAddress(ipaddress.ip_address("127.0.0.1")))
        put(f"{file}.key", key_pem(key))
        extension = (
            x509.SubjectAlternativeName(names) if names else x509.BasicConstraints(False, None)
        )
        self._write(file, name_of(common_name or file), key, extension, days, begins)
        return self

    def _write(self, file, subject, key, extension, days=30, begins=LAST_WEEK):
        period = begins, NOW + timedelta(days=days)
        builder = x509.CertificateBuilder(
            self.name, subject, key.public_key(), x509.random_serial_number(), *period
        )
        certificate = builder.add_extension(extension, False).sign(self.key, hashes.SHA256())
        put(f"{file}.crt", certificate.public_bytes(PEM))


def channel(address, caller=None, ca="ca.crt", **options):
    """A connection of its own. `caller` names a certificate, or is "" for TLS without one."""
    options = [("grpc.use_local_subchannel_pool", 1), *options.items()]
    if caller is None:
        return grpc.insecure_channel(address, options)
    files = [ca, f"{caller}.key", f"{caller}.crt"] if caller else [ca]
    credentials = grpc.ssl_channel_credentials(*(Path(file).read_bytes() for file in files))
    return grpc.secure_channel(address, credentials, options)


def serve_three_callers(text="", *flags, **options):
    """Every key is granted to "polite" and "rude", and "stranger" has only a certificate."""
    Authority().issue("server").issue("polite").issue("rude").issue("stranger")
    grants = "".join(
        f'[callers.{name}]\ncommon_name = "{name}"\nkeys = ["*"]\n' for name in ("polite", "rude")
    )
    return serve(f"{text}\n{MUTUAL_TLS}{grants}", *flags, **options)


def stub(daemon, caller=None, **options):
    return SignerStub(channel(daemon.address, caller, **options))


def tls_flags(caller):
    return ("--tls-ca", "ca.crt", "--tls-cert", f"{caller}.crt", "--tls-key", f"{caller}.key")


def one(key="k", algorithm="RS256", **fields):
    return pb.SignRequest(key=key, algorithm=f"ALGORITHM_{algorithm}", message=b"hello", **fields)


def digest_of(number):
    return hashlib.sha256(b"%d" % number).digest()


def batch(count, key="k", **fields):
    """Of the messages 0, 1 and so on."""
    digests = map(digest_of, range(count))
    return pb.SignBatchRequest(key=key, algorithm="ALGORITHM_RS256", digests=digests, **fields)


def refusal(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    return caught.value


def retry_hint(error):
    return int(dict(error.trailing_metadata())["grpc-retry-pushback-ms"])


def health(address, service="", caller=None):
    with channel(address, caller) as connection:
        reply = health_pb2_grpc.HealthStub(connection).Check(
            health_pb2.HealthCheckRequest(service=service), timeout=30
        )
    return health_pb2.HealthCheckResponse.ServingStatus.Name(reply.status)


def verifier(key_file):
    key = load_key(key_file).public_key()

    def verify(signature, message=b"hello", algorithm="RS256"):
        digest = getattr(hashes, f"SHA{algorithm[2:]}")()
        pss = padding.PSS(padding.MGF1(digest), digest.digest_size)
        key.verify(signature, message, pss if algorithm[0] == "P" else padding.PKCS1v15(), digest)

    return verify


def verify_numbers(key_file, signatures, count):
    assert len(signatures) == count
    verify = verifier(key_file)
    for number, signature in enumerate(signatures):
        verify(signature, b"%d" % number)


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]
