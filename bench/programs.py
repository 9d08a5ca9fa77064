"""Times whole programs: start-up, the CLI's line commands, and the Python client."""

import contextlib
import importlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import single_calls

ITEMS = 50_000
KEYS = 1000
LOG = Path("server.log")


def seconds_for(command: str, stdin: bytes = b"") -> float:
    began = time.perf_counter()
    subprocess.run(command.split(), input=stdin, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


@contextlib.contextmanager
def server(keys: str, *flags: str) -> Iterator[str]:
    with (
        LOG.open("w") as output,
        subprocess.Popen(
            ["rnsignd", "--keys", keys, "--listen", "127.0.0.1:0", *flags], stderr=output
        ) as process,
    ):
        try:
            while not (found := re.search(r"listening on (\S+)\n", LOG.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(LOG.read_text())
                time.sleep(0.01)
            yield found[1]
        finally:
            process.terminate()


def seconds_to_load_keys() -> float:
    Path("many").mkdir()
    for number in range(KEYS):
        Path(f"many/{number}.pem").hardlink_to("keys/k.pem")
    began = time.perf_counter()
    with server("many"):
        return time.perf_counter() - began


def python_client(package: Path) -> dict[str, float]:
    """The overhead is all the processor time of this process, gRPC's threads included."""
    seconds_for(f"pip install -qq --no-build-isolation --no-deps --target site {package}")
    sys.path.insert(0, "site")
    messages = [b"%100d" % number for number in range(ITEMS)]
    with server("keys") as address, importlib.import_module("rnsign").Client(address) as client:
        client.sign("k", b"")
        began, used = time.perf_counter(), time.process_time()
        count = sum(1 for _ in client.sign_many("k", messages))
        return {
            "python_per_second": count / (time.perf_counter() - began),
            "python_overhead_us": 1e6 * (time.process_time() - used) / count,
        }


def python_single_calls() -> dict[str, float]:
    with server("keys", "--metrics-listen", "127.0.0.1:0") as address:
        (metrics_url,) = re.findall(r"metrics at (\S+)\n", LOG.read_text())
        return single_calls.measure(address, metrics_url, "k")


def measure() -> dict[str, float]:
    package = Path(__file__).resolve().parents[1] / "client/python"
    claims = b"".join(
        b'{"iss":"https://example.org","sub":"user %d","aud":["a","b"],"exp":2000000000}\n' % number
        for number in range(ITEMS)
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("keys").mkdir()
        seconds_for("rnsign keygen keys/k.pem")
        rounds = [
            [
                ITEMS / seconds_for(f"rnsign {command} --key keys/k.pem", claims)
                for command in ("sign --lines", "jwt")
            ]
            for _ in range(3)
        ]
        return {
            "one_file_seconds": statistics.median(
                seconds_for("rnsign sign --key keys/k.pem -") for _ in range(9)
            ),
            "lines_per_second": statistics.median(lines for lines, _ in rounds),
            "tokens_per_second": statistics.median(tokens for _, tokens in rounds),
            f"start_with_{KEYS}_keys_seconds": seconds_to_load_keys(),
            **python_client(package),
            **python_single_calls(),
        }
