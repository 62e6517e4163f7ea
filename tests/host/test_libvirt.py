"""A GPU is passed to vfio-pci and taken back, by libvirt's own commands."""

from host import rrd
from host.marks import MINI_PC, runs_on
from pytest import approx

BUSY = "percent-busy-render"


def perf_events(host):
    return host.run(f"ls -l /proc/{host.collectd_pid}/fd").count("[perf_event]")


def work_until_events_are_open(host):
    load = host.gpu.load("render", 40)
    host.wait_for(lambda: perf_events(host), "open events")
    return load


@runs_on(MINI_PC)
def test_a_gpu_is_detached_and_then_read_again(host):
    gpu, host.restorable = host.gpu, False
    host.start_services("libvirtd")
    host.run("modprobe vfio-pci; virsh nodedev-list")
    device = f"pci_{gpu.instance}"
    work_until_events_are_open(host).stop()
    host.run(f"virsh nodedev-detach {device}")
    assert not perf_events(host)
    assert host.run(f"readlink {gpu.path}/driver").endswith("/vfio-pci\n")
    host.wait_for(lambda: "is gone" in host.run("journalctl -u collectd"), "the log")

    host.run(f"virsh nodedev-reattach {device}")
    gpu.find_nodes()
    found = host.doctor()
    assert not found["failed"] + found["warning"]
    gpu.load("render", 70)
    stored = rrd.mean_since(gpu, rrd.file_of(gpu, BUSY), host.now())
    assert stored == approx(70, abs=2)
