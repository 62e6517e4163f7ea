"""From `export` into the real stores, under the names that collectd gives."""

from statistics import median

from harness import Daemon, plugin_config
from harness.exporter import Exporter, configuration
from pytest import approx
from sim import paths
from stores import InfluxDb, NodeExporter, Prometheus, wait_until

BLOCK = """ClientsBy "process" "container"
ReadableNames true
Accounting true
Ledger "none"
"""
# As collectd.conf spells it. The last bytes are a tab, no UTF-8 and a backslash.
ODD_HOST = 'a \\"b\\",c=d\né\t\udcff\\\\'
OWNERS = {"process": "x_y_z__1", "container": "web-1_a_b"}


def busy_machine(machine):
    m = machine("b580", real_time=True)
    process = m.processes.spawn("app", cgroup=m.owners.docker("web-1,a b"))
    process.exec("app", comm=b'x y,z"\n1')
    process.open(m.gpu).load(compute=0.5)
    return m


def expect_the_load(m, store, host):
    gpu = m.gpu.instance
    sources = [f"intel_gpu_{kind}-{gpu}-{name}" for kind, name in OWNERS.items()]
    names = [f"{host}/{s}/percent-busy-compute" for s in (f"intel_gpu-{gpu}", *sources)]
    history = store.history()
    assert all(len(history.get(name, [])) >= 3 for name in names), sorted(history)
    assert [median(history[name]) for name in names] == approx([50] * 3, rel=0.02)
    return True


def series_by_host(rows, label):
    found = {}
    for labels in rows:
        labels.pop("node", None)  # the scrape job's copy of the host
        found.setdefault(labels.pop(label), set()).add(frozenset(labels.items()))
    return found


def scrape_config(second_target):
    """The shipped job and alerts, at a faster pace."""
    job = (paths.SOURCE / "conf/prometheus-scrape.yml").read_text().replace("10s", "1s")
    job = job.replace('"node1.example:9103"', f'"TARGET", "{second_target}"')
    return f"""global: {{evaluation_interval: 1s}}
rule_files: ["{paths.SOURCE}/conf/alerts/prometheus.yml"]
{job}"""


def test_node_exporter_serves_the_names_of_write_prometheus(machine, tmp_path):
    m, twin = busy_machine(machine), busy_machine(machine)
    export = Exporter(
        m, "-n", "1", config=configuration(BLOCK, f'Hostname "{ODD_HOST}"')
    )
    node, prometheus = NodeExporter(tmp_path), Prometheus(tmp_path)
    node.textfiles = export.folder
    host = 'a "b",c=d\né\\x09\\xFF\\'

    def has_the_same_series():
        rows = prometheus.query('{__name__=~"collectd_.*"}')
        found = series_by_host((row["metric"] for row in rows), "instance")
        assert set(found) == {"sim", host} and found[host] == found["sim"]
        return len(found[host]) > 60

    with node, export:
        prometheus.template = scrape_config(node.target)
        with prometheus, Daemon(twin, plugin_config(BLOCK, 1) + prometheus.writer):
            wait_until(lambda: expect_the_load(m, prometheus, host))
            wait_until(has_the_same_series)
            assert "node_textfile_scrape_error 0" in node.page()

            m.health.wedge(m.gpu, "bus-reset")
            (alert,) = wait_until(
                lambda: prometheus.query('ALERTS{alertstate="firing"}')
            )
            labels = alert["metric"]
            assert (labels["alertname"], labels["instance"]) == ("IntelGpuWedged", host)

            m.unbind(m.gpu)
            wait_until(lambda: "collectd_intel_gpu" not in node.page())
            assert "\ncollectd_load_shortterm{" in node.page()


def test_influxdb_gets_the_names_of_the_network_plugin(machine, tmp_path):
    m, twin = busy_machine(machine), busy_machine(machine)
    config = configuration(BLOCK, f'Hostname "{ODD_HOST}"')
    host = 'a "b",c=d\\x0Aé\\x09\\xFF\\x5C'

    def has_the_same_series():
        influxdb.write(export.out.read_text())
        expect_the_load(m, influxdb, host)
        rows = influxdb.query("SELECT last(value) FROM /./ GROUP BY *")
        found = series_by_host(({"": r["name"], **r["tags"]} for r in rows), "host")
        assert set(found) == {"sim", host} and found[host] == found["sim"]
        return len(found[host]) > 60

    with InfluxDb(tmp_path) as influxdb:
        with Exporter(m, "-n", "1", config=config, form="influx") as export:
            with Daemon(twin, plugin_config(BLOCK, 1) + influxdb.writer):
                wait_until(has_the_same_series)
