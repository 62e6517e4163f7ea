"""Programs under measurement: where they run, and what they have used."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from harness.meter import family, status
from sim import Machine, paths
from sim.server import Call

READER = paths.BUILD / "bench/cost/reader"
LOOP = paths.BUILD / "bench/cost/loop"
WALK = paths.BUILD / "bench/clients/walk"
INTERVAL_S = 10
# Looks at steady work on i915 grow rarer: once a second after the first of these ages,
# and rarest after the second. Both end in the middle of an interval.
YOUNG_S, STEADY_S = 55, 175
Command = Sequence[str | Path]
Self = TypeVar("Self", bound="Program")


def other_plugin_dir() -> Path | None:
    """That of a second build, which is to be measured beside this one."""
    prefix = os.environ.get("IGPU_OTHER_PREFIX")
    return Path(prefix, "lib/collectd").resolve() if prefix else None


def cpu_us(pid: int) -> float:
    """User and system time of all threads."""
    # This is the clock that clock_getcpuclockid gives.
    return time.clock_gettime_ns(~pid << 3 | 2) / 1000


class Program:
    """It gets a session of its own, and all its processes are ended together."""

    def __init__(self, command: Command, env: Mapping[str, str], **options: Any):
        pipes: dict[str, Any] = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            **options,
        }
        self.process = subprocess.Popen(
            command, env=env, text=True, start_new_session=True, **pipes
        )
        self.pids = [self.process.pid]

    def line(self) -> dict[str, float]:
        assert self.process.stdout
        text = self.process.stdout.readline()
        assert text, f"{self.process.args!r} has ended"
        return dict(json.loads(text))

    def adopt_children(self) -> None:
        self.pids = family(self.process.pid)

    def cpu_us(self) -> float:
        return sum(map(cpu_us, self.pids))

    def kib(self, key: str) -> int:
        return sum(status(pid, key) for pid in self.pids)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self.process, contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)


class Stepped(Program):
    """A program that works and sleeps in turn, held at each sleep in stepped time."""

    def __init__(
        self, machine: Machine, command: Command, env: Mapping[str, str] | None = None
    ) -> None:
        self.machine = machine
        self._sleeps = self._allowed = 0
        self._sleep = machine.server.handlers["sleep"]
        machine.server.handle("sleep", self._hold)
        self.output = machine.root / "output"
        with self.output.open("w") as output:
            super().__init__(command, machine.env(env), stdout=output)
        self.step(3)

    def step(self, count: int = 1) -> float:
        """Returns the CPU time of one interval, as the mean of `count`."""
        before = self.cpu_us()
        self._allowed += count
        self.machine.server.notify()
        self.machine.wait_for(lambda: self._sleeps > self._allowed, 120)
        return (self.cpu_us() - before) / count

    def last_line(self) -> dict[str, float]:
        return dict(json.loads(self.output.read_text().splitlines()[-1]))

    def _hold(self, call: Call) -> None:
        self._sleeps += 1
        call.wait(lambda: self._sleeps <= self._allowed)
        self._sleep(call)


@contextlib.contextmanager
def on_intel_driver(command: Command) -> Iterator[Program]:
    """Runs a program on Intel's driver, with a mock of a B580 to itself."""
    with tempfile.TemporaryDirectory() as folder:
        stack = shlex.split(os.environ.get("IGPU_STACK", ""))
        mock = [f"LD_PRELOAD={os.environ['IGPU_XE_MOCK']}", f"XEMOCK_DIR={folder}"]
        whole = [*stack, "env", *mock, *command]
        with Program(whole, os.environ, stderr=subprocess.DEVNULL) as program:
            yield program


HAS_DRIVER = "IGPU_XE_MOCK" in os.environ
