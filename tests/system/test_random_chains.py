"""Over random chains, profiles and requests, rnsign issues just what OpenSSL and Go accept."""

import json
import os
import random
import re
from ipaddress import ip_address, ip_network
from pathlib import Path

from chains import (
    EXAMPLE_OID,
    SIGNS,
    Ca,
    Critical,
    alt_names,
    ask_for,
    email,
    profile,
    purposes,
    subject_of,
    upn,
    uri,
    utf8_mailbox,
)
from cryptography import x509
from programs import put
from verifiers import Case, go, java, openssl

from pki import entries, issue

SEED = int(os.environ.get("RNSIGN_SEED", "1"))
JOBS, REQUESTS = 50, 20
HOSTS = ["example.com", "a.example.com", "A.Example.COM", "b.a.example.com", "badexample.com"]
HOSTS += ["example.org", "a.example.org"]
DOMAINS = ["example.com", ".example.com", "A.example.com", "example.org", "com"]
ADDRESSES = ["10.0.0.1", "10.1.2.3", "192.0.2.7", "2001:db8::1"]
NETWORKS = ["10.0.0.0/8", "10.1.0.0/16", "0.0.0.0/0", "2001:db8::/32"]
PURPOSES = ["server_auth", "client_auth", "email_protection"]
POLICIES = ["1.3.6.1.4.1.32473.1", "1.3.6.1.4.1.32473.2", "2.5.29.32.0"]


class Dice(random.Random):
    def chance(self, percent):
        return self.randrange(100) < percent

    def some(self, items):
        return self.sample(items, self.randint(1, len(items) - 1))

    def subtrees(self, is_permitted, with_directories):
        # rnsign takes an excluded "" to exclude the mailboxes that neither verifier looks at.
        mailboxes = [*DOMAINS, "ann@example.com", *[""] * is_permitted]
        kinds = [
            x509.DNSName(self.choice(DOMAINS)),
            x509.DNSName(self.choice([*DOMAINS, ""])),
            x509.IPAddress(ip_network(self.choice(NETWORKS))),
            email(self.choice(mailboxes)),
            uri(self.choice([*DOMAINS, ""])),
        ]
        if with_directories:
            kinds += [x509.DirectoryName(subject_of(self.choice(["O=Example", "O=other"])))]
            kinds += [upn("@example.com")]
        return self.sample(kinds, self.randint(1, 3))

    def ca(self, name, **options):
        extensions = []
        if self.chance(50):
            # Go rejects a CA with critical constraints on kinds of name that it does not know.
            critical = self.chance(50)
            permitted, excluded = (self.subtrees(side, not critical) for side in (True, False))
            sides = [(permitted, None), (permitted, None), (None, excluded), (permitted, excluded)]
            limits = x509.NameConstraints(*self.choice(sides))
            extensions.append(Critical(limits) if critical else limits)
        if self.chance(15):
            extensions.append(purposes(*self.some([*PURPOSES, "any"])))
        if self.chance(60):
            extensions.append(policies(self.some(POLICIES)))
        if self.chance(12):
            extensions.append(Critical(x509.PolicyConstraints(self.randint(0, 2), None)))
        if self.chance(5):
            extensions.append(Critical(x509.InhibitAnyPolicy(0)))
        if self.chance(4):
            unknown = x509.UnrecognizedExtension(EXAMPLE_OID, b"\5\0")
            extensions.append(self.choice([unknown, Critical(unknown)]))
        if self.chance(4):
            options["days"] = self.choice([(-9, -1), (1, 9), (-1, 9)])
        if self.chance(20):
            options["path_length"] = self.randint(0, 2)
        return Ca(f"O=Example/CN={name}", *extensions, **options)

    def chain(self):
        parent = None
        for number in range(self.randint(0, 2)):
            parent = self.ca(f"CA {number}", parent=parent)
        return self.ca("Issuing CA", parent=parent, issues=True)

    def name(self):
        host = self.choice(HOSTS)
        return self.choice(
            [
                host,
                host,
                f"*.{host}",
                x509.IPAddress(ip_address(self.choice(ADDRESSES))),
                email(f"{self.choice(['ann', 'Ann', 'bob'])}@{host}"),
                uri(self.choice([f"spiffe://{host}/db", f"https://{host}:8443/?a#b"])),
                uri(self.choice(["urn:example:7", "https://10.0.0.1/", f"ftp://ann@{host}/"])),
                self.choice([utf8_mailbox(f"é@{host}"), upn(f"ann@{host}")]),
            ]
        )

    def claims(self):
        subject = f"O={self.choice(['Example', 'EXAMPLE', 'Other'])}"
        subject += f"/CN={self.choice([*HOSTS, 'Ann Lee', 'Ann Lee', 'Ann Lee', 'db'])}"
        if self.chance(10):
            subject += f"/E=ann@{self.choice(HOSTS)}"
        return subject, alt_names(*(self.name() for _ in range(self.randint(1, 2))))


def policies(ids):
    return x509.CertificatePolicies(
        [x509.PolicyInformation(x509.ObjectIdentifier(each), None) for each in ids]
    )


def run_job(dice, job):
    """Gives each request's manifest entry, and its certificate or the one it would have had."""
    ca, wanted = dice.chain(), tuple(dice.some(PURPOSES))
    ids = dice.some(POLICIES[:2]) if dice.chance(60) else []
    claims = [dice.claims() for _ in range(REQUESTS)]
    settings = f"extended_key_usage = {json.dumps(wanted)}\npolicies = {json.dumps(ids)}"
    requests = b"".join(ask_for(*each) for each in claims)
    flags = ("--out-dir", f"job{job}", *profile(settings))
    done = issue(*flags, stdin=requests, ca=ca.flags(f"{job}.chain"), status=None)
    if Path(f"job{job}").exists():
        results = entries(f"job{job}")
    else:
        results = [{"status": "refused", "reason": done.err}] * REQUESTS
    assert done.returncode == any(entry["status"] != "issued" for entry in results), done.err
    shared = [Critical(SIGNS), purposes(*wanted), *([policies(ids)] if ids else [])]
    for number, (entry, each) in enumerate(zip(results, claims, strict=True)):
        if entry["status"] == "issued":
            leaf = Path(f"job{job}", entry["file"])
        else:
            leaf = put(f"{job}-{number}.refused", ca.certify(*each, *shared))
        yield entry, Case(leaf, f"{job}.chain", wanted)


def test_rnsign_and_the_verifiers_agree():
    dice = Dice(SEED)
    results, cases = zip(*(each for job in range(JOBS) for each in run_job(dice, job)), strict=True)
    verdicts = zip(results, cases, openssl(cases), go(cases), java(cases), strict=True)
    for entry, case, by_openssl, by_go, by_java in verdicts:
        is_accepted = by_openssl == by_go == "ok"
        # OpenSSL fails to match a mailbox in UTF-8 to an excluded domain with a leading dot.
        if re.search(r"SmtpUTF8Mailbox.*'email:\.\S+' is excluded", entry.get("reason", "")):
            continue
        assert is_accepted == (entry["status"] == "issued"), (entry, case, by_openssl, by_go)
        # Java also crashes on some constraints, such as empty ones, whatever the leaf.
        if is_accepted and "Java" not in str(entry.get("warnings")):
            assert "CertPathValidatorException" not in by_java, (entry, case, by_java)
    issued = sum(entry["status"] == "issued" for entry in results)
    assert len(results) / 5 < issued < len(results) * 4 / 5
