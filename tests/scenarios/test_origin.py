"""Each slice of time has one account, and people can see which."""

import errno
import json

import pytest
from harness import Collectd
from harness.doctor import doctor
from pytest import approx
from sim import paths

RENDER, TOTAL = "percent/busy-render", "duration/busy_total-render"


@pytest.mark.parametrize("trouble", ["read", "suspend", "late client"])
@pytest.mark.parametrize("config", ["", 'ClientsBy "process"'])
def test_a_long_job_is_counted_once_across_a_break(machine, config, trouble):
    m = machine("a770", kernel={"version": "6.12"})
    with Collectd(m, config) as d:
        d.step(2)
        if trouble == "late client":
            m.activity.fail("read", "*/fdinfo/*", errno.EIO, times=12)
        client = m.processes.spawn("train").open(m.gpu)
        client.start_long_job("render")
        d.step(10)
        if trouble == "read":
            m.activity.fail("perf_read", m.gpu.pmu, errno.EIO, times=1)
        elif trouble == "suspend":
            m.advance(0.001)
            m.suspend(100)
        d.step(7)
        client.idle()
        client.load(copy=1)
        total = d.step(3).series(m.gpu)[TOTAL]
    worked_s = m.gpu.engine("rcs0").busy_ns / 1e9
    assert 0.98 * worked_s <= total <= worked_s + 1e-6


def test_work_is_counted_once_though_the_events_reopen_on_a_gt_that_rests(machine):
    m = machine(gpus=["a770"], kernel={"version": "6.12"})
    client = m.processes.spawn("game").open(m.gpu)

    def burst(left):
        client.load(render=1)
        m.clock.after(0.2, client.idle)
        if left:
            m.clock.after(0.7, lambda: burst(left - 1))

    with Collectd(m) as d:
        burst(50)
        m.advance(4.0)
        m.activity.fail("perf_read", m.gpu.pmu, errno.EIO, times=1)
        fault = m.activity.fail("perf_open", f"{m.gpu.pmu}*", errno.EIO)
        m.clock.after(3.5, fault.end)
        d.step(4)
        client.load(copy=1)
        total = d.step(3).series(m.gpu)[TOTAL]
    assert 9 <= total <= m.gpu.engine("rcs0").busy_ns / 1e9 + 1e-6


def test_a_pmu_that_counts_only_the_host_gives_no_load_while_there_are_guests(machine):
    m = machine(gpus=[{"model": "n100", "total_vfs": 7}], kernel={"version": "6.12"})
    with Collectd(m) as d:
        assert d.step(2).series(m.gpu)[RENDER] == 0
        m.enable_vfs(m.gpu, 2, "vfio-pci")
        m.gpu.load(video=0.6, function=1)
        for got in (reading.series(m.gpu) for reading in d.steps(6)):
            assert not got.under("percent/busy") and got.get("gauge/up-pmu") != 1
        assert len(d.logged("virtual functions")) == 1


@pytest.mark.parametrize(
    "shares, load", [([1, 0, 0, 0], 100), ([1, 0.5, 0, 0], 75), ([1, 1, 1, 0], 75)]
)
def test_compute_engines_that_are_switched_off_do_not_count(machine, shares, load):
    m = machine("max")
    m.gpu.load(**{f"ccs{n}": share for n, share in enumerate(shares)})
    with Collectd(m) as d:
        reading = d.step(2)
    assert reading.series(m.gpu, tile=0)["percent/busy-compute"] == approx(load)


@pytest.mark.parametrize("period", [None, 0.1, 1, 2.5])
@pytest.mark.parametrize("model", ["n100", "tiger-lake", "a770", "b580"])
def test_mean_clocks_come_from_samples_and_the_time_awake(machine, model, period):
    m = machine(gpus=[model])
    client, gt = m.processes.spawn("game").open(m.gpu), m.gpu.gts[0]
    with Collectd(m) as d:
        m.advance(0.45)
        if period:
            client.load_in_bursts("render", 0.3, 1 / period)
        else:
            client.load(render=0.9)
        d.step(2)
        for mhz in (900, 1400, 1400, 600):
            gt.actual_mhz, gt.requested_mhz = mhz, mhz + 50
            before = gt.actual_mhz_ns, gt.requested_mhz_ns
            got = d.step().series(m.gpu)
            means = [got[f"frequency/{n}-graphics"] for n in ("actual", "requested")]
            after = gt.actual_mhz_ns, gt.requested_mhz_ns
            true = [(now - then) / 1e4 for now, then in zip(after, before)]
            assert means == approx(true, rel=0.05)


@pytest.mark.parametrize("model", ["n100", "b580"])
@pytest.mark.parametrize("clock, file", [("actual", "act"), ("requested", "cur")])
def test_a_clock_that_cannot_be_read_has_no_mean(machine, model, clock, file):
    m = machine(gpus=[model])
    m.processes.spawn("game").open(m.gpu).load(render=0.9)
    name = f"frequency/{clock}-graphics"
    with Collectd(m) as d:
        mean_hz = d.steps(2)[-1].series(m.gpu)[name]
        failure = m.activity.fail("read", f"*{file}_freq*", errno.EIO)
        first, second = (reading.series(m.gpu) for reading in d.steps(2))
        assert first.get(name, mean_hz) == approx(mean_hz, 0.05) and name not in second
        failure.end()
        assert d.steps(8)[-1].series(m.gpu)[name] == approx(mean_hz, 0.05)


@pytest.mark.parametrize(
    "model, kernel, share, words",
    [
        ("a770", {}, 0.5, "from the PMU"),
        ("b580", {"version": "6.12"}, 0.5, "from the clients"),
        ("b580", {"version": "6.12"}, 0.003, "from the clients"),
        ("n100", {}, 0, "suspended or in C6"),
        ("n100", {"version": "6.1", "seccomp": True}, 0.5, "keeps no busy time"),
    ],
)
def test_doctor_and_watch_say_where_a_load_came_from(
    machine, model, kernel, share, words
):
    m = machine(gpus=[model], kernel=kernel)
    m.processes.spawn("game").open(m.gpu).load(render=share)
    findings = doctor(m, "--no-daemon")["findings"]
    (told,) = (f["text"] for f in findings if f["subject"] == "load")
    assert not any("not read in time" in finding["text"] for finding in findings)
    assert words in told or (not share and "from the PMU" in told)  # it streams
    watched = json.loads(m.run([paths.COMMAND, "watch", "--once", "--json"]).stdout)
    assert words in watched["gpus"][0]["load_origin"]


def test_watch_says_that_a_job_does_not_show_yet(machine):
    m = machine(gpus=["b580"], kernel={"version": "6.12"})
    m.processes.spawn("train").open(m.gpu).start_long_job("render")
    watched = json.loads(m.run([paths.COMMAND, "watch", "--once", "--json"]).stdout)
    assert "only when it ends" in watched["gpus"][0]["load_origin"]


def test_a_short_interval_has_a_sample_of_the_clocks_too(machine):
    m = machine(gpus=["tiger-lake"])
    m.gpu.load(render=1)
    with Collectd(m, interval=0.5) as d:
        assert all("frequency/actual-graphics" in r.series(m.gpu) for r in d.steps(6))
