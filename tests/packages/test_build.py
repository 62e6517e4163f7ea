"""configure, the tarball and make install."""

import re
import shutil
import stat
import tarfile

import pytest
from roots import run

pytestmark = pytest.mark.extended

GENERATED = (
    r"configure|Makefile.in|aclocal.m4|igpu_config.h.in|build-aux/.*|m4/l.*|docs/.*\.5"
)


def test_the_tarball_holds_the_project_and_no_leftovers(tarball, clone):
    with tarfile.open(tarball) as archive:
        packed = {m.name.partition("/")[2] for m in archive if not m.isdir()}
    tracked = set(run("git", "ls-files", cwd=clone).splitlines())
    assert [name for name in tracked - packed if ".gitignore" not in name] == []
    assert [
        name for name in packed - tracked if not re.fullmatch(GENERATED, name)
    ] == []


def test_all_versions_agree(tarball, clone):
    version = run("dpkg-parsechangelog", "-S", "Version", cwd=clone).strip()
    assert tarball.name == f"collectd-intel-gpu-{version}.tar.gz"
    spec = (clone / "rpm/collectd-intel-gpu.spec").read_text()
    assert re.search(r"Version: +(\S+)", spec)[1] == version


@pytest.mark.parametrize(
    "hidden, package",
    [
        ("/usr/include/collectd/core/daemon/plugin.h", "collectd-dev"),
        ("/usr/lib/*/pkgconfig/libdrm.pc", "libdrm-dev"),
        ("/usr/include/xf86drm.h", "libdrm-dev"),
        ("/usr/lib/*/pkgconfig/libze_loader.pc", "libze-dev"),
        ("/usr/include/level_zero/zet_api.h", "libze-dev"),
        ("/usr/include/jsmn.h", "libjsmn-dev"),
        ("/usr/lib/*/pkgconfig/sqlite3.pc", "libsqlite3-dev"),
        ("/usr/include/sqlite3.h", "libsqlite3-dev"),
        ("/usr/bin/pkgconf", "pkg-config"),
        ("/usr/bin/gcc", "gcc"),
    ],
)
def test_configure_names_the_missing_package(configured, builder, hidden, package):
    output = builder.run(
        f"""for file in {hidden}; do mount --bind /dev/null $file; done
        cd $(mktemp -d -p {configured.parent}); {configured}/configure""",
        status=1,
    )
    assert re.search(f"error: .* Install {package} ", output), output
    assert ("pass --without-collectd" in output) == (package == "collectd-dev")


def test_the_tarball_installs_and_uninstalls_without_lowdown(tarball, builder, work):
    shutil.unpack_archive(tarball, work / "plain")
    (source,) = (work / "plain").iterdir()
    stage = work / "stage"
    builder.run(
        f"""mount --bind /dev/null /usr/bin/lowdown
        cd {source}; ./configure --without-level-zero
        make -j$(nproc) install DESTDIR={stage}"""
    )
    files = [file for file in stage.rglob("*") if file.is_file()]
    assert {"intel_gpu.so", "collectd-intel_gpu.5"} <= {file.name for file in files}
    for file in files:
        assert file.is_relative_to(stage / "usr/local") and "etc" not in file.parts
        assert file.suffix not in (".la", ".a")
        assert not file.stat().st_mode & (stat.S_ISUID | stat.S_ISGID | stat.S_IWOTH)
        assert bytes(stage) not in file.read_bytes(), file

    builder.run(f"make -C {source} uninstall DESTDIR={stage}")
    assert [f for f in stage.rglob("*") if not f.is_dir() or "intel" in f.name] == []


def test_the_manual_page_has_every_key_and_default(tarball, configured):
    page = configured / "build/docs/collectd-intel_gpu.5"
    text = " ".join(run("man", "--nh", "--nj", "--warnings", "-l", page).split())
    assert "warning:" not in text  # from troff
    assert "NAME collectd-intel_gpu - " in text
    table = (configured / "src/model/config_keys.c").read_text()
    keys = re.findall(r'(?m)^    \{"(\w+)"', table)
    assert text.count("Default: ") == len(keys)
    assert [key for key in keys if f" {key} " not in text] == []
