"""Work whose start, end or class is in doubt gives a gap, and no wrong load or total."""

import errno

import pytest
from harness import Collectd
from pytest import approx
from sim import guc_busyness

RENDER, TOTAL = "percent/busy-render", "duration/busy_total-render"
OLD_XE = {
    "gpus": [{"model": "b580", "power_control": "on"}],
    "kernel": {"version": "6.12"},
}
BACKPORT_WITHOUT_EVENTS = {
    "gpus": ["flex-170"],
    "kernel": {"version": "6.1", "seccomp": True},
}


def client_of(m):
    return m.processes.spawn("resident").open(m.gpu)


def run_job(m, client, start_s, seconds, name="render"):
    m.clock.after(start_s, lambda: client.start_long_job(name))
    m.clock.after(start_s + seconds, client.idle)


def hold_awake(m):
    for gt in m.gpu.gts:
        gt.forcewake = 1


def right_or_absent(load, true):
    return load is None or load == approx(true, abs=3)


def test_a_job_that_is_lost_with_its_client_is_missed_on_a_gt_that_never_rests(machine):
    m = machine(**OLD_XE)
    hold_awake(m)
    process = m.processes.spawn("job")
    client = process.open(m.gpu)
    with Collectd(m) as d:
        assert d.step(2).series(m.gpu)[RENDER] == 0
        m.clock.after(2, lambda: client.start_long_job("render"))
        m.clock.after(7, process.exit)
        assert RENDER not in d.step().series(m.gpu)


def test_what_was_assumed_of_a_lost_job_is_not_taken_from_later_work(machine):
    m = machine(**OLD_XE)
    process = m.processes.spawn("job")
    client, other = process.open(m.gpu), client_of(m)
    with Collectd(m) as d:
        d.step(2)
        run_job(m, client, 2, 1)
        m.clock.after(9.1, lambda: client.start_long_job("render"))
        m.clock.after(10.1, process.exit)
        assert d.step().series(m.gpu)[RENDER] == approx(19, abs=3)
        d.step()
        run_job(m, other, 2, 3)
        assert d.step().series(m.gpu)[RENDER] == approx(30, abs=1)


@pytest.mark.parametrize("last_job_s", [0.05, 2])
@pytest.mark.parametrize("offset_s", [0.31, 0.35, 0.39, 0.43])
def test_the_start_of_a_job_unlike_its_clients_last_burst_stays_in_doubt(
    machine, last_job_s, offset_s
):
    m = machine(**OLD_XE)
    client = client_of(m)
    client_of(m).load(copy=1)
    with Collectd(m, interval=2) as d:
        d.step(2)
        run_job(m, client, 0.3, last_job_s)
        d.step(3)
        run_job(m, client, 2 - offset_s, 2)
        assert right_or_absent(d.step().series(m.gpu).get(RENDER), 50 * offset_s)


@pytest.mark.parametrize("lead_s", [0.3, 0.4, 0.5])
def test_a_job_that_the_events_take_over_keeps_the_doubt_of_its_start(machine, lead_s):
    m = machine(gpus=["a770"], kernel={"version": "6.12"})
    client = client_of(m)
    client_of(m).load(copy=1)
    with Collectd(m) as d:
        fault = m.activity.fail("perf_read", "*", errno.EIO)
        d.step(2)
        run_job(m, client, 3 - lead_s, 20)
        m.clock.after(2.85, fault.end)
        assert right_or_absent(d.step().series(m.gpu).get(RENDER), 70 + 10 * lead_s)


def test_work_that_the_clients_counted_is_not_counted_again_by_the_events(machine):
    m = machine(gpus=["n100"], kernel={"version": "6.12"})
    client = client_of(m)
    with Collectd(m) as d:
        d.step(2)
        fault = m.activity.fail("perf_read", "*", errno.EIO)
        for start_s in (3, 5):  # the first park brings the counters up to date
            m.clock.after(start_s, lambda: client.load(render=1))
            m.clock.after(start_s + 1.5, client.idle)
        m.clock.after(8, fault.end)
        counted_s = d.step().series(m.gpu)[TOTAL]
        m.clock.after(0.2, lambda: client.load(video=1))
        assert d.step(2).series(m.gpu)[TOTAL] == approx(counted_s) and counted_s > 1.5


