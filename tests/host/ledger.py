"""Reads back what `intel-gpu-metrics usage` tells, and holds it to the truth."""

from __future__ import annotations

import json
from collections.abc import Callable

from pytest import approx

from .machine import Host

FILE = "/var/lib/collectd/intel_gpu/usage.db"
INTERVAL = 30


def keep(host: Host, *kinds: str) -> None:
    """Adds accounting to the README's configuration, with few reads."""
    owners = " ".join(f'"{kind}"' for kind in kinds)
    host.configure(f"Interval {INTERVAL}", replacing="Interval 10")
    host.configure(f"ClientsBy {owners}\nAccounting true")


def owners(host: Host, kind: str) -> dict[str, dict[str, float]]:
    """By name. A warning of the command is no JSON, and so fails the test."""
    said = host.run(f"intel-gpu-metrics usage --json --by {kind}")
    print(said)
    return {owner["name"]: owner for owner in json.loads(said)["owners"]}


def steady(seconds: int) -> tuple[dict[str, int], float]:
    """The options of Gpu.load for that long at 80 %, and the GPU-seconds of it."""
    return {"percent": 80, "period_ms": 250, "jobs": 4 * seconds}, 0.8 * seconds


class Bills:
    """The true GPU-seconds of each case, and those that were charged. The model gives
    each of a load's jobs its exact length, however late a busy host makes it."""

    def __init__(self, host: Host, record: Callable[[str, object], None]) -> None:
        self._host, self._record = host, record
        self._wrong: list[str] = []

    def read(
        self, case: str, kind: str, name: str, true_s: float, alone: bool = True
    ) -> None:
        charged = owners(self._host, kind).get(name, {}).get("used_s")
        self.add(case, charged, true_s, alone)

    def add(
        self, case: str, charged_s: float | None, true_s: float, alone: bool = True
    ) -> None:
        self._record(case, f"{charged_s} s for {true_s:g}")
        if charged_s != approx(true_s, rel=0.02, abs=0.2 * alone):
            self._wrong.append(f"{case}: {charged_s} s for {true_s:g}")

    def check(self) -> None:
        assert not self._wrong, "\n".join(self._wrong)
