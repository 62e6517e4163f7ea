"""A series keeps its identifier, and so its RRD file, from release to release.

series-0.1.0.txt has what identifiers() returned with that release's plugin."""

from harness import Collectd
from sim import Machine, paths

MACHINES = ["a770", "b580", "max", "n100"]
CONFIG = """ReportByEngine true
Accounting true
ClientsBy "process" "container" "pod" "namespace" "job" "unit" "user"
MetricGroup "ComputeBasic"
Metric "GpuBusy" "GPU_BUSY"
Statistics "mean" "peak" "total"
"""


def identifiers(name):
    with Machine(name) as m:
        cgroups = [
            m.owners.pod("team", "web-0"),
            "/system.slice/slurmstepd.scope/job_7/step_0/user/task_0",
            "/system.slice/jellyfin.service",
        ]
        for cgroup in cgroups:
            m.processes.spawn("app", cgroup=cgroup).open(m.gpu).load(copy=0.2)
        found = set()
        with Collectd(m, CONFIG) as d:
            m.level_zero.wait_for_streams()
            for _ in range(4):
                m.level_zero.advance(10)
                found |= set(d.step())
    return found


def test_every_series_of_the_last_release_goes_on():
    lines = (paths.SOURCE / "tests/scenarios/series-0.1.0.txt").read_text().splitlines()
    found = {f"{name} {each}" for name in MACHINES for each in identifiers(name)}
    assert len(lines) > 500 and not sorted(set(lines) - found)
