"""Notes each change that would crash the real kernel (docs/kernel-bugs.md)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .gpu import Gpu

if TYPE_CHECKING:
    from .machine import Machine


def _has_events(gpu: Gpu) -> bool:
    return bool(gpu.pmu and gpu.machine.perf.events(gpu.pmu))


def at_unbind(machine: Machine, gpu: Gpu) -> list[str]:
    found = []
    if _has_events(gpu) and (gpu.backport or not machine.kernel.at_least(6, 16)):
        found.append(f"{gpu.address} was unbound with perf events open")
    if gpu.driver == "xe" and gpu in machine.gpus:
        machine.server.reap()
        if any(tile.streams for tile in machine.level_zero[gpu].tiles):
            found.append(f"{gpu.address} was unbound with a counter stream open")
    return found


def at_fewer_engines(gpu: Gpu) -> list[str]:
    crash = f"ccs_mode of {gpu.address} was lowered with perf events open"
    return [crash] if _has_events(gpu) else []


def at_other_functions(gpu: Gpu) -> list[str]:
    crash = f"sriov_numvfs of {gpu.address} was changed with perf events open"
    return [crash] if _has_events(gpu) and (gpu.driver == "xe" or gpu.backport) else []
