"""Chains of CAs, and requests and certificates with any content, made by `cryptography`."""

import base64
from datetime import timedelta
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from programs import put

from pki import CA_KEY, NOW, PEM, SUBJECT_KEY, load_key, name_of

PURPOSES = {
    "server_auth": x509.ExtendedKeyUsageOID.SERVER_AUTH,
    "client_auth": x509.ExtendedKeyUsageOID.CLIENT_AUTH,
    "code_signing": x509.ExtendedKeyUsageOID.CODE_SIGNING,
    "email_protection": x509.ExtendedKeyUsageOID.EMAIL_PROTECTION,
    "time_stamping": x509.ExtendedKeyUsageOID.TIME_STAMPING,
    "any": x509.ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE,
}
SIGNS = x509.KeyUsage(True, *[False] * 8)
SIGNS_CERTIFICATES = x509.KeyUsage(*[False] * 5, True, True, False, False)
EXAMPLE_OID = x509.ObjectIdentifier("1.3.6.1.4.1.32473.7")
issuing_key = cache(lambda: load_key(CA_KEY))


class Critical:
    def __init__(self, value):
        self.value = value


def purposes(*names):
    return x509.ExtendedKeyUsage([PURPOSES[name] for name in names])


def der(tag, *parts):
    content = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    digits = len(content).to_bytes(3, "big").lstrip(b"\0")
    length = bytes([len(content)]) if len(content) < 128 else bytes([128 + len(digits)]) + digits
    return bytes([tag]) + length + content


def upn(text, tag=0x0C):
    return x509.OtherName(x509.ObjectIdentifier("1.3.6.1.4.1.311.20.2.3"), der(tag, text))


def utf8_mailbox(text):
    return x509.OtherName(x509.ObjectIdentifier("1.3.6.1.5.5.7.8.9"), der(0x0C, text))


def uri(text):
    return x509.UniformResourceIdentifier(text)


def email(text):
    return x509.RFC822Name._init_without_validation(text)


def alt_names(*names):
    """A name that is plain text is a DNS name."""
    return x509.SubjectAlternativeName(
        [x509.DNSName(name) if isinstance(name, str) else name for name in names]
    )


def subject_of(text):
    """Takes a common name, or attributes in order as in "C=US/CN=a"."""
    if isinstance(text, x509.Name):
        return text
    if "=" not in text:
        return name_of(text)
    types = {"E": x509.OID_EMAIL_ADDRESS, "unstructuredName": x509.NameOID.UNSTRUCTURED_NAME}
    return x509.Name.from_rfc4514_string(",".join(reversed(text.split("/"))), types)


def extend(builder, extensions):
    for each in extensions:
        is_critical = isinstance(each, Critical)
        builder = builder.add_extension(each.value if is_critical else each, is_critical)
    return builder


def ask_for(subject, *extensions, key=SUBJECT_KEY):
    builder = x509.CertificateSigningRequestBuilder().subject_name(subject_of(subject))
    return extend(builder, extensions).sign(key, hashes.SHA256()).public_bytes(PEM)


def raw_request(subject, attributes=b""):
    """From the DER of its fields, which may be what no library would write."""
    key = SUBJECT_KEY.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    body = der(0x30, der(2, b"\0"), subject, key, der(0xA0, attributes))
    signature = SUBJECT_KEY.sign(body, ec.ECDSA(hashes.SHA256()))
    algorithm = der(0x30, der(6, bytes.fromhex("2a8648ce3d040302")))
    return request_pem(der(0x30, body, algorithm, der(3, b"\0", signature)))


def request_pem(content):
    label = b"CERTIFICATE REQUEST-----\n"
    return b"-----BEGIN " + label + base64.encodebytes(content) + b"-----END " + label


class Ca:
    """With no `parent` it is a root. One that `issues` has the key that rnsign is given."""

    def __init__(self, name, *extensions, parent=None, issues=False, key=None, **options):
        self.name, self.parent = subject_of(name), parent
        self.key = key or (issuing_key() if issues else ec.generate_private_key(ec.SECP256R1()))
        basics = Critical(x509.BasicConstraints(True, options.pop("path_length", None)))
        usage = [Critical(each) for each in options.pop("usage", [SIGNS_CERTIFICATES])]
        self.pem = (parent or self).certify(
            name, basics, *usage, *extensions, key=self.key, **options
        )

    def certify(self, subject, *extensions, key=SUBJECT_KEY, days=(-1, 3650), key_ids=True):
        period = (NOW + timedelta(days=day) for day in days)
        builder = x509.CertificateBuilder(
            self.name, subject_of(subject), key.public_key(), x509.random_serial_number(), *period
        )
        if key_ids:
            extensions += (
                x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()),
            )
        return extend(builder, extensions).sign(self.key, hashes.SHA256()).public_bytes(PEM)

    def chain(self):
        return self.pem + (self.parent.chain() if self.parent else b"")

    def flags(self, path="chain.crt"):
        return "--key", CA_KEY, "--ca-cert", put(path, self.chain())


def profile(text):
    return "--profile-file", put("profiles.toml", "[profiles.p]\n" + text), "--profile", "p"
