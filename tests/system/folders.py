"""Changes key folders with the command line, and looks at them."""

import json
from datetime import datetime
from pathlib import Path

from programs import put, run


def rotate(*flags, name="k", **options):
    return run("rnsign", "rotate", "--keys", "keys", name, *flags, **options)


def retire(version, *flags, name="k", **options):
    return run("rnsign", "retire", "--keys", "keys", name, version, *flags, **options)


def details(*flags):
    """The first key's versions by number; by default as the folder has them."""
    key = json.loads(run("rnsign", "keys", "--json", *(flags or ("--keys", "keys"))).out)[0]
    return {each["version"]: each for each in key["version_details"]}


def states(*flags):
    return {number: each["state"] for number, each in details(*flags).items()}


def seconds(date):
    return datetime.fromisoformat(date).timestamp()


def put_dates(path, **dates):
    return put(path, json.dumps(dates))


def snapshot(folder="keys"):
    """All that is in it, hidden or not."""
    return {
        str(path): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in Path(folder).rglob("*")
    }