def test_a_burst_after_a_long_rest_is_not_taken_for_the_work_before(
    machine, monkeypatch
):
    # With a clock of 12.5 MHz, the driver renews its counters less often.
    monkeypatch.setattr(guc_busyness, "PING_NS", 43 * 10**9)
    m = machine(gpus=[{"model": "n100", "power_control": "on"}])
    with Collectd(m, interval=20) as d:
        m.gpu.load(render=1)
        d.step()
        m.clock.after(1, m.gpu.idle)
        m.clock.after(2, lambda: m.gpu.load(render=1))
        m.clock.after(3, m.gpu.idle)
        d.step()
        m.clock.after(0.05, lambda: m.gpu.load(video=1))
        m.clock.after(0.95, m.gpu.idle)
        assert right_or_absent(d.step().series(m.gpu).get(RENDER), 0)


def do_old_work(m):
    for start_s in (1, 3):  # the first park brings the counters up to date
        m.clock.after(start_s, lambda: m.gpu.load(render=1))
        m.clock.after(start_s + 0.5, m.gpu.idle)
    m.advance(5)


def test_old_work_stays_out_of_the_load_where_a_resting_gt_seemed_awake(machine):
    gpu = {"model": "n100", "power_control": "on"}
    m = machine(gpus=[gpu], kernel={"version": "6.1"})
    m.drm.light_display(m.gpu)
    do_old_work(m)
    with Collectd(m) as d:
        m.clock.after(0.4, lambda: m.gpu.load(video=1))
        first, second = (reading.series(m.gpu) for reading in d.steps(2))
    assert right_or_absent(first.get(RENDER), 0) and second[TOTAL] < 0.01


def test_work_from_before_the_start_stays_out_of_the_total_beside_new_work(machine):
    m = machine(gpus=["n100"], kernel={"version": "6.12"})
    do_old_work(m)
    with Collectd(m) as d:
        m.clock.after(2.1, lambda: m.gpu.load(video=1))
        got = d.step(2).series(m.gpu)
    assert got[TOTAL] < 0.01 and got["duration/busy_total-video"] > 17


def test_a_job_that_is_lost_with_its_client_is_missed_while_another_runs(machine):
    m = machine(**OLD_XE)
    process = m.processes.spawn("job")
    client, other = process.open(m.gpu), client_of(m)
    with Collectd(m) as d:
        run_job(m, other, 3, 4, "copy")
        d.step(2)
        m.clock.after(2, lambda: client.start_long_job("render"))
        run_job(m, other, 7.5, 4, "copy")
        m.clock.after(8, process.exit)
        assert right_or_absent(d.step().series(m.gpu).get(RENDER), 60)


@pytest.mark.parametrize("start_s", [0.3, 0.5, 0.7])
def test_regular_bursts_have_their_load_on_a_gt_that_never_rests(machine, start_s):
    m = machine(**OLD_XE)
    hold_awake(m)
    client = client_of(m)
    with Collectd(m) as d:
        d.step(2)
        for n in range(24):
            run_job(m, client, start_s + 3 * n, 0.9)
        loads = [reading.series(m.gpu).get(RENDER) for reading in d.steps(7)]
    assert loads == [approx(30, abs=3 + 6.3)] * 7


def test_an_untold_job_that_began_just_before_a_read_gives_no_low_load(machine):
    m = machine(**BACKPORT_WITHOUT_EVENTS)
    client, other = client_of(m), client_of(m)
    with Collectd(m) as d:
        run_job(m, client, 12, 1)
        d.step(2)
        run_job(m, client, 9.1, 8)
        m.clock.after(9.6, lambda: other.load(copy=1))
        assert right_or_absent(d.step().series(m.gpu).get(RENDER), 9)


def test_moments_awake_without_work_let_no_old_work_into_the_total(machine):
    """Asking for the VRAM in use wakes the GT."""
    gpu = {"model": "a770", "power_control": "on"}
    m = machine(gpus=[gpu], kernel={"version": "6.12"})
    do_old_work(m)
    with Collectd(m) as d:
        m.clock.after(2.1, lambda: m.gpu.load(copy=1))
        got = d.step(2).series(m.gpu)
    assert got[TOTAL] < 1e-4 and got["duration/busy_total-copy"] > 17


