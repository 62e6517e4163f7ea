"""scripts/packages on releases with and without collectd, with stand-ins for apt."""

import shutil
import subprocess

import pytest
from sim import paths

# Package lists appear with apt-get update. sudo only notes its arguments, so
# nothing is changed on this machine.
STAND_INS = {
    "id": "echo 1000",
    "dpkg-query": 'for name in dpkg $INSTALLED; do echo "ii  $name "; done',
    "apt-cache": """
        [ -e lists ] || exit 0
        case $1:$2 in
        policy:collectd*) printf %b "$POLICY" ;;
        policy:*) echo "  Candidate: 1.0" ;;
        madison:dpkg) echo "dpkg | 1.21 | main" ;;
        esac""",
    "sudo": """
        echo "$*" >>commands
        case $* in
        "apt-get update"*) [ -z "$OFFLINE" ] && : >lists ;;
        tee*) while read -r line; do :; done ;;
        esac""",
}
OFFERED = r"collectd:\n  Installed: (none)\n  Candidate: 5.12.0-14\n"
ONLY_MENTIONED = r"collectd:\n  Installed: (none)\n  Candidate: (none)\n"
UNKNOWN = ""
REFUSAL = "this release has no collectd packages"


@pytest.fixture
def packages(tmp_path):
    """Runs the script; returns its status, its errors and what it asked of sudo."""
    for name, script in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    for name in ("cat", "grep", "sed", "tr"):
        (tmp_path / name).symlink_to(shutil.which(name))
    (tmp_path / "commands").touch()

    def run(*sets, **variables):
        result = subprocess.run(
            [paths.SOURCE / "scripts/packages", *sets],
            cwd=tmp_path,
            env={"PATH": str(tmp_path), **variables},
            capture_output=True,
            text=True,
        )
        return result.returncode, result.stderr, (tmp_path / "commands").read_text()

    return run


@pytest.mark.parametrize("policy", [UNKNOWN, ONLY_MENTIONED], ids=["unknown", "named"])
@pytest.mark.parametrize("name", ["build", "demo", "test"])
def test_a_release_without_collectd_is_refused_before_any_change(
    packages, name, policy
):
    status, errors, commands = packages(name, POLICY=policy)
    assert status == 1
    assert REFUSAL in errors and "Debian 12, 13" in errors
    assert '"The command alone" in docs/install.md' in errors
    assert commands == "apt-get update -qq\n"


def test_a_release_with_collectd_installs_it(packages):
    status, errors, commands = packages("demo", POLICY=OFFERED)
    assert (status, errors) == (0, "")
    assert "--no-install-recommends collectd-core rrdtool python3\n" in commands


@pytest.mark.parametrize(
    "name, installed", [("command", ""), ("demo", "collectd-core")]
)
def test_apt_need_not_offer_collectd_if_it_is_not_missing(packages, name, installed):
    status, errors, commands = packages(name, POLICY=UNKNOWN, INSTALLED=installed)
    assert (status, errors) == (0, "")
    assert "apt-get install" in commands


def test_the_release_is_not_blamed_for_a_failed_update(packages):
    _, errors, _ = packages("demo", OFFLINE="yes")
    assert "old package lists" in errors and REFUSAL not in errors


@pytest.mark.parametrize(
    "policy, advice", [(UNKNOWN, REFUSAL), (OFFERED, "as root, run: apt-get install")]
)
def test_without_sudo_only_a_command_that_can_work_is_advised(
    packages, tmp_path, policy, advice
):
    (tmp_path / "sudo").unlink()
    (tmp_path / "lists").touch()
    status, errors, _ = packages("demo", POLICY=policy)
    assert status == 1
    assert advice in errors.splitlines()[0]
