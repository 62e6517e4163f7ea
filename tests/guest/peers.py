"""Other readers of the same PMUs, to put beside the plugin."""

from __future__ import annotations

import json
import re

from harness.intel_gpu_top import OBJECT, by_class
from sim.gpu import CLASSES

from .gpu import Gpu


def intel_gpu_top(gpu: Gpu, seconds: int) -> dict[str, float]:
    """Percent busy by class, as the mean over its engines. For i915."""
    device = f"drm:/dev/dri/{gpu.card_name}"
    # Its first object spans no time.
    command = f"intel_gpu_top -J -n 2 -s {seconds * 1000} -d {device}"
    return by_class(json.loads(OBJECT.findall(gpu.guest.run(command))[1]))


def perf(gpu: Gpu, seconds: int) -> dict[str, float]:
    """The same for xe."""
    pmu = f"xe_{gpu.address.replace(':', '_')}"
    events = {}
    for name, count in gpu.card.engines.items():
        for instance in range(count):
            gt = int(name.startswith("video"))
            engine = f"gt={gt},engine_class={CLASSES.index(name)}"
            for ticks in ("active", "total"):
                terms = f"engine-{ticks}-ticks,{engine},engine_instance={instance}"
                events[f"{ticks}_{name}_{instance}"] = terms
    options = " ".join(f"-e {pmu}/{terms},name={n}/" for n, terms in events.items())
    output = gpu.guest.run(f"perf stat -a -x ';' {options} sleep {seconds}")
    counts = {name: int(n) for n, name in re.findall(r"(?m)^(\d+);;(\w+);", output)}

    def total(prefix: str) -> int:
        return sum(n for name, n in counts.items() if name.rpartition("_")[0] == prefix)

    return {
        name: 100 * total(f"active_{name}") / total(f"total_{name}")
        for name in gpu.card.engines
    }
