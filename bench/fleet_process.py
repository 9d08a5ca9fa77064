"""Runs one program at a time in the current folder, and says what it used."""

import contextlib
import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

LAUNCHER = Path(__file__).resolve().with_name("fleet_launcher.py")
STDOUT = Path("stdout")
STDERR = Path("stderr")
REPORT = Path("usage")


class Usage(NamedTuple):
    seconds: float  # Of processor time: user and system, over all threads.
    wall_seconds: float
    peak_mb: float


def run(
    command: str,
    stdin: Path = Path(os.devnull),
    meanwhile: Callable[[subprocess.Popen[bytes]], None] | None = None,
) -> Usage:
    """Leaves the program's output in STDOUT, and raises if it fails."""
    with (
        stdin.open("rb") as source,
        STDOUT.open("wb") as out,
        STDERR.open("wb") as err,
        subprocess.Popen(
            [sys.executable, "-I", "-S", str(LAUNCHER), str(REPORT), *command.split()],
            stdin=source,
            stdout=out,
            stderr=err,
            # RNSIGN_SERVER would move the signing to a process that is not measured.
            env={name: value for name, value in os.environ.items() if name != "RNSIGN_SERVER"},
            process_group=0,
        ) as process,
    ):
        try:
            if meanwhile:
                meanwhile(process)
            process.wait()
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode != 0:
        raise RuntimeError(f"`{command}` failed: {STDERR.read_text()[-2000:]}")
    return Usage(*map(float, REPORT.read_text().split()))


def summary(runs: Sequence[Usage]) -> Usage:
    """The median times, and the highest peak."""
    return Usage(
        statistics.median(each.seconds for each in runs),
        statistics.median(each.wall_seconds for each in runs),
        max(each.peak_mb for each in runs),
    )


def alternate(rounds: int, *jobs: Callable[[], Usage]) -> list[Usage]:
    """Runs the jobs in turn, so that a change in the machine's load falls on all of them."""
    results = [[job() for job in jobs] for _ in range(rounds)]
    return [summary(runs) for runs in zip(*results, strict=True)]


def remove(*names: str) -> None:
    """Removes each file, and those named after it: a manifest, or a record's log."""
    for name in names:
        for path in Path().glob(f"{name}*"):
            path.unlink()
