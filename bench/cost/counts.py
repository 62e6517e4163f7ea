"""Figures that hold on any machine: calls in an interval, and series."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from fleet.disk import rrd_bytes_per_series
from harness import Collectd
from harness.meter import count_interval, wakeups
from sim import Machine

from .figures import head, line, number
from .programs import HAS_DRIVER, INTERVAL_S, on_intel_driver
from .reports import GROUP, await_stream, streaming

STREAM = f'MetricGroup "{GROUP}"'
MODELS = {"N100": "n100", "A770": "a770", "B580": "b580", "Max 1550": "max-1550"}
# Intel's groups are larger than the simulator's own.
CATALOGUES = {
    "n100": "TGL_GT2",
    "a770": "ACM_GT3",
    "b580": "BMG",
    "max-1550": "PVC_GT2",
}
SHARED = os.environ.get("IGPU_SHARED")
BURST_PERIOD_S = 0.25
STATES = {
    "Asleep": ("", 0.0),
    "Busy": ("", 1.0),
    "Busy in bursts": ("", 0.5),
    "Busy and streaming": (STREAM, 1.0),
}
CONFIGURATIONS = {
    "Defaults": "",
    "`ReportByEngine true`": "ReportByEngine true",
    '`ClientsBy "process"`, 10 programs': 'ClientsBy "process"',
    f"`{STREAM}`": STREAM,
    "That with all three `Statistics`": f'{STREAM}\nStatistics "mean" "peak" "total"',
    "That with portable series only": f'{STREAM}\nMetric "/^$/"',
    '`MetricGroup "auto"`, portable series only': 'MetricGroup "auto"\nMetric "/^$/"',
}


def _calls(model: str, config: str, load: float) -> str:
    with Machine(gpus=[model]) as machine:
        # A steady share of the time would never let the GT rest.
        in_bursts = 0 < load < 1
        if in_bursts:
            machine.gpu.load_in_bursts("copy", load, BURST_PERIOD_S, 10**6)
        # A look waits in a read of its timer, which the meter takes for no wait.
        marks: list[int] = []
        for read in range(5, 9):  # around the intervals that count_interval takes
            at_s = read * INTERVAL_S - 0.001
            machine.clock.after(at_s, lambda: marks.append(machine.timers.expirations))
        used = count_interval(machine, config, 0 if in_bursts else load)
    waits = used["waits"] + min(b - a for a, b in zip(marks, marks[1:]))
    return " / ".join(map(number, (used["system calls"], waits, used["allocations"])))


def calls() -> Iterator[str]:
    yield head("System calls / waits / allocations", *MODELS)
    for state, (config, load) in STATES.items():
        yield line([state, *(_calls(model, config, load) for model in MODELS.values())])


def sampler_wakeups() -> Iterator[str]:
    """By the kernel's count, so not on the simulator, where every call blocks."""
    seconds, result = 6, "skipped"
    if HAS_DRIVER:
        with on_intel_driver(streaming(2, 100_000_000)) as reader:
            await_stream(reader)
            time.sleep(0.25)
            before = wakeups(reader.pids[-1])
            time.sleep(seconds)
            result = f"{(wakeups(reader.pids[-1]) - before) / seconds:.1f} a second"
    yield f"\nWake-ups of a sampler on Intel's driver, by the kernel's count: {result}."


def _series(model: str, config: str) -> int:
    with Machine(gpus=[model]) as machine:
        machine.level_zero.update_loader()
        if SHARED:
            catalogue = Path(SHARED, f"catalogues/{CATALOGUES[model]}.tsv")
            machine.level_zero[machine.gpu].use_catalogue(catalogue)
        for index in range(10):
            machine.processes.spawn(f"job{index}").open(machine.gpu).load(copy=0.01)
        with Collectd(machine, config, INTERVAL_S) as collectd:
            if "MetricGroup" in config:
                machine.level_zero.wait_for_streams()
            return len(collectd.step(4))


def series() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        size = rrd_bytes_per_series(Path(folder))
    groups = "Intel's" if SHARED else "the simulator's"
    yield head(f"Series (MB of RRD), with {groups} metric groups", *MODELS)
    for title, config in CONFIGURATIONS.items():
        counts = [_series(model, config) for model in MODELS.values()]
        yield line([title, *(f"{n} ({n * size / 1e6:.0f})" for n in counts)])
    yield f"\nAn RRD file takes {size:,} bytes."
