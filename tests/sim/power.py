"""Runtime power management of one PCI function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .clock import Clock, to_ns

# A kernel timer fires a little late, so reads that come exactly one autosuspend
# delay apart keep the device awake. On an idle machine it can be a quarter of
# that delay late.
TIMER_SLACK = 0.004


@dataclass(eq=False)
class Hold:
    """A reference that keeps the device awake until it is released."""

    reason: str
    release: Callable[[], None]


class RuntimePm:
    def __init__(self, clock: Clock, delay: float, control: str) -> None:
        self._clock = clock
        self._control = control
        self._last_use_ns = clock.now_ns
        self._timer_pending = False
        self.delay = delay
        self.slack = TIMER_SLACK
        # How long the driver takes to suspend it, which counts as time active.
        self.suspend_time = 0.0
        self.suspended = control == "auto"
        self.suspended_ns = 0
        self.active_ns = 0
        self.holds: list[Hold] = []
        # Why software resumed the device; the scenario's own load is not listed.
        self.wakeups: list[str] = []
        # Called after each suspend and resume.
        self.on_change: list[Callable[[], None]] = []
        clock.on_span.append(self._account)

    @property
    def status(self) -> str:
        if self.suspended:
            return "suspended"
        began_ns = self._due_ns() - to_ns(self.suspend_time)
        has_begun = self._may_suspend() and self._clock.now_ns > began_ns
        return "suspending" if has_begun else "active"

    @property
    def control(self) -> str:
        """power/control: "auto" allows suspend, "on" forbids it."""
        return self._control

    @control.setter
    def control(self, value: str) -> None:
        self._control = value
        self.wake("power/control", counted=False)

    def wake(self, reason: str, counted: bool = True) -> None:
        """A brief use: resumes the device and restarts the autosuspend delay."""
        self._last_use_ns = self._clock.now_ns
        if self.suspended:
            if counted:
                self.wakeups.append(reason)
            self._set_suspended(False)
        self._arm()

    def hold(self, reason: str, counted: bool = True) -> Hold:
        def release() -> None:
            if hold in self.holds:
                self.holds.remove(hold)
                self.wake(reason)

        hold = Hold(reason, release)
        self.holds.append(hold)
        self.wake(reason, counted)
        return hold

    def _may_suspend(self) -> bool:
        return self._control == "auto" and not self.holds and not self.suspended

    def _due_ns(self) -> int:
        return self._last_use_ns + to_ns(self.delay + self.slack + self.suspend_time)

    def _arm(self) -> None:
        if self._may_suspend() and not self._timer_pending:
            self._timer_pending = True
            self._clock.at(self._due_ns(), self._expire)

    def _expire(self) -> None:
        self._timer_pending = False
        if self._may_suspend() and self._clock.now_ns >= self._due_ns():
            self._set_suspended(True)
        self._arm()

    def _set_suspended(self, suspended: bool) -> None:
        self.suspended = suspended
        for listener in self.on_change:
            listener()

    def _account(self, span_ns: int) -> None:
        if self.suspended:
            self.suspended_ns += span_ns
        else:
            self.active_ns += span_ns
