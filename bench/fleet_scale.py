"""Takes fleets of two sizes through their life, to see how time and memory grow."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

import fleet_checks as check
import fleet_inputs as inputs
from fleet_inputs import CA
from fleet_process import STDOUT, Usage, alternate, remove, run
from fleet_report import Figure

RECORD = "scale.db"
LOOKUPS_A_ROUND = 5
# Growth counts as linear while a certificate of the large fleet costs less than this many of the
# small one's.
LINEAR = 1.25
STEPS = {
    "table": "issue --db --table",
    "import": "certs import, random serials",
    "ocsp": "ocsp",
    "revoke": "revoke, a tenth",
    "crl": "crl of that tenth",
    "list": "certs list --json",
}


def issue(count: int, flags: str) -> Usage:
    remove("fleet.pem")
    templates = "--subject O=Example,CN={id} --san DNS:{id}.example.com"
    usage = run(f"rnsign issue {CA} {flags} --table fleet.csv {templates} --out fleet.pem")
    check.certificates(Path("fleet.pem"), count)
    return usage


def life(count: int, lookups: int) -> dict[str, Usage]:
    """Runs each of STEPS once, and then the lookups. Files go as soon as they can: they are big."""
    used = {}
    chance = random.Random(count)
    inputs.write_table(Path("fleet.csv"), count)

    # Serials that are issued with --db rise with time. Those without are wholly random.
    issue(count, "")
    used["import"] = run("rnsign certs import --db imported.db fleet.pem")
    check.record("imported.db", count)
    remove("imported.db")

    used["table"] = issue(count, f"--db {RECORD}")
    remove("fleet.pem", "fleet.csv")
    tenth = chance.sample(check.record(RECORD, count), count // 10)

    used["ocsp"] = run(f"rnsign ocsp {CA} --db {RECORD} --out responses")
    check.responses(Path("responses"), count, "ca.crt")
    remove("responses")

    Path("serials").write_text("\n".join(tenth) + "\n")
    used["revoke"] = run(f"rnsign revoke --db {RECORD} --reason superseded serials")
    used["crl"] = run(f"rnsign crl {CA} --db {RECORD} --out scale.crl")
    check.crl(Path("scale.crl"), tenth)

    used["list"] = run(f"rnsign certs list --db {RECORD} --json")
    states = [json.loads(line)["state"] == "revoked" for line in check.lines(STDOUT)]
    check.expect("listed, and revoked", (len(states), sum(states)), (count, len(tenth)))

    def look_up() -> Usage:
        name = inputs.device_name(chance.randrange(count))
        usage = run(f"rnsign certs list --db {RECORD} --name {name}")
        rows = STDOUT.read_text().splitlines()[1:]
        check.expect(f"rows for {name}", [name in row for row in rows], [True])
        return usage

    used["lookup"], used["start"] = alternate(lookups, look_up, lambda: run("rnsign --version"))
    remove(RECORD, "scale.crl")
    return used


def measure(small: int, large: int, rounds: int) -> Iterator[Figure]:
    """Times are for each certificate of the fleet, also where a step touches only a tenth."""
    lookups = LOOKUPS_A_ROUND * rounds
    fleets = [("small", small, life(small, lookups)), ("large", large, life(large, lookups))]
    for step, command in STEPS.items():
        costs = []
        for size, count, used in fleets:
            name, usage = f"scale_{step}_{size}", used[step]
            costs.append(1e6 * usage.seconds / count)
            yield Figure(name, f"{command}: for each of {count:,} certificates", costs[-1], "us")
            yield Figure(f"{name}_memory", "  peak memory", usage.peak_mb, "MB", under=200)
        growth = costs[1] / costs[0]
        work = "  time for each, against the smaller fleet"
        yield Figure(f"scale_{step}_growth", work, growth, "x", under=LINEAR)
    for size, count, used in fleets:
        lookup, start = (1e3 * used[step].wall_seconds for step in ("lookup", "start"))
        work = f"certs list --name among {count:,}, wall time"
        yield Figure(f"lookup_{size}", work, lookup, "ms", under=50)
        yield Figure(f"start_{size}", "  rnsign --version, wall time", start, "ms")
