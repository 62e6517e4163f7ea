"""Runtime power management: what wakes a GPU, and what keeps it awake."""

import errno
import os
import struct

import pytest
from probe import Probe

I915_GT = "/sys/class/drm/card0/gt/gt0"
XE_GT = "/sys/bus/pci/devices/0000:03:00.0/tile0/gt0"
RENDER = "/dev/dri/renderD128"


@pytest.mark.parametrize(
    "name, path, wakes",
    [
        ("n100", f"{I915_GT}/rps_act_freq_mhz", False),
        ("n100", f"{I915_GT}/rps_max_freq_mhz", False),
        ("n100", f"{I915_GT}/rc6_residency_ms", True),
        ("n100", f"{I915_GT}/throttle_reason_pl1", True),
        ("b580", f"{XE_GT}/freq0/rp0_freq", False),
        ("b580", f"{XE_GT}/freq0/act_freq", True),
        ("b580", f"{XE_GT}/gtidle/name", True),
        ("b580", f"{XE_GT}/../../power/runtime_suspended_time", False),
    ],
)
def test_which_reads_wake(machine, name, path, wakes):
    m = machine(name)
    Probe(m).text(path)
    assert len(m.gpu.pm.wakeups) == wakes
    assert m.gpu.pm.status == ("active" if wakes else "suspended")


@pytest.mark.parametrize("name, delay", [("n100", 10), ("b580", 1)])
def test_a_gpu_suspends_a_delay_after_its_work(machine, name, delay):
    m = machine(name)
    m.gpu.load(render=0.1)
    m.advance(60)
    m.gpu.idle()
    m.advance(delay + 5)
    slept_ms = Probe(m).text(f"{m.gpu.pci_path}/power/runtime_suspended_time")
    assert int(slept_ms) == pytest.approx(5000, abs=10)
    assert m.gpu.pm.wakeups == []


def test_reads_one_delay_apart_keep_i915_awake(machine):
    m = machine("n100")
    p = Probe(m)
    for second in range(0, 50, 10):
        assert p.text(f"{I915_GT}/rc6_residency_ms") == f"{second * 1000}\n"
        m.advance(10)
    assert m.gpu.pm.suspended_ns == 0


def test_discrete_i915_sleeps_only_when_allowed(machine):
    m = machine("a770")
    m.advance(60)
    assert m.gpu.pm.status == "active"
    m.gpu.pm.control = "auto"
    m.advance(11)
    assert m.gpu.pm.status == "suspended"


def test_i915_residency_wraps_at_32_bits(machine):
    m = machine("n100")
    m.advance((2**32 + 5000) / 1000)
    assert Probe(m).text(f"{I915_GT}/rc6_residency_ms") == "5000\n"


def test_xe_events_hold_the_gpu_until_their_process_dies(machine):
    m = machine("b580")
    p = Probe(m)
    p.perf_open(m.gpu.pmu, 2)
    m.advance(60)
    assert m.gpu.pm.status == "active"
    assert [gt.idle_ns for gt in m.gpu.gts] == [0, 60 * 10**9]
    assert m.descriptors.names() == ["xe_0000_03_00.0/0x2"]
    p.process.kill()
    p.process.wait()
    m.advance(2)
    assert (m.gpu.pm.status, m.descriptors.names()) == ("suspended", [])


def test_i915_events_hold_nothing(machine):
    m = machine("n100")
    p = Probe(m)
    p.perf_read(p.perf_open("i915", 0x100000))
    assert m.gpu.pm.status == "suspended"


def test_reading_the_requested_clock_takes_an_xe_gt_out_of_c6(machine):
    m = machine("b580")
    p = Probe(m)
    assert p.text(f"{XE_GT}/freq0/act_freq") == "0\n"
    p.text(f"{XE_GT}/freq0/cur_freq")
    assert p.text(f"{XE_GT}/freq0/act_freq") == f"{m.gpu.gts[0].actual_mhz}\n"
    m.reset(m.gpu, seconds=1)
    assert p.errno("text", f"{XE_GT}/freq0/max_freq") == errno.EAGAIN


def test_xe_queries_wake_and_want_the_exact_size(machine):
    m = machine("b580")
    p = Probe(m)
    fd = p.call(os.open, RENDER, os.O_RDWR)
    assert m.gpu.pm.wakeups == []
    assert p.xe_query(fd, 0, 0)[0] == 8 + 7 * 32
    assert len(m.gpu.pm.wakeups) == 1
    assert p.errno("xe_query", fd, 0, 4096) == errno.EINVAL
    engines = list(struct.iter_unpack("=HHH26x", p.xe_query(fd, 0, 232)[1][8:]))
    assert (2, 1, 1) in engines and (4, 0, 0) in engines
    gts = struct.iter_unpack("=HHH6xI80x", p.xe_query(fd, 3, 8 + 2 * 96)[1][8:])
    assert list(gts) == [(0, 0, 0, 19_200_000), (1, 0, 1, 19_200_000)]
    m.gpu.wedged = True
    assert p.errno("xe_query", fd, 0, 0) == errno.ECANCELED
    m.unbind(m.gpu)
    m.bind(m.gpu)
    assert p.errno("xe_query", fd, 0, 0) == errno.ENODEV


def test_i915_queries_report_errors_in_the_length(machine):
    m = machine("n100")
    p = Probe(m)
    fd = p.call(os.open, RENDER, os.O_RDWR)
    size, _ = p.i915_query(fd, 2, b"")
    length, reply = p.i915_query(fd, 2, bytes(size))
    assert length == size == 16 + 4 * 56 and reply[0] == 4
    assert p.i915_query(fd, 2, reply)[0] == -errno.EINVAL
    assert m.gpu.pm.wakeups == []


def test_an_open_node_blocks_ccs_mode_and_card_opens_are_noted(machine):
    m = machine(gpus=[{"model": "a770", "driver": "xe"}])
    p = Probe(m)
    fd = p.call(os.open, "/dev/dri/card0", os.O_RDWR)
    assert m.drm.card_opens == ["/dev/dri/card0"]
    with pytest.raises(OSError, match="busy"):
        m.set_ccs_mode(m.gpu, 2)
    p.call(os.close, fd)
    m.set_ccs_mode(m.gpu, 2)
    assert [e.name for e in m.gpu.engines if e.class_id == 4] == ["ccs0", "ccs1"]


def test_nodes_need_the_render_group(machine):
    user = {"uid": 1000, "capabilities": [], "in_render_group": False}
    p = Probe(machine("n100", kernel=user))
    assert p.errno(os.open, RENDER, os.O_RDWR) == errno.EACCES
