"""Both drivers' query for memory regions. `machine.vram[gpu]` lists a GPU's tiles.

`vram_gib` in a GPU's table is the size of each tile's memory.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .gpu import Gpu
from .server import Call

if TYPE_CHECKING:
    from .machine import Machine

GIB = 2**30
SYSTEM_BYTES, SYSTEM_MAPPED_BYTES = 64 * GIB, 3 * GIB
ROW = struct.Struct("=HHI4Q48x")


@dataclass
class Region:
    total: int
    used: int = 40 * 2**20


class Vram(dict[Gpu, list[Region]]):
    def __init__(self, machine: Machine) -> None:
        self._kernel = machine.kernel
        machine.queries.i915[4] = self._i915
        machine.queries.xe[1] = self._xe

    def __missing__(self, gpu: Gpu) -> list[Region]:
        size = gpu.spec.get("vram_gib", 0) * GIB
        return self.setdefault(gpu, [Region(size) for _ in range(gpu.tiles) if size])

    def _i915(self, gpu: Gpu, call: Call) -> bytes:
        told = self._kernel.perfmon_capable(call.process.pid)
        rows = [ROW.pack(0, 0, 0, *[SYSTEM_BYTES] * 4)]
        for tile, region in enumerate(self[gpu]):
            free = region.total - region.used * told
            rows.append(ROW.pack(1, tile, 0, region.total, free, region.total, free))
        return struct.pack("=I12x", len(rows)) + b"".join(rows)

    def _xe(self, gpu: Gpu, call: Call) -> bytes:
        kernel = self._kernel
        # The long-term 6.12 has this change too.
        open_to_all = kernel.at_least(6, 18) or kernel.version == (6, 12)
        told = open_to_all or kernel.perfmon_capable(call.process.pid)
        rows = [ROW.pack(0, 0, 4096, SYSTEM_BYTES, SYSTEM_MAPPED_BYTES * told, 0, 0)]
        for tile, region in enumerate(self[gpu]):
            sizes = [region.total, region.used * told]
            rows.append(ROW.pack(1, tile + 1, 65536, *sizes, *sizes))
        if gpu.spec.get("admin_only"):
            rows.clear()
        return struct.pack("=I4x", len(rows)) + b"".join(rows)
