"""Kernel calls that never return, and how collectd ends in spite of them."""

import os
import pwd
import signal

import pytest
import stage
from pytest import approx

from harness import Collectd, Daemon, plugin_config

USER = "nobody" if os.getuid() == 0 else pwd.getpwuid(os.getuid()).pw_name
EXEC = f'LoadPlugin exec\n<Plugin exec>\nExec "{USER}" "/bin/true"\n</Plugin>\n'
NEIGHBOUR = f"<LoadPlugin uptime>\nInterval {stage.INTERVAL}\n</LoadPlugin>\n"
NO_SAMPLER = 'ClientsBy "process"'
READ = "zetMetricStreamerReadData"


def fdinfo_of(m, gpu):
    client = next(client for client in m.processes.clients if client.gpu is gpu)
    process, fd = client.holders[0]
    return "read", f"{process.path}/fdinfo/{fd}"


CALLS = {
    "sysfs": lambda m, gpu: ("read", f"{gpu.pci_path}/*/act_freq"),
    "fdinfo": fdinfo_of,
    "perf": lambda m, gpu: ("perf_read", f"*{gpu.address.replace(':', '_')}"),
    "ioctl": lambda m, gpu: ("ioctl", f"{gpu.address}/*"),
}


def staged(machine, count, **options):
    m = machine(gpus=["b580"] * count, **options)
    stage.set_stage(m)
    return m


def works(reading, gpu):
    wanted = (reading.series(gpu), reading.series(gpu, process="train"))
    return all(got.get("percent/busy-compute") == approx(50) for got in wanted)


def run_into(d, gates):
    """Steps until every gate holds a thread. From then on no wait may run out."""
    d.machine.clock.patience = 0.2
    d.step_until(lambda reading: all(gate.waiting for gate in gates), most=500)
    d.machine.clock.patience = 20


def samplers(m):
    m.server.reap()
    return [session for session in m.level_zero.sessions if session.alive]


@pytest.mark.parametrize(
    "call, stuck_count",
    [*((call, 1) for call in CALLS), ("sysfs", 8), ("fdinfo", 8)],
)
def test_a_blocked_call_costs_only_its_own_gpu(machine, call, stuck_count):
    m = staged(machine, stuck_count + 1)
    healthy, *stuck = m.gpus
    with Collectd(m, NO_SAMPLER, stage.INTERVAL, extra=NEIGHBOUR) as d:
        d.step()
        threads = stage.thread_count(d.pid)
        gates = [m.activity.block(*CALLS[call](m, gpu)) for gpu in stuck]
        run_into(d, gates)
        d.step_until(lambda reading: works(reading, healthy))
        m.unbind(stuck[0])
        m.bind(stuck[0])
        for reading in d.steps(3):
            assert works(reading, healthy) and "uptime/uptime" in reading
            for gpu in stuck:
                assert list(reading.series(gpu).under("gauge/up-").values()) == [0]
                assert not reading.series(gpu).under("percent/")
        assert [gate.waiting for gate in gates] == [1] * stuck_count
        assert stage.thread_count(d.pid) == threads
        assert all(d.logged(gpu.address, "has not returned") for gpu in stuck)

        for gate in gates:
            gate.open()
        m.processes.spawn("train").open(stuck[0]).load(compute=0.5)
        d.step_until(lambda reading: all(works(reading, gpu) for gpu in stuck))
        assert all(d.logged(gpu.address, "reading: working again") for gpu in stuck)


def test_a_blocked_search_of_proc_costs_only_the_clients(machine):
    m = staged(machine, 2)
    with Collectd(m, NO_SAMPLER, stage.INTERVAL) as d:
        gate = m.activity.block("read", "/proc/2/stat")
        run_into(d, [gate])
        m.clock.patience = 0.2
        d.step(2)
        d.step_until(lambda got: any("power/card" in got.series(g) for g in m.gpus))
        assert gate.waiting == 1
        gate.open()
        m.clock.patience = 20
        d.step_until(lambda reading: all(works(reading, gpu) for gpu in m.gpus))


