"""A running guest, and the programs that a test starts in it."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import select
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from sim import paths

from . import images, qemu
from .cards import Setup
from .gpu import Gpu

# Nothing takes this long unless it is stuck. Slowest is the dump of an N100 that hangs,
# which i915 reads word by word: two minutes on a busy host.
PATIENCE_SECONDS = 300
METRICS_LIBRARIES = os.environ.get("IGPU_METRICS_LIBRARIES")
HERE = Path(__file__).parent
T = TypeVar("T")


class KernelCrash(Exception):
    """The guest's kernel had an oops or a panic. The message is its report."""


class Process:
    """A command in the background. Its output and error are files on the host.

    Each write to the host is slow, so errors go there through a pipe, in batches."""

    def __init__(self, guest: Guest, command: str, name: str) -> None:
        self._guest = guest
        self._files = guest.folder / name
        self._files.mkdir()
        guest.run(
            f"""cd /job/{name}
            (set +e; mkfifo /tmp/{name}
             nice cat /tmp/{name} >errors & copier=$!
             {command} >output 2>/tmp/{name} & echo $! >pid
             wait $!; status=$?; wait $copier; echo $status >status) >/dev/null 2>&1 &"""
        )
        self.pid = int(guest.wait_for(lambda: self._lines("pid"), command))

    @property
    def output(self) -> str:
        return self._lines("output")

    @property
    def errors(self) -> str:
        return self._lines("errors")

    @property
    def running(self) -> bool:
        return not self._lines("status")

    def wait(self) -> int:
        self._guest.wait_for(lambda: not self.running, f"the end of {self.pid}")
        return int(self._lines("status"))

    def send(self, signal: str) -> None:
        if self.running:
            self._guest.run(f"kill -{signal} {self.pid} || true")

    def stop(self, signal: str = "KILL") -> int:
        self.send(signal)
        return self.wait()

    def _lines(self, name: str) -> str:
        """Without a last line that is still being written."""
        with contextlib.suppress(FileNotFoundError):
            text = (self._files / name).read_text(errors="replace")
            return text[: text.rfind("\n") + 1]
        return ""


