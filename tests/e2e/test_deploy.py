"""The files of deploy/ and the job of conf/, in the real collectd and Prometheus."""

import json
import re

import pytest
import yaml
from harness import Daemon, plugin_config
from harness.deploy import DEPLOY, manifest, pod_monitor_job, prometheus_rules
from pytest import approx
from sim import paths
from stores import Prometheus, free_port, loopback, wait_until
from stores.base import get_text

KUBERNETES = ("namespace", "pod", "container")


def shipped_job():
    text = (paths.SOURCE / "conf/prometheus-scrape.yml").read_text()
    (job,) = yaml.safe_load(text)["scrape_configs"]
    return job


def test_the_pod_monitor_has_the_rules_of_the_job():
    (endpoint,) = manifest("podmonitor")["spec"]["podMetricsEndpoints"]
    rules = prometheus_rules(endpoint["metricRelabelings"])
    assert rules == shipped_job()["metric_relabel_configs"]


def test_the_pod_monitor_finds_the_pods():
    monitor = manifest("podmonitor")["spec"]
    template = manifest("daemonset")["spec"]["template"]
    assert monitor["selector"]["matchLabels"] == template["metadata"]["labels"]
    (port,) = template["spec"]["containers"][0]["ports"]
    assert monitor["podMetricsEndpoints"][0]["port"] == port["name"]


def test_prometheus_gets_the_labels_of_kubernetes(machine, tmp_path):
    m = machine("b580", real_time=True)
    named = [
        ("team-a", "train-0", "main"),
        ("other", "a", "side-car"),
        ("kube-system", "etcd-10.0.0.1.example.org", "deadbeef"),
    ]
    long_pod, dotted = ("long", "p" * 99, "a"), ("dots", ".".join("abcdefgh"), "b")
    long_container = ("wide", "w" * 40, "c" * 60)
    cgroups = [m.owners.pod(*pod) for pod in [*named, long_pod, dotted, long_container]]
    for uid in ("0b1c2d3e_1111_4222_8333_444455556666", "f" * 32):
        scope = f"cri-containerd-{uid[0] * 64}.scope"
        cgroups.append(f"/kubepods.slice/kubepods-pod{uid}.slice/{scope}")
    for cgroup in cgroups:
        m.processes.spawn("app", cgroup=cgroup).open(m.gpu).load(render=0.1)
    unnamed = [("long", "", ""), ("", "", ""), ("", "", "")]
    containers = [*named, *unnamed, ("dots", "", "b"), ("wide", "", "")]
    pods = [(*pod[:2], "") for pod in [*containers[:-1], long_container]]
    namespaces = [(pod[0], "", "") for pod in pods]

    prometheus = Prometheus(tmp_path)
    jobs = [pod_monitor_job("TARGET", "worker-7"), shipped_job()]
    jobs[1]["static_configs"] = [{"targets": ["TARGET"]}]
    jobs = [{**job, "scrape_interval": "1s"} for job in jobs]
    prometheus.template = json.dumps({"scrape_configs": jobs})

    def labels(job, kind, names=KUBERNETES):
        series = f'__name__=~"collectd_intel_gpu{kind}_percent",type="busy-render"'
        rows = prometheus.query(f'{{{series},job="{job}"}}')
        return sorted(tuple(r["metric"].get(name, "") for name in names) for r in rows)

    keys = 'ClientsBy "namespace" "pod" "container"\nReadableNames true'
    with prometheus, Daemon(m, plugin_config(keys, 1) + prometheus.writer):
        count = 1 + 3 * len(cgroups)
        for job, node in (("pod-monitor", "worker-7"), ("collectd", "sim")):
            wait_until(lambda: len(labels(job, ".*")) == count)
            common = labels(job, ".*", ("node", "instance", "gpu"))
            assert common == [(node, "sim", m.gpu.instance)] * count
            assert labels(job, "") == [("", "", "")]
            assert labels(job, "_namespace") == sorted(namespaces)
            assert labels(job, "_pod") == sorted(pods)
        assert labels("pod-monitor", "_container") == sorted(containers)
        # Without the label `node`, those might be the names of Docker's containers.
        assert set(labels("collectd", "_container")) == {("", "", "")}


@pytest.mark.parametrize("target", ["plain", "counters"])
def test_the_configuration_of_the_image(machine, tmp_path, target):
    m = machine("b580", real_time=True)
    m.gpu.load(compute=0.7)
    cgroup = m.owners.pod("ml", "vllm-0", "server")
    m.processes.spawn("vllm", cgroup=cgroup).open(m.gpu).load(compute=0.7)
    m.level_zero[m.gpu].set(XVE_ACTIVE=60)
    if target == "counters":
        (tmp_path / "counters.conf").symlink_to(DEPLOY / "counters.conf")
    host, port = loopback(), free_port()
    text = (DEPLOY / "collectd.conf").read_text()
    for old, new in {
        "/etc/collectd/collectd.conf.d": str(tmp_path),
        "/var/lib/collectd": "$DIR",
        "Interval 10": "Interval 0.25",
        "LoadPlugin intel_gpu": plugin_config(None),
    }.items():
        assert old in text
        text = text.replace(old, new)
    text += f'<Plugin write_prometheus>\nHost "{host}"\nPort "{port}"\n</Plugin>'

    def has_everything():
        page = get_text(f"http://{host}:{port}/metrics")
        found = re.findall(r'(?m)^\w+\{\w+="(.*?)",type="(.*?)",.*\} (\S+)', page)
        values = {(part, item): float(value) for part, item, value in found}
        gpu = m.gpu.instance
        for owner in ("ml", "ml_vllm-0", "ml_vllm-0_server"):
            assert values.get((f"{gpu}-{owner}", "used"), 0) > 0
        assert {values[key] for key in values if key[1].startswith("up-")} == {1}
        assert values.get((gpu, "eu-active")) == {"counters": approx(60)}.get(target)
        assert "collectd_load_shortterm" in page and "counter-" not in page
        return True

    with Daemon(m, text) as d:
        wait_until(has_everything)
    assert "[info] intel_gpu: " in d.output
    assert not re.findall(r"\[(?:warning|error)\] intel_gpu.*|.* failed.*", d.output)
    assert (d.folder / "intel_gpu/usage.db").exists()


def test_the_build_of_the_image_ignores_what_git_does():
    def patterns(name):
        lines = (paths.SOURCE / name).read_text().splitlines()
        return {line for line in lines if not line.startswith("#")}

    if not (paths.SOURCE / ".gitignore").exists():
        pytest.skip("this is no checkout")
    # Git's patterns hold in every folder, unless they start with a slash.
    translated = {
        (line[1:] if line.startswith("/") else f"**/{line}").rstrip("/")
        for line in patterns(".gitignore")
    }
    assert translated <= patterns(".dockerignore")
