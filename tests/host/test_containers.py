"""A container's load is stored and charged under the name that its runtime gave it."""

import shutil

import pytest
from host import ledger, rrd
from host.marks import SERVER, runs_on
from host.runtimes import ROOTLESS_STORES, Containers, Kubelet
from pytest import approx

BUSY = "percent-busy-render"
LOADS = (30, 60)
needs_kubelet = pytest.mark.skipif(
    not shutil.which("micromamba"), reason="the kubelet is fetched with micromamba"
)


@runs_on(SERVER)
@pytest.mark.parametrize(
    "runtime, rootless",
    [("podman", False), ("podman", True), ("docker", True)],
    ids=["podman", "rootless-podman", "rootless-docker"],
)
def test_a_container_of_each_runtime(host, runtime, rootless, record_property):
    """Rootful Docker is in test_readme.py."""
    containers = Containers(host, runtime, rootless=rootless)
    if rootless:
        host.configure(f'NameDirectory "{runtime}" "{ROOTLESS_STORES[runtime]}"')
    names = [f"{runtime}-{rootless}-{gpu.card.name}" for gpu in host.gpus]
    for gpu, name, percent in zip(host.gpus, names, LOADS):
        gpu.load("render", percent, start=containers.named(name))
    since = host.now()
    stored = [
        rrd.mean_since(gpu, rrd.file_of(gpu, BUSY, container=name), since)
        for gpu, name in zip(host.gpus, names)
    ]
    record_property("stored", stored)
    assert stored == approx(LOADS, abs=2)


@runs_on(SERVER)
def test_short_loads_in_docker_are_charged_in_full(host, record_property):
    docker, bills = Containers(host, "docker"), ledger.Bills(host, record_property)
    ledger.keep(host, "container")
    options, true_s = ledger.steady(5)
    for gpu in host.gpus:
        name = f"exec-{gpu.card.driver}"
        assert gpu.load("render", start=docker.entered(name), **options).wait() == 0
        bills.read(name, "container", name, true_s)

        name, read = f"run-{gpu.card.driver}", wait_for_a_read(gpu)
        process = gpu.load("render", start=docker.named(name), **options)
        assert process.wait() == 0
        assert rrd.last_read(gpu) == read, "too slow to live between two reads"
        bills.read(name, "container", name, true_s)
    bills.check()


def wait_for_a_read(gpu):
    before = rrd.last_read(gpu)
    gpu.guest.wait_for(
        lambda: gpu.guest.sleep(1) or rrd.last_read(gpu) > before, "a read"
    )
    return rrd.last_read(gpu)


@runs_on(SERVER)
@needs_kubelet
def test_short_pods_are_charged_in_full(host, record_property):
    kubelet, bills = Kubelet(host), ledger.Bills(host, record_property)
    ledger.keep(host, "pod")
    for gpu in host.gpus:
        for seconds in (5, 20):
            name = f"{gpu.card.driver}-{seconds}"
            options, true_s = ledger.steady(seconds)
            gpu.load("render", start=kubelet.pod("batch", name, "main"), **options)
            host.run("pidwait -x ffmpeg || true")
            bills.read(name, "pod", f"batch_{name}-node1", true_s)
    bills.check()


@runs_on(SERVER)
@needs_kubelet
def test_the_pods_of_a_kubelet(host, record_property):
    kubelet = Kubelet(host)
    host.configure('ClientsBy "namespace" "pod"')
    namespaces = ("media", "research")
    for gpu, namespace, percent in zip(host.gpus, namespaces, LOADS):
        gpu.load("render", percent, start=kubelet.pod(namespace, gpu.card.name, "main"))
    since = host.now()
    for gpu, namespace, percent in zip(host.gpus, namespaces, LOADS):
        pod = f"{namespace}_{gpu.card.name}-node1"
        owners = {"namespace": namespace, "pod": pod, "container": f"{pod}_main"}
        for kind, name in owners.items():
            stored = rrd.mean_since(gpu, rrd.file_of(gpu, BUSY, **{kind: name}), since)
            record_property(f"{kind} {name}", stored)
            assert stored == approx(percent, abs=2)
