"""The plugin neither wakes an idle GPU nor keeps it awake, with every source on."""

import errno
import math

import pytest
from pytest import approx

from harness import Collectd

CONFIG = 'ClientsBy "process"'
BUSY_METRIC = {"i915": "GpuBusy", "xe": "GPU_BUSY"}
CARDS = {
    "i915": {"model": "a770", "power_control": "auto"},
    "xe": {"model": "b580"},
}


def suspend_times(m):
    times = []
    m.gpu.pm.on_change.append(
        lambda: m.gpu.pm.suspended and times.append(m.clock.now_ns / 1e9)
    )
    return times


@pytest.mark.parametrize("interval", [1, 10, 60])
@pytest.mark.parametrize("pmu", [True, False])
@pytest.mark.parametrize("driver", CARDS)
def test_it_sleeps_before_and_after_work(machine, driver, pmu, interval):
    m = machine(gpus=[{**CARDS[driver], "pmu": pmu}])
    pm, suspends = m.gpu.pm, suspend_times(m)
    with Collectd(m, CONFIG, interval) as d:
        got = d.step(2).series(m.gpu)
        assert got["percent/suspended"] == got["percent/idle-graphics"] == 100
        assert got["percent/busy-render"] == got["percent/held_awake"] == 0
        assert not pm.holds

        m.advance(interval / 10)
        m.gpu.load(render=0.5)
        first, second = (reading.series(m.gpu) for reading in d.steps(2))
        assert "gauge/throttle-any" in first and "gauge/throttle-any" in second
        if pmu:
            assert second["percent/busy-render"] == approx(50)
        if pmu and driver == "xe":
            assert first.get("percent/busy-render") in (None, approx(45, abs=3))
            assert "percent/idle-graphics" not in second
            assert second["percent/held_awake"] == 100
        else:
            assert second["percent/idle-graphics"] == approx(50)
            assert second["percent/held_awake"] == 0

        m.advance(interval / 10)
        m.gpu.idle()
        ended = m.clock.now_ns / 1e9
        d.step(5 + math.ceil(pm.delay / interval))
        assert len(suspends) == 1 and not pm.wakeups
        assert suspends[-1] - ended <= 3 * interval + pm.delay
        assert pm.suspended and not d.logged("error")


@pytest.mark.parametrize(
    "driver, interval, every",
    [("i915", 1, 14), ("i915", 10, 2), ("i915", 60, 1)]
    + [("xe", 1, 2), ("xe", 2, 1), ("xe", 3, 1), ("xe", 10, 1)],
)
def test_a_gpu_that_a_display_holds_is_read_but_not_kept(
    machine, driver, interval, every
):
    m = machine(gpus=[CARDS[driver]])
    display = m.gpu.pm.hold("display", counted=False)
    with Collectd(m, CONFIG, interval) as d:
        d.step(2)
        readings = [reading.series(m.gpu) for reading in d.steps(2 * every)]
        touched = [got for got in readings if "gauge/throttle-any" in got]
        assert len(touched) == 2
        for got in touched:
            assert got["percent/busy-render"] == 0
            assert got["percent/idle-graphics"] == approx(100)
            assert (got["power/package"], got["fanspeed/1"]) == approx((40, 1000))
        assert sum(got["percent/held_awake"] for got in readings) > 0
        assert m.gpu.pm.holds == [display]

        m.gpu.load(video=0.3)
        got = d.step(3 if interval == 1 else 2).series(m.gpu)
        assert got["percent/busy-video"] == approx(30)
        m.gpu.idle()
        display.release()
        d.step(3 + math.ceil(m.gpu.pm.delay / interval))
        assert m.gpu.pm.suspended and not m.gpu.pm.wakeups


