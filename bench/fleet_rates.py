"""Sets issuing, OCSP and CRLs beside plain signing and OpenSSL, on one record."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import fleet_checks as check
import fleet_inputs as inputs
import fleet_responder
from fleet_inputs import CA, CA_KEY, RESPONDER
from fleet_process import STDOUT, Usage, alternate, remove, run, summary
from fleet_report import Figure

RECORD = "rates.db"
OPENSSL_REQUESTS = 5000
OPENSSL_CONFIG = """\
[ca]
default_ca = fleet
[fleet]
database = index.txt
crlnumber = crlnumber
certificate = ca.crt
private_key = ca.key
default_md = sha256
default_crl_days = 7
unique_subject = no
crl_extensions = extensions
[extensions]
authorityKeyIdentifier = keyid
"""


def issuing(count: int, rounds: int) -> Iterator[Figure]:
    """Leaves the certificates in RECORD."""
    inputs.write_requests(Path("requests.pem"), "device.key", count)

    def issue(flags: str) -> Usage:
        remove("issued.pem", RECORD)
        usage = run(f"rnsign issue {CA} {flags} --out issued.pem requests.pem")
        check.certificates(Path("issued.pem"), count)
        if flags:
            check.record(RECORD, count)
        return usage

    plain, recorded = alternate(rounds, lambda: issue(""), lambda: issue(f"--db {RECORD}"))
    remove("issued.pem", "requests.pem")
    yield Figure("issue", f"rnsign issue, {count:,} requests", count / plain.seconds, "/s")
    yield Figure("issue_db", "rnsign issue --db", count / recorded.seconds, "/s")
    ratio = plain.seconds / recorded.seconds
    yield Figure("issue_db_vs_issue", "  against the rate without --db", ratio, "x", at_least=0.85)


def ocsp(count: int, rounds: int) -> Iterator[Figure]:
    messages = Path("messages")
    messages.write_text("".join(f"{inputs.device_name(number)}\n" for number in range(count)))

    def sign() -> Usage:
        usage = run(f"rnsign sign {CA_KEY} --lines", messages)
        check.signatures(STDOUT, count)
        return usage

    def respond(flags: str, signer: str) -> Usage:
        usage = run(f"rnsign ocsp {flags} --db {RECORD} --out responses")
        check.responses(Path("responses"), count, signer)
        remove("responses")
        return usage

    plain, by_ca, delegated = alternate(
        rounds, sign, lambda: respond(CA, "ca.crt"), lambda: respond(RESPONDER, "responder.crt")
    )
    yield Figure("sign", "rnsign sign --lines", count / plain.seconds, "/s")
    for name, work, usage in (
        ("ocsp", "rnsign ocsp", by_ca),
        ("ocsp_delegated", "rnsign ocsp, by a delegated responder", delegated),
    ):
        yield Figure(name, work, count / usage.seconds, "/s")
        ratio = plain.seconds / usage.seconds
        yield Figure(f"{name}_vs_sign", "  against plain signing", ratio, "x", at_least=0.85)

    # The index has only what is asked for, so that loading it does not count against OpenSSL.
    asked = list(itertools.islice(inputs.listed(RECORD), OPENSSL_REQUESTS))
    index, serials = Path("asked.txt"), [each["serial"] for each in asked]
    inputs.write_index(index, asked)
    runs = [used for _ in range(rounds) if (used := fleet_responder.measure(index, serials))]
    peer = len(asked) / summary(runs).seconds if runs else None
    yield Figure("openssl_ocsp", f"openssl ocsp, {len(asked):,} requests", peer, "/s")
    lead = count / by_ca.seconds / peer if peer else None
    yield Figure("ocsp_vs_openssl", "  rnsign ocsp against it", lead, "x")


def crl(count: int, rounds: int) -> Iterator[Figure]:
    """Revokes all of RECORD."""
    serials = check.record(RECORD, count)
    Path("serials").write_text("\n".join(serials) + "\n")
    run(f"rnsign revoke --db {RECORD} --reason superseded serials")
    inputs.write_index(Path("index.txt"), inputs.listed(RECORD))
    Path("openssl.cnf").write_text(OPENSSL_CONFIG)
    Path("crlnumber").write_text("01\n")

    def by_openssl() -> Usage:
        remove("openssl.crl")
        usage = run("openssl ca -config openssl.cnf -gencrl -out openssl.crl")
        check.crl(Path("openssl.crl"), serials)
        return usage

    def by_rnsign(replacing: bool) -> Usage:
        out = Path("rnsign.crl")
        if not replacing:
            out.unlink(missing_ok=True)
        earlier = out.read_bytes() if replacing else None
        usage = run(f"rnsign crl {CA} --db {RECORD} --out {out}")
        check.crl(out, serials)
        check.expect("a new CRL", out.read_bytes() != earlier, True)
        return usage

    peer, first, later = alternate(
        rounds, by_openssl, lambda: by_rnsign(False), lambda: by_rnsign(True)
    )
    for name, work, usage in (
        ("openssl_crl", f"openssl ca -gencrl, {count:,} entries", peer),
        ("crl", "rnsign crl, to a new file", first),
        ("crl_replacing", "rnsign crl, replacing one of that size", later),
    ):
        yield Figure(name, work, usage.seconds, "s")
        yield Figure(f"{name}_memory", "  peak memory", usage.peak_mb, "MB")
        if usage is not peer:
            ratio = peer.seconds / usage.seconds
            yield Figure(f"{name}_vs_openssl", "  speed against OpenSSL", ratio, "x", at_least=3)


def measure(count: int, rounds: int) -> list[Figure]:
    figures = [*issuing(count, rounds), *ocsp(count, rounds), *crl(count, rounds)]
    remove(RECORD)
    return figures
