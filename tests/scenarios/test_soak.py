"""Days of simulated life: clients come and go, GPUs are reset and rebound, the wall
clock is stepped, and one GPU has faults that never end.

`make -C build soak` runs the 30 days and prints each day's figures.
"""

import errno
import os
import re
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import Collectd

DAY = 86400
CONFIG = """
MetricGroup "ComputeBasic"
SamplePeriod 4
Statistics "mean" "peak" "total"
ClientsBy "process" "container" "unit" "user"
MaxClients 4
MaxClientNamesPerDay 16
"""
# collectd's cache drops old names by the real clock, so clients go round it.
UNCACHED = """
LoadPlugin match_regex
<Chain "PreCache">
  <Rule>
    <Match "regex">
      Plugin "^intel_gpu_"
    </Match>
    Target "write"
    Target "stop"
  </Rule>
</Chain>
"""
# glibc keeps up to seven freed blocks of each small size for each thread. They split
# the room that a rebind frees, so the heap grows while that cache fills, which would
# hide a leak. Set the variable to nothing to see it.
MALLOC = {
    "GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")
}
MOST_CLIENTS = 6


class Day(NamedTuple):
    heap_kib: int
    memory_kib: int
    sampler_kib: int
    descriptors: int
    threads: int
    children: int
    most_series: int
    faulty_lines: int


def anonymous_kib(pid):
    return int(
        re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    )


def churn(m, clients, chance):
    """Every client has a program, a container or unit, and a user of its own."""
    if len(clients) == MOST_CLIENTS:
        clients.pop(chance.randrange(len(clients))).exit()
    name = f"{chance.getrandbits(256):064x}"
    process = m.processes.spawn(
        f"job{name[:8]}",
        uid=chance.randrange(1000, 60000),
        cgroup=chance.choice([f"/docker/{name}", f"/system.slice/{name[:8]}.service"]),
    )
    process.open(m.gpu, vram=1 << 20).load(render=chance.uniform(0, 0.15))
    clients.append(process)


def disturb(m, d, clients, chance):
    m.reset(m.gpu)
    yield
    m.clock.step_wall_clock(chance.uniform(-1, 1) * 2 * d.interval)
    yield
    while clients:
        clients.pop().exit()
    m.unbind(m.gpu)
    if chance.random() < 0.5:
        d.step()
    m.bind(m.gpu)
    yield


def live_a_day(m, d, clients, chance):
    """The troubles come in the first half, so that each day ends in the same state."""
    reads = DAY // d.interval
    troubles = disturb(m, d, clients, chance)
    moments = chance.sample(range(reads // 2), 3)
    most_series = 0
    for read in range(reads):
        if read in moments:
            next(troubles)
        churn(m, clients, chance)
        most_series = max(most_series, len(d.step()))
        m.activity.clear()

    faulty, healthy = (d.last.series(gpu) for gpu in m.gpus)
    assert set(healthy.under("gauge/up-").values()) == {1}
    assert healthy["percent/coverage-counters"] == pytest.approx(100, abs=1)
    load = sum(client.shares["render"] for client in m.processes.clients)
    assert healthy["percent/busy-render"] == pytest.approx(100 * load, abs=0.1)
    assert faulty["gauge/up-hwmon"] == faulty["gauge/up-counters"] == 0

    # The faulty GPU's sampler is there only for a moment, once an hour.
    tasks = list(Path(f"/proc/{d.pid}/task").iterdir())
    return Day(
        heap_kib=d.heap_bytes // 1024,
        memory_kib=anonymous_kib(d.pid),
        sampler_kib=anonymous_kib(m.level_zero[m.gpu].tiles[0].stream.pid),
        descriptors=len(os.listdir(f"/proc/{d.pid}/fd")),
        threads=len(tasks),
        children=sum(len((task / "children").read_text().split()) for task in tasks),
        most_series=most_series,
        faulty_lines=len(d.logged(m.gpus[0].address)),
    )


@pytest.mark.parametrize(
    "length, interval",
    [(3, 5400), pytest.param(30, 1800, marks=pytest.mark.extended)],
    ids=["short", "30_days"],
)
def test_everything_levels_off(machine, chance, length, interval):
    m = machine(gpus=["a770", "b580"])
    m.timers.are_punctual = False  # a poll each second would take too long
    faulty = m.gpus[0]
    m.level_zero[faulty].tiles[0].held = "oa"
    m.level_zero[m.gpu].set(context_switches=0)
    m.activity.fail("read", f"*{faulty.address}/hwmon/*/energy*", errno.EIO)
    faulty.load(render=0.5)
    clients, days = [], []
    with Collectd(m, CONFIG, interval, extra=UNCACHED, env=MALLOC) as d:
        for number in range(1, length + 1):
            days.append(live_a_day(m, d, clients, chance))
            print(f"day {number}: {days[-1]}, {len(d.log)} log lines", flush=True)
        assert 0 < len(d.logged('"process"', "raise MaxClientNamesPerDay")) < 2
        # A reset and a rebind a day are news.
        assert len(d.log) < 30 + 10 * length, d.output

    settled, *later = days[1:]
    for day in later:
        # A sanitizer holds freed memory back, and looks for leaks itself.
        if not os.environ.get("IGPU_PRELOAD"):
            assert day.heap_kib <= settled.heap_kib + 32
            assert day.memory_kib <= settled.memory_kib + 256
            assert day.sampler_kib <= settled.sampler_kib + 128
        assert (day.descriptors, day.threads) == (settled.descriptors, settled.threads)
        assert day.children == 1
        assert day.most_series <= 1.2 * settled.most_series
        assert day.faulty_lines == days[0].faulty_lines <= 5


@pytest.mark.skipif(
    bool(os.environ.get("IGPU_PRELOAD")), reason="a sanitizer has its own heap"
)
def test_clients_that_only_the_looks_have_met_are_forgotten(machine):
    """The GPU rests when each interval ends, so no client is read then."""
    m = machine(gpus=["b580"])

    def run_jobs():
        for _ in range(8):
            process = m.processes.spawn("job")
            process.open(m.gpu).load(render=0.02)
            m.clock.after(3, process.exit)

    heap_kib = []
    with Collectd(m, env=MALLOC) as d:
        for _ in range(40):
            m.clock.after(1, run_jobs)
            d.step()
            heap_kib.append(d.heap_bytes // 1024)
    assert heap_kib[-1] <= heap_kib[9] + 32
