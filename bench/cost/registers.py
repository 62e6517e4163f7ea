"""What a monitor does to the GPU, by the device model's log and the guest's kernel."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from guest.cards import A770, B580, N100, Setup
from guest.collectd import CONFIG, VALUE
from guest.debian import Suite, cached
from guest.machine import Guest
from harness import plugin_config
from sim import paths

from .figures import head, line, number
from .programs import INTERVAL_S, STEADY_S, YOUNG_S, other_plugin_dir
from .tracing import Tracer, Wakeups

INTERVALS = 2
SECONDS = INTERVALS * INTERVAL_S
NVTOP_PACKAGES = ["nvtop", "ncurses-base"]
MONITORS = {
    "none": "None",
    "plugin": "This plugin",
    "other": "The other build",
    "top": "`intel_gpu_top`",
    "nvtop": "`nvtop`",
}
PLUGINS = ("plugin", "other")


class Work(NamedTuple):
    title: str
    percent: int  # of the render engine
    period_ms: int
    starts_s: tuple[int, ...]  # of counting, after the plugin's first read
    monitors: str


SETUPS = {
    "a770": Setup("6.12", (A770,)),
    "b580": Setup("newest", (B580,)),
    "three": Setup("newest", (N100, A770, B580)),
}
WORKS = {
    "a770": (
        Work("A770, idle", 0, 0, (35,), "none plugin top nvtop"),
        Work(
            "A770, busy", 100, 1000, (YOUNG_S, STEADY_S), "none plugin other top nvtop"
        ),
        Work("A770, bursts", 50, 250, (15,), "none plugin other top"),
    ),
    "b580": (
        Work("B580, idle", 0, 0, (25,), "none plugin nvtop"),
        Work("B580, 1 % busy", 1, 200, (25,), "none plugin other"),
        Work("B580, busy", 100, 1000, (25,), "none plugin nvtop"),
    ),
    "three": (Work("N100, A770 and B580, idle", 0, 0, (35,), "none plugin other"),),
}


class Counts(NamedTuple):
    """Over SECONDS, for all of the guest's GPUs."""

    accesses: Counter[str]  # by register
    c6_exits: int
    active_percent: float  # of the GPU that was out of runtime suspend for longest
    c6_percent: float | None
    wakeups: Wakeups


def _fetch_nvtop(suite: Suite, folder: Path) -> None:
    suite.unpack(suite.with_dependencies(NVTOP_PACKAGES), folder)


def _install_nvtop(guest: Guest) -> str:
    usr = cached("sid", NVTOP_PACKAGES, _fetch_nvtop) / "usr"
    shutil.copy(usr / "bin/nvtop", guest.folder)
    for library in usr.glob("lib/x86_64-linux-gnu/lib[nt][ci][un]*.so.6"):
        shutil.copy(library, guest.folder)
    shutil.copytree(usr / "share/terminfo", guest.folder / "terminfo")
    guest.run("mkfifo /tmp/keys; mkdir -p /run/udev/data")
    # nvtop sees only the nodes that udev has dealt with.
    for gpu in guest.gpus:
        guest.run(
            f"echo I:1 >/run/udev/data/c$(cat /sys/class/drm/{gpu.card_name}/dev)"
        )
    terminal = "TERM=xterm TERMINFO=/job/terminfo LD_LIBRARY_PATH=/job"
    return f"env {terminal} /job/nvtop -d {INTERVAL_S}0 0<>/tmp/keys"


def _commands(guest: Guest) -> dict[str, str]:
    def collectd(config: str) -> str:
        return f"/usr/sbin/collectd -f -C {guest.put(CONFIG + config)}"

    defaults = plugin_config("", INTERVAL_S)
    commands = {
        "none": "sleep 1000",
        "plugin": collectd(defaults),
        "top": f"intel_gpu_top -J -s {INTERVAL_S}000",
        "nvtop": _install_nvtop(guest),
    }
    if other := other_plugin_dir():
        shutil.copy(other / "intel_gpu.so", guest.folder)
        commands["other"] = collectd(defaults.replace(str(paths.PLUGIN_DIR), "/job"))
    return commands


def _c6_and_uptime_s(guest: Guest) -> tuple[float, float]:
    file = f"{guest.gpu.path}/tile0/gt0/gtidle/idle_residency_ms"
    c6_ms, uptime_s, _ = guest.run(f"cat {file} /proc/uptime").split()
    return int(c6_ms) / 1000, float(uptime_s)


