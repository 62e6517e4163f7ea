"""collectd keeps a reserve of descriptors, and every GPU keeps its load."""

import os

import pytest
from pytest import approx

from harness import Collectd


def plugins_and_collectds(d):
    """The numbers in use, less the simulator's own connections."""
    numbers = map(int, os.listdir(f"/proc/{d.pid}/fd"))
    return [fd for fd in numbers if fd < d.limit - d.limit // 5]


def limited(m, config, limit):
    d = Collectd(m, config, wrapper=["prlimit", f"--nofile={limit}"])
    d.limit = limit
    return d


def loaded(machine, model, count):
    m = machine(gpus=[model] * count)
    m.timers.are_punctual = False
    for gpu in m.gpus:
        gpu.load(compute=0.5)
    return m


@pytest.mark.parametrize(
    "model, count, config, limit",
    [
        ("b580", 8, "", 256),
        ("a770", 8, "ReportByEngine true", 256),
        ("a770", 20, "ReportByEngine true", 1024),
        ("max-1550", 6, "ReportByEngine true", 256),
        ("b580", 16, "", 1024),
    ],
)
def test_caches_and_optional_events_give_way_to_load(
    machine, model, count, config, limit
):
    m = loaded(machine, model, count)
    with limited(m, config, limit) as d:
        d.step(6)
        for reading in d.steps(3):
            for gpu in m.gpus:
                got = reading.series(gpu)
                assert got["percent/busy-compute"] == approx(50), d.output
                assert got.under("power/") and 0 not in got.under("gauge/up-").values()
            assert max(plugins_and_collectds(d)) < limit * 3 / 4


def test_a_limit_too_low_for_all_gpus_is_named_and_leaves_the_reserve(machine):
    m = loaded(machine, "b580", 8)
    for gpu in m.gpus:
        gpu.load(compute=0.5, video=0.5)
    with limited(m, "", 128) as d:
        reading = d.step(8)
        states = [reading.series(gpu)["gauge/up-pmu"] for gpu in m.gpus]
        assert set(states) == {0, 1}
        assert d.logged("pmu", "LimitNOFILE")
        assert all(reading.series(gpu).under("power/") for gpu in m.gpus)
        assert max(plugins_and_collectds(d)) < 128 - 32
