"""The load where work begins and ends, and where a read fails in between."""

import errno

import pytest
from harness import Collectd
from pytest import approx

RENDER, TOTAL = "percent/busy-render", "duration/busy_total-render"
OLD_XE = {"gpus": ["b580"], "kernel": {"version": "6.12"}}
GUC = {"gpus": ["n100"], "kernel": {"version": "6.12"}}
OFFSETS_S = [2.05 + 0.11 * n for n in range(9)]


def client_of(m, name="game"):
    return m.processes.spawn(name).open(m.gpu)


def run_for(m, seconds, **load):
    process = m.processes.spawn("job")
    process.open(m.gpu).load(**load)
    m.clock.after(seconds, process.exit)


def right_or_absent(load, true):
    return load is None or load == approx(true, abs=3)


@pytest.mark.parametrize("spec", [OLD_XE, GUC], ids=["clients", "pmu"])
@pytest.mark.parametrize("offset_s", OFFSETS_S[::3])
def test_the_last_interval_of_a_long_run_has_its_load(machine, spec, offset_s):
    m = machine(**spec)
    with Collectd(m) as d:
        d.step(2)
        run_for(m, 30 + offset_s, render=1)
        loads = [reading.series(m.gpu)[RENDER] for reading in d.steps(5)]
    assert loads == approx([100, 100, 100, 10 * offset_s, 0], abs=0.5)


@pytest.mark.parametrize("spec", [OLD_XE, GUC], ids=["clients", "pmu"])
@pytest.mark.parametrize("offset_s", OFFSETS_S[::2])
def test_two_runs_that_end_in_turn_give_no_wrong_load(machine, spec, offset_s):
    m = machine(**spec)
    with Collectd(m) as d:
        d.step(2)
        run_for(m, 60 + offset_s, render=1)
        run_for(m, 60.7 + offset_s, copy=1)
        assert right_or_absent(d.step(7).series(m.gpu).get(RENDER), 10 * offset_s)


