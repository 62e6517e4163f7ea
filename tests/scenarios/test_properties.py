"""What holds for any sequence of events. $IGPU_SEED picks other sequences.

The harness checks at each read that every identifier came once and is finite.
"""

import os
import signal

import pytest
from pytest import approx

from harness import Collectd

READS = int(os.environ.get("IGPU_READS", 20))
TOTALS = ("count/", "duration/", "energy/")
CYCLES = "count/counter_total-GpuCoreClocks"
COVERAGE = "percent/coverage-counters"


def check_bounds(reading, totals):
    """Shares stay in 0 to 100, and a total never falls, whatever came between."""
    for name, value in reading.items():
        kind = name.partition("/")[2].replace("-", "/", 1)
        assert value >= 0, name
        assert value <= 100 or not kind.startswith("percent/"), name
        if kind.startswith(TOTALS):
            assert value >= totals.get(name, 0), name
            totals[name] = value


def rebind(m):
    m.unbind(m.gpu)
    m.bind(m.gpu)


def kill_sampler(m):
    if stream := m.level_zero[m.gpu].tiles[0].stream:
        os.kill(stream.pid, signal.SIGKILL)
        m.wait_for(lambda: m.server.reap() or not m.level_zero[m.gpu].tiles[0].stream)


def upset_stream(m, chance):
    """Each of these strikes before the sampler has read anything of the interval."""
    card = m.level_zero[m.gpu]
    tile = chance.choice(card.tiles)
    trouble = chance.randrange(12)
    if trouble == 0:
        kill_sampler(m)
    elif trouble == 1:
        rebind(m)
    elif trouble == 2:
        m.suspend(chance.uniform(1, 1000))
    elif trouble == 3 and tile.stream:
        tile.set(context_switches=tile.stream.capacity)
        m.advance(1.2)
        tile.set(context_switches=0)
    elif trouble == 4 and chance.random() < 0.3:
        m.reset(m.gpu)


@pytest.mark.parametrize("name", ["b580", "a770", "max"])
def test_counter_totals_are_the_truth_less_the_declared_loss(machine, chance, name):
    """The clock is constant, so its total tells the time that was covered. Before
    Xe2 it wraps every few seconds."""
    m = machine(gpus=[{"max": "max-1550"}.get(name, name)])
    card = m.level_zero[m.gpu]
    card.set(clock_mhz=1500)
    period = chance.choice([0.01, 0.03, 0.1])
    config = f'MetricGroup "ComputeBasic"\nSamplePeriod {period}\n'
    totals, declared_s, breaks = {}, 0, 1
    with Collectd(m, config + 'Statistics "mean" "peak" "total"', 5) as d:
        for _ in range(READS):
            upset_stream(m, chance)
            card.set(load=chance.random(), context_switches=chance.choice([0, 8, 200]))
            for _ in range(chance.randrange(3)):
                m.advance(chance.uniform(0.5, 1.5))
                m.level_zero.drain()
            check_bounds(d.step(), totals)
            got = d.last.series(m.gpu)
            declared_s += got.get(COVERAGE, 0) / 100 * d.interval
            breaks += got.get(COVERAGE, 0) < 100
            if CYCLES in got:
                cycles = [tile.total("GpuCoreClocks") for tile in card.tiles]
                assert got[CYCLES] == sum(cycles) / len(cycles)
                covered_s = got[CYCLES] / 1500e6
                assert declared_s == approx(covered_s, abs=breaks * 3 * period)
                overflows = sum(tile.overflows for tile in card.tiles)
                assert got["count/overflows-counters"] == overflows
        m.wait_for(lambda: d.step().series(m.gpu).get(COVERAGE) == 100)


def upset_gpu(m, chance):
    """Returns whether the interval's load may go uncounted."""
    trouble = chance.randrange(12)
    if trouble == 0:
        rebind(m)
    elif trouble == 1:
        m.advance(0.001)
        m.suspend(chance.uniform(1, 1000))
    elif trouble == 2:
        m.reset(m.gpu)
    elif trouble == 3:
        m.clock.step_wall_clock(chance.uniform(-100, 5))
    return trouble < 2


@pytest.mark.parametrize(
    "model, version", [("a770", "6.12"), ("b580", "7.2"), ("b580", "6.12")]
)
def test_load_is_true_or_withheld(machine, chance, model, version):
    """Before Linux 6.15 xe has no PMU, and its clients stand in. The value that
    follows a withheld one may be the mean over both intervals."""
    m = machine(gpus=[model], kernel={"version": version})
    process, totals, worked_s, seen_s, known = None, {}, 0, 0, 0
    withheld = [], []
    with Collectd(m, 'ClientsBy "process"\nReportByEngine true') as d:
        for _ in range(2 * READS):
            start_ns = m.clock.now_ns
            if upset_gpu(m, chance) or not process:
                if process:
                    process.exit()
                process = m.processes.spawn("worker")
                client = process.open(m.gpu)
            share = chance.choice([0, 0, 1, *(chance.uniform(0.1, 1) for _ in "1234")])
            client.load(render=share)
            check_bounds(d.step(), totals)
            work_s = share * (m.clock.now_ns - start_ns) / 1e9
            worked_s += work_s
            device, own = d.last.series(m.gpu), d.last.series(m.gpu, process="worker")
            for got, shares in zip((device, own), withheld):
                shares.append(100 * share)
                if (busy := got.get("percent/busy-render")) is not None:
                    assert min(shares) - 0.01 <= busy <= max(shares) + 0.01
                    # An interval that is known to be idle leaves the others owed.
                    del shares[0 if busy else -1 :]
                assert got.get("duration/busy_total-render", 0) <= worked_s + 0.01
            if "percent/busy-render" in device:
                known += 1
                seen_s += work_s
                assert device.get("duration/busy_total-render", seen_s) >= seen_s - 0.01
    assert known > READS / 2
