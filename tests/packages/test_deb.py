"""The Debian packages: built, checked, installed, run, upgraded and removed."""

import re
import shutil
from pathlib import Path

import pytest
from pytest import approx
from roots import run
from sim import paths

pytestmark = pytest.mark.extended

NAME = "collectd-intel-gpu"
COMMAND = "intel-gpu-metrics"
RELEASE = "b909d8e"  # one package, with the command in it
INSTALL = "apt-get install -y --no-install-recommends"
INCLUDED = "etc/collectd/collectd.conf.d"
# Values and the log go to the output; the root has no host name to look up.
SHOW = """Hostname "node1"
FQDNLookup false
Interval 1
LoadPlugin uptime
LoadPlugin logfile
<Plugin logfile>
  File "stderr"
</Plugin>
LoadPlugin csv
<Plugin csv>
  DataDir "stderr"
</Plugin>
"""


@pytest.fixture(scope="module", params=["clone", "tarball"])
def debs(request, work, builder):
    """The plugin's package and the command's."""
    source = request.getfixturevalue(request.param)
    if request.param == "tarball":
        shutil.unpack_archive(source, work / "tarball")
        (source,) = (work / "tarball").iterdir()
    builder.run(f"cd {source}; dpkg-buildpackage --no-sign")
    return [next(source.parent.glob(f"{name}_*.deb")) for name in (NAME, COMMAND)]


@pytest.fixture(scope="module")
def released(work, clone, builder):
    source = work / "released/source"
    run("git", "clone", "-q", clone, source)
    run("git", "checkout", "-q", RELEASE, cwd=source)
    builder.run(
        f"cd {source}; DEB_BUILD_OPTIONS=nocheck dpkg-buildpackage --no-sign -b"
    )
    (file,) = source.parent.glob(f"{NAME}_*.deb")
    return file


def bring(system, *debs):
    """Their paths in the system, as words of a command."""
    return " ".join(shutil.copy(deb, system.shared[0]) for deb in debs)


def next_version(system, *debs):
    """As `bring`, but of a later version, in which an example has changed."""
    tree, files = system.shared[0] / "next", []
    for deb in debs:
        version = run("dpkg-deb", "-f", deb, "Version").strip()
        run("dpkg-deb", "-R", deb, tree)
        later = f"/^Replaces:/!s/{version}/&.1/g"
        run("sed", "-i", later, tree / "DEBIAN/control")
        for example in tree.rglob("intel_gpu.conf"):
            run("sed", "-i", "$a# later", example)
        files.append(tree.with_name(f"next-{deb.name}"))
        run("dpkg-deb", "-b", tree, files[-1])
        shutil.rmtree(tree)
    return " ".join(map(str, files))


def files_of(system, package):
    files = [system / f[1:] for f in system.run(f"dpkg -L {package}").splitlines()]
    return [file for file in files if file.is_file()]


def watch(system, machine):
    """What the command reads of a video load of 25 %."""
    m = machine("b580", real_time=True)
    m.gpu.load(video=0.25)
    script = f"LD_PRELOAD={paths.PRELOAD} {COMMAND} watch --once"
    output = system.run(script, m.root, paths.BUILD, env=m.environment)
    return float(re.search(r"/percent-busy-video (\S+)", output)[1])


def collectd(system, machine, until="uptime"):
    """The distribution's daemon and collectd.conf: the GPU's values, and the log."""
    m = machine("b580", real_time=True)
    hidden = Path(m.tree.real("/etc/collectd"))  # the machine has none of its own
    hidden.parent.mkdir(exist_ok=True)
    hidden.symlink_to("/etc/collectd")
    m.gpu.load(video=0.25)
    m.level_zero[m.gpu].set(XVE_ACTIVE=60)
    output = system.run(
        f"""LD_PRELOAD={paths.PRELOAD} timeout 60 collectd -f >/tmp/output 2>&1 &
        while sleep 0.2; kill -0 $! && [ $(grep -c {until} /tmp/output) -lt 4 ]; do :; done
        kill $! || true; wait $! || true; cat /tmp/output""",
        m.root,
        paths.BUILD,
        env=m.environment,
    )
    log = re.sub("PUTVAL .*\n", "", output)
    assert "PUTVAL node1/memory/" in output and "Exiting normally" in log, log
    values = re.findall(rf"PUTVAL node1/intel_gpu-\w+/(\S+) .*:(\S+)", output)
    return {name: float(value) for name, value in values}, log


def settings(system):
    folders = ["collectd", "systemd", "sysctl.d", "udev", "default"]
    files = [f for name in folders for f in (system / "etc" / name).rglob("*")]
    return {file: file.read_bytes() for file in files if file.is_file()}


def test_lintian_has_nothing_to_say(debs):
    (changes,) = debs[0].parent.glob("*.changes")
    levels = "error,warning,info,pedantic"
    run("lintian", "--allow-root", "-I", "--pedantic", "--fail-on", levels, changes)


