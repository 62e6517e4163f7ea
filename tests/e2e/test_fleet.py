"""Real agents on different machines feed a central collectd, and that the stores."""

import contextlib
import re

from harness import Daemon, plugin_config
from pytest import approx
from sim import paths
from stores import Central, InfluxDb, Prometheus, wait_until

AGENT = """
ClientsBy "container"
Metric "XVE_ACTIVE" "L3_HIT" "GPU_MEMORY_BYTE_READ"
Statistics "mean" "peak"
<GPU "8086:e20b">
  MetricGroup "ComputeBasic"
</GPU>
"""
FIRST, SECOND = "0000_03_00_0", "0000_13_00_0"
# By heading in the manual: the labels that tell the rows of the answer apart, in
# Prometheus and in InfluxDB, and the rows that `build_fleet` dictates.
ANSWERS = {
    "Load over the fleet": (
        ["type"],
        ["type_instance"],
        {
            "busy-compute": (80 + 20 + 60) / 3,  # the N100 has no such engine
            "busy-render": (0 + 0 + 30) / 3,  # and the Max none of these
            "busy-video": (10 + 0 + 50) / 3,
            "busy-video_enhance": 0,
            "busy-copy": (0 + 0 + 40 + 0) / 4,
        },
    ),
    "All counters of one GPU": (
        ["type"],
        ["type_instance"],
        {
            "counter-XVE_ACTIVE": 62.5,
            "counter-L3_HIT": 3e9,
            "counter-GPU_MEMORY_BYTE_READ": 4.5e11,
        },
    ),
    "Top tenants": (
        ["instance", "intel_gpu_container"],
        ["host", "instance"],
        {
            f"node2 {FIRST}-{'d' * 12}": 60,
            f"node1 {FIRST}-{'a' * 12}": 50,
            f"node1 {FIRST}-{'b' * 12}": 30,
        },
    ),
    "Power": (["instance"], ["host"], {"node1": 170 + 60, "node2": 450, "node3": 4}),
}


def start_container(gpu, digit, **load):
    cgroup = f"/system.slice/docker-{digit * 64}.scope"
    gpu.machine.processes.spawn("python3", cgroup=cgroup).open(gpu).load(**load)


def draw_power(gpu, watts):
    for domain, each in watts.items():
        gpu.machine.hwmon[gpu].energy[domain].watts = each


def build_fleet(machine):
    """Two cards on xe, one of two tiles on i915, and an integrated GPU."""
    arc = machine(gpus=["b580", "b580"], real_time=True)
    first, second = arc.gpus
    start_container(first, "a", compute=0.5, video=0.1)
    start_container(first, "b", compute=0.3)
    start_container(second, "c", compute=0.2)
    draw_power(first, {"card": 170, "pkg": 130})
    draw_power(second, {"card": 60, "pkg": 45})
    arc.level_zero[first].set(XVE_ACTIVE=62.5, L3_HIT=3e9, GPU_MEMORY_BYTE_READ=4.5e11)

    # i915 tells its clients' load from Linux 6.5 on.
    tiled = machine("max", kernel={"version": "6.8"}, real_time=True)
    start_container(tiled.gpu, "d", compute=0.6, copy=0.4)
    draw_power(tiled.gpu, {"": 450, "gt0": 200, "gt1": 210})

    mini = machine("n100", kernel={"version": "6.12"}, real_time=True)
    start_container(mini.gpu, "e", render=0.3, video=0.5)
    mini.rapl.watts["gpu"] = 4
    return {"node1": arc, "node2": tiled, "node3": mini}


def manuals_queries():
    manual = (paths.SOURCE / "docs/fleet.md").read_text()
    pattern = r"^### ([^\n]*)\n[^#]*?```promql\n(.*?)```\s*```sql\n(.*?)```"
    queries = re.findall(pattern, manual, re.DOTALL | re.MULTILINE)
    assert len(queries) == manual.count("```promql") == len(ANSWERS)
    return queries


def prometheus_rows(store, query):
    return [(row["metric"], float(row["value"][1])) for row in store.query(query)]


def influxdb_rows(store, query):
    return [
        ({**series.get("tags", {}), **dict(zip(series["columns"], row))}, row[1])
        for series in store.query(query)
        for row in series["values"]
    ]


def wait_for_answer(ask, names, expected):
    def check():
        rows = ask()
        found = {" ".join(labels[n] for n in names): value for labels, value in rows}
        assert found == approx(expected, rel=0.02) and len(rows) == len(expected)
        return True

    wait_until(check)


def news(central):
    lines = re.findall(r"Notification: (.*), message", central.log)
    notes = [dict(re.findall(r"(\w+) = ([^,]*)", line)) for line in lines]
    keys = ("severity", "host", "plugin_instance", "type_instance")
    return [tuple(note[key] for key in keys) for note in notes]


def test_the_manuals_queries_answer_for_a_mixed_fleet(machine, tmp_path):
    fleet = build_fleet(machine)
    with contextlib.ExitStack() as running:
        prometheus = running.enter_context(Prometheus(tmp_path))
        influxdb = running.enter_context(InfluxDb(tmp_path))
        writers = prometheus.writer + influxdb.writer
        central = running.enter_context(Central(tmp_path, writers))
        for host, m in fleet.items():
            text = f'Hostname "{host}"\n{plugin_config(AGENT, 1)}{central.writer}'
            running.enter_context(Daemon(m, text))

        for heading, promql, influxql in manuals_queries():
            labels, tags, rows = ANSWERS[heading]
            wait_for_answer(lambda: prometheus_rows(prometheus, promql), labels, rows)
            wait_for_answer(lambda: influxdb_rows(influxdb, influxql), tags, rows)

        arc = fleet["node1"]
        arc.unbind(arc.gpu)
        wait_until(lambda: news(central))
        arc.bind(arc.gpu)
        wait_until(lambda: len(news(central)) > 1)
        assert news(central) == [
            ("FAILURE", "node1", SECOND, "fault-gone"),
            ("OKAY", "node1", SECOND, "fault-gone"),
        ]
        assert "Dataset not found" not in central.log  # a type that is not stock
