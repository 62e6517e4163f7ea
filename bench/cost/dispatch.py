"""All of collectd's CPU time for an interval, with plain files in place of sysfs."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from harness.daemon import COLLECTD
from sim import paths

from . import plain
from .figures import Row, ratio
from .programs import INTERVAL_S, STEADY_S, YOUNG_S, Program, other_plugin_dir

INTERVALS, YOUNG_ROUNDS = 3, 2
WORKS = {
    "An interval of a busy A770": ("steady", "constants"),
    "A busy A770, less the looks between reads": ("reads", "constants"),
    "An interval of an A770 that works in bursts": ("bursts", "constants"),
    "A busy A770, against the other build": ("steady", "other-steady"),
    "Bursts, against the other build": ("bursts", "other-bursts"),
}


def _start(folder: Path, name: str, plugin_dir: Path | None, awake: float) -> Program:
    """The plugin in that folder, or with None the constants."""
    config = folder / f"{name}.conf"
    plugin = f'PluginDir "{plugin_dir}"\nLoadPlugin intel_gpu\n' if plugin_dir else ""
    config.write_text(
        f'Hostname "bench"\nFQDNLookup false\nBaseDir "{folder}"\nInterval {INTERVAL_S}\n'
        f'PluginDir "{plain.MODULES}"\nLoadPlugin constants\n{plugin}'
    )
    setting = f"IGPU_AWAKE={awake}" if plugin else f"IGPU_CONSTANTS={folder}/names"
    return plain.start(folder, name, setting, [str(COLLECTD), "-f", "-C", config])


def _look_us(program: Program) -> float:
    threads = Path(f"/proc/{program.process.pid}/task").iterdir()
    looking = (t for t in threads if (t / "comm").read_text() == "intel_gpu_look\n")
    return sum(int((t / "schedstat").read_text().split()[0]) for t in looking) / 1000


def _has_events(program: Program) -> bool:
    links = Path(f"/proc/{program.process.pid}/fd").iterdir()
    return any(os.readlink(link) == "/dev/zero" for link in links)


def _used_us(programs: Mapping[str, Program]) -> dict[str, float]:
    used = {name: program.cpu_us() for name, program in programs.items()}
    return {**used, "reads": used["steady"] - _look_us(programs["steady"])}


def _round(folder: Path, programs: Mapping[str, Program]) -> dict[str, float]:
    before = _used_us(programs)
    plain.wait(folder, INTERVALS * INTERVAL_S)
    return {n: (us - before[n]) / INTERVALS for n, us in _used_us(programs).items()}


def interval(rounds: int) -> Iterator[Row]:
    """All sides run at once and in real time, and take turns to read."""
    sides: dict[str, tuple[Path | None, float]] = {
        "constants": (None, 0),
        "steady": (paths.PLUGIN_DIR, 1),
        "bursts": (paths.PLUGIN_DIR, 0.5),
    }
    if other := other_plugin_dir():
        sides |= {"other-steady": (other, 1), "other-bursts": (other, 0.5)}
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        folder = Path(temporary)
        count = plain.copy_machine(folder)
        programs = {}
        for name, side in sides.items():
            programs[name] = stack.enter_context(_start(folder, name, *side))
            # No read then falls on a look of another side, or at a round's end.
            plain.wait(folder, 0.83)
        plain.wait(folder, YOUNG_S + INTERVAL_S / 2 + 1)
        young = [_round(folder, programs) for _ in range(YOUNG_ROUNDS)]
        plain.wait(folder, STEADY_S - YOUNG_S - YOUNG_ROUNDS * INTERVALS * INTERVAL_S)
        used = [_round(folder, programs) for _ in range(rounds)]
        for name, program in programs.items():
            log = (folder / f"{name}.log").read_text()
            assert name == "constants" or _has_events(program), log
            program.process.terminate()
            sent = program.line()
            # The first read has no rates, and another build has other series.
            least = count * (0.9 if name.startswith("other") else 1)
            assert sent["values"] >= least * (sent["reads"] - 1), (name, sent, log)
    for work, (ours, baseline) in WORKS.items():
        if baseline in sides:
            yield ratio(work, [(u[ours], u[baseline]) for u in used], "µs")
        if baseline in sides and ours == "steady":
            pairs = [(u[ours], u[baseline]) for u in young]
            yield ratio("The same in the second minute of work", pairs, "µs")
