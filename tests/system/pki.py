"""Keys, requests and certificates made by `cryptography`, which shares no code with rnsign."""

import json
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from programs import DATA, put, run

PEM = serialization.Encoding.PEM
CA_KEY, CA_CERT = DATA / "ca/rsa2048-ca.key", DATA / "ca/rsa2048-ca.crt"
CA = ("--key", CA_KEY, "--ca-cert", CA_CERT)
NOW = datetime.now(timezone.utc)
SUBJECT_KEY = ec.generate_private_key(ec.SECP256R1())


def load_key(path):
    return serialization.load_pem_private_key(
        Path(path).read_bytes(), None, unsafe_skip_rsa_key_validation=True
    )


def key_pem(key, passphrase=None):
    protection = (
        serialization.BestAvailableEncryption(passphrase)
        if passphrase
        else serialization.NoEncryption()
    )
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, protection)


def name_of(common_name):
    parts = [x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)] if common_name else []
    return x509.Name(parts)


def request(common_name, *names, key=SUBJECT_KEY):
    """A name that is plain text is a DNS name."""
    builder = x509.CertificateSigningRequestBuilder().subject_name(name_of(common_name))
    if names:
        names = [x509.DNSName(name) if isinstance(name, str) else name for name in names]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    digest = None if isinstance(key, ed25519.Ed25519PrivateKey) else hashes.SHA256()
    return builder.sign(key, digest).public_bytes(PEM)


def make_ca(path, *extensions, key=CA_KEY, days=(-1, 3650), is_ca=True):
    """Writes a self-signed certificate, valid between those days from now."""
    key, name = load_key(key), name_of(Path(path).stem)
    first, last = (NOW + timedelta(days=day) for day in days)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, first, last)
    for extension in (x509.BasicConstraints(is_ca, None), *extensions):
        builder = builder.add_extension(extension, critical=True)
    return put(path, builder.sign(key, hashes.SHA256()).public_bytes(PEM))


def issue(*arguments, ca=CA, **options):
    return run("rnsign", "issue", *ca, *arguments, **options)


def certificates(path):
    return x509.load_pem_x509_certificates(Path(path).read_bytes())


def extension(certificate, kind):
    return certificate.extensions.get_extension_for_class(kind)


def entries(output):
    """The manifest's lines after its header."""
    lines = Path(f"{output}.manifest.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines[1:]]
