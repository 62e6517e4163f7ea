"""Work that no look meets is counted all the same, or its interval is a gap."""

import errno

import pytest
from harness import Collectd
from pytest import approx

RENDER, TOTAL = "percent/busy-render", "duration/busy_total-render"
OLD_XE = {"gpus": ["b580"], "kernel": {"version": "6.12"}}
OLD_XE_ON = {**OLD_XE, "gpus": [{"model": "b580", "power_control": "on"}]}


def client_of(m, name="game"):
    return m.processes.spawn(name).open(m.gpu)


def visit(m, seconds, name="render"):
    process = m.processes.spawn("visitor")
    process.open(m.gpu).load(**{name: 1})
    m.clock.after(seconds, process.exit)


def test_xe_is_woken_for_work_that_no_look_has_met(machine):
    m = machine(**OLD_XE)
    m.timers.are_punctual = False
    client = client_of(m).load(render=0.5)
    with Collectd(m) as d:
        before = d.step(2).series(m.gpu)[TOTAL]
        m.clock.after(4, client.idle)
        assert d.step().series(m.gpu)[TOTAL] - before == approx(2)


@pytest.mark.parametrize("are_looks_starved", [False, True])
def test_a_client_that_overdue_looks_may_have_missed_gives_no_low_load(
    machine, are_looks_starved
):
    m = machine(**OLD_XE)
    client_of(m).load(copy=1)
    with Collectd(m) as d:
        d.step(2)
        m.timers.are_punctual = not are_looks_starved
        m.clock.after(2, lambda: visit(m, 5))
        load = d.step().series(m.gpu).get(RENDER)
        assert load == (None if are_looks_starved else approx(50, abs=3))


def test_looks_go_on_while_a_read_is_late(machine):
    m = machine(**OLD_XE)
    client_of(m).load(copy=1)
    with Collectd(m) as d:
        d.step(2)
        m.clock.after(12, lambda: visit(m, 5))
        m.advance(20)
        assert d.step().series(m.gpu)[RENDER] == approx(25, abs=3)


@pytest.mark.parametrize("seconds", [0.5, 1.5])
def test_work_during_a_poll_of_connectors_is_not_taken_for_it(machine, seconds):
    gpu = {"model": "a770", "power_control": "auto"}
    m = machine(gpus=[gpu], kernel={"version": "6.12", "seccomp": True})
    m.drm.poll_connectors(m.gpu)
    client = client_of(m)
    with Collectd(m) as d:
        d.step(12)
        jobs = [seconds]

        def work():
            client.load(render=1)
            m.clock.after(seconds, client.idle)

        def work_at_the_next_poll():
            if not m.gpu.pm.suspended and jobs:
                m.clock.after(jobs.pop() / 10, work)

        m.gpu.pm.on_change.append(work_at_the_next_poll)
        loads = [reading.series(m.gpu).get(RENDER) for reading in d.steps(6)]
    assert None in loads or sum(loads) == approx(10 * seconds)


def test_work_after_a_sleep_as_long_as_a_polls_is_no_poll(machine):
    m = machine("b580")
    client = client_of(m)
    with Collectd(m, interval=1) as d:
        m.clock.after(2.5, lambda: m.gpu.pm.wake("lspci", counted=False))
        d.step_until(lambda _: not m.gpu.pm.suspended)
        d.step_until(lambda _: m.gpu.pm.suspended)
        m.clock.after(10.05, lambda: client.load(render=1))
        assert d.step(11).series(m.gpu)[RENDER] == approx(95)


def leak_a_hold_at_each_resume(m):
    def leak():
        for gt in m.gpu.gts:
            gt.forcewake = int(not m.gpu.pm.suspended)

    m.gpu.pm.on_change.append(leak)


def repeat_job(m, client, job_s, period_s):
    client.start_long_job("render")
    m.clock.after(job_s, client.idle)
    m.clock.after(period_s, lambda: repeat_job(m, client, job_s, period_s))


