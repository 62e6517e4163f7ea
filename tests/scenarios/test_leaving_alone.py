"""What the plugin must not disturb on machines as they really are."""

import pytest
from harness import Collectd
from pytest import approx

GIB = 2**30
RENDER, VRAM = "percent/busy-render", "memory/used-vram"


@pytest.mark.parametrize("config", ["", 'ClientsBy "process"'])
@pytest.mark.parametrize(
    "model, version",
    [("b580", "6.12"), ("b580", "7.2"), ("lunar-lake", "7.2"), ("a770", "6.12")],
)
def test_the_kernels_polls_of_connectors_are_no_work_and_no_cause_to_read(
    machine, model, version, config
):
    gpu = {"model": model, "power_control": "auto"}
    m = machine(gpus=[gpu], kernel={"version": version})
    m.drm.poll_connectors(m.gpu)
    client = m.processes.spawn("pod").open(m.gpu).load(render=0.8)
    with Collectd(m, config) as d:
        d.step(2)
        client.idle()
        d.step(12)
        m.activity.trace()
        m.activity.clear()
        readings = [reading.series(m.gpu) for reading in d.steps(40)]
        assert [got.get(RENDER) for got in readings] == [0] * 40
        assert all((VRAM in got) == m.gpu.discrete for got in readings)
        assert not m.activity.find("ioctl") and not m.gpu.pm.wakeups
        assert not m.activity.find("read", "*/throttle*")
        assert any(0 < got["percent/suspended"] < 100 for got in readings)


@pytest.mark.parametrize("model", ["n100", "a770", "b580"])
def test_a_blanked_console_is_not_lit_again_and_again(machine, model):
    m = machine(gpus=[{"model": model, "power_control": "on"}])
    m.drm.add_console(m.gpu)
    with Collectd(m) as d:
        d.step(20)
        assert m.drm.console_restores[m.gpu] == 1
        assert (VRAM in d.last.series(m.gpu)) == m.gpu.discrete
        process = m.processes.spawn("pod")
        process.open(m.gpu).load(render=0.8)
        assert d.step(2).series(m.gpu)["gauge/fault-wedged"] == 0
        process.exit()
        d.step(3)
        restores = m.drm.console_restores[m.gpu]
        d.step(20)
        assert m.drm.console_restores[m.gpu] == restores


@pytest.mark.parametrize("model", ["b580", "lunar-lake"])
def test_a_gt_with_little_work_stays_in_c6(machine, model):
    m = machine(gpus=[model])
    m.processes.spawn("compositor").open(m.gpu).load(render=0.01)
    with Collectd(m) as d:
        d.step(2)
        before_ns = [gt.idle_ns for gt in m.gpu.gts]
        loads = [reading.series(m.gpu)[RENDER] for reading in d.steps(10)]
    idle = [(gt.idle_ns - ns) / 1e9 for gt, ns in zip(m.gpu.gts, before_ns)]
    assert idle == approx([99, 100], abs=0.01) and loads == approx([1] * 10, abs=0.01)


def test_events_close_for_a_gt_whose_work_has_become_little(machine):
    m = machine("b580")
    client = m.processes.spawn("game").open(m.gpu).load(render=0.9)
    with Collectd(m) as d:
        assert d.step(2) and [gt.forcewake > 0 for gt in m.gpu.gts] == [True, False]
        client.load(render=0.05)
        assert [r.series(m.gpu)[RENDER] for r in d.steps(2)] == approx([5, 5], abs=0.01)
        assert not any(gt.forcewake for gt in m.gpu.gts)


@pytest.mark.parametrize("lacks_pmu", [False, True])
def test_an_idle_max_of_two_tiles_stays_in_rc6(machine, lacks_pmu):
    gpu = {"model": "max-1550", "power_control": "on"}
    m = machine(gpus=[gpu], kernel={"seccomp": lacks_pmu})
    with Collectd(m) as d:
        d.step(3)
        before_ns = [gt.idle_ns for gt in m.gpu.gts]
        assert d.step(10).series(m.gpu)["percent/busy-compute"] == 0
    assert [gt.idle_ns - ns for gt, ns in zip(m.gpu.gts, before_ns)] == [10**11] * 2


def test_sleeping_gpus_share_one_wake_up_and_one_read_each_a_second(machine):
    m = machine(gpus=["b580"] * 4)
    with Collectd(m, 'ClientsBy "process"') as d:
        d.step(3)
        before = m.timers.expirations
        m.activity.trace()
        m.activity.clear()
        m.advance(9.5)
        assert m.timers.expirations - before == 9
        assert len(m.activity.find("read")) == 4 * 9
        assert not any(gpu.pm.wakeups for gpu in m.gpus)


