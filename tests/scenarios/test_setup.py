"""collectd-intel-gpu-setup, on a system in a temporary folder."""

import os
import re
import subprocess

import pytest
from sim import paths

SETUP = paths.PREFIX / "sbin/collectd-intel-gpu-setup"
CONF = paths.SOURCE / "conf"
INCLUDED = "etc/collectd/collectd.conf.d"
PLUGIN = f"{INCLUDED}/intel_gpu.conf"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "a system"
    (root / INCLUDED).mkdir(parents=True)
    (root / "etc/collectd/collectd.conf").write_text(f'<Include "/{INCLUDED}">\n')
    return root


def run(root, arguments, status=0, program=SETUP):
    command = [program, *arguments.split(), "--root", root]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status, result
    return result.stdout + result.stderr


def files(root):
    return {
        str(f.relative_to(root)): f.read_text() for f in root.rglob("*") if f.is_file()
    }


def states(root, **options):
    return dict(line.split()[:2] for line in run(root, "list", **options).splitlines())


def body(text):
    return text.partition("\n")[2]


def test_every_example_can_be_enabled_and_undone(root):
    before, seen = files(root), set()
    for name in states(root):
        run(root, f"enable {name}")
        assert [n for n, state in states(root).items() if state != "-"] == [name]
        seen |= {body(text) for file, text in files(root).items() if file not in before}
        run(root, f"disable {name}")
        assert files(root) == before
    examples = [*CONF.rglob("*.conf"), *CONF.rglob("*.rules")]
    assert seen == {file.read_text() for file in examples}


def test_the_manual_has_every_name(root):
    manual = (paths.SOURCE / "docs/collectd-intel-gpu-setup.8").read_text()
    section = manual.split(".SH NAMES")[1].split(".SH")[0].replace("\\", "")
    terms = " ".join(re.findall(r"\.TP\n\.BR? (.*)", section))
    assert re.findall(r"[a-z-]+", terms) == list(states(root))


def test_one_machine_replaces_another(root):
    run(root, "enable media-server")
    run(root, "enable slurm-cluster")
    assert (
        body(files(root)[PLUGIN]) == (CONF / "machines/slurm-cluster.conf").read_text()
    )


def test_a_newer_example_replaces_an_unedited_copy(root, tmp_path):
    (tmp_path / "intel_gpu.conf").write_text("LoadPlugin intel_gpu\n")
    older = tmp_path / "older"
    older.write_text(re.sub("examples=.*", f"examples={tmp_path}", SETUP.read_text()))
    older.chmod(0o755)
    run(root, "enable default", program=older)
    assert states(root)["default"] == "outdated"
    run(root, "enable default")
    assert states(root)["default"] == "enabled"


def test_edits_are_never_lost(root):
    edits = []
    for number in range(2):
        run(root, "enable media-server")
        edits.append(f"{files(root)[PLUGIN]}# edit {number}\n")
        (root / PLUGIN).write_text(edits[-1])
        edited = files(root)
        assert states(root)["media-server"] == "changed"
        assert "Kept" in run(root, "enable media-server")
        assert "your changes" in run(root, "enable rrd default", status=1)
        assert files(root) == edited
        assert "Moved" in run(root, "disable media-server")
        assert not os.listdir(root / INCLUDED)
    assert sorted(files(root / "etc/collectd-intel-gpu.disabled").values()) == edits


@pytest.mark.parametrize("kind", ["file", "empty", "link"])
def test_a_foreign_file_is_not_overwritten(root, kind):
    if kind == "link":
        (root / PLUGIN).symlink_to("elsewhere")
    else:
        (root / PLUGIN).write_text("LoadPlugin intel_gpu\n" if kind == "file" else "")
    before = files(root)
    assert states(root)["default"] == "foreign"
    run(root, "enable default", status=1)
    assert files(root) == before


def test_the_file_with_a_password_is_private(root):
    run(root, "enable forward rrd")
    modes = {f.name: f.stat().st_mode & 0o777 for f in (root / INCLUDED).iterdir()}
    assert modes == {"intel_gpu-forward.conf": 0o600, "intel_gpu-rrd.conf": 0o644}


@pytest.mark.parametrize("name", ["prometheus", "central"])
def test_a_writer_that_listens_has_a_drop_in_of_its_own(root, name):
    run(root, "enable prometheus central capabilities")
    run(root, f"disable capabilities {name}")
    (left,) = (root / "etc/systemd/system/collectd.service.d").iterdir()
    assert name not in left.name and "network-online" in left.read_text()


def test_fedoras_layout_is_followed(tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/collectd.conf").write_text('Include "/etc/collectd.d"\n')
    run(tmp_path, "enable default")
    assert os.listdir(tmp_path / "etc/collectd.d") == ["intel_gpu.conf"]


@pytest.mark.parametrize(
    "config, advice",
    [(None, "install collectd"), (f'#Include "/{INCLUDED}"\n', "Add the line")],
)
def test_a_file_that_collectd_would_not_read_is_refused(root, config, advice):
    (root / "etc/collectd/collectd.conf").unlink()
    if config:
        (root / "etc/collectd/collectd.conf").write_text(config)
    before = files(root)
    assert advice in run(root, "enable sysctl default", status=1)
    assert files(root) == before


@pytest.mark.parametrize(
    "arguments, advice",
    [
        ("enable", "Usage"),
        ("list rrd", "Usage"),
        ("enable rrd media", "the names are: default"),
        ("enable default media-server", "choose one"),
        ("enable --now rrd", "cannot go with --root"),
        ("enable --force rrd", "unknown argument"),
    ],
)
def test_mistakes_change_nothing(root, arguments, advice):
    before = files(root)
    assert advice in run(root, arguments, status=2)
    assert files(root) == before
