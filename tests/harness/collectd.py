"""The real collectd in stepped time, one interval at a time (with tap.c)."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from sim import Machine, paths
from sim.clock import to_ns
from sim.server import Call

from .daemon import STOCK_PLUGINS, Daemon, plugin_config
from .reading import Reading

LEVELS = {3: "error", 4: "warning", 5: "notice", 6: "info", 7: "debug"}
SEVERITIES = {1: "failure", 2: "warning", 4: "okay"}
# collectd's signs that a value was dropped, or that a read callback failed.
COMPLAINTS = ("Value too old", "Dataset not found", "read-function of plugin")
# The global interval is so long that only the plugin's own can be in use.
PREAMBLE = f"""
Interval 1000000
ReadThreads 1
WriteThreads 1
PluginDir "{paths.TAP_DIR}"
LoadPlugin tap
PluginDir "{STOCK_PLUGINS}"
"""


class Refused(Exception):
    """collectd ended by itself. The message is its log."""


class Notification(NamedTuple):
    severity: str
    plugin: str
    plugin_instance: str
    type: str
    type_instance: str
    message: str


class Collectd(Daemon):
    """`config` goes into the plugin's block, and `extra` after it.

    Entering starts collectd and waits for `first`, the read that follows init.
    """

    def __init__(
        self,
        machine: Machine,
        config: str | None = "",
        interval: float = 10,
        *,
        extra: str = "",
        load_plugin: bool = True,
        **options: Any,
    ) -> None:
        assert machine.clock.stepped, "use Daemon in real time"
        plugin = plugin_config(config, interval) if load_plugin else ""
        super().__init__(machine, PREAMBLE + plugin + extra, **options)
        self.interval = interval
        self.log: list[str] = []  # lines such as "warning: intel_gpu: ..."
        self.notifications: list[Notification] = []
        self.heap_bytes = 0  # allocated in all of collectd after the last read
        self._values: bytes | None = None
        self._held = False
        self._stopping = False
        self._checked_lines = 0
        self._due_wall_ns = 0

    def step(self, count: int = 1) -> Reading:
        """Moves the clock to the next read and returns that, `count` times over.

        Time that the test has moved since the last read counts towards it.
        """
        clock = self.machine.clock
        for _ in range(count):
            with self.machine.lock:
                clock.advance_ns(max(0, self._due_wall_ns - clock.wall_ns))
                self._held = False
                self.machine.server.notify()
            self._collect()
        return self.last

    def catch_up(self, seconds: float) -> Reading:
        """After a read that came late, collectd makes the next one at once."""
        self._due_wall_ns = self.machine.clock.wall_ns + to_ns(seconds)
        return self.step()

    def steps(self, count: int) -> list[Reading]:
        return [self.step() for _ in range(count)]

    def step_until(self, done: Callable[[Reading], object], most: int = 20) -> Reading:
        """Steps until `done`, which must be within `most` reads that found no GPU late.

        A late GPU needs real time to catch up, of which a step takes next to none.
        """
        deadline = time.monotonic() + 60
        while not done(reading := self.step()):
            if self._finds_late_gpu():
                time.sleep(0.02)
            else:
                most -= 1
            assert most > 0 and time.monotonic() < deadline, self.output
        return reading

    def logged(self, *words: str) -> list[str]:
        """The log lines that contain all of `words`."""
        return [line for line in self.log if all(word in line for word in words)]

    @property
    def output(self) -> str:
        return "\n".join([*self.log, super().output])

    def start(self) -> None:
        server = self.machine.server
        server.handle("tap.log", self._on_log)
        server.handle("tap.notification", self._on_notification)
        server.handle("tap.values", self._on_values)
        server.handle("tap.wait", self._on_wait)
        super().start()
        try:
            self._collect()
        except BaseException:
            self.finish(failed=True)
            raise
        self.first = self.last

    def stop(self, number: int = signal.SIGTERM) -> int:
        self._stopping = True
        self.machine.server.notify()
        return super().stop(number)

    def __enter__(self) -> Collectd:
        self.start()
        return self

    def _finds_late_gpu(self) -> bool:
        lines = (self.logged(gpu.address, "reading: ") for gpu in self.machine.gpus)
        each = (self.last.series(gpu) for gpu in self.machine.gpus if gpu.bound)
        return any(said and "working again" not in said[-1] for said in lines) or any(
            len(got.under("gauge/up-")) < 2 for got in each
        )

    def _collect(self) -> None:
        self._due_wall_ns = self.machine.clock.wall_ns + to_ns(self.interval)
        self.machine.server.wait_for(
            lambda: (self._held and self._values is not None) or not self.running,
            120,
            is_pure=True,
        )
        if not self.running or self._values is None:
            raise Refused(f"status {self.stop()}\n{self.output}")
        self.last, self._values = Reading(self._values), None
        lines = self.log[self._checked_lines :]
        self._checked_lines += len(lines)
        for line in lines:
            assert not any(complaint in line for complaint in COMPLAINTS), line

    def _on_log(self, call: Call) -> None:
        self.log.append(f"{LEVELS[call.args[0]]}: {call.data.decode(errors='replace')}")

    def _on_notification(self, call: Call) -> None:
        fields = call.data.decode(errors="replace").split("\n", 4)
        self.notifications.append(Notification(SEVERITIES[call.args[0]], *fields))

    def _on_values(self, call: Call) -> None:
        self._values, self.heap_bytes = call.data, call.args[0]

    def _on_wait(self, call: Call) -> int:
        self._held = True
        call.wait(lambda: self._stopping or not self._held)
        return not self._stopping
