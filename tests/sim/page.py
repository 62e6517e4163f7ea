"""The page of memory that the model shares with every preload (preload/page.h)."""

from __future__ import annotations

import ctypes
import mmap
from pathlib import Path


class Page(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_int64)
        for name in (
            "stepped",
            "monotonic_ns",
            "boottime_offset_ns",
            "realtime_offset_ns",
            "patience_permille",
            "sleeps_advance",
            "real_proc",
            "trace",
            "revocations",
            "stat_cost_ns",
            "first_sleeper",
            "real_sleeper",
        )
    ]


def create_page(path: Path) -> Page:
    with path.open("w+b") as file:
        file.truncate(mmap.PAGESIZE)
        path.chmod(0o644)
        return Page.from_buffer(mmap.mmap(file.fileno(), mmap.PAGESIZE))
