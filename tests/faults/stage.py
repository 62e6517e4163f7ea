"""Machines under a steady load with every source on, and what is true of them."""

from __future__ import annotations

import contextlib
import math
import os
from pathlib import Path

from pytest import approx

from harness import Reading
from sim import Machine
from sim.gpu import Gpu

CONFIG = """
MetricGroup "ComputeBasic"
Statistics "mean" "peak" "total"
ReportByEngine true
ClientsBy "process" "container" "unit" "user"
PauseGroup "root"
<GPU "/^0000/">
  SamplePeriod 0.5
</GPU>
"""
SEED = int(os.environ.get("IGPU_SEED", 1))
INTERVAL = 10
CONTAINER = "0123456789ab" + "c" * 52
GIB = 1 << 30
# These say how the plugin fares, so a fault may change them.
HEALTH = ("/gauge-up-", "/percent-coverage-", "/percent-held_awake")
TOTALS = ("_total-", "/energy-", "/count-errors-", "/count-overflows-")
FIRST_SIMULATOR_FD = 800


def match_telemetry(m: Machine, gpu: Gpu) -> None:
    """So that the share of peak is the same from either of its origins."""
    rate = m.level_zero[gpu].tiles[0].value
    system, host = "SYSMEM_TRANSACTION", "HOST_TO_GPUMEM_TRANSACTION"
    m.pmt[gpu].bytes_per_s.update(
        gpu_read=rate("GPU_MEMORY_BYTE_READ"),
        gpu_write=rate("GPU_MEMORY_BYTE_WRITE"),
        pcie_rx=64 * (rate(f"{system}_READ") + rate(f"{host}_WRITE")),
        pcie_tx=64 * (rate(f"{system}_WRITE") + rate(f"{host}_READ")),
    )


def set_stage(m: Machine) -> None:
    """Two clients on each GPU do all its work, and some counts are not 0."""
    for gpu in m.gpus:
        gpu.gts[-1].throttle.add("pl1")
        for folder in [gpu.pci_path, *gpu.bridges] if gpu.discrete else []:
            m.pcie[gpu].errors[folder, "correctable"] = 3
        if gpu in m.pmt:
            match_telemetry(m, gpu)
        video = {"video": 0.25} if any(gt.media for gt in gpu.gts) else {}
        encoder = m.processes.spawn(
            "a-long-named-encoder", cgroup=f"/system.slice/docker-{CONTAINER}.scope"
        )
        encoder.open(gpu, system=GIB).load(copy=0.25, **video)
        trainer = m.processes.spawn("train", uid=1000, cgroup="/system.slice/a.service")
        trainer.open(gpu, vram=2 * GIB, system=2 * GIB).load(copy=0.125, compute=0.5)


def check_against_scenario(m: Machine, reading: Reading) -> None:
    """Ties a reading without faults to the scenario, for each source."""
    got = reading.series(m.gpu)
    assert set(got.under("gauge/up-").values()) == {1}
    assert (got["percent/busy-copy"], got["percent/busy-compute"]) == approx((37.5, 50))
    mine = reading.series(m.gpu, process="train")
    assert mine["percent/busy-compute"] == approx(50)
    assert mine[f"memory/resident-{'vram' if m.gpu.discrete else 'system'}"] == 2 * GIB
    encoder = reading.series(m.gpu, container=CONTAINER[:12])
    assert encoder["percent/busy-copy"] == approx(25)
    assert got["frequency/max-graphics"] > 0 and got.under("power/")
    assert got["percent/coverage-counters"] == approx(100)


def also_true(m: Machine) -> dict[str, tuple[float, float]]:
    """Ranges of values that depend on the sources at work, by their names' last part.

    A GT rests only while neither a stream nor xe's PMU holds it, and that can
    change within an interval. Each read keeps a Max out of RC6 for 2 s.
    """
    ranges = {}
    for gt in m.gpu.gts:
        name, awake = ("media", 0.25) if gt.media else ("graphics", 0.5)
        idle = 100 * (1 - awake)
        ranges[f"percent-idle-{name}"] = idle * (0.8 if m.gpu.backport else 1), idle
        for clock, mhz in (("actual", gt.actual_mhz), ("requested", gt.requested_mhz)):
            ranges[f"frequency-{clock}-{name}"] = mhz * 1e6 * awake, mhz * 1e6
    return ranges


def is_total(name: str) -> bool:
    return any(part in name for part in TOTALS)


def wrong_values(
    m: Machine, reading: Reading, truth: Reading, before: dict[str, float]
) -> list[str]:
    """`before` has the last value of each total, and is brought up to date."""
    wrong = []
    others = also_true(m)
    for name, value in reading.items():
        if any(part in name for part in HEALTH):
            continue
        series = name.partition("/")[2]
        least, most = others.get(series, (math.inf, 0))
        if least * 0.999 <= value <= most * 1.001:
            continue
        # Where the account changes, a moment can be in neither.
        is_load = series.startswith(
            ("percent-busy", "percent-busiest", "percent-engine")
        )
        abs_tol = 0.5 if is_load and "_process" not in name else 1e-5
        if name not in truth:
            wrong.append(f"{name} is {value}, and should not exist")
        elif is_total(name):
            least, before[name] = before.get(name, 0), value
            if not least <= value <= truth[name] * (1 + 1e-6):
                wrong.append(f"{name} is {value}, not in {least} to {truth[name]}")
        elif not math.isclose(value, truth[name], rel_tol=1e-3, abs_tol=abs_tol):
            wrong.append(f"{name} is {value}, not {truth[name]}")
    return wrong


def missing(reading: Reading, truth: Reading) -> list[str]:
    """The series that are absent, or say that their source is down."""
    return [
        name
        for name in truth
        if name not in reading or ("/gauge-up-" in name and reading[name] != 1)
    ]


def thread_count(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/task"))


def children(pid: int) -> list[int]:
    """Zombies too."""
    found: list[int] = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += map(int, (thread / "children").read_text().split())
    return found


def descriptor_count(pid: int) -> int:
    """Less the pidfds, since a sampler can be supervised without one."""
    links = Path(f"/proc/{pid}/fd").iterdir()
    own = (link for link in links if int(link.name) < FIRST_SIMULATOR_FD)
    return sum("pidfd" not in os.readlink(link) for link in own)