def _model_log(guest: Guest) -> list[list[str]]:
    """The words of each line that the models log in the next SECONDS."""
    with ExitStack() as stack:
        files = (guest.folder / f"{gpu.card.name}.log" for gpu in guest.gpus)
        logs = [stack.enter_context(file.open()) for file in files]
        for log in logs:
            log.seek(0, os.SEEK_END)
        guest.sleep(SECONDS)
        lines = [text for log in logs for text in log]
    return [text.split() for text in lines if text.endswith("\n")]


def _count(guest: Guest, tracer: Tracer, work: Work) -> Counts:
    # Reading the residency would wake a GPU that sleeps.
    has_c6 = 0 < work.percent < 100 and guest.gpu.card.driver == "xe"
    c6_before = _c6_and_uptime_s(guest) if has_c6 else None
    before_ms = [gpu.active_ms for gpu in guest.gpus]
    tracer.start()
    log = _model_log(guest)
    active_ms = max(gpu.active_ms - ms for gpu, ms in zip(guest.gpus, before_ms))
    c6_percent = None
    if c6_before:
        c6_s, span_s = (a - b for a, b in zip(_c6_and_uptime_s(guest), c6_before))
        c6_percent = 100 * c6_s / span_s
    return Counts(
        Counter(words[2] for words in log if words[1:2] in (["read"], ["write"])),
        sum(words[1:2] == ["wake"] for words in log),
        min(active_ms / (10 * SECONDS), 100),
        c6_percent,
        tracer.stop(SECONDS),
    )


def _check_plugin(errors: str, work: Work) -> None:
    """A plugin that does not see the work would be cheap for the wrong reason."""
    values = VALUE.findall(errors)
    loads = [float(n) for name, _, n in values if name.endswith("percent-busy-render")]
    assert loads and abs(loads[-1] - work.percent) < 15, loads


def _measure(
    guest: Guest, tracer: Tracer, work: Work, name: str, command: str
) -> dict[str, Counts]:
    """By the title of the row."""
    monitor = guest.start(command)
    # An idle i915 takes 10 s to suspend.
    starts_s: tuple[int, ...] = (5 if work.percent else 15,)
    if name in PLUGINS:
        guest.wait_for(lambda: monitor.errors, "a first read")
        starts_s = work.starts_s
    began, counts = time.monotonic(), {}
    for start_s in starts_s:
        guest.sleep(began + start_s - time.monotonic())
        age = f", after {start_s} s" if len(starts_s) > 1 else ""
        counts[MONITORS[name] + age] = _count(guest, tracer, work)
    assert monitor.running, monitor.errors + monitor.output
    monitor.stop("TERM")
    assert name != "nvtop" or "Device 0" in monitor.output, monitor.output
    if name in PLUGINS and name != "other":
        _check_plugin(monitor.errors, work)
    return counts


def _cells(counts: Counts) -> list[str]:
    parts = (counts.accesses, counts.wakeups.threads, counts.wakeups.driver)
    totals = [*(sum(part.values()) for part in parts), counts.c6_exits]
    return [
        *(number(total / INTERVALS) for total in totals),
        "" if counts.c6_percent is None else f"{counts.c6_percent:.1f} %",
        f"{counts.active_percent:.0f} %",
    ]


def _explain(counts: Counts) -> None:
    for part in filter(None, (counts.accesses, *counts.wakeups)):
        most = (f"{name} {number(n / INTERVALS)}" for name, n in part.most_common(12))
        print("   ", ", ".join(most), file=sys.stderr)


def _rows(machine: str, monitors: Collection[str], explains: bool) -> Iterator[str]:
    with closing(Guest(SETUPS[machine])) as guest:
        commands, tracer = _commands(guest), Tracer(guest)
        for gpu in guest.gpus:
            gpu.allow_sleep()
        for work in WORKS[machine]:
            load = None
            if work.percent:
                load = guest.gpu.load("render", work.percent, period_ms=work.period_ms)
            else:
                for gpu in guest.gpus:
                    gpu.wait_until_suspended()
            for name in work.monitors.split():
                if name not in monitors or name not in commands:
                    continue
                rows = _measure(guest, tracer, work, name, commands[name])
                for monitor, counts in rows.items():
                    yield line([work.title, monitor, *_cells(counts)])
                    if explains:
                        _explain(counts)
            if load:
                load.stop()


def accesses(
    machines: Collection[str], monitors: Collection[str], explains: bool
) -> Iterator[str]:
    """One guest runs at a time, since a busy host stretches the drivers' waits."""
    os.environ["IGPU_GUEST_TRACE"] = "1"
    yield head(
        *("GPU", "Monitor", "Register accesses", "Thread wake-ups", "Driver's timers"),
        *("Exits from C6", "In C6", "Out of suspend"),
    )
    for machine in machines:
        yield from _rows(machine, monitors, explains)