def test_the_life_of_the_packages(debs, system, machine):
    (system / INCLUDED / "0-show.conf").write_text(SHOW)
    before = settings(system)

    output = system.run(f"{INSTALL} {bring(system, *debs)}")
    assert "policy-rc.d" not in output, "it tried to restart something"
    assert settings(system) == before
    assert not list(system.path.glob("usr/lib/*/libze*"))
    assert not collectd(system, machine)[0]
    plugin_files, command_files = files_of(system, NAME), files_of(system, COMMAND)
    assert {file.name for file in command_files} >= {
        "collectd-intel_gpu.5.gz",
        "intel-gpu-metrics.1.gz",
        "intel-gpu-metrics",
    }

    system.run(f"{NAME}-setup enable default capabilities sysctl")
    values, log = collectd(system, machine, until="busy-video")
    assert values["percent-busy-video"] == approx(25, abs=0.5), log
    assert values["gauge-up-counters"] == 0
    assert "libze_loader.so.1" in log and "loader is missing" in log

    recommended = run("dpkg-deb", "-f", debs[1], "Recommends").strip()
    system.run(f"apt-get satisfy -y '{recommended}'")
    values, log = collectd(system, machine, until="eu-active")
    assert values["percent-eu-active"] == approx(60), log

    with (system / INCLUDED / "intel_gpu.conf").open("a") as file:
        file.write("# mine\n")
    enabled = settings(system)
    system.run(f"{INSTALL} {next_version(system, *debs)}")
    assert settings(system) == enabled
    values, log = collectd(system, machine, until="eu-active")
    assert values["percent-eu-active"] == approx(60), log

    for action in ("remove", "purge"):
        system.run(f"dpkg --{action} {NAME}")
        assert settings(system) == before
        assert not [file for file in plugin_files if file.exists()]
        assert not collectd(system, machine)[0]
    assert "# mine" in (system / f"etc/{NAME}.disabled/default.conf").read_text()

    assert all(file.exists() for file in command_files)
    assert watch(system, machine) == approx(25, abs=0.5)
    system.run(f"dpkg --purge {COMMAND}")
    assert settings(system) == before
    assert not [file for file in command_files if file.exists()]


def test_an_upgrade_from_the_single_package_keeps_everything(
    released, debs, system, machine
):
    (system / INCLUDED / "0-show.conf").write_text(SHOW)
    system.run(f"{INSTALL} {bring(system, released)}")
    system.run(f"{NAME}-setup enable media-server capabilities sysctl")
    with (system / INCLUDED / "intel_gpu.conf").open("a") as file:
        file.write("# mine\n")
    enabled, files = settings(system), files_of(system, NAME)

    # As in the README, whose patterns also match the file of the earlier build.
    bring(system, *debs)
    system.run(f"cd {system.shared[0]}; {INSTALL} ./{NAME}_*.deb ./{COMMAND}_*.deb")
    assert settings(system) == enabled
    gone = [file for file in files if not file.exists()]
    assert [file for file in gone if "hooks" not in file.parts] == []
    assert system.run(f"dpkg --audit; dpkg --verify {NAME} {COMMAND}") == ""
    values, log = collectd(system, machine, until="busy-video")
    assert values["percent-busy-video"] == approx(25, abs=0.5), log
    assert watch(system, machine) == approx(25, abs=0.5)


def test_dpkg_refuses_a_sampler_of_another_version_than_the_plugin(debs, system):
    system.run(f"{INSTALL} {bring(system, *debs)}")
    refusal = f"{COMMAND} breaks {NAME}"
    assert refusal in system.run(f"dpkg -i {next_version(system, debs[1])}", status=1)
    system.run(f"{INSTALL} {next_version(system, *debs)}")
    assert refusal in system.run(f"dpkg -i {bring(system, debs[1])}", status=1)


def test_a_leftover_hook_is_pointed_out_and_left_alone(debs, system):
    _, deb = debs
    assert "A hook" not in system.run(f"{INSTALL} {bring(system, deb)}")
    assert "/conf/hooks" not in system.run(f"dpkg -L {COMMAND}")
    hook = system / "etc/libvirt/hooks/qemu.d/intel-gpu"
    hook.parent.mkdir(parents=True)
    hook.write_text("# has collectd let go of the PCI devices\n")
    for command in (f"dpkg -i {next_version(system, deb)}", f"dpkg -r {COMMAND}"):
        assert "rm /etc/libvirt/hooks/qemu.d/intel-gpu" in system.run(command)
    assert hook.exists()


def test_now_applies_the_change_in_order(debs, system):
    system.run(f"apt-get install -y {bring(system, *debs)}")
    without_systemd = f"PATH=/usr/sbin:/usr/bin:/bin {NAME}-setup enable --now rrd"
    assert "service collectd restart" in system.run(without_systemd, status=1)
    for name in ("systemctl", "sysctl"):
        (system / "usr/sbin" / name).write_text(f'#!/bin/sh\necho ran {name} "$@"\n')
        (system / "usr/sbin" / name).chmod(0o755)
    enable = f"{NAME}-setup enable default capabilities sysctl"
    advised = re.findall("(?m)^To apply, run: (.*)", system.run(enable))
    assert advised == [
        f"sysctl -e -p /etc/sysctl.d/60-{NAME}.conf",
        "systemctl daemon-reload",
        "systemctl restart collectd",
    ]
    assert re.findall("(?m)^ran (.*)", system.run(f"{enable} --now")) == advised
    as_nobody = "setpriv --reuid=nobody"
    assert "as root" in system.run(f"{as_nobody} {enable}", status=1)


def test_it_cross_builds(clone, builder, work):
    run("git", "clone", "-q", clone, work / "cross/source")
    builder.run(
        f"""cd {work}/cross/source
        DEB_BUILD_OPTIONS=nocheck dpkg-buildpackage --no-sign -B -aarm64 -Pnocheck
        for file in ../*_arm64.deb; do dpkg-deb -x $file ../files; done"""
    )
    for file in ("lib/collectd/intel_gpu.so", "bin/intel-gpu-metrics"):
        assert "AArch64" in run("readelf", "-h", work / "cross/files/usr" / file)