def test_a_job_that_ended_just_after_the_start_stays_out_of_later_loads(machine):
    gpu = {"model": "a770", "power_control": "auto"}
    m = machine(gpus=[gpu], kernel={"version": "6.12"})
    client = client_of(m)
    run_job(m, client, 1, 1.5, "copy")
    run_job(m, client, 4, 6.01, "copy")
    m.advance(10)
    with Collectd(m) as d:
        d.step()
        m.clock.after(10.1, lambda: m.activity.fail("perf_read", "*", errno.EIO))
        d.step()
        for got in (reading.series(m.gpu) for reading in d.steps(3)):
            assert right_or_absent(got.get("percent/busy-copy"), 0)
            assert got.get("duration/busy_total-copy", 0) <= 0.011


@pytest.mark.parametrize("seconds", [5.01, 5.05, 5.09, 5.13])
def test_a_job_that_the_clients_take_over_gets_no_time_of_others(machine, seconds):
    m = machine(gpus=["n100"], kernel={"version": "6.12"})
    client, other = client_of(m), client_of(m)
    with Collectd(m) as d:
        run_job(m, other, 1, 2)
        d.step(2)
        run_job(m, client, 1, seconds, "copy")
        for n in range(80):
            run_job(m, other, 1 + n / 10, 0.06)
        m.clock.after(4, lambda: m.activity.fail("perf_read", "*", errno.EIO))
        total_s = d.step().series(m.gpu)["duration/busy_total-copy"]
    assert seconds - 0.25 <= total_s <= seconds + 1e-3


@pytest.mark.parametrize("lead_s", [0.35, 0.4, 0.45])
@pytest.mark.parametrize("end_s", [1.3, 1.4, 1.5, 1.6])
def test_a_long_job_is_not_taken_for_the_next_burst(machine, end_s, lead_s):
    m = machine(**BACKPORT_WITHOUT_EVENTS)
    client, other = client_of(m), client_of(m)
    with Collectd(m) as d:
        run_job(m, other, 12, 8 + end_s, "video")
        d.step(2)
        run_job(m, client, 10 - lead_s, 8)
        assert right_or_absent(d.step().series(m.gpu).get(RENDER), 10 * lead_s)


def test_a_job_that_began_while_clients_were_unreadable_keeps_its_earlier_time(machine):
    m = machine(**OLD_XE)
    client = client_of(m)
    with Collectd(m) as d:
        d.step(2)
        for start_s, end_s in ((1, 3), (3.1, 19.1)):
            m.clock.after(
                start_s, lambda: client.run_on_one_engine("video", 1, is_single=True)
            )
            m.clock.after(end_s, client.idle)
        fault = []
        m.clock.after(
            2, lambda: fault.append(m.activity.fail("read", "*/fdinfo/*", errno.EIO))
        )
        m.clock.after(8, lambda: fault[0].end())
        load = d.step(2).series(m.gpu).get("percent/busy-video")
    assert right_or_absent(load, 91 / 2)


@pytest.mark.parametrize("start_s", [7.2 + n / 40 for n in range(12)])
def test_bursts_after_a_pause_are_not_taken_for_the_work_before(machine, start_s):
    m = machine(gpus=[{"model": "n100", "power_control": "on"}])
    client = client_of(m)
    with Collectd(m) as d:
        run_job(m, client, 1, 8.2, "video")
        d.step()
        for n in range(4):
            run_job(m, client, start_s + 0.68 * n, 0.08)
        assert right_or_absent(d.step().series(m.gpu).get(RENDER), 3.2)


@pytest.mark.parametrize("interval", [10, 1])
def test_an_untold_job_beside_new_work_gives_no_low_load(machine, interval):
    """At an interval of 1, the clients are also read in the slice before."""
    m = machine(**BACKPORT_WITHOUT_EVENTS)
    client, other = client_of(m), client_of(m)
    with Collectd(m, interval=interval) as d:
        run_job(m, client, 12, 1)
        d.step(20 // interval)
        m.clock.after(interval - 0.7, lambda: other.load(copy=1))
        run_job(m, client, interval - 0.5, 8)
        assert right_or_absent(d.step().series(m.gpu).get(RENDER), 50 / interval)


def test_a_client_that_left_before_a_sleep_in_a_late_slice_is_not_lost(machine):
    m = machine(gpus=["b580"], kernel={"version": "6.12"})
    process, other = m.processes.spawn("job"), client_of(m)
    process.open(m.gpu).run_on_one_engine("copy", 1, is_single=False)
    with Collectd(m) as d:
        d.step(2)
        m.timers.are_punctual = False
        m.clock.after(0.5, process.exit)
        run_job(m, other, 9.6, 0.35)
        assert right_or_absent(d.step().series(m.gpu).get("percent/busy-copy"), 5)
