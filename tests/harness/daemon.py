"""The real collectd on a simulated machine, with any configuration."""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence, Sequence
from pathlib import Path
from typing import Any

from sim import Machine, paths

COLLECTD = shutil.which("collectd", path=f"{os.environ['PATH']}:/usr/sbin")
STOCK_PLUGINS = Path(os.environ.get("IGPU_STOCK_PLUGINS", "/usr/lib/collectd"))
EXIT_TIMEOUT = 30


def plugin_config(config: str | None = "", interval: float | None = None) -> str:
    """Loads intel_gpu with `config` in its block, or no block for None.

    Stock plugins can be loaded after this text.
    """
    own_interval = "" if interval is None else f"Interval {interval:f}\n"
    block = "" if config is None else f"<Plugin intel_gpu>\n{config}\n</Plugin>\n"
    return (
        f'PluginDir "{paths.PLUGIN_DIR}"\n'
        f"<LoadPlugin intel_gpu>\n{own_interval}</LoadPlugin>\n"
        f'PluginDir "{STOCK_PLUGINS}"\n{block}'
    )


class Daemon:
    """`text` follows Hostname "sim", BaseDir and PIDFile; $DIR in it is `folder`.

    As a context it runs until the end, and must then exit with status 0.
    `wrapper` is a command that becomes collectd, such as setpriv.
    """

    def __init__(
        self,
        machine: Machine,
        text: str,
        *,
        daemonise: bool = False,
        user: int | None = None,
        wrapper: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        assert COLLECTD, "collectd is not installed"
        self.machine = machine
        self.folder = Path(tempfile.mkdtemp(prefix="collectd-", dir=machine.root))
        self.folder.chmod(0o777)
        self.pid = 0
        self.exit_seconds = 0.0
        self._daemonise = daemonise
        self._env = dict(env or {})
        self._options: dict[str, Any] = {"pass_fds": pass_fds}
        self._pidfd = -1
        text = f'Hostname "sim"\nBaseDir "$DIR"\nPIDFile "$DIR/pid"\n{text}\n'
        if user is not None:
            self._options.update(user=user, group=user, extra_groups=[])
        config = self.folder / "collectd.conf"
        config.write_bytes(os.fsencode(text.replace("$DIR", str(self.folder))))
        self._command = [*wrapper, COLLECTD, "-C", str(config)]

    @property
    def output(self) -> str:
        """Standard output and error, which hold the log unless a plugin takes it."""
        return (self.folder / "output").read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self._pidfd >= 0 and not self._ends_within(0)

    def read_once(self) -> subprocess.CompletedProcess[str]:
        """collectd -T. In stepped time, the plugin's sleeps move the clock."""
        return self.machine.run([*self._command, "-T"], self._env, **self._options)

    def start(self) -> None:
        with (self.folder / "output").open("w") as output:
            self.process = self.machine.start(
                self._command + ([] if self._daemonise else ["-f"]),
                {"IGPU_SIM_REAL_SLEEP": "1", **self._env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **self._options,
            )
        self.pid = self.process.pid
        if self._daemonise:
            assert self.process.wait(EXIT_TIMEOUT) == 0, self.output
            file = self.folder / "pid"
            self.machine.wait_for(lambda: file.exists() and file.read_text())
            self.pid = int(file.read_text())
        self._pidfd = os.pidfd_open(self.pid)

    def send_signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._pidfd, number)

    def stop(self, number: int = signal.SIGTERM) -> int:
        """Returns the exit status, which a daemonised collectd does not tell."""
        if self._pidfd >= 0:
            started = time.monotonic()
            # collectd misses a signal that comes just before it goes to sleep.
            while self.running:
                late = time.monotonic() - started > EXIT_TIMEOUT
                self.send_signal(signal.SIGKILL if late else number)
                self._ends_within(0.1)
            self.exit_seconds = time.monotonic() - started
            os.close(self._pidfd)
            self._pidfd = -1
            self.machine.server.reap()
        return self.process.wait()

    def finish(self, failed: bool) -> None:
        """Stops collectd, unless the test has, and checks how it went."""
        if self._pidfd >= 0:
            status = self.stop(signal.SIGKILL if failed else signal.SIGTERM)
            clean = status == 0 and self.exit_seconds < EXIT_TIMEOUT
            assert failed or clean, f"collectd ended with {status}:\n{self.output}"
        if failed:
            print(self.output)

    def _ends_within(self, seconds: float) -> bool:
        watch = select.poll()
        watch.register(self._pidfd, select.POLLIN)
        return bool(watch.poll(seconds * 1000))

    def __enter__(self) -> Daemon:
        self.start()
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        self.finish(failed=kind is not None)
