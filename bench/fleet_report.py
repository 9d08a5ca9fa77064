"""The fleet benchmark's figures, and their table."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    work: str
    value: float | None  # None where this machine cannot measure it.
    unit: str
    at_least: float | None = None
    under: float | None = None

    @property
    def met(self) -> bool | None:
        if self.value is not None and self.at_least is not None:
            return self.value >= self.at_least
        if self.value is not None and self.under is not None:
            return self.value < self.under
        return None


def as_json(figures: Iterable[Figure]) -> list[dict[str, object]]:
    return [{**asdict(each), "met": each.met} for each in figures]


def table(figures: Iterable[Figure]) -> str:
    def line(work: str, value: str, unit: str, target: str, verdict: str) -> str:
        return f"{work:<64}{value:>12} {unit:<6}{target:>8}  {verdict}".rstrip()

    lines = [
        line("A fleet, in processor time unless it says wall time", "Figure", "", "Target", "")
    ]
    for each in figures:
        shown, unit, target = "not measured", "", ""
        if each.value is not None:
            digits = 0 if each.value >= 100 else 1 if each.value >= 10 else 3
            shown, unit = f"{each.value:,.{digits}f}", each.unit
        if each.at_least is not None:
            target = f">= {each.at_least:g}"
        elif each.under is not None:
            target = f"< {each.under:g}"
        verdict = {True: "met", False: "missed", None: ""}[each.met]
        lines.append(line(each.work, shown, unit, target, verdict))
    return "\n".join(lines)
