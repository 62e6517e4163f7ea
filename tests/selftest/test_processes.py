"""The model of /proc, through raw libc calls."""

import errno
import os

import pytest
from probe import Probe


@pytest.mark.parametrize("version, size", [("6.1", 0), ("6.12", 4)])
def test_descriptors(machine, version, size):
    m = machine("a770", kernel={"version": version})
    process, probe = m.processes.spawn("game", uid=5), Probe(m)
    process.open(m.gpu)
    assert probe.call(os.path.getsize, f"{process.path}/fd") == size
    assert probe.call(os.stat, f"{process.path}/fd/3").st_rdev == os.makedev(
        226, m.gpu.render
    )
    process.protect()
    assert probe.errno(os.stat, f"{process.path}/fd/3") == errno.EACCES
    m.kernel.run_as(6)
    assert probe.errno(os.listdir, f"{process.path}/fd") == errno.EACCES


def test_a_client_loads_its_gpu_and_reading_it_wakes_xe(machine):
    m = machine("b580")
    process, probe = m.processes.spawn("game"), Probe(m)
    client = process.open(m.gpu, vram=3 << 20).load(video=0.5)
    m.advance(2)
    client.idle()
    m.advance(5)
    assert m.gpu.engine("vcs1").busy_ns == 10**9 and m.gpu.pm.suspended
    text = probe.text(f"{process.path}/fdinfo/3")
    assert "drm-cycles-vcs:\t38400000\n" in text
    assert "drm-resident-vram0:\t3 MiB\n" in text
    assert m.gpu.pm.wakeups == ["read fdinfo"]


def test_a_reused_pid_has_a_new_inode(machine):
    m = machine("a770")
    process, probe = m.processes.spawn("a", pid=6_000_000), Probe(m)
    before = probe.listed_inodes("/proc")["6000000"]
    process.exit()
    m.processes.spawn("b", pid=6_000_000)
    assert probe.listed_inodes("/proc")["6000000"] != before
