"""A container's load is stored under the name that its runtime gave it."""

import shutil

import pytest
from host import rrd
from host.marks import SERVER, runs_on
from host.runtimes import ROOTLESS_STORES, Containers, Kubelet
from pytest import approx

BUSY = "percent-busy-render"
LOADS = (30, 60)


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
@pytest.mark.skipif(
    not shutil.which("micromamba"), reason="the kubelet is fetched with micromamba"
)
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
