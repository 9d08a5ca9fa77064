"""Other people's verifiers. Each gives "ok" or a complaint for every case."""

import hashlib
import os
import re
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from programs import BUILD, put, run

JUDGES = Path(__file__).parent / "judges"
OPENSSL_PURPOSES = {
    "any": "any",
    "server_auth": "sslserver",
    "client_auth": "sslclient",
    "code_signing": "codesign",
    "email_protection": "smimesign",
    "time_stamping": "timestampsign",
}


class Case(NamedTuple):
    leaf: Path
    chain: Path  # It ends with the root.
    purposes: tuple = ("any",)


def openssl(cases):
    verdicts = dict.fromkeys(cases, "ok")
    for (chain, purposes), group in groupby(cases, lambda case: case[1:]):
        by_file = {str(case.leaf): case for case in group}
        text = Path(chain).read_text()
        trust = ("-trusted", put("judge.root", text[text.rindex("-----BEGIN") :]))
        strictly = ("-x509_strict", "-auth_level", 2, "-policy", "anyPolicy", "-untrusted", chain)
        for purpose in purposes:
            purpose = ("-purpose", OPENSSL_PURPOSES[purpose])
            done = run("openssl", "verify", *trust, *strictly, *purpose, *by_file, status=None)
            complaints = re.findall(r"(?s)(.*?)error (\S+): verification failed", done.err)
            complaints = {file: complaint for complaint, file in complaints}
            for file in by_file.keys() - re.findall(r"(\S+): OK", done.out):
                verdicts[by_file[file]] = complaints.get(file, done.err)
    return [verdicts[case] for case in cases]


def ask(command, cases):
    lines = "".join(f"{leaf} {chain} {' '.join(purposes)}\n" for leaf, chain, purposes in cases)
    verdicts = run(*command, stdin=lines.encode()).out.splitlines()
    assert len(verdicts) == len(cases)
    return verdicts


def go(cases):
    source = JUDGES / "verify.go"
    program = BUILD / f"verify-{hashlib.sha256(source.read_bytes()).hexdigest()[:16]}"
    if not program.exists():
        draft = f"{program}.{os.getpid()}"
        run("go", "build", "-trimpath", "-o", draft, source, env=os.environ | {"CGO_ENABLED": "0"})
        os.replace(draft, program)
    return ask([program], cases)


def java(cases):
    return ask(["java", "-XX:TieredStopAtLevel=1", JUDGES / "Verify.java"], cases)


def assert_accepted(*cases, by=(openssl, go)):
    for verifier in by:
        assert verifier(cases) == ["ok"] * len(cases), verifier.__name__
