"""Rebinds under a running collectd, at moments that a seed picks."""

from __future__ import annotations

import os
import random
from collections.abc import Callable, Sequence
from statistics import median

from .gpu import Gpu


def rebind_at_random(gpu: Gpu, has_events: Callable[[], object]) -> list[float]:
    """Rebinds 20 times, and returns for how long each open of `unbind` waited.

    Three in four come while events are open, and the others as the plugin takes
    the GPU up again. The client is stopped at the last moment, because i915 can
    hang in an unbind while a client submits."""
    seed = int(os.environ.get("IGPU_SEED", 1))
    print(f"IGPU_SEED={seed}")
    draw, waits = random.Random(seed), []
    for number in range(20):
        load = gpu.load("render", draw.choice([60, 80, 100]), period_ms=100)
        if number % 4 != 3:
            gpu.guest.wait_for(has_events, "open events")
        gpu.guest.sleep(draw.uniform(0, 1.5))
        load.send(draw.choice(["STOP", "KILL"]))
        waits.append(gpu.rebind())
        if load.running:
            load.stop()
    return waits


def expect_short(waits: Sequence[float], record: Callable[[str, object], None]) -> None:
    """A single wait can be long, since the host may not run the guest meanwhile."""
    print("The opens waited", *(f"{wait:.2f}" for wait in waits))
    record("longest_wait_s", max(waits))
    assert median(waits) < 0.1 and max(waits) < 4
