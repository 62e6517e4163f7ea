"""What an interval may cost, in counts. `make bench` has the timings."""

import errno
import os
import time

import pytest
from pytest import approx

from harness import Collectd
from harness.meter import Meter, count_interval, wakeups
from sim import paths

STREAM = 'MetricGroup "ComputeBasic"'
metered = pytest.mark.skipif(
    bool(os.environ.get("IGPU_PRELOAD")), reason="a sanitizer wraps the same calls"
)


@metered
@pytest.mark.parametrize(
    "model, load, most_calls, most_opens",
    [
        ("b580", 0, 42, 0),
        ("b580", 0.5, 78, 2),
        ("a770", 0.5, 64, 1),
        ("n100", 0.5, 40, 0),
    ],
)
def test_calls_in_an_interval(machine, model, load, most_calls, most_opens):
    used = count_interval(machine(gpus=[model]), "", load)
    assert 10 < used["system calls"] <= most_calls, used
    assert used["open64"] <= most_opens and used["waits"] <= 5, used
    assert used["allocations"] == used["opendir"], used


@metered
def test_a_sampler_waits_twice_a_second(machine):
    m = machine("b580")
    meter = Meter(m, paths.SAMPLER.name)
    with Collectd(m, STREAM, env=meter.env) as d:
        m.level_zero.wait_for_streams()
        d.step()
        meter.take()
        # Five seconds of its own timeouts, in half a real one.
        m.clock.patience = 0.1
        m.level_zero.advance(0.5)
        started = time.monotonic()
        m.wait_for(lambda: time.monotonic() - started > 0.5)
        waits = meter.take()["waits"]
        assert 0 < waits <= 2 * 10 * (time.monotonic() - started) + 3
        m.clock.patience = 20


@metered
def test_reports_cost_no_allocation_and_no_call(machine):
    m = machine("b580")
    meter = Meter(m, paths.SAMPLER.name)
    tile = m.level_zero[m.gpu].tiles[0]
    with Collectd(m, f"{STREAM}\nSamplePeriod 0.001", 2, env=meter.env) as d:
        m.level_zero.wait_for_streams()
        d.step()
        assert meter.take()["allocations"] > 0
        before = tile.calculated
        m.level_zero.advance(1.5)
        d.step()
        used = meter.take()
        assert tile.calculated - before > 2000
        assert used["allocations"] == 0 and used["system calls"] <= 30, used


def test_a_short_period_is_calculated_ahead_of_the_read(machine):
    m = machine("b580")
    m.level_zero[m.gpu].set(GPU_BUSY=80)
    tile = m.level_zero[m.gpu].tiles[0]
    with Collectd(m, f"{STREAM}\nSamplePeriod 0.001", 1) as d:
        m.level_zero.wait_for_streams()
        d.step(2)
        for _ in range(3):
            m.level_zero.advance(0.89, step=0.89)
            m.advance(0.01)
            # Its usual half second would last 10 real ones.
            m.wait_for(lambda: tile.stream.pending == 0, 9)
            series = d.step().series(m.gpu)
            assert tile.stream.pending * tile.stream.period_s == approx(0.1, abs=0.01)
            assert series["percent/counter-GPU_BUSY"] == approx(80)
            assert series["percent/coverage-counters"] == approx(100)


def test_nothing_wakes_between_the_intervals_of_a_sleeping_gpu(machine):
    m = machine("b580")
    with Collectd(m, 'ClientsBy "process"') as d:
        assert d.step(3).series(m.gpu)["percent/suspended"] == 100
        m.clock.patience = 0.001  # any timer would fire at once
        threads = ("intel_gpu", "intel_gpu_scan")
        counts = []
        for _ in range(4):
            time.sleep(0.1)
            counts.append([wakeups(d.pid, name) for name in threads])
        m.clock.patience = 20
        assert min(counts[0]) > 0 and counts[-2] == counts[-1]


def test_kept_files_are_closed_and_opened_as_needed(machine):
    m = machine("b580")
    m.gpu.load(render=0.5)

    def kept():
        folder = f"/proc/{d.pid}/fd"
        targets = [os.readlink(f"{folder}/{fd}") for fd in os.listdir(folder)]
        return [target for target in targets if "/fs/sys/" in target]

    with Collectd(m) as d:
        d.step(2)
        assert any("temp2_input" in path for path in kept())
        m.activity.fail("read", "*/temp2_input", errno.ENODEV, times=1)
        assert "temperature/package" in d.step().series(m.gpu)
        m.gpu.idle()
        d.step(4)
        assert kept() and not any("hwmon" in path for path in kept())
        m.unbind(m.gpu)
        d.step()
        assert not kept()


def test_many_gpus_leave_descriptors_to_the_daemon(machine):
    m = machine(gpus=["b580"] * 16)
    for gpu in m.gpus:
        gpu.load(render=0.5)
    with Collectd(m) as d:
        reading = d.step(3)
        assert all("temperature/package" in reading.series(gpu) for gpu in m.gpus)
        folder = f"/proc/{d.pid}/fd"
        high = [f"{folder}/{fd}" for fd in os.listdir(folder) if int(fd) >= 512]
        assert high and not any("/fs/sys/" in os.readlink(fd) for fd in high)


def test_the_plugin_brings_no_library_into_collectd(machine):
    def libraries(load_plugin):
        with Collectd(machine("b580"), STREAM, load_plugin=load_plugin) as d:
            with open(f"/proc/{d.pid}/maps") as maps:
                return {line.rpartition("/")[2] for line in maps if ".so" in line}

    assert libraries(True) - libraries(False) == {"intel_gpu.so\n"}
