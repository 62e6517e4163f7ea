"""The models of hwmon, RAPL, VRAM, the PCIe link and faults."""

import errno
import os
import struct

import pytest
from probe import Probe
from pytest import approx

RENDER = "/dev/dri/renderD128"


def hwmon(m, name):
    return f"{m.gpu.pci_path}/hwmon/hwmon{m.hwmon[m.gpu].numbers[0]}/{name}"


def test_values_wake_and_labels_do_not(machine):
    m = machine("b580")
    p = Probe(m)
    assert p.text(hwmon(m, "temp2_label")) == "pkg\n"
    assert p.text(f"{m.gpu.bridges[1]}/max_link_speed") == "16.0 GT/s PCIe\n"
    assert m.gpu.pm.wakeups == []
    assert p.text(hwmon(m, "fan1_input")) == "1000\n"
    assert p.errno("text", hwmon(m, "fan1_input")) == errno.EAGAIN
    m.advance(5)
    assert p.text(f"{m.gpu.pci_path}/current_link_width") == "1\n"
    assert len(m.gpu.pm.wakeups) == 2


@pytest.mark.parametrize(
    "busy, seconds, joules",
    [
        (True, 1000, 200_000),
        (True, 1400, 280_000 - 2**18),
        (False, 5, 2**18 - 1000),
    ],
    ids=["whole", "a wrap is lost", "d3cold looks like a wrap"],
)
def test_the_energy_register(machine, busy, seconds, joules):
    m = machine("b580")
    m.hwmon[m.gpu].energy["card"].watts = 200
    m.hwmon[m.gpu].d3cold = True
    m.gpu.load(render=busy)
    p = Probe(m)
    before = int(p.text(hwmon(m, "energy1_input")))
    m.advance(seconds)
    assert int(p.text(hwmon(m, "energy1_input"))) - before == approx(joules * 10**6)


def test_i915_calls_all_vram_free_without_privilege(machine):
    m = machine(gpus=["a770"])
    p = Probe(m)
    fd = p.call(os.open, RENDER, os.O_RDWR)

    def used():
        total, free = struct.unpack_from("=QQ", p.i915_query(fd, 4, bytes(192))[1], 112)
        return total - free

    assert used() == m.vram[m.gpu][0].used
    m.kernel.run_as(1000)
    assert used() == 0


def test_rapl_counts_in_both_interfaces(machine):
    m = machine("n100")
    p = Probe(m)
    fd = p.perf_open("power", 4)
    m.advance(10)
    assert p.perf_read(fd)[2] == 30 * 2**32
    path = "/sys/class/powercap/intel-rapl:0:1/energy_uj"
    assert p.text(path) == "5030000000\n"
    m.kernel.run_as(1000)
    assert p.errno("text", path) == errno.EACCES


def test_a_full_reset_of_i915_leaves_a_dump_and_three_uevents(machine):
    m = machine("n100")
    p = Probe(m)
    fd = p.uevent_socket()
    m.health.hang(m.gpu, full_reset=True)
    keys = [lines[4] for _, lines in p.uevents(fd)]
    assert keys == ["ERROR=1", "RESET=1", "ERROR=0"]
    assert p.text(f"{m.gpu.card_path}/error").startswith("GPU HANG")
