"""Rows of the tables that the benchmark prints."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

Pairs = Sequence[tuple[float, float]]


class Row(NamedTuple):
    work: str
    ours: str = ""
    baseline: str = ""
    result: str = "skipped"
    target: str = ""
    verdict: str = ""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values: Sequence[float], unit: str = "") -> str:
    low, middle, high = map(number, (min(values), median(values), max(values)))
    return f"{middle}{unit} ({low} to {high})"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def _sides(pairs: Pairs, unit: str) -> list[str]:
    return [f"{number(median(side))} {unit}" for side in zip(*pairs)]


def ratio(work: str, pairs: Pairs, unit: str, most: float | None = None) -> Row:
    """Each pair is our figure and the baseline's, from the same round."""
    ratios = [ours / baseline for ours, baseline in pairs]
    ours, baseline = _sides(pairs, unit)
    row = Row(work, ours, baseline, spread(ratios, "×"))
    if most is None:
        return row
    return row._replace(
        target=f"{number(most)}×", verdict=verdict(median(ratios) <= most)
    )


def excess(work: str, pairs_kib: Pairs, most_kib: float) -> Row:
    more = [ours - baseline for ours, baseline in pairs_kib]
    ours, baseline = _sides(pairs_kib, "KiB")
    met = verdict(median(more) <= most_kib)
    target = f"{number(most_kib)} KiB more"
    return Row(work, ours, baseline, spread(more, " KiB more"), target, met)


def line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def head(*titles: str) -> str:
    return f"\n{line(titles)}\n{'|---' * len(titles)}|"
