"""Copies of the hooks for libvirt and Proxmox, which the product does not need."""

import json
import os

import pytest
from sim import paths

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount")

HOOK = """#!/bin/sh
# A hook for libvirt: has collectd let go of the PCI devices of a virtual machine
exec intel-gpu-metrics release --for 60
"""
SETTING = "hookscript: shared:snippets/intel-gpu\n"
SHIPPED = "/usr/share/collectd-intel-gpu/conf/hooks/libvirt"
SCRIPT = paths.BUILD / "prefix/share/collectd-intel-gpu/leftover-hooks"


@pytest.fixture
def run_with(machine, tmp_path):
    """Runs a command in a mount namespace that has one more file or link."""
    m = machine("b580")

    def run(path, content, *command):
        top = "/var/lib" if path.startswith("/var") else "/" + path.split("/")[1]
        file = tmp_path / "more" / os.path.relpath(path, top)
        if not os.path.lexists(file):
            file.parent.mkdir(parents=True)
            file.symlink_to(content) if content == SHIPPED else file.write_text(content)
        mount = f"mount -t overlay -o lowerdir={tmp_path}/more:{top} none {top}"
        script = f'LD_PRELOAD= {mount}; exec "$@"'
        return m.run(["unshare", "--mount", "sh", "-ec", script, "sh", *command])

    return run


def doctor_says(run_with, path, content):
    result = run_with(path, content, paths.COMMAND, "doctor", "--json")
    findings = json.loads(result.stdout)["findings"]
    return [(f["level"], f["text"]) for f in findings if f["subject"] == "hook"]


@pytest.mark.parametrize(
    "path, content",
    [
        ("/etc/libvirt/hooks/qemu.d/intel-gpu", HOOK),
        ("/etc/libvirt/hooks/qemu.d/10-renamed", SHIPPED),
        ("/etc/libvirt/hooks/qemu", HOOK),
        ("/var/lib/vz/snippets/intel-gpu", HOOK),
    ],
    ids=["libvirt", "a link", "the main hook", "Proxmox"],
)
def test_doctor_and_the_package_say_how_to_remove_a_copy(run_with, path, content):
    ((level, text),) = doctor_says(run_with, path, content)
    result = run_with(path, content, SCRIPT)
    assert level == "warning" and result.returncode == 0
    for said in (text, result.stdout):
        assert f"rm {path}" in said
        assert ("qm set VMID --delete hookscript" in said) == ("snippets" in path)
        assert ("systemctl restart libvirtd" in said) == ("libvirt" in path)


def test_a_machine_that_has_the_hook_is_named(run_with):
    config = "/etc/pve/qemu-server/107.conf", f"cores: 2\n{SETTING}memory: 512\n"
    ((_, text),) = doctor_says(run_with, *config)
    for said in (text, run_with(*config, SCRIPT).stdout):
        assert "qm set 107 --delete hookscript" in said


@pytest.mark.parametrize(
    "path, content",
    [
        ("/etc/libvirt/hooks/qemu.d/intel-gpu", "intel-gpu-metrics release --for 9\n"),
        ("/etc/pve/qemu-server/107.conf", "hookscript: local:snippets/mine\n"),
        ("/etc/pve/qemu-server/107.conf", f"cores: 2\n\n[snapshot]\n{SETTING}"),
    ],
    ids=["the user's own for libvirt", "the user's own for Proxmox", "a snapshot"],
)
def test_nothing_else_is_pointed_out(run_with, path, content):
    assert doctor_says(run_with, path, content) == []
    result = run_with(path, content, SCRIPT)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
