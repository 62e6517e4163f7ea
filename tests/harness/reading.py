"""What collectd dispatched in one interval."""

from __future__ import annotations

import math
from typing import NoReturn

from sim import Gpu


class Series(dict[str, float]):
    def __missing__(self, key: str) -> NoReturn:
        raise KeyError(f"{key} is not among: {' '.join(sorted(self))}")

    def under(self, prefix: str) -> Series:
        """The values whose names start with `prefix`, keyed by the rest."""
        return Series(
            (name.removeprefix(prefix), value)
            for name, value in self.items()
            if name.startswith(prefix)
        )


def series_of(identifiers: Series, instance: str, **part: str | int) -> Series:
    source = f"intel_gpu-{instance}/"
    for kind, name in part.items():
        source = f"intel_gpu_{kind}-{instance}-{name}/"
    values = identifiers.under(source).items()
    return Series((name.replace("-", "/", 1), value) for name, value in values)


class Reading(Series):
    """Values by identifier, such as "intel_gpu-0000_03_00_0/percent-busy-render"."""

    def __init__(self, records: bytes) -> None:
        self.times: set[float] = set()
        self.intervals: set[float] = set()
        fields = records.decode(errors="surrogateescape").split("\0")
        for name, numbers in zip(fields[::2], fields[1::2]):
            value, time, interval = map(float.fromhex, numbers.split())
            assert name not in self, f"{name} came twice in one read"
            assert math.isfinite(value), f"{name} is not one finite gauge: {value}"
            self[name] = value
            self.times.add(time)
            self.intervals.add(interval)

    def series(self, gpu: Gpu, **part: str | int) -> Series:
        """One GPU's values, keyed like "percent/busy-render".

        series(gpu, tile=1) or series(gpu, process="ffmpeg") gives those of a part.
        """
        return series_of(self, gpu.instance, **part)

    def parts(self, gpu: Gpu, kind: str) -> set[str]:
        """The names of a GPU's tiles, functions, processes and so on."""
        below = self.under(f"intel_gpu_{kind}-{gpu.instance}-")
        return {name.partition("/")[0] for name in below}
