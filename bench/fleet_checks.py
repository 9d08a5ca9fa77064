"""Checks what the timed programs wrote: every count, and a sample with cryptography."""

import base64
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.x509 import ocsp
from fleet_inputs import device_name, listed

SAMPLE = 50


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise RuntimeError(f"{what}: expected {wanted}, and found {found}")


def sample(what: str, items: Iterable[bytes], count: int) -> list[tuple[int, bytes]]:
    """Checks the number of items, and gives some of them, from all over, with their positions."""
    chosen, found = [], 0
    for found, item in enumerate(items, 1):
        if (count - found) % max(1, count // SAMPLE) == 0:
            chosen.append((found - 1, item))
    expect(what, found, count)
    return chosen


def lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from file


def pem_blocks(path: Path) -> Iterator[bytes]:
    block = []
    for line in lines(path):
        block.append(line)
        if line.startswith(b"-----END"):
            yield b"".join(block)
            block.clear()


def certificate(name: str) -> x509.Certificate:
    return x509.load_pem_x509_certificate(Path(name).read_bytes())


def verify(signer: str, signature: bytes, message: bytes) -> None:
    key = certificate(signer).public_key()
    assert isinstance(key, rsa.RSAPublicKey)
    key.verify(signature, message, padding.PKCS1v15(), SHA256())


def certificates(path: Path, count: int) -> None:
    for number, block in sample("certificates", pem_blocks(path), count):
        issued = x509.load_pem_x509_certificate(block)
        issued.verify_directly_issued_by(certificate("ca.crt"))
        names = issued.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        expect("names", names.get_values_for_type(x509.DNSName), [device_name(number)])


def record(name: str, count: int) -> list[str]:
    """Gives the serials of the record, whose certificates must all be valid."""
    serials = [each["serial"] for each in listed(name) if each["state"] == "valid"]
    expect(f"valid certificates in {name}", len(serials), count)
    return serials


def signatures(path: Path, count: int) -> None:
    """The messages must be the devices' names."""
    for number, line in sample("signatures", lines(path), count):
        verify("ca.crt", base64.b64decode(line), device_name(number).encode())


def good_response(der: bytes, signer: str) -> int:
    """Gives the serial that the response is for."""
    response = ocsp.load_der_ocsp_response(der)
    verify(signer, response.signature, response.tbs_response_bytes)
    expect("OCSP status", response.certificate_status, ocsp.OCSPCertStatus.GOOD)
    return response.serial_number


def responses(path: Path, count: int, signer: str) -> None:
    chosen = sample("OCSP responses", lines(path), count)
    serials = {good_response(base64.b64decode(line), signer) for _, line in chosen}
    expect("serials in the sample of responses", len(serials), len(chosen))


def crl(path: Path, serials: Collection[str]) -> None:
    found = x509.load_pem_x509_crl(path.read_bytes())
    verify("ca.crt", found.signature, found.tbs_certlist_bytes)
    expect(f"entries in {path}", len(found), len(serials))
    missing = {int(serial, 16) for serial in serials} - {entry.serial_number for entry in found}
    expect(f"serials missing from {path}", len(missing), 0)
    reason = found[0].extensions.get_extension_for_class(x509.CRLReason).value.reason
    expect(f"the reason in {path}", reason, x509.ReasonFlags.superseded)
