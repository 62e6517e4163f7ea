"""What an interval may cost, in counts. `make bench` has the timings."""

import errno
import os
import time
from pathlib import Path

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
        # Nine looks between two reads take three calls each while the GPU sleeps.
        ("b580", 0, 57, 0),
        ("b580", 0.5, 135, 1),
        ("tiger-lake", 0.5, 78, 1),
        ("n100", 0, 49, 0),
        # With GuC, looks come more often if the work comes in bursts.
        ("n100", 1, 65, 1),
        ("a770", 0.5, 90, 1),
    ],
)
def test_calls_in_an_interval(machine, model, load, most_calls, most_opens):
    used = count_interval(machine(gpus=[model]), "", load)
    assert 10 < used["system calls"] <= most_calls, used
    assert used["open64"] <= most_opens and used["waits"] <= 3, used
    assert used["allocations"] == used["opendir"] == 0, used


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


def test_a_short_period_loses_no_report(machine):
    m = machine("b580")
    m.level_zero[m.gpu].set(GPU_BUSY=80)
    with Collectd(m, f"{STREAM}\nSamplePeriod 0.001", 1) as d:
        m.level_zero.wait_for_streams()
        d.step(2)
        for reading in d.steps(3):
            assert reading.series(m.gpu)["percent/counter-GPU_BUSY"] == approx(80)
            assert reading.series(m.gpu)["percent/coverage-counters"] == approx(100)


def test_no_other_thread_wakes_between_the_intervals_of_a_sleeping_gpu(machine):
    m = machine("b580")
    with Collectd(m, 'ClientsBy "process"') as d:
        assert d.step(3).series(m.gpu)["percent/suspended"] == 100
        m.clock.patience = 0.001  # any timer would fire at once
        threads = ("intel_gpu", "intel_gpu_scan", "intel_gpu_proc")
        counts = []
        for _ in range(4):
            time.sleep(0.1)
            counts.append([wakeups(d.pid, name) for name in threads])
        m.clock.patience = 20
        assert min(counts[0]) > 0 and counts[-2] == counts[-1]


def test_a_file_that_was_made_anew_is_read_in_the_same_interval(machine):
    m = machine("b580")
    m.gpu.load(render=0.5)
    with Collectd(m) as d:
        d.step(2)
        m.activity.fail("read", "*/temp2_input", errno.ENODEV, times=1)
        assert "temperature/package" in d.step().series(m.gpu)


def test_no_file_of_a_gpu_stays_open_once_it_has_gone(machine):
    m = machine("b580")
    m.gpu.load(render=0.5)
    with Collectd(m) as d:
        d.step(2)
        m.unbind(m.gpu)
        d.step()
        links = Path(f"/proc/{d.pid}/fd").iterdir()
        assert not [link for link in links if m.gpu.address in os.readlink(link)]


def test_the_plugin_brings_no_library_into_collectd(machine):
    def libraries(load_plugin):
        with Collectd(machine("b580"), STREAM, load_plugin=load_plugin) as d:
            with open(f"/proc/{d.pid}/maps") as maps:
                return {line.rpartition("/")[2] for line in maps if ".so" in line}

    # Unless the compiler has put its functions inline, libm is needed too.
    added = {name.partition(".")[0] for name in libraries(True) - libraries(False)}
    assert added - {"libm"} == {"intel_gpu"}


def test_devices_are_listed_after_a_uevent_and_once_a_minute(machine):
    m = machine(gpus=["a770"])
    m.gpu.load(render=1)

    def listings(intervals):
        m.activity.clear()
        d.step(intervals)
        return [len(m.activity.find("open", f)) for f in ("*/drivers/i915", "*/hwmon")]

    with Collectd(m, interval=1) as d:
        d.step(3)
        m.activity.trace()
        assert listings(3) == [0, 0]
        m.uevents.send("add", "/sys/devices/virtual/net/veth0", "net")
        assert listings(3) == [1, 1]
        assert listings(61) == [1, 1]
