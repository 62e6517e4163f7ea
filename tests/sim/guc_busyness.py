"""How i915 reports an engine's busy time where the GuC firmware schedules.

The driver keeps a copy of the firmware's record. It renews that when it is read while
the GT is awake, at times during long work, and when the GT parks if the copy is old. A load that is a fraction
stands for bursts so fine that every read finds the GT awake.
"""

from __future__ import annotations

from .clock import SECOND
from .gpu import Engine, Gpu, Gt

PING_NS = 28 * SECOND  # renews the copy while the GT stays awake


class GucBusyness:
    def __init__(self, gpu: Gpu, gt: Gt) -> None:
        self._gt = gt
        self._clock = gpu.machine.clock
        # Linux 6.1 goes on taking an engine for running after the GT has parked.
        self._forgets_to_stop = not gpu.backport and not gpu.machine.kernel.at_least(
            6, 6
        )
        self._copy_ns = {engine: engine.busy_ns for engine in gt.engines}
        self._running_since_ns: dict[Engine, int] = {}
        self._highest_ns: dict[Engine, int] = {}
        self._renewed_ns = self._unparked_ns = 0
        self._awake_share = gt.awake_share
        gpu.on_load.append(self._follow_load)

    def busy_ns(self, engine: Engine) -> int:
        if self._gt.awake_share:
            self._renew(engine)
        busy_ns = self._copy_ns[engine]
        if not self._forgets_to_stop:
            return busy_ns
        busy_ns += max(
            0, self._unparked_ns - self._running_since_ns.get(engine, 2**63)
        )
        self._highest_ns[engine] = max(self._highest_ns.get(engine, 0), busy_ns)
        return self._highest_ns[engine]

    def _renew(self, engine: Engine) -> None:
        self._copy_ns[engine] = engine.busy_ns
        self._running_since_ns[engine] = self._clock.now_ns if engine.share else 2**63

    def _renew_all(self) -> None:
        self._renewed_ns = self._clock.now_ns
        for engine in self._gt.engines:
            self._renew(engine)

    def _ping_later(self) -> None:
        unparked_ns = self._unparked_ns

        def ping() -> None:
            if self._awake_share and self._unparked_ns == unparked_ns:
                self._renew_all()
                self._ping_later()

        self._clock.at(self._clock.now_ns + PING_NS, ping)

    def _follow_load(self) -> None:
        now_ns, is_awake = self._clock.now_ns, bool(self._gt.awake_share)
        if is_awake and not self._awake_share:
            self._unparked_ns = now_ns
            self._ping_later()
        is_old = now_ns - self._renewed_ns >= PING_NS // 2
        if self._awake_share and not is_awake and is_old:
            self._renew_all()
        self._awake_share = self._gt.awake_share
