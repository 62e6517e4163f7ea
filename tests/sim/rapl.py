"""The processor's energy counters, as the PMU `power` and as powercap zones.

A machine has them if it has an integrated GPU, or as its table `[rapl]` says with
`pmu` and `powercap`.
"""

from __future__ import annotations

import errno
from functools import partial
from typing import TYPE_CHECKING

from .perf import Source
from .server import fail

if TYPE_CHECKING:
    from .machine import Machine

EVENTS = {1: "cores", 2: "pkg", 4: "gpu"}
SCALE = "2.3283064365386962890625e-10"
RANGE_UJ = 262143328850
ZONES = {
    "intel-rapl:0": ("package-0", "pkg"),
    "intel-rapl:0:0": ("core", "cores"),
    "intel-rapl:0:1": ("uncore", "gpu"),
}


class Rapl:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.watts = {"cores": 11.0, "pkg": 19.0, "gpu": 3.0}
        self.joules = dict.fromkeys(self.watts, 5000.0)
        machine.clock.on_span.append(self._run)
        spec = machine.spec.get("rapl", {})
        integrated = any(not gpu.discrete and not gpu.is_vf for gpu in machine.gpus)
        if spec.get("pmu", integrated):
            self._add_pmu()
        if spec.get("powercap", integrated):
            self._add_zones()

    def _run(self, span_ns: int) -> None:
        for domain, watts in self.watts.items():
            self.joules[domain] += watts * span_ns / 1e9

    def _source(self, config: int) -> Source:
        if config not in EVENTS:
            raise fail(errno.EINVAL)
        return Source(lambda: round(self.joules[EVENTS[config]] * 2**32))

    def _add_pmu(self) -> None:
        files = {"format/event": "config:0-7"}
        for config, name in EVENTS.items():
            files[f"events/energy-{name}"] = f"event={config:#04x}"
            files[f"events/energy-{name}.unit"] = "Joules"
            files[f"events/energy-{name}.scale"] = SCALE
        perf = self._machine.perf
        first_type, perf.first_type = perf.first_type, 11
        perf.register("power", files, self._source, refuses_exclude=True)
        perf.first_type = first_type

    def _energy_uj(self, domain: str) -> int:
        return round(self.joules[domain] * 10**6) % RANGE_UJ

    def _add_zones(self) -> None:
        tree, guard = self._machine.tree, self._machine.kernel.root_only
        for zone, (name, domain) in ZONES.items():
            folder = f"/sys/devices/virtual/powercap/intel-rapl/{zone}"
            tree.files(folder, {"name": name, "max_energy_range_uj": RANGE_UJ})
            read = partial(self._energy_uj, domain)
            tree.file(f"{folder}/energy_uj", read, guard=guard)
            tree.link(f"/sys/class/powercap/{zone}", folder)
