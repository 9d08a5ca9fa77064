"""Draws the charts from the JSON of rnsign-bench."""

import json
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

Row = dict[str, Any]
OURS, PEERS = "#1f6feb", "#9aa0a6"
PLAIN_NUMBERS = StrMethodFormatter("{x:,.10g}")


def is_ours(engine: str) -> bool:
    return engine.startswith(("cpu-", "gpu-"))


def best_rates(rows: list[Row], bits: int) -> dict[str, float]:
    """Of each engine, at its best batch size."""
    ascending = sorted(rows, key=lambda row: row["per_second"])
    return {row["engine"]: row["per_second"] for row in ascending if row["bits"] == bits}


def draw_engines(figure: Figure, rows: list[Row]) -> None:
    sizes = sorted({row["bits"] for row in rows})
    first = best_rates(rows, sizes[0])
    names = sorted(first, key=first.__getitem__)
    colors = [OURS if is_ours(name) else PEERS for name in names]
    panels = figure.subplots(1, len(sizes), sharey=True, squeeze=False)[0]
    for axes, bits in zip(panels, sizes, strict=True):
        rates = best_rates(rows, bits)
        bars = axes.barh(names, [rates.get(name, 0) for name in names], color=colors)
        axes.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=9)
        axes.set(title=f"RSA-{bits}", xticks=[], xlim=(0, 1.25 * max(rates.values())))
        axes.spines[["top", "right", "bottom"]].set_visible(False)


def draw_cases(figure: Figure, folder: Path) -> None:
    """The best CPU engine beside its peers, for work other than the common batch."""
    cases = [
        ("One RSA-2048 signature", "lone", 2048, 2),
        ("RSA-3072", "primes", 3072, 2),
        ("RSA-3072, three primes", "primes", 3072, 3),
        ("RSA-8192", "rsa8192", 8192, 2),
    ]
    for axes, (title, name, bits, primes) in zip(figure.subplots(2, 2).flat, cases, strict=True):
        rows = json.loads((folder / f"{name}.json").read_text())["results"]
        rates = best_rates([row for row in rows if row["primes"] == primes], bits)
        best = max((each for each in rates if each.startswith("cpu-")), key=rates.__getitem__)
        # Intel's library signs eight at once, so it has no figure for one.
        peers = ["gmp", "openssl"] if name == "lone" else [n for n in rates if not is_ours(n)]
        shown = [*peers, best]
        colors = [OURS if is_ours(each) else PEERS for each in shown]
        bars = axes.barh(shown, [rates[each] for each in shown], color=colors)
        axes.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=9)
        axes.set(title=title, xticks=[], xlim=(0, 1.25 * max(rates[each] for each in shown)))
        axes.spines[["top", "right", "bottom"]].set_visible(False)


def crossover(rows: list[Row]) -> int | None:
    """The least batch at which a GPU engine beats the best rate of one core."""
    cpu = max(row["per_second"] for row in rows if row["engine"].startswith("cpu-"))
    gpu = [row for row in rows if row["engine"].startswith("gpu-")]
    return min((row["batch"] for row in gpu if row["per_second"] > cpu), default=None)


def finish_plot(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PLAIN_NUMBERS)
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def draw_batches(figure: Figure, rows: list[Row]) -> None:
    axes = figure.subplots()
    rows = [row for row in rows if row["bits"] == 2048]
    best = best_rates(rows, 2048)
    for name in sorted(best, key=best.__getitem__, reverse=True):
        points = sorted(
            {row["batch"]: row["per_second"] for row in rows if row["engine"] == name}.items()
        )
        if is_ours(name):
            axes.plot(*zip(*points, strict=True), marker="o", markersize=4, label=name)
        elif name == "openssl":
            axes.axhline(best[name], color="black", linestyle="--", label=name)
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.set(xlabel="Signatures in a batch", ylabel="Signatures a second")
    if (batch := crossover(rows)) is not None:
        axes.axvline(batch, color=PEERS, linestyle=":", label=f"a GPU wins from {batch}")
    elif not any(name.startswith("gpu-") for name in best):
        axes.set_title("No GPU: the crossover was not measured", fontsize=9)
    finish_plot(axes)


def draw_load(figure: Figure, rows: list[Row]) -> None:
    axes = figure.subplots()
    loads = [row["load"] for row in rows]
    for prefix, label, color in [
        ("", f"bulk calls of {rows[0]['batch']}", OURS),
        ("urgent_", "single urgent calls", "#d9480f"),
    ]:
        for quantile, style in [("p99", "--"), ("p50", "-")]:
            latencies = [row[f"{prefix}{quantile}_ms"] for row in rows]
            name = f"{label}, {quantile}"
            axes.plot(loads, latencies, style, marker="o", markersize=4, color=color, label=name)
    axes.set(xscale="log", yscale="log", xticks=loads)
    axes.set(xlabel="Offered load, as a multiple of capacity", ylabel="Latency, ms")
    finish_plot(axes)


def draw(folder: Path) -> None:
    reports = {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}
    gpu: list[Row] = reports.get("gpu", {}).get("results", [])
    unit = "one core or one GPU stream" if gpu else "one core"
    none: list[Row] = []
    cores = reports["load"]["cores"]
    for name, title, plot, more in [
        ("engines", f"Signatures a second on {unit}", draw_engines, gpu),
        ("batches", f"RSA-2048 by batch size, on {unit}", draw_batches, gpu),
        ("load", f"RSA-2048 through gRPC, on {cores} cores with the client", draw_load, none),
    ]:
        figure = Figure(figsize=(9, 4.2), layout="constrained")
        figure.suptitle(f"{title} ({reports[name]['cpu']})")
        plot(figure, reports[name]["results"] + more)
        figure.savefig(folder / f"{name}.png", dpi=110)
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    figure.suptitle(f"Signatures a second on one core ({reports['lone']['cpu']})")
    draw_cases(figure, folder)
    figure.savefig(folder / "cases.png", dpi=110)
