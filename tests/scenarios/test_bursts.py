"""Load that comes in bursts, and what is open while there is none."""

import pytest
from harness import Collectd
from pytest import approx

MEAN, TOTAL = "percent/busy-copy", "duration/busy_total-copy"
POINTS, SECONDS = 3, 120
TIMED_CONFIGS = {1: "wait", 2: "sema", 0x100000: "actual", 0x100001: "requested"}
MACHINES = [
    ("n100", "6.1"),
    ("n100", "6.12"),
    ("n100", "7.2"),
    ("tiger-lake", "6.12"),
    ("a770", "6.12"),
    ("flex-170", "6.1"),
    ("b580", "6.12"),
    ("b580", "7.2"),
]


def make(machine, model, version, **kernel):
    return machine(gpus=[model], kernel={"version": version, **kernel})


def timed_events(m):
    """The open events for which i915 runs its timer."""
    if m.gpu.driver != "i915":
        return set()
    configs = (int(e.name.partition("/")[2], 16) for e in m.perf.events(m.gpu.pmu))
    return {TIMED_CONFIGS.get(config & 0x10000F) for config in configs} - {None}


def work(m, client, share, period, count):
    if m.gpu.has_guc and (m.gpu.driver == "i915" or not m.kernel.at_least(6, 15)):
        client.start_long_job("copy")
    else:
        client.load(copy=1)
    m.clock.after(share * period, client.idle)
    if count > 1:
        m.clock.after(period, lambda: work(m, client, share, period, count - 1))


def measure(d, client, share, period, chance, seconds=SECONDS):
    """Each interval's true load and series, from before the work until after it."""
    m, engine = d.machine, d.machine.gpu.engine("bcs0")
    d.step(3)
    count = round(seconds / period)
    m.clock.after(
        chance.uniform(0, d.interval), lambda: work(m, client, share, period, count)
    )
    found = []
    for _ in range(round(seconds / d.interval) + 4):
        before_ns = engine.busy_ns
        series = d.step().series(m.gpu)
        found.append(((engine.busy_ns - before_ns) / 1e7 / d.interval, series))
    return found


@pytest.mark.parametrize("period", [0.03, 0.7, 3, 7])
@pytest.mark.parametrize("model, version", MACHINES)
def test_each_interval_and_the_total_are_right(machine, chance, model, version, period):
    m = make(machine, model, version)
    client = m.processes.spawn("ffmpeg").open(m.gpu)
    with Collectd(m) as d:
        found = measure(d, client, 0.3, period, chance)
    one_burst = 100 * 0.3 * period / d.interval
    # A first job that has not ended is in nobody's account yet.
    found = found[MEAN not in found[0][1] and found[0][0] < one_burst :]
    assert [series.get(MEAN) for _, series in found] == [
        approx(true, abs=POINTS + one_burst) for true, _ in found
    ]
    assert found[-1][1][TOTAL] == approx(m.gpu.engine("bcs0").busy_ns / 1e9, rel=0.02)
    assert found[-1][1][MEAN] == 0 and not d.logged("stands still")


@pytest.mark.parametrize(
    "interval, period", [(1, 0.03), (1, 3), (10, 0.3), (10, 3), (60, 3)]
)
@pytest.mark.parametrize("version", ["6.1", "6.12", "7.2"])
def test_without_clients_doubt_is_a_gap(machine, chance, version, interval, period):
    m = make(
        machine,
        "n100",
        version,
        uid=1000,
        capabilities=["perfmon"],
        perf_event_paranoid=2,
    )
    client = m.processes.spawn("ffmpeg").open(m.gpu)
    with Collectd(m, "UnguardedEvents true", interval) as d:
        found = measure(d, client, 0.3, period, chance, min(SECONDS, 30 * interval))
        last = d.step().series(m.gpu)
    allowed = POINTS + 100 * 0.3 * period / interval
    known = [(true, series[MEAN]) for true, series in found if MEAN in series]
    assert all(load == approx(true, abs=allowed) for true, load in known), known
    assert len(known) >= 0.9 * len(found) - 1
    assert last[TOTAL] == approx(m.gpu.engine("bcs0").busy_ns / 1e9, rel=0.03)