@pytest.mark.parametrize("driver", CARDS)
def test_without_runtime_pm_everything_is_read_each_interval(machine, driver):
    m = machine(gpus=[{**CARDS[driver], "power_control": "on"}])
    with Collectd(m, CONFIG, interval=1) as d:
        d.step()
        for reading in d.steps(3):
            got = reading.series(m.gpu)
            assert got["gauge/throttle-any"] == got["percent/held_awake"] == 0
            assert got["percent/busy-render"] == 0
            assert not any(gt.forcewake for gt in m.gpu.gts)


@pytest.mark.parametrize("interval", [0.5, 1])
def test_the_plugins_own_reads_neither_pass_for_work_nor_hide_idleness(
    machine, interval
):
    m = machine(gpus=[{**CARDS["xe"], "power_control": "on"}])
    with Collectd(m, interval=interval) as d:
        d.step(2)
        for _ in range(4):
            m.gpu.gts[0].idle_ns -= 15 * 10**6
            assert d.step().series(m.gpu)["percent/busy-render"] == 0
            assert not any(gt.forcewake for gt in m.gpu.gts)


def test_an_idle_mean_does_not_pass_for_the_power_of_new_work(machine):
    m = machine(gpus=[CARDS["i915"]])
    m.gpu.pm.hold("display", counted=False)
    with Collectd(m, interval=1) as d:
        d.step(5)
        m.gpu.load(render=1)
        m.hwmon[m.gpu].energy[""].watts = 150
        watts = [got.series(m.gpu).get("power/package") for got in d.steps(2)]
        assert watts == [None, approx(150)]


def test_residency_that_wraps_is_right_and_one_that_leaps_is_a_gap(machine):
    m = machine(gpus=[{"model": "a770", "pmu": False}])
    m.gpu.gts[0].idle_ns = (2**32 - 1000) * 10**6
    m.gpu.load(render=0.25)
    with Collectd(m) as d:
        assert d.step().series(m.gpu)["percent/idle-graphics"] == approx(75)
        m.gpu.gts[0].idle_ns += 5000 * 10**9
        assert "percent/idle-graphics" not in d.step().series(m.gpu)


@pytest.mark.parametrize("driver", CARDS)
def test_release_after_idle_brings_sleep_back(machine, driver):
    m = machine(gpus=[CARDS[driver]])
    m.gpu.load(render=0.5)
    config = f'{CONFIG}\nMetricGroup "ComputeBasic"\nReleaseAfterIdle 20'
    with Collectd(m, config) as d:
        got = d.step(3).series(m.gpu)
        assert got["percent/busy-render"] == approx(50)
        assert got["percent/held_awake"] == 100
        assert "percent/idle-graphics" not in got
        m.gpu.idle()
        m.level_zero[m.gpu].set(**{BUSY_METRIC[driver]: 0})
        d.step(2 + 3 + 1)
        assert m.gpu.pm.suspended
        m.gpu.pm.wakeups.clear()
        assert d.step(5).series(m.gpu)["percent/suspended"] == 100
        assert not m.gpu.pm.wakeups


def test_a_source_that_was_not_tried_has_no_verdict(machine):
    m = machine("b580")
    m.gpu.load(render=0.5)
    with Collectd(m) as d:
        d.step(2)
        m.activity.fail("read", "*/temp2_input", errno.EIO)
        m.activity.fail("ioctl", "*", errno.EIO)
        states = d.step().series(m.gpu).under("gauge/up-")
        assert states["hwmon"] == states["memory"] == 0
        m.gpu.idle()
        got = d.step(5).series(m.gpu)
        assert got["percent/suspended"] == 100
        assert got.under("gauge/up-") == {"sysfs": 1, "pmu": 1}


def test_a_sampler_that_died_before_a_sleep_has_no_verdict_in_it(machine):
    m = machine("b580")
    m.gpu.load(render=0.5)
    with Collectd(m, 'MetricGroup "ComputeBasic"\nReleaseAfterIdle 30') as d:
        d.step_until(lambda got: "percent/eu-active" in got.series(m.gpu))
        m.level_zero.fail("zetMetricStreamerReadData", "abort", times=1)
        m.gpu.idle()
        d.step_until(lambda got: got.series(m.gpu).get("gauge/up-counters") == 0)
        for reading in d.steps(8)[4:]:
            assert reading.series(m.gpu)["percent/suspended"] == 100
            assert "gauge/up-counters" not in reading.series(m.gpu)
        m.gpu.load(render=0.5)
        assert d.step(3).series(m.gpu)["gauge/up-counters"] == 1


