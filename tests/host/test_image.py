"""The image, run by the shipped DaemonSet and Compose file on a host without collectd."""

import json
import shutil

import pytest
import yaml
from guest.pool import Pool
from harness.deploy import DEPLOY
from harness.manual import blocks
from host import deployed, images, ledger
from host.deployed import Compose, DaemonPod, Prometheus, count_events, page
from host.marks import SERVER, runs_on
from host.runtimes import Containers, Kubelet
from pytest import approx
from roots import run
from sim import paths

LOADS = (30, 60)
LABELS = ("node", "instance", "gpu", "namespace", "pod", "container")
OPEN_UNBIND = "exec 3>/sys/bus/pci/drivers/i915/unbind"

pytestmark = [
    pytest.mark.extended,
    pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba"),
]


@pytest.fixture
def host(setup):
    yield from Pool(deployed.BareHost).lend(setup)


def test_the_image_is_under_120_mb(record_property):
    size = deployed.archive().stat().st_size
    record_property("bytes", size)
    assert size < 120e6


def test_the_target_with_counters_fails_on_a_base_without_them():
    output = deployed.build(paths.SOURCE, "--target=counters", status=1)
    assert (
        "\nIntel's driver and metrics libraries cannot be installed on Debian" in output
    )


def test_compose_takes_the_target_and_base_as_the_manual_does():
    words = (images.conda_program(deployed.COMPOSE), "-f", DEPLOY / "compose.yaml")

    def build(*variables):
        config = yaml.safe_load(run("env", "-i", *variables, *words, "config"))
        found = config["services"]["collectd"]["build"]
        return found["target"], found.get("args", {}).get("BASE")

    assert build() == ("plain", None)
    assert build("TARGET=counters", "BASE=ubuntu:24.04") == ("counters", "ubuntu:24.04")