def test_long_steady_work_on_i915_is_looked_at_seldom(machine):
    m = machine(gpus=["a770"])
    m.gpu.load(render=1)
    with Collectd(m) as d:
        d.step(18)
        before = m.timers.expirations
        assert d.step(3).series(m.gpu)[RENDER] == approx(100)
        assert m.timers.expirations - before == 3 * 2


def test_work_that_ends_between_two_reads_is_charged_without_a_wake(machine):
    m = machine("b580")
    client = m.processes.spawn("pod").open(m.gpu, vram=GIB)
    with Collectd(m, 'ClientsBy "process"') as d:
        client.load(render=1)
        d.step(2)
        m.clock.after(3, client.idle)
        pod = d.step().series(m.gpu, process="pod")
        assert m.gpu.pm.suspended and not m.gpu.pm.wakeups
    assert (pod[RENDER], pod["duration/busy_total-render"]) == approx((30, 23))
    assert pod["memory/resident-vram"] == GIB and VRAM in d.last.series(m.gpu)


def test_a_foreign_wake_does_not_light_the_console(machine):
    m = machine("b580")
    m.drm.add_console(m.gpu)
    process = m.processes.spawn("pod")
    process.open(m.gpu).load(render=0.8)
    with Collectd(m) as d:
        d.step(2)
        process.exit()
        m.vram[m.gpu][0].used = GIB
        assert d.step(3).series(m.gpu)[VRAM] == GIB
        restores = m.drm.console_restores[m.gpu]
        for _ in range(4):
            m.advance(3.5)
            m.gpu.pm.wake("lspci", counted=False)
            d.step()
        assert m.drm.console_restores[m.gpu] == restores


def test_vram_is_not_repeated_beside_a_console_if_clients_may_be_hidden(machine):
    m = machine(gpus=[{"model": "b580", "power_control": "on"}])
    m.drm.add_console(m.gpu)
    m.processes.hide_all("namespace")
    with Collectd(m) as d:
        assert VRAM not in d.step(4).series(m.gpu)


def test_memory_is_not_read_in_every_pause_of_the_work(machine):
    m = machine("b580")
    m.processes.spawn("pod").open(m.gpu).load_in_bursts("render", 0.4, 2)
    with Collectd(m) as d:
        d.step(2)
        m.activity.trace()
        m.activity.clear()
        d.step()
        assert len(m.activity.find("open", "/dev/dri/renderD*")) == 1


@pytest.mark.parametrize("cause", ["held awake", "hidden clients", "stream"])
def test_clients_that_can_tell_nothing_new_are_read_once_an_interval(machine, cause):
    m = machine(gpus=["b580" if cause == "stream" else "a770"])
    client = m.processes.spawn("pod").open(m.gpu)
    m.gpu.gts[0].forcewake += cause == "held awake"
    client.load(render=0.2 * (cause != "held awake"), video=0.2 * (cause == "stream"))
    if cause == "hidden clients":
        m.kernel.seccomp = True
        m.processes.hide_all("namespace")
    with Collectd(m, 'MetricGroup "ComputeBasic"' * (cause == "stream")) as d:
        d.step(3)
        before = client.reads
        d.step(2)
        assert client.reads - before <= 2


def test_a_slow_probe_of_connectors_is_no_cause_to_read_either(machine):
    m = machine("b580")
    m.drm.poll_connectors(m.gpu, probe_s=0.45)
    with Collectd(m) as d:
        d.step(12)
        m.activity.clear()
        assert [reading.series(m.gpu).get(RENDER) for reading in d.steps(30)] == [
            0
        ] * 30
        assert not m.activity.find("ioctl")


def test_a_wake_between_two_looks_is_no_cause_to_wake_the_gpu(machine):
    m = machine("b580")
    m.gpu.pm.delay = 0.3
    with Collectd(m) as d:
        d.step(2)
        m.clock.after(4.2, lambda: m.gpu.pm.wake("lspci", counted=False))
        assert d.step().series(m.gpu)[RENDER] == 0 and not m.gpu.pm.wakeups


def test_gpus_that_fall_asleep_in_turn_share_their_looks(machine):
    m = machine(gpus=["b580"] * 2)
    with Collectd(m) as d:
        d.step()
        m.clock.after(1.3, lambda: m.gpus[0].pm.wake("lspci", counted=False))
        m.advance(5.95)
        before = m.timers.expirations
        m.advance(0.1)
        assert m.timers.expirations == before + 1


def test_vram_is_read_beside_a_console_while_an_idle_client_is_there(machine):
    m = machine(gpus=[{"model": "b580", "power_control": "on"}])
    m.drm.add_console(m.gpu)
    with Collectd(m) as d:
        d.step(4)
        m.processes.spawn("pod").open(m.gpu)
        m.vram[m.gpu][0].used = 3 * GIB
        assert d.step().series(m.gpu)[VRAM] == 3 * GIB
