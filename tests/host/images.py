"""What a host is made of: a disk, a kernel, the packages and programs for its tenants."""

from __future__ import annotations

import hashlib
import json
import shutil
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from guest import images
from guest.debian import Suite, cached, made_once
from harness.manual import installation
from roots import Root, copy_working_tree, run
from sim import paths

SUITE = "trixie"
PACKAGES = """systemd systemd-sysv systemd-container udev dbus dbus-user-session
    libpam-systemd kmod sudo procps iproute2 curl rrdtool apparmor
    libmicrohttpd12 libprotobuf-c1 libsqlite3-0 libze1
    podman crun catatonit uidmap docker.io docker-cli rootlesskit slirp4netns
    slurmd slurmctld slurm-client munge driverctl pciutils
    libvirt-daemon libvirt-daemon-driver-qemu libvirt-daemon-driver-nodedev
    libvirt-daemon-log libvirt-clients""".split()
BOOT_MODULES = {
    "sharing": (*images.MODULES["sharing"], "virtio_blk", "crc32c_generic", "ext4")
}
KUBELET = "kubernetes-node=1.34"
IMAGE = "localhost/load:1"


def disk() -> Path:
    """Debian with systemd and the runtimes, but without collectd."""
    script = Path(__file__).with_name("prepare-root").read_text()

    def fill(suite: Suite, folder: Path) -> None:
        root = Root(folder.parent / "root")
        run("cp", "-a", Root.cached(PACKAGES, release=SUITE), root.path)
        suite.unpack(["firmware-intel-graphics"], root.path)
        root.run(script)
        run("mkfs.ext4", "-d", root.path, "-O", "^has_journal", folder / "disk", "6G")
        for library in ("libc.so.6", "ld-linux-x86-64.so.2"):
            shutil.copy(root / f"usr/lib/x86_64-linux-gnu/{library}", folder)

    return cached(SUITE, [PACKAGES, script], fill) / "disk"


def kernel(name: str) -> Path:
    """As a guest's, and in modules/ with all of its modules."""

    def fill(suite: Suite, folder: Path) -> None:
        tree = images.fetch_kernel(suite, folder, BOOT_MODULES)
        (order,) = tree.rglob("modules.order")
        modules = order.parents[1]
        run("depmod", "-b", modules.parents[1], order.parent.name)
        modules.rename(folder / "modules")

    return cached(images.SUITES[name], BOOT_MODULES, fill)


def _build(recipe: object, copy_source: Callable[[Path], None]) -> list[Path]:
    def fill(folder: Path) -> None:
        work = folder.parent
        (work / "source").mkdir()
        copy_source(work / "source")
        root = Root(Root.cached(["build-essential", "sudo"], release=SUITE), work)
        root.run(
            f"cd {work}/source; apt-get update; yes | {installation()[0]}",
            env={"DEB_BUILD_OPTIONS": "nocheck noautodbgsym"},
        )
        for file in work.glob("*.deb"):
            shutil.move(file, folder)

    return sorted(made_once("package", recipe, fill).iterdir())


def digest_of(*patterns: str) -> str:
    """Of those files of the working tree that git does not ignore."""
    command = ("git", "ls-files", "-zco", "--exclude-standard", *patterns)
    digest = hashlib.sha256()
    for name in sorted(run(*command, cwd=paths.SOURCE).split("\0")):
        if (file := paths.SOURCE / name).is_file():
            digest.update(name.encode() + file.read_bytes())
    return digest.hexdigest()


def packages() -> list[Path]:
    """The plugin's and the command's, from the working tree, by the README's line."""
    return _build(digest_of(":!tests"), copy_working_tree)


def packages_of(commit: str) -> list[Path]:
    def check_out(target: Path) -> None:
        archive = target.with_suffix(".tar")
        run("git", "archive", "-o", archive, commit, cwd=paths.SOURCE)
        shutil.unpack_archive(archive, target)

    return _build(commit, check_out)


def conda_program(name: str, package: str = "") -> Path:
    """One that Debian lacks. This takes micromamba."""
    package = package or name

    def fill(folder: Path) -> None:
        prefix = folder.parent / "prefix"
        channel = ("--override-channels", "-c", "conda-forge")
        run("micromamba", "create", "-qy", "--no-deps", "-p", prefix, *channel, package)
        shutil.copy(prefix / "bin" / name, folder)

    return made_once(name, package, fill) / name


def kubelet() -> Path:
    return conda_program("kubelet", KUBELET)


def write_container_image(output: Path) -> None:
    """IMAGE, in the form that Docker, Podman and containerd all load. It has gpu-load
    as `ffmpeg`, and by default it sleeps, as a pod's sandbox must."""
    files = {
        "bin/sleep": images.programs() / "usr/bin/busybox",
        "bin/ffmpeg": paths.GPU_LOAD,
        "lib/libc.so.6": disk().with_name("libc.so.6"),
        "lib64/ld-linux-x86-64.so.2": disk().with_name("ld-linux-x86-64.so.2"),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with tarfile.open(folder / "layer.tar", "w") as layer:
            for inside, file in files.items():
                layer.add(file, inside)
        digest = hashlib.sha256((folder / "layer.tar").read_bytes()).hexdigest()
        config = {
            "architecture": "amd64",
            "os": "linux",
            "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "1000000"]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        }
        entry = {"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "manifest.json").write_text(json.dumps([entry]))
        run("tar", "-cf", output, "-C", folder, *(f.name for f in folder.iterdir()))
