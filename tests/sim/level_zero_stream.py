"""The kernel's side of an OA stream: which reports exist, and which are lost.

A report is a stamp, `tick << LANE_BITS | lane`, and each lane's stamps are evenly
spaced. So any number of reports is a few ranges.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from .level_zero_catalogue import EU_STALL, Group, Platform

if TYPE_CHECKING:
    from .level_zero_card import Tile

LANE_BITS = 10
LAST_LANE = (1 << LANE_BITS) - 1
# Lanes 1 to 4 are context switches, and the second ends a row of 2 microseconds.
TIMER_LANE, SHORT_LANE, ABSURD_LANE, QUERY_LANE, FIRST_REPLAY_LANE = 0, 2, 5, 6, 8
SHORT_ROW_HZ = 500_000
FIXED_BUFFER = 16 << 20

Death = Literal["silent", "error", "absurd"]


def stamp(tick: int, lane: int = LAST_LANE) -> int:
    return tick << LANE_BITS | lane


def tick_of(a_stamp: int) -> int:
    return a_stamp >> LANE_BITS


def round_period(request_ns: int, platform: Platform) -> tuple[int, int] | None:
    """The period in ticks and as it is written back, or None if it is refused."""
    tick_ns = 10**9 // platform.oa_hz
    asked = request_ns // tick_ns
    if asked == 1:
        return None
    ticks = 1 << max(asked.bit_length() - 1, 1)
    return ticks, ticks * tick_ns


def buffer_size(notify: int, report_size: int, limit: int) -> int:
    wanted = max(notify * report_size * 2 % 2**32, 128 << 10)
    return min(1 << wanted.bit_length() - 1, limit)


def _run(first: int, step: int, lane: int, after: int, until: int) -> range:
    """The stamps in (after, until] of reports at ticks `first`, `first + step`..."""
    start, stride = stamp(first, lane), step << LANE_BITS
    skipped = max((after - start) // stride + 1, 0)
    return range(start + skipped * stride, until + 1, stride)


def _count(runs: list[range]) -> int:
    return sum(map(len, runs))


class Stream:
    def __init__(
        self, tile: Tile, group: Group, pid: int, period: int, capacity: int
    ) -> None:
        self.tile = tile
        self.group = group
        self.pid = pid
        self.period = period  # in ticks
        self.capacity = capacity  # in reports
        self.opened = tile.tick
        self.death: Death | None = None
        self.drained_at = self.opened  # when a read last left nothing behind
        self._died = 0
        self._cursor = stamp(self.opened)
        self._last_delivered: int | None = None

    @property
    def period_s(self) -> float:
        return self.period / self.tile.card.platform.oa_hz

    @property
    def pending(self) -> int:
        return _count(self._runs())

    def die(self, how: Death) -> None:
        if self.death is None:
            self.death, self._died = how, self.tile.tick

    def read(self, room: int) -> tuple[list[range], bool]:
        """At most `room` of the oldest reports, and whether the ring overflowed."""
        runs = self._runs()
        overflowed = _count(runs) >= self.capacity
        if overflowed:
            runs = self._overflow(runs)
        if _count(runs) <= room:
            self.drained_at = self.tile.tick
        else:
            oldest = sorted(itertools.chain(*(run[:room] for run in runs)))
            runs = self._runs(until=oldest[room - 1])
        if runs:
            first = min(run[0] for run in runs)
            self._cursor = max(run[-1] for run in runs)
            self._account(self._last_delivered or first, _count(runs))
        return runs, overflowed

    def _account(self, since: int, reports: int) -> None:
        spans, start = self.tile.spans, tick_of(since)
        if self._last_delivered and spans and spans[-1][1] == start:
            start = spans.pop()[0]
        spans.append((start, tick_of(self._cursor)))
        self._last_delivered = self._cursor
        self.tile.delivered += reports

    def _overflow(self, runs: list[range]) -> list[range]:
        """i915 empties the ring. On xe the writer laps the reader."""
        kept = _count(runs) % self.capacity if self.tile.card.gpu.driver == "xe" else 0
        newest = sorted(itertools.chain(*(run[-kept - 1 :] for run in runs)))
        self._cursor = newest[-kept - 1]
        self._last_delivered = None
        self.tile.lost += _count(runs) - kept
        self.tile.overflows += 1
        return self._runs()

    def _runs(self, until: int | None = None) -> list[range]:
        if self.group.name == EU_STALL or not self.group.time_based:
            return []
        until = until or stamp(self.tile.tick)
        end = min(until, stamp(self._died)) if self.death else until
        runs = list(self._replayed(end) if self.tile.script else self._natural(end))
        if self.death == "absurd":
            last = self._died + self.period
            until = min(until, stamp(last))
            runs.append(_run(last, 1, ABSURD_LANE, self._cursor, until))
        return [run for run in runs if run]

    def _natural(self, until: int) -> Iterator[range]:
        first = self.opened + self.period
        yield _run(first, self.period, TIMER_LANE, self._cursor, until)
        timeline, hz = self.tile.timeline, self.tile.card.platform.oa_hz
        starts, last = timeline.starts, timeline.index(tick_of(until))
        for i in range(timeline.index(tick_of(self._cursor)), last + 1):
            if rate := timeline.activities[i].context_switches:
                cycle = max(round(4 * hz / rate), 8)
                after = max(self._cursor, stamp(starts[i] - 1))
                end = until if i == last else stamp(starts[i + 1] - 1)
                short = cycle // 7 + hz // SHORT_ROW_HZ
                offsets = (cycle // 7, short, cycle * 5 // 11, cycle * 9 // 13)
                for lane, offset in enumerate(offsets, 1):
                    yield _run(offset, cycle, lane, after, end)

    def _replayed(self, until: int) -> Iterator[range]:
        script, hz = self.tile.script, self.tile.card.platform.oa_hz
        lengths = [max(round(row["GpuTime"] * hz / 1e9), 1) for row in script]
        start, cycle = self.opened + 1, sum(lengths)
        if self.tile.script_repeats is not None:
            until = min(until, stamp(start + cycle * self.tile.script_repeats))
        yield _run(start, 1, TIMER_LANE, self._cursor, min(until, stamp(start)))
        for i, end in enumerate(itertools.accumulate(lengths)):
            yield _run(start + end, cycle, FIRST_REPLAY_LANE + i, self._cursor, until)
