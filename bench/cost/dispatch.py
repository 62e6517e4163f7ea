"""All of collectd's CPU time for an interval, with plain files in place of sysfs."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from harness import Collectd
from sim import Machine, paths

from .figures import Row, ratio
from .programs import INTERVAL_S, STEADY_S, YOUNG_S, Program, other_plugin_dir

MODULES = paths.BUILD / "bench/cost/.libs"
INTERVALS, YOUNG_ROUNDS = 3, 2
WORKS = {
    "An interval of a busy A770": ("steady", "constants"),
    "A busy A770, less the looks between reads": ("reads", "constants"),
    "An interval of an A770 that works in bursts": ("bursts", "constants"),
    "A busy A770, against the other build": ("steady", "other-steady"),
    "Bursts, against the other build": ("bursts", "other-bursts"),
}
MOUNT = """mount --bind "$0/sys" /sys && mount --bind /dev/zero "$0/dev/zero" &&
    mount --rbind "$0/dev" /dev && mount -t tmpfs run /run && exec "$@" """


def _copy_machine(folder: Path) -> int:
    """Leaves the files of a busy A770, and the names of its series. Counts those."""
    with Machine(gpus=["a770"]) as machine:
        machine.gpu.load(render=1)
        with Collectd(machine) as collectd:
            names = list(collectd.step(4))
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


def _start(folder: Path, name: str, plugin_dir: Path | None, awake: float) -> Program:
    """The plugin in that folder, or with None the constants."""
    config = folder / f"{name}.conf"
    plugin = f'PluginDir "{plugin_dir}"\nLoadPlugin intel_gpu\n' if plugin_dir else ""
    config.write_text(
        f'Hostname "bench"\nFQDNLookup false\nBaseDir "{folder}"\nInterval {INTERVAL_S}\n'
        f'PluginDir "{MODULES}"\nLoadPlugin constants\n{plugin}'
    )
    setting = f"IGPU_AWAKE={awake}" if plugin else f"IGPU_CONSTANTS={folder}/names"
    collectd = shutil.which("collectd", path=f"{os.environ['PATH']}:/usr/sbin")
    command = ["unshare", "--mount", "--map-root-user", "sh", "-c", MOUNT, str(folder)]
    command += ["env", setting, f"LD_PRELOAD={MODULES}/plain.so"]
    command += [str(collectd), "-f", "-C", str(config)]
    with config.with_suffix(".log").open("w") as log:
        return Program(command, os.environ, stderr=log)


def _wait(folder: Path, seconds: float) -> None:
    """An energy counter that stands still would give no series."""
    (file,) = folder.glob("sys/devices/**/energy1_input")
    end = time.monotonic() + seconds
    while (left_s := end - time.monotonic()) > 0:
        with file.open("r+") as counter:
            counter.write(f"{10**12 + time.monotonic_ns() // 20}\n")
        time.sleep(min(left_s, INTERVAL_S / 4))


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
    _wait(folder, INTERVALS * INTERVAL_S)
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
        count = _copy_machine(folder)
        programs = {}
        for name, side in sides.items():
            programs[name] = stack.enter_context(_start(folder, name, *side))
            # No read then falls on a look of another side, or at a round's end.
            _wait(folder, 0.83)
        _wait(folder, YOUNG_S + INTERVAL_S / 2 + 1)
        young = [_round(folder, programs) for _ in range(YOUNG_ROUNDS)]
        _wait(folder, STEADY_S - YOUNG_S - YOUNG_ROUNDS * INTERVALS * INTERVAL_S)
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
