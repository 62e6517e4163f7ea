"""The tree, the clocks and the faults, as a program meets them through libc."""

import errno
import os
import stat
import time

import pytest
from probe import Probe
from sim.spec import machine_names
from sim.tree import FORBIDDEN

CARD = "/sys/bus/pci/devices/0000:03:00.0"
STATUS = f"{CARD}/power/runtime_status"


@pytest.mark.parametrize("name", machine_names())
def test_every_gpu_is_found_through_its_card_and_its_node(machine, name):
    m = machine(name)
    p = Probe(m)
    for gpu in m.gpus:
        device = f"/sys/class/drm/card{gpu.card}/device"
        assert p.call(os.path.realpath, device).endswith(f"/{gpu.address}")
        assert p.call(os.readlink, f"{device}/driver").endswith(f"/{gpu.driver}")
        assert p.text(f"{device}/vendor") == "0x8086\n"
        assert f"PCI_SLOT_NAME={gpu.address}\n" in p.text(f"{device}/uevent")
        assert gpu.address in p.call(os.listdir, f"/sys/bus/pci/drivers/{gpu.driver}")
        node = p.call(os.stat, f"/dev/dri/renderD{gpu.render}")
        assert stat.S_ISCHR(node.st_mode)
        assert node.st_rdev == os.makedev(226, gpu.render)
        drm = p.call(os.listdir, f"/sys/dev/char/226:{gpu.render}/device/drm")
        assert sorted(drm) == [f"card{gpu.card}", f"renderD{gpu.render}"]
        assert gpu.pm.wakeups == []


def test_an_arc_card_sits_behind_its_own_switch(machine):
    p = Probe(machine("b580"))
    ids = [p.text(f"{CARD}/{'../' * n}device") for n in range(3)]
    assert ids == ["0xe20b\n", "0xe2f0\n", "0xe2ff\n"]
    assert p.text(f"{CARD}/../../../class") == "0x060400\n"


def test_many_gpus_and_long_domains_get_places_of_their_own(machine):
    m = machine(gpus=["b580"] * 16 + [{"model": "a770", "address": "10000:03:00.0"}])
    assert len({gpu.pci_path for gpu in m.gpus}) == 17
    assert Probe(m).text("/sys/bus/pci/devices/10000:03:00.0/device") == "0x56a0\n"


def test_stock_tools_see_the_machine(machine):
    script = "realpath /sys/class/drm/card0; stat -c %F,%t /dev/dri/card0; ls /proc"
    assert machine("n100").run(["sh", "-c", script]).stdout.splitlines()[:5] == [
        "/sys/devices/pci0000:00/0000:00:02.0/drm/card0",
        "character special file,e2",
        "1",
        "2",
        "self",
    ]


def test_a_kept_file_is_made_anew_only_at_offset_0(machine):
    m = machine("b580")
    p = Probe(m)
    fd = p.call(os.open, STATUS, os.O_RDONLY)
    assert p.call(os.fstat, fd).st_size == 4096
    assert p.call(os.read, fd, 3) == b"sus"
    m.gpu.load(render=1)
    assert p.call(os.read, fd, 99) == b"pended\n"
    assert p.call(os.read, fd, 99) == b""
    assert p.call(os.pread, fd, 99, 0) == p.stdio_line(STATUS) == b"active\n"


def test_sysfs_cannot_be_written(machine):
    p = Probe(machine("b580"))
    flags = os.O_WRONLY | os.O_TRUNC
    assert p.errno(os.open, f"{CARD}/vendor", flags) == errno.EACCES
    assert p.text(f"{CARD}/vendor") == "0x8086\n"


def test_a_rebind_makes_new_inodes_and_breaks_kept_files(machine):
    m = machine("b580")
    p = Probe(m)
    folders = ("/sys/bus/pci/drivers/xe", "/sys/devices", "/dev/dri")
    before = [p.listed_inodes(folder) for folder in folders]
    kept = [
        p.call(os.open, path, os.O_RDONLY)
        for path in (f"{CARD}/tile0/gt0/freq0/act_freq", f"{CARD}/drm/card1/dev")
    ]
    m.unbind(m.gpu, then="vfio-pci")
    assert p.call(os.readlink, f"{CARD}/driver").endswith("/vfio-pci")
    assert p.call(os.listdir, "/sys/class/drm") == ["version"]
    m.bind(m.gpu, card=1)
    for folder, old, name in zip(folders, before, (m.gpu.address, m.gpu.pmu, "card1")):
        assert p.listed_inodes(folder)[name] != old[name]
    assert [p.errno(os.pread, fd, 9, 0) for fd in kept] == [errno.ENODEV] * 2


def test_cards_are_numbered_in_probe_order(machine):
    m = machine(gpus=[{"model": "a770", "bound": False}])
    m.add_foreign_gpu("0000:41:00.0")
    m.bind(m.gpu)
    assert Probe(m).text("/sys/class/drm/card0/device/vendor") == "0x1002\n"
    assert (m.gpu.card, m.gpu.render) == (1, 129)


