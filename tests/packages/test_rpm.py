"""The RPM spec, as far as Debian's rpm goes, with the source of Debian's collectd."""

import re
import shutil

import pytest
from harness import Collectd
from pytest import approx
from roots import run

pytestmark = pytest.mark.extended

PLUGIN, COMMAND = "collectd-intel-gpu", "intel-gpu-metrics"


def rpmbuild(top, tarball, *options):
    """Returns the packages by name, and the log of their build."""
    folders = [f"--define=_topdir {top}", f"--define=_dbpath {top}/db"]
    # The build dependencies are Debian packages, which rpm does not see.
    log = run("rpmbuild", "--nodeps", *folders, *options, "-tb", tarball)
    files = [file for file in top.glob("RPMS/*/*.rpm") if "-debug" not in file.name]
    return {file.name.rsplit("-", 2)[0]: file for file in files}, log


@pytest.fixture(scope="module")
def built(work, builder, tarball):
    top = work / "rpm"
    (top / "SOURCES").mkdir(parents=True)
    shutil.copy(tarball, top / "SOURCES")
    builder.run(f"cd {top}; apt-get source --tar-only collectd")
    (original,) = top.glob("collectd_*.orig.tar.*z")
    version = re.search("_(.*).orig", original.name)[1]
    source = f"collectd-{version}"
    (top / source).mkdir()
    run("tar", "-xf", original, "--strip-components=1", cwd=top / source)
    run("tar", "-cjf", f"SOURCES/{source}.tar.bz2", source, cwd=top)
    define = f"--define=collectd_version {version}"
    return rpmbuild(top, top / "SOURCES" / tarball.name, define)


def test_only_the_plugin_needs_collectd(built, tarball):
    packages, _ = built
    version = re.search(r"-([\d.]+)\.tar", tarball.name)[1]
    needs = run("rpm", "-qp", "--requires", packages[PLUGIN])
    assert re.search(rf"(?m)^{COMMAND}\S* = {version}-", needs)
    assert re.search(r"(?m)^collectd\S* >= ", needs)
    assert "collectd" not in run("rpm", "-qp", "--requires", packages[COMMAND])


def test_the_command_builds_alone_with_the_same_files(built, tarball, tmp_path):
    packages, _ = built
    alone, _ = rpmbuild(tmp_path, tarball, "--without=collectd")
    assert list(alone) == [COMMAND]
    listings = [run("rpm", "-qpl", each[COMMAND]).split() for each in (alone, packages)]
    files, expected = ([f for f in each if ".build-id" not in f] for each in listings)
    assert files == expected
    assert f"/usr/lib/systemd/system/{COMMAND}.service" in files


def test_level_zero_is_only_recommended(built):
    package = built[0][COMMAND]
    assert "libc.so" in run("rpm", "-qp", "--requires", package)
    assert "libze" not in run("rpm", "-qp", "--requires", package)
    assert set(run("rpm", "-qp", "--recommends", package).split()) >= {
        "oneapi-level-zero",
        "intel-level-zero",
        "intel-metrics-discovery",
        "intel-metrics-library",
    }
    assert "/etc" not in run("rpm", "-qpl", package)


def test_installing_and_removing_look_for_leftover_hooks(built):
    package = built[0][COMMAND]
    script = "/usr/share/collectd-intel-gpu/leftover-hooks"
    assert script in run("rpm", "-qpl", package).split()
    for tag in ("POSTIN", "PREUN"):
        assert script in run("rpm", "-qp", "--queryformat", f"%{{{tag}}}", package)


def test_rpmlint_passes_the_spec(clone):
    assert " 0 errors" in run("rpmlint", clone / "rpm/collectd-intel-gpu.spec")


def test_a_plugin_built_on_collectds_source_works(built, machine, tmp_path):
    packages, log = built
    assert re.search(r"collectd headers: +\S+/BUILD/\S+/collectd-\d", log)
    run("sh", "-c", 'rpm2archive - <"$0" | tar -xz', packages[PLUGIN], cwd=tmp_path)
    (plugin,) = tmp_path.rglob("intel_gpu.so")
    m = machine("b580")
    m.gpu.load(video=0.25)
    extra = f'Interval 10\nPluginDir "{plugin.parent}"\nLoadPlugin intel_gpu'
    with Collectd(m, load_plugin=False, extra=extra) as d:
        assert d.step().series(m.gpu)["percent/busy-video"] == approx(25)
