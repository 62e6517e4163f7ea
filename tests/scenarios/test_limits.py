"""Real machines are within each limit. Past one, the log says which, once."""

import os
from dataclasses import replace

import pytest
from pytest import approx

from harness import Collectd
from sim import paths
from sim.level_zero_catalogue import Metric

# Both tiles in full, with their link copy engines.
MAX_GTS = [
    {"tile": tile, "mhz": [200, 1600], "engines": {"copy": 9, "compute": 4}}
    for tile in range(2)
]


def gts(tiles, **engines):
    return [{"tile": n, "mhz": [200, 1600], "engines": engines} for n in range(tiles)]


def add_sensors(m):
    (name,) = os.listdir(m.tree.real(f"{m.gpu.pci_path}/hwmon"))
    files = {f"temp{n}_input": 40000 for n in range(100, 200)}
    m.tree.files(f"{m.gpu.pci_path}/hwmon/{name}", files)


def add_metrics(m):
    card = m.level_zero[m.gpu]
    group = card.group("ComputeBasic")
    more = (Metric(f"M{n}", "EVENT", "UINT64", "events") for n in range(1024))
    card.groups = [replace(group, metrics=(*group.metrics, *more))]


def add_guests(m):
    m.tree.file(f"{m.gpu.pci_path}/sriov_numvfs", 64)


def lengthen_fdinfo(m):
    client = m.processes.spawn("talker").open(m.gpu).load(render=0.5)
    client.text = client.fdinfo().decode() + "drm-future:\t1\n" * 600


def leak_descriptors(m):
    process = m.processes.spawn("leaker", files=0)
    client = process.open(m.gpu)
    for fd in range(1, 4097):
        m.tree.link(f"{process.path}/fd/{fd}", m.processes.node(client.minor))


@pytest.mark.parametrize(
    "changes, prepare, source, words",
    [
        ({"gt": gts(5, render=1)}, None, None, "at most 4 tiles"),
        ({"gt": gts(1, render=1, copy=96)}, None, "pmu", "at most 96 engines"),
        ({"total_vfs": 64}, add_guests, "pmu", "at most 63 virtual functions"),
        ({"throttle_reasons": range(33)}, None, "sysfs", "at most 32 throttle reasons"),
        ({}, add_sensors, "hwmon", "at most 96 sensors"),
        ({}, add_metrics, "counters", "handles 1 to 1024"),
        ({}, lengthen_fdinfo, "clients", "at most 8191 bytes"),
        ({}, leak_descriptors, "clients", "more descriptors than the plugin follows"),
    ],
)
def test_past_a_limit(machine, changes, prepare, source, words):
    m = machine(gpus=["n100", {"model": "b580", **changes}])
    m.gpu.load(render=0.5)
    if prepare:
        prepare(m)
    config = (
        'ClientsBy "process"\n<GPU "8086:e20b">\nMetricGroup "ComputeBasic"\n</GPU>'
    )
    with Collectd(m, config) as d:
        reading = d.step(3)
        assert len(d.logged(m.gpu.address, words)) == 1, d.output
        states = reading.series(m.gpu).under("gauge/up-")
        failing = [name for name, up in states.items() if not up]
        assert failing == [source] if source else not states
        assert reading.series(m.gpus[0])["gauge/up-pmu"] == 1


def test_a_max_with_all_its_guests_keeps_its_load(machine):
    m = machine(gpus=[{"model": "max-1550", "gt": MAX_GTS, "total_vfs": 63}])
    m.enable_vfs(m.gpu, 63, "vfio-pci")
    m.gpu.load(compute=0.5, function=63)
    with Collectd(m) as d:
        assert d.step(2).series(m.gpu)["percent/busy-compute"] == approx(50)
        assert not d.last.parts(m.gpu, "vf")
        assert len(d.logged("virtual functions", "no series of their own")) == 1
        assert len(os.listdir(f"/proc/{d.pid}/fd")) < 200


def test_the_65th_gpu_is_left_out(machine):
    m = machine(
        gpus=[
            {"model": "lunar-lake", "address": f"{n:04x}:00:02.0", "render": 200 + n}
            for n in range(65)
        ]
    )
    with Collectd(m) as d:
        assert sum(bool(d.first.series(gpu)) for gpu in m.gpus) == 64
        assert len(d.logged("more than 64 GPUs")) == 1


def block(text):
    return f"LoadPlugin intel_gpu\n<Plugin intel_gpu>\n{text}\n</Plugin>\n"


@pytest.mark.parametrize(
    "text, words",
    [
        (block("MetricGroup" + ' "A"' * 17), "more than 16 groups"),
        (block(f'Metric "/{"a" * 1025}/"'), "longer than 1024 bytes"),
        (block("MaxClients 513"), "from 1 to 512"),
        ("<A>\n" * 100000, "deep"),
        ("#" * (1 + (16 << 20)), "too large"),
    ],
    ids=["groups", "regex", "clients", "depth", "size"],
)
def test_past_a_limit_of_the_configuration(machine, tmp_path, text, words):
    file = tmp_path / "collectd.conf"
    file.write_text(text)
    result = machine(gpus=[]).run([paths.COMMAND, "doctor", "--json", "-c", file])
    assert result.returncode == 1 and words in result.stdout