@pytest.mark.parametrize("leaks", [False, True])
@pytest.mark.parametrize("start_s", [2.08, 2.14, 2.2])
def test_a_job_that_spans_a_read_is_counted_once(machine, start_s, leaks):
    m = machine(**OLD_XE)
    client = client_of(m)
    if leaks:
        leak_a_hold_at_each_resume(m)
    with Collectd(m, interval=2) as d:
        m.clock.after(start_s, lambda: repeat_job(m, client, 0.175, 0.25))
        loads = [reading.series(m.gpu).get(RENDER) for reading in d.steps(42)][2:]
    assert None not in loads and sum(loads) / 40 == approx(70, abs=0.75)


def test_a_job_that_outlasts_what_was_assumed_ends_with_its_own_time(machine):
    m = machine(**OLD_XE)
    client = client_of(m)
    with Collectd(m) as d:
        for start_s, end_s in ((1, 4), (18.1, 44)):
            m.clock.after(start_s, lambda: client.start_long_job("render"))
            m.clock.after(end_s, client.idle)
        loads = [reading.series(m.gpu).get(RENDER) for reading in d.steps(5)]
    assert loads[1:] == [approx(19, abs=5), None, None, approx(40, abs=0.5)]


@pytest.mark.parametrize("period", [0.05, 0.25, 0.9, 3, 7])
def test_light_work_has_its_load_on_a_gt_whose_hold_has_leaked(machine, period):
    m = machine(**OLD_XE)
    client = client_of(m)
    leak_a_hold_at_each_resume(m)
    with Collectd(m, interval=3 if period < 1 else 10) as d:
        m.clock.after(4.3, lambda: repeat_job(m, client, period / 5, period))
        found = [reading.series(m.gpu) for reading in d.steps(22)][2:]
    loads = [got.get(RENDER) for got in found]
    assert [got.get("percent/busy-video") for got in found] == [0] * 20
    assert sum(loads) / 20 == approx(20, abs=1)
    assert loads == [approx(20, abs=3 + 20 * period / d.interval)] * 20


def test_short_jobs_of_a_client_that_shows_no_active_memory_leave_no_gap(machine):
    m = machine(gpus=["a770"], kernel={"version": "6.12", "seccomp": True})
    client = client_of(m)

    def job():
        m.gpu.load(render=1)
        m.clock.after(0.1, end)
        m.clock.after(0.25, job)

    def end():
        m.gpu.idle()
        client.busy_ns["render"] += 10**8

    with Collectd(m, interval=2) as d:
        m.clock.after(0.17, job)
        loads = [reading.series(m.gpu).get(RENDER) for reading in d.steps(21)][1:]
    assert loads == approx([40] * 20, abs=5.1)


def test_a_job_from_before_the_start_brings_none_of_its_past(machine):
    m = machine(**OLD_XE)
    client = client_of(m)
    client.start_long_job("render")
    m.advance(100)
    with Collectd(m) as d:
        m.clock.after(15, client.idle)
        assert d.step(3).series(m.gpu)[TOTAL] == approx(15, rel=0.02)


def test_a_long_job_beside_slight_work_is_no_idle_gpu(machine):
    m = machine(gpus=["flex-170"], kernel={"seccomp": True})
    client = client_of(m)
    client_of(m, "clock").load(copy=0.01)
    with Collectd(m) as d:
        d.step(2)
        m.advance(7.05)
        client.start_long_job("render")
        assert [r.series(m.gpu).get(RENDER) for r in d.steps(3)] == [None] * 3


def test_a_long_job_counts_though_its_program_ends_soon_after(machine):
    m = machine(**OLD_XE)
    process = m.processes.spawn("train")
    client = process.open(m.gpu)
    with Collectd(m) as d:
        d.step()
        client.start_long_job("render")
        m.clock.after(73.3, client.idle)
        m.clock.after(73.55, process.exit)
        assert d.step(9).series(m.gpu)[TOTAL] == approx(73.3)


def test_a_client_that_lives_between_two_looks_makes_a_gap(machine):
    m = machine(**OLD_XE)
    client_of(m).load(render=0.02)
    with Collectd(m) as d:
        assert d.step(3).series(m.gpu)[RENDER] == approx(2)
        loads = []
        for tenths in range(20, 30):
            m.clock.after(tenths / 10, lambda: visit(m, 0.5))
            loads.append(d.steps(2)[0].series(m.gpu).get(RENDER))
    assert None in loads and all(x in (None, approx(7, abs=3)) for x in loads), loads


