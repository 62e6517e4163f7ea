"""timerfd in stepped time.

The clock stops when a timer is due, and goes on once the timer's thread waits again.
"""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from .descriptors import OpenFile
from .server import Call

if TYPE_CHECKING:
    from .machine import Machine

PATIENCE_SECONDS = 10


class Timer(OpenFile):
    is_of_gpu = False

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._due_ns = 0
        self._has_expired = self._is_awaited = self._is_closed = False

    def set(self, due_ns: int) -> None:
        self._due_ns = due_ns
        self._has_expired = 0 < due_ns <= self._machine.clock.now_ns
        if due_ns and not self._has_expired:
            self._machine.clock.at(due_ns, self._expire)

    def read(self, call: Call) -> bytes:
        self._is_awaited = True
        try:
            call.wait(lambda: self._has_expired)
        finally:
            self._is_awaited = self._has_expired = False
        return struct.pack("=Q", 1)

    def close(self) -> None:
        self._is_closed = True

    def _is_served(self) -> bool:
        return self._is_closed or (self._is_awaited and not self._has_expired)

    def _expire(self) -> None:
        machine = self._machine
        if self._due_ns != machine.clock.now_ns or self._is_closed:
            return
        if machine.timers.are_punctual and not machine.timers.may_be_held_up:
            machine.timers.expirations += 1
            machine.page.monotonic_ns = self._due_ns
            self._due_ns, self._has_expired = 0, True
            machine.server.notify()
            machine.server.changed.wait_for(
                lambda: self._is_served() or machine.timers.may_be_held_up,
                PATIENCE_SECONDS,
            )


class Timers:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        # If not, they never expire, as if their threads were starved.
        self.are_punctual = True
        self.expirations = 0
        self.calls_left_behind = 0  # blocked ones that no timer's thread waits for
        machine.server.handle("timer.create", self._create)
        machine.server.handle("timer.set", self._set)

    @property
    def may_be_held_up(self) -> bool:
        return self._machine.activity.held_calls > self.calls_left_behind

    def _create(self, call: Call) -> None:
        self._machine.descriptors.add(call, call.args[0], Timer(self._machine))

    def _set(self, call: Call) -> None:
        timer = self._machine.descriptors.get(call, call.args[0])
        assert isinstance(timer, Timer)
        timer.set(call.args[1])
