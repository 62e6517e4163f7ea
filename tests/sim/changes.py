"""A condition variable that wakes only those whose wait is over.

The model changes at every request. With `threading.Condition`, each waiting thread
would wake to look each time, which costs more than answering the request.
"""

from __future__ import annotations

import threading
from collections.abc import Callable


class Changes:
    """The caller of either method holds the lock."""

    def __init__(self, lock: threading.RLock) -> None:
        self._lock = lock
        self._asleep: dict[threading.Condition, Callable[[], object]] = {}

    def wait_for(self, done: Callable[[], object], timeout: float | None) -> bool:
        """Whether `done()` came true in time. Any thread may call `done`."""
        condition = threading.Condition(self._lock)

        def look() -> bool:
            self._asleep.pop(condition, None)
            if done():
                return True
            self._asleep[condition] = done
            return False

        try:
            return condition.wait_for(look, timeout)
        finally:
            self._asleep.pop(condition, None)

    def notify_all(self) -> None:
        for condition in list(self._asleep):
            # It is out of the table meanwhile, since `done` may notify too.
            if done := self._asleep.pop(condition, None):
                try:
                    is_over = done()
                except Exception:  # the waiter raises it again, in its own thread
                    is_over = True
                if is_over:
                    condition.notify()
                else:
                    self._asleep[condition] = done
