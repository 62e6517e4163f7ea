"""The device's load where the PMU gives none, or none that can be believed."""

import pytest
from harness import Collectd
from pytest import approx

BY_PROCESS = 'ClientsBy "process"'
RENDER, TOTAL = "percent/busy-render", "duration/busy_total-render"
NO_PMU = {"seccomp": True}


def client_of(m, name="game"):
    return m.processes.spawn(name).open(m.gpu)


def loads(d, count):
    return [r.series(d.machine.gpu).get(RENDER) for r in d.steps(count)]


@pytest.mark.parametrize("interval", [1, 7])
@pytest.mark.parametrize("model", ["a770", "b580"])
def test_a_pmu_that_stops_under_load_never_gives_zero(machine, model, interval):
    m = machine(model)
    client_of(m).load(render=0.7)
    with Collectd(m, interval=interval) as d:
        d.step(2)
        m.gpu.resetting = True
        found = loads(d, 6)
        assert all(load in (None, approx(70)) for load in found)
        assert found[3:] == approx([70] * 3)
        assert len(d.logged("stands still")) == 1


def test_a_still_pmu_is_noticed_at_once_on_a_gpu_that_never_rests(machine):
    m = machine("a770")
    client = client_of(m)
    m.gpu.gts[0].forcewake += 1
    with Collectd(m) as d:
        assert loads(d, 40)[-39:] == [0] * 39
        m.gpu.resetting = True
        client.load(render=0.3)
        assert loads(d, 1) == [approx(30)]


def test_work_that_begins_during_a_read_is_no_fault_of_the_pmu(machine):
    m = machine("a770")
    client = client_of(m)
    with Collectd(m, BY_PROCESS, interval=1) as d:
        client.busy_ns["render"] += 50 * 10**6
        d.step()
        client.load(render=0.3)
        assert loads(d, 2) == approx([30, 30])
        assert not d.logged("engine load")


def test_the_hosts_clients_are_not_the_load_of_a_gpu_with_guests(machine):
    m = machine(gpus=[{"model": "b580", "total_vfs": 7}], kernel=NO_PMU)
    client_of(m).load(render=0.1)
    with Collectd(m, BY_PROCESS) as d:
        assert loads(d, 2)[-1] == approx(10)
        m.enable_vfs(m.gpu, 2, "vfio-pci")
        m.gpu.load(render=0.4, function=2)
        assert loads(d, 2) == [None, None]
        assert d.last.series(m.gpu, process="game")[RENDER] == approx(10)
        assert len(d.logged("SR-IOV guests")) == 1


@pytest.mark.parametrize("model", ["a770", "b580", "max-1550"])
def test_a_job_that_is_accounted_for_only_at_its_end(machine, model):
    m = machine(gpus=[model], kernel={"version": "6.12", **NO_PMU})
    client = client_of(m)
    engines = sum(engine.class_name == "copy" for engine in m.gpu.engines)
    busy, total = "percent/busy-copy", "duration/busy_total-copy"
    with Collectd(m, BY_PROCESS) as d:
        d.step()
        client.start_long_job("copy")
        assert [r.series(m.gpu).get(busy) for r in d.steps(3)] == [None] * 3
        client.idle()
        client.start_long_job("copy")
        reading = d.step()
        device, own = reading.series(m.gpu), reading.series(m.gpu, process="game")
        assert device[total] == own[total] == approx(30 * engines)
        # The class of the job that runs now is not known.
        assert busy not in device and own[busy] == approx(100)


def test_allotments_that_cannot_be_the_time_give_no_load(machine):
    m = machine(gpus=[{"model": "b580", "total_vfs": 7}])
    m.gpu.function_shares.update({0: 0.1, 1: 0.1, 2: 0})
    m.enable_vfs(m.gpu, 2)
    m.gpu.load(render=0.1, function=1)
    with Collectd(m) as d:
        assert loads(d, 3) == [None] * 3
