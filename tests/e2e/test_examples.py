"""The ready configurations of conf/, in the real collectd and the real stores."""

import contextlib
import re
import socket
from statistics import median

import pytest
from harness import Collectd, Daemon, plugin_config
from harness.daemon import STOCK_PLUGINS
from pytest import approx
from sim import paths
from stores import Carbon, Central, InfluxDb, Prometheus, Rrd, loopback, wait_until
from stores.central import PASSWORD

CONF = paths.SOURCE / "conf"
SERIES = "intel_gpu-0000_03_00_0/percent-busy-video"


def example(name, replacements=None):
    """The file without comments. It fails if an address is left that is not ours."""
    text = re.sub(r"(?m)^ *#.*\n", "", (CONF / f"{name}.conf").read_text())
    for old, new in (replacements or {}).items():
        assert f'"{old}"' in text
        text = text.replace(f'"{old}"', f'"{new}"')
    hosts = re.findall(r'(?im)^ *<?(?:Host|Server|Listen|URL) +"?([^" ]*)', text)
    assert set(hosts) <= {loopback()}
    return text


@contextlib.contextmanager
def collectd_as(m, name):
    text = example(f"machines/{name}").replace('"render"', '"root"')
    interval = int(re.search(r"Interval (\d+)", text)[1])
    extra = f'PluginDir "{paths.PLUGIN_DIR}"\n{text}PluginDir "{STOCK_PLUGINS}"'
    with Collectd(m, interval=interval, load_plugin=False, extra=extra) as d:
        assert d.first.intervals == {interval}
        yield d
        assert not d.logged("error:")


def test_media_server(machine):
    m = machine("meteor-lake")
    m.processes.spawn("ffmpeg").open(m.gpu).load(video=0.5)
    m.gpu.load(video=[1, 0])
    with collectd_as(m, "media-server") as d:
        series = d.step(2).series(m.gpu)
    assert d.last.series(m.gpu, process="ffmpeg")["percent/busy-video"] == approx(50)
    assert series["percent/busy-video"] == approx(50)
    assert series["percent/busiest-video"] == approx(100)
    assert not m.level_zero.sessions


def test_inference_fleet(machine):
    m = machine(gpus=["alder-lake", "a770", "b580"])
    integrated, older, newer = m.gpus
    for gpu in m.gpus:
        gpu.load(render=0.8)
    pod, cgroup = "ml_vllm-0", m.owners.pod("ml", "vllm-0")
    m.processes.spawn("vllm", cgroup=cgroup).open(newer).load(compute=0.7)
    m.level_zero[older].set(XVE_ACTIVE=35)
    m.level_zero[newer].set(XVE_ACTIVE=60)
    with collectd_as(m, "inference-fleet") as d:
        reading = d.step(3)
    assert reading.series(older)["percent/eu-active"] == approx(35)
    assert reading.series(newer)["percent/eu-active"] == approx(60)
    assert reading.series(newer, pod=pod)["percent/busy-compute"] == approx(70)
    assert reading.series(newer, namespace="ml")["duration/used"] == approx(21)
    assert "gauge/up-counters" not in reading.series(integrated)
    assert not [name for name in reading if "-counter-" in name]


def test_slurm_cluster(machine):
    m = machine("max", kernel={"version": "6.12"})
    cgroup = "/system.slice/slurmstepd.scope/job_42/step_0/user/task_0"
    m.processes.spawn("lmp", uid=1000, cgroup=cgroup).open(m.gpu).load(compute=0.8)
    m.owners.login(1000, "hpc-user")
    for tile, share in zip(m.level_zero[m.gpu].tiles, (70, 30)):
        tile.set(XVE_ACTIVE=share)
    with collectd_as(m, "slurm-cluster") as d:
        reading = d.step(2)
    assert reading.series(m.gpu)["percent/eu-active"] == approx(50)
    assert reading.series(m.gpu, tile=1)["percent/eu-active"] == approx(30)
    assert reading.series(m.gpu, job=42)["percent/busy-compute"] == approx(80)
    assert reading.parts(m.gpu, "user") == {"hpc-user"}
    assert reading.series(m.gpu, job=42)["duration/used"] == approx(48)


def test_profiling_box(machine):
    m = machine("b580")
    m.gpu.load(render=0.4)
    m.level_zero[m.gpu].set(XVE_ACTIVE=25, L3_HIT=1e9)
    with collectd_as(m, "profiling-box") as d:
        earlier, series = (reading.series(m.gpu) for reading in d.steps(3)[1:])
    assert series["percent/engine-rcs0"] == approx(40)
    assert series["percent/counter_peak-XVE_ACTIVE"] == approx(25)
    total = "count/counter_total-L3_HIT"
    assert series[total] - earlier[total] == approx(1e9, rel=0.01)


@pytest.fixture
def loaded(machine):
    m = machine(gpus=[{"model": "b580", "address": "0000:03:00.0"}], real_time=True)
    m.gpu.load(video=0.25)
    return m


def holds_the_load(store, host="sim"):
    values = store.history().get(f"{host}/{SERIES}", [])
    return len(values) >= 2 and median(values) == approx(25, abs=0.3)


def test_all_writers_at_once(loaded, tmp_path):
    with contextlib.ExitStack() as running:
        kinds = (Rrd, Carbon, InfluxDb, Prometheus)
        stores = [running.enter_context(kind(tmp_path)) for kind in kinds]
        rrd, carbon, influxdb, prometheus = stores
        rewritten = {
            "rrd": {"/var/lib/collectd/rrd": rrd.folder},
            "graphite": {"localhost": carbon.host, "2003": carbon.port},
            "influxdb": {"localhost": influxdb.host, "25827": influxdb.port},
            "prometheus": {"0.0.0.0": prometheus.host, "9103": prometheus.scrape_port},
        }
        text = "".join(example(f"writers/{n}", r) for n, r in rewritten.items())
        with Daemon(loaded, plugin_config(interval=1) + text):
            for store in stores:
                wait_until(lambda: holds_the_load(store))


def agent(m, name, port, password, level="Encrypt"):
    rewritten = {
        "collectd.example": loopback(),
        "25826": port,
        "CHANGE-ME": password,
        "Encrypt": level,
    }
    writer = example("writers/forward", rewritten)
    return Daemon(m, f'Hostname "{name}"\n{plugin_config(interval=1)}{writer}')


def test_the_central_collectd_takes_only_encrypted_values(loaded, tmp_path):
    with InfluxDb(tmp_path) as influxdb:
        text = example(
            "writers/influxdb", {"localhost": influxdb.host, "25827": influxdb.port}
        ).replace("FlushInterval 10", "FlushInterval 1")
        with Central(tmp_path, text) as central:
            for name, password, level in [
                ("plain", PASSWORD, "None"),
                ("signed", PASSWORD, "Sign"),
                ("mistyped", "wrong", "Encrypt"),
            ]:
                agent(loaded, name, central.port, password, level).read_once()
            with agent(loaded, "node1", central.port, PASSWORD):
                wait_until(lambda: holds_the_load(influxdb, "node1"))
            assert {name.split("/")[0] for name in influxdb.history()} == {"node1"}
            assert "Checksum mismatch" in central.log


@pytest.mark.parametrize("level, readable", [("Encrypt", False), ("Sign", True)])
def test_forwarded_values_cannot_be_read_on_the_wire(machine, level, readable):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((loopback(), 0))
        server.settimeout(30)
        m = machine("b580", real_time=True)
        with agent(m, "node1", server.getsockname()[1], "right", level):
            assert (b"intel_gpu" in server.recv(65536)) == readable
