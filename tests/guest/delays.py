"""How far a busy host has put the loads behind their schedule."""

from __future__ import annotations

import re

# Of a span. A delay at its end shifts the mean load by less than as many points.
ALLOWED_PERCENT = 1.2


class Delays:
    """`output` is what load/main.c has printed."""

    def __init__(self, output: str) -> None:
        found = re.findall(r"late (\d+) (\d+) (\d+)", output)
        self._late = [[int(ms) / 1000 for ms in times] for times in found]

    def are_small(self, start: float, end: float, unsure_seconds: float = 0) -> bool:
        """Whether the mean load between two times is the one that was set. Delays in
        between do not matter, as a load catches up. Both times may really be up to
        `unsure_seconds` earlier."""
        allowed_seconds = (end - start) * ALLOWED_PERCENT / 100
        return not any(
            due_start < time < ended + unsure_seconds
            for due_start, due_end, ended in self._late
            if ended - due_end > allowed_seconds
            for time in (start, end)
        )
