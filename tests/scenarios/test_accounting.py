"""Seconds held, GPU-seconds used and joules, by owner."""

import errno

import pytest
from harness import Collectd
from pytest import approx

BY_PROCESS = 'ClientsBy "process"\nAccounting true\n'
HELD, USED, JOULES = "duration/held", "duration/used", "energy/attributed"
REST_J, REST_S = "energy/unattributed", "duration/unattributed"
WATTS = 100
TAIL = 30


def powered(machine, model, version="7.2"):
    """Returns the machine, and the series of its whole energy."""
    m = machine(gpus=[model], kernel={"version": version})
    if not m.gpu.discrete:
        m.rapl.watts["gpu"] = WATTS
        return m, "energy/gpu"
    domains = m.hwmon[m.gpu].energy
    domains["card" if "card" in domains else ""].watts = WATTS
    return m, "energy/card" if "card" in domains else "energy/package"


def start(m, name, cgroup="/", **load):
    return m.processes.spawn(name, cgroup=cgroup).open(m.gpu).load(**load)


def rise(d, m, steps, **owners):
    """What the totals of the device, or of one owner, rise by."""
    before, after = d.last.series(m.gpu, **owners), d.step(steps).series(
        m.gpu, **owners
    )
    return {name: after[name] - before[name] for name in after if name in before}


@pytest.mark.parametrize("model", ["n100", "a770", "b580", "max-1550"])
def test_an_hour_at_three_quarters_is_the_same_on_every_chip(machine, model):
    m, _ = powered(machine, model)
    m.timers.are_punctual = False
    start(m, "job", copy=0.75, **{"compute" if m.gpu.discrete else "video": 0.5})
    with Collectd(m, BY_PROCESS, interval=120) as d:
        d.step(3)
        job = rise(d, m, 30, process="job")
    assert [job[HELD], job[USED], job[JOULES]] == approx(
        [3600, 2700, 3600 * WATTS], rel=1e-4
    )


@pytest.mark.parametrize("model", ["a770", "b580"])
def test_a_shared_card_is_split_by_use(machine, model):
    m, _ = powered(machine, model)
    start(m, "big", compute=0.5)
    start(m, "small", video=0.2)
    start(m, "holder")
    m.gpu.load(copy=0.3)  # as of clients that live between two reads
    with Collectd(m, BY_PROCESS) as d:
        before, after = d.step(3), d.step(10)

    def risen(series, **owner):
        return (
            after.series(m.gpu, **owner)[series] - before.series(m.gpu, **owner)[series]
        )

    for name, used in {"big": 50, "small": 20, "holder": 0}.items():
        found = [risen(series, process=name) for series in (HELD, USED, JOULES)]
        assert found == approx([100, used, used * WATTS], rel=1e-3)
    assert [risen(REST_S), risen(REST_J)] == approx([30, 30 * WATTS], rel=1e-3)


@pytest.mark.parametrize("share, part", [(0, 0), (0.01, 0.2), (0.05, 1), (0.3, 1)])
def test_idle_time_is_nobodys(machine, share, part):
    m, _ = powered(machine, "a770")
    start(m, "desktop", render=share)
    with Collectd(m, BY_PROCESS) as d:
        d.step(3)
        assert rise(d, m, 4)[REST_J] == approx(40 * WATTS * (1 - part), abs=1)


def test_an_owner_of_several_clients_holds_the_gpu_once(machine):
    m, _ = powered(machine, "a770")
    start(m, "a", m.owners.pod("ml", "a"), render=0.5)
    start(m, "b", m.owners.pod("ml", "b"), video=0.25)
    with Collectd(m, 'ClientsBy "namespace"\nAccounting true') as d:
        d.step(2)
        ml = rise(d, m, 2, namespace="ml")
    assert [ml[HELD], ml[USED], ml[JOULES]] == approx([20, 10, 20 * WATTS], rel=1e-3)


