"""From a simulated machine through the real collectd into each real store."""

import os
import re
import socket
import subprocess
import time
from statistics import median

from harness import Daemon, plugin_config
from pytest import approx
from sim import paths
from stores import Carbon, InfluxDb, Rrd, wait_until

IGPU = "sim/intel_gpu-0000_00_02_0"
ARC = "sim/intel_gpu-0000_03_00_0"
EXPECTED = {
    f"{IGPU}/percent-busy-render": 10,
    f"{IGPU}/gauge-up-pmu": 1,
    f"{ARC}/gauge-device-8086_e20b": 1,
    f"{ARC}/percent-busy-compute": 80,
    f"{ARC}/percent-busy-video": 40,
    f"{ARC}/percent-busiest-video": 60,
    f"{ARC}/percent-counter-XVE_ACTIVE": 62.5,
    f"{ARC}/percent-counter_peak-XVE_ACTIVE": 62.5,
    f"{ARC}/percent-eu-active": 62.5,
    f"{ARC}/gauge-counter-GPU_MEMORY_BYTE_READ": 4.5e11,
    f"{ARC}/operations_per_second-counter-L3_HIT": 3e9,
    f"{ARC}/frequency-counter-AvgGpuCoreFrequencyMHz": 2.4e9,
}
TOTALS = [f"{ARC}/duration-busy_total-video", f"{ARC}/count-counter_total-L3_HIT"]
CONFIG = """
Metric "XVE_ACTIVE" "GPU_MEMORY_BYTE_READ" "L3_HIT" "AvgGpuCoreFrequencyMHz"
Statistics "mean" "peak" "total"
<GPU "8086:e20b">
  MetricGroup "ComputeBasic"
</GPU>
"""


def history_of_several_reads(store):
    def attempt():
        history = store.history()
        short = [n for n in [*EXPECTED, *TOTALS] if len(history.get(n, [])) < 3]
        assert not short, type(store).__name__
        return history

    return wait_until(attempt)


def test_every_store_holds_what_the_scenario_dictates(machine, stores):
    m = machine(
        gpus=["alder-lake", {"model": "b580", "address": "0000:03:00.0"}],
        real_time=True,
    )
    m.gpus[0].load(render=0.1)
    m.gpu.load(compute=0.8, video=[0.2, 0.6])
    m.level_zero[m.gpu].set(
        XVE_ACTIVE=62.5, GPU_MEMORY_BYTE_READ=4.5e11, L3_HIT=3e9, clock_mhz=2400
    )
    writers = "".join(store.writer for store in stores)

    with Daemon(m, plugin_config(CONFIG, interval=1) + writers):
        histories = [history_of_several_reads(store) for store in stores]

    for store, history in zip(stores, histories):
        found = {name: median(history[name]) for name in EXPECTED}
        assert found == approx(EXPECTED, rel=0.005), store
        for name in TOTALS:
            assert history[name] == sorted(history[name]), store
            assert history[name][-1] > history[name][0] > 0, store


def test_carbon_keeps_the_first_value_of_many_new_series(tmp_path):
    names = {f"node1/intel_gpu_job-gpu-{n}/duration-used" for n in range(300)}
    with Carbon(tmp_path) as carbon:
        now = int(time.time())
        lines = "".join(f"{name.replace('/', '.')} 7 {now}\n" for name in names)
        with socket.create_connection((carbon.host, carbon.port)) as connection:
            connection.sendall(lines.encode())
        assert wait_until(lambda: carbon.history() == dict.fromkeys(names, [7]))


def test_influxdb_takes_a_new_tenant_after_100_000(tmp_path):
    with InfluxDb(tmp_path) as influxdb:
        line = "intel_gpu_job_seconds,instance=gpu-{} value=7\n".format
        influxdb.write("".join(map(line, range(100_000))))
        influxdb.write(line("last"))
        query = "SELECT value FROM intel_gpu_job_seconds WHERE instance = 'gpu-last'"
        assert influxdb.query(query)[0]["values"][0][1] == 7


def test_the_manuals_examples_read_values_back(machine, tmp_path):
    manual = (paths.SOURCE / "docs/series.md").read_text()
    latest, from_rrd, from_influxdb = re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)
    m = machine("a770", real_time=True)
    m.gpu.load(video=0.25)
    with Rrd(tmp_path) as rrd, InfluxDb(tmp_path) as influxdb:
        variables = {
            "socket": str(m.root / "collectd.sock"),
            "rrd": str(rrd.folder),
            "influxdb": influxdb.url,
            "since": str(int(time.time())),
            "no_proxy": "*",
        }
        text = f"""Hostname "node1"
{plugin_config(interval=1)}{rrd.writer}{influxdb.writer}
LoadPlugin unixsock
<Plugin unixsock>
  SocketFile "{variables["socket"]}"
</Plugin>
"""

        def prints_25(example, pattern):
            output = subprocess.run(
                example,
                shell=True,
                env={**os.environ, **variables},
                capture_output=True,
                text=True,
            )
            assert approx(25, abs=0.2) in map(
                float, re.findall(pattern, output.stdout)
            ), output
            return True

        with Daemon(m, text):
            wait_until(lambda: prints_25(latest, r"value=(\S+)"))
            wait_until(lambda: prints_25(from_rrd, r"\d: (\S+)"))
            wait_until(lambda: prints_25(from_influxdb, r'Z",([\d.]+)\]'))
