"""Prints Markdown tables, and keeps the score of targets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

NO_FIGURE = ""


def number(value: float) -> str:
    """Three significant digits: runs differ by more than the fourth."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def size_name(size: int) -> str:
    for unit, name in ((1_000_000, "MB"), (1000, "KB")):
        if size >= unit:
            return f"{size / unit:g} {name}"
    return f"{size} B"


@dataclass
class Report:
    met: int = 0
    missed: list[str] = field(default_factory=list)
    is_listing_figures: bool = False

    def at_least(self, what: str, value: float, target: float | None, unit: str = "×") -> str:
        """A cell with the figure, its target if it has one, and the verdict."""
        if target is None:
            return f"{number(value)}{unit}"
        return self._judge(what, value >= target, f"{number(value)}{unit}", f"≥ {target:,g}{unit}")

    def at_most(self, what: str, value: float, target: float | None, unit: str = "×") -> str:
        if target is None:
            return f"{number(value)}{unit}"
        return self._judge(what, value <= target, f"{number(value)}{unit}", f"≤ {target:,g}{unit}")

    def exactly(self, what: str, count: float, target: int) -> str:
        return self._judge(what, count == target, f"{count:,.0f}", f"= {target:,}")

    def _judge(self, what: str, is_met: bool, figure: str, target: str) -> str:
        if is_met:
            self.met += 1
        else:
            self.missed.append(f"{what}: {figure}, against {target}")
        return f"{figure} ({target}: {'met' if is_met else '**missed**'})"

    def heading(self, title: str) -> None:
        self._end_figures()
        print(f"## {title}\n", flush=True)

    def table(
        self, note: str, header: Sequence[str], rows: Iterable[Sequence[str | float]]
    ) -> None:
        """Prints each row as it is measured."""
        self._end_figures()
        print(f"{note}\n\n| {' | '.join(header)} |\n|---{'|--:' * (len(header) - 1)}|")
        for row in rows:
            cells = (cell if isinstance(cell, str) else number(cell) for cell in row)
            print(f"| {' | '.join(cells)} |", flush=True)
        print(flush=True)

    def figure(self, what: str, measured: str, result: str) -> None:
        """A row in the table that the sections under one heading share."""
        if not self.is_listing_figures:
            print("| Figure | Measured | Result |\n|---|---|--:|")
            self.is_listing_figures = True
        print(f"| {what} | {measured} | {result} |", flush=True)

    def _end_figures(self) -> None:
        if self.is_listing_figures:
            print()
        self.is_listing_figures = False

    def summary(self) -> None:
        self.heading("Targets")
        print(f"{self.met} of {self.met + len(self.missed)} met.")
        if self.missed:
            print("Missed:\n", *(f"- {miss}" for miss in self.missed), sep="\n")
