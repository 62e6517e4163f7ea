"""With GuC before Linux 6.6, a read at rest can make a busy time leap ahead."""

import errno
import json
from pathlib import Path

import pytest
from harness import Collectd
from pytest import approx
from sim import paths

RENDER, TOTAL = "percent/busy-render", "duration/busy_total-render"
OLD_GUC = {
    "gpus": [{"model": "n100", "power_control": "on"}],
    "kernel": {"version": "6.1"},
}


def prepare_leap(m, **loads):
    """The first park brings the counters up to date, and no look meets the last."""
    for start_s, end_s in ((0.1, 1.6), (2, 3.5), (5.5, 5.501)):
        m.clock.after(start_s, lambda: m.gpu.load(**loads))
        m.clock.after(end_s, m.gpu.idle)


def leap_by_a_read_at_rest(m, work_from_s):
    prepare_leap(m, render=1)
    m.clock.after(6, lambda: [each.update() for each in m.perf.events(m.gpu.pmu)])
    m.clock.after(work_from_s, lambda: m.gpu.load(render=1))


def leapt_at_a_stop(machine):
    """A machine whose render engine leapt when collectd closed the events."""
    m = machine(**OLD_GUC)
    with Collectd(m) as d:
        d.step(2)
        prepare_leap(m, render=1)
        d.step()
    return m


@pytest.mark.parametrize("after", [{"render": 1, "video": 1}, {"video": 1}])
def test_an_engine_that_leapt_at_a_restart_has_no_load_until_it_moves(machine, after):
    m = leapt_at_a_stop(machine)
    m.gpu.load(**after)
    with Collectd(m) as d:
        first, _, third = (reading.series(m.gpu) for reading in d.steps(3))
    assert RENDER not in first
    assert first["percent/busy-video"] == approx(100, abs=3)
    assert third.get(RENDER) == (approx(100, abs=3) if "render" in after else None)


def test_a_leap_that_another_program_caused_gives_no_load_of_zero(machine):
    m = leapt_at_a_stop(machine)
    for file in Path(m.tree.real("/run/collectd-intel-gpu")).glob("*.engines"):
        file.unlink()
    m.gpu.load(render=1)
    with Collectd(m) as d:
        loads = [reading.series(m.gpu).get(RENDER) for reading in d.steps(2)]
    assert loads == [None, approx(100, abs=3)]


def test_a_leap_is_remembered_over_restarts_until_its_engine_works(machine):
    m = leapt_at_a_stop(machine)
    m.gpu.load(video=1)
    with Collectd(m) as d:
        d.step(3)
    m.gpu.load(render=1, video=1)
    with Collectd(m) as d:
        loads = [reading.series(m.gpu).get(RENDER) for reading in d.steps(2)]
    assert loads == [None, approx(100, abs=3)]


@pytest.mark.parametrize("first", ["render", "video"])
def test_each_engine_that_leapt_at_a_closing_is_doubted_until_it_moves(machine, first):
    m = machine(**OLD_GUC)
    with Collectd(m) as d:
        d.step(2)
        prepare_leap(m, render=1, video=1)
        m.clock.after(6, lambda: m.activity.fail("perf_read", "*", errno.EIO, times=1))
        m.clock.after(7, lambda: m.gpu.load(**{first: 1}))
        d.step()
        m.gpu.load(render=1, video=1)
        for got in (reading.series(m.gpu) for reading in d.steps(3)):
            loads = [got.get(RENDER), got.get("percent/busy-video")]
            assert all(load in (None, approx(100, abs=3)) for load in loads)
    assert None not in loads


@pytest.mark.parametrize("control", ["auto", "on"])
@pytest.mark.parametrize("stopped_s", [0, 2.23])
@pytest.mark.parametrize("period", [0.09, 0.3, 0.7])
def test_a_restart_amid_bursts_gives_no_wrong_load(machine, period, stopped_s, control):
    gpu = {"model": "n100", "power_control": control}
    m = machine(gpus=[gpu], kernel={"version": "6.1"})
    m.gpu.load_in_bursts("render", 0.2, period, count=round(140 / period))
    for _ in range(6):
        with Collectd(m) as d:
            first, second = (r.series(m.gpu).get(RENDER) for r in d.steps(2))
        assert first in (None, approx(20, abs=3)) and second == approx(20, abs=3)
        m.advance(stopped_s)


