"""`intel-gpu-metrics export` on a simulated machine, and the text that it writes."""

from __future__ import annotations

import re
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sim import Machine, paths

from .reading import Series
from .recorder import is_waiting

# node_exporter sorts the labels, so there the host comes first.
SAMPLE = re.compile(
    r'collectd_(intel_gpu\w*)_(\w+?)(?:_seconds)?\{(?:instance=".*",)?'
    r'\1="(.*)",type="(.*?)"(?:,instance=".*")?\} (\S+)'
)


def configuration(block: str = "", before: str = 'Hostname "sim"') -> str:
    return f"{before}\nLoadPlugin intel_gpu\n<Plugin intel_gpu>\n{block}\n</Plugin>\n"


def values_of(page: str) -> Series:
    """A page for Prometheus, by collectd's identifiers."""
    values = Series()
    for line in page.splitlines():
        if line.startswith("collectd_intel_gpu"):
            found = SAMPLE.fullmatch(line)
            assert found, line
            plugin, kind, instance, item, value = found.groups()
            name = f"{plugin}-{instance}/{kind}-{item}"
            assert name not in values, f"{name} is there twice"
            values[name] = float(value)
    return values


class Exporter:
    """It runs until the end of the context, and must then exit with status 0.

    `config` is the text of a file for --config. Entering waits for the first read."""

    def __init__(
        self,
        machine: Machine,
        *words: str | Path,
        config: str | None = None,
        form: str = "prometheus",
        **options: Any,
    ) -> None:
        self.machine = machine
        self.folder = machine.root / "export"
        self.folder.mkdir(exist_ok=True)
        self.out = self.folder / "intel_gpu.prom"
        self.config = machine.root / "export.conf"
        self._log = machine.root / "export.log"
        self._options = options
        self._command: list[str | Path] = [paths.COMMAND, "export", "--format", form]
        self._command += ["--out", self.out, *words]
        if config is not None:
            self.config.write_bytes(config.encode(errors="surrogateescape"))
            self._command += ["--config", self.config]

    @property
    def log(self) -> str:
        return self._log.read_text()

    def step(self, count: int = 1, seconds: float = 10) -> str:
        """In stepped time. Returns the text of the last read."""
        for _ in range(count):
            self.out.unlink(missing_ok=True)
            self.advance(seconds, self.out.exists)
        return self.out.read_text()

    def advance(self, seconds: float, until: Callable[[], object]) -> None:
        """A signal that it ignores has it look at the clock."""
        self.machine.advance(seconds)
        self.process.send_signal(signal.SIGCHLD)
        self._await(until)

    def _await(self, done: Callable[[], object]) -> None:
        def has_settled() -> bool:
            assert self.process.poll() is None, self.log
            return bool(done()) and is_waiting(self.process.pid)

        self.machine.wait_for(has_settled)

    def __enter__(self) -> Exporter:
        with self._log.open("w") as log:
            self.process = self.machine.start(
                self._command, stdin=subprocess.DEVNULL, stderr=log, **self._options
            )
        self._await(self.out.exists)
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        self.process.terminate()
        status = self.process.wait(30)
        assert kind is not None or status == 0, self.log