def test_looks_that_starve_cost_values_but_give_no_wrong_one(machine, chance):
    m = make(
        machine,
        "n100",
        "7.2",
        uid=1000,
        capabilities=["perfmon"],
        perf_event_paranoid=2,
    )
    m.timers.are_punctual = False
    client = m.processes.spawn("ffmpeg").open(m.gpu)
    with Collectd(m) as d:
        found = measure(d, client, 0.3, 3, chance)
        client.load(copy=1)
        assert d.step(2).series(m.gpu)[MEAN] == approx(100)
        total = d.last.series(m.gpu)[TOTAL]
    known = [(true, series[MEAN]) for true, series in found if MEAN in series]
    assert any(true == 0 for true, _ in known) and len(known) < len(found)
    assert all(load == approx(true, abs=12) for true, load in known), known
    assert total == approx(m.gpu.engine("bcs0").busy_ns / 1e9)


@pytest.mark.parametrize("length, period", [(0.1, 7), (0.2, 17), (0.25, 31), (1, 12)])
@pytest.mark.parametrize(
    "model, version", [m for m in MACHINES if m[0] in ("n100", "b580")][1:]
)
def test_rare_short_bursts_count_once(machine, chance, model, version, length, period):
    m = make(machine, model, version)
    client = m.processes.spawn("ffmpeg").open(m.gpu)
    with Collectd(m) as d:
        found = measure(d, client, length / period, period, chance)
        worked_s = m.gpu.engine("bcs0").busy_ns / 1e9
        # i915 shows work that no look has met once one meets other work.
        client.load(render=1)
        assert d.step().series(m.gpu)[TOTAL] == approx(worked_s, rel=0.02)
    assert all(
        s.get(MEAN, true) == approx(true, abs=POINTS + 10 * length) for true, s in found
    )
    assert sum(MEAN not in series for _, series in found) <= 1


@pytest.mark.parametrize("model", ["n100", "a770"])
def test_a_lit_display_is_no_work(machine, model):
    m = make(machine, model, "6.12")
    m.drm.light_display(m.gpu)
    client = m.processes.spawn("desktop").open(m.gpu).load(copy=1)
    with Collectd(m) as d:
        d.step(3)
        client.idle()
        assert [r.series(m.gpu).get(MEAN) for r in d.steps(10)] == [0] * 10


