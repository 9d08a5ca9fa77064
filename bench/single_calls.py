"""Times `sign` of the Python clients: a lone call, and many callers that share one client."""

import asyncio
import importlib
import re
import statistics
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

CALLERS = 256
SECONDS = 2


def calls_served(metrics_url: str) -> float:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(metrics_url, timeout=30) as reply:
        text = reply.read().decode()
    return sum(map(float, re.findall(r"^rnsign_calls_total\{.*\} (\S+)$", text, re.MULTILINE)))


def with_threads(address: str, key: str, callers: int) -> list[float]:
    """Each caller signs again when it is answered. Gives the seconds that each call took."""
    latencies: list[float] = []

    def caller(message: bytes) -> None:
        while (began := time.perf_counter()) < until:
            client.sign(key, message)
            latencies.append(time.perf_counter() - began)

    with importlib.import_module("rnsign").Client(address) as client:
        until = time.perf_counter() + SECONDS
        with ThreadPoolExecutor(callers) as pool:
            list(pool.map(caller, (b"%d" % number for number in range(callers))))
    return latencies


def with_asyncio(address: str, key: str, callers: int) -> list[float]:
    """As `with_threads`, with a task for each caller."""
    latencies: list[float] = []

    async def main() -> None:
        async def caller(message: bytes) -> None:
            while (began := time.perf_counter()) < until:
                await client.sign(key, message)
                latencies.append(time.perf_counter() - began)

        async with importlib.import_module("rnsign").AsyncClient(address) as client:
            until = time.perf_counter() + SECONDS
            await asyncio.gather(*(caller(b"%d" % number) for number in range(callers)))

    asyncio.run(main())
    return latencies


def measure(address: str, metrics_url: str, key: str) -> dict[str, float]:
    """The package `rnsign` must be on the path, and the server must have no other callers."""
    kinds: dict[str, Callable[[str, str, int], list[float]]] = {
        "threads": with_threads,
        "asyncio": with_asyncio,
    }
    figures = {}
    for name, run in kinds.items():
        figures[f"python_{name}_lone_ms"] = 1e3 * statistics.median(run(address, key, 1))
        calls_before, began = calls_served(metrics_url), time.perf_counter()
        signatures = len(run(address, key, CALLERS))
        figures[f"python_{name}_per_second"] = signatures / (time.perf_counter() - began)
        figures[f"python_{name}_per_call"] = signatures / (calls_served(metrics_url) - calls_before)
    return figures
