"""Load, power and sleep where each call takes a while, as on a real kernel."""

import errno
import math
import random

import pytest
from harness import Collectd
from pytest import approx

RENDER = "percent/busy-render"
MACHINES = {
    "i915": {"gpus": [{"model": "a770", "power_control": "auto"}]},
    "xe": {"gpus": ["b580"]},
    "xe without a PMU": {"gpus": ["b580"], "kernel": {"version": "6.12"}},
}


def slow_down(m, chance):
    """Each read takes up to 2 ms, and none fails."""
    m.activity.fail(
        "*read", "*", errno.EIO, when=lambda: m.clock.advance(chance.random() / 500)
    )


@pytest.mark.parametrize("interval", [0.5, 7, 60])
@pytest.mark.parametrize("name", MACHINES)
def test_bursts_of_work(machine, name, interval):
    m, chance = machine(**MACHINES[name]), random.Random(1)
    client = m.processes.spawn("game").open(m.gpu)
    slow_down(m, chance)
    with Collectd(m, 'ClientsBy "process"', interval) as d:
        d.step(2 + math.ceil(m.gpu.pm.delay / interval))
        for share in (0.9, 0.2):
            m.advance(chance.random() * interval / 2)
            client.load(render=share)
            reading = d.step(3)
            got, game = reading.series(m.gpu), reading.series(m.gpu, process="game")
            assert (got[RENDER], game[RENDER]) == approx([100 * share] * 2, rel=0.02)
            assert got["power/package"] == approx(40, rel=0.02)
            client.idle()
            d.step(3 + math.ceil(m.gpu.pm.delay / interval))
            assert m.gpu.pm.suspended
            got = d.step(2).series(m.gpu)
            assert (got[RENDER], got["percent/suspended"]) == (0, 100)
        assert not m.gpu.pm.wakeups
        assert not d.logged("error") and not d.logged("warning")


def test_a_running_job_is_found_though_reading_the_clients_takes_time(machine):
    m = machine(**MACHINES["xe without a PMU"])
    client = m.processes.spawn("game").open(m.gpu)
    slow_down(m, random.Random(1))

    def job():
        client.start_long_job("render")
        m.clock.after(0.1, client.idle)
        m.clock.after(0.26, job)

    job()
    with Collectd(m, interval=2) as d:
        loads = [reading.series(m.gpu).get(RENDER) for reading in d.steps(21)][1:]
    assert loads == approx([100 / 2.6] * 20, abs=3 + 5)