class Guest:
    """Boots, and loads the drivers. The product is at the same path as on the host."""

    PREAMBLE = f"""
    export PATH={shlex.quote(str(paths.COMMAND.parent))}:/usr/sbin:/usr/bin:/applets
    export LD_LIBRARY_PATH=/metrics
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        # What puts the guest back as it was after booting; see restore().
        self.undo = contextlib.ExitStack()
        self.restorable = True
        # Functions in which the kernel may warn, because of a fault that a test caused.
        self.may_warn_in: set[str] = set()
        self._numbers = itertools.count()
        self._children: list[subprocess.Popen[bytes]] = []
        images.programs()
        self._kernel = self._fetch_kernel()
        self.folder = Path(tempfile.mkdtemp(prefix="igpu-guest-"))
        try:
            self.folder.chmod(0o755)
            for program in (HERE / "agent", paths.GPU_LOAD):
                shutil.copy(program, self.folder)
            self._set_up()
        except BaseException:
            print(self.logs())
            self.close()
            raise

    @property
    def gpu(self) -> Gpu:
        (gpu,) = self.gpus
        return gpu

    def at_least(self, major: int, minor: int) -> bool:
        return self.version >= (major, minor)

    def attempt(self, script: str) -> tuple[int, str]:
        """Runs a script of `sh -e` as root. Returns status, and output with errors."""
        self._send(script)
        status = self._answer(script)
        return status, (self.folder / "output").read_text(errors="replace")

    def run(self, script: str) -> str:
        status, output = self.attempt(script)
        if status:
            raise RuntimeError(f"{script}\nended with {status}:\n{output}")
        return output

    def start(self, command: str) -> Process:
        process = Process(self, command, f"process{next(self._numbers)}")
        self.undo.callback(process.stop)
        return process

    def read(self, path: str) -> str:
        return self.run(f"cat {path}").strip()

    def change(self, path: str, value: object) -> None:
        """Writes a setting, which holds until restore()."""
        before = self.run(f"cat {path}; echo {value} >{path}").strip()
        self.undo.callback(self.run, f"echo {before} >{path}")

    def put(self, text: str) -> str:
        """Returns the path in the guest of a new file that anybody can read."""
        file = self.folder / f"file{next(self._numbers)}"
        file.write_text(text)
        file.chmod(0o644)
        return f"/job/{file.name}"

    def now(self) -> float:
        """The clock of collectd's values."""
        return float(self.run("/usr/bin/date +%s.%N"))

    def wait_for(
        self, found: Callable[[], T | None], what: str, seconds: float = 0
    ) -> T:
        """Returns the first true result, or raises TimeoutError after `seconds`."""
        deadline = time.monotonic() + (seconds or PATIENCE_SECONDS)
        while not (result := found()):
            self.sleep(0.2)
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited in vain for {what}")
        return result

    def sleep(self, seconds: float) -> None:
        """Like any call here, raises KernelCrash if there is one meanwhile."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._qemu.wait(seconds)
            raise self._why_ended()

    @property
    def kernel_log(self) -> str:
        return (self.folder / "kernel.log").read_text(errors="replace")

    def expect_no_warning(self, since: int) -> None:
        """`since` is a length of kernel_log. A crash is reported by itself."""
        logged = self.kernel_log[since:]
        reports = logged.split("[ cut here ]")[1:]
        for report in [] if "Kernel panic" in logged else reports:
            if not any(function in report for function in self.may_warn_in):
                raise RuntimeError(f"the kernel warned:{report}")

    def logs(self) -> str:
        """The ends of the logs of the kernel, QEMU and the models."""
        lines = []
        for file in sorted(self.folder.glob("*.log")):
            lines += [f"== {file.name}"]
            lines += file.read_text(errors="replace").splitlines()[-60:]
        return "\n".join(lines)

    def restore(self) -> None:
        """Stops what was started, and takes back what was changed."""
        self.undo.close()
        # Counters that may have leapt at a monitor's end would cost the next its load.
        self.restorable &= self.attempt("ls /run/collectd-intel-gpu/*.engines")[0] != 0

    def close(self) -> None:
        self._power_off()
        shutil.rmtree(self.folder)

    def settle_nodes(self, card: str, render: str) -> None:
        """Gives a GPU's new nodes the owners and modes that udev would."""
        self.run(
            f"chgrp video {card}; chgrp render {render}; chmod 660 {card} {render}"
        )

    def _fetch_kernel(self) -> Path:
        return images.kernel(self.setup.kernel)

    def _set_up(self) -> None:
        for program in (paths.XE_STREAM, paths.ROTATE):
            shutil.copy(program, self.folder)
        shares = {
            "/usr": images.programs() / "usr",
            "/modules": self._kernel,
            str(paths.PREFIX): paths.PREFIX,
        }
        self._power_on(HERE / "init", shares)
        options = {card.driver: card.options for card in self.setup.cards}
        modules = (
            m for driver in options for m in images.modules(self._kernel, driver)
        )
        for module in dict.fromkeys(modules):
            self.run(f"insmod /modules/{module}.ko {options.get(module, '')}")
        self._find_gpus()

    def _power_on(
        self,
        init: Path,
        shares: Mapping[str, Path],
        options: Sequence[str] = (),
        kernel_arguments: Sequence[str] = (),
    ) -> None:
        if METRICS_LIBRARIES:
            shares = {**shares, "/metrics": Path(METRICS_LIBRARIES)}
        images.write_initramfs(self._kernel, init, self.folder / "initramfs")
        gpus = [(card, self.folder / card.name) for card in self.setup.cards]
        qemu.ask_for_short_slices()
        for card, socket in gpus:
            self._children.append(qemu.start_model(card, socket))
        self._qemu = qemu.start(
            self.folder, self._kernel, gpus, shares, options, kernel_arguments
        )
        self._children.insert(0, self._qemu)
        self._answer("booting")
        self.release = self.read("/proc/sys/kernel/osrelease")
        self.version = tuple(map(int, re.findall(r"\d+", self.release)[:2]))

    def _power_off(self) -> None:
        while self._children:
            with self._children.pop(0) as child:
                child.kill()

    def _find_gpus(self) -> None:
        found = self.run("grep -lx 0x030000 /sys/bus/pci/devices/*/class")
        addresses = [Path(path).parent.name for path in found.split()]
        self.gpus = [Gpu(self, *each) for each in zip(self.setup.cards, addresses)]

    def _send(self, script: str) -> None:
        (self.folder / "script").write_text(self.PREAMBLE + script)
        assert self._qemu.stdin
        with contextlib.suppress(BrokenPipeError):
            self._qemu.stdin.write(b"\n")

    def _answer(self, what: str) -> int:
        assert self._qemu.stdout
        if not select.select([self._qemu.stdout], [], [], PATIENCE_SECONDS)[0]:
            self.restorable = False
            raise TimeoutError(f"the guest is stuck in: {what}")
        if not (line := self._qemu.stdout.readline()):
            raise self._why_ended()
        return int(line)

    def _why_ended(self) -> Exception:
        self.restorable = False
        report = re.search(r"(?s)(BUG:|Oops:|Kernel panic).{,6000}", self.kernel_log)
        return KernelCrash(report[0]) if report else RuntimeError("QEMU has ended")
