"""The record ca.db in a test's folder, and certificates from elsewhere to put in it."""

import contextlib
import json
import sqlite3
from datetime import timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from programs import run

from pki import CA_CERT, CA_KEY, NOW, PEM, SUBJECT_KEY, certificates, load_key, name_of

DB = ("--db", "ca.db")


def listed(*flags):
    done = run("rnsign", "certs", "list", *DB, "--json", *flags)
    return [json.loads(line) for line in done.out.splitlines()]


def subjects(*flags):
    return [each["subject"].removeprefix("CN=") for each in listed(*flags)]


def serials(*flags):
    return [int(each["serial"], 16) for each in listed(*flags)]


def take_in(*arguments, **options):
    return run("rnsign", "certs", "import", *DB, *arguments, **options)


def revoke(*arguments, **options):
    return run("rnsign", "revoke", *DB, *arguments, **options)


def sql(statement, file="ca.db"):
    with contextlib.closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(statement).fetchall()


def foreign(common_name, days=(-1, 100), serial=None, key=SUBJECT_KEY):
    """A certificate of the tests' CA, not made by rnsign, valid between those days from now."""
    (ca,) = certificates(CA_CERT)
    first, last = (NOW + timedelta(days=day) for day in days)
    serial = serial or x509.random_serial_number()
    builder = x509.CertificateBuilder(
        ca.subject, name_of(common_name), key.public_key(), serial, first, last
    )
    return builder.sign(load_key(CA_KEY), hashes.SHA256()).public_bytes(PEM)