def test_the_start_of_a_sampler_is_owned_up_to_on_its_sleeping_neighbour(machine):
    m = machine(gpus=["b580", "b580"])
    streamed, neighbour = m.gpus
    settings = 'MetricGroup "ComputeBasic"\nReleaseAfterIdle 30'
    with Collectd(m, f'<GPU "{streamed.address}">\n{settings}\n</GPU>') as d:
        assert d.step(3).series(neighbour)["percent/held_awake"] == 0
        streamed.load(render=0.5)
        got = [reading.series(neighbour) for reading in d.steps(4)]
        assert neighbour.pm.wakeups
        awake = [100 - each["percent/suspended"] for each in got]
        assert [each["percent/held_awake"] for each in got] == approx(awake, abs=0.1)
        assert sum(awake) >= 100 * neighbour.pm.delay / d.interval


@pytest.mark.parametrize("model", ["n100", "meteor-lake"])
def test_asking_whether_it_is_wedged_neither_wakes_nor_keeps_it(machine, model):
    m = machine(gpus=[model])
    with Collectd(m, interval=2) as d:
        d.step(2)
        m.gpu.load(render=0.5)
        assert d.step(3).series(m.gpu)["gauge/fault-wedged"] == 0
        m.gpu.idle()
        d.step(10)
        assert m.gpu.pm.suspended and not m.gpu.pm.wakeups


def test_a_card_that_a_neighbours_sampler_has_woken_is_not_woken_again(machine):
    m = machine(gpus=["b580", "b580"])
    with Collectd(m, '<GPU "0000:03:00.0">\nMetricGroup "ComputeBasic"\n</GPU>') as d:
        m.level_zero.wait_for_streams(1)
        d.step(4)
        assert m.gpu.pm.suspended and len(m.gpu.pm.wakeups) == 1, m.gpu.pm.wakeups


def test_a_sleep_between_two_looks_costs_the_power_of_its_interval(machine):
    m = machine("b580")
    client = m.processes.spawn("game").open(m.gpu).load(render=0.3)
    m.timers.are_punctual = False
    with Collectd(m) as d:
        assert "power/card" in d.step(3).series(m.gpu)
        client.idle()
        m.clock.after(5, lambda: client.load(render=0.3))
        got = d.step().series(m.gpu)
    assert "power/card" not in got and got["percent/idle-graphics"] == approx(85)


def test_i915_has_its_idle_time_in_the_interval_in_which_work_ends(machine):
    gpu = {"model": "a770", "power_control": "auto"}
    m = machine(gpus=[gpu], kernel={"seccomp": True})
    m.processes.hide_all("namespace")
    m.gpu.load(render=1)
    with Collectd(m) as d:
        d.step(2)
        m.clock.after(3, m.gpu.idle)
        got = d.step().series(m.gpu)
    assert got["percent/idle-graphics"] == approx(70) and "power/package" in got


@pytest.mark.parametrize("interval", [1, 2, 3, 10])
@pytest.mark.parametrize("suspend_s", [0.02, 0.06, 0.4])
def test_a_late_and_slow_suspend_is_not_taken_for_work(machine, interval, suspend_s):
    m = machine("b580")
    m.gpu.pm.slack, m.gpu.pm.suspend_time = 0.25, suspend_s
    client = m.processes.spawn("game").open(m.gpu).load(render=0.3)
    with Collectd(m, interval=interval) as d:
        d.step(3)
        client.idle()
        d.step(4)
        for _ in range(6):
            got = d.step().series(m.gpu)
            assert got["percent/suspended"] == 100 and got["percent/busy-render"] == 0
    assert m.gpu.pm.wakeups == []