def test_every_total_starts_at_zero_and_outlasts_its_owner(machine):
    m, _ = powered(machine, "a770")
    with Collectd(m, BY_PROCESS) as d:
        d.step(2)
        m.advance(4)
        client = start(m, "task", compute=1)
        first = d.step().series(m.gpu, process="task")
        client.holders[0][0].exit()
        later = [r.series(m.gpu, process="task") for r in d.steps(TAIL + 2)]
    totals = {k: v for k, v in first.items() if k.startswith(("duration", "energy"))}
    assert set(totals.values()) == {0} and {HELD, USED, JOULES} < set(totals)
    assert later[0]["percent/busy-compute"] == 0 and not later[-1]
    for series in later[1:-1]:
        assert set(series) == set(totals)
        assert [series[HELD], series[USED], series[JOULES]] == approx(
            [6, 6, 6 * WATTS], rel=1e-3
        )


def test_a_job_that_shows_only_at_its_end_gets_its_energy(machine):
    m, _ = powered(machine, "a770")
    client = start(m, "job")
    with Collectd(m, BY_PROCESS) as d:
        before = d.step(3).series(m.gpu)
        client.start_long_job("compute")
        d.step(TAIL + 9)
        m.advance(10)
        client.idle()
        job = d.step().series(m.gpu, process="job")
        assert [job[USED], job[JOULES]] == approx([400, 400 * WATTS], rel=0.01)
        assert d.last.series(m.gpu)[REST_S] == approx(before[REST_S], abs=1)


def test_energy_that_comes_late_goes_to_those_who_used_it(machine):
    m, _ = powered(machine, "b580")
    early, late = start(m, "early", compute=1), start(m, "late")
    with Collectd(m, BY_PROCESS) as d:
        d.step(3)
        m.activity.fail("read", "*/energy1_input", errno.EIO, times=3)
        d.step(3)
        early.idle(), late.load(compute=1)
        assert d.step().series(m.gpu, process="late")[JOULES] == approx(
            10 * WATTS, rel=1e-3
        )


@pytest.mark.parametrize("model", ["a770", "b580"])
def test_joules_from_before_a_sleep_do_not_go_to_the_next_owner(machine, model):
    m, _ = powered(machine, model)
    m.timers.are_punctual = False
    m.gpu.pm.control = "auto"
    first = start(m, "first", compute=1)
    with Collectd(m, BY_PROCESS, interval=60) as d:
        d.step(3)
        m.advance(30)
        first.idle()
        paid = {"first": d.step().series(m.gpu, process="first")[JOULES]}
        first.holders[0][0].exit()
        assert not d.step(TAIL + 2).parts(m.gpu, "process")
        start(m, "next", compute=1)
        d.step(3)
    for name in d.last.parts(m.gpu, "process"):  # late joules bring a series back
        paid[name] = d.last.series(m.gpu, process=name)[JOULES]
    assert paid["next"] == approx(180 * WATTS, rel=0.05)
    assert 210 * WATTS <= round(paid["first"]) <= 240 * WATTS  # its last interval too


def test_idle_time_whose_energy_comes_late_is_mostly_nobodys(machine):
    m, _ = powered(machine, "a770")
    client = start(m, "job", compute=0.5)
    with Collectd(m, BY_PROCESS) as d:
        d.step(3)
        client.idle()
        d.step()
        m.activity.fail("read", "*/energy1_input", errno.EIO, times=20)
        before = d.step(20).series(m.gpu)
        client.load(compute=0.1)
        assert d.step().series(m.gpu)[REST_J] - before[REST_J] > 0.9 * 200 * WATTS


def test_what_is_not_measured_is_not_sent(machine):
    m = machine(gpus=[{"model": "a770", "hwmon": False}])
    m.kernel.run_as(0, "sys_ptrace", "dac_read_search")
    start(m, "job", render=0.5)
    with Collectd(m, BY_PROCESS) as d:
        job = d.step(3).series(m.gpu, process="job")
        assert job[USED] == approx(15) and JOULES not in job
        assert REST_J not in d.last.series(m.gpu)
        assert d.last.series(m.gpu)[REST_S] == approx(0, abs=1e-6)


