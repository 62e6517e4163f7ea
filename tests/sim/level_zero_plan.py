"""Writes `struct plan` of ze/calculate.c: how one group's rows are calculated."""

from __future__ import annotations

import struct
from collections.abc import Mapping

from .level_zero_activity import CORE_CLOCKS, Formula, formula, steps, width_bits
from .level_zero_card import Tile
from .level_zero_catalogue import VALUE_TYPES, Group, Metric
from .level_zero_stream import (
    ABSURD_LANE,
    FIRST_REPLAY_LANE,
    QUERY_LANE,
    SHORT_LANE,
    TIMER_LANE,
    tick_of,
)

WORD = 2**64
PACKING = {"UINT32": "I4x", "UINT64": "Q", "FLOAT32": "f4x", "FLOAT64": "d"}


class Planner:
    def __init__(self, tile: Tile, group: Group) -> None:
        self._tile = tile
        self._group = group
        self._metrics = (CORE_CLOCKS, *group.metrics)
        self._columns = b"".join(map(self._column, self._metrics))
        self._stretch_key = (-1, -1)
        self._stretch = b""

    def plan(
        self,
        *,
        report_size: int,
        skipped: int,
        previous: int,
        oldest: int,
        newest: int,
        query_row: Mapping[str, float],
    ) -> bytes:
        """For reports stamped from `oldest` to `newest`, of which the first
        `skipped` give no row, and which follow the report `previous`."""
        card, timeline = self._tile.card, self._tile.timeline
        first = timeline.index(tick_of(min(oldest, previous or oldest)))
        last = timeline.index(tick_of(max(newest, previous)))
        patches = self._patches(query_row)
        header = struct.pack(
            "=9Q",
            report_size,
            skipped,
            previous,
            card.platform.oa_hz,
            card.timestamp_offset,
            2 ** (56 if card.platform.xe2 else 32) - 1,
            len(self._metrics),
            len(patches),
            last - first + 1,
        )
        stretches = map(self._packed_stretch, range(first, last + 1))
        return b"".join([header, self._columns, *patches, *stretches])

    def _column(self, metric: Metric) -> bytes:
        platform = self._tile.card.platform
        kind = formula(metric)
        scale = 1 / steps(metric, platform)
        if kind == Formula.CONSTANT:
            scale = self._tile.timeline.at(self._tile.tick).value(metric)
        elif metric.unit == "MHz":
            scale = 1000 if kind == Formula.PER_NS else platform.oa_hz / 1e6
        mask = 2 ** width_bits(metric, platform) - 1
        return struct.pack("=3Qd", kind, VALUE_TYPES[metric.value_type], mask, scale)

    def _packed_stretch(self, index: int) -> bytes:
        timeline = self._tile.timeline
        if self._stretch_key != (index, timeline.edits):
            self._stretch_key = (index, timeline.edits)
            lines = (timeline.line(metric, index) for metric in self._metrics)
            self._stretch = struct.pack("=Q", timeline.starts[index]) + b"".join(
                struct.pack("=Qd", base % WORD, rate) for base, rate in lines
            )
        return self._stretch

    def _patches(self, query_row: Mapping[str, float]) -> list[bytes]:
        tile = self._tile
        rows: dict[int, Mapping[str, float]] = {
            TIMER_LANE: tile.in_timer_rows,
            SHORT_LANE: tile.in_short_rows,
            QUERY_LANE: query_row,
            **dict(enumerate(tile.script, FIRST_REPLAY_LANE)),
        }
        if tile.card.absurd_rows:
            rows[ABSURD_LANE] = self._after_a_restart()
        return [
            struct.pack("=2Q", lane, column) + _packed(metric, row[metric.name])
            for lane, row in rows.items()
            if row
            for column, metric in enumerate(self._group.metrics)
            if metric.name in row
        ]

    def _after_a_restart(self) -> dict[str, float]:
        """Counters that begin again at 0 seem to have grown by nearly their range."""
        platform = self._tile.card.platform
        return {
            metric.name: 2 ** width_bits(metric, platform) - 1 - 1000 * column
            for column, metric in enumerate(self._group.metrics)
            if formula(metric) == Formula.INCREASE
        }


def _packed(metric: Metric, value: float) -> bytes:
    number = value if metric.value_type.startswith("FLOAT") else int(value)
    return struct.pack("=" + PACKING.get(metric.value_type, "B7x"), number)
