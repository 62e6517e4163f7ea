"""System calls, waits and allocations of the product alone (with meter.c)."""

from __future__ import annotations

import os
import struct
from collections import Counter
from pathlib import Path

from sim import Machine, paths

from .collectd import Collectd

SLOT = struct.Struct("=29s3BQ")
SLOTS = 128
PRODUCT = ("intel_gpu.so", paths.SAMPLER.name)


class Meter:
    """Give `env` to a program. `callers` are the file names of the code to count."""

    def __init__(self, machine: Machine, *callers: str) -> None:
        self._file = machine.root / "meter"
        self._file.write_bytes(bytes(SLOT.size * SLOTS))
        self._before: Counter[str] = Counter()
        self.env = {
            "LD_PRELOAD": f"{paths.TAP_DIR}/meter.so {machine.env()['LD_PRELOAD']}",
            "IGPU_METER": str(self._file),
            "IGPU_METER_CALLERS": " ".join(callers or PRODUCT),
        }

    def take(self) -> Counter[str]:
        """Since the last time: "system calls", "waits", "allocations", and the calls
        of each libc function, by its name."""
        total: Counter[str] = Counter()
        for name, *costs, count in SLOT.iter_unpack(self._file.read_bytes()):
            total[name.rstrip(b"\0").decode()] += count
            for kind, cost in zip(("system calls", "waits", "allocations"), costs):
                total[kind] += cost * count
        since, self._before = total - self._before, total
        return since


def count_interval(machine: Machine, config: str, load: float) -> Counter[str]:
    """What plugin and sampler use in an interval of 10 s, once they have settled.

    It is the least of three. Now and then the devices are listed, or a source that
    is absent is looked for again. A thread may go back to its wait only after the
    read has returned, and that call must not count for the next interval.
    """
    meter, streams = Meter(machine), "MetricGroup" in config
    machine.gpu.pm.control = "auto"
    machine.gpu.load(copy=load)
    intervals = []
    with Collectd(machine, config, env=meter.env) as collectd:
        if streams:
            machine.level_zero.wait_for_streams()
        collectd.step(5)
        machine.wait_for(lambda: is_asleep(collectd.pid))
        for _ in range(3):
            meter.take()
            if streams:
                machine.level_zero.advance(9.5)
            collectd.step()
            machine.wait_for(lambda: is_asleep(collectd.pid))
            intervals.append(meter.take())
    return min(intervals, key=lambda used: (used["allocations"], used["system calls"]))


def is_asleep(pid: int) -> bool:
    """Whether each thread of a process waits."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return all("State:\tS" in (task / "status").read_text() for task in tasks)


def family(pid: int) -> list[int]:
    """A process and its descendants."""
    parents = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            fields = Path(f"/proc/{name}/stat").read_bytes().rpartition(b")")[2].split()
            parents[int(name)] = int(fields[1])
        except OSError:
            continue
    members = [pid]
    for member in members:
        members += [child for child, parent in parents.items() if parent == member]
    return members


def status(task: int | Path, key: str) -> int:
    """A number in the status file of a process, or of a thread's folder."""
    lines = Path("/proc", str(task), "status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))


def wakeups(pid: int, thread_name: str | None = None) -> int:
    """How often the threads of a process have gone to sleep, by the kernel's count."""
    return sum(
        status(task, "voluntary_ctxt_switches")
        for task in Path(f"/proc/{pid}/task").iterdir()
        if thread_name in (None, (task / "comm").read_text().strip())
    )
