"""The chains and requests in tests/data/issuing, which lead careless tools astray."""

import csv
import re
from pathlib import Path

import pytest
from pkilint.bin import lint_pkix_cert
from programs import DATA, put, run
from verifiers import Case, assert_accepted, go, java, openssl

from pki import issue

ISSUING, FIELD = DATA / "issuing", DATA / "field"
with (ISSUING / "expected.tsv").open() as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))


def run_row(row, output, *flags):
    flags = ("--out", Path(output).resolve(), *row["flags"].split(), *flags, row["input"])
    ca = ("--key", "ca.key", "--ca-cert", row["ca"])
    return issue(*flags, ca=ca, cwd=ISSUING, status=int(row["outcome"] == "refuse"))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["note"])
def test_each_gets_its_outcome(row):
    done = run_row(row, "out")
    reports = "\n".join(re.findall(r"(?:warning|error): .*", done.err))
    assert re.search(row["words"], reports, re.IGNORECASE)
    assert bool(reports) == (row["outcome"] != "issue")
    if row["outcome"] == "refuse":
        return assert_nothing_in("out")
    text = run("openssl", "storeutl", "-noout", "-text", "out").out
    wanted = row["certificate"]
    assert bool(re.search(wanted.removeprefix("!"), text)) != wanted.startswith("!")


def assert_nothing_in(output):
    assert not Path(output).exists() or not Path(output).read_bytes()


def test_all_that_is_issued_is_accepted(capsys):
    cases, on_common_curves = [], []
    for number, row in enumerate(row for row in ROWS if row["outcome"] != "refuse"):
        run_row(row | {"flags": row["flags"].replace("--chain", "")}, f"{number}.pem", "--chain")
        leaf, end, chain = Path(f"{number}.pem").read_text().partition("END CERTIFICATE-----\n")
        cases.append(Case(put(f"{number}.leaf", leaf + end), put(f"{number}.chain", chain)))
        if "brainpool" not in row["ca"]:
            on_common_curves.append(cases[-1])
        linted = lint_pkix_cert.main(["lint", "-s", "ERROR", str(cases[-1].leaf)])
        assert linted == 0, capsys.readouterr()
    assert_accepted(*cases, by=[openssl])
    assert_accepted(*on_common_curves, by=[go, java])


@pytest.mark.parametrize(
    ("ca", "flags", "warning"),
    [
        ("ca-no-key-usage.crt", "", "no key usage"),
        ("ca.crt", "--profile server --days 3000", "825 days"),
        ("ca.crt", "--profile server --days 826", "825 days"),
        ("ca.crt", "--profile server --days 825", None),
        ("ca.crt", "--profile client --days 3000", None),
    ],
)
def test_what_some_clients_reject_gets_one_warning(ca, flags, warning):
    ca = ("--key", FIELD / "ca.key", "--ca-cert", FIELD / ca)
    done = issue("--out", "out", *flags.split(), FIELD / "web.csr", FIELD / "web.csr", ca=ca)
    assert done.err.count("warning") == bool(warning) and (warning or "") in done.err