@pytest.mark.parametrize("model, interval", [("n100", 10), ("b580", 1)])
def test_long_work_that_only_residency_shows_keeps_its_series(machine, model, interval):
    m = make(machine, model, "6.12", uid=1000, capabilities=[])
    m.processes.spawn("ffmpeg").open(m.gpu).load(copy=0.8)
    with Collectd(m, interval=interval) as d:
        names = set(d.step(4).series(m.gpu))
        assert all(names <= set(r.series(m.gpu)) for r in d.steps(80 // interval))


@pytest.mark.parametrize("model, version", MACHINES)
def test_a_client_that_lives_between_two_reads_counts_beside_another(
    machine, model, version
):
    m = make(machine, model, version)
    resident = m.processes.spawn("desktop").open(m.gpu)
    with Collectd(m) as d:
        before = d.step(4).series(m.gpu).get(TOTAL, 0)
        m.advance(1.6)
        resident.load(copy=1)
        m.advance(0.1)
        resident.idle()
        m.advance(0.3)
        process = m.processes.spawn("ffmpeg")
        process.open(m.gpu).load(copy=1)
        m.advance(7)
        process.exit()
        got = d.step().series(m.gpu)
    assert got[MEAN] == approx(71, abs=POINTS)
    assert 0.98 * 7 <= got[TOTAL] - before <= 7.1 + 1e-6


@pytest.mark.parametrize("model, version", MACHINES)
def test_an_idle_gpu_has_no_timer_running_and_keeps_its_series(machine, model, version):
    m = make(machine, {"model": model, "power_control": "on"}, version)
    m.gpu.load(copy=0.5)
    with Collectd(m, "ReportByEngine true") as d:
        working = d.step(3).series(m.gpu)
        m.gpu.idle()
        m.advance(7)
        assert not timed_events(m)
        d.step(3)
        m.activity.clear()
        idle = d.step(3).series(m.gpu)
        assert not m.activity.find("perf_open", "i915*") and not m.drm.open_files(m.gpu)
    assert set(working) - set(idle) == set()
    assert set(idle.under("percent/busy").values()) == {0}
    assert idle["percent/idle-graphics"] == approx(100)


@pytest.mark.parametrize("version", ["6.1", "6.12", "7.2"])
@pytest.mark.parametrize("model", ["n100", "a770", "meteor-lake"])
def test_no_event_needs_the_kernels_timer_unless_waits_are_asked_for(
    machine, model, version
):
    m = make(machine, model, version)
    with Collectd(m) as d:
        d.step(2)
        assert m.perf.events(m.gpu.pmu) and not timed_events(m)
        m.gpu.load(copy=1)
        d.step(2)
        assert m.perf.events(m.gpu.pmu) and not timed_events(m)
        m.gpu.idle()
        d.step(3)
    with Collectd(m, "ReportByEngine true") as d:
        d.step(2)
        assert not timed_events(m)
        m.gpu.load(copy=1)
        assert "percent/wait-bcs0" in d.step(2).series(m.gpu)
        assert timed_events(m) == {"wait", "sema"}


def test_nothing_is_held_on_a_wedged_gpu(machine):
    m = make(machine, "a770", "6.12")
    m.gpu.load(copy=0.5)
    with Collectd(m, 'MetricGroup "ComputeBasic"') as d:
        m.level_zero.wait_for_streams()
        d.step(2)
        m.health.wedge(m.gpu)
        d.step(3)
        assert m.descriptors.names() == [] and not m.level_zero[0].tiles[0].stream


@pytest.mark.parametrize("version", ["6.12", "7.2"])
def test_xe_shows_a_load_that_is_too_small_for_residency(machine, version):
    m = make(machine, {"model": "b580", "power_control": "on"}, version)
    m.processes.spawn("clock").open(m.gpu).load(copy=0.003)
    with Collectd(m) as d:
        got = d.step(4).series(m.gpu)
    assert (got[MEAN], got[TOTAL]) == approx((0.3, 0.12), rel=0.01)


@pytest.mark.parametrize("version", ["6.12", "7.2"])
def test_a_gt_that_is_never_in_c6_is_no_proof_of_work(machine, version):
    m = make(machine, "b580", version)
    gt = m.gpu.gts[0]

    def leak_on_resume():
        gt.forcewake = int(not m.gpu.pm.suspended)

    m.gpu.pm.on_change.append(leak_on_resume)
    client = m.processes.spawn("ffmpeg").open(m.gpu).load(copy=0.4)
    with Collectd(m, interval=1) as d:
        d.step(3)
        client.idle()
        assert [r.series(m.gpu).get(MEAN) for r in d.steps(12)][-4:] == [0] * 4
        assert m.gpu.pm.suspended


def test_a_gt_that_another_monitor_holds_awake_keeps_its_load(machine):
    m = make(machine, "b580", "7.2")
    m.processes.spawn("ffmpeg").open(m.gpu).load(copy=0.3)
    with Collectd(m, interval=2) as d:
        d.step(10)
        m.gpu.gts[0].forcewake += 1
        loads = [reading.series(m.gpu).get(MEAN) for reading in d.steps(30)]
        assert [load for load in loads if load] == approx([30] * 29), loads
        assert m.gpu.gts[0].forcewake == 1


@pytest.mark.parametrize("version", ["6.12", "7.2"])
def test_a_card_that_others_only_poll_is_seldom_woken(machine, version):
    m = make(machine, "b580", version)
    m.processes.spawn("desktop").open(m.gpu)
    with Collectd(m) as d:
        for _ in range(60):
            for _ in range(2):
                m.advance(3)
                m.gpu.pm.wake("another monitor", counted=False)
            d.step()
    assert len(m.gpu.pm.wakeups) <= 4


def test_a_clock_that_shows_in_c6_does_not_open_the_events(machine):
    m = machine(gpus=[{"model": "b580", "power_control": "on"}])
    m.tree.file(f"{m.gpu.pci_path}/tile0/gt0/freq0/act_freq", 400)
    with Collectd(m) as d:
        d.step(4)
        m.activity.clear()
        assert [r.series(m.gpu)[MEAN] for r in d.steps(6)] == [0] * 6
        assert not m.activity.find("perf_open", "xe*")


@pytest.mark.parametrize("version, interval", [("6.1", 10), ("6.12", 1)])
def test_a_start_between_two_bursts_has_its_first_load(machine, version, interval):
    m = machine(gpus=["n100"], kernel={"version": version})
    m.gpu.load_in_bursts("render", 0.4, 0.25, count=80)
    m.advance(2.15)
    with Collectd(m, interval=interval) as d:
        assert d.step().series(m.gpu)["percent/busy-render"] == approx(40, abs=3)
