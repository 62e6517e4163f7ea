"""The packages are upgraded and removed under a collectd that is at work."""

import subprocess

import pytest
from host import images, rrd
from host.machine import BOTH_PACKAGES, CONFIG, DROP_INS
from host.marks import MINI_PC, runs_on
from pytest import approx
from sim import paths

RELEASE = "b909d8e"
BUSY = "percent-busy-video"
PLUGIN = "~admin/collectd-intel-gpu_*.deb"
COMMAND = "~admin/intel-gpu-metrics_*.deb"
UNIT = "intel-gpu-metrics.service"


def has_plugin(host):
    return "intel_gpu.so" in host.read(f"/proc/{host.collectd_pid}/maps")


@runs_on(MINI_PC)
def test_an_upgrade_restarts_collectd_and_the_series_go_on(host):
    known = ["git", "-C", paths.SOURCE, "cat-file", "-e", RELEASE]
    if subprocess.run(known, capture_output=True).returncode:
        pytest.skip(f"this clone lacks the release {RELEASE}")
    gpu, host.restorable = host.gpu, False
    host.run(f"dpkg --purge {BOTH_PACKAGES}; rm -r {rrd.FOLDER}/intel_gpu*")
    (old,) = images.packages_of(RELEASE)
    host.run(f"dpkg -i {host.bring(old)}")
    host.enable()
    gpu.load("video", 40, name="ffmpeg")
    files = [rrd.file_of(gpu, BUSY), rrd.file_of(gpu, BUSY, process="ffmpeg")]
    started = host.now()
    before = [rrd.mean_since(gpu, file, started) for file in files]
    old_pid = host.collectd_pid
    settings = f"grep -r '' {CONFIG} {DROP_INS}"
    edited = host.run(f"echo '# mine' >>{CONFIG}; {settings}")

    host.install()
    assert host.run(settings) == edited
    assert host.collectd_pid not in (0, old_pid)
    found, upgraded = host.doctor(), host.now()
    assert not found["failed"] + found["warning"]
    assert [rrd.mean_since(gpu, file, started) for file in files] == before
    after = [rrd.mean_since(gpu, file, upgraded) for file in files]
    assert before + after == approx([40] * 4, abs=2)


@runs_on(MINI_PC, core=True)
def test_dpkg_restarts_only_a_collectd_that_runs(host):
    again = f"dpkg -i {PLUGIN}"
    host.undo.callback(host.run, "systemctl start collectd")
    old_pid = host.collectd_pid
    host.run(again)
    assert host.collectd_pid not in (0, old_pid) and not host.doctor()["failed"]
    host.run(f"systemctl stop collectd; {again}")
    assert host.collectd_pid == 0


@runs_on(MINI_PC)
def test_a_new_sampler_restarts_collectd(host):
    old_pid = host.collectd_pid
    host.run(f"dpkg -i {COMMAND}")
    assert host.collectd_pid not in (0, old_pid) and not host.doctor()["failed"]


@runs_on(MINI_PC, core=True)
def test_a_removal_leaves_collectd_running_without_the_plugin(host):
    host.reconfigure("true")
    host.undo.callback(host.run, f"dpkg -i {PLUGIN}")
    host.gpu.load("render", 40)
    assert has_plugin(host)
    assert "LoadPlugin" not in host.run("dpkg --remove collectd-intel-gpu")
    assert host.collectd_pid and not has_plugin(host)
    unit = host.run("systemctl show -p NeedDaemonReload -p DropInPaths collectd")
    assert "NeedDaemonReload=no" in unit and DROP_INS not in unit


@runs_on(MINI_PC)
def test_a_removal_names_a_line_that_would_stop_collectd(host):
    host.reconfigure("echo LoadPlugin intel_gpu >>/etc/collectd/collectd.conf")
    host.undo.callback(host.run, f"dpkg -i {PLUGIN}")
    assert "Take its LoadPlugin line" in host.run("dpkg --remove collectd-intel-gpu")
    assert host.collectd_pid


@runs_on(MINI_PC)
def test_dpkg_restarts_and_stops_the_unit_but_never_starts_it(host):
    def unit(key):
        return host.run(f"systemctl show -P {key} {UNIT}").strip()

    host.install_command_alone()
    for _ in ("installed", "upgraded"):
        assert (unit("UnitFileState"), unit("ActiveState")) == ("disabled", "inactive")
        host.run(f"dpkg -i {COMMAND}")

    host.run(
        f"mkdir -p /var/lib/prometheus/node-exporter; systemctl enable --now {UNIT}"
    )
    old_pid = unit("MainPID")
    host.run(f"dpkg -i {COMMAND}")
    assert unit("MainPID") not in ("0", old_pid) and unit("UnitFileState") == "enabled"

    host.run("dpkg --remove intel-gpu-metrics")
    assert unit("ActiveState") == "inactive"
    host.run("dpkg --purge intel-gpu-metrics")
    assert not host.run(f"find /etc/systemd -name {UNIT}")
