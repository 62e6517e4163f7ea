"""Reads back what Debian's collectd.conf has stored."""

from __future__ import annotations

import math
import re
from statistics import mean

from guest.gpu import Gpu

FOLDER = "/var/lib/collectd/rrd/node1"
ROWS = 3


def file_of(gpu: Gpu, series: str, **owner: str) -> str:
    """As in file_of(gpu, "percent-busy-video", container="jellyfin")."""
    kind, name = "".join(f"_{k}" for k in owner), "".join(
        f"-{n}" for n in owner.values()
    )
    return f"{FOLDER}/intel_gpu{kind}-{gpu.instance}{name}/{series}.rrd"


def rows(gpu: Gpu, file: str, since: float) -> dict[int, float]:
    """By the time of their ends. Unknown rows are NaN; a missing file has none."""
    _, text = gpu.guest.attempt(f"rrdtool fetch {file} AVERAGE -s {since:.0f}")
    return {int(t): float(v) for t, v in re.findall(r"(?m)^(\d+): (\S+)$", text)}


def last_value(gpu: Gpu, file: str) -> float:
    """As it was dispatched, or NaN if there is no such file."""
    _, text = gpu.guest.attempt(f"rrdtool lastupdate {file}")
    found = re.search(r"(?m)^\d+: (\S+)$", text)
    return float(found[1]) if found else math.nan


def last_read(gpu: Gpu) -> int:
    """The time of the latest read that has stored the GPU's load."""
    return int(gpu.guest.run(f"rrdtool last {file_of(gpu, 'percent-busy-render')}"))


def mean_since(gpu: Gpu, file: str, since: float, interval: int = 10) -> float:
    """Waits for known rows in a row that hold nothing from before `since`, and at
    whose ends the GPU's loads were on schedule. A row mixes two readings."""

    def found() -> list[float]:
        stored = rows(gpu, file, since)
        for first in (end for end in stored if end - 2 * interval >= since):
            ends = [first + row * interval for row in range(ROWS)]
            values = [stored.get(end, math.nan) for end in ends]
            if not any(map(math.isnan, values)) and gpu.delays().are_small(
                first - interval, ends[-1], unsure_seconds=interval
            ):
                return values
        gpu.guest.sleep(2)
        return []

    return mean(gpu.guest.wait_for(found, f"{ROWS} rows in {file}"))
