"""Downloads Debian packages and unpacks them into a cache, with no need for root."""

from __future__ import annotations

import fcntl
import getpass
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


ROOTS = Path(os.environ.get("IGPU_ROOTS", Path.home() / ".cache/collectd-intel-gpu"))
CACHE = ROOTS / "guest"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# What apt says when the mirror answers, but has no such suite, package or file.
NOT_THERE = re.compile(
    r"404 +Not Found|does not have a Release file|File not found"
    r"|Unable to locate package|has no installation candidate"
)


class NotOnMirror(Exception):
    """For a kernel, and for nothing else, tests take this as a reason to skip."""


def _run(*command: str | Path, cwd: Path | None = None) -> str:
    env = {**os.environ, "LC_ALL": "C"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def mirror() -> str:
    """$IGPU_MIRROR, or the Debian mirror among this machine's sources."""
    if given := os.environ.get("IGPU_MIRROR"):
        return given
    listed = _run(
        "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"
    )
    for address in listed.split():
        if address.endswith(("/debian/", "/debian.list/")):
            return address
    raise RuntimeError("apt's sources name no Debian mirror; set IGPU_MIRROR to one")


class Suite:
    """apt for one suite, with its state in `folder` and not in the machine's."""

    def __init__(self, name: str, folder: Path) -> None:
        self._name = name
        self._folder = folder
        for part in ("lists/partial", "cache/archives/partial", "empty", "debs"):
            (folder / part).mkdir(parents=True)
        (folder / "status").touch()
        (folder / "sources.list").write_text(
            f"deb [signed-by={KEYRING}] {mirror()} {name} main non-free-firmware\n"
        )
        self._apt("update", "--error-on=any")

    def with_dependencies(self, packages: Sequence[str]) -> list[str]:
        plan = self._apt("install", "--simulate", "--no-install-recommends", *packages)
        return re.findall(r"(?m)^Inst (\S+)", plan)

    def download(self, packages: Sequence[str]) -> list[Path]:
        """Returns all that has been downloaded so far."""
        self._apt("download", *packages)
        return list((self._folder / "debs").iterdir())

    def unpack(self, packages: Sequence[str], target: Path) -> None:
        """Runs no script of any package."""
        debs = self.download(packages)
        target.mkdir(exist_ok=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda deb: _run("dpkg-deb", "-x", deb, target), debs))

    def _apt(self, *arguments: str) -> str:
        settings = {
            "Dir::Etc::SourceList": self._folder / "sources.list",
            "Dir::Etc::SourceParts": self._folder / "empty",
            "Dir::Etc::PreferencesParts": self._folder / "empty",
            "Dir::State::Lists": self._folder / "lists",
            "Dir::State::status": self._folder / "status",
            "Dir::Cache": self._folder / "cache",
            "APT::Architectures": "amd64",
            "APT::Default-Release": "",
            "APT::Sandbox::User": getpass.getuser(),
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
        }
        options = [f"-o{key}={value}" for key, value in settings.items()]
        try:
            return _run("apt-get", *options, *arguments, cwd=self._folder / "debs")
        except RuntimeError as error:
            if not NOT_THERE.search(str(error)):
                raise
            reason = str(error).splitlines()[-1]
            raise NotOnMirror(
                f"the mirror lacks Debian {self._name}, or part of it: {reason}"
            )


def made_once(name: str, recipe: object, fill: Callable[[Path], None]) -> Path:
    """A folder that `fill` makes on first use, and again when `recipe` changes.
    What `fill` puts beside that folder is thrown away."""
    key = hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
    folder = CACHE / f"{name}-{key}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
                partial = Path(temporary, "partial")
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    return folder


def cached(suite: str, recipe: object, fill: Callable[[Suite, Path], None]) -> Path:
    """The same, from the packages of a suite."""
    return made_once(
        suite, recipe, lambda to: fill(Suite(suite, to.parent / "apt"), to)
    )
