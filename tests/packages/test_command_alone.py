"""The manual's two ways to the command, on a release that has no collectd."""

import json
import re
import shutil

import pytest
from harness.manual import command_alone
from pytest import approx
from roots import Root, run
from sim import paths

pytestmark = pytest.mark.extended

TESTING = "forky"
PACKAGE, SOURCE = command_alone()
ONLY_FOR_COLLECTD = re.compile(r"intel_gpu\.so|-setup|rrd-|-rrd")


@pytest.fixture
def bare(work, clone):
    """Makes a root of a release, with a clone in /srv/checkout."""
    root = Root(work / "alone", clone)

    def make(release):
        tools = Root.cached(["build-essential", "git", "sudo"], release=release)
        run("cp", "-a", tools, root.path)
        root.run(f"apt-get update; git clone file://{clone} /srv/checkout")
        return root

    yield make
    shutil.rmtree(root.path)


def type_in_clone(root, lines):
    return "".join(root.run(f"cd /srv/checkout; yes | ({line})") for line in lines)


def put_checkout_away(root):
    """Keeps only the simulator's library, which `make check` built for this libc."""
    (preload,) = (root / "srv/checkout").rglob(paths.PRELOAD.name)
    shutil.copy(preload, root / "opt")
    (root / "srv/checkout").rename(root / "srv/away")


def expect_the_load(root, machine, *, counters):
    m = machine("b580", real_time=True)
    m.gpu.load(video=0.25)
    m.level_zero[m.gpu].set(XVE_ACTIVE=60)

    command = f"env LD_PRELOAD=/opt/{paths.PRELOAD.name} intel-gpu-metrics"

    def output_of(script):
        script = f"PATH=/usr/local/bin:$PATH; exec 2>/tmp/log; {script}"
        return root.run(script, m.root, paths.BUILD, env=m.environment)

    watch = f"{command} watch --once --json" + " -g auto" * counters
    (gpu,) = json.loads(output_of(watch))["gpus"]
    values = {name.partition("/")[2]: value for name, value in gpu["values"].items()}
    assert values["percent-busy-video"] == approx(25, abs=0.5)
    if counters:
        assert values["percent-eu-active"] == approx(60)

    export = f"timeout 60 {command} export -n 1 --format"
    line = output_of(f"{export} influx | grep -m 1 =percent,type_instance=busy-video.v")
    assert float(re.search(r" value=(\S+)", line)[1]) == approx(25, abs=0.5)
    line = output_of(
        f"""{export} prometheus --out /tmp/gpu.prom &
        until grep 'percent{{.*"busy-video"' /tmp/gpu.prom; do kill -0 $!; sleep 0.2; done
        kill $!; wait $!"""
    )
    assert float(line.split()[-1]) == approx(25, abs=0.5)


def expect_the_files(files):
    assert {file.name.removesuffix(".gz") for file in files} >= {
        "intel-gpu-metrics.1",
        "collectd-intel_gpu.5",
        "intel-gpu-metrics.service",
        "intel-gpu-group",
        "media-server.conf",
        "gpu-prometheus.json",
    }
    assert any("bash-completion" in file.parts for file in files)
    assert not [file for file in files if ONLY_FOR_COLLECTD.search(file.name)]


def expect_the_package_alone(root):
    assert not list(root.path.glob("srv/collectd*.deb"))
    assert "collectd" not in root.run("dpkg-query -W")
    listing = root.run("dpkg -L intel-gpu-metrics").splitlines()
    expect_the_files([root / name[1:] for name in listing])
    assert not list(root.path.glob("etc/systemd/**/intel-gpu-metrics.service"))


def test_the_package_on_debian_testing(bare, machine):
    root = bare(TESTING)
    assert "# FAIL:  0" in type_in_clone(root, PACKAGE)
    put_checkout_away(root)
    expect_the_package_alone(root)
    expect_the_load(root, machine, counters=True)


def test_the_package_without_level_zero(bare, machine):
    """As for Ubuntu 22.04, but on this machine's release."""
    root = bare("")
    both = r"\g<0>,pkg.collectd-intel-gpu.nolevelzero"
    type_in_clone(root, [re.sub("nocollectd", both, line) for line in PACKAGE])
    put_checkout_away(root)
    expect_the_package_alone(root)
    assert "libze" not in root.run("dpkg-query -W")
    expect_the_load(root, machine, counters=False)


def test_make_install_on_debian_testing(bare, machine):
    root = bare(TESTING)
    root.run("apt-get install -y libcmocka-dev")
    log = type_in_clone(root, ["export MAKEFLAGS=-j$(nproc); " + s for s in SOURCE])
    assert "collectd" not in root.run("dpkg-query -W"), log
    assert "# FAIL:  0" in type_in_clone(root, ["make -j$(nproc) check", "make dist"])
    (tarball,) = root.path.glob("srv/checkout/*.tar.gz")
    packed = {name.partition("/")[2] for name in run("tar", "-tf", tarball).split()}
    tracked = root.run("git -C /srv/checkout ls-files").split()
    assert [n for n in tracked if n not in packed and ".gitignore" not in n] == []

    put_checkout_away(root)
    expect_the_files(list(root.path.glob("usr/local/**/*")))
    expect_the_load(root, machine, counters=True)

    (root / "srv/away").rename(root / "srv/checkout")
    type_in_clone(root, ["make uninstall"])
    left = root.path.glob("usr/local/**/*")
    assert [file for file in left if file.is_file() or "intel" in file.name] == []