@pytest.mark.parametrize("seconds", [3, 80])
def test_little_is_left_uncounted_when_fine_bursts_end(machine, seconds):
    m = machine(**GUC)
    with Collectd(m) as d:
        for n in range(max(2, 90 // seconds)):
            m.gpu.load_in_bursts("render", 0.3, 0.13, count=n + round(seconds / 0.13))
            total = d.step(1 + seconds // 10).series(m.gpu)[TOTAL]
            assert total == approx(m.gpu.engine("rcs0").busy_ns / 1e9, abs=0.3)


@pytest.mark.parametrize("fails", [False, True])
def test_a_job_that_ends_just_after_a_look_is_in_its_interval(machine, fails):
    m = machine(gpus=["a770"], kernel={"version": "6.12", "seccomp": True})
    client = client_of(m)
    with Collectd(m) as d:
        d.step(2)
        client.start_long_job("render")
        d.step()
        m.clock.after(0.01, client.idle)
        m.activity.fail("read", "*/fdinfo/*", errno.EIO, times=int(fails))
        got = d.step().series(m.gpu)
    assert right_or_absent(got.get(RENDER), 0)
    assert got[TOTAL] == approx(10.01)


def test_a_first_job_shows_beside_heavy_work_of_another_class(machine):
    m = machine(**OLD_XE)
    client_of(m).load(copy=0.8)
    with Collectd(m) as d:
        d.step(2)
        m.clock.after(2.5, lambda: client_of(m, "train").start_long_job("render"))
        assert [r.series(m.gpu).get(RENDER) for r in d.steps(2)] == [None] * 2


def test_an_idle_client_that_cannot_say_so_is_no_job(machine):
    m = machine(gpus=["a770"], kernel={"version": "6.6", "seccomp": True})
    client_of(m, "desktop")
    client_of(m).load(render=0.3)
    with Collectd(m) as d:
        assert [r.series(m.gpu).get(RENDER) for r in d.steps(4)][1:] == approx([30] * 3)


def test_two_engines_that_work_from_the_start_give_no_wrong_load(machine):
    m = machine(**OLD_XE)
    client_of(m).load(video=1)
    with Collectd(m) as d:
        first, second = (r.series(m.gpu).get("percent/busy-video") for r in d.steps(2))
    assert right_or_absent(first, 100) and second == approx(100)


def test_work_that_a_client_was_handed_is_not_counted(machine):
    m = machine(**OLD_XE)
    client_of(m, "desktop").load(copy=0.1)
    with Collectd(m) as d:
        d.step(3)
        client_of(m).busy_ns["render"] = 500 * 10**9
        assert d.step(2).series(m.gpu)[TOTAL] == 0


@pytest.mark.parametrize(
    "spec, kind, pattern",
    [
        (OLD_XE, "read", "*/fdinfo/*"),
        (OLD_XE, "read", "*residency_ms"),
        (OLD_XE, "open", "/proc/*/stat"),
        (GUC, "perf_read", "*"),
    ],
)
def test_reads_that_fail_across_an_intervals_end_give_no_wrong_load(
    machine, spec, kind, pattern
):
    m = machine(**spec)
    client = client_of(m).load(render=0.02)
    with Collectd(m) as d:
        d.step(2)
        m.advance(6.5)
        fault = m.activity.fail(kind, pattern, errno.EIO)
        client.load(render=1)
        m.clock.after(2, lambda: client.load(render=0.02))
        m.clock.after(6, fault.end)
        found = [reading.series(m.gpu) for reading in d.steps(3)]
    for got, true in zip(found, [21.6, 2, 2]):
        assert right_or_absent(got.get(RENDER), true)
    assert found[-1][RENDER] == approx(2)


def test_work_that_was_read_late_goes_to_no_later_interval(machine):
    m = machine(gpus=["a770"], kernel={"version": "6.12", "seccomp": True})
    client = client_of(m)
    with Collectd(m) as d:
        d.step(2)
        m.advance(6.5)
        m.clock.after(6, m.activity.fail("read", "*/fdinfo/*", errno.EIO).end)
        client.load(render=1)
        m.clock.after(2, client.idle)
        first, second = (reading.series(m.gpu) for reading in d.steps(2))
    assert RENDER not in first and right_or_absent(second.get(RENDER), 0)
    assert second[TOTAL] == approx(2)


def test_no_count_is_lost_to_a_look_that_a_read_overtakes(machine):
    m = machine(gpus=["tiger-lake"])
    m.gpu.load(render=0.5)
    with Collectd(m) as d:
        d.step(2)
        gate = m.activity.block("read", "*/rps_act_freq_mhz")
        m.clock.patience = 0.5
        d.step()
        gate.open()
        m.clock.patience = 20
        assert d.step(2).series(m.gpu)[TOTAL] == approx(25)


@pytest.mark.parametrize(
    "spec, name",
    [
        ({"gpus": ["b580"]}, "video"),
        ({"gpus": ["a770"], "kernel": {"seccomp": True}}, "copy"),
    ],
)
def test_work_too_slight_for_residency_is_in_its_own_interval(machine, spec, name):
    m = machine(**spec)
    client_of(m).load(render=0.9 * (name == "video"), **{name: 0.003})
    with Collectd(m) as d:
        assert d.step(4).series(m.gpu)[f"percent/busy-{name}"] == approx(0.3)


def test_xe_keeps_its_events_between_bursts_that_no_client_can_tell(machine):
    m = machine("b580")
    m.processes.hide_all("namespace")
    m.gpu.load_in_bursts("render", 0.2, 2.5, count=40)
    with Collectd(m) as d:
        assert [r.series(m.gpu).get(RENDER) for r in d.steps(6)][1:] == approx([20] * 5)


def test_xe_closes_its_events_on_an_idle_gt_that_is_held_awake(machine):
    m = machine(gpus=[{"model": "b580", "power_control": "on"}])
    m.gpu.gts[0].forcewake += 1
    with Collectd(m) as d:
        d.step(4)
        m.activity.clear()
        assert [r.series(m.gpu).get(RENDER) for r in d.steps(4)] == [0] * 4
        assert m.gpu.gts[0].forcewake == 1 and not m.activity.find("perf_open", "xe*")


def test_a_class_of_several_engines_has_no_busiest_by_the_clients(machine):
    m = machine(**OLD_XE)
    client_of(m).load(render=0.3, video=0.2)
    with Collectd(m) as d:
        got = d.step(3).series(m.gpu)
    assert got["percent/busiest-render"] == approx(30)
    assert "percent/busiest-video" not in got and got["percent/held_awake"] == 0


def test_events_that_a_stream_makes_free_are_open_under_little_load(machine):
    m = machine("b580")
    client_of(m).load(video=0.1)
    with Collectd(m, 'MetricGroup "ComputeBasic"') as d:
        m.level_zero.wait_for_streams()
        assert d.step(4).series(m.gpu)["percent/busiest-video"] == approx(10)


def test_engines_have_no_series_for_what_was_not_counted_by_engine(machine):
    m = machine("b580")
    client = client_of(m)
    with Collectd(m, "ReportByEngine true") as d:
        d.step(2)
        client.load(video=0.3)
        first, second = (reading.series(m.gpu) for reading in d.steps(2))
    assert "percent/engine-vcs0" not in first and not second.under("percent/wait")
    assert second["percent/engine-vcs0"] == approx(30)


def test_waits_are_a_gap_if_their_events_opened_late(machine):
    m = machine(gpus=["tiger-lake"])
    with Collectd(m, "ReportByEngine true", interval=2) as d:
        d.step(2)
        m.gpu.load(render=1)
        first, second = (reading.series(m.gpu) for reading in d.steps(2))
    assert "percent/wait-rcs0" not in first and second["percent/wait-rcs0"] == 0


@pytest.mark.parametrize("seccomp, shares", [(False, 1), (True, 2)])
def test_compute_engines_that_are_on_all_count(machine, seccomp, shares):
    m = machine(gpus=["flex-170" if seccomp else "b580"], kernel={"seccomp": seccomp})
    if not seccomp:
        m.set_ccs_mode(m.gpu, 2)
    engines = sum(engine.class_name == "compute" for engine in m.gpu.engines)
    client_of(m).run_on_one_engine("compute", 1, is_single=False)
    if seccomp:
        client_of(m, "second").load(compute=1 / engines)
    with Collectd(m) as d:
        load = d.step(3).series(m.gpu)["percent/busy-compute"]
    assert load == approx(100 * shares / engines) and engines > shares


def test_functions_of_the_host_have_their_series_under_little_load(machine):
    m = machine(gpus=[{"model": "b580", "total_vfs": 2}])
    m.enable_vfs(m.gpu, 2)
    client_of(m).load(render=0.1)
    with Collectd(m) as d:
        assert d.step(5).series(m.gpu, vf=0)[RENDER] == approx(10)


def test_a_visitor_that_neither_a_look_nor_residency_met_is_a_gap(machine):
    m = machine(**OLD_XE)
    m.timers.are_punctual = False
    with Collectd(m) as d:
        d.step(2)
        m.clock.after(2, lambda: run_for(m, 6, render=1))
        assert RENDER not in d.step().series(m.gpu)


def test_the_first_job_after_a_sleep_counts_whole(machine):
    m = machine(**OLD_XE)
    with Collectd(m) as d:
        d.step(2)
        m.advance(0.4)
        client = client_of(m)
        client.start_long_job("render")
        m.clock.after(4, client.idle)
        assert d.step().series(m.gpu)[TOTAL] == approx(4)


@pytest.mark.parametrize("offset_s", [0.35, 0.6, 0.95])
@pytest.mark.parametrize("other_share", [0.3, 1])
def test_a_long_job_that_follows_bursts_is_not_taken_for_one(
    machine, offset_s, other_share
):
    m = machine(**OLD_XE)
    client = client_of(m)

    def run_job():
        client.run_on_one_engine("render", 1, is_single=True)

    with Collectd(m) as d:
        d.step(2)
        m.clock.after(1, run_job)
        m.clock.after(2.5, client.idle)
        m.clock.after(10 - offset_s, run_job)
        m.clock.after(10 - offset_s, lambda: run_for(m, 20, copy=other_share))
        load = d.step().series(m.gpu).get(RENDER)
    assert right_or_absent(load, 15 + 10 * offset_s)


def test_a_client_that_leaves_after_one_reading_gives_no_low_load(machine):
    m = machine(**OLD_XE)
    process = m.processes.spawn("job")
    m.advance(100)
    process.open(m.gpu).load(render=1)
    m.advance(1)
    m.clock.after(0.25, process.exit)
    with Collectd(m) as d:
        assert d.step().series(m.gpu)[RENDER] == approx(2.5, abs=0.5)


@pytest.mark.parametrize(
    "model, version", [("flex-170", "6.1"), ("n100", "6.6")], ids=["backport", "6.6"]
)
def test_a_job_that_the_kernel_does_not_tell_of_gives_no_low_load(
    machine, model, version
):
    m = machine(gpus=[model], kernel={"version": version, "seccomp": True})
    client = client_of(m)
    with Collectd(m) as d:
        d.step(2)
        run_for(m, 40, copy=1)
        m.clock.after(4, lambda: client.run_on_one_engine("render", 1, is_single=True))
        m.clock.after(23, client.idle)
        loads = [reading.series(m.gpu).get(RENDER) for reading in d.steps(6)]
    assert all(map(right_or_absent, loads, [60, 100, 30, 0, 0, 0])), loads
    assert loads[-1] == 0


def test_missed_bursts_are_not_assumed_like_the_last_after_an_overdue_look(machine):
    m = machine(**GUC)
    m.gpu.load(render=1)
    with Collectd(m) as d:
        d.step(2)
        m.timers.are_punctual = False
        m.gpu.load(video=1)
        m.clock.after(0.6, m.gpu.idle)
        assert right_or_absent(d.step().series(m.gpu).get(RENDER), 0)


@pytest.mark.parametrize("start_s", [0, 0.08, 0.16, 0.24])
def test_looks_do_not_stay_in_step_with_bursts(machine, start_s):
    m = machine(**GUC)
    with Collectd(m) as d:
        m.advance(start_s)
        m.gpu.load_in_bursts("render", 0.3, 0.3, count=700)
        for _ in range(20):
            total = d.step().series(m.gpu)[TOTAL]
            assert total == approx(m.gpu.engine("rcs0").busy_ns / 1e9, abs=0.3)


def test_a_job_that_began_in_an_overdue_slice_goes_to_no_later_interval(machine):
    m = machine(**OLD_XE)
    client = client_of(m)
    with Collectd(m) as d:
        d.step(2)
        m.timers.are_punctual = False
        for start_s, end_s in ((1, 2), (4, 16)):
            m.clock.after(
                start_s, lambda: client.run_on_one_engine("video", 1, is_single=True)
            )
            m.clock.after(end_s, client.idle)
        d.step()
        m.timers.are_punctual = True
        load = d.step().series(m.gpu).get("percent/busy-video")
    assert right_or_absent(load, 30)  # one of two engines, for 6 s


@pytest.mark.parametrize("end_s", [0.02, 0.1, 0.2])
def test_a_client_that_left_before_a_rest_is_given_no_work_after_it(machine, end_s):
    m = machine(gpus=["n100"], kernel={"version": "6.12", "seccomp": True})
    with Collectd(m) as d:
        d.step(2)
        run_for(m, 10 + end_s, video=1)
        d.step()
        m.clock.after(3, lambda: run_for(m, 3, copy=1))
        load = d.step().series(m.gpu).get("percent/busy-video")
    assert load == approx(10 * end_s, abs=1)
