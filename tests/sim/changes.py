"""A condition variable that wakes only those whose wait is over.

The model changes at every request. With `threading.Condition`, each waiting thread
would wake to look each time, which costs more than answering the request.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator


class Changes:
    """The caller of any method holds the lock."""

    def __init__(self, lock: threading.RLock) -> None:
        self._lock = lock
        self._waiters: dict[threading.Condition, Callable[[], object]] = {}

    @contextlib.contextmanager
    def _waiter(self, done: Callable[[], object]) -> Iterator[threading.Condition]:
        condition = threading.Condition(self._lock)
        self._waiters[condition] = done
        try:
            yield condition
        finally:
            del self._waiters[condition]

    def wait(self, timeout: float) -> None:
        """For any change."""
        with self._waiter(lambda: True) as condition:
            condition.wait(timeout)

    def wait_for(self, done: Callable[[], object], timeout: float | None) -> bool:
        """Whether `done()` came true in time.

        Other threads call it too, so it must neither block nor change anything.
        """
        with self._waiter(done) as condition:
            return bool(condition.wait_for(done, timeout))

    def notify_all(self) -> None:
        for condition, done in self._waiters.items():
            if done():
                condition.notify()