def test_a_blocked_listing_of_gpus_costs_only_news_of_them(machine):
    m = staged(machine, 1)
    with Collectd(m, NO_SAMPLER, stage.INTERVAL) as d:
        threads = stage.thread_count(d.pid)
        gate = m.activity.block("open", "/sys/bus/pci/drivers/xe")
        run_into(d, [gate])
        d.step_until(lambda reading: works(reading, m.gpu))
        assert all(works(reading, m.gpu) for reading in d.steps(5))
        assert gate.waiting == 1 and stage.thread_count(d.pid) == threads
        assert len(d.logged("discovery", "timed out")) == 1 and not d.notifications
        gate.open()
        m.unbind(m.gpu)
        d.step_until(lambda reading: d.logged("is gone"), most=5000)


@pytest.mark.parametrize("stuck_count", [1, 8])
def test_gpus_that_block_from_the_start_do_not_hide_the_others(machine, stuck_count):
    m = staged(machine, stuck_count + 1)
    *stuck, healthy = m.gpus
    gates = [m.activity.block("read", f"{gpu.pci_path}/vendor") for gpu in stuck]
    m.clock.patience = 0.2
    with Collectd(m, NO_SAMPLER, stage.INTERVAL) as d:
        run_into(d, gates)
        d.step_until(lambda reading: works(reading, healthy))
        assert all(works(reading, healthy) for reading in d.steps(5))
        assert [gate.waiting for gate in gates] == [1] * stuck_count
        assert any(d.logged("discovery", gpu.address, "timed out") for gpu in stuck)
        for gate in gates:
            gate.open()
        d.step_until(lambda got: all(works(got, gpu) for gpu in m.gpus), most=500)


@pytest.fixture(params=["foreground", "daemon", "foreground+exec", "daemon+exec"])
def way(request):
    """More configuration, and whether to daemonise. exec reaps every child."""
    return EXEC if "exec" in request.param else "", "daemon" in request.param


@pytest.mark.parametrize("action", ["abort", "hang"])
def test_samplers_are_replaced_and_reaped(machine, way, action):
    m = staged(machine, 1)
    extra, daemonise = way
    with Collectd(m, stage.CONFIG, 30, extra=extra, daemonise=daemonise) as d:
        (first,) = samplers(m)
        fault = m.level_zero.fail(READ, action)
        m.clock.patience = 0.2
        d.step_until(lambda reading: len(samplers(m)) <= 1 < fault.hits, most=500)
        fault.clear()
        m.clock.patience = 20
        d.step_until(lambda got: "percent/eu-active" in got.series(m.gpu), most=500)
        assert len(samplers(m)) == 1 and first.pid not in stage.children(d.pid)
        fault = m.level_zero.fail(READ, "spin" if action == "abort" else "hang")
        m.level_zero.advance(0.5)
        assert fault.hits
        d.stop(signal.SIGKILL)
        m.wait_for(lambda: not samplers(m))
        assert m.level_zero[0].tiles[0].stream is None


def seconds_waited_by_collectd(m):
    """The waits in the product that ran out, but for those of its own threads."""
    waits = (what.partition("@")[0].split("/") for what in m.activity.find("timeout"))
    spans = [max(int(ns), 0) for thread, ns in waits if not thread.startswith("intel")]
    # How long it is depends on how much of the deadline earlier waits had used.
    assert spans, "no wait ran out, so nothing was stuck"
    return sum(spans) / 1e9


def test_collectd_ends_within_two_seconds_whatever_hangs(machine, way, record_property):
    """In real time. The waits are added up, as the host may be slow between them."""
    m = staged(machine, 4, real_time=True)
    m.ration()
    extra, daemonise = way
    blocked, hung, _, unseen = m.gpus
    gate = m.activity.block(*CALLS["sysfs"](m, blocked))
    m.activity.block("read", f"{unseen.pci_path}/vendor")
    m.level_zero.fail("zetMetricStreamerOpen", "hang", gpu=hung)
    m.level_zero.fail("zetMetricStreamerClose", "spin")
    text = plugin_config(stage.CONFIG, 4) + extra
    env = {"IGPU_SIM_UNKILLABLE": "1"}
    with Daemon(m, text, daemonise=daemonise, env=env) as d:
        m.wait_for(lambda: gate.waiting, 60)
        m.activity.clear()
    assert seconds_waited_by_collectd(m) < 1.9
    record_property("exit_seconds", d.exit_seconds)
    m.wait_for(lambda: not samplers(m))