def test_a_visitor_beside_long_work_is_followed_closely(machine):
    m = machine(**OLD_XE)
    client_of(m).load(copy=0.5)
    with Collectd(m) as d:
        d.step(7)
        m.clock.after(1, lambda: visit(m, 5.4))
        assert 5.15 <= d.step(2).series(m.gpu)[TOTAL] <= 5.4


def test_short_lived_clients_show_on_a_gt_that_was_held_awake(machine):
    m = machine(gpus=[{"model": "b580", "power_control": "on"}])
    m.gpu.gts[0].forcewake += 1
    with Collectd(m) as d:
        d.step(4)
        for n in range(120):
            m.clock.after(n / 4, lambda: visit(m, 0.25))
        assert d.step(2).series(m.gpu)[RENDER] == approx(100)


@pytest.mark.parametrize("restarts", [False, True])
def test_old_work_that_i915_shows_late_goes_to_no_later_interval(machine, restarts):
    m = machine(gpus=["n100"], kernel={"version": "6.12"})
    m.timers.are_punctual = False
    client = client_of(m)

    def work_unseen():
        for start in (1, 3):  # the first park brings the counters up to date
            m.clock.after(start, lambda: client.load(video=1))
            m.clock.after(start * 2, client.idle)

    if restarts:
        work_unseen()
    m.advance(7)
    with Collectd(m) as d:
        if not restarts:
            work_unseen()
            d.step()
        m.clock.after(8, lambda: client.load(render=1))
        assert d.step().series(m.gpu).get("percent/busy-video") in (None, 0)


def test_bursts_cannot_hide_in_the_rhythm_of_the_looks(machine):
    m = machine(gpus=["n100"], kernel={"version": "6.12"})
    with Collectd(m) as d:
        m.advance(0.02)
        m.gpu.load_in_bursts("render", 0.2, 0.0375, count=1100)
        loads = [reading.series(m.gpu).get(RENDER) for reading in d.steps(4)]
    assert loads == approx([20] * 4, abs=1)


def test_c6_time_that_stands_still_in_a_suspend_is_no_work(machine):
    m = machine(**OLD_XE)
    client = client_of(m).load(render=0.5)
    with Collectd(m) as d:
        d.step()
        client.idle()
        d.step(2)
        m.advance(2)
        for gt in m.gpu.gts:
            gt.idle_ns -= m.gpu.pm.suspended_ns
        client.load(render=0.5)
        assert d.step().series(m.gpu)["percent/idle-graphics"] == approx(60, abs=0.1)


def test_engines_of_xe_have_their_series_under_little_load_if_asked_for(machine):
    m = machine("b580")
    client_of(m).load(video=0.1)
    with Collectd(m, "ReportByEngine true") as d:
        assert d.step(4).series(m.gpu)["percent/engine-vcs0"] == approx(10)


@pytest.mark.parametrize("version, lead_s", [("6.12", 0.6), ("7.2", 1)])
def test_work_that_starts_in_a_poll_before_a_read_is_in_it(machine, version, lead_s):
    m = machine(gpus=["b580"], kernel={"version": version})
    m.drm.poll_connectors(m.gpu)
    client = client_of(m)
    with Collectd(m) as d:
        d.step(4)
        started = []

        def work_if_a_read_is_near():
            left_s = (read_ns - m.clock.now_ns) / 1e9
            if not m.gpu.pm.suspended and lead_s < left_s < lead_s + 0.3:
                started.append(left_s - 0.1)
                m.clock.after(0.1, lambda: client.load(render=1))

        m.gpu.pm.on_change.append(work_if_a_read_is_near)
        for _ in range(200):
            read_ns = m.clock.now_ns + 10**10
            load = d.step().series(m.gpu).get(RENDER)
            if started:
                break
    assert load == approx(10 * started[0])


