"""The manual's query of a month's use, in each store, across a restart of collectd."""

import contextlib
import subprocess
import time
from collections import Counter

import pytest
from harness import Collectd
from harness.manual import recipe
from pytest import approx
from sim import Machine, paths
from sim.clock import SECOND
from stores import Carbon, InfluxDb, Prometheus, wait_until
from stores.base import get_json
from stores.graphite_web import GraphiteWeb

pytestmark = [pytest.mark.extended, pytest.mark.xdist_group("dashboards")]

CONFIG = 'ClientsBy "namespace" "user" "job"\nReadableNames true\nAccounting true\n'
INTERVAL, STEPS, TASKS = 60, 200, 10  # the last two in each of collectd's two runs
# A server on two cards, at 50 % and 25 %, and tasks of a minute at 100 % on one.
STEADY, BRIEF = 2 * STEPS * INTERVAL * 0.75, 2 * TASKS * INTERVAL
EXPECTED = {
    "namespace": {"team-a": STEADY, "batch": BRIEF},
    "user": {"root": STEADY, "hpc-user": BRIEF},
    "job": {str(n): INTERVAL for n in range(2 * TASKS)},
}
kinds = pytest.mark.parametrize("kind", EXPECTED)


def block(language, kind="namespace"):
    text = recipe("What did each namespace", language)[-1]  # the stores come last
    return text.replace("namespace", kind)


def run_hosts(writers):
    sent = []
    with Machine(gpus=["b580", "b580", "b580"]) as m:
        past_s = time.time() - (2 * STEPS + 5) * INTERVAL
        m.clock.step_wall_clock(
            past_s // INTERVAL * INTERVAL - m.clock.wall_ns / SECOND
        )
        m.owners.login(1000, "hpc-user")
        server = m.processes.spawn("vllm", cgroup=m.owners.pod("team-a", "server-0"))
        server.open(m.gpus[0]).load(compute=0.5)
        server.open(m.gpus[1]).load(compute=0.25)
        m.gpu.pm.control = "on"

        for run in range(2):
            with Collectd(m, CONFIG, INTERVAL, extra=writers) as d:
                sent.append(d.first)
                for step in range(STEPS):
                    task = None
                    if step % 10 == 5 and step < 10 * TASKS:
                        job = run * TASKS + step // 10
                        pod = m.owners.pod("batch", f"task-{job}")
                        cgroup = f"4:cpu:/slurm/uid_1000/job_{job}\n0::{pod}\n"
                        task = m.processes.spawn("lmp", uid=1000, cgroup=cgroup)
                        task.open(m.gpu).load(compute=1)
                    sent.append(d.step())
                    if task:
                        task.exit()
            m.advance(INTERVAL)
    return sent


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("usage")
    with contextlib.ExitStack() as running:
        carbon = Carbon(folder)
        carbon.retentions = f"{INTERVAL}s:1d,5m:35d"
        (carbon.folder / "storage-aggregation.conf").write_text(block("ini"))
        running.enter_context(carbon)
        graphite = running.enter_context(GraphiteWeb(folder, carbon))
        influxdb = running.enter_context(InfluxDb(folder))
        rrd = (paths.SOURCE / "conf/writers/rrd.conf").read_text()
        rrd = rrd.replace("/var/lib/collectd", str(folder))
        chain = """
LoadPlugin match_regex
<Chain "PostCache">
  <Rule>
    <Match "regex">
      Plugin "^intel_gpu_"
      TypeInstance "^(held|used|attributed)$"
    </Match>
    Target "write"
    Target "stop"
  </Rule>
  <Target "write">
    Plugin "tap"
  </Target>
</Chain>
"""
        prometheus = Prometheus(folder)
        sent = run_hosts(graphite.writer + influxdb.writer + rrd + chain)
        prometheus.backfill({"sim": sent})
        running.enter_context(prometheus)
        yield {
            "prometheus": prometheus,
            "influxdb": influxdb,
            "graphite": graphite,
            "rrd": folder / "rrd",
        }


def expect(ask, kind, **tolerance):
    def check():
        assert ask() == approx(EXPECTED[kind], **tolerance)
        return True

    wait_until(check, 30)


@kinds
def test_prometheus(stores, kind):
    def ask():
        rows = stores["prometheus"].query(block("promql", kind))
        return {row["metric"]["name"]: float(row["value"][1]) for row in rows}

    expect(ask, kind, rel=0.017)


def test_prometheus_finds_the_engine_seconds_of_short_tasks(stores):
    query = 'sum(increase(collectd_intel_gpu_job_duration_seconds{type="busy_total-compute"}[1d]))'
    (row,) = stores["prometheus"].query(query)
    assert float(row["value"][1]) == approx(BRIEF, rel=0.017)


@kinds
def test_influxdb(stores, kind):
    def ask():
        sums = Counter()
        for row in stores["influxdb"].query(block("sql", kind)):
            sums[row["tags"]["instance"].partition("-")[2]] += row["values"][0][1]
        return sums

    expect(ask, kind, rel=1e-4)


@kinds
def test_graphite(stores, kind):
    def ask():
        query = {"target": block("graphite", kind), "from": "-30d", "format": "json"}
        rows = get_json(f"{stores['graphite'].url}/render", **query)
        return {r["target"]: sum(v or 0 for v, _ in r["datapoints"]) for r in rows}

    expect(ask, kind, rel=0.04)  # the steps of the restart and of the present


@kinds
def test_rrd(stores, kind):
    def ask():
        environment = {"rrd": stores["rrd"], "PATH": f"{paths.SOURCE}/scripts:/usr/bin"}
        text = subprocess.check_output(
            block("sh", kind), shell=True, env=environment, text=True
        )
        head, *rows = (line.split("\t") for line in text.splitlines())
        assert head == ["name", "hours_held", "gpu_hours", "kwh"]
        assert all(float(row[1]) > 0 and float(row[3]) > 0 for row in rows)
        return {row[0]: 3600 * float(row[2]) for row in rows}

    expect(ask, kind, rel=0.1)  # the row of the restart, of eleven
