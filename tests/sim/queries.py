"""The query ioctls of both drivers, and the queries that describe engines."""

from __future__ import annotations

import errno
import struct
from collections.abc import Callable

from .drm import Drm
from .gpu import TICKS_PER_SECOND, Gpu
from .server import Call, fail

IOCTL_I915_QUERY, IOCTL_XE_QUERY = 0xC0106479, 0xC0286440
I915_QUERY = struct.Struct("=IIQ")
I915_ITEM = struct.Struct("=QiIQ")
I915_HEADER_SIZE = 16
XE_QUERY = struct.Struct("=QIIQQQ")

# Returns the whole reply; raises an OSError to fail.
Query = Callable[[Gpu, Call], bytes]


def _i915_engines(gpu: Gpu, call: Call) -> bytes:
    engines = sorted((e.class_id, e.instance) for e in gpu.engines)
    rows = b"".join(struct.pack("=HH52x", *engine) for engine in engines)
    return struct.pack("=I12x", len(engines)) + rows


def _xe_engines(gpu: Gpu, call: Call) -> bytes:
    engines = [] if gpu.spec.get("admin_only") else gpu.engines
    rows = (struct.pack("=HHH26x", e.class_id, e.gt_instance, e.gt.id) for e in engines)
    return struct.pack("=I4x", len(engines)) + b"".join(rows)


def _xe_config(gpu: Gpu, call: Call) -> bytes:
    return struct.pack("=I4x5Q", 5, gpu.device_id, gpu.discrete, 4096, 48, 2)


def _xe_gts(gpu: Gpu, call: Call) -> bytes:
    rows = (
        struct.pack("=HHH6xI80x", gt.media, gt.tile, gt.id, TICKS_PER_SECOND)
        for gt in gpu.gts
    )
    return struct.pack("=I4x", len(gpu.gts)) + b"".join(rows)


def _xe_firmware(gpu: Gpu, call: Call) -> bytes:
    return struct.pack("=4x4I12x", 0, *gpu.guc_interface)


class Queries:
    def __init__(self, drm: Drm) -> None:
        # By query id; other models add theirs.
        self.i915: dict[int, Query] = {2: _i915_engines}
        self.xe: dict[int, Query] = {
            0: _xe_engines,
            2: _xe_config,
            3: _xe_gts,
            7: _xe_firmware,
        }
        drm.ioctls["i915"][IOCTL_I915_QUERY] = self._i915_query
        drm.ioctls["xe"][IOCTL_XE_QUERY] = self._xe_query

    def _i915_query(self, gpu: Gpu, call: Call, address: int) -> None:
        count, flags, items = I915_QUERY.unpack(call.peek(address, I915_QUERY.size))
        if flags:
            raise fail(errno.EINVAL)
        for item in range(items, items + count * I915_ITEM.size, I915_ITEM.size):
            try:
                length = self._i915_item(gpu, call, item)
            except OSError as error:
                length = -(error.errno or errno.EIO)
            call.poke(item + 8, struct.pack("=i", length))

    def _i915_item(self, gpu: Gpu, call: Call, item: int) -> int:
        query, length, flags, data = I915_ITEM.unpack(call.peek(item, I915_ITEM.size))
        if flags or query not in self.i915:
            raise fail(errno.EINVAL)
        reply = self.i915[query](gpu, call)
        if length:
            if length < len(reply) or any(call.peek(data, I915_HEADER_SIZE)):
                raise fail(errno.EINVAL)
            call.poke(data, reply)
        return len(reply)

    def _xe_query(self, gpu: Gpu, call: Call, address: int) -> None:
        fields = XE_QUERY.unpack(call.peek(address, XE_QUERY.size))
        extensions, query, size, data, *reserved = fields
        if extensions or any(reserved) or query not in self.xe:
            raise fail(errno.EINVAL)
        reply = self.xe[query](gpu, call)
        if size == 0:
            call.poke(address + 12, struct.pack("=I", len(reply)))
        elif size == len(reply):
            call.poke(data, reply)
        else:
            raise fail(errno.EINVAL)