def test_watch_says_why_a_class_that_may_have_leapt_has_no_load(machine):
    m = leapt_at_a_stop(machine)
    m.gpu.load(video=1)
    watched = json.loads(m.run([paths.COMMAND, "watch", "--once", "--json"]).stdout)
    assert "none for a class" in watched["gpus"][0]["load_origin"]


def test_a_leap_by_a_read_at_rest_is_in_no_load_and_not_early_in_the_total(machine):
    m = machine(**OLD_GUC)
    with Collectd(m) as d:
        d.step(2)
        leap_by_a_read_at_rest(m, work_from_s=9.5)
        first, second, third = (reading.series(m.gpu) for reading in d.steps(3))
    assert first.get(RENDER) in (None, approx(35, abs=3)) and first[TOTAL] <= 3.502
    assert second.get(RENDER) in (None, approx(100, abs=3))
    assert (third[RENDER], third[TOTAL]) == approx((100, 23.5), abs=0.01)


def check_that_render_is_full_or_absent_at_first(m, d):
    m.gpu.load(render=1, video=1)
    loads = [reading.series(m.gpu).get(RENDER) for reading in d.steps(3)]
    assert all(load in (None, approx(100, abs=3)) for load in loads) and loads[-1]


def test_an_engine_that_only_an_opening_has_read_is_doubted_too(machine):
    m = machine(**OLD_GUC)
    with Collectd(m) as d:
        m.gpu.load(video=1)
        d.step(2)
        m.gpu.idle()
        m.timers.are_punctual = False
        for at_s in (1, 22):
            m.clock.after(
                at_s, lambda: m.activity.fail("perf_read", "*", errno.EIO, times=1)
            )
        for start_s, end_s in ((19, 19.5), (19.8, 20.5), (25, 25.001)):
            m.clock.after(start_s, lambda: m.gpu.load(render=1))
            m.clock.after(end_s, m.gpu.idle)
        d.step(3)
        m.timers.are_punctual = True
        m.gpu.load(video=1)
        d.step(2)
        check_that_render_is_full_or_absent_at_first(m, d)


def test_so_is_one_that_a_failed_opening_has_read(machine):
    m = machine(**OLD_GUC)
    m.timers.are_punctual = False
    m.activity.fail("perf_read", "*", errno.EIO, times=1)
    for start_s, end_s in ((0.1, 0.6), (0.9, 1.6), (6, 6.001)):
        m.clock.after(start_s, lambda: m.gpu.load(render=1))
        m.clock.after(end_s, m.gpu.idle)
    m.advance(1)
    with Collectd(m):
        pass
    m.advance(10)
    m.timers.are_punctual = True
    with Collectd(m) as d:
        m.clock.after(5, lambda: m.gpu.load(video=1))
        d.step(2)
        check_that_render_is_full_or_absent_at_first(m, d)


def test_a_run_that_met_no_work_after_its_opening_doubts_no_idle_class(machine):
    m = machine(**OLD_GUC)
    m.gpu.load(render=1)
    m.clock.after(0.01, m.gpu.idle)
    with Collectd(m) as d:
        d.step()
    m.gpu.load(render=1)
    with Collectd(m) as d:
        assert d.step(2).series(m.gpu)["percent/busy-video"] == 0


def test_a_leap_that_the_work_catches_up_within_its_interval_costs_no_load(machine):
    m = machine(**OLD_GUC)
    with Collectd(m) as d:
        d.step(2)
        leap_by_a_read_at_rest(m, work_from_s=6.5)
        assert d.step().series(m.gpu)[RENDER] == approx(65, abs=1)


def test_old_work_is_not_taken_for_that_of_an_engine_that_stands_still(machine):
    m = leapt_at_a_stop(machine)
    m.clock.after(0.1, lambda: m.gpu.load(video=1))
    m.clock.after(2.1, m.gpu.idle)
    m.advance(3)
    with Collectd(m) as d:
        m.clock.after(9.1, lambda: m.gpu.load(render=1))
        got = d.step().series(m.gpu)
    assert got.get("percent/busy-video") in (None, approx(0, abs=3))
    assert got["duration/busy_total-video"] == approx(0, abs=1e-3)