def test_a_host_lists_its_virtual_functions(machine):
    m = machine("flex")
    p = Probe(m)
    assert p.text(f"{CARD}/sriov_numvfs") == "2\n"
    assert p.call(os.readlink, f"{CARD}/virtfn1") == "../0000:03:00.2"
    assert p.call(os.readlink, f"{CARD}/virtfn1/physfn") == "../0000:03:00.0"
    assert list(m.perf.pmus).count("i915_0000_03_00.0") == 1 and not m.gpu.vfs[0].pmu
    m.enable_vfs(m.gpu, 0)
    assert p.errno(os.stat, "/sys/bus/pci/devices/0000:03:00.1") == errno.ENOENT


def test_processes_come_from_the_tree_but_self_is_real(machine):
    m = machine("n100")
    m.tree.mkdir("/proc/77/fd", size=3, guard=m.kernel.root_only)
    m.tree.link("/proc/77/fd/5", "/dev/dri/renderD128")
    m.tree.link("/proc/77/fd/6", FORBIDDEN)
    m.tree.file("/proc/self/cgroup", "0::/here")
    p = Probe(m)
    assert set(filter(str.isdigit, p.call(os.listdir, "/proc"))) == {"1", "2", "77"}
    assert p.text("/proc/self/stat").startswith(f"{p.process.pid} ")
    assert p.text("/proc/self/cgroup") == "0::/here\n"
    assert p.call(os.stat, "/proc/77/fd").st_size == 3
    assert p.call(os.readlink, "/proc/77/fd/5") == "/dev/dri/renderD128"
    assert p.call(os.stat, "/proc/77/fd/5").st_rdev == os.makedev(226, 128)
    assert p.errno(os.stat, "/proc/77/fd/6") == errno.EACCES
    m.kernel.run_as(1000)
    assert p.errno(os.listdir, "/proc/77/fd") == errno.EACCES


def test_the_real_proc_can_be_passed_through(machine):
    p = Probe(machine("n100", real_proc=True))
    assert str(os.getpid()) in p.call(os.listdir, "/proc")
    assert p.text("/proc/sys/dev/i915/perf_stream_paranoid") == "1\n"


def test_a_fault_strikes_the_chosen_calls_only(machine):
    m = machine("b580")
    p = Probe(m)
    m.activity.fail("read", "*/vendor", errno.EIO, skip=1, times=2)
    errors = [p.errno("text", f"{CARD}/vendor") for _ in range(4)]
    assert errors == [0, errno.EIO, errno.EIO, 0]
    assert m.activity.find("open") == [f"{m.gpu.pci_path}/vendor"] * 4


def test_a_blocked_read_holds_up_nobody_else(machine):
    m = machine("b580")
    stuck, other = Probe(m), Probe(m)
    gate = m.activity.block("read", "*/runtime_status")
    stuck.begin("text", STATUS)
    m.wait_for(lambda: gate.waiting == 1)
    assert other.text(f"{CARD}/power/control") == "auto\n"
    gate.open()
    assert stuck.result() == "suspended\n"


def test_the_link_survives_fork_and_closing_every_descriptor(machine):
    p = Probe(machine("b580"))
    assert p.text(STATUS) == p.text_in_child(STATUS) == "suspended\n"
    p.call(os.closerange, 3, 4096)
    assert p.text(STATUS) == "suspended\n"


def test_clocks_move_only_as_the_test_says(machine):
    m = machine("n100")
    p = Probe(m)
    start = p.clocks()
    m.advance(10)
    m.suspend(100)
    m.clock.step_wall_clock(-1000)
    p.call(time.sleep, 3600)
    moved = [now - then for now, then in zip(p.clocks(), start)]
    assert moved == pytest.approx([3610, 3710, 2710], abs=1e-3)


def test_bounded_waits_end_although_the_clock_stands(machine):
    m = machine("n100")
    m.clock.patience = 0.001
    p = Probe(m)
    started = time.monotonic()
    assert p.timed_wait(time.CLOCK_MONOTONIC, 21) == errno.ETIMEDOUT
    assert p.timed_wait(time.CLOCK_REALTIME, 21) == errno.ETIMEDOUT
    assert p.poll(p.call(os.pipe)[0], 20_000) == 0
    assert time.monotonic() - started >= 0.06


def test_uevents_come_from_the_kernel(machine):
    m = machine("b580")
    p = Probe(m)
    fd = p.uevent_socket()
    m.uevents.send("change", m.gpu.card_path, "drm", WEDGED="rebind")
    m.uevents.send("change", m.gpu.card_path, "drm", sender=1234)
    (sender, lines), (stranger, _) = p.uevents(fd)
    assert (sender, stranger) == (0, 1234)
    assert lines[0] == f"change@{m.gpu.card_path.removeprefix('/sys')}"
    assert {"SUBSYSTEM=drm", "WEDGED=rebind"} <= set(lines)
    m.unbind(m.gpu)
    assert p.uevents(fd)[-1][1][1] == "ACTION=unbind"
    m.uevents.overflow()
    assert p.errno("uevents", fd) == errno.ENOBUFS


def test_a_process_can_only_give_capabilities_up(machine):
    m = machine("n100")
    m.kernel.run_as(0, "perfmon", "sys_ptrace")
    p = Probe(m)
    assert p.capabilities() == 1 << 38 | 1 << 19
    assert p.capabilities(keep=1 << 38) == 1 << 38
    assert not m.kernel.capable(p.process.pid, "sys_ptrace")
    assert p.errno("capabilities", keep=1 << 19) == errno.EPERM