@pytest.mark.parametrize("unread_s", [0.3, 1.5, 4, 9])
def test_work_that_was_unread_at_a_read_stays_out_of_the_next_load(machine, unread_s):
    m = machine(**OLD_XE)
    client_of(m).load(render=0.25, copy=0.7)
    with Collectd(m) as d:
        d.step(2)
        failures = []
        m.clock.after(
            10 - unread_s,
            lambda: failures.append(m.activity.fail("read", "*/fdinfo/*", errno.EIO)),
        )
        d.step()
        failures[0].end()
        assert failures[0].hits
        assert d.step().series(m.gpu).get(RENDER, 25) == approx(25, abs=3)
        got = d.step().series(m.gpu)
        assert got[RENDER] == approx(25, abs=0.5)
        assert got[TOTAL] == approx(12.5, rel=0.02)


@pytest.mark.parametrize("start_s", [7.0, 7.3, 7.6])
def test_a_long_job_on_a_gt_that_never_rests_ends_with_its_own_time(machine, start_s):
    m = machine(**OLD_XE)
    client = client_of(m)
    m.gpu.gts[0].forcewake += 1
    client_of(m, "clock").load(copy=0.01)
    with Collectd(m) as d:
        d.step(2)
        m.activity.fail("read", "*residency_ms", errno.EIO)
        m.clock.after(start_s, lambda: client.start_long_job("render"))
        m.clock.after(18, client.idle)
        assert d.step(2).series(m.gpu)[RENDER] == approx(80, abs=3)


@pytest.mark.parametrize("lead_s", [0.35, 0.5, 0.65, 0.8])
def test_two_jobs_that_begin_just_before_a_read_give_no_wrong_load(machine, lead_s):
    m = machine(gpus=["lunar-lake"], kernel={"version": "6.12"})
    m.drm.light_display(m.gpu)
    render, copy = client_of(m), client_of(m, "copier")
    with Collectd(m) as d:
        for client, name, seconds in ((render, "render", 0.03), (copy, "copy", 2)):
            client.start_long_job(name)
            m.clock.after(seconds, client.idle)
            d.step()
        m.clock.after(10 - lead_s, lambda: render.start_long_job("render"))
        m.clock.after(10 - lead_s / 2, lambda: copy.start_long_job("copy"))
        assert d.step().series(m.gpu).get(RENDER) in (None, approx(10 * lead_s, abs=3))


def test_unshown_work_is_not_given_to_the_engine_that_worked_last(machine):
    m = machine(gpus=["a770"], kernel={"version": "7.2"})
    client = client_of(m)

    def work(name, start_s, seconds):
        m.clock.after(
            start_s, lambda: client.run_on_one_engine(name, 1, is_single=True)
        )
        m.clock.after(start_s + seconds, client.idle)

    with Collectd(m) as d:
        d.step(2)
        work("render", 4, 2)
        work("video", 7, 0.6)
        m.clock.after(8.9, lambda: setattr(m.timers, "are_punctual", False))
        work("render", 9, 0.5)
        assert d.step().series(m.gpu).get(RENDER) in (None, approx(25, abs=3))


def run_job(m, client, name, start_s, seconds):
    m.clock.after(start_s, lambda: client.start_long_job(name))
    m.clock.after(start_s + seconds, client.idle)


@pytest.mark.parametrize("lead_s", [0.02, 0.5, 0.98])
def test_a_job_whose_start_is_in_doubt_gives_no_wrong_load_at_its_end(machine, lead_s):
    m = machine(**OLD_XE_ON)
    client = client_of(m)
    with Collectd(m) as d:
        run_job(m, client, "render", 1, 12)
        d.step(2)
        m.activity.fail("read", "*residency_ms", errno.EIO)
        d.step()
        run_job(m, client, "render", 10 - lead_s, lead_s + 6)
        assert d.step(2).series(m.gpu)[RENDER] == approx(60, abs=3)


