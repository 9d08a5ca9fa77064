"""A root, an intermediate and their record ca.db in the test's folder, all made by rnsign."""

import base64
import itertools
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
import records
from cryptography import x509
from cryptography.x509 import ocsp
from programs import BUILD, DATA, SANITIZED, Daemon, put, run, start
from records import DB

from pki import CA_KEY, PEM, certificates, load_key, request

ROOT_KEY, SPARE_KEY = DATA / "ca/rsa3072-intermediate.key", DATA / "keys/pkcs1.pem"
ROOT_CA = ("--key", ROOT_KEY, "--ca-cert", "root.crt")
DEVICE_CA = ("--key", CA_KEY, "--ca-cert", "ca.crt")
DELEGATE = ("--key", SPARE_KEY, "--responder-cert", "responder.crt", "--ca-cert", "ca.crt")
# RFC 5280, section 5.3.1.
REASONS = {
    "unspecified": 0,
    "key_compromise": 1,
    "ca_compromise": 2,
    "affiliation_changed": 3,
    "superseded": 4,
    "cessation_of_operation": 5,
    "certificate_hold": 6,
    "privilege_withdrawn": 9,
    "aa_compromise": 10,
}

preloads = pytest.mark.skipif(SANITIZED, reason="AddressSanitizer lets nothing be preloaded")
_jobs = itertools.count()


def make_cas():
    run("rnsign", "ca", "init", *DB, "--key", ROOT_KEY, "--subject", "CN=Root", "--out", "root.crt")
    make_intermediate("CN=Devices", CA_KEY, "ca.crt")


def make_intermediate(subject, key, path):
    """Gives the flags that sign as that CA."""
    new = ("--subject", subject, "--subject-key", key, "--out", path)
    run("rnsign", "ca", "init", *DB, *ROOT_CA, *new)
    return "--key", key, "--ca-cert", path


def through_a_server(key):
    """Gives the flags that sign with that key in a new rnsignd."""
    put("keys/signer.pem", key)
    daemon = Daemon("--keys", "keys", "--engine", "cpu-portable")
    return "--server", daemon.address, "--key", "signer"


def serial_of(path):
    return certificates(path)[0].serial_number


def enrol(*names, ca=DEVICE_CA, flags=(), **options):
    """Issues NAME.crt for each name, and gives their serials."""
    output = f"job-{next(_jobs)}.pem"
    requests = b"".join(request(name, **options) for name in names)
    run("rnsign", "issue", *ca, *DB, *flags, "--out", output, stdin=requests)
    issued = certificates(output)
    for name, certificate in zip(names, issued, strict=True):
        Path(f"{name}.crt").write_bytes(certificate.public_bytes(PEM))
    return [certificate.serial_number for certificate in issued]


def enrol_many(count):
    return enrol(*(f"device-{number}" for number in range(count)))


def enrol_responder(ca=DEVICE_CA, flags=("--profile", "ocsp-responder")):
    """Issues the certificate of `DELEGATE`, and gives its serial."""
    return enrol("responder", ca=ca, flags=flags, key=load_key(SPARE_KEY))[0]


def adopt(path, pem):
    """Imports a certificate that rnsign did not issue, and gives its serial."""
    records.take_in(put(path, pem))
    return serial_of(path)


def listed(*flags):
    """The record's certificates, by serial."""
    return {int(entry["serial"], 16): entry for entry in records.listed(*flags)}


def revoke(*arguments, **options):
    """An argument that is a number is a serial."""
    words = (f"{word:X}" if isinstance(word, int) else word for word in arguments)
    return records.revoke(*words, **options)


def crl_command(*flags, ca=DEVICE_CA, out="crl.pem"):
    return "rnsign", "crl", *ca, *DB, "--out", out, *flags


def read_crl(path="crl.pem", ca="ca.crt"):
    """Checks its signature too."""
    contents = Path(path).read_bytes()
    is_pem = contents.startswith(b"-----")
    crl = (x509.load_pem_x509_crl if is_pem else x509.load_der_x509_crl)(contents)
    assert crl.is_signature_valid(certificates(ca)[0].public_key())
    return crl


def write_crl(*flags, ca=DEVICE_CA, out="crl.pem"):
    run(*crl_command(*flags, ca=ca, out=out))
    return read_crl(out, ca[-1])


def ocsp_command(*flags, ca=DEVICE_CA, out="responses"):
    return "rnsign", "ocsp", *ca, *DB, "--out", out, *flags


def read_responses(path="responses"):
    """By serial, of which none may come twice."""
    lines = Path(path).read_text().splitlines()
    found = (ocsp.load_der_ocsp_response(base64.b64decode(line, validate=True)) for line in lines)
    responses = {response.serial_number: response for response in found}
    assert len(responses) == len(lines)
    return responses


def write_responses(*flags, ca=DEVICE_CA, out="responses"):
    run(*ocsp_command(*flags, ca=ca, out=out))
    return read_responses(out)


def killed_runs(command, count=20):
    """Runs a command whole, then kills it at random moments. After each, yields what it printed."""
    began = time.monotonic()
    printed = run(*command).stdout
    whole, moments = time.monotonic() - began, random.Random(1)
    yield printed
    for _ in range(count):
        process = start(*command, stdout=subprocess.PIPE)
        time.sleep(moments.uniform(0, whole))
        process.kill()
        printed = process.communicate()[0]
        assert process.returncode in (0, -signal.SIGKILL)
        yield printed


def spoiled_runs(command, fault):
    """Runs a command once for each of its calls that change a file, and spoils that call."""
    spoil = os.environ | {"LD_PRELOAD": str(BUILD / "libfolder_faults.so"), "FAULT": fault}
    for step in itertools.count(1):
        done = run(*command, status=None, env=spoil | {"FAULT_AT": str(step)})
        if "a fault is injected" not in done.err:
            assert done.returncode == 0 and step > 5
            return
        assert done.returncode in ((-signal.SIGKILL,) if fault == "kill" else (0, 1))
        yield done
