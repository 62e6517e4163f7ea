"""Minimal installations from this machine's apt sources, to run commands in."""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("IGPU_ROOTS", Path.home() / ".cache/collectd-intel-gpu"))
ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "LC_ALL": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
}
# Runs in a mount namespace of its own, so that no mount outlives the command.
ENTER = """
root=$1; shift
mount -t proc proc "$root/proc"
for path in $SHARED; do
  mkdir -p "$root$path"
  mount --bind "$path" "$root$path"
done
exec chroot "$root" env -i "$@"
"""


def run(*command: str | Path, cwd: Path | None = None, status: int = 0) -> str:
    """Returns standard output and error together."""
    result = subprocess.run(
        command,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == status, f"{command}\n{result.stdout[-3000:]}"
    return result.stdout


def copy_working_tree(target: Path) -> None:
    """Leaves out what git ignores: the generated files of this machine's automake
    call it by its version, and a root may have another."""
    names = run("git", "ls-files", "-zco", "--exclude-standard", cwd=SOURCE)
    for name in filter(None, names.split("\0")):
        if os.path.lexists(SOURCE / name):  # git lists deleted files too
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, target / name, follow_symlinks=False)


def apt_sources(release: str = "") -> list[str]:
    """This machine's sources for the distribution itself, less third parties.

    With a code name, those of that release on the same servers."""
    origin = run("dpkg-vendor", "--query", "Vendor").strip()
    form = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    wanted = ["Identifier: Packages", f"Origin: {origin}"]
    lines = run("apt-get", "indextargets", "--format", form, *wanted).splitlines()
    assert lines, "apt has no package lists: run apt-get update"
    if release in ("sid", "unstable"):  # which has no -updates and no -security
        lines = [line for line in lines if "-" not in line.split()[1]]
    if release:
        lines = [re.sub(r" [a-z]+", f" {release}", line, count=1) for line in lines]
    return list(dict.fromkeys(lines))


def apt_options() -> list[str]:
    """For mmdebstrap: this machine's own setting, if it has one, on whether package
    lists expire. Those of a snapshot of the archive are past their date."""
    setting = run("apt-config", "dump", "Acquire::Check-Valid-Until")
    return [f"--aptopt={line}" for line in setting.splitlines()]


class Root:
    """`shared` are folders of this machine that appear at the same path inside."""

    def __init__(self, path: Path, *shared: Path) -> None:
        self.path = path
        self.shared = shared

    @staticmethod
    def cached(packages: Sequence[str], *options: str, release: str = "") -> Path:
        """A root with apt and `packages`, which is made on first use."""
        sources = apt_sources(release)
        lines = [f"{kind} {line}" for kind in ("deb", "deb-src") for line in sources]
        options = ("--variant=apt", f"--include={','.join(packages)}", *options)
        key = hashlib.sha256(repr([lines, options]).encode()).hexdigest()[:12]
        path = CACHE / key
        CACHE.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if path.exists():
                return path
            partial = path.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            suite = sources[0].split()[1]
            settings = ["--dpkgopt=force-unsafe-io", *apt_options()]
            run("mmdebstrap", *options, *settings, suite, partial, *lines)
            policy = partial / "usr/sbin/policy-rc.d"  # no package starts a daemon
            policy.write_text("#!/bin/sh\nexit 101\n")
            policy.chmod(0o755)
            partial.rename(path)
        return path

    def __truediv__(self, path: str) -> Path:
        return self.path / path

    def command(
        self, script: str, *shared: Path, env: Mapping[str, str] | None = None
    ) -> list[str | Path]:
        """What runs `script` inside."""
        proxies = {k: v for k, v in os.environ.items() if k.endswith("_proxy")}
        variables = {**ENVIRONMENT, **proxies, **(env or {})}
        return [
            "env",
            f"SHARED={' '.join(map(str, [*self.shared, *shared]))}",
            *("unshare", "--mount", "sh", "-ec", ENTER, "enter", self.path),
            *(f"{name}={value}" for name, value in variables.items()),
            *("sh", "-ec", script),
        ]

    def run(
        self,
        script: str,
        *shared: Path,
        env: Mapping[str, str] | None = None,
        status: int = 0,
    ) -> str:
        return run(*self.command(script, *shared, env=env), status=status)


def clean_root() -> Path:
    """What a user has before the plugin. Copy it before changing it."""
    return Root.cached(["collectd", "libmnl0"])


def build_root() -> Path:
    """Compilers, also for arm64. The tests add what debian/control asks for."""
    packages = ["build-essential", "mount", "crossbuild-essential-arm64"]
    native = run("dpkg", "--print-architecture").strip()
    return Root.cached(packages, f"--architectures={native},arm64")
