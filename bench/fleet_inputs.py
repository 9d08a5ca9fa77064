"""Makes the fleet benchmark's CA, requests, tables and index, in the current folder."""

import base64
import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    PublicFormat,
    load_pem_private_key,
)
from fleet_process import STDOUT, run

# Work on a GPU would not show as processor time.
CA_KEY = "--gpus none --key ca.key"
CA = f"{CA_KEY} --ca-cert ca.crt"
RESPONDER = "--gpus none --key responder.key --responder-cert responder.crt --ca-cert ca.crt"
SHA256_WITH_RSA = bytes.fromhex("300d06092a864886f70d01010b0500")


def device_id(number: int) -> str:
    """Ids are of one length, and are spread evenly over an index of names."""
    return hashlib.sha256(b"%d" % number).hexdigest()[:16]


def device_name(number: int) -> str:
    return f"{device_id(number)}.example.com"


def private_key(key_file: str) -> rsa.RSAPrivateKey:
    key = load_pem_private_key(Path(key_file).read_bytes(), None)
    assert isinstance(key, rsa.RSAPrivateKey)
    return key


def request_body(key_file: str, name: str) -> bytes:
    request = (
        x509.CertificateSigningRequestBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={name},O=Example"))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    )
    return request.sign(private_key(key_file), SHA256()).tbs_certrequest_bytes


def write_requests(path: Path, key_file: str, count: int) -> None:
    """The requests share a key. rnsign signs them, as cryptography would take minutes."""
    template, first = request_body(key_file, device_name(0)), device_name(0).encode()
    bodies = [template.replace(first, device_name(number).encode()) for number in range(count)]
    lines = Path("bodies")
    lines.write_text("".join(f"{body.hex()}\n" for body in bodies))
    run(f"rnsign sign --gpus none --key {key_file} --lines --hex", lines)
    lines.unlink()
    with STDOUT.open() as signatures, path.open("wb") as out:
        for body, signature in zip(bodies, signatures, strict=True):
            content = body + SHA256_WITH_RSA + b"\x03\x82\x01\x01\x00" + base64.b64decode(signature)
            text = base64.b64encode(b"\x30\x82" + len(content).to_bytes(2) + content)
            out.write(b"-----BEGIN CERTIFICATE REQUEST-----\n")
            out.writelines(text[at : at + 64] + b"\n" for at in range(0, len(text), 64))
            out.write(b"-----END CERTIFICATE REQUEST-----\n")


def make_ca() -> None:
    """Makes an RSA-2048 root, a responder that it delegates to, and a key for devices."""
    for name in ("ca", "responder", "device"):
        run(f"rnsign keygen --bits 2048 {name}.key")
    run(f"rnsign ca init {CA_KEY} --subject O=Example,CN=Fleet --out ca.crt")
    write_requests(Path("responder.csr"), "responder.key", 1)
    run(f"rnsign issue {CA} --profile ocsp-responder --out responder.crt responder.csr")


def write_table(path: Path, count: int) -> None:
    """Each row has an RSA-2048 public key of its own, whose private half nobody has."""
    key = private_key("device.key").public_key()
    template = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    modulus = key.public_numbers().n
    before, after = template.split(modulus.to_bytes(256))
    # Steps of this size keep a modulus free of small factors.
    step = math.lcm(*range(1, 1000))
    with path.open("w") as out:
        out.write("id,public_key\n")
        for number in range(count):
            der = before + (modulus + number * step).to_bytes(256) + after
            out.write(f"{device_id(number)},{base64.b64encode(der).decode()}\n")


def listed(record: str) -> Iterator[dict[str, str]]:
    """What `certs list` says of each certificate. Read all before running another program."""
    run(f"rnsign certs list --db {record} --json")
    with STDOUT.open() as lines:
        yield from map(json.loads, lines)


def write_index(path: Path, certificates: Iterable[dict[str, str]]) -> None:
    """Writes the index of `openssl ca` that says what rnsign's record says."""

    def date(text: str) -> str:
        return f"{datetime.fromisoformat(text):%y%m%d%H%M%SZ}"

    with path.open("w") as out:
        for each in certificates:
            state, revocation = "V", ""
            if each["state"] == "revoked":
                state, revocation = "R", f"{date(each['revoked_at'])},{each['reason']}"
            subject = "/" + each["subject"].replace(",", "/")
            cells = (state, date(each["not_after"]), revocation, each["serial"], "unknown", subject)
            out.write("\t".join(cells) + "\n")