def test_kustomize_takes_the_base_as_the_manual_does(tmp_path):
    (tmp_path / "collectd-intel-gpu").symlink_to(paths.SOURCE)
    (tmp_path / "own").mkdir()
    (text,) = blocks("containers.md", "yaml")
    (tmp_path / "own/kustomization.yaml").write_text(text)
    output = run(images.conda_program("kustomize"), "build", tmp_path / "own")
    made = {each["kind"]: each for each in yaml.safe_load_all(output)}
    namespace = made.pop("Namespace")["metadata"]["name"]
    assert {kind: each["metadata"]["namespace"] for kind, each in made.items()} == {
        "DaemonSet": namespace,
        "PodMonitor": namespace,
    }
    (container,) = made["DaemonSet"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "registry.example/collectd-intel-gpu:1"


def expect_the_commands_to_work(host, container):
    """Under load. They take no options, and neither do they on a host."""
    report = json.loads(container.command("doctor --json"))
    findings = report["findings"]
    assert not [each for each in findings if each["level"] in ("failed", "warning")]
    assert any(f["subject"] == "collectd" and f["level"] == "ok" for f in findings)
    assert "-ffmpeg/percent-busy-render" in container.command("watch --once")
    container.command("pause -- true")
    host.wait_for(lambda: count_events(host), "open events")
    listing = "sh -c 'ls -l /proc/'$(pgrep -x collectd)/fd"
    held = container.command(f"release -- {listing}'|| true'")
    assert "/dev/null" in held and "[perf_event]" not in held


def expect_the_guard_to_hold(host):
    """Under load on i915."""
    host.wait_for(lambda: count_events(host), "open events")
    assert count_events(host, OPEN_UNBIND) == 0
    host.wait_for(lambda: count_events(host), "the events to open again")


def rebind_all(host):
    """Under load. With the last GPU goes /dev/dri, and its successor is a new folder."""
    host.run("pkill -STOP -x ffmpeg")
    for gpu in host.gpus:
        gpu.unbind()
    host.run("pkill -KILL -x ffmpeg; udevadm settle; test ! -e /dev/dri")
    vram = f"{host.gpus[1].instance}/used-vram"
    host.wait_for(lambda: vram not in page(host), "the card's series to end")
    for gpu in host.gpus:
        gpu.bind()
    host.gpus[1].load("render", 20)
    host.wait_for(lambda: vram in page(host), "the card's VRAM")


def billed_s(container, kind, name):
    owners = json.loads(container.command(f"usage --json --by {kind}"))["owners"]
    return {owner["name"]: owner["used_s"] for owner in owners}[name]


@runs_on(SERVER)
def test_the_daemon_set_up_to_an_unbind_and_an_alert(host, record_property):
    kubelet, pod = Kubelet(host), DaemonPod(host)
    pod.create("first")
    prometheus = Prometheus(host, "127.0.0.1:9103", "worker-7")

    options, true_s = ledger.steady(10)
    host.gpus[0].load("render", start=kubelet.pod("batch", "job", "main"), **options)
    host.run("pidwait -x ffmpeg || true")
    pod.delete()
    pod.create("second")
    assert billed_s(pod, "namespace", "batch") == approx(true_s, abs=0.2)

    expected = {}
    for gpu, namespace, percent in zip(host.gpus, ("media", "team-a"), LOADS):
        name = f"{gpu.card.name}.v2"
        gpu.load("render", percent, start=kubelet.pod(namespace, name, "main"))
        owner = (namespace, f"{name}-node1", "main")
        for known in range(4):  # the GPU itself, then its namespace, pod and container
            labels = (*owner[:known], *[""] * (3 - known))
            expected[("worker-7", "node1", gpu.instance, *labels)] = percent

    def loads():
        busy = '{__name__=~"collectd_intel_gpu.*_percent",type="busy-render"}'
        rows = prometheus.query(f'{busy} > 0 unless {{namespace="batch"}}')
        return {tuple(row.get(name, "") for name in LABELS): v for row, v in rows}

    host.wait_for(lambda: loads().keys() >= expected.keys(), "all series")
    host.sleep(25)  # for a whole interval of load, and its scrape
    found = loads()
    record_property("loads", found)
    assert found == approx(expected, abs=2)
    assert not prometheus.query("ALERTS")
    cgroup = "/sys/fs/cgroup$(cut -d: -f3 /proc/$(pgrep -x collectd)/cgroup)"
    peak_mib = int(host.run(f"cat {cgroup}/memory.peak")) / 2**20
    record_property("peak MiB", peak_mib)
    assert peak_mib < 32  # as requested

    expect_the_commands_to_work(host, pod)
    expect_the_guard_to_hold(host)
    rebind_all(host)

    host.gpus[1].wedge()
    firing = 'ALERTS{alertname="IntelGpuWedged",alertstate="firing"}'
    ((alert, _),) = host.wait_for(lambda: prometheus.query(firing), "the alert")
    assert [alert.get(name) for name in LABELS] == [
        *("worker-7", "node1", host.gpus[1].instance),
        *(None, None, None),
    ]


@runs_on(SERVER)
def test_the_compose_file(host):
    docker, compose = Containers(host, "docker"), Compose(host)
    compose.up()
    host.wait_for(lambda: page(host), "the page")

    options, true_s = ledger.steady(10)
    assert host.gpus[0].load("render", start=docker.named("job"), **options).wait() == 0
    compose("stop")
    assert compose.state("ExitCode") == 0
    log = compose("logs")
    assert "intel_gpu: 0000:03:00.0: found" in log and "[warning]" not in log
    compose("down")
    compose.up()
    assert billed_s(compose, "container", "job") == approx(true_s, abs=0.2)

    expected = {}
    for gpu, percent in zip(host.gpus, LOADS):
        gpu.load("render", percent, start=docker.named(gpu.card.name))
        for part in (gpu.instance, f"{gpu.instance}-{gpu.card.name}"):
            expected[f"{part}/busy-render"] = percent
    gpu.load("copy", 20)  # outside any container, so AppArmor could hide it
    host.sleep(25)  # for a whole interval of load
    found = page(host)
    assert {name: found.get(name) for name in expected} == approx(expected, abs=2)
    assert {found[name] for name in found if "/up-" in name} == {1}
    host.run("pkill -x gpu-load")
    host.wait_for(lambda: compose.state("Health") == "healthy", "the health check")

    assert "ffmpeg" in host.run(  # in a terminal, though /dev is read-only
        f"docker exec -t {compose('ps -q').strip()} intel-gpu-metrics watch --once"
    )
    expect_the_commands_to_work(host, compose)
    expect_the_guard_to_hold(host)
    rebind_all(host)


@runs_on(SERVER)
def test_other_configurations_and_namespaces(host):
    docker, compose = Containers(host, "docker"), Compose(host)
    text = (DEPLOY / "collectd.conf").read_text().replace('"container"', '"process"')
    host.run(f"cp {host.put(text)} /root/own.conf")
    mount = "volumes: ['/root/own.conf:/etc/collectd/collectd.conf:ro']"
    gpu = host.gpus[0]
    gpu.load("render", 40, start=docker.named("jellyfin"))
    compose.up(f"{{{mount}}}")
    host.wait_for(lambda: f"{gpu.instance}-ffmpeg/held" in page(host), "the process")
    assert f"{gpu.instance}-jellyfin/held" not in page(host)

    # Either of the host's namespaces lets the guard see the host's sysfs.
    for own in ("network_mode: bridge", "pid: !reset null"):
        compose.up(f"{{{own} }}")
        expect_the_guard_to_hold(host)

    for override, advice in {
        "{network_mode: bridge, pid: !reset null }": "the host's network or the host's",
        "{security_opt: !reset [] }": "under an AppArmor profile",
    }.items():
        compose.up(override)
        host.wait_for(lambda: advice in compose("logs"), "the warning")
        assert count_events(host) == count_events(host, OPEN_UNBIND) == 0
