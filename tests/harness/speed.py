"""What keeps scripts/test short."""

from __future__ import annotations

import os
import tempfile
from collections import defaultdict

import pytest

MEMORY = "/dev/shm"
# scripts/test-sanitizers runs every case in these.
SAMPLED_FOLDERS = ("scenarios", "faults")


def keep_to_one_core(worker: int) -> None:
    """A program and the simulator take turns at each call. In a virtual machine,
    waking the other on another core can take longer than the call itself."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[worker % len(cores)]})


def keep_machines_in_memory() -> None:
    """A machine is hundreds of files. A container has too little room for them."""
    if os.access(MEMORY, os.W_OK):
        status = os.statvfs(MEMORY)
        has_room = status.f_bavail * status.f_frsize >= 1 << 30
        if has_room and not status.f_flag & os.ST_NOEXEC:
            tempfile.tempdir = MEMORY


def surplus_cases(items: list[pytest.Item], most: int) -> set[pytest.Item]:
    """All but `most` cases of each scenario, which are spread over its list.

    One with a condition keeps all, since the run with sanitizers may skip it.
    """
    scenarios = defaultdict(list)
    for item in items:
        is_conditional = item.get_closest_marker("skipif")
        if item.path.parent.name in SAMPLED_FOLDERS and not is_conditional:
            scenarios[item.nodeid.partition("[")[0]].append(item)
    surplus: set[pytest.Item] = set()
    for cases in scenarios.values():
        kept = {(2 * n + 1) * len(cases) // (2 * most) for n in range(most)}
        surplus.update(case for n, case in enumerate(cases) if n not in kept)
    return surplus
