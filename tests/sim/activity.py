"""What the programs under test do to the machine, and faults to put in their way.

Kinds of action and what they name:

    open, read      a path as it is after resolving links
    perf_open       "PMU/0xCONFIG"
    perf_read       "PMU"
    ioctl           "ADDRESS/0xREQUEST" for DRM, "PMU/0xREQUEST" for perf
    close           a device node, or "PMU/0xCONFIG"
    socket          "uevent"
    fanotify        "init", "read", or the path that is marked

After `Machine.ration`, also these, if the product itself makes the call. They name
"FUNCTION@FILE+0xOFFSET", where the offset is that of the call in the product's file.

    alloc           malloc and its kin, and libc functions that allocate
    spawn           posix_spawn, pthread_create, and the descriptors for a child
    stat            the stat family and readlink
    timeout         a wait that has run out, with "THREAD/NANOSECONDS" as the function

Opens of ordinary files and reads of static ones do not reach the model unless
`trace` is on; setting a fault turns it on.
"""

from __future__ import annotations

import contextlib
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from .clock import Clock
from .page import Page
from .server import Call, Gate, Server, fail

LOG_LENGTH = 100_000


class Action(NamedTuple):
    kind: str
    what: str
    pid: int
    time_ns: int

    def matches(self, kind: str, pattern: str) -> bool:
        return fnmatchcase(self.kind, kind) and fnmatchcase(self.what, pattern)


@dataclass(eq=False)
class Fault:
    kind: str
    pattern: str
    effect: Callable[[Call], None]
    skip: int
    times: int | None
    when: Callable[[], object] = lambda: True
    hits: int = 0

    def end(self) -> None:
        self.times = 0

    def strike(self, action: Action, call: Call) -> None:
        spent = self.times is not None and self.hits >= self.times
        if spent or not action.matches(self.kind, self.pattern):
            return
        if not self.when():
            return
        if self.skip:
            self.skip -= 1
            return
        self.hits += 1
        self.effect(call)


class Activity:
    def __init__(self, server: Server, clock: Clock, page: Page) -> None:
        self._server = server
        self._clock = clock
        self._page = page
        self._faults: list[Fault] = []
        self._held_calls = 0
        self.log: deque[Action] = deque(maxlen=LOG_LENGTH)
        self.counts: Counter[str] = Counter()

    @property
    def held_calls(self) -> int:
        """How many callers are blocked or delayed now, perhaps with a lock."""
        return self._held_calls

    def trace(self, enabled: bool = True) -> None:
        self._page.trace = enabled

    def record(self, call: Call, kind: str, what: str) -> None:
        """Models call this before they act; it fails or blocks if a fault says so."""
        action = Action(kind, what, call.process.pid, self._clock.now_ns)
        self.log.append(action)
        self.counts[kind] += 1
        with self._holding():
            for fault in list(self._faults):
                fault.strike(action, call)

    def find(self, kind: str = "*", pattern: str = "*") -> list[str]:
        """What was acted on since the last `clear`. Both are shell patterns."""
        with self._server.lock:
            return [a.what for a in self.log if a.matches(kind, pattern)]

    def clear(self) -> None:
        with self._server.lock:
            self.log.clear()
            self.counts.clear()

    def fail(
        self,
        kind: str,
        pattern: str,
        code: int,
        *,
        skip: int = 0,
        times: int | None = None,
        when: Callable[[], object] = lambda: True,
    ) -> Fault:
        """Fails matching actions with an errno, after letting `skip` of them pass."""

        def effect(call: Call) -> None:
            raise fail(code)

        return self._add(Fault(kind, pattern, effect, skip, times, when))

    def block(
        self, kind: str, pattern: str, *, skip: int = 0, times: int | None = None
    ) -> Gate:
        """Blocks matching actions until the gate is opened."""
        gate = Gate(self._server)
        self._add(Fault(kind, pattern, gate.enter, skip, times))
        return gate

    def delay(self, kind: str, pattern: str, seconds: float) -> Fault:
        """Lets time pass after the next matching action, before it returns."""

        def wait() -> None:
            with self._holding():
                self._clock.advance(seconds)

        def effect(call: Call) -> None:
            call.before_reply.append(wait)

        return self._add(Fault(kind, pattern, effect, 0, 1))

    @contextlib.contextmanager
    def _holding(self) -> Iterator[None]:
        self._held_calls += 1
        try:
            yield
        finally:
            self._held_calls -= 1

    def _add(self, fault: Fault) -> Fault:
        self.trace()
        self._faults.append(fault)
        return fault
