"""The search of /proc keeps to its budget, whatever other processes do."""

import os

import pytest
from pytest import approx

from harness import Collectd
from harness.meter import Meter

RENDER = "percent/busy-render"
SERVERS, FILES = 20, 200
# With this, one pass over the servers takes as long as one over 360,000 real files.
STAT_SECONDS = 0.00025
BUDGET = 0.02


def crowd(m):
    m.clock.charge_for_stat(STAT_SECONDS)
    return [m.processes.spawn(f"server{n}", files=FILES) for n in range(SERVERS)]


def step_under_churn(d, servers):
    for server in servers:
        server.hold()
    return d.step()


@pytest.mark.skipif(
    bool(os.environ.get("IGPU_PRELOAD")), reason="a sanitizer wraps the same calls"
)
@pytest.mark.parametrize("config", ['ClientsBy "process"', ""])
def test_busy_servers_cost_two_percent_of_a_core(machine, config):
    """Without ClientsBy, the clients are needed to bear out a PMU that shows 0."""
    m = machine(gpus=["a770"])
    m.gpu.gts[0].forcewake = 1
    servers, meter = crowd(m), Meter(m, "intel_gpu.so")
    with Collectd(m, config, 1, env=meter.env) as d:
        d.step(2)
        assert meter.take()["statx"] >= SERVERS * FILES
        for _ in range(50):
            assert step_under_churn(d, servers).series(m.gpu)[RENDER] == 0
        seconds = meter.take()["statx"] * STAT_SECONDS
        # A round may overdraw by one process.
        overdraft = (FILES + 50) * STAT_SECONDS
        assert 50 * BUDGET / 2 < seconds < 50 * BUDGET + overdraft


def test_known_clients_are_read_in_every_interval_and_new_ones_are_found(machine):
    m = machine(gpus=["a770"])
    servers = crowd(m)
    m.processes.spawn("game").open(m.gpu).load(render=0.3)
    with Collectd(m, 'ClientsBy "process"', 1) as d:
        d.step()

        def reads_until(name):
            for count in range(200):
                reading = step_under_churn(d, servers)
                assert reading.series(m.gpu)[RENDER] == approx(30)
                assert reading.series(m.gpu, process="game")[RENDER] == approx(30)
                assert reading.series(m.gpu)["gauge/up-clients"] == 1
                if name in reading.parts(m.gpu, "process"):
                    return count + 1
            raise AssertionError(f"{name} was never found")

        servers[7].open(m.gpu)
        one_pass = SERVERS * (FILES + 100) * STAT_SECONDS / BUDGET
        assert reads_until("server7") <= one_pass
        m.processes.spawn("fresh").open(m.gpu)
        assert reads_until("fresh") <= (FILES + 100) * STAT_SECONDS / BUDGET + 1


@pytest.mark.parametrize("known", [0.1, 0.6])
def test_clients_stand_in_only_while_none_can_be_missing(machine, known):
    m = machine("b580", kernel={"version": "6.12"})
    servers = crowd(m)
    m.processes.spawn("game").open(m.gpu).load(render=known)
    with Collectd(m, "", 1) as d:
        d.step(3)
        assert step_under_churn(d, servers).series(m.gpu)[RENDER] == approx(100 * known)
        servers[7].open(m.gpu).load(render=0.9 - known)
        loads = [step_under_churn(d, servers).series(m.gpu) for _ in range(90)]
        assert [got.get(RENDER, 90) for got in loads] == approx([90] * 90)
        assert loads[-1]["duration/busy_total-render"] > 0.9 * 85
        assert RENDER not in loads[0] and RENDER in loads[-1]
        assert d.logged("engine load", "search of /proc is behind")


def test_a_client_that_is_found_late_beside_a_full_load_makes_a_gap(machine):
    m = machine("b580", kernel={"version": "6.12"})
    servers = crowd(m)
    m.processes.spawn("game").open(m.gpu).load(copy=1)
    with Collectd(m, "", 1) as d:
        d.step(3)
        step_under_churn(d, servers)
        servers[7].open(m.gpu).load(render=0.5)
        loads = [step_under_churn(d, servers).series(m.gpu) for _ in range(90)]
    assert [got.get(RENDER, 50) for got in loads] == approx([50] * 90)
