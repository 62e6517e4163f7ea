"""Busy A770s made of plain files and plain.c, so that no simulator takes CPU time."""

from __future__ import annotations

import os
import shutil
import time
from pathlib import Path

from harness import Collectd
from sim import Machine, paths

from .programs import INTERVAL_S, Command, Program

MODULES = paths.BUILD / "bench/cost/.libs"
MOUNT = """mount --bind "$0/sys" /sys && mount --bind /dev/zero "$0/dev/zero" &&
    mount --rbind "$0/dev" /dev && mount -t tmpfs run /run && exec "$@" """


def copy_machine(folder: Path, gpus: int = 1) -> int:
    """Leaves its files, and the names of its series. Counts those."""
    with Machine(gpus=["a770"] * gpus) as machine:
        for gpu in machine.gpus:
            gpu.load(render=1)
        with Collectd(machine) as collectd:
            # Only the kernel's log tells the version of GuC.
            names = [name for name in collectd.step(4) if "-guc-" not in name]
        machine.advance(1)  # a fan cannot be read twice at once
        for top in ("sys", "dev"):
            shutil.copytree(machine.tree.real(f"/{top}"), folder / top, symlinks=True)
        for path, content in machine.tree.contents():
            if path.startswith("/sys/"):
                file = folder / path[1:]
                file.chmod(0o644)
                file.write_bytes(content)
    (folder / "dev/zero").touch()
    lines = (" ".join(p.replace("-", " ", 1) for p in n.split("/")) for n in names)
    (folder / "names").write_text("".join(f"{line}\n" for line in lines))
    return len(names)


def start(folder: Path, name: str, setting: str, command: Command) -> Program:
    """`setting` is a variable for plain.c. The log goes to NAME.log in the folder."""
    mount = ["unshare", "--mount", "--map-root-user", "sh", "-c", MOUNT, str(folder)]
    env = ["env", setting, f"LD_PRELOAD={MODULES}/plain.so"]
    with (folder / f"{name}.log").open("w") as log:
        return Program([*mount, *env, *command], os.environ, stderr=log)


def wait(folder: Path, seconds: float) -> None:
    """An energy counter that stands still would give no series."""
    files = list(folder.glob("sys/devices/**/energy1_input"))
    end = time.monotonic() + seconds
    while (left_s := end - time.monotonic()) > 0:
        for file in files:
            with file.open("r+") as counter:
                counter.write(f"{10**12 + time.monotonic_ns() // 20}\n")
        time.sleep(min(left_s, INTERVAL_S / 4))