def test_a_first_job_whose_start_is_in_doubt_leaves_a_gap(machine):
    m = machine(**OLD_XE_ON)
    client = client_of(m)
    with Collectd(m) as d:
        d.step(2)
        m.activity.fail("read", "*residency_ms", errno.EIO)
        d.step()
        run_job(m, client, "render", 9.1, 6)
        assert d.step().series(m.gpu).get(RENDER) in (None, approx(9, abs=3))


def test_a_client_that_left_is_not_given_the_time_of_a_job_that_began(machine):
    m = machine(**OLD_XE_ON)
    copier = client_of(m, "copier")
    with Collectd(m) as d:
        run_job(m, copier, "copy", 1, 2)
        d.step(2)
        visit(m, 65.05)
        d.step(6)
        run_job(m, copier, "copy", 5.1, 2)
        assert d.step().series(m.gpu).get(RENDER) in (None, approx(50.5, abs=3))


@pytest.mark.parametrize("end_s", [6.2, 6.5, 6.8, 7.1, 7.4])
def test_slight_work_before_a_suspend_stays_out_of_an_idle_interval(machine, end_s):
    m = machine(**OLD_XE)
    m.drm.poll_connectors(m.gpu)
    client = client_of(m).load(render=0.003)
    with Collectd(m) as d:
        d.step(2)
        m.clock.after(end_s, client.idle)
        d.step()
        assert [each.series(m.gpu)[RENDER] for each in d.steps(2)] == [0, 0]


def test_a_long_burst_that_no_look_met_is_not_given_to_an_earlier_engine(machine):
    m = machine(gpus=[{"model": "a770", "power_control": "on"}])
    client = client_of(m)
    with Collectd(m) as d:
        d.step(2)
        run_job(m, client, "copy", 2, 3)
        m.clock.after(9, lambda: setattr(m.timers, "are_punctual", False))
        run_job(m, client, "render", 14, 0.9)
        assert d.step(2).series(m.gpu).get("percent/busy-copy") in (None, 0)


def test_a_job_that_began_behind_its_clients_other_work_keeps_to_its_time(machine):
    m = machine(**OLD_XE_ON)
    client = client_of(m).load(render=0.01)
    with Collectd(m) as d:
        d.step(2)
        run_job(m, client, "render", 9.4, 8.6)
        assert d.step(2).series(m.gpu)[RENDER] == approx(80, abs=3)


def test_a_job_that_the_events_counted_in_part_is_in_the_total_once(machine):
    m = machine(gpus=["a770"], kernel={"version": "7.2"})
    client = client_of(m)
    with Collectd(m, 'ClientsBy "process"') as d:
        d.step(2)
        run_job(m, client, "render", 1, 21)
        m.clock.after(16, lambda: m.activity.fail("perf_read", "*", errno.EIO))
        # Residency counts whole milliseconds.
        assert 15 < d.step(4).series(m.gpu)[TOTAL] <= 21.001


@pytest.mark.parametrize("end_s", [4.2, 4.55, 4.9])
def test_work_that_was_pending_when_the_events_failed_leaves_a_gap(machine, end_s):
    gpu = {"model": "n100", "power_control": "on"}
    m = machine(gpus=[gpu], kernel={"version": "6.12"})
    client = client_of(m)
    with Collectd(m) as d:
        d.step(2)
        run_job(m, client, "render", 1, 49 + end_s)
        d.step(5)
        m.clock.after(6, lambda: m.activity.fail("perf_read", "*", errno.EIO, times=1))
        m.clock.after(7, lambda: client.load(copy=0.01))
        assert d.step().series(m.gpu).get(RENDER) in (None, approx(10 * end_s, abs=3))


def test_work_that_went_unread_does_not_contradict_the_events_later(machine):
    m = machine(**{**OLD_XE_ON, "kernel": {"version": "7.2"}})
    client = client_of(m)
    with Collectd(m) as d:
        d.step(2)
        failures = [
            m.activity.fail("read", pattern, errno.EIO)
            for pattern in ("*/fdinfo/*", "*residency_ms")
        ]
        run_job(m, client, "render", 1, 6.9)
        m.clock.after(6.5, failures[1].end)
        d.step()
        failures[0].end()
        assert d.step().series(m.gpu).get(RENDER) in (None, 0)
