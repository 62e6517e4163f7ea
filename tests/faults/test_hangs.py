"""Kernel calls that never return, and how collectd ends in spite of them."""

import os
import pwd
import re
import signal
from pathlib import Path

import pytest
import stage
from pytest import approx

from harness import Collectd, Daemon, plugin_config
from harness.threads import workers_wait
from sim import paths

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
    "clocks": lambda m, gpu: ("read", f"{gpu.pci_path}/*/cur_freq"),
    "sensor": lambda m, gpu: ("read", f"{gpu.pci_path}/*/temp2_input"),
    "power": lambda m, gpu: ("read", f"{gpu.pci_path}/power/runtime_status"),
    "fdinfo": fdinfo_of,
    "perf": lambda m, gpu: ("perf_read", f"*{gpu.address.replace(':', '_')}"),
    "ioctl": lambda m, gpu: ("ioctl", f"{gpu.address}/*"),
}
# For each, the source that is named, and the series that are its own. The media GT
# has little work, so its load comes from the clients, or else the events hold it.
OWNERS = {
    "clocks": ("sysfs (clocks and throttling)", r"/frequency-|/gauge-throttle"),
    "sensor": ("hwmon (power and sensors)", r"/(power|energy|temp|fan|voltage)"),
    "power": ("sysfs (runtime suspend)", r"/percent-suspended"),
    "fdinfo": ("clients (use by client)", r"^intel_gpu_process|/percent-idle-media"),
    "perf": ("pmu (engine load)", r"^intel_gpu-.*-bus\w+-(render|copy|compute)"),
    "ioctl": ("memory (VRAM)", r"/memory-(used|free)|/gauge-fault-wedged"),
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


def of(gpu, reading):
    return {name for name in reading if gpu.instance in name}


def down(reading, gpu):
    return [
        name for name, up in reading.series(gpu).under("gauge/up-").items() if not up
    ]


@pytest.mark.parametrize(
    "call, stuck_count",
    [*((call, 1) for call in CALLS), ("clocks", 8), ("fdinfo", 8)],
)
def test_a_blocked_call_costs_only_its_own_source(machine, call, stuck_count):
    m = staged(machine, stuck_count + 1)
    healthy, *stuck = m.gpus
    source, own = OWNERS[call]
    with Collectd(m, NO_SAMPLER, stage.INTERVAL, extra=NEIGHBOUR) as d:
        whole = d.step(2)
        gates = [m.activity.block(*CALLS[call](m, gpu)) for gpu in stuck]
        run_into(d, gates)
        m.clock.patience = 2
        d.step_until(lambda _: all(d.logged(gpu.address, source) for gpu in stuck))
        m.clock.patience, m.timers.calls_left_behind = 20, stuck_count
        d.step(3)
        threads = stage.thread_count(d.pid)
        for reading in d.steps(3):
            assert works(reading, healthy) and "uptime/uptime" in reading
            for gpu in stuck:
                lost = of(gpu, whole) - of(gpu, reading)
                assert lost and lost == {n for n in of(gpu, whole) if re.search(own, n)}
                assert down(reading, gpu) == [source.split()[0]]
        m.unbind(stuck[0])
        m.bind(stuck[0])
        d.step(3)
        assert [gate.waiting for gate in gates] == [1] * stuck_count
        # The one more looks at the GPUs that sleep.
        assert stage.thread_count(d.pid) - threads in (0, 1)
        assert all(d.logged(gpu.address, source, "has not returned") for gpu in stuck)

        for gate in gates:
            gate.open()
        m.processes.spawn("train").open(stuck[0]).load(compute=0.5)
        d.step_until(
            lambda got: all(works(got, gpu) and not down(got, gpu) for gpu in stuck)
        )
        assert all(d.logged(gpu.address, "reading: working again") for gpu in stuck)


@pytest.mark.parametrize(
    "model, version, call",
    [("a770", "7.0", "power"), ("a770", "7.0", "perf"), ("b580", "6.12", "power")],
)
def test_a_busy_gpu_that_may_suspend_is_read_on_beside_a_blocked_call(
    machine, model, version, call
):
    m = machine(
        gpus=[{"model": model, "power_control": "auto"}], kernel={"version": version}
    )
    m.processes.spawn("train").open(m.gpu).load(compute=0.5)
    with Collectd(m) as d:
        before, start_ns = d.step(3).series(m.gpu), m.clock.now_ns
        gate = m.activity.block(*CALLS[call](m, m.gpu))
        m.clock.patience = 2
        d.step_until(lambda _: d.logged(OWNERS[call][0]))
        m.clock.patience, m.timers.calls_left_behind = 20, 1
        d.step(2)
        for got in (reading.series(m.gpu) for reading in d.steps(3)):
            assert got["power/package"] == approx(40) and "memory/used-vram" in got
            assert call == "perf" or got["percent/busy-compute"] == approx(50)
        joules = got["energy/package"] - before["energy/package"]
        assert joules == approx(40 * (m.clock.now_ns - start_ns) / 1e9)
        gate.open()


def test_looks_go_on_beside_one_that_is_blocked(machine):
    m = machine(gpus=["b580"], kernel={"version": "6.12"})
    m.processes.spawn("train").open(m.gpu).load(compute=0.2)
    with Collectd(m) as d:
        d.step(3)
        m.clock.patience = 0.5
        gate = m.activity.block("read", "*/act_freq")
        d.step(2)
        m.clock.patience, m.timers.calls_left_behind = 20, 1
        d.step()
        m.advance(1)
        process = m.processes.spawn("visitor")
        process.open(m.gpu).load(render=0.7)
        m.clock.after(7, process.exit)
        assert d.step().series(m.gpu)["percent/busy-render"] == approx(49, abs=1)
        assert gate.waiting == 1
        gate.open()


def test_owners_lose_nothing_to_a_read_that_never_gets_to_them(machine):
    m = machine(gpus=["a770"])
    m.processes.spawn("train").open(m.gpu).load(compute=0.5)
    with Collectd(m, NO_SAMPLER + "\nAccounting true") as d:
        d.step(3)
        m.advance(9.99)
        m.clock.patience = 2
        delay = m.activity.delay("read", "*/energy1_input", 1.1)
        gates = [m.activity.block(*CALLS["ioctl"](m, m.gpu))]
        gates.append(m.activity.block("read", "*/current_link_speed"))
        assert not d.step().series(m.gpu, process="train")
        delay.end()
        d.step()
        for gate in gates:
            gate.open()
        m.wait_for(lambda: workers_wait(d.pid))
        got, train = d.step(3).series(m.gpu), d.last.series(m.gpu, process="train")
    total = "duration/busy_total-compute"
    assert train[total] == approx(got[total]) and got[total] > 39
    assert train["duration/held"] == approx(80, abs=0.1)
    joules = train["energy/attributed"] + got["energy/unattributed"]
    assert joules == approx(got["energy/package"])


def test_a_reset_is_told_though_the_driver_always_answers_late(machine):
    m = machine(gpus=["n100"])
    m.gpu.load(render=0.5)
    with Collectd(m) as d:
        d.step(3)
        m.health.hang(m.gpu, full_reset=True)
        m.clock.patience = 1
        for _ in range(2):
            gate = m.activity.block(*CALLS["ioctl"](m, m.gpu))
            got = d.step().series(m.gpu)
            gate.open()
            m.wait_for(lambda: not gate.waiting and workers_wait(d.pid))
        assert got["count/errors-resets"] == 1
        assert ["in ffmpeg" in told.message for told in d.notifications] == [True]


def test_a_source_that_takes_most_of_the_interval_still_has_rates(machine):
    m = staged(machine, 1)
    with Collectd(m, "", 1) as d:
        d.step(2)
        watts = []
        for _ in range(6):
            delay = m.activity.delay("read", "*/temp2_input", 0.6)
            watts += d.step().series(m.gpu).under("power/card").values()
            m.wait_for(lambda: workers_wait(d.pid))
            delay.end()
        assert watts == approx([52] * 3)


def test_watch_has_its_counters_beside_a_source_that_never_opens(machine):
    m = staged(machine, 1)
    gate = m.activity.block("read", "*/max_link_speed")
    m.clock.patience = 1
    result = m.run([paths.COMMAND, "watch", "--once", "-g", "ComputeBasic"], timeout=20)
    assert "percent-eu-active" in result.stdout and "pcie-speed" not in result.stdout
    gate.open()


def test_a_gpu_on_which_every_call_blocks_still_says_that_it_is_wedged(machine):
    m = staged(machine, 1)
    with Collectd(m, NO_SAMPLER, stage.INTERVAL) as d:
        d.step(2)
        gates = [m.activity.block(*CALLS[n](m, m.gpu)) for n in CALLS if n != "power"]
        run_into(d, gates)
        m.clock.patience = 2
        m.uevents.send("change", m.gpu.card_path, "drm", WEDGED="rebind")
        d.step_until(lambda got: got.series(m.gpu).get("gauge/fault-wedged") == 1)
        assert [gate.waiting for gate in gates] == [1] * len(gates)


@pytest.mark.parametrize(
    "call, version, series, truth",
    [
        ("sensor", "7.0", "temperature/package", 52),
        ("sensor", "7.0", "power/card", 52),
        ("perf", "7.0", "percent/busy-compute", 50),
        ("fdinfo", "6.12", "percent/busy-compute", 50),
    ],
)
def test_a_source_that_is_always_late_is_delivered_with_its_own_time(
    machine, call, version, series, truth
):
    m = staged(machine, 1, kernel={"version": version})
    m.timers.are_punctual = False  # or a look between the reads would be late
    source, own = OWNERS[call]
    part = "intel_gpu_process-{}-train" if call == "fdinfo" else "intel_gpu-{}"
    name = f"{part.format(m.gpu.instance)}/{series.replace('/', '-')}"
    with Collectd(m, NO_SAMPLER, 60) as d:
        whole = d.step(2)
        m.clock.patience = 2
        readings, started = [], []
        for _ in range(3):
            gate = m.activity.block(*CALLS[call](m, m.gpu))
            readings.append(d.step())
            started.append(m.clock.wall_ns / 1e9)
            assert gate.waiting
            m.advance(1.05)
            gate.open()
            m.wait_for(lambda: not gate.waiting and workers_wait(d.pid))
        m.clock.patience = 20
        readings.append(d.step())
        for start, reading in zip(started, readings[1:]):
            assert reading.late[name] == approx(truth, rel=0.002)
            assert start - 0.001 <= reading.late_times[name] <= start + 1.051
            assert set(whole) == {*reading, *reading.late}
        assert set(readings[-1]) == set(whole) and not down(readings[-1], m.gpu)
        assert [source in line for line in d.logged("warning")] == [True]


def test_a_blocked_search_of_proc_costs_only_new_clients(machine):
    m = staged(machine, 2)
    with Collectd(m, NO_SAMPLER, stage.INTERVAL) as d:
        whole = d.step(2)
        m.timers.are_punctual = False  # or a look would wait for it in stepped time
        gate = m.activity.block("read", "/proc/2/stat")
        run_into(d, [gate])
        m.processes.spawn("late").open(m.gpu)
        m.clock.patience = 2
        d.step_until(lambda got: all(down(got, gpu) == ["clients"] for gpu in m.gpus))
        m.clock.patience = 20
        d.step(2)
        for reading in d.steps(3):
            assert {n for n in set(reading) ^ set(whole) if "media" not in n} <= {
                n for n in reading if n.endswith("busiest-video")
            }
            assert all(works(reading, gpu) for gpu in m.gpus)
        assert gate.waiting == 1 and len(d.logged("clients", "search of /proc")) == 2
        gate.open()
        d.step_until(lambda got: "late" in got.parts(m.gpu, "process"), most=5000)
        assert not down(d.step(), m.gpu)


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
    gate = m.activity.block(*CALLS["clocks"](m, blocked))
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


def test_looks_go_on_after_one_that_was_late(machine):
    m = staged(machine, 1, kernel={"version": "6.12"})
    with Collectd(m, NO_SAMPLER, 10) as d:
        d.step(2)
        m.advance(9.99)
        gate = m.activity.block(*CALLS["fdinfo"](m, m.gpu))
        m.clock.patience = 2
        d.step()
        m.clock.patience = 20
        gate.open()
        m.wait_for(lambda: not gate.waiting and workers_wait(d.pid))
        visitor = m.processes.spawn("visitor")
        visitor.open(m.gpu).load(render=0.4)
        m.clock.after(5, visitor.exit)
        assert d.step().series(m.gpu)["percent/busy-render"] == approx(20, abs=3)