def test_the_key_alone_says_what_it_lacks(machine):
    with Collectd(machine("a770"), "Accounting true") as d:
        assert d.logged("Accounting", "without ClientsBy")


def upset(m, chance, running):
    trouble = chance.randrange(16)
    if trouble == 0:
        m.activity.fail("read", "*/energy1_input", errno.EIO, times=2)
    elif trouble == 1:
        m.activity.fail("read", "/proc/*/fdinfo/*", errno.EIO, times=1)
    elif trouble == 2:
        m.suspend(50)
    elif trouble == 3:
        m.unbind(m.gpu)
        m.bind(m.gpu)
    if trouble in (3, 4, 5):
        while running:
            running.pop().exit()
    return trouble in (4, 5)  # and then the card may sleep


@pytest.mark.parametrize("model", ["n100", "a770", "b580"])
def test_owners_and_the_rest_add_up_to_the_device(machine, chance, model):
    m, whole = powered(machine, model)
    m.timers.are_punctual = False
    m.gpu.pm.control = "auto"
    config = 'ClientsBy "process" "container"\nReadableNames true\nAccounting true\n'
    latest, running = {}, []

    def step():
        for name, value in d.step().items():
            if "/energy-" in name or "/duration-" in name:
                is_owners = not name.startswith("intel_gpu-")
                assert (
                    value >= latest[name]
                    if name in latest
                    else not (is_owners and value)
                ), name
                latest[name] = value

    def joules(kind):
        wanted = (f"intel_gpu_{kind}-", "/energy-attributed")
        return [
            v
            for k, v in latest.items()
            if k.startswith(wanted[0]) and k.endswith(wanted[1])
        ]

    with Collectd(m, config + "MaxClients 3\nMaxClientNamesPerDay 12") as d:
        for number in range(50):
            for _ in range(3 * upset(m, chance, running)):
                step()
            m.advance(chance.uniform(0, 9))
            for each in range(chance.randrange(3)):
                cgroup = m.owners.pod(
                    "ns", f"p{number}-{each}", link=chance.random() < 0.7
                )
                running.append(
                    m.processes.spawn(f"p{chance.randrange(16)}", cgroup=cgroup)
                )
                load = {chance.choice(["render", "video"]): chance.uniform(0, 0.1)}
                running[-1].open(m.gpu).load(**load)
            while running and (len(running) > 8 or chance.random() < 0.4):
                running.pop(chance.randrange(len(running))).exit()
            step()
        while running:
            running.pop().exit()
        for _ in range(TAIL):
            step()
    device = {
        k.partition("/")[2].replace("-", "/", 1): v
        for k, v in latest.items()
        if k.startswith("intel_gpu-")
    }
    assert 0 < device[REST_J] < device[whole]
    for kind in ("process", "container"):
        assert len(joules(kind)) > 4 and any(
            f"{kind}-{m.gpu.instance}-other/" in k for k in latest
        )
        assert sum(joules(kind)) + device[REST_J] == approx(device[whole], rel=1e-9)


@pytest.mark.parametrize("state", ["D3hot", "D3cold"])
def test_work_between_two_reads_is_charged_once_however_deep_the_sleep(machine, state):
    m, _ = powered(machine, "b580")
    m.tree.file(f"{m.gpu.pci_path}/power_state", state)
    client = start(m, "job")
    with Collectd(m, BY_PROCESS) as d:
        d.step(4)
        m.clock.after(1, lambda: client.load(compute=1))
        m.clock.after(4, client.idle)
        job = d.step().series(m.gpu, process="job")
        assert (job[USED], job["percent/busy-compute"]) == approx((3, 30))
        assert ("memory/resident-vram" in job) == (state == "D3hot")
        client.load(compute=1)
        assert d.step().series(m.gpu, process="job")[USED] == approx(13)
        assert d.last.series(m.gpu)[REST_S] == approx(0, abs=0.01)
