"""Engine load from the PMUs of both drivers."""

import pytest
from pytest import approx

from harness import Collectd
from harness.intel_gpu_top import intel_gpu_top


@pytest.mark.parametrize("name", ["a770", "b580", "meteor-lake", "flex"])
def test_classes_engines_and_totals(machine, name):
    m = machine(name)
    m.gpu.load(render=0.5, video=[0.2, 0.6], ccs0=0.8)
    computes = sum(e.class_name == "compute" for e in m.gpu.engines)
    with Collectd(m, "ReportByEngine true", interval=7) as d:
        assert not d.first.series(m.gpu).under("percent/busy")
        assert d.step().series(m.gpu)["percent/busy-render"] == approx(50)
        m.activity.clear()
        got = d.step().series(m.gpu)
        assert len(m.activity.find("perf_read", m.gpu.pmu)) == 1
        assert got["percent/busy-video"] == approx(40)
        assert got["percent/busiest-video"] == got["percent/engine-vcs1"] == approx(60)
        assert got["percent/busy-compute"] == approx(80 / computes)
        assert got["duration/busy_total-video"] == approx(0.8 * 14)
        assert got["gauge/up-pmu"] == got["gauge/up-sysfs"] == 1


@pytest.mark.parametrize("name", ["n100", "a770", "meteor-lake"])
def test_intel_gpu_top_agrees(machine, name):
    m = machine(name)
    m.gpu.load(render=0.37, vcs0=0.81, copy=0.05)
    judged = intel_gpu_top(m.gpu)
    with Collectd(m) as d:
        assert d.step().series(m.gpu).under("percent/busy-") == approx(judged, abs=1)
